"""What the weight modes store, what they leave and why, and what survives the rewrite."""

import numpy as np
import pytest

from quantscope.quant.pipeline.preview import make_preview
from quantscope.quant.recipe.recipe import OperatorRule, Recipe, RecipeError, TensorRule
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Metadata, PackedFile, SparseDimension, Sparsity
from quantscope.schema.sources import InMemory
from support import bindings, litert
from support.builder import Graph, save, small_cnn
from support.control_flow import loop_model
from support.quantizing import Subject, round_away

MODES = ["dynamic", "weight-only", "float16"]


def one_dense(tmp_path, values, dtype=DType.FLOAT32, **fields):
    graph = Graph()
    weight, bias = graph.constant(values, dtype, "w"), graph.constant(graph.normal(len(values)), dtype, "b")
    if dtype is DType.FLOAT16:
        weight, bias = (graph.op("DEQUANTIZE", [t], t.shape, version=3) for t in (weight, bias))
    result = graph.dense(
        graph.input((4, weight.shape[1]), shape_signature=(-1, weight.shape[1])), weight=weight, bias=bias
    )
    return Subject(graph.save(tmp_path / "dense.tflite", result, **fields))


@pytest.fixture
def values():
    return Graph().normal(32, 32)


@pytest.fixture
def cnn(tmp_path):
    return Subject(save(small_cnn(), tmp_path / "cnn.tflite"))


@pytest.mark.parametrize("mode", MODES)
def test_the_threshold_is_inclusive(mode, values, tmp_path):
    original = one_dense(tmp_path, values)
    assert original.quantize(mode=mode, min_elements=1024).stored("w").dtype is not DType.FLOAT32
    left = original.quantize(mode=mode, min_elements=1025)
    assert left.stored("w").values.tobytes() == values.tobytes()
    assert left.reason("w") == "1,024 elements, below the threshold of 1,025"
    assert "Nothing to quantize: the largest float weight has 1,024 elements" in left.warnings


def test_a_file_that_shrinks_with_nothing_to_quantize_says_why(values, tmp_path):
    graph = Graph()
    graph.constant(2 * values, name="unread")
    result = graph.dense(graph.input((1, 32)), weight=graph.constant(values))
    padded = Subject(graph.save(tmp_path / "padded.tflite", result))
    assert "still shrinks" in padded.quantize(min_elements=2000).warnings
    assert "still shrinks" not in one_dense(tmp_path, values).quantize(min_elements=2000).warnings


@pytest.mark.parametrize("shift", [0, 1.5, -1.5])
def test_uint8_holds_zero_and_never_wraps(shift, values, tmp_path):
    values = values + np.float32(shift)
    result = one_dense(tmp_path, values).quantize(mode="weight-only", weight_type="uint8")
    low, high = min(values.min(), np.float32(0)), max(values.max(), np.float32(0))
    scale = (high - low) / np.float32(255)
    zero_point = round_away(-low / scale)
    stored = result.stored("w")
    assert (stored.scale[0], stored.zero_point[0]) == (scale, zero_point)
    np.testing.assert_array_equal(
        stored.values, round_away(zero_point + values / np.float64(scale)).clip(0, 255)
    )
    assert result.operators == [("DEQUANTIZE", 1), ("FULLY_CONNECTED", 1)]
    assert result.decibels() > 35


def test_uint8_is_refused_where_kernels_would_read_it(cnn):
    with pytest.raises(RecipeError, match="weight-only"):
        cnn.quantize(weight_type="uint8")


def test_float16_takes_biases_too(values, tmp_path):
    result = one_dense(tmp_path, values).quantize(mode="float16")
    assert result.stored("w").values.tobytes() == values.astype(np.float16).tobytes()
    assert result.operators == [("DEQUANTIZE", 3), ("DEQUANTIZE", 3), ("FULLY_CONNECTED", 1)]


@pytest.mark.parametrize(("factor", "reason"), [(1e6, "beyond the 65,504"), (1e-9, "too small for float16")])
def test_what_float16_would_destroy_stays(factor, reason, values, tmp_path):
    result = one_dense(tmp_path, values * factor).quantize(mode="float16")
    assert result.stored("w").dtype is DType.FLOAT32
    assert reason in result.reason("w")


