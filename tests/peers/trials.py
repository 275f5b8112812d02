"""Small files in every form that we can make, and what our findings and a real runtime each say of them."""

import hashlib
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np

from peers.runtimes import run_on
from quantscope.quant.operators.table import TABLE, Facts
from quantscope.quant.recipe.recipe import Recipe, with_tensor_rule
from quantscope.quant.targets.litert import LITERT
from quantscope.quant.targets.registry import TARGETS
from quantscope.schema.dtypes import DType
from quantscope.schema.files import read_model
from quantscope.schema.sources import InMemory, read_all
from support import litert, stateful
from support.builder import Graph, per_tensor, save
from support.faulty_models import FAULTS, build_fault
from support.limit_cases import BEYOND_LITERT, LIMIT_CASES
from support.operator_cases import CASES, build_case, samples
from support.operator_results import INTEGER_RECIPES, constant_weight, preview_for, weight_recipes
from support.quantizing import PLAIN, Subject
from support.shared import SHARED
from support.transformers import decoder

EVERY_CASE = CASES | LIMIT_CASES
NETWORKS = stateful.PLAIN_FORMS | stateful.RARE_FORMS | {"decoder": decoder}
TARGET_CASES = {path.stem: path for path in sorted(SHARED.glob("target-cases/*.tflite"))}
NAMES = (*EVERY_CASE, *BEYOND_LITERT, *NETWORKS, *TARGET_CASES, *FAULTS)
_HEEDLESS = replace(LITERT, name="heedless", constraints=())
_PLAIN_TYPES = (DType.INT32, DType.INT64, DType.BOOL)


@dataclass(frozen=True, eq=False)
class Trial:
    name: str
    path: Path  # equal files have the same one, and so run once
    samples: list
    expected: list | None  # None where nothing says what is right
    original: "Trial | None" = None  # with `recipe`, what it was made from
    recipe: Recipe | None = None
    needs_samples: bool = False  # it stores no ranges


def saved(model, folder):
    path = save(model, folder / "next.tflite")
    return path.replace(folder / f"{hashlib.sha1(path.read_bytes()).hexdigest()}.tflite")


def quantized(original, label, recipe, target=_HEEDLESS.name):
    """By default without regard to any runtime."""
    with patch.dict(TARGETS, {_HEEDLESS.name: ("", lambda: _HEEDLESS)}):
        if original.needs_samples:
            preview = _calibrated(original.path).quantize(replace(recipe, target=target, **PLAIN)).preview
        else:
            preview = preview_for(read_model(original.path), recipe, target)
    name, path = f"{original.name}: {label}", saved(preview.result.model, original.path.parent)
    return replace(original, name=name, path=path, original=original, recipe=recipe)


@cache
def _calibrated(path):
    """On the samples that it is judged on, among others, so that nothing is clipped."""
    return Subject(path, samples=samples(read_model(path), 32))


def _trials_of_a_network(name, model, folder):
    """A model of several operators, or with state."""
    is_streaming = any(operator.kind == "VAR_HANDLE" for operator in model.operators())
    inputs = samples(model, 1 if is_streaming else 8)  # Runtimes differ in what a reset does to variables.
    (plain,) = with_expected_outputs(
        [Trial(name, saved(model, folder), inputs, None, needs_samples=True)], folder
    )
    # The decoder is here for its composites. Its outlier channels are too much for the plain recipes.
    if name == "decoder" or plain.expected is None or any(tensor.is_quantized for tensor in model.tensors()):
        return [plain]
    recipes = INTEGER_RECIPES | {"dynamic": Recipe(min_elements=0)}
    if name in TARGET_CASES:
        recipes["int4 int8"] = Recipe(mode="int8", weight_type="int4", min_elements=0)
    return _distinct([plain, *(quantized(plain, label, recipe) for label, recipe in recipes.items())])


def _distinct(trials):
    return list({trial.path: trial for trial in reversed(trials)}.values())[::-1]


