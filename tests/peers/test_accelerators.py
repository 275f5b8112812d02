"""Public networks through Vela, on the GPU accelerator and in MediaPipe Tasks."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from PIL import Image

from peers.agreement import disagreements
from peers.environments import MEDIAPIPE
from peers.trials import Trial
from quantscope.quant.recipe.recipe import Recipe, TensorRule
from quantscope.schema.dtypes import DType
from support import litert
from support.quantizing import PLAIN, Subject
from support.shared import corpus_model, shared

CNNS = ("mnist_cnn", "kws_dscnn", "resnet8_cifar10", "vww_mobilenet_96", "mobilenet_v1_025_224")
FOR_THE_NPU = Recipe(mode="int8", io_type="int8", target="ethos-u", **PLAIN)


@pytest.fixture(scope="module")
def subject_of(tmp_path_factory):
    return cache(lambda name: Subject.calibrated(corpus_model(name), tmp_path_factory.mktemp(name), 4))


@pytest.mark.parametrize("name", [*CNNS, "mnist_lstm"])
def test_it_is_wholly_on_the_npu(subject_of, name, tmp_path):
    recipes = [FOR_THE_NPU, replace(FOR_THE_NPU, weight_type="int4")]
    recipes += [replace(FOR_THE_NPU, mode="int16x8", io_type="int16")] * (name == "kws_dscnn")
    results = [subject_of(name).quantize(recipe) for recipe in recipes]
    assert [result.preview.findings for result in results] == [()] * len(results)
    assert not any(tensor.dtype is DType.INT4 for tensor in results[1].preview.result.model.tensors())
    assert disagreements([Trial(r.path.name, r.path, [], None) for r in results], "ethos-u", tmp_path) == {}


@pytest.mark.parametrize("name", ["kws_dscnn", "resnet8_cifar10"])
@pytest.mark.parametrize("mode", ["float16", "dynamic", "weight-only", "int8"])
def test_it_is_wholly_on_the_gpu_and_right(subject_of, name, mode, tmp_path):
    subject = subject_of(name)
    result = subject.quantize(mode=mode, target="gpu")
    assert not result.preview.findings
    expected = litert.run(result.path, subject.samples)
    trial = Trial(name, result.path, subject.samples, expected, needs_samples=True)
    assert disagreements([trial], "gpu", tmp_path) == {}


@pytest.mark.parametrize("target", ["ethos-u", "gpu"])
def test_other_tools_files(target, tmp_path):
    """Only where each operator runs is judged."""
    paths = sorted(shared("corpus/models").glob("*.tflite"))
    trials = [Trial(path.stem, path, [], None) for path in paths if path.stat().st_size < 1_500_000]
    assert disagreements(trials, target, tmp_path) == {}


def test_mediapipe_fails_on_just_the_inputs_that_we_warn_of(tmp_path):
    pictures = sorted(shared("corpus/data/imagenet_test").iterdir())[:24]
    pixels = [np.asarray(Image.open(path).convert("RGB").resize((224, 224)), np.float32) for path in pictures]
    subject = Subject(corpus_model("mobilenet_v1_025_224"), tmp_path, [[x[None] / 127.5 - 1] for x in pixels])
    skewed = TensorRule(name=subject.model.subgraphs[0].inputs[0].name, range=(-1, 7))
    options = ({"io_type": "uint8"}, {"io_type": "int8"}, {"io_type": "uint8", "tensors": (skewed,)})
    results = [subject.quantize(mode="int8", **each) for each in options]
    request = {"models": [subject.path, *(result.path for result in results)], "pictures": pictures}
    original, unsigned, signed, misread = json.loads(MEDIAPIPE.run("classify.py", request).splitlines()[-1])
    assert isinstance(original, list), original
    assert ["MediaPipe" in result.warnings for result in results] == [False, True, True]
    assert np.mean(np.equal(original, unsigned)) > 0.6
    assert "INT8" in signed.upper()
    assert np.mean(np.equal(original, misread)) < 0.4
