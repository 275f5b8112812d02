"""Bundles are read in place, written back around a changed model, and refused with a cause when damaged."""

import io
import random
import zipfile

import pytest

from quantscope.schema.bundles.tokenizer import carried_tokenizer
from quantscope.schema.errors import ModelError
from quantscope.schema.files import as_file, file_size, lay_out, read_model, read_pair, write_model
from quantscope.schema.model import PackedFile
from quantscope.schema.sources import InMemory, OpenFile, read_all
from support.builder import Graph, small_cnn
from support.bundles import (
    BLOCK,
    SENTENCEPIECE,
    entries_of,
    litertlm,
    litertlm_bytes,
    model_section,
    sections_of,
    task_bytes,
    tokenizer_section,
)


def joined(pieces):
    return b"".join(map(read_all, pieces))


def dense(units, **fields):
    graph = Graph()
    return joined(lay_out(graph.model(graph.dense(graph.input((1, 16)), units), **fields)))


SMALL, LARGE = dense(3, packed_files=[PackedFile("labels.txt", b"a\nb\nc\n")]), dense(600)


def opened(tmp_path, content, part=None):
    (path := tmp_path / f"{len(list(tmp_path.iterdir()))}.bin").write_bytes(content)
    return read_model(path, part)


def with_model(tmp_path, content, part, new):
    return joined(as_file(opened(tmp_path, content, part), [InMemory(new)]))


def language(main, embedder):
    tokenizer = tokenizer_section(b'{"model": {}}')
    return litertlm_bytes([model_section(main), tokenizer, model_section(embedder, "tf_lite_embedder")])


def vision(detector, landmarks=SMALL, **options):
    inner = task_bytes({"detector.tflite": detector, "landmarks.tflite": landmarks}, **options)
    return task_bytes({"first.bin": b"123", "hand.task": inner, "gestures.tflite": SMALL}, **options)


@pytest.mark.parametrize("new", [dense(1), dense(2000)], ids=["smaller", "larger"])
def test_a_litertlm_comes_out_as_if_built_with_the_new_model(new, tmp_path):
    content = language(LARGE, SMALL)
    assert with_model(tmp_path, content, None, new) == language(new, SMALL)
    assert with_model(tmp_path, content, "embedder", new) == language(LARGE, new)
    assert all(begin % BLOCK == 0 for _, begin, _ in sections_of(with_model(tmp_path, content, None, new)))


@pytest.mark.parametrize("options", [{}, {"alignment": 4096}, {"zip64": True}], ids=str)
@pytest.mark.parametrize("new", [dense(1) + bytes(3), dense(2000)], ids=["smaller", "larger"])
def test_a_task_keeps_its_other_entries_and_their_alignment(new, options, tmp_path, monkeypatch):
    if options.get("zip64"):  # Then every size and offset is recorded as in a file of many gigabytes.
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1)
    content = vision(LARGE, **options)
    written = with_model(tmp_path, content, None, new)
    outer, before = entries_of(written), entries_of(content)
    assert entries_of(outer.pop("hand.task")) == {"detector.tflite": new, "landmarks.tflite": SMALL}
    assert outer == {name: before[name] for name in ("first.bin", "gestures.tflite")}
    assert written.startswith(content[: content.index(b"123") + 3])
    bundle = opened(tmp_path, written).bundle
    assert all(part.data.offset % options.get("alignment", 4) == 0 for part in bundle.walk())
    with zipfile.ZipFile(io.BytesIO(written)) as archive:
        assert {entry.date_time for entry in archive.infolist()} == {(2024, 5, 6, 7, 8, 10)}


def test_a_zip_from_a_stream_with_a_prefix_a_comment_and_compressed_entries(tmp_path):
    class Pipe(io.BytesIO):
        def seek(self, *_):
            raise OSError

    with zipfile.ZipFile(stream := Pipe(), "w") as archive:
        archive.comment = b"kept"
        archive.writestr("TF_LITE_PREFILL_DECODE", LARGE)
        archive.writestr("TOKENIZER_MODEL", b"pieces" * 50, zipfile.ZIP_DEFLATED)
    written = with_model(tmp_path, b"lead" + stream.getvalue(), None, SMALL)
    assert entries_of(written) == {"TF_LITE_PREFILL_DECODE": SMALL, "TOKENIZER_MODEL": b"pieces" * 50}
    assert written.startswith(b"lead") and written.endswith(b"kept")
    assert carried_tokenizer(opened(tmp_path, written)) == (
        "sentencepiece",
        "TOKENIZER_MODEL",
        b"pieces" * 50,
    )


@pytest.mark.parametrize("content", [language(SMALL, LARGE), vision(LARGE)], ids=["litertlm", "task"])
def test_the_size_is_known_without_reading_weights_and_they_are_read_in_place(content, tmp_path):
    alone, model = opened(tmp_path, LARGE), opened(tmp_path, content, "1" if content[:1] == b"L" else None)
    assert [t.data and read_all(t.data) for t in model.tensors()] == [
        t.data and read_all(t.data) for t in alone.tensors()
    ]
    write_model(model, tmp_path / "again")
    assert (tmp_path / "again").stat().st_size == file_size(model) == len(content)

    class Unreadable:
        nbytes = 2**20

    assert sum(piece.nbytes for piece in as_file(model, [Unreadable()])) > 2**20