def trials_of(name, folder):
    """The case in float, in every quantized form, and in other types. Only `expected` may be missing."""
    if name in FAULTS:
        original, path, inputs = build_fault(name, folder)
        expected = None if name == "no bias" else litert.run(original, inputs, xnnpack=False)
        return [Trial(name, path, inputs, expected)]
    if name in NETWORKS:
        return _trials_of_a_network(name, NETWORKS[name](), folder)
    if name in TARGET_CASES:
        return _trials_of_a_network(name, read_model(TARGET_CASES[name]), folder)
    if name in BEYOND_LITERT:
        graph = Graph()
        model = graph.model(*BEYOND_LITERT[name](graph))
        return [Trial(name, saved(model, folder), samples(model), None)]
    model, inputs = build_case(name, folder / "case.tflite", EVERY_CASE)
    expected = litert.run(model.file.path, inputs, xnnpack=False)
    if name.endswith("/tanh"):  # LiteRT ignores it
        expected = [np.tanh(values) for values in expected]
    plain = Trial(name, saved(model, folder), inputs, expected)
    recipes = dict(INTEGER_RECIPES)
    if weight := constant_weight(model):
        for mode, recipe in INTEGER_RECIPES.items():
            recipes[f"{mode} per tensor"] = with_tensor_rule(recipe, weight, granularity="tensor")
        recipes |= weight_recipes(model) if name in CASES else {"dynamic": Recipe(min_elements=0)}
    if name in CASES and any(tensor.data and tensor.dtype is DType.FLOAT32 for tensor in model.tensors()):
        recipes["float16"] = Recipe(mode="float16")
    made = {label: quantized(plain, label, recipe) for label, recipe in recipes.items()}
    trials = [plain, *made.values()]
    if name == next(other for other in EVERY_CASE if other.split("/")[0] == name.split("/")[0]):
        trials += [*_unsigned(made.get("int8 per tensor", made["int8"])), *_retyped(name, folder)]
    return _distinct(trials)


def _unsigned(signed):
    """An int8 file as the converters of TensorFlow 1 would have written it."""
    model = read_model(signed.path)
    coded = [tensor for tensor in model.tensors() if tensor.dtype is DType.INT8]
    if coded and not any(tensor.is_variable for tensor in model.tensors()):
        for tensor in coded:
            parameters = replace(tensor.quantization, zero_point=tensor.quantization.zero_point + 128)
            tensor.dtype, tensor.quantization = DType.UINT8, parameters
            tensor.data = tensor.data and InMemory(bytes(code ^ 128 for code in read_all(tensor.data)))
        path = saved(model, signed.path.parent)
        yield Trial(f"{signed.original.name}: uint8 throughout", path, signed.samples, signed.expected)


def _retyped(name, folder):
    """With other types in place of floats, among them the quantized ones that we never write for it."""
    integer = TABLE.get(name.split("/")[0], Facts()).integer
    unwritten = [DType.INT8] * (not integer or not integer.int8) + [DType.INT16] * (
        not integer or not integer.int16
    )
    for dtype in (*_PLAIN_TYPES, *unwritten):
        graph = Graph()
        model = graph.model(*EVERY_CASE[name](graph))
        floats = [tensor for tensor in model.tensors() if tensor.dtype is DType.FLOAT32]
        if floats and len(graph.operators) == 1 and not any(t.data or t.is_variable for t in floats):
            for tensor in floats:
                tensor.dtype, tensor.quantization = dtype, per_tensor(1, 0) if dtype in unwritten else None
            least = np.ones((), dtype.numpy) * (dtype is not DType.BOOL)  # a divisor must not be 0
            inputs = [
                [x + least if t in floats else x for x, t in zip(sample, graph.inputs, strict=True)]
                for sample in samples(model)
            ]
            yield Trial(f"{name}: plain {dtype.label}", saved(model, folder), inputs, None)


def with_expected_outputs(trials, folder):
    """Where a trial lacks them, they are what LiteRT's built-in kernels give, if those run it."""
    runs = run_on("litert", {t.path: t.samples for t in trials if t.expected is None}, folder)
    return [replace(t, expected=runs[t.path].outputs) if t.expected is None else t for t in trials]
