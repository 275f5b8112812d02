"""Qat from quantization-aware training, without any data."""

import numpy as np
import pytest

from quantscope.quant.numerics.values import real_values
from quantscope.quant.pipeline.export import export
from quantscope.quant.plan.qat import propagate_qat
from quantscope.quant.recipe.recipe import RecipeError
from quantscope.schema.dtypes import DType
from quantscope.schema.files import read_model
from quantscope.schema.model import Operator
from support import litert
from support.builder import Graph, per_tensor
from support.quantizing import Subject
from support.shared import corpus_model


def fake(graph, x, low=-4.0, high=4.0, bits=8, name=None, narrow=False):
    result = graph.tensor(x.shape, name=name)
    return graph.op(
        "FAKE_QUANT", [x], result, "FakeQuantOptions", min=low, max=high, num_bits=bits, narrow_range=narrow
    )


def pair(graph, x, dtype, zero_point):
    coded = graph.op(
        "QUANTIZE", [x], graph.tensor(x.shape, dtype, quantization=per_tensor(1 / 32, zero_point))
    )
    return graph.op("DEQUANTIZE", [coded], x.shape, version=2)


def quantized(tmp_path, graph, *outputs, **options):
    result = Subject(graph.save(tmp_path / "m.tflite", *outputs)).quantize(**{"mode": "int8"} | options)
    return result


def test_a_fully_annotated_layer_becomes_one_integer_operator(tmp_path):
    graph = Graph()
    weight = fake(graph, graph.weight(32, 32, name="w"), -0.75, 0.75)
    y = fake(
        graph, graph.dense(fake(graph, graph.input((4, 32), name="x")), weight=weight), -1.0, 4.1, name="y"
    )
    result = quantized(tmp_path, graph, y, io_type="int8")
    assert result.operators == [("FULLY_CONNECTED", 4)]
    assert (result.stored("y").scale[0], result.stored("y").zero_point[0]) == (pytest.approx(0.02), 50 - 128)
    assert result.decibels() > 40


@pytest.mark.parametrize(("dtype", "zero_point"), [(DType.INT8, -3), (DType.UINT8, 125)])
def test_quantize_and_dequantize_pairs_are_annotations_too(dtype, zero_point, tmp_path):
    graph = Graph()
    x = pair(graph, graph.input((4, 32)), dtype, zero_point)
    result = quantized(tmp_path, graph, pair(graph, graph.dense(x, 32), dtype, zero_point))
    assert result.operators == [("QUANTIZE", 1), ("FULLY_CONNECTED", 4), ("DEQUANTIZE", 2)]
    assert result.decibels() > 35


@pytest.mark.parametrize(
    ("bits", "low", "high", "dtype"),
    [(4, -1.0, 0.875, "int8"), (12, 0.0, 1.0, "int16"), (16, -1.0, 0.25, "int16")],
)
def test_clipping_survives_in_a_type_that_reaches_further(bits, low, high, dtype, tmp_path):
    graph = Graph()
    y = fake(graph, graph.add(x := fake(graph, graph.input((4, 32))), x), low, high, bits)
    result = quantized(tmp_path, graph, y)
    assert "FAKE_QUANT" not in result.kinds
    assert result.preview.plan.dtype_of(y_of(result)).label == dtype
    assert result.decibels() > 25


def y_of(result):
    return result.subject.model.subgraphs[0].outputs[0]


def test_width_and_range_go_back_through_operators_that_only_move_values(tmp_path):
    graph = Graph()
    x = fake(graph, graph.input((4, 32)))
    first, second = graph.dense(x, 8), graph.dense(x, 8)
    turned = graph.op("TRANSPOSE", [graph.reshape(first, 8, 4), graph.ints([1, 0])], (4, 8))
    joined = graph.op("CONCATENATION", [turned, second], (8, 8), "ConcatenationOptions")
    picked = graph.op("GATHER", [joined, graph.ints([7, 0])], (2, 8), "GatherOptions")
    result = quantized(tmp_path, graph, graph.op("TANH", [fake(graph, picked, -8.0, 8.0, 16)], (2, 8)))
    stored = [result.stored(tensor.name) for tensor in (first, second, turned, joined, picked)]
    assert {(s.dtype, round(s.scale[0] * 32767)) for s in stored} == {(DType.INT16, 8)}
    assert ("TANH", 3) in result.operators  # the width goes forward too
    annotation = result.preview.plan.of_tensor(result.subject.tensor(first.name)).annotation
    assert annotation == "16-bit, range -8 to 8, propagated back from FAKE_QUANT #7"
    assert result.decibels() > 35


def test_two_widths_on_one_tensor_are_reported_and_both_honoured(tmp_path):
    graph = Graph()
    y = graph.dense(fake(graph, graph.input((4, 32))), 8)
    result = quantized(
        tmp_path, graph, fake(graph, y, -1.0, 1.0, name="narrow"), fake(graph, y, -8.0, 8.0, 16, name="wide")
    )
    assert "is 16-bit for FAKE_QUANT #3 and 8-bit for FAKE_QUANT #2" in result.warnings
    assert result.decibels() > 35


