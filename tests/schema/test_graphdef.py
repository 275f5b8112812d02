import tracemalloc

import numpy as np
import pytest

from quantscope.quant.analysis.fake_quant import read_fake_quant
from quantscope.quant.base import text
from quantscope.quant.numerics.values import real_values
from quantscope.schema.dtypes import DType
from quantscope.schema.files import file_size, read_model, write_model
from quantscope.schema.sources import FileSpan, read_elements
from support import graphdef as pb
from support.shared import shared, shared_files


@pytest.fixture
def opened(tmp_path):
    return lambda *parts: read_model(pb.save(tmp_path / "graph.pb", *parts))


def named(model):
    return {tensor.name: tensor for tensor in model.tensors()}


def assert_round_trip(model, copy):
    write_model(model, copy, flush=False)
    assert copy.read_bytes() == model.file.path.read_bytes()
    assert file_size(model) == model.file.size


@pytest.mark.parametrize("path", shared_files("corpus/graphdef/*.pb"))
def test_public_graphs_come_back_byte_for_byte(path, tmp_path):
    model = read_model(path)
    assert (model.format, model.warnings, len(model.subgraphs[0].outputs)) == ("graphdef", [], 1)
    assert_round_trip(model, tmp_path / "copy.pb")


def test_an_operator_has_the_weight_itself_as_its_input(opened):
    model = opened(*pb.dense_network())
    (graph,) = model.subgraphs
    first, _, last = graph.operators
    assert [tensor.name for tensor in first.inputs] == ["x", "hidden/kernel"]
    kernel = first.inputs[1]
    assert (kernel.consumers, kernel.producer, type(kernel.data)) == ([first], None, FileSpan)
    expected = np.random.default_rng(0).standard_normal((64, 32), np.float32)
    np.testing.assert_array_equal(real_values(kernel), expected.ravel())
    assert (graph.inputs, graph.outputs) == ([first.inputs[0]], last.outputs)
    assert [text.shape(op.outputs[0]) for op in graph.operators] == ["?×32", "?×32", "?×10"]


def test_an_identity_that_is_an_output_or_waits_for_something_stays(opened):
    model = opened(
        pb.const("w", np.float32([1])),
        pb.node("start", "NoOp"),
        pb.op("out", "Identity", "w"),
        pb.op("late", "Identity", "w", "^start"),
        pb.op("y", "Neg", "late"),
    )
    assert [op.kind for op in model.operators()] == ["NoOp", "Identity", "Identity", "Neg"]
    assert [tensor.name for tensor in model.subgraphs[0].outputs] == ["out", "y"]


def test_attributes_become_options(opened):
    attributes = {
        "strides": [1, -2],
        "padding": "SAME",
        "alpha": 0.5,
        "on": True,
        "none": [],
        "subgraph": "s",
    }
    model = opened(
        pb.placeholder("x", 1),
        pb.op("y", "Mine", "x", "^x", device="/cpu:0", size=pb.shape(-1, 3), **attributes),
    )
    (operator,) = model.operators()
    assert dict(operator.options.fields) == attributes | {
        "strides": (1, -2),
        "none": (),
        "size": (-1, 3),
        "T": "float32",
        "device": "/cpu:0",
        "control inputs": ("x",),
    }
    assert operator.called_subgraphs == {}
    assert (operator.outputs[0].dtype, text.shape(operator.outputs[0])) == (DType.FLOAT32, "?")


def test_nodes_in_any_order_and_loops_are_put_in_execution_order(opened):
    model = opened(*reversed(pb.counting_loop(np.eye(4, dtype=np.float32))))
    backward = [
        (tensor.name, operator.kind)
        for operator in model.operators()
        for tensor in operator.inputs
        if tensor.producer and tensor.producer.index > operator.index
    ]
    assert sorted(backward) == [("i/Next", "Merge"), ("v/Next", "Merge")]
    assert [tensor.name for tensor in named(model)["v/Switch"].producer.outputs] == ["v/Switch", "v/Switch:1"]
    assert [tensor.name for tensor in model.subgraphs[0].outputs] == ["y"]


