"""The integer modes, beyond single operators: calibration, edges, biases and what stays float."""

import numpy as np
import pytest

from quantscope.quant.pipeline.evidence import Evidence
from quantscope.quant.pipeline.export import export
from quantscope.quant.recipe.recipe import OperatorRule, Recipe, RecipeError, TensorRule
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Quantization
from support import bindings, litert
from support.builder import RELU, Graph, save, small_cnn
from support.control_flow import branch_model, loop_model, running_total_model
from support.quantizing import Subject, round_away


def calibrated(tmp_path, graph, *outputs):
    return Subject.calibrated(graph.save(tmp_path / "m.tflite", *outputs), count=16)


def ranged(low, high):
    return {
        "quantization": Quantization(
            minimum=np.array([low], np.float32), maximum=np.array([high], np.float32)
        )
    }


@pytest.fixture(scope="module")
def cnn(tmp_path_factory):
    return Subject.calibrated(save(small_cnn(), tmp_path_factory.mktemp("cnn") / "cnn.tflite"))


def test_parameters_follow_tflites_formulas(cnn):
    result = cnn.quantize(mode="int8", io_type="int8")
    low, high = np.min(cnn.samples), np.max(cnn.samples)
    image, weights, bias = (result.stored(name) for name in ("image", "stem/filter", "t2"))
    scale = (high - low) / np.float32(255)
    assert (image.scale[0], image.zero_point[0]) == (scale, round_away(-128 - low / scale))
    assert bias.scale.tobytes() == (scale * weights.scale).tobytes()
    original = bindings.unpack(cnn.path).buffers[2].data.view(np.float32)
    np.testing.assert_array_equal(bias.values, round_away(original * (1 / bias.scale)))
    assert len(result.stored("head/weights").scale) == 10  # no threshold, and dense is per channel too
    assert result.kinds == [operator.kind for operator in cnn.model.operators()]


@pytest.mark.parametrize("mode", ["int8", "int16x8"])
@pytest.mark.parametrize("io_type", ["float32", "int8", "uint8", "int16"])
def test_inputs_and_outputs_keep_their_names_in_the_type_asked(mode, io_type, cnn):
    result = cnn.quantize(mode=mode, io_type=io_type)
    before, after = (litert.interpreter(path).get_signature_runner() for path in (cnn.path, result.path))
    for details in ("get_input_details", "get_output_details"):
        ((key, old),), ((new_key, new),) = (getattr(runner, details)().items() for runner in (before, after))
        assert (new_key, new["name"], np.dtype(new["dtype"]).name) == (key, old["name"], io_type)
    assert result.decibels() > 30


def test_the_order_of_the_samples_changes_no_byte(cnn, tmp_path):
    shuffled = Subject(cnn.path, tmp_path, cnn.samples[::-1])
    assert (
        shuffled.quantize(Recipe(mode="int8")).path.read_bytes()
        == cnn.quantize(Recipe(mode="int8")).path.read_bytes()
    )


@pytest.mark.parametrize(
    ("precision", "kernel", "version"), [("float32", "float", 1), ("int16", "int16", 5), ("int4", "int8", 7)]
)
def test_a_rule_changes_one_layer(precision, kernel, version, cnn):
    result = cnn.quantize(mode="int8", operators=(OperatorRule(1, precision),))
    kernels = [result.preview.plan.of_operator(operator).kernel for operator in cnn.model.operators()]
    assert kernels == ["int8", kernel, "int8", "int8", "int8", "int8", "int8"]
    assert ("DEPTHWISE_CONV_2D", version) in result.operators
    assert result.decibels() > 25


def test_a_rule_sets_an_activations_range(cnn):
    stored = cnn.quantize(mode="int8", tensors=(TensorRule(name="t3", range=(0, 2.55)),)).stored("t3")
    assert (stored.scale[0], stored.zero_point[0]) == (pytest.approx(0.01), -128)


def test_without_data_or_ranges_the_tensors_are_named(cnn):
    with pytest.raises(RecipeError, match=r"needs samples.*image, t3.*--data"):
        Subject(cnn.path).quantize(mode="int8")


