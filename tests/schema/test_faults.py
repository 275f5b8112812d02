"""The input changes beneath us, or writing stops: no file is damaged, and no fragment passes for a model."""

import errno
import os
import re
import subprocess
import sys

import numpy as np
import pytest

from quantscope.schema.errors import ModelError, QuantscopeError
from quantscope.schema.files import lay_out, read_model, write_model
from quantscope.schema.output import check_replaceable, staged, write_pieces, write_text
from quantscope.schema.sources import read_all
from support import graphdef as pb
from support.builder import Graph
from support.processes import posix_only, windows_only

ELEMENTS = 600_000  # several of the writer's batches


@pytest.fixture(params=["tflite", "graphdef"])
def write(request):
    def filled_with(path, value):
        values = np.full(ELEMENTS, value, np.float32)
        if request.param == "graphdef":
            return pb.save(path, pb.const("w", values))
        graph = Graph()
        return graph.save(path, graph.constant(values))

    return filled_with


@pytest.fixture
def model(write, tmp_path):
    return read_model(write(tmp_path / "model", 1))


@pytest.fixture
def earlier(tmp_path):
    """An earlier output, which must stay whole and alone."""
    (tmp_path / "out").mkdir()
    path = pb.save(tmp_path / "out" / "result", b"earlier")
    yield path
    assert (path.read_bytes(), list(path.parent.iterdir())) == (b"earlier", [path])


def weights(model):
    return np.unique(np.frombuffer(read_all(next(model.tensors()).data), np.float32)).tolist()


def test_a_file_truncated_while_open_gives_a_message(model, earlier):
    os.truncate(model.file.path, 1000)
    with pytest.raises(ModelError, match="changed on disk"):
        weights(model)
    with pytest.raises(ModelError, match="changed on disk"):
        write_model(model, earlier)


def test_a_file_overwritten_at_the_same_size_is_noticed(model, write, tmp_path):
    path, before = model.file.path, model.file.path.stat()
    path.write_bytes(write(tmp_path / "other", 2).read_bytes())
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns + 1_000_000))  # clocks can be coarse
    with pytest.raises(ModelError, match="changed on disk"):
        weights(model)


@pytest.mark.parametrize("how", ["replaced", "deleted"])
def test_an_open_model_does_not_hinder_its_converter(model, write, tmp_path, how):
    path = model.file.path
    assert weights(model) == [1]
    write(tmp_path / "other", 2).replace(path) if how == "replaced" else path.unlink()
    assert not model.file.is_still_at_path()
    try:
        assert weights(model) == [1]
    except ModelError as error:
        assert "changed on disk" in str(error)


@windows_only("only there does an open file resist being replaced")
def test_an_output_that_is_in_use_is_refused_before_the_work_and_after_it(model, earlier):
    with earlier.open("rb"):
        with pytest.raises(OSError, match="open in another program"):
            check_replaceable(earlier)
        with pytest.raises(QuantscopeError, match="open in another program"):
            write_model(model, earlier)
    check_replaceable(earlier)


def test_a_read_only_output_is_replaced_or_refused_and_leaves_no_draft(model, tmp_path):
    (output := pb.save(tmp_path / "output", b"earlier")).chmod(0o444)
    try:
        write_model(model, output)
    except QuantscopeError as error:  # on Windows
        assert "read-only" in str(error) and output.read_bytes() == b"earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "output"]


def test_text_is_the_same_bytes_on_every_system(tmp_path):
    write_text(tmp_path / "out", "é→\n1,2\r\n")
    assert (tmp_path / "out").read_bytes() == b"\xc3\xa9\xe2\x86\x92\n1,2\r\n"


@posix_only("Windows has no file that outlives its name")
def test_a_file_replaced_or_deleted_while_open_stays_readable(model, write, tmp_path):
    assert model.file.is_still_at_path()
    write(tmp_path / "other", 2).replace(model.file.path)
    assert (weights(model), model.file.is_still_at_path()) == ([1], False)
    model.file.path.unlink()
    assert (weights(model), model.file.is_still_at_path()) == ([1], False)


@pytest.mark.parametrize("call", ["write", "fsync"])
def test_a_full_disk(model, earlier, monkeypatch, call):
    def no_space(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, call, no_space)
    with pytest.raises(QuantscopeError, match=re.escape(f"Cannot write {earlier}: No space left")):
        write_model(model, earlier)


def test_an_interrupt(model, earlier):
    def interrupt(_fraction):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), staged(earlier) as draft:
        write_pieces(lay_out(model), draft, interrupt)


def test_an_existing_file_is_replaced_only_on_request(earlier):
    with pytest.raises(QuantscopeError, match="already exists"), staged(earlier, replace=False) as draft:
        draft.write_bytes(b"new")


def test_a_missing_folder(model, tmp_path):
    with pytest.raises(QuantscopeError, match=r"Cannot write .*No such file"):
        write_model(model, tmp_path / "absent" / "result")


@posix_only("Windows has no permission bits, and making a link takes a privilege")
def test_replacing_keeps_links_and_permissions(model, tmp_path):
    target, link = pb.save(tmp_path / "target", b"earlier"), tmp_path / "link"
    target.chmod(0o640)
    link.symlink_to(target)
    write_model(model, link)
    assert (link.is_symlink(), target.stat().st_mode & 0o777, weights(read_model(target))) == (
        True,
        0o640,
        [1],
    )


KILLED_AT_THE_END = """
import os, sys
from pathlib import Path
from quantscope.schema.files import lay_out, read_model
from quantscope.schema.output import staged, write_pieces
with staged(Path(sys.argv[2])) as draft:
    die = lambda fraction: fraction == 1 and os._exit(9)
    write_pieces(lay_out(read_model(Path(sys.argv[1]))), draft, die)
"""


def test_what_a_kill_leaves_behind_is_no_model(model, earlier):
    child = subprocess.run([sys.executable, "-c", KILLED_AT_THE_END, model.file.path, earlier], check=False)
    assert child.returncode == 9
    (draft,) = earlier.parent.glob(".*.partial")
    assert draft.stat().st_size == model.file.size
    with pytest.raises(ModelError, match="not a TFLite model or a frozen GraphDef"):
        read_model(draft)
    draft.unlink()