def test_a_weight_that_is_not_finite_stays(values, tmp_path):
    values[0, :2] = np.inf, np.nan
    assert one_dense(tmp_path, values).quantize().reason("w") == "it has 2 NaN or infinite values"


def test_float16_weights_become_hybrid_with_a_plain_bias(values, tmp_path):
    result = one_dense(tmp_path, values, DType.FLOAT16).quantize()
    assert result.operators == [("FULLY_CONNECTED", 9)]
    assert (result.stored("w").dtype, result.stored("b").dtype) == (DType.INT8, DType.FLOAT32)
    assert result.decibels() > 35


def test_float16_leaves_the_bias_of_a_hybrid_layer(values, tmp_path):
    hybrid = Subject(one_dense(tmp_path, values).quantize().path)
    result = hybrid.quantize(mode="float16")
    assert result.stored("b").dtype is DType.FLOAT32
    assert result.decibels() > 100


@pytest.mark.parametrize("mode", MODES)
def test_a_weight_that_is_an_output_stays_and_growth_is_a_warning(mode, tmp_path):
    graph = Graph()
    weight = graph.weight(32, 32, name="w")
    original = Subject(
        graph.save(tmp_path / "m.tflite", graph.dense(graph.input((4, 32)), weight=weight), weight)
    )
    result = original.quantize(mode=mode)
    assert "also an output" in result.reason("w")
    assert "The file grows" in result.warnings
    assert result.decibels() > 60


def test_tensors_on_one_buffer_stay_on_one_and_so_do_equal_ones(values, tmp_path):
    graph = Graph()
    x = graph.input((32, 32))
    outputs = [
        graph.dense(x, weight=graph.constant(values)),
        graph.mul(graph.reshape(x, 1024), graph.constant(values.ravel())),
    ]
    graph.weight(4096, name="unused")
    model = graph.model(*outputs)
    result = Subject(save(model, tmp_path / "m.tflite")).quantize(strip_provenance=True)
    assert sorted(len(b.data) for b in bindings.unpack(result.path).buffers if b.data is not None)[-2:] == [
        128,
        1024,
    ]
    assert result.decibels() > 35


def test_equal_buffers_of_a_file_are_stored_once(values, tmp_path):
    graph = Graph()
    other = values.copy()
    other[-1, -1] = 0.125
    x = graph.input((4, 32))
    outputs = [graph.dense(x, weight=graph.constant(v), bias=None) for v in (values, other)]
    path = graph.save(tmp_path / "m.tflite", *outputs)
    assert Subject(path).quantize(mode="float16").preview.size > 4096
    path.write_bytes(path.read_bytes().replace(other.tobytes(), values.tobytes()))
    assert Subject(path).quantize(mode="float16").preview.size < 4096


@pytest.mark.parametrize(("kept", "is_unpacked"), [(16, True), (2, False)])
def test_a_sparse_weight_is_unpacked_only_if_that_is_smaller(kept, is_unpacked, tmp_path):
    graph = Graph()
    rows = SparseDimension(
        1, 0, np.arange(33, dtype=np.int32) * kept, np.tile(np.arange(kept, dtype=np.int32), 32)
    )
    sparsity = Sparsity((0, 1), None, (SparseDimension(0, 32, None, None), rows))
    stored = graph.tensor(
        (32, 32), name="w", data=InMemory(graph.normal(32, kept).tobytes()), sparsity=sparsity
    )
    output = graph.dense(graph.input((4, 32)), weight=graph.op("DENSIFY", [stored], (32, 32)))
    result = Subject(graph.save(tmp_path / "m.tflite", output)).quantize()
    assert ("DENSIFY" not in result.kinds) == is_unpacked == ("sparse" not in result.reason("w"))
    assert result.decibels() > 35


@pytest.mark.parametrize("mode", MODES)
def test_weights_in_a_loop_body_are_quantized(mode, tmp_path):
    result = Subject(save(loop_model(weight=Graph().normal(8, 8)), tmp_path / "m.tflite")).quantize(
        mode=mode, min_elements=0
    )
    assert result.preview.plan.weight_counts[0] >= 3
    assert result.decibels() > 28


