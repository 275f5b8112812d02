import json
from html.parser import HTMLParser

import numpy as np
import pytest

from quantscope.quant.cli.main import main
from support.builder import save, small_cnn

MARKUP = '<script>alert("x")</script>\x1b[2J&'


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, seed in (("a.tflite", 0), ("b.tflite", 1)):
        model = small_cnn(seed)
        model.signatures = []
        for operator in model.operators():
            operator.outputs[0].name = f"{MARKUP}{operator.index}"
        save(model, tmp_path / name)
    pixels = np.random.default_rng(0).integers(0, 256, (20, 8, 8, 3), np.uint8)
    np.savez("k=v.npz", x=pixels, y=np.arange(20) % 10, classes=[MARKUP] * 10)

    def run(*flags, other="b.tflite"):
        return main(["compare", "a.tflite", other, *flags]), *capsys.readouterr()

    return run


def test_json_has_the_promised_keys_and_limits_set_the_exit_code(command):
    code, out, err = command(
        "--data", "k=v.npz", "--std", "255", "--samples", "12", "--min-sqnr", "40", "--json"
    )
    found = json.loads(out)
    assert code == 3 and "below the limit of 40 dB" in err
    assert list(found) == [
        "task", "verdict",
        "samples", "synthetic", "xnnpack", "size", "latency_ms", "agreement", "accuracy", "accuracy_interval",
        "outputs", "layer_samples", "layers", "most_changed", "notes", "warnings", "unmet_limits",
    ]  # fmt: skip
    assert (found["samples"], len(found["layers"]), found["outputs"][0]["name"]) == (12, 7, f"{MARKUP}6")


def test_without_data_the_samples_are_called_synthetic_and_accuracy_is_null(command):
    code, out, _ = command("--json", "--min-sqnr", "40", "--no-layers", other="a.tflite")
    found = json.loads(out)
    assert (code, found["synthetic"], found["agreement"], found["layers"]) == (0, True, 1, [])
    assert found["accuracy"] == {"original": None, "quantized": None}


def test_the_report_stands_alone_and_names_stay_text(command, tmp_path):
    code, out, _ = command("--data", "k=v.npz", "--html", "report.html", "--max-accuracy-drop", "100")
    assert code == 0 and "\x1b" not in out and "7 layers matched" in out
    tags, words, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = words.append
    parser.feed((tmp_path / "report.html").read_text(encoding="utf-8"))
    kinds = [tag for tag, _ in tags]
    assert "script" not in kinds and "link" not in kinds and kinds.count("image") == 8
    assert all(found.get(key, "data:").startswith("data:") for _, found in tags for key in ("src", "href"))
    assert '<script>alert("x")</script>' in "".join(words)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--html", "k=v.npz"), "already exists"),
        (("--html", "b.tflite", "--force"), "never replaced"),
        (("--max-accuracy-drop", "1"), "needs labelled samples"),
        (("--std", "255"), "needs --data"),
        (("--data", "absent.npy"), "absent.npy: "),
        (("--data", "encode=k=v.npz"), 'no signature "encode"'),
    ],
)
def test_refusals(command, flags, cause):
    code, out, err = command(*flags)
    assert (code, out) == (1, "") and err.startswith("error:") and cause in err
