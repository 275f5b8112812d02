"""The record that an export carries of how it was made."""

import hashlib
import json
import os
import threading
import time
from pathlib import Path

import pytest

from quantscope import quant
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base.version import VERSION
from quantscope.quant.cli.main import main
from quantscope.quant.pipeline.preview import make_preview
from quantscope.schema import digests
from quantscope.schema.files import read_model
from quantscope.schema.model import Metadata
from quantscope.schema.sources import FileSpan, InMemory, OpenFile
from support import bindings, bundles, litert
from support.builder import Graph, save, small_cnn
from support.quantizing import PLAIN, save_samples

NAME = "quantscope_provenance"
# As version 1 wrote it. Every later release must read this.
VERSION_1 = (
    b'{"version":1,"quantscope":"0.1.0","original":{"sha256":"' + b"ab" * 32 + b'","bytes":1234},'
    b'"recipe":{"version":1,"mode":"weight-only","min_elements":0,'
    b'"tensors":[{"name":"head/weights","type":"float16"}]}}'
)


@pytest.fixture
def model(tmp_path):
    return save(small_cnn(), tmp_path / "cnn.tflite")


def export(model, name, **options):
    report = quant.quantize(model, model.with_name(name), recipe=quant.Recipe(**options), verify=False)
    assert report["size"] == model.with_name(name).stat().st_size
    return model.with_name(name)


def entry(path):
    """Read with LiteRT's bindings."""
    content = dict(bindings.content(path)["model"]["metadata"] or ()).get(NAME.encode())
    return content and json.loads(content)


def carrying(content, path):
    built = small_cnn()
    built.metadata.append(Metadata(NAME, InMemory(content)))
    return save(built, path)


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_it_holds_the_recipe_the_release_and_the_hash_and_nothing_of_the_place_or_time(model, tmp_path):
    written = export(model, "a", mode="weight-only", min_elements=0)
    assert entry(written) == quant.inspect(written)["provenance"]
    assert entry(written) == {
        "version": 1,
        "quantscope": VERSION,
        "original": {"sha256": digest(model), "bytes": model.stat().st_size},
        "recipe": {"version": 1, "mode": "weight-only", "min_elements": 0},
    }
    assert quant.inspect(model)["provenance"] is None
    (tmp_path / "elsewhere").mkdir()
    moved = model.rename(tmp_path / "elsewhere" / "other name")
    os.utime(moved, (1, 1))
    assert export(moved, "b", mode="weight-only", min_elements=0).read_bytes() == written.read_bytes()


def test_the_recipe_comes_out_again_and_gives_the_same_bytes(model, capsys):
    rule = quant.TensorRule(name="block/pointwise", type="float16", reason="see /home/me/notes")
    written, again = export(model, "a", min_elements=0, tensors=[rule]), model.with_name("b")
    assert b"/home/me" not in written.read_bytes()
    assert quant.load_recipe(written) == quant.Recipe(min_elements=0, tensors=[rule])
    assert main(["quantize", str(model), "--recipe", str(written), "-o", str(again), "--no-verify"]) == 0
    assert again.read_bytes() == written.read_bytes()
    assert main(["inspect", str(written)]) == 0
    said = capsys.readouterr().out
    assert digest(model) in said and "dynamic, min elements 0, tensors: 1 rule" in said
    flags = ["--recipe", str(written), "--save-recipe", str(written), "--force", "--dry-run"]
    assert main(["quantize", str(model), *flags]) == 1
    assert again.read_bytes() == written.read_bytes()


