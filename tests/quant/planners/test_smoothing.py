"""Dense layers beside outlier channels: smoothing keeps them in int8, and those left float turn hybrid."""

import numpy as np
import pytest

from quantscope.quant.comparison.compare import compare
from quantscope.quant.recipe.recipe import OperatorRule, Recipe, RecipeError, TensorRule
from quantscope.quant.runtime.worker import Worker
from quantscope.schema.dtypes import DType
from quantscope.schema.files import read_model
from support import litert, transformers
from support.builder import Graph, save
from support.quantizing import Subject

ROWS, WIDTH = 16, 32
LOUDER = np.where(np.arange(WIDTH) == 3, 80.0, 1.0)


@pytest.fixture(scope="module")
def block(tmp_path_factory):
    """A residual stream with one loud channel, which the layers that read it all but ignore."""
    graph = Graph()

    def dense(x, name, inputs=1.0, outputs=1.0):
        values = graph.normal(WIDTH, WIDTH) / inputs * np.reshape(outputs, (-1, 1))
        return graph.dense(x, weight=graph.constant(values, name=name))

    stream = dense(graph.input((ROWS, WIDTH)), "first", outputs=LOUDER)
    inner = graph.op("TANH", [dense(stream, "up", LOUDER)], (ROWS, WIDTH))
    stream = graph.add(stream, dense(inner, "down", outputs=LOUDER))
    path = graph.save(tmp_path_factory.mktemp("block") / "m.tflite", dense(stream, "last", LOUDER))
    return Subject.calibrated(path)


def kernels(result, kind="FULLY_CONNECTED"):
    plan = result.preview.plan
    return [plan.of_operator(op).kernel for op in plan.model.operators() if op.kind == kind]


def fresh(subject):
    return litert.random_inputs(subject.path, seed=2)


@pytest.mark.parametrize("rounding", ["nearest", "compensated"])
def test_smoothing_keeps_dense_layers_in_int8_and_their_quiet_channels(block, rounding):
    result = block.quantize(mode="int8", smooth=True, rounding=rounding)
    assert block.quantize(mode="int8", rounding=rounding).decibels(fresh(block)) < 12
    assert result.decibels(fresh(block)) > 22
    assert (kernels(result), kernels(result, "ADD"), kernels(result, "TANH")) == (
        ["int8"] * 4,
        ["float"],
        ["int8"],
    )


def test_smoothing_keeps_the_function_whatever_the_layers_compute_in(block):
    """A rule for the weights leaves the layers float without taking their gains away."""
    floats = [TensorRule(name=name, type="float32") for name in ("first", "up", "down", "last")]
    result = block.quantize(mode="int8", smooth=True, tensors=floats, operators=[OperatorRule(2, "float32")])
    assert result.kinds.count("MUL") == 3
    assert result.decibels() > 100


@pytest.mark.parametrize("rule", [OperatorRule(0, "float32"), OperatorRule(1, "float32")])
def test_either_side_of_a_smoothed_activation_may_be_float(block, rule):
    assert block.quantize(mode="int8", smooth=True, operators=[rule]).decibels() > 22


def test_an_operator_that_a_rule_makes_integer_reads_the_originals_units(block):
    result = block.quantize(mode="int8", smooth=True, operators=[OperatorRule(4, "int16")])
    assert kernels(result, "ADD") == ["int16"]
    assert "MUL" not in result.kinds


def test_a_comparison_matches_every_layer_of_a_smoothed_file_without_names(block):
    result = block.quantize(mode="int8", smooth=True, strip_names=True)
    with Worker() as worker:
        layers = compare(block.statistics, read_model(result.path), block.calibration.samples, worker).layers
    assert len(layers) == 6
    assert min(min(layer.sqnr_db, layer.own_sqnr_db) for layer in layers) > 20


def test_auto_smooths_rather_than_widens(block):
    result = block.quantize(Recipe(mode="int8"))
    assert result.preview.plan.recipe.smooth
    assert kernels(result) == ["int8"] * 4
    assert "auto smoothed" in result.warnings


def test_smoothing_needs_samples_and_float_operators(block):
    with pytest.raises(RecipeError, match='"smooth" needs samples'):
        Subject(block.path).quantize(mode="int8", smooth=True)
    with pytest.raises(RecipeError, match=r"ADD #4 \(it lies beside outlier channels"):
        block.quantize(mode="int8", smooth=True, integer_only=True)


def test_an_encoder_gains_and_xnnpack_can_take_its_products(tmp_path):
    random, shape = np.random.default_rng(0), (1, transformers.SENTENCE)
    samples = [
        [
            random.integers(4, transformers.VOCABULARY, shape, np.int32),
            (np.arange(shape[1]) < random.integers(4, shape[1])).astype(np.int32)[None],
            np.zeros(shape, np.int32),
        ]
        for _ in range(40)
    ]
    encoder = Subject(save(transformers.encoder(), tmp_path / "m.tflite"), samples=samples[:32])
    result = encoder.quantize(mode="int8", smooth=True)
    assert set(kernels(result)) == {"int8"}
    assert result.decibels(samples[32:]) > encoder.quantize(mode="int8").decibels(samples[32:]) + 3
    products = [op for op in read_model(result.path).operators() if op.kind == "BATCH_MATMUL"]
    assert {(op.inputs[1].dtype, op.inputs[1].quantization.zero_point[0]) for op in products} == {
        (DType.INT8, 0)
    }


def test_a_rule_makes_a_layer_hybrid_where_the_target_can(block):
    rules = [OperatorRule(3, "hybrid")]
    assert kernels(block.quantize(mode="int8", operators=rules)) == ["int8", "int8", "hybrid", "int8"]
    on_micro = block.quantize(mode="int8", operators=rules, target="micro")
    assert "FULLY_CONNECTED #3 cannot be hybrid as a rule asks" in on_micro.warnings


def test_auto_makes_hybrid_only_the_float_layer_that_bears_it(tmp_path):
    """Both read a loud half beside a quiet one, but only the second has any use for the quiet half."""
    graph = Graph()
    x = graph.input((4, 32))
    halves = [graph.mul(x, graph.constant(300.0)), x]
    joined = graph.op("CONCATENATION", halves, (4, 64), "ConcatenationOptions", axis=1)
    quiet_half = graph.constant(np.hstack([np.zeros((32, 32)), graph.normal(32, 32)]))
    outputs = graph.dense(joined, 32), graph.dense(joined, weight=quiet_half)
    subject = Subject.calibrated(graph.save(tmp_path / "m.tflite", *outputs))
    result = subject.quantize(Recipe(mode="int8"))
    assert kernels(result) == ["hybrid", "float"]
    assert result.decibels() > 30
