import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

from quantscope.quant.runtime.worker import Worker
from quantscope.schema.errors import QuantscopeError
from support.processes import start, stop, wait_for

FULL = Path("/dev/full")
needs_full_disk = pytest.mark.skipif(not FULL.exists(), reason="needs a device that is always full")
HOLD_A_MEMBER = """
import sys, time
from pathlib import Path
from quantscope.quant.samples.folders import listing
with listing(Path(sys.argv[1])) as (folder, names), folder.file(names[0]).open(seeking=True):
    print("open", flush=True)
    time.sleep(60)
"""


@pytest.fixture
def archive(tmp_path):
    np.savez(tmp_path / "d.npz", x=np.ones((5, 3)))
    with zipfile.ZipFile(tmp_path / "d.zip", "w") as packed:
        packed.write(tmp_path / "d.npz", "d.npz")
    return tmp_path / "d.zip"


@needs_full_disk
def test_a_full_scratch_folder_is_not_blamed_on_the_data(load, archive, monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: FULL.open("w+b"))
    with pytest.raises(QuantscopeError, match=r"^The scratch folder \S+ is full.*TMPDIR"):
        load(archive, (1, 3))


@needs_full_disk
def test_the_child_names_a_full_scratch_folder():
    with Worker() as worker, pytest.raises(QuantscopeError, match=r"^The scratch folder \S+ is full"):
        worker.call(Path.write_bytes, FULL, b"samples")


@pytest.mark.parametrize("how", ["ctrl-c", "kill"])
def test_an_interrupted_zip_leaves_no_scratch_file(archive, tmp_path, how):
    (scratch := tmp_path / "scratch").mkdir()
    with start(
        [sys.executable, "-c", HOLD_A_MEMBER, archive],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"TMPDIR": str(scratch)},
    ) as process:
        assert process.stdout.readline().strip() == b"open"
        stop(process, how)
    wait_for(lambda: not list(scratch.iterdir()))
