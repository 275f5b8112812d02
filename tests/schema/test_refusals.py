"""Files that cannot be opened get a message that names the cause, whatever the file is called."""

import errno
import gzip
import io
import os
import struct
import zipfile

import numpy as np
import pytest

from quantscope.schema import limits
from quantscope.schema.errors import ModelError
from quantscope.schema.files import read_model
from quantscope.schema.model import Model, PackedFile
from support import graphdef as pb
from support.builder import Graph, save, small_cnn
from support.processes import posix_only
from support.shared import shared

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0a\nsize 318144\n"
SAVED_MODEL = pb.field(1, 1) + pb.field(2, pb.field(1, b"") + pb.field(2, b"".join(pb.dense_network())))
ONNX = pb.field(1, 8) + pb.field(2, "pytorch") + pb.field(7, pb.field(1, pb.field(4, "Relu")))


def refusal(path):
    with pytest.raises(ModelError) as caught:
        read_model(path)
    message = str(caught.value)
    assert message.startswith(f"Cannot open {path}: ")
    return message.removeprefix(f"Cannot open {path}: ")


def zipped(*names):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name in names:
            archive.writestr(zipfile.ZipInfo(name), b"content")
    return stream.getvalue()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("cut_half", "is truncated"),
        ("cut_last_100", "is truncated"),
        ("cut_in_label_zip", "is truncated: it ends inside its packed files"),
        ("empty", "is empty"),
        ("lfs_pointer", "Git LFS pointer. Run `git lfs pull`"),
        ("html_page", "an HTML page, not the model"),
        ("onnx_renamed", "not a TFLite model or a frozen GraphDef"),
    ],
)
def test_public_broken_files(name, cause):
    assert cause in refusal(shared(f"broken/{name}.tflite"))


def test_a_download_that_ends_in_zeros(tmp_path):
    content = save(small_cnn(), path := tmp_path / "m.tflite").read_bytes()
    path.write_bytes(content[:1000].ljust(len(content), b"\0"))
    assert "blank, as after an incomplete download" in refusal(path)


OTHER_FILES = {
    "empty": (b"", "is empty"),
    "lfs": (LFS_POINTER, "git lfs pull"),
    "html": (b"\xef\xbb\xbf\n\n<!DOCTYPE html><html></html>", "HTML page"),
    "gzip": (gzip.compress(b"model", mtime=0), "gzip archive"),
    "zip": (zipped("a/frozen.pb", "notes.txt", "b.pb"), "zip archive holding a/frozen.pb, b.pb."),
    "task": (b"\0\0" + zipped("face.tflite"), "its part face.tflite is not a TFLite model"),
    "zip without a model": (zipped("notes.txt"), "no model in it"),
    "cut zip": (zipped("face.tflite")[:40], "it ends inside its zip archive"),
    "keras 3": (zipped("config.json", "model.weights.h5"), "from_keras_model"),
    "keras 2": (b"\x89HDF\r\n\x1a\n" + bytes(99), "from_keras_model"),
    "saved model": (SAVED_MODEL, "from_saved_model"),
    "saved model as text": (b"saved_model_schema_version: 1\nmeta_graphs {", "from_saved_model"),
    "pbtxt": (b'# Licence\r\n\r\nnode {\n  name: "x"\n  op: "Placeholder"\n}\n', "text form (.pbtxt)"),
    "onnx": (ONNX, "looks like an ONNX model"),
    "no nodes": (pb.versions(27), "not a TFLite model or a frozen GraphDef"),
    "prose": (b"\nSome notes about a model.\n", "not a TFLite model or a frozen GraphDef"),
    "zeros": (bytes(10_000), "not a TFLite model or a frozen GraphDef"),
    "missing node": (pb.op("y", "Neg", "x"), "'y' reads 'x', which is missing"),
    "missing control input": (pb.node("y", "NoOp", "^x"), "'y' reads 'x', which is missing"),
    "missing output": (pb.placeholder("x") + pb.op("y", "Neg", "x:1"), "an output that 'x' does not have"),
    "one name twice": (pb.placeholder("x") * 2, "two nodes have the name 'x'"),
    "short constant": (pb.raw_const("w", pb.FLOAT, [2], pb.field(4, b"1234")), "holds 4 bytes"),
    "shapeless constant": (pb.listed("w", [-1], [0]), "no definite shape"),
    "noise after nodes": (pb.placeholder("x") + bytes(9), "damaged"),
    "rank": (pb.placeholder("x", *[1] * 33), "33 dimensions in one tensor"),
    "repeated value": (pb.listed("w", [2**20, 2**20], [1]), "bytes of repeated values"),
}


@pytest.mark.parametrize("suffix", [".tflite", ".pb"])
@pytest.mark.parametrize("kind", OTHER_FILES)
def test_files_are_judged_by_content(kind, suffix, tmp_path):
    content, cause = OTHER_FILES[kind]
    assert cause in refusal(pb.save(tmp_path / f"model{suffix}", content))


