"""The dynamic mode: values, versions and kernels, operator by operator."""

import numpy as np
import pytest

from quantscope.quant.operators.table import TABLE
from quantscope.quant.recipe.recipe import CustomOp
from quantscope.schema.dtypes import DType
from support import bindings
from support.builder import SAME, TANH, Graph
from support.quantizing import Subject, round_away

N = 32


def conv(g):
    return g.conv(g.input((1, 6, 6, 8)), 16)


def depthwise(g):
    return g.depthwise(g.input((1, 6, 6, 128)))


def dense(g):
    return g.dense(g.input((4, N)), N)


def matmul(g):
    return g.op("BATCH_MATMUL", [g.input((2, 4, N)), g.weight(N, N)], (2, 4, N), "BatchMatMulOptions")


def svdf(g):
    inputs = [g.input((2, N)), g.weight(64, N), g.weight(64, 16), g.weight(N), g.state(2, 1024)]
    return g.op("SVDF", inputs, (2, N), "SVDFOptions", rank=2)


def rnn_parts(g):
    return [g.weight(N, N), g.weight(N, N), g.weight(N), g.state(2, N)]


def rnn(g):
    return g.op("RNN", [g.input((2, N)), *rnn_parts(g)], (2, N), "RNNOptions", fused_activation_function=TANH)


def sequence_rnn(g):
    inputs = [g.input((2, 3, N)), *rnn_parts(g)]
    return g.op(
        "UNIDIRECTIONAL_SEQUENCE_RNN", inputs, (2, 3, N), "SequenceRNNOptions", fused_activation_function=TANH
    )


def bidirectional_rnn(g):
    inputs = [g.input((2, 3, N)), *rnn_parts(g), *rnn_parts(g), None, None, None]
    options = {"fused_activation_function": TANH, "merge_outputs": True}
    return g.op(
        "BIDIRECTIONAL_SEQUENCE_RNN", inputs, (2, 3, 2 * N), "BidirectionalSequenceRNNOptions", **options
    )


def lstm_parts(g, peepholes=False):
    gates = [g.weight(N, N) for _ in range(8)]
    return [
        *gates,
        *(g.weight(N) if peepholes else None for _ in range(3)),
        *(g.weight(N) for _ in range(4)),
        None,
        None,
    ]


def lstm(g, peepholes=False):
    inputs = [g.input((2, N)), *lstm_parts(g, peepholes), g.state(2, N), g.state(2, N)]
    return g.op("LSTM", inputs, (2, N), "LSTMOptions", fused_activation_function=TANH)


def sequence_lstm(g):
    inputs = [g.input((2, 3, N)), *lstm_parts(g), g.state(2, N), g.state(2, N)]
    table = "UnidirectionalSequenceLSTMOptions"
    return g.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, (2, 3, N), table, fused_activation_function=TANH)


def bidirectional_lstm(g):
    inputs = [
        g.input((3, 2, N)),
        *lstm_parts(g),
        *lstm_parts(g),
        *(g.state(2, N) for _ in range(4)),
        *[None] * 9,
    ]
    options = {"fused_activation_function": TANH, "merge_outputs": True}
    return g.op(
        "BIDIRECTIONAL_SEQUENCE_LSTM", inputs, (3, 2, 2 * N), "BidirectionalSequenceLSTMOptions", **options
    )


def transposed(g):
    inputs = [g.ints([1, 8, 8, 16]), g.weight(16, 3, 3, 8), g.input((1, 4, 4, 8))]
    return g.op(
        "TRANSPOSE_CONV", inputs, (1, 8, 8, 16), "TransposeConvOptions", padding=SAME, stride_w=2, stride_h=2
    )


def conv_3d(g, kind="CONV_3D"):
    inputs = [g.input((1, 3, 3, 3, 8)), g.weight(3, 3, 3, 8, 8, fan_in=200)]
    inputs = inputs if kind == "CONV_3D" else [g.ints([1, 3, 3, 3, 8]), *inputs[::-1]]
    return g.op(kind, inputs, (1, 3, 3, 3, 8), "Conv3DOptions", stride_d=1, stride_w=1, stride_h=1)


def conv_3d_transposed(g):
    return conv_3d(g, "CONV_3D_TRANSPOSE")


def gather(g):
    return g.op(
        "GATHER", [g.weight(64, N, name="table"), g.input((8,), DType.INT32)], (8, N), "GatherOptions"
    )


def lookup(g):
    return g.op("EMBEDDING_LOOKUP", [g.input((8,), DType.INT32), g.weight(64, N)], (8, N))