def test_opening_reads_little_of_a_large_bundle(tmp_path, monkeypatch):
    path, counts, read = litertlm(tmp_path / "a", dense(50_000)), [], OpenFile._read
    monkeypatch.setattr(OpenFile, "_read", lambda file, a, b: counts.append(b - a) or read(file, a, b))
    read_model(path)
    assert sum(counts) < path.stat().st_size / 10


def test_choosing_a_model(tmp_path):
    def name(content, part=None):
        return opened(tmp_path, content, part).bundle.opened.name

    assert name(language(SMALL, LARGE)) == "tf_lite_prefill_decode"
    assert name(vision(LARGE)) == "hand.task/detector.tflite"
    for typed in ("hand.task/landmarks.tflite", "landmarks.tflite", "Landmarks", "1"):
        assert name(vision(LARGE), typed) == "hand.task/landmarks.tflite"
    assert opened(tmp_path, vision(LARGE), "landmarks").packed_files[0].content == b"a\nb\nc\n"
    assert name(litertlm_bytes([model_section(SMALL, "a"), model_section(SMALL, "a")]), "a#2") == "a#2"
    with pytest.raises(ModelError, match=r'no model called "x". Choose from: hand.task/detector.tflite, '):
        name(vision(LARGE), "x")
    with pytest.raises(ModelError, match=r'several models called "m". Choose from: a/m.tflite, b/m.tflite'):
        name(task_bytes({"a/m.tflite": SMALL, "b/m.tflite": SMALL}), "m")
    with pytest.raises(ModelError, match="no bundle"):
        name(SMALL, "x")


def test_two_bundles_are_compared_where_they_differ(tmp_path):
    first, second, plain = (tmp_path / name for name in "abc")
    for path, content in ((first, vision(LARGE)), (second, vision(LARGE, dense(2))), (plain, SMALL)):
        path.write_bytes(content)
    assert {model.bundle.opened.name for model in read_pair(first, second)} == {"hand.task/landmarks.tflite"}
    assert {model.bundle.opened.name for model in read_pair(first, second, "2")} == {"gestures.tflite"}
    assert read_pair(plain, first, "gestures")[1].bundle.opened.name == "gestures.tflite"
    assert read_pair(first, plain, "gestures")[1].bundle is None


def test_the_carried_tokenizer(tmp_path):
    found = carried_tokenizer(opened(tmp_path, language(SMALL, SMALL)))
    assert (found.kind, found.content) == ("huggingface", b'{"model": {}}')
    sections = [(SENTENCEPIECE, {"model_type": role}, role.encode()) for role in "ab"]
    two = litertlm_bytes([*sections, model_section(SMALL, "a"), model_section(SMALL, "b")])
    assert [carried_tokenizer(opened(tmp_path, two, role)).content for role in "ab"] == [b"a", b"b"]
    assert carried_tokenizer(opened(tmp_path, vision(SMALL))) is None
    assert carried_tokenizer(small_cnn()) is None
    kind, _, packed = tokenizer_section(b"{}" * 99)
    with pytest.raises(ModelError, match=r"tokenizer of .*HF_Tokenizer_Zlib is incomplete"):
        carried_tokenizer(opened(tmp_path, litertlm_bytes([(kind, {}, packed[:-6]), model_section(SMALL)])))


def flipped(content, position):
    return content[:position] + bytes([content[position] ^ 0xFF]) + content[position + 1 :]


def compressed():
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("m.tflite", SMALL)
    return stream.getvalue()


LANGUAGE, VISION = language(LARGE, SMALL), vision(LARGE)
DAMAGE = {
    "ends inside its header": LANGUAGE[:60],
    "ends inside its TFLiteModel section": LANGUAGE[:-9],
    "bundle of version 254.7.0": flipped(LANGUAGE, 8),
    "header claims to end at byte": flipped(LANGUAGE, 30),
    "list of sections in its header cannot be read": flipped(LANGUAGE, 35),
    "LiteRT-LM bundle with no model": litertlm_bytes([tokenizer_section(b"{}")]),
    "part tf_lite_prefill_decode is not a TFLite model": flipped(LANGUAGE, BLOCK + 5),
    "in its part tf_lite_prefill_decode, the file is truncated": language(LARGE[:-999], SMALL),
    "ends inside its zip archive": VISION[:-30],  # An inner zip's directory is then the last one.
    "hand.task/detector.tflite does not match its checksum": flipped(VISION, 20_000),
    "the bundle a.task in it is incomplete": task_bytes({"a.task": VISION[:9000]}),
    "gestures.tflite is not where": flipped(VISION, VISION.index(b"gestures.tflite") - 30),
    "m.tflite is compressed": compressed(),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_damage_is_named(cause, tmp_path):
    with pytest.raises(ModelError, match=f"Cannot open .*{cause}"):
        opened(tmp_path, DAMAGE[cause])


@pytest.mark.parametrize("content", [language(SMALL, SMALL), vision(SMALL)], ids=["litertlm", "task"])
def test_any_damage_to_the_records_gives_a_message_or_a_sound_bundle(content, tmp_path):
    near_ends = [*range(400), *range(len(content) - 220, len(content))]
    for position in random.Random(0).sample(near_ends, 120):
        try:
            model = opened(tmp_path, flipped(content, position))
        except ModelError:
            continue
        again = opened(tmp_path, joined(as_file(model, [InMemory(LARGE)])), model.bundle.opened.name)
        assert read_all(again.stored) == LARGE