def test_rules_give_one_tensor_or_layer_another_treatment(cnn):
    rules = (
        TensorRule(name="stem/filter", type="float32"),
        TensorRule(name="block/depthwise", type="float16"),
        TensorRule(name="block/pointwise", range=(-0.254, 0.254), granularity="tensor"),
    )
    head = next(operator for operator in cnn.model.operators() if operator.kind == "FULLY_CONNECTED")
    result = cnn.quantize(tensors=rules, operators=(OperatorRule(head.index, "int8"),))
    types = [result.stored(name).dtype.label for name in ("stem/filter", "block/depthwise", "head/weights")]
    assert types == ["float32", "float16", "int8"]
    assert result.stored("block/pointwise").scale.tolist() == [pytest.approx(0.002)]
    assert result.decibels() > 15


def test_a_rule_that_cannot_be_followed_is_a_warning(values, tmp_path):
    result = one_dense(tmp_path, values * 1e6).quantize(tensors=(TensorRule(name="w", type="float16"),))
    assert '"w" cannot be float16 as its rule asks' in result.warnings


@pytest.mark.parametrize(("factor", "block"), [(1, 32), (1e-7, 0), (1e7, 0)])
def test_blockwise_scales_are_used_where_float16_holds_them(factor, block, tmp_path):
    graph = Graph()
    output = graph.dense(
        graph.input((4, 128)), weight=graph.constant(graph.normal(16, 128) * factor, name="w"), bias=None
    )
    original = Subject(graph.save(tmp_path / "m.tflite", output))
    result = original.quantize(weight_type="int4", block_size=32)
    assert result.preview.plan.of_tensor(original.tensor("w")).encoding.block == block
    assert result.operators == [("FULLY_CONNECTED", 12)]
    assert result.decibels() > 15


def test_stripping_names_keeps_those_that_callers_use(cnn):
    result = cnn.quantize(mode="weight-only", strip_names=True)
    names = [tensor.name for tensor in bindings.unpack(result.path).subgraphs[0].tensors if tensor.name]
    assert names == [b"image", cnn.model.subgraphs[0].outputs[0].name.encode()]
    runner = litert.interpreter(result.path).get_signature_runner()
    assert runner(image=np.ones((1, 8, 8, 3), np.float32))["output0"].sum() == pytest.approx(1)


def test_metadata_is_kept_renumbered_or_dropped_as_it_needs(tmp_path):
    graph = Graph()
    metadata = [
        Metadata("note", InMemory(b"hello")),
        Metadata("min_runtime_version", InMemory(b"1.5.0".ljust(16, b"\0"))),
        Metadata("OfflineMemoryAllocation", InMemory(bytes(12))),
        Metadata("model_control_dependencies", InMemory(bytes([1, 1, 1, 0, 2]))),  # operator 0 before 1
    ]
    output = graph.dense(graph.dense(graph.input((4, 32)), 32), 32)
    path = graph.save(
        tmp_path / "m.tflite", output, metadata=metadata, packed_files=[PackedFile("labels.txt", b"a\n")]
    )
    result = Subject(path).quantize(mode="weight-only")
    assert result.kinds == ["DEQUANTIZE", "FULLY_CONNECTED"] * 2
    assert result.metadata("model_control_dependencies") == bytes([1, 1, 1, 2, 6])
    assert (result.metadata("note"), result.metadata("OfflineMemoryAllocation")) == (b"hello", None)
    assert result.metadata("min_runtime_version").rstrip(b"\0") == b"1.14.0"
    assert "memory plan was dropped" in result.warnings
    assert bindings.packed_files(result.path) == {"labels.txt": b"a\n"}


def test_planning_again_reads_no_weights(cnn):
    first = cnn.quantize()
    cnn.quantize(hybrid_scheme="previous")
    cnn.path.write_bytes(b"")  # any read would now fail
    again = make_preview(cnn.statistics, Recipe(min_elements=1250))
    assert again.size > first.preview.size