def test_a_long_chain_and_a_bare_cycle_open(opened):
    chain = [pb.op(f"n{number}", "Identity", f"n{(number + 1) % 3000}") for number in range(3000)]
    assert sum(len(operator.inputs) for operator in opened(*chain).operators()) == 3000


@pytest.mark.parametrize(
    ("code", "values", "expected"),
    [
        (pb.FLOAT, pb.field(5, np.float32([1, 2.5]).tobytes()), [1, 2.5, 2.5]),
        (pb.FLOAT, pb.field(5, 1.0) + pb.field(5, 2.0), [1, 2, 2]),
        (pb.FLOAT, b"", [0, 0, 0]),
        (pb.FLOAT, pb.field(5, np.float32([1, 2, 3, 4]).tobytes()), [1, 2, 3]),
        (pb.FLOAT, pb.field(5, 9.0) + pb.field(4, np.float32([1, 2, 3]).tobytes()), [1, 2, 3]),
        (pb.HALF, pb.field(13, 0x3C00) + pb.field(13, 0xC000), [1, -2, -2]),
        (pb.INT32, pb.field(7, -5), [-5, -5, -5]),
        (pb.INT64, pb.field(10, 2**40), [2**40] * 3),
        (pb.QUINT8, pb.field(7, 200), [200] * 3),
        (pb.BOOL, pb.field(11, 1) + pb.field(11, 0), [True, False, False]),
    ],
)
def test_listed_values_are_read_as_tensorflow_reads_them(opened, code, values, expected):
    (tensor,) = opened(pb.raw_const("c", code, [3], values)).tensors()
    assert read_elements(tensor.data, tensor.dtype, 0, 3).tolist() == expected
    whole = tensor.data.read(0, tensor.data.nbytes).tobytes()
    for start in range(len(whole) + 1):
        for stop in range(start, len(whole) + 1):
            assert tensor.data.read(start, stop).tobytes() == whole[start:stop]


def test_weights_and_repeated_values_take_no_memory(opened, tmp_path):
    opened(*pb.dense_network())  # the imports are not counted
    parts = pb.listed("ones", [2**14, 2**15], [1]), pb.const("w", np.zeros(2**22, np.float32))
    path = pb.save(tmp_path / "large.pb", *parts)
    tracemalloc.start()
    try:
        ones = named(read_model(path))["ones"]
        assert real_values(ones, 2**29 - 2).tolist() == [1, 1]
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


def test_unknown_fields_functions_and_odd_names_survive(opened, tmp_path):
    model = opened(
        pb.versions(1000),
        pb.const("caf\udce9 <b>", np.ones(600, np.float32), extra=pb.field(99, "later")),
        pb.raw_const("words", pb.STRING, [2], pb.field(8, "a") + pb.field(8, "b")),
        pb.raw_const("new", 77, [2], pb.field(4, b"abc")),
        pb.field(2, pb.field(1, b"function")),
        pb.field(50, 7),
    )
    assert [(t.name, t.stored_size) for t in model.tensors()] == [
        ("caf\udce9 <b>", 600),
        ("words", 0),
        ("new", 0),
    ]
    assert "library of functions" in model.warnings[0]
    assert_round_trip(model, tmp_path / "copy.pb")


def test_a_graph_with_variables_says_how_to_freeze_it(opened):
    (warning,) = opened(pb.node("v", "VariableV2", dtype=pb.type_(pb.FLOAT))).warnings
    assert "not frozen" in warning


@pytest.mark.parametrize(("producer", "expected"), [(21, "?"), (22, "scalar")])
def test_an_old_placeholder_without_dimensions_is_not_a_scalar(opened, producer, expected):
    (tensor,) = opened(pb.placeholder("x"), pb.versions(producer)).tensors()
    assert text.shape(tensor) == expected