def test_stored_ranges_serve_without_data_and_measured_ones_replace_them(tmp_path):
    graph = Graph()
    x = graph.input((2, 8), name="x", **ranged(0, 255))
    parts = [graph.tensor((2, 4), name=name, **ranged(0, top)) for name, top in (("a", 128), ("b", 255))]
    graph.op("SPLIT", [graph.ints(1), x], parts, "SplitOptions", version=3, num_splits=2)
    path = graph.save(
        tmp_path / "m.tflite", graph.op("ADD", parts, graph.tensor((2, 4), **ranged(0, 510)), "AddOptions")
    )
    result = Subject(path).quantize(mode="int8", io_type="int8")
    assert result.operators == [("SPLIT", 2), ("ADD", 2)]
    assert {(result.stored(name).scale[0], result.stored(name).zero_point[0]) for name in "xab"} == {
        (1, -128)
    }
    assert Subject.calibrated(path).quantize(mode="int8", io_type="int8").stored("x").scale[0] < 0.05


def test_an_input_of_a_concatenation_is_requantized_only_if_something_else_reads_it(tmp_path):
    graph = Graph()
    x = graph.input((4, 16))
    shared, private = graph.dense(x, 8), graph.mul(graph.dense(x, 8), graph.constant(3.0))
    joined = graph.op("CONCATENATION", [shared, private], (4, 16), "ConcatenationOptions", axis=1)
    result = calibrated(tmp_path, graph, joined, shared).quantize(mode="int8", io_type="int8")
    assert result.kinds.count("QUANTIZE") == 1
    assert result.stored(private.name).scale == result.stored(joined.name).scale
    assert result.decibels() > 25


@pytest.mark.parametrize("mode", ["int8", "int16x8"])
def test_a_shared_bias_gets_a_copy_for_each_scale(mode, tmp_path):
    graph = Graph()
    x, bias = graph.input((4, 16)), graph.constant(10 * graph.normal(16))
    outputs = [graph.dense(source, 16, bias=bias) for source in (x, graph.mul(x, graph.constant(50.0)))]
    original = calibrated(tmp_path, graph, *outputs)
    assert original.quantize(mode=mode).decibels() > 30
    assert original.quantize(mode=mode, rounding="compensated").decibels() > 30


@pytest.mark.parametrize("mode", ["int8", "int16x8"])
@pytest.mark.parametrize("factor", [0, 1e-9, 1e-37])
def test_dead_and_nearly_dead_channels_keep_their_bias(mode, factor, tmp_path):
    graph = Graph()
    values = graph.normal(8, 3, 3, 4)
    values[:4] *= factor
    output = graph.conv(
        graph.input((1, 4, 4, 4)), weight=graph.constant(values), bias=graph.constant(np.full(8, 3.0))
    )
    assert calibrated(tmp_path, graph, output).quantize(mode=mode).decibels() > 35


def test_an_activation_that_was_always_zero_is_a_warning_and_loses_nothing(tmp_path):
    graph = Graph()
    dead = graph.dense(graph.input((4, 16)), 16, bias=graph.constant(np.full(16, -100.0)), activation=RELU)
    result = calibrated(tmp_path, graph, graph.dense(dead, 16)).quantize(mode="int8")
    assert "Always zero" in result.warnings
    assert result.decibels() > 35


def test_an_operator_without_a_kernel_stays_float_or_fails_integer_only(tmp_path):
    graph = Graph()
    original = calibrated(
        tmp_path, graph, graph.dense(graph.op("SIN", [graph.dense(graph.input((4, 16)), 16)], (4, 16)), 4)
    )
    result = original.quantize(mode="int8", io_type="int8")
    assert result.kinds == ["FULLY_CONNECTED", "DEQUANTIZE", "SIN", "QUANTIZE", "FULLY_CONNECTED"]
    assert "SIN #1 (SIN has no int8 kernel" in result.warnings
    assert result.decibels() > 28
    with pytest.raises(RecipeError, match="SIN #1"):
        original.quantize(mode="int8", integer_only=True)