def test_version_1_opens_whole(tmp_path):
    path = carrying(VERSION_1, tmp_path / "old.tflite")
    rule = quant.TensorRule(name="head/weights", type="float16")
    assert quant.load_recipe(path) == quant.Recipe(mode="weight-only", min_elements=0, tensors=[rule])
    assert quant.inspect(path)["provenance"] == json.loads(VERSION_1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (VERSION_1[:-9], "damaged"),
        (b"[]", "damaged"),
        (b"[" * 100_000, "damaged"),
        (VERSION_1.replace(b"1234", b'"many"'), "damaged"),
        (VERSION_1.replace(b'"min_elements":0', b'"min_elements":NaN'), "damaged"),
        (VERSION_1.replace(b'{"version":1,"q', b'{"version":2,"q'), "Update Quantscope"),
    ],
    ids=["cut", "list", "deep", "mistyped", "nan", "newer"],
)
def test_a_record_that_cannot_be_read_says_why_and_harms_nothing_else(tmp_path, content, cause):
    path = carrying(content, tmp_path / "odd.tflite")
    assert cause in quant.inspect(path)["provenance"]["error"]
    with pytest.raises(quant.QuantscopeError, match=cause):
        quant.load_recipe(path)
    assert entry(export(path, "a"))["original"]["sha256"] == digest(path)


@pytest.mark.parametrize("option", ["strip_names", "strip_provenance"])
def test_it_can_be_left_out_and_then_there_is_no_recipe_to_take(model, option):
    written = export(export(model, "a"), "b", **{option: True})
    assert entry(written) is None
    with pytest.raises(quant.QuantscopeError, match="holds no recipe"):
        quant.load_recipe(written)


def test_quantizing_again_keeps_the_history(model):
    first = export(model, "a")
    assert entry(export(first, "unchanged")) == entry(first)
    second = entry(export(first, "b", min_elements=0))
    assert (second["original"]["sha256"], second["earlier"]) == (digest(first), entry(first))
    assert entry(export(model, "nothing", min_elements=10**9)) is None


def test_in_a_bundle_it_is_about_the_one_model(model, tmp_path):
    content = model.read_bytes()
    bundle = bundles.task(tmp_path / "b.task", {"large.tflite": content + bytes(8), "small.tflite": content})
    report = quant.quantize(bundle, part="small", recipe=quant.Recipe(mode="float16"), verify=False)
    written = Path(report["output"])
    assert report["size"] == written.stat().st_size
    alone = export(model, "a", mode="float16").read_bytes()
    assert bundles.entries_of(written.read_bytes())["small.tflite"] == alone
    assert quant.load_recipe(written).mode == "float16"


def test_a_preview_hashes_nothing_and_a_file_is_hashed_once(model, monkeypatch):
    opened, reads = read_model(model), []
    preview = make_preview(Statistics(opened), quant.Recipe())
    assert preview.size and opened.file not in digests._hashings
    read = OpenFile.read
    monkeypatch.setattr(OpenFile, "read", lambda *given: reads.append(given[1:]) or read(*given))
    monkeypatch.setattr(digests, "_BLOCK_BYTES", 1000)
    with digests.hashing_meanwhile(opened.stored):
        assert digests.sha256(opened.stored) == digests.file_sha256(opened.file) == digest(model)
    assert sum(stop - start for start, stop in reads) == opened.file.size
    assert digests.sha256(FileSpan(opened.file, 3, 0)) == hashlib.sha256().hexdigest()


@pytest.mark.parametrize("changes", [False, True])
def test_a_head_start_counts_only_if_the_file_is_unchanged_when_it_is_opened(model, monkeypatch, changes):
    with digests.head_start(model):
        while any(thread.name == "hashing" for thread in threading.enumerate()):
            time.sleep(0.001)
    opened = read_model(save(small_cnn(1), model) if changes else model)
    if not changes:
        monkeypatch.setattr(OpenFile, "read", None)
    assert digests.sha256(opened.stored) == digest(model)


def test_it_gives_way_to_a_size_limit(tmp_path):
    graph = Graph()
    model = graph.save(tmp_path / "dense.tflite", graph.dense(graph.input((1, 64)), 64))
    data = save_samples(tmp_path / "x.npz", litert.random_inputs(model, 32, seed=1))
    recipe = quant.Recipe(**PLAIN)
    limit = export(model, "plain", **PLAIN).stat().st_size - 16
    report = quant.tune(model, tmp_path / "tuned", data=data, max_size=limit, recipe=recipe, verify=False)
    assert limit - 1000 < report["size"] == (tmp_path / "tuned").stat().st_size <= limit
    assert entry(tmp_path / "tuned") is None
    assert any("no record of its recipe" in note for note in report["notes"])
