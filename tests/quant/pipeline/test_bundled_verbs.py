"""Every verb on bundles. The model that comes out is the one that its own file would have given."""

import gc
import json
import re
import tempfile

import numpy as np
import pytest

from quantscope import quant
from quantscope.quant.cli.main import main
from quantscope.schema.bundles import bundle
from support.builder import save, small_cnn
from support.bundles import entries_of, litertlm, sections_of, task


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """A model's bytes, and those of its default export."""
    path = save(small_cnn(), tmp_path_factory.mktemp("plain") / "model.tflite")
    quant.quantize(path, path.with_name("small.tflite"), verify=False)
    return path.read_bytes(), path.with_name("small.tflite").read_bytes()


def test_a_litertlm_is_quantized_verified_and_compared(plain, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    path = litertlm(tmp_path / "chat.litertlm", plain[0], tokenizer_json=b"{}")
    report, output = quant.quantize(path), tmp_path / "chat.dynamic.litertlm"
    assert (report["output"], report["part"]) == (str(output), "tf_lite_prefill_decode")
    assert report["verification"]["verified"] and not report["warnings"]
    assert (report["original_size"], report["size"]) == (path.stat().st_size, output.stat().st_size)
    *others, (kind, begin, _) = sections_of(path.read_bytes())
    assert sections_of(output.read_bytes()) == [*others, (kind, begin, plain[1])]
    compared = quant.compare(path, output)
    assert compared["layers"] and 20 < compared["outputs"][0]["sqnr_db"] < 80
    sizes = compared["size"]["quantized"]
    assert sizes.pop("total") == report["size"] == sum(sizes.values())
    gc.collect()
    assert not list(scratch.iterdir())


def test_one_model_of_a_task_is_chosen_and_the_others_stay(plain, tmp_path, capsys):
    entries = {"detector.tflite": plain[0], "landmarks.tflite": plain[0], "geometry.binarypb": b"123"}
    path, output = task(tmp_path / "face.task", entries), tmp_path / "out.tflite"
    assert main(["inspect", str(path)]) == 0
    shown = capsys.readouterr().out
    assert all(name in shown for name in entries) and "--part" in shown
    assert main(["quantize", str(path), "--part", "landmarks", "-o", str(output), "--no-verify"]) == 0
    assert "Rename it to end in .task" in capsys.readouterr().err
    assert entries_of(output.read_bytes()) == entries | {"landmarks.tflite": plain[1]}
    assert main(["inspect", str(output), "--part", "landmarks", "--json"]) == 0
    described = json.loads(capsys.readouterr().out)["bundle"]
    assert (described["format"], described["model"]) == ("task", "landmarks.tflite")
    assert [part["bytes"] for part in described["parts"]] == [len(plain[0]), len(plain[1]), 3]


def test_a_model_is_compared_with_its_form_in_a_bundle(plain, tmp_path, capsys):
    (first := tmp_path / "a.tflite").write_bytes(plain[0])
    second, report = litertlm(tmp_path / "b.litertlm", plain[1]), tmp_path / "report.html"
    assert (
        main(["compare", str(first), str(second), "--no-layers", "--samples", "2", "--html", str(report)])
        == 0
    )
    assert re.search(r"bundle +0 B +32.8 kB", capsys.readouterr().out)


def test_tune_s_size_limit_is_for_the_whole_bundle(plain, tmp_path):
    path = task(tmp_path / "a.task", {"model.tflite": plain[0], "other.bin": bytes(50_000)})
    np.save(
        data := tmp_path / "x.npy", np.random.default_rng(0).normal(size=(12, 8, 8, 3)).astype(np.float32)
    )
    limit = 50_000 + (len(plain[0]) + len(plain[1])) // 2
    report = quant.tune(path, data=data, max_size=limit, recipe=quant.Recipe(), verify=False)
    assert report["met"] and report["size"] == (tmp_path / "a.dynamic.task").stat().st_size <= limit


def test_a_large_model_s_checksum_is_checked_before_it_is_replaced(plain, tmp_path, monkeypatch):
    monkeypatch.setattr(bundle, "_CHECKED_AT_ONCE", 0)
    path = task(tmp_path / "a.task", {"model.tflite": plain[0]})
    content = bytearray(path.read_bytes())
    content[-2000] ^= 1
    path.write_bytes(content)
    with pytest.raises(quant.QuantscopeError, match=r"model\.tflite does not match its checksum"):
        quant.quantize(path, verify=False)
    assert list(tmp_path.iterdir()) == [path]
