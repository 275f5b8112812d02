"""Whole networks and awkward files on the real TFLite 2.14 and Micro."""

from dataclasses import replace

import numpy as np
import pytest

from peers.runtimes import RUNTIMES, run_on
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.calibrate.calibration import calibrate
from quantscope.quant.pipeline.preview import make_preview
from quantscope.quant.recipe.recipe import Recipe
from quantscope.quant.samples.loader import open_samples
from quantscope.quant.samples.request import DataPath, DataRequest
from quantscope.quant.targets.arena import estimate_arena
from quantscope.quant.targets.check import check_target
from quantscope.quant.targets.registry import parse_target
from quantscope.schema.dtypes import DType
from quantscope.schema.files import read_model
from support import litert
from support.builder import save
from support.operator_results import is_close, preview_for
from support.shared import corpus_model, shared

NETWORKS = {"resnet8_cifar10": "cifar10", "kws_dscnn": "kws_mfcc", "mnist_cnn": "mnist"}
INT4 = Recipe(mode="int8", weight_type="int4", min_elements=0)
MODES = {
    "tflite-2.14": [Recipe(), Recipe(mode="int8"), INT4],
    "micro": [Recipe(mode="weight-only"), Recipe(mode="int8"), INT4],
}


def effects(target, files, folder):
    """`files` maps a path to its samples and expected outputs. Each is "right", "wrong" or "refused"."""
    runs = [
        run_on(runtime, {p: given[0] for p, given in files.items()}, folder) for runtime in RUNTIMES[target]
    ]
    found = {}
    for path, (_, expected) in files.items():
        outputs = [run[path].outputs for run in runs]
        is_wrong = any(output and not is_close(read_model(path), expected, output) for output in outputs)
        found[path] = "wrong" if is_wrong else "right" if all(outputs) else "refused"
    return found


@pytest.mark.parametrize("target", MODES)
def test_awkward_files_are_right_or_reported(tmp_path, target):
    """Recurrent layers, loops, sparse, float16 and shared weights, and annotations."""
    files = {}
    for source in sorted(shared("awkward").glob("*.tflite")):
        model = read_model(source)
        if any(operator.kind == "CUSTOM" for operator in model.operators()):
            continue
        inputs = litert.random_inputs(source)
        given = inputs, litert.run(source, inputs, xnnpack=False)
        recipes = [Recipe(), Recipe(hybrid_scheme="previous"), Recipe(mode="weight-only")]
        if source.stem.startswith("fake_quant"):
            recipes = [Recipe(mode="int8")]
        for number, recipe in enumerate(recipes):
            result = preview_for(model, recipe, target).result.model
            files[save(result, tmp_path / f"{source.stem} {number}.tflite")] = given
    found = effects(target, files, tmp_path)
    reported = {path for path in files if check_target(read_model(path), parse_target(target))}
    assert {path.stem: found[path] for path in files if found[path] != "right"} == {
        path.stem: "refused" for path in reported
    }


@pytest.mark.parametrize("name", NETWORKS)
def test_real_networks(tmp_path, name):
    model = read_model(corpus_model(name))
    statistics = Statistics(model)
    data = shared(f"corpus/data/{NETWORKS[name]}_calib.npz")
    std = 255.0 if name == "mnist_cnn" else 1.0
    calibration = calibrate(
        statistics, open_samples(model, DataRequest((DataPath(data),), mean=(0.0,), std=(std,), limit=128))
    )
    with np.load(shared(f"corpus/data/{NETWORKS[name]}_test.npz")) as test:
        shape = model.subgraphs[0].inputs[0].shape
        inputs = [[x.astype(np.float32).reshape(shape) / std] for x in test["x"][:100]]
    (original,) = litert.run(model.file.path, inputs)
    for target, recipes in MODES.items():
        for recipe in recipes:
            preview = make_preview(statistics, replace(recipe, target=target), calibration=calibration)
            path = save(preview.result.model, tmp_path / "result.tflite")
            is_int4 = any(tensor.dtype is DType.INT4 for tensor in preview.result.model.tensors())
            assert not preview.findings
            assert preview.size < 0.6 * preview.original_size
            assert is_int4 == (recipe.weight_type == "int4")
            (on_litert,) = litert.run(path, inputs, xnnpack=False)
            for runtime in RUNTIMES[target]:
                outcome = run_on(runtime, {path: inputs}, tmp_path)[path]
                assert outcome.outputs, outcome.log
                (found,) = outcome.outputs
                figures = litert.decibels(original, found), litert.decibels(on_litert, found)
                print(name, runtime, recipe.mode, recipe.weight_type, preview.size, np.round(figures, 1))
                # Micro's kernels round differently from LiteRT's, which moves the figure either way.
                assert figures[0] > min(litert.decibels(original, on_litert) - 4, 35)
                assert figures[0] > (12 if is_int4 else 18)
                assert np.mean(original.argmax(-1) == found.argmax(-1)) >= (0.8 if is_int4 else 0.95)
            if target == "micro":
                outcome = run_on("micro", {path: inputs[:1]}, tmp_path)[path]
                arena = estimate_arena(preview.result.model)
                print(
                    "  arena", arena.total, sum(outcome.arena), f"{arena.total / sum(outcome.arena) - 1:+.2%}"
                )
                assert arena.total == pytest.approx(sum(outcome.arena), rel=0.02)