BEFORE, AFTER = "DEQUANTIZE before", "DEQUANTIZE after"
# The operator's version and the runtime that the file needs, in the updated scheme and in the previous one.
ROWS = {
    "CONV_2D": (conv, (5, "2.4.0"), (2, "1.14.0")),
    "DEPTHWISE_CONV_2D": (depthwise, (6, "2.3.0"), (1, "1.14.0", BEFORE)),
    "FULLY_CONNECTED": (dense, (9, "2.3.0"), (3, "1.14.0")),
    "BATCH_MATMUL": (matmul, (4, "2.5.0"), (1, "2.3.0")),
    "SVDF": (svdf, (4, "2.3.0"), (2, "1.14.0")),
    "RNN": (rnn, (3, "2.3.0"), (2, "1.14.0")),
    "UNIDIRECTIONAL_SEQUENCE_RNN": (sequence_rnn, (3, "2.3.0"), (2, "1.14.0")),
    "BIDIRECTIONAL_SEQUENCE_RNN": (bidirectional_rnn, (3, "2.3.0"), (2, "1.14.0")),
    "LSTM": (lstm, (4, "2.3.0"), (3, "1.14.0")),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": (sequence_lstm, (3, "2.3.0"), (2, "1.14.0")),
    "BIDIRECTIONAL_SEQUENCE_LSTM": (bidirectional_lstm, (3, "1.14.0"), (3, "1.14.0")),
    "TRANSPOSE_CONV": (transposed, (1, "1.14.0", BEFORE), (1, "1.14.0", BEFORE)),
    "CONV_3D": (conv_3d, (1, "2.5.0", BEFORE), (1, "2.5.0", BEFORE)),
    "CONV_3D_TRANSPOSE": (conv_3d_transposed, (1, "2.6.0", BEFORE), (1, "2.6.0", BEFORE)),
    "GATHER": (gather, (2, "1.14.0", AFTER), (2, "1.14.0", AFTER)),
    "EMBEDDING_LOOKUP": (lookup, (3, "1.14.0", AFTER), (3, "1.14.0", AFTER)),
}


def subject(tmp_path, build):
    graph = Graph()
    outputs = build(graph)
    return Subject(
        graph.save(tmp_path / "model.tflite", *(outputs if isinstance(outputs, list) else [outputs]))
    )


def test_every_operator_with_weights_has_a_case():
    assert set(ROWS) == {kind for kind, facts in TABLE.items() if facts.weights}


@pytest.mark.parametrize("scheme", ["updated", "previous"])
@pytest.mark.parametrize("kind", ROWS)
def test_each_operator_gets_its_kernel_and_version(kind, scheme, tmp_path):
    version, runtime, *where = ROWS[kind][1 if scheme == "updated" else 2]
    result = subject(tmp_path, ROWS[kind][0]).quantize(hybrid_scheme=scheme)
    conversion = [("DEQUANTIZE", 2)]
    assert result.operators == [
        *conversion * (BEFORE in where),
        (kind, version),
        *conversion * (AFTER in where),
    ]
    assert result.metadata("min_runtime_version") == runtime.encode().ljust(16, b"\0")
    options = bindings.unpack(result.path).subgraphs[0].operators[BEFORE in where].builtinOptions
    assert getattr(options, "asymmetricQuantizeInputs", scheme == "updated") == (scheme == "updated")
    assert result.decibels() > 30


@pytest.mark.parametrize("options", [{"mode": "weight-only"}, {"mode": "float16"}, {"weight_type": "int4"}])
@pytest.mark.parametrize("kind", ROWS)
def test_each_operator_runs_in_the_other_weight_modes(kind, options, tmp_path):
    original = subject(tmp_path, ROWS[kind][0])
    result = original.quantize(**options, strip_provenance=True)
    assert result.preview.size < 0.75 * original.path.stat().st_size
    assert result.decibels() > (12 if "weight_type" in options else 30)
    if options.get("mode") == "weight-only" and kind in ("GATHER", "EMBEDDING_LOOKUP"):
        assert result.kinds == [kind, "DEQUANTIZE"]
    elif "mode" in options:
        assert result.operators[-1] == (kind, 1)
        assert set(result.kinds[:-1]) == {"DEQUANTIZE"}


@pytest.mark.parametrize(
    ("build", "scheme", "axis"),
    [(conv, "updated", 0), (depthwise, "updated", 3), (conv, "previous", None), (dense, "updated", None)],
)
def test_codes_and_scales_follow_tflites_formula_to_the_bit(build, scheme, axis, tmp_path):
    original = subject(tmp_path, build)
    weights = (
        bindings.unpack(original.path).buffers[1].data.view(np.float32).reshape(original.tensor("t1").shape)
    )
    reach = np.abs(weights).max(axis=tuple(n for n in range(weights.ndim) if n != axis), keepdims=True)
    stored = original.quantize(hybrid_scheme=scheme).stored("t1")
    np.testing.assert_array_equal(stored.values, round_away(weights * (np.float32(127) / reach)))
    assert stored.scale.tobytes() == (reach / np.float32(127)).tobytes()
    assert (stored.zero_point.tolist(), stored.axis) == ([0] * reach.size, axis or 0)