@pytest.mark.parametrize("depth", [-1e9, -1e4, -np.inf])
def test_an_attention_mask_stays_float_up_to_its_softmax(depth, tmp_path):
    graph = Graph()
    masked = graph.add(
        graph.dense(graph.input((16, 16)), 16), graph.constant(np.triu(np.full((16, 16), depth), 1))
    )
    original = calibrated(
        tmp_path, graph, graph.dense(graph.softmax(graph.mul(masked, graph.constant(0.5))), 4)
    )
    result = original.quantize(mode="int8")
    kernels = [result.preview.plan.of_operator(operator).kernel for operator in original.model.operators()]
    assert kernels == ["int8", "float", "float", "float", "int8"]
    assert result.decibels() > 28


def test_unlike_ranges_side_by_side_stay_float_with_int8_weights(tmp_path):
    graph = Graph()
    x = graph.input((4, 16))
    joined = graph.op(
        "CONCATENATION", [graph.mul(x, graph.constant(300.0)), x], (4, 32), "ConcatenationOptions", axis=1
    )
    only_the_small_half = np.hstack([np.zeros((8, 16)), graph.normal(8, 16)])
    original = calibrated(
        tmp_path, graph, graph.dense(joined, weight=graph.constant(only_the_small_half, name="w"))
    )
    result = original.quantize(mode="int8")
    assert result.stored("w").dtype is DType.INT8
    assert "300 times its range" in result.warnings
    assert result.decibels() > 35
    assert original.quantize(mode="int16x8", integer_only=True).decibels() > 35


def test_what_leads_to_a_logarithm_of_small_values_stays_float(tmp_path):
    graph = Graph()
    x = graph.input((4, 16))
    power = graph.mul(square := graph.mul(x, x), square)
    result = calibrated(tmp_path, graph, graph.dense(graph.op("LOG", [power], (4, 16)), 4)).quantize(
        mode="int8"
    )
    assert result.kinds[:3] == ["MUL", "MUL", "LOG"]
    assert result.decibels() > 30


def test_a_loop_is_calibrated_on_every_pass(tmp_path):
    growing = 2 * np.linalg.qr(Graph().normal(8, 8))[0]
    original = Subject.calibrated(save(loop_model(3, weight=growing), tmp_path / "m.tflite"))
    result = original.quantize(mode="int8", rounding="compensated")
    (body,) = (op for op in original.model.subgraphs[2].operators if op.kind == "FULLY_CONNECTED")
    assert result.preview.plan.of_operator(body).kernel == "int8"
    assert result.preview.plan.of_tensor(body.inputs[1]).rounding == "compensated"
    assert result.decibels() > 22


def test_a_branch_that_was_never_taken_stays_float(tmp_path):
    values = np.random.default_rng(0).uniform(-1, 1, (12, 4)).astype(np.float32)
    original = Subject(
        save(branch_model(), tmp_path / "m.tflite"), samples=[[np.array([True]), row] for row in values]
    )
    result = original.quantize(mode="int8")
    taken, missed = (
        result.preview.plan.of_operator(graph.operators[0]) for graph in original.model.subgraphs[1:]
    )
    assert (taken.kernel, missed.kernel, missed.reason) == ("int8", "float", "the samples never reached it")
    assert result.decibels([[np.array([flag]), values[0]] for flag in (True, False)]) > 35


def test_resource_variables_give_a_working_file(tmp_path):
    original = Subject.calibrated(save(running_total_model(), tmp_path / "m.tflite"))
    result = original.quantize(mode="int8")
    assert ("ADD", 2) in result.operators
    assert result.decibels(original.samples[:1]) > 35


def test_an_integer_model_is_left_as_it_is(cnn):
    again = Subject(cnn.quantize(mode="int8").path).quantize(mode="int8")
    assert "already quantized" in again.warnings
    assert again.decibels() > 30
    assert again.kinds.count("QUANTIZE") == again.kinds.count("DEQUANTIZE") == 1


