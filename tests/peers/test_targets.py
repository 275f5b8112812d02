"""On the real TFLite 2.14 and Micro: what we write is right or reported, and what we report is real."""

from dataclasses import replace

import numpy as np
import pytest

from peers.runtimes import RUNTIMES, run_on
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.calibrate.calibration import calibrate
from quantscope.quant.pipeline.preview import make_preview
from quantscope.quant.plan.draft import Draft
from quantscope.quant.recipe.recipe import Recipe
from quantscope.quant.samples.loader import open_samples
from quantscope.quant.samples.request import DataPath, DataRequest
from quantscope.quant.targets.arena import estimate_arena
from quantscope.quant.targets.check import check_target
from quantscope.quant.targets.micro import MICRO, TYPES
from quantscope.quant.targets.registry import parse_target
from quantscope.schema.dtypes import DType
from quantscope.schema.files import read_model
from support import litert
from support.builder import Graph, save
from support.faulty_models import FAULTS, build_fault
from support.operator_cases import CASES, build_case, samples
from support.operator_results import INTEGER_RECIPES, is_close, preview_for, weight_recipes
from support.shared import corpus_model, shared

ABSENT_FROM_MICRO = {"GELU", "REDUCE_PROD", "RELU_N1_TO_1", "SCATTER_ND", "SELECT", "TILE"}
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


def every_result(target, folder):
    files = {}
    for number, name in enumerate(CASES):
        model, inputs = build_case(name, folder / f"{number}.tflite")
        given = inputs, litert.run(model.file.path, inputs, xnnpack=False)
        for label, recipe in (INTEGER_RECIPES | weight_recipes(model)).items():
            path = folder / f"{name.replace('/', ' ')} {label}.tflite"
            files[save(preview_for(model, recipe, target).result.model, path)] = given
    return files


@pytest.mark.parametrize("target", RUNTIMES)
def test_every_operator_that_we_write_is_right_or_reported(tmp_path, target):
    reported = set()
    for path, effect in effects(target, every_result(target, tmp_path), tmp_path).items():
        findings = check_target(read_model(path), parse_target(target))
        assert effect == ("refused" if findings else "right"), path.name
        reported |= {finding.operator.kind for finding in findings}
    # Only what does not run in float either: for MUL, broadcasting over five axes.
    assert reported == (ABSENT_FROM_MICRO if target == "micro" else {"MUL"})


@pytest.mark.parametrize("target", RUNTIMES)
def test_findings_say_what_happens_to_files_made_without_regard_to_the_target(tmp_path, target, monkeypatch):
    monkeypatch.setattr(Draft, "objection", lambda *_: None)
    mistaken, seen = {}, set()
    for path, effect in effects(target, every_result("litert", tmp_path), tmp_path).items():
        findings = check_target(read_model(path), parse_target(target))
        said = {finding.effect for finding in findings} or {"right"}
        said |= {"refused" for finding in findings if "may compute" in finding.text}
        seen.add(effect)
        if effect not in said:
            mistaken[path.stem] = effect, [finding.text for finding in findings]
    assert seen == {"right", "wrong", "refused"}
    assert not mistaken


@pytest.mark.parametrize("target", RUNTIMES)
def test_faults_of_other_tools_are_reported_where_they_matter(tmp_path, target):
    files = {}
    for name in FAULTS:
        original, path, inputs = build_fault(name, tmp_path)
        files[path] = inputs, litert.run(original, inputs, xnnpack=False)
    found = {path.stem: effect for path, effect in effects(target, files, tmp_path).items()}
    if target == "micro":
        found["no bias"] = (
            "right" if found["no bias"] != "refused" else "refused"
        )  # its outputs lack the bias
    assert {name for name in FAULTS if found[name] != "right"} == {
        n for n in FAULTS if target in FAULTS[n][3]
    }


def test_the_types_that_micro_has_for_operators_that_only_move_or_count(tmp_path):
    files = {}
    for kind in sorted(CASES.keys() & TYPES.keys()):
        for dtype in (DType.INT32, DType.INT64, DType.BOOL):
            graph = Graph()
            model = graph.model(*CASES[kind](graph))
            floats = [tensor for tensor in model.tensors() if tensor.dtype is DType.FLOAT32]
            if len(graph.operators) == 1 and not any(tensor.data for tensor in floats):
                for tensor in floats:
                    tensor.dtype = dtype
                files[save(model, tmp_path / f"{kind} {dtype.label}.tflite")] = samples(model, 1)
    runs = run_on("micro", files, tmp_path)
    ran = {path.stem for path, outcome in runs.items() if outcome.outputs}
    assert ran == {path.stem for path in files if not check_target(read_model(path), MICRO)}


@pytest.mark.parametrize("target", RUNTIMES)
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
                arena = estimate_arena(preview.result.model)
                print(
                    "  arena", arena.total, sum(outcome.arena), f"{arena.total / sum(outcome.arena) - 1:+.2%}"
                )
                assert arena.total == pytest.approx(sum(outcome.arena), rel=0.02)


@pytest.mark.parametrize(
    "name",
    ["kws_gru_while", "mnist_lstm_int8", "micro_wakeword_int8", "ad01_autoencoder", "vww_mobilenet_96"],
)
def test_the_arena_of_loops_state_and_other_tools_files(tmp_path, name):
    path = corpus_model(name)
    model = read_model(path)
    inputs = [[np.zeros(tensor.shape, tensor.dtype.numpy) for tensor in model.subgraphs[0].inputs]]
    real, estimate = sum(run_on("micro", {path: inputs}, tmp_path)[path].arena), estimate_arena(model).total
    print(name, estimate, real, f"{estimate / real - 1:+.2%}")
    assert estimate == pytest.approx(real, rel=0.03)