def test_a_model_opens_under_the_other_format_s_name(tmp_path):
    assert read_model(save(small_cnn(), tmp_path / "model.pb")).format == "tflite"
    assert read_model(pb.save(tmp_path / "model.tflite", *pb.dense_network())).format == "graphdef"


@posix_only("Windows has no named pipes among its files")
def test_a_pipe_is_refused_without_waiting_for_a_writer(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert "not a regular file" in refusal(tmp_path / "pipe")


def test_folders_and_missing_files(tmp_path):
    with pytest.raises(FileNotFoundError) as absence:  # in the system's own words
        (tmp_path / "absent.tflite").stat()
    assert absence.value.strerror in refusal(tmp_path / "absent.tflite")
    assert "is a folder" in refusal(tmp_path)
    (tmp_path / "saved_model.pb").write_bytes(SAVED_MODEL)
    assert "from_saved_model" in refusal(tmp_path)


def test_an_unreadable_file(tmp_path, monkeypatch):
    def deny(*_):  # permission bits do not stop root
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))

    path = save(small_cnn(), tmp_path / "model.tflite")
    with monkeypatch.context() as patch:
        patch.setattr(os, "open", deny)
        patch.setattr(type(path), "open", deny)
        assert "Permission denied" in refusal(path)


def test_a_tflite_file_cut_anywhere_is_truncated(tmp_path):
    model = small_cnn()
    model_end = save(model, tmp_path / "bare.tflite").stat().st_size
    model.packed_files = [PackedFile("labels.txt", b"cat\ndog\n")]
    path = save(model, tmp_path / "model.tflite")
    parts = set()
    cuts = [*range(8, model_end - 16, 97), *range(model_end + 1, path.stat().st_size)]
    for length in reversed(cuts):
        os.truncate(path, length)
        message = refusal(path)
        assert "is truncated" in message, length
        parts.add(message.split("inside its ")[1].split(",")[0])
    assert parts == {"graph", "weights", "packed files"}


@pytest.mark.parametrize("first", [pb.placeholder("x", 1), pb.const("x", np.ones(900, np.float32))])
def test_a_graphdef_cut_inside_any_field_is_truncated(first, tmp_path):
    parts = [first, *pb.dense_network()[1:]]
    boundaries = set(np.cumsum([len(part) for part in parts]))
    path = pb.save(tmp_path / "graph.pb", *parts)
    for length in reversed([*range(12, 200), *range(200, path.stat().st_size, 29)]):
        os.truncate(path, length)
        assert length in boundaries or "is truncated" in refusal(path), length


@pytest.mark.parametrize(
    ("limit", "value", "cause"),
    [
        ("SUBGRAPHS", 1, "2 subgraphs"),
        ("TENSORS", 5, "tensors"),
        ("OPERATORS", 5, "operators"),
        ("LIST_ENTRIES", 5, "entries in one list"),
        ("RANK", 3, "4 dimensions"),
        ("PACKED_FILES", 1, "2 packed files"),
        ("PACKED_BYTES", 1000, "2,000 bytes of packed files"),
        ("STRUCTURE_BYTES", 500, "unfold"),
    ],
)
def test_each_limit_applies_to_tflite(limit, value, cause, tmp_path, monkeypatch):
    packed = [PackedFile(name, bytes(1000), compression=zipfile.ZIP_DEFLATED) for name in "ab"]
    path = save(
        Model([*small_cnn().subgraphs, Graph().subgraph()], packed_files=packed), tmp_path / "m.tflite"
    )
    read_model(path)
    monkeypatch.setattr(limits, limit, value)
    assert cause in refusal(path)
    assert "limit" in refusal(path)


@pytest.mark.parametrize(
    ("limit", "value", "cause"),
    [
        ("TENSORS", 5, "tensors"),
        ("OPERATORS", 5, "6 nodes"),
        ("LIST_ENTRIES", 2, "entries in one list"),
        ("STRUCTURE_BYTES", 100, "bytes of names and attributes"),
        ("STRUCTURE_BYTES", 10, "bytes in one node"),
    ],
)
def test_each_limit_applies_to_graphdef(limit, value, cause, tmp_path, monkeypatch):
    path = pb.save(tmp_path / "graph.pb", *pb.dense_network())
    monkeypatch.setattr(limits, limit, value)
    assert f"{cause}, beyond Quantscope's limit" in refusal(path)


def test_a_list_that_claims_billions_of_entries_is_refused_unread(tmp_path):
    graph = Graph()
    path = graph.save(tmp_path / "model.tflite", graph.input((77, 78)))
    honest = struct.pack("<3i", 2, 77, 78)
    path.write_bytes(path.read_bytes().replace(honest, struct.pack("<I2i", 2**32 - 1, 77, 78)))
    assert "truncated" in refusal(path)


def test_packed_names_that_point_outside_stay_text(tmp_path):
    model = small_cnn()
    model.packed_files = [PackedFile("../outside.txt", b"text")]
    (tmp_path / "models").mkdir()
    path = save(model, tmp_path / "models" / "model.tflite")
    assert [packed.name for packed in read_model(path).packed_files] == ["../outside.txt"]
    assert set(tmp_path.rglob("*")) == {path, path.parent}
