"""The environments of other runtimes and tools, which are built under `.venv-peers/` on first use."""

import fcntl
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).resolve().parent / "scripts"
_ENVIRONMENTS = SCRIPTS.parents[2] / ".venv-peers"
_TIME_LIMIT = 3600


def built(name, wanted, build):
    """The folder `name`, after `build(folder)` unless it already holds what `wanted` describes."""
    folder = _ENVIRONMENTS / name
    installed = folder / "installed"
    _ENVIRONMENTS.mkdir(exist_ok=True)
    with (_ENVIRONMENTS / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not installed.exists() or installed.read_text() != wanted:
            build(folder)
            installed.write_text(wanted)
    return folder


def call(command, stdin="", **options):
    done = subprocess.run(
        command, input=stdin, capture_output=True, text=True, timeout=_TIME_LIMIT, check=False, **options
    )
    if done.returncode:
        pytest.fail(f"{done.args} ended with {done.returncode}:\n{done.stderr[-4000:]}", pytrace=False)
    return done.stdout


@dataclass(frozen=True)
class Conda:
    """Programs and libraries that pip does not have."""

    name: str
    packages: tuple[str, ...]

    def prefix(self):
        return built(self.name, " ".join(self.packages), self._create)

    def _create(self, folder):
        if not (tool := shutil.which("micromamba")):
            pytest.skip(f"needs micromamba, to install {', '.join(self.packages)}")
        shutil.rmtree(folder, ignore_errors=True)
        call([tool, "create", "--yes", "--prefix", folder, "--channel", "conda-forge", *self.packages])


@dataclass(frozen=True)
class Peer:
    name: str
    requirements: tuple[str, ...]
    base: Conda | None = None  # supplies the Python, if ours has no wheel

    def run(self, script, request):
        """Runs `scripts/<script>` with `request` as JSON on its stdin (paths as text); returns its stdout."""
        return call([self.python(), SCRIPTS / script], json.dumps(request, default=os.fspath))

    def python(self):
        """The environment's interpreter."""
        return built(self.name, " ".join(self.requirements), self._create) / "bin" / "python"

    def _create(self, folder):
        base = self.base.prefix() / "bin" / "python" if self.base else sys.executable
        call([base, "-m", "venv", "--clear", folder])
        call([folder / "bin" / "python", "-m", "pip", "install", "--quiet", *self.requirements])


_PYTHON_3_9 = Conda("python-3.9", ("python=3.9",))
VULKAN = Conda("vulkan", ("mesa-lavapipe=26.2.3", "libvulkan-loader=1.4.357"))
TENSORFLOW = Peer("tensorflow", ("tensorflow-cpu==2.21.0",))
TFLITE = {
    minor: Peer(f"tflite-2.{minor}", (f"tflite-runtime==2.{minor}.0", "numpy<2"), _PYTHON_3_9)
    for minor in (11, 12, 13, 14)
}
MICRO = Peer("micro", ("tflite-micro==0.dev20261023182759",))
VELA = Peer("vela", ("ethos-u-vela==5.2.0",))
MEDIAPIPE = Peer("mediapipe", ("mediapipe==1.5.0",))
LITERT_QUANTIZER = Peer("litert-quantizer", ("litert-quantizer==0.11.*",))