def test_a_model_with_state_is_calibrated_and_verified_as_a_stream_too(tmp_path):
    path, samples = (
        save(running_total_model(), tmp_path / "m.tflite"),
        [[np.float32([n / 16])] for n in range(16)],
    )
    stream = litert.interpreter(
        Subject(path, samples=samples).quantize(mode="int8").path
    ).get_signature_runner()
    totals = [stream(input0=x)["output0"][0] for (x,) in samples[:12]]
    assert totals[-1] == pytest.approx(10 + 66 / 16, abs=0.3)
    first_step_only = Subject(path).quantize(
        mode="int8", tensors=[TensorRule(index=i, range=(0, 1 if i == 2 else 11)) for i in (1, 2, 3)]
    )
    calibration = Subject(path, samples=[[x * 4] for (x,) in samples[:4] * 8]).calibration
    fed = calibration.samples
    assert first_step_only.decibels([next(iter(fed)).inputs]) > 30
    assert (
        export(first_step_only.preview, tmp_path / "out", Evidence(evaluation=fed)).verification.sqnr_db < 15
    )


@pytest.mark.parametrize("mode", ["float16", "int8", "int16x8"])
def test_arithmetic_on_sizes_stays_exact_at_other_sizes(mode, tmp_path):
    graph = Graph()
    x = graph.input((1, 10), shape_signature=(-1, 10))
    shape = graph.op("SHAPE", [x], graph.tensor((2,), DType.INT32), "ShapeOptions", out_type=2)
    fifth = graph.mul(graph.op("CAST", [shape], (2,)), graph.constant(0.2))
    size = graph.op("CAST", [fifth], graph.tensor((2,), DType.INT32))
    result = calibrated(tmp_path, graph, size, graph.dense(x, 4)).quantize(mode=mode)
    run = litert.interpreter(result.path).get_signature_runner()
    assert run(input0=np.zeros((100, 10), np.float32))["output0"].tolist() == [20, 2]


def test_ids_given_as_floats_stay_exact(tmp_path):
    graph = Graph()
    ids = graph.op(
        "CAST", [graph.reshape(graph.input((2, 4), name="ids"), 8)], graph.tensor((8,), DType.INT32)
    )
    rows = graph.op("GATHER", [graph.weight(1000, 8), ids], (8, 8), "GatherOptions")
    samples = [[row] for row in np.random.default_rng(0).integers(0, 1000, (8, 2, 4)).astype(np.float32)]
    original = Subject(graph.save(tmp_path / "m.tflite", rows), samples=samples)
    assert original.quantize(mode="int8").decibels() > 35
    with pytest.raises(RecipeError, match='"ids" cannot be int8: CAST #1'):
        original.quantize(mode="int8", io_type="int8")


@pytest.mark.parametrize("io_type", ["float32", "int8", "uint8"])
def test_ids_that_leave_as_floats_stay_whole(io_type, tmp_path):
    graph = Graph()
    logits = graph.dense(graph.input((16, 8)), 7)
    best = graph.op(
        "ARG_MAX", [logits, graph.ints(1)], graph.tensor((16,), DType.INT32), "ArgMaxOptions", output_type=2
    )
    top, places = graph.tensor((4,)), graph.tensor((4,), DType.INT32)
    scores = graph.op("REDUCE_MAX", [logits, graph.ints([1])], (16,), "ReducerOptions")
    graph.op("TOPK_V2", [scores, graph.ints(4)], [top, places])
    classes = graph.add(graph.op("CAST", [best], (16,)), graph.constant(1.0))
    original = calibrated(tmp_path, graph, graph.op("GATHER", [classes, places], (4,), "GatherOptions"), top)
    result = original.quantize(mode="int8", io_type=io_type)
    found = litert.run(result.path, litert.random_inputs(original.path, 16, seed=3))[0]
    assert set(found.ravel()) <= set(range(1, 8)) and len(set(found.ravel())) > 3


def test_variances_far_apart_stay_float_from_the_square_on(tmp_path):
    graph = Graph()
    x = graph.dense(graph.input((8, 16)), 16, bias=None)
    variance = graph.op("MEAN", [graph.mul(x, x), graph.ints([1])], (8, 1), "ReducerOptions", keep_dims=True)
    path = graph.save(tmp_path / "m.tflite", graph.op("RSQRT", [variance], (8, 1)))
    loudness = np.geomspace(1, 16, 8, dtype=np.float32)[:, None]
    original = Subject(
        path, samples=[[values * loudness] for (values,) in litert.random_inputs(path, seed=1)]
    )
    result = original.quantize(mode="int8")
    assert result.kinds[1:] == ["FULLY_CONNECTED", "DEQUANTIZE", "MUL", "MEAN", "RSQRT"]
    assert result.decibels() > 20


