"""Google's own tools read the bundles that we write, and LiteRT-LM answers from them."""

import json
import os
from pathlib import Path

import pytest

from peers.environments import Peer
from quantscope import quant
from quantscope.schema.bundles.tokenizer import carried_tokenizer
from quantscope.schema.files import read_model
from support.builder import save, small_cnn
from support.shared import shared

LITERT_LM = Peer("litert-lm", ("litert-lm-api==0.18.1", "litert-lm-builder==0.18.1"))
QUESTIONS = {
    "What is the capital of Japan?": "tokyo",
    "What is the capital of France?": "paris",
    "What is the capital of Italy?": "rome",
    "What is the largest planet in our solar system?": "jupiter",
    "Who wrote Romeo and Juliet?": "shakespeare",
    "What is the largest ocean on Earth?": "pacific",
    "What language do people speak in Spain?": "spanish",
    "What color is the sky on a clear day?": "blue",
}


@pytest.fixture
def smollm2():
    """From the folder that `convert.py`, among the public test files, has filled."""
    path = Path(os.environ.get("QUANTSCOPE_TRANSFORMERS", ""), "smollm2-bundle", "model.litertlm")
    if not path.is_file():
        pytest.skip("needs smollm2-bundle/model.litertlm in the folder that QUANTSCOPE_TRANSFORMERS names")
    return path


def right_answers(bundle):
    request = {"bundle": bundle, "cache": bundle.parent, "questions": list(QUESTIONS)}
    answers = json.loads(LITERT_LM.run("ask_bundle.py", request).splitlines()[-1])
    print(*answers, sep="\n")
    return sum(word in answer.lower() for word, answer in zip(QUESTIONS.values(), answers, strict=True))


def test_litert_lm_answers_from_an_int8_bundle(smollm2, tmp_path):
    report = quant.quantize(smollm2, tmp_path / "int8.litertlm", verify=False)
    assert report["size"] < report["original_size"] / 3.5
    assert right_answers(tmp_path / "int8.litertlm") >= 6


def test_litert_lm_answers_from_an_int4_bundle(smollm2, tmp_path):
    recipe, text = quant.Recipe(weight_type="int4", block_size=32), shared("transformers/calib.txt")
    report = quant.quantize(
        smollm2, tmp_path / "int4.litertlm", recipe=recipe, data=quant.Data(text, samples=32)
    )
    assert report["verification"]["verified"] and report["size"] < report["original_size"] / 6
    assert right_answers(tmp_path / "int4.litertlm") >= 5


def test_googles_builder_and_we_read_each_others_bundles(tmp_path):
    model, tokenizer = save(small_cnn(), tmp_path / "model.tflite"), tmp_path / "tokenizer.json"
    tokenizer.write_text('{"model": {}}')
    theirs, ours, alone = (tmp_path / name for name in ("theirs.litertlm", "ours.litertlm", "alone.tflite"))
    LITERT_LM.run("build_bundle.py", {"model": model, "tokenizer": tokenizer, "bundle": theirs})
    opened = read_model(theirs)
    assert dict(opened.bundle.opened.items) == {
        "model_type": "tf_lite_prefill_decode",
        "backend_constraint": "cpu",
    }
    assert carried_tokenizer(opened).content == tokenizer.read_bytes()

    quant.quantize(theirs, ours)
    quant.quantize(model, alone, verify=False)
    LITERT_LM.run("build_bundle.py", {"bundle": ours, "folder": tmp_path / "parts"})
    unpacked = [path.read_bytes() for path in sorted((tmp_path / "parts").glob("*.tflite"))]
    assert unpacked == [alone.read_bytes(), model.read_bytes()]