def test_quantized_constants_are_derived_anew_for_a_wider_type(tmp_path):
    graph = Graph()
    table = graph.constant(
        np.arange(-16, 16).reshape(4, 8) * 8, DType.INT8, "table", quantization=per_tensor(0.02, 0)
    )
    parts = [graph.op("DEQUANTIZE", [table], (4, 8), version=2), graph.input((4, 8))]
    result = quantized(
        tmp_path,
        graph,
        fake(graph, graph.op("CONCATENATION", parts, (8, 8), "ConcatenationOptions"), bits=16),
    )
    assert result.stored("table").dtype is DType.INT16
    assert result.decibels() > 70


def test_a_partly_annotated_model_is_refused_by_name_and_shows_where(tmp_path):
    graph = Graph()
    bare = graph.dense(fake(graph, graph.input((4, 32))), 32)
    original = Subject(graph.save(tmp_path / "m.tflite", fake(graph, graph.dense(bare, 32))))
    with pytest.raises(RecipeError, match=f"only partly annotated: it has no range for {bare.name}\\."):
        original.quantize(mode="int8")
    assert (
        original.quantize()
        .preview.plan.of_tensor(original.tensor(bare.name))
        .annotation.startswith("Missing")
    )
    with_data = Subject.calibrated(original.path).quantize(mode="int8", io_type="int8")
    assert with_data.stored("input0").scale[0] == np.float32(8 / 255)  # data does not replace an annotation
    assert with_data.decibels() > 30


@pytest.mark.parametrize("bits", [1, 24])
def test_other_bit_counts_are_ignored_with_a_message(bits):
    graph = Graph()
    found = propagate_qat(graph.model(fake(graph, graph.input((4,)), bits=bits)))
    assert (found.marks, found.messages) == (
        {},
        [f"FAKE_QUANT #0 is ignored: it has {bits} bits, and only 2 to 16 fit an integer type."],
    )


def test_a_long_chain_needs_no_recursion():
    graph = Graph()
    x = first = graph.input((4,))
    for _ in range(3000):
        x = graph.reshape(x, 4)
    assert propagate_qat(graph.model(fake(graph, x, bits=16))).marks[first].width == 16


def test_a_real_network_trained_with_quantization_keeps_its_accuracy(tmp_path, imagenet):
    source = corpus_model("mobilenet_v1_025_224_uint8")
    trained = read_model(source).subgraphs[0]
    graph, now = Graph(), {}

    def annotated(old, new):
        (scale,), (zero_point,) = old.quantization.scale, old.quantization.zero_point
        return fake(graph, new, float(-zero_point * scale), float((255 - zero_point) * scale))

    def operand(old):
        if old.data is None:
            return now[old]
        if not old.is_quantized:
            return graph.tensor(old.shape, old.dtype, data=old.data)
        values = graph.constant(real_values(old).reshape(old.shape))
        return annotated(old, values) if old.dtype is DType.UINT8 else values

    now[trained.inputs[0]] = annotated(trained.inputs[0], graph.input(trained.inputs[0].shape))
    for operator in trained.operators:
        (old,) = operator.outputs
        inputs, result = [operand(tensor) for tensor in operator.inputs], graph.tensor(old.shape)
        graph.operators.append(Operator(operator.kind, inputs, [result], operator.options))
        now[old] = annotated(old, result)
    result = quantized(tmp_path, graph, now[trained.outputs[0]], integer_only=True)
    assert result.kinds == ["QUANTIZE", *(operator.kind for operator in trained.operators), "DEQUANTIZE"]
    pixels, labels = imagenet
    assert litert.accuracy(result.path, (pixels - np.float32(128)) / 128, labels) >= 0.575 - 0.02


def test_a_range_is_not_forced_on_a_tensor_that_something_else_reads(tmp_path):
    graph = Graph()
    y = graph.dense(fake(graph, graph.input((4, 32))), 32)
    clipped = fake(graph, graph.op("RELU6", [y], y.shape), 0.0, 6.0)
    with pytest.raises(RecipeError, match=f"no range for {y.name}\\."):
        quantized(tmp_path, graph, fake(graph, graph.add(y, clipped), -8.0, 8.0))


@pytest.mark.parametrize("bits", [2, 4])
def test_a_narrow_range_clips_at_both_ends(bits, tmp_path):
    graph = Graph()
    result = quantized(tmp_path, graph, fake(graph, graph.input((2,)), -1.0, 1.0, bits, narrow=True))
    assert litert.run(result.path, [[np.float32([-9, 9])]])[0].tolist() == [pytest.approx([-1, 1])]


def test_narrow_range_weights_can_be_calibrated_and_verified(tmp_path):
    graph = Graph()
    weight = fake(graph, graph.weight(32, 32), -0.25, 0.25, 4, narrow=True)
    path = graph.save(tmp_path / "m.tflite", graph.dense(graph.input((4, 32)), weight=weight))
    original = Subject(
        path, samples=[[x] for x in np.random.default_rng(1).standard_normal((32, 4, 32), np.float32)]
    )
    assert export(original.quantize(mode="int8").preview, tmp_path / "int8").verification.sqnr_db > 30
    left = export(original.quantize(min_elements=2000).preview, tmp_path / "left").verification
    assert (left.verified, "narrow-range" in left.reason) == (False, True)