def test_an_int16_mean_that_would_overflow_stays_float(tmp_path):
    graph = Graph()
    mean = graph.op("MEAN", [graph.input((1, 300, 300, 1)), graph.ints([1, 2])], (1, 1), "ReducerOptions")
    original = Subject(
        graph.save(tmp_path / "m.tflite", mean), samples=[[np.ones((1, 300, 300, 1), np.float32)]]
    )
    assert original.quantize(mode="int16x8").decibels() > 60


def test_a_sample_with_nan_is_left_out(cnn, tmp_path):
    spoilt = Subject(cnn.path, tmp_path, [*cnn.samples, [cnn.samples[0][0] * np.nan]])
    assert "leaves out 1 sample with NaN" in spoilt.calibration.warnings[-1]
    assert spoilt.quantize(mode="int8").path.read_bytes() == cnn.quantize(mode="int8").path.read_bytes()


def test_a_constant_output_takes_the_type_asked(tmp_path):
    graph = Graph()
    result = calibrated(tmp_path, graph, graph.dense(graph.input((4, 16)), 4), graph.weight(4)).quantize(
        mode="int8", io_type="int8"
    )
    assert result.decibels() > 30


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"name": "stem/filter", "type": "uint8"}, "cannot be uint8"),
        ({"name": "head/weights", "type": "int4", "granularity": 32}, "cannot be in blocks of 32"),
        ({"name": "t2", "range": (-1, 1)}, "cannot be in that range"),
        ({"name": "t3", "type": "int4"}, "cannot be int4"),
        ({"name": "t16", "range": "mse"}, "the scale that SOFTMAX dictates"),
    ],
)
def test_a_rule_without_effect_is_a_warning(rule, message, cnn):
    assert message in cnn.quantize(mode="int8", tensors=[TensorRule(**rule)]).warnings


def test_ports_that_cannot_change_type_are_a_warning(cnn):
    integer = Subject(cnn.quantize(mode="int8", io_type="int8").path)
    assert "These cannot be uint8" in integer.quantize(mode="int8", io_type="uint8").warnings


@pytest.mark.parametrize(
    ("kind", "mode"), [("HARD_SWISH", "int8"), ("SQUARED_DIFFERENCE", "int8"), ("ADD", "int16x8")]
)
def test_an_output_far_narrower_than_its_input_is_widened_to_what_the_kernel_reaches(kind, mode, tmp_path):
    graph = Graph()
    x = graph.input((4, 16))
    large = graph.mul(graph.op("ABS", [x], x.shape), graph.constant(-400.0))
    if kind == "HARD_SWISH":
        narrow = graph.op(kind, [large], x.shape)
    else:
        other = graph.mul(large, graph.constant(-1.000001 if kind == "ADD" else 1.000001))
        narrow = graph.op(kind, [large, other], x.shape, "AddOptions" if kind == "ADD" else None)
    original = calibrated(tmp_path, graph, graph.add(narrow, graph.mul(x, graph.constant(2.0))))
    result = original.quantize(mode=mode, integer_only=True)
    assert "widened to what" in result.reason(narrow.name)
    assert result.decibels() > 25


def test_a_divisor_with_an_epsilon_is_integer_only_on_demand(tmp_path):
    """The samples never came near zero, but whoever added the epsilon expects that silence will."""
    graph = Graph()
    x = graph.input((4, 64))
    energy = graph.op("MEAN", [graph.mul(x, x), graph.ints([1])], (4, 1), "ReducerOptions", keep_dims=True)
    length = graph.op("SQRT", [graph.add(energy, graph.constant(1e-6))], (4, 1))
    original = calibrated(tmp_path, graph, graph.op("DIV", [x, length], x.shape, "DivOptions"))
    assert "would lose the epsilon" in original.quantize(mode="int8").warnings
    assert original.quantize(mode="int8", integer_only=True).decibels() > 25
