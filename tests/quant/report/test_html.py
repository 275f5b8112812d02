"""The report from each verb, the node data, and what a caller is told of integer inputs and outputs."""

import hashlib
import json
import re
from datetime import UTC, datetime
from html.parser import HTMLParser
from typing import get_args

import numpy as np
import pytest

from quantscope import quant
from quantscope.quant.cli.main import main
from quantscope.quant.report.html import _environment
from quantscope.quant.samples.preview import Sketch
from quantscope.quant.views import parts
from support import bindings, litert
from support import transformers as tiny
from support.builder import Graph, save, small_cnn
from support.quantizing import save_samples

MARKUP = '<script>"x"</script>'


def words_of(page):
    tags, words, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = words.append
    parser.feed(page if isinstance(page, str) else page.read_text(encoding="utf-8"))
    assert not {tag for tag, _ in tags} & {"script", "link"}
    assert all(found.get(key, "data:").startswith("data:") for _, found in tags for key in ("src", "href"))
    return " ".join(" ".join(words).split())


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    model = save(small_cnn(), folder / "cnn.tflite")
    data = save_samples(folder / "photos.npz", litert.random_inputs(model, 12, seed=1))
    rule = quant.TensorRule(name="stem/filter", range="mse", reason=MARKUP)
    plain = {"weight_range": "minmax", "activation_range": "minmax", "rounding": "nearest"}
    recipe = quant.Recipe(mode="int8", io_type="int8", target="micro", tensors=[rule], **plain)
    data, output = quant.Data(data, mean=0.25, std=2), folder / "int8.tflite"
    return folder, quant.quantize(model, output, recipe=recipe, data=data, html=folder / "report.html")


def test_an_exports_report_holds_all_the_evidence(exported):
    folder, outcome = exported
    words = words_of(folder / "report.html")
    assert all(digest(folder / name) in words for name in ("cnn.tflite", "int8.tflite", "photos.npz"))
    assert outcome["verdict"]["reasons"][0]["text"][1:] in words and f"{datetime.now(UTC):%Y}-" in words
    for fact in ("mean 0.25; std 2", "LiteRT 2.", "CONV_2D #0", "Samples that changed most", "AddConv2D"):
        assert fact in words
    assert json.loads(re.search(r'\{ "version".*?\] \}', words)[0]) == outcome["recipe"]
    assert str(folder) not in words


def test_comparing_tells_the_recorded_recipe_and_that_the_original_is_another(exported, tmp_path):
    other, page, nodes = save(small_cnn(1), tmp_path / "b.tflite"), tmp_path / "r.html", tmp_path / "n.json"
    found = quant.compare(other, exported[0] / "int8.tflite", html=page, node_data=nodes)
    words = words_of(page)
    assert '"io_type": "int8"' in words and "made from another original" in words
    results = json.loads(nodes.read_text(encoding="utf-8"))["results"]
    expected = {
        x["name"]: {"value": pytest.approx(min(x["own_sqnr_db"], 200), abs=0.01)} for x in found["layers"]
    }
    assert results == expected and results.keys() <= {t.name for t in small_cnn().tensors()}
    with pytest.raises(quant.QuantscopeError, match="no-layers"):
        quant.compare(other, other, node_data=tmp_path / "none.json", layers=False)


def test_inspect_reports_on_one_file(exported, tmp_path):
    path, page = exported[0] / "int8.tflite", tmp_path / "r.html"
    assert main(["inspect", str(path), "--html", str(page), "--target", "tflite-2.14"]) == 0
    assert all(fact in words_of(page) for fact in (digest(path), "Health", "Target: TFLite 2.14"))
    assert main(["inspect", str(path), "--html", str(path), "--force"]) == 1


def test_a_model_that_does_not_run_still_gets_a_report_with_the_hash_that_its_result_has(tmp_path):
    graph = Graph()
    y = graph.op("CUSTOM", [graph.dense(graph.input((1, 64)), 64)], (1, 64))
    graph.operators[-1].custom_code = MARKUP
    model, page = graph.save(tmp_path / "m.tflite", y), tmp_path / "r.html"
    quant.quantize(model, dry_run=True, html=page)
    quant.quantize(model, tmp_path / "out", verify=False)
    assert all(fact in words_of(page) for fact in (digest(tmp_path / "out"), MARKUP, "could not be compared"))


