"""Pruning, memory plans, the arena's estimate and whole-integer state, on the real TFLite Micro."""

import json
from dataclasses import replace

import numpy as np
import pytest

from peers.environments import MICRO
from peers.runtimes import run_on
from quantscope import quant
from quantscope.quant.targets.arena import estimate_arena
from quantscope.quant.targets.check import check_target
from quantscope.quant.targets.micro import MICRO as TARGET
from quantscope.schema.files import read_model
from quantscope.schema.model import MEMORY_PLAN
from support import litert, stateful
from support.builder import Graph, save
from support.memory import awkward_chain, tangle, wide_and_narrow
from support.operator_cases import CASES, build_case
from support.operator_results import INTEGER_RECIPES, preview_for
from support.quantizing import Subject
from support.shared import corpus_model, shared

NETWORKS = "resnet8_cifar10 vww_mobilenet_96 ad01_autoencoder kws_dscnn mnist_cnn mnist_lstm kws_gru_while"


def smallest_arenas(paths):
    return dict(zip(paths, json.loads(MICRO.run("micro_arena.py", paths)), strict=True))


def without_plan(path):
    model = read_model(path)
    metadata = [entry for entry in model.metadata if entry.name != MEMORY_PLAN]
    return save(replace(model, metadata=metadata), path.with_suffix(".unplanned"))


def test_a_plan_changes_the_arena_and_not_the_outputs(tmp_path):
    start = Graph("start")
    models = [awkward_chain(), awkward_chain([start.subgraph()]), *map(tangle, range(12))]
    pairs = {}
    for number, model in enumerate(models):
        subject = Subject.calibrated(save(model, tmp_path / f"{number}.tflite"), count=4)
        for options in (
            {"min_elements": 10**9},
            {"mode": "int8", "weight_type": "int4", "min_elements": 3000},
        ):
            if (result := subject.quantize(target="micro", **options)).metadata(MEMORY_PLAN):
                pairs[result.path, without_plan(result.path)] = subject.samples
    found = run_on("micro", {path: samples for pair, samples in pairs.items() for path in pair}, tmp_path)
    assert len(pairs) >= 8
    for planned, unplanned in pairs:
        assert (
            estimate_arena(read_model(planned)).activations
            == found[planned].arena[0]
            < found[unplanned].arena[0]
        )
        assert all(map(np.array_equal, found[planned].outputs, found[unplanned].outputs))


def test_the_estimate_is_enough_for_every_operator(tmp_path):
    paths = []
    for number, name in enumerate(CASES):
        model, _ = build_case(name, tmp_path / f"{number}.tflite")
        for mode, recipe in INTEGER_RECIPES.items():
            if not check_target(result := preview_for(model, recipe, "micro").result.model, TARGET):
                paths.append(save(result, tmp_path / f"{number}.{mode}.tflite"))
    spare = {
        p: estimate_arena(read_model(p)).total - real for p, real in smallest_arenas(paths).items() if real
    }
    assert len(spare) > 100
    assert {path.name: count for path, count in spare.items() if not 0 <= count <= 600} == {}


@pytest.mark.parametrize("name", NETWORKS.split())
def test_the_estimate_is_enough_for_networks_and_hardly_more(name, tmp_path):
    subject = Subject.calibrated(corpus_model(name), tmp_path, count=2)
    forms = (
        {"mode": "int8", "io_type": "int8"},
        {"mode": "int8", "weight_type": "int4"},
        {"mode": "int16x8"},
    )
    for path, real in smallest_arenas([subject.quantize(target="micro", **o).path for o in forms]).items():
        assert 0 <= estimate_arena(read_model(path)).total - real <= 500


@pytest.mark.parametrize("build", [stateful.lstm, stateful.svdf, stateful.ring_buffers])
def test_the_estimate_is_enough_for_state(build, tmp_path):
    path = Subject.calibrated(save(build(), tmp_path / "m.tflite")).quantize(mode="int8", target="micro").path
    assert 0 <= estimate_arena(read_model(path)).total - smallest_arenas([path])[path] <= 600


def test_a_tuned_file_loads_in_the_ram_that_was_asked_for(tmp_path):
    subject, output = (
        Subject.calibrated(save(wide_and_narrow(), tmp_path / "m.tflite")),
        tmp_path / "out.tflite",
    )
    for limit in (5000, 9000):
        assert quant.tune(subject.path, output, data=tmp_path / "m.npz", max_ram=limit, force=True)["met"]
        assert smallest_arenas([output])[output] <= limit


def test_a_person_detector_shrinks_and_answers_the_same(tmp_path):
    with np.load(shared("corpus/data/vww_calib.npz")) as data:
        samples = [[(x[None] / 255).astype(np.float32)] for x in data["x"]]
    subject = Subject(corpus_model("vww_mobilenet_96"), tmp_path, samples)
    whole, pruned = (
        subject.quantize(mode="int8", io_type="int8", target="micro", prune=p) for p in (False, True)
    )
    paths = [without_plan(whole.path), whole.path, pruned.path]
    assert list(smallest_arenas(paths).values()) == [103_712, 85_280, 73_120]
    assert pruned.preview.size < 82_000
    codes = [[np.rint(x * 255 - 128).astype(np.int8)] for (x,) in samples]
    first, *others = run_on("micro", dict.fromkeys(paths, codes), tmp_path).values()
    assert all(np.array_equal(first.outputs[0], other.outputs[0]) for other in others)


def test_an_lstm_keeps_its_accuracy_in_integers_only(tmp_path):
    path, data = tmp_path / "lstm.tflite", quant.Data(shared("corpus/data/mnist_calib.npz"), mean=0, std=255)
    recipe = quant.Recipe(mode="int8", integer_only=True, target="micro")
    quant.quantize(corpus_model("mnist_lstm"), path, recipe=recipe, data=data)
    with np.load(shared("corpus/data/mnist_test.npz")) as test:
        x, y = (test["x"][:, None] / 255).astype(np.float32), test["y"]
    (scores,) = run_on("micro", {path: [[sample] for sample in x]}, tmp_path)[path].outputs
    assert min(np.mean(scores.reshape(len(y), -1).argmax(axis=1) == y), litert.accuracy(path, x, y)) > 0.98


@pytest.mark.parametrize(
    "name", ["kws_gru_while", "mnist_lstm_int8", "micro_wakeword_int8", "ad01_autoencoder"]
)
def test_the_estimate_is_enough_for_other_tools_files(name):
    path = corpus_model(name)
    assert 0 <= estimate_arena(read_model(path)).total - smallest_arenas([path])[path] <= 600
