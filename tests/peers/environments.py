"""Runs a script in a peer's own Python environment, which is built under `.venv-peers/` on first use."""

import fcntl
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

_HERE = Path(__file__).resolve().parent
_ENVIRONMENTS = _HERE.parents[1] / ".venv-peers"
_TIME_LIMIT = 900


@dataclass(frozen=True)
class Peer:
    name: str
    requirements: tuple[str, ...]

    def run(self, script, request):
        """Runs `scripts/<script>` with `request` as JSON on its stdin (paths as text); returns its stdout."""
        return _call([self.python(), _HERE / "scripts" / script], json.dumps(request, default=os.fspath))

    def python(self):
        """The environment's interpreter."""
        folder = _ENVIRONMENTS / self.name
        python, installed, wanted = (
            folder / "bin" / "python",
            folder / "installed",
            " ".join(self.requirements),
        )
        _ENVIRONMENTS.mkdir(exist_ok=True)
        with (_ENVIRONMENTS / f"{self.name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not installed.exists() or installed.read_text() != wanted:
                _call([sys.executable, "-m", "venv", "--clear", folder])
                _call([python, "-m", "pip", "install", "--quiet", *self.requirements])
                installed.write_text(wanted)
        return python


def _call(command, stdin=""):
    done = subprocess.run(
        command, input=stdin, capture_output=True, text=True, timeout=_TIME_LIMIT, check=False
    )
    if done.returncode:
        pytest.fail(f"{done.args} ended with {done.returncode}:\n{done.stderr[-4000:]}", pytrace=False)
    return done.stdout


TENSORFLOW = Peer("tensorflow", ("tensorflow-cpu==2.21.0",))
TFLITE_2_14 = Peer("tflite-2.14", ("tflite-runtime==2.14.0", "numpy<2"))
MICRO = Peer("micro", ("tflite-micro==0.dev20261023182759",))
LITERT_QUANTIZER = Peer("litert-quantizer", ("litert-quantizer==0.11.*",))