def test_the_message_gives_what_it_takes_to_call_integer_ports(exported, capsys):
    folder, outcome = exported
    flags = [
        "--recipe",
        folder / "int8.tflite",
        "--data",
        folder / "photos.npz",
        "--mean",
        "0.25",
        "--std",
        "2",
    ]
    assert main(["quantize", str(folder / "cnn.tflite"), *map(str, flags), "--no-verify"]) == 0
    graph = bindings.unpack(folder / "int8.tflite").subgraphs[0]
    stored, port = graph.tensors[graph.inputs[0]].quantization, outcome["ports"][0]
    said = re.search(
        r'Input "image" is int8, 1×8×8×3, scale (\S+), zero point (\S+)\.', capsys.readouterr().out
    )
    assert np.float32(said[1]) == stored.scale[0] == port["scale"]
    assert int(said[2]) == stored.zeroPoint[0] == port["zero_point"]


def test_every_kind_of_part_that_a_viewer_can_give_is_drawn():
    picture, x = np.zeros((8, 8, 3), np.uint8), np.linspace(0, 1, 5000)
    marks = (parts.Mark("lost", (0.1, 0.1, 0.5, 0.5), MARKUP), parts.Mark("new", (0.2,) * 4))
    sketches = Sketch(picture), Sketch(curve=x[::100]), Sketch(words=MARKUP)
    every = (
        parts.Pictures((parts.Pane(MARKUP, picture, marks),), (("lost", MARKUP), ((1, 2, 3), MARKUP))),
        parts.Bars(MARKUP, (parts.Bar(MARKUP, 0.5, np.nan, "lost"),), threshold=0.5),
        parts.Chart(
            MARKUP, MARKUP, (parts.Series("after", x, np.where(x > 0, x, np.inf), MARKUP),), guide="zero"
        ),
        parts.Listing((MARKUP,), ((MARKUP,),)),
        parts.Tiles(MARKUP, tuple(parts.Tile(MARKUP, sketch) for sketch in sketches)),
        parts.Prose(MARKUP, (parts.Span(f"{MARKUP}\n\x1b", 0.5, True, (MARKUP,)),)),
    )
    assert set(map(type, every)) == set(get_args(parts.Part))
    macros = _environment().get_template("parts.html").module
    for part in every:
        page = str(macros.view("", parts.View("", ((part,),))))
        assert MARKUP in words_of(page) and not re.search(r"\x1b|\bnan\b|\binf\b", page)


def test_a_stream_is_drawn_once_and_not_for_each_of_its_worst_frames(tmp_path):
    graph, page = Graph(), tmp_path / "r.html"
    model = graph.save(tmp_path / "m.tflite", graph.dense(graph.input((1, 64)), 64))
    (folder := tmp_path / "streams").mkdir()
    for name in "ab":
        np.save(folder / f"{name}.npy", graph.normal(6, 64))
    data = quant.Data(folder, stream=True)
    quant.quantize(model, eval=data, task="signal", verify=False, html=page)
    assert sorted(re.findall(r"(\w)\.npy\[\d\] SNR", words_of(page))) == ["a", "b"]


def test_a_report_on_text_names_the_tokenizer_and_no_scaling(tmp_path):
    files = tiny.write_files(tmp_path, tiny.encoder(), tiny.encoder_tokenizer(), "\n".join(tiny.sentences(4)))
    (model, tokenizer, text), page = files, tmp_path / "r.html"
    quant.compare(model, model, data=quant.Data(text, tokenizer=tmp_path), layers=False, html=page)
    words = words_of(page)
    assert digest(tokenizer) in words and "Tokenizer tokenizer.json" in words and "as they are" not in words
    assert 'class="texts"' in page.read_text("utf-8")