def test_one_float_weight_keeps_a_recurrent_operator_float(tmp_path):
    original = subject(tmp_path, lambda g: lstm(g, peepholes=True))
    result = original.quantize()
    assert result.operators == [("DEQUANTIZE", 2)] * 8 + [("LSTM", 1)]
    assert "its cell to input is not" in result.reason("t1")
    assert result.decibels() > 30
    assert original.quantize(min_elements=0).operators == [("LSTM", 4)]


def test_a_table_with_a_second_reader_is_read_directly_by_both(tmp_path):
    def tied(g):
        rows = gather(g)
        return g.dense(rows, weight=g.tensors[0])

    result = subject(tmp_path, tied).quantize()
    assert result.operators == [("GATHER", 2), ("DEQUANTIZE", 2), ("FULLY_CONNECTED", 9)]
    assert result.decibels() > 30


def test_a_shared_weight_is_stored_once_and_read_as_each_reader_can(tmp_path):
    def shared(g):
        x, weight = g.input((1, 4, 4, 128)), g.weight(1, 3, 3, 128, name="shared")
        return [
            g.conv(x, weight=weight),
            g.depthwise(x, weight=weight),
            g.depthwise(x, weight=weight, stride=2),
        ]

    result = subject(tmp_path, shared).quantize()
    # The first reader picks axis 0, which gives one scale: a hybrid depthwise kernel would compute garbage.
    assert result.kinds == ["CONV_2D", "DEQUANTIZE", "DEPTHWISE_CONV_2D", "DEPTHWISE_CONV_2D"]
    assert result.stored("shared_dequantize").dtype is DType.FLOAT32
    assert result.preview.size < 4 * 9 * 128
    assert result.decibels() > 30


@pytest.mark.parametrize(
    ("scheme", "same_reach", "is_hybrid"),
    [("updated", False, True), ("updated", True, False), ("previous", False, False)],
)
def test_a_grouped_convolution_is_hybrid_only_with_distinct_scales(scheme, same_reach, is_hybrid, tmp_path):
    def grouped(g):
        values = g.normal(32, 3, 3, 4)
        values[:, 0, 0, 0] = 1 if same_reach else 0
        return g.conv(g.input((1, 6, 6, 16)), weight=g.constant(values))

    result = subject(tmp_path, grouped).quantize(hybrid_scheme=scheme)
    assert ("DEQUANTIZE" not in result.kinds) == is_hybrid
    assert result.decibels() > 30


def test_a_dead_channel_gets_scale_one(tmp_path):
    def pruned(g):
        values = g.normal(16, 3, 3, 8)
        values[3] = 0
        return g.conv(g.input((1, 6, 6, 8)), weight=g.constant(values, name="filter"))

    result = subject(tmp_path, pruned).quantize()
    assert result.stored("filter").scale[3] == 1
    assert result.decibels() > 30


def test_a_bias_computed_at_run_time_keeps_the_layer_float(tmp_path):
    result = subject(tmp_path, lambda g: g.dense(g.input((4, N)), N, bias=g.input((N,)))).quantize()
    assert result.kinds == ["DEQUANTIZE", "FULLY_CONNECTED"]
    assert result.decibels() > 30


@pytest.mark.parametrize(
    ("listed", "dtype", "kinds"),
    [
        ((), DType.FLOAT32, ["CUSTOM"]),
        ((CustomOp("Mine", (1,)),), DType.INT8, ["DEQUANTIZE", "CUSTOM"]),
        ((CustomOp("Mine", (1,), hybrid=True),), DType.INT8, ["CUSTOM"]),
    ],
)
def test_a_custom_operators_weights_change_only_if_listed(listed, dtype, kinds, tmp_path):
    def custom(g):
        result = g.op(
            "CUSTOM", [g.input((4, N)), g.weight(N, N, name="listed"), g.weight(N, N, name="other")], (4, N)
        )
        g.operators[0].custom_code = "Mine"
        return result

    result = subject(tmp_path, custom).quantize(custom_ops=listed)
    assert (result.stored("listed").dtype, result.stored("other").dtype, result.kinds) == (
        dtype,
        DType.FLOAT32,
        kinds,
    )
    assert "--custom-op Mine=2" in result.reason("other")


@pytest.mark.parametrize(
    ("left", "right", "is_hybrid"),
    [((1, 3), (3,), True), ((2, 3), (), False), ((-1, 3), (), False), ((), (2, 3), False)],
)
def test_a_matrix_product_is_hybrid_over_one_batch_axis_only(left, right, is_hybrid, tmp_path):
    def batched(g):
        x = g.input((*map(abs, left), 5, N), shape_signature=(*left, 5, N))
        shape = (*np.broadcast_shapes(x.shape[:-2], right), 5, N)
        return g.op("BATCH_MATMUL", [x, g.weight(*right, N, N)], shape, "BatchMatMulOptions")

    result = subject(tmp_path, batched).quantize()
    assert ("DEQUANTIZE" not in result.kinds) == is_hybrid
    assert result.decibels() > 30