def test_shapes_pass_through_a_convolutional_network(opened):
    window = {"strides": [1, 2, 2, 1], "padding": "VALID"}
    model = opened(
        pb.placeholder("x", -1, 21, 20, 3),
        pb.listed("f", [3, 3, 3, 8], [1]),
        pb.listed("d", [3, 3, 8, 2], [1]),
        pb.const("axis", np.int32(-1)),
        pb.const("sides", np.int32([1, 2])),
        pb.op("conv", "Conv2D", "x", "f", **window | {"padding": "SAME"}),
        pb.op("depthwise", "DepthwiseConv2dNative", "conv", "d", **window),
        pb.op("pool", "MaxPool", "depthwise", ksize=[1, 2, 2, 1], **window),
        pb.op("both", "ConcatV2", "pool", "pool", "axis"),
        pb.op("mean", "Mean", "both", "sides"),
        pb.op("told", "Mine", "mean", _output_shapes=[pb.shape(7)]),
        pb.op("refused", "Conv2D", "x", "f", **window | {"strides": [0] * 4}),
    )
    shapes = [text.shape(operator.outputs[0]) for operator in model.operators()]
    assert shapes == ["?×11×10×8", "?×5×4×16", "?×2×2×16", "?×2×2×32", "?×32", "7", "?"]


@pytest.mark.parametrize(
    ("codes", "low", "high", "attributes", "expected"),
    [
        (np.uint8([0, 10, 255]), -10.25, 244.75, {"mode": "MIN_FIRST"}, [-10, 0, 245]),
        (np.int8([-128, 0, 127]), -10, 245, {}, [-10, 118, 245]),
        (np.int8([-127, 0, 127]), -254, 100, {"mode": "SCALED", "narrow_range": True}, [-254, 0, 254]),
        (np.int8([[1, 1], [2, 2]]), [0, 0], [127, 254], {"mode": "SCALED", "axis": 1}, [1, 2, 2, 4]),
    ],
)
def test_quantized_constants_show_their_real_values(opened, codes, low, high, attributes, expected):
    model = opened(
        pb.const("q", codes),
        pb.const("low", np.float32(low)),
        pb.const("high", np.float32(high)),
        pb.node("w", "Dequantize", "q", "low", "high", **attributes),
    )
    assert real_values(named(model)["q"]).tolist() == expected


def test_fake_quant_ranges_are_read_from_attributes_and_through_identity(opened):
    model = opened(
        pb.placeholder("x", 1, 2),
        pb.const("low", np.float32([-1, -2])),
        pb.const("high", np.float32([3, 4])),
        pb.op("low/read", "Identity", "low", "^x"),
        pb.op("high/read", "Identity", "high"),
        pb.node("default", "FakeQuantWithMinMaxArgs", "x"),
        pb.node("args", "FakeQuantWithMinMaxArgs", "x", min=-1.0, max=2.0, num_bits=16),
        pb.node(
            "channels", "FakeQuantWithMinMaxVarsPerChannel", "x", "low/read", "high/read", narrow_range=True
        ),
        pb.node("live", "FakeQuantWithMinMaxVars", "x", "x", "high"),
    )
    found = {op.outputs[0].name: read_fake_quant(op) for op in model.operators()}
    assert {name: f and (f[0].tolist(), f[1].tolist(), *f[2:]) for name, f in found.items()} == {
        "low/read": None,
        "default": ([-6], [6], 8, False),
        "args": ([-1], [2], 16, False),
        "channels": ([-1, -2], [3, 4], 8, True),
        "live": None,
    }


@pytest.mark.parametrize(("name", "bits"), [("per_channel", 8), ("without_identity_4bit", 4)])
def test_fake_quant_ranges_of_public_graphs(name, bits):
    model = read_model(shared(f"corpus/graphdef/fake_quant_{name}.pb"))
    weights, activations = filter(None, map(read_fake_quant, model.operators()))
    assert (len(weights[0]), *weights[2:], len(activations[1])) == (186, bits, True, 1)
