"""Full-integer LSTM, SVDF and resource variables, run as streams on frames that did not calibrate them."""

import numpy as np
import pytest

from quantscope.quant.recipe.recipe import OperatorRule, RecipeError, TensorRule
from quantscope.schema.dtypes import DType
from quantscope.schema.files import read_model
from support import litert, stateful
from support.builder import RELU, TANH, save
from support.quantizing import Subject
from support.shared import corpus_model, shared

FORMS = stateful.PLAIN_FORMS | stateful.RARE_FORMS


def subject_of(model, tmp_path, count=48):
    return Subject.calibrated(save(model, tmp_path / "m.tflite"), count=count)


def stream(path, frames, xnnpack):
    loaded, results = litert.interpreter(path, xnnpack), []
    for (frame,) in frames:
        loaded.set_tensor(loaded.get_input_details()[0]["index"], frame)
        loaded.invoke()
        results.append(loaded.get_tensor(loaded.get_output_details()[0]["index"]))
    return np.array(results)


def stream_decibels(result):
    frames = litert.random_inputs(result.subject.path, 24, seed=2)
    expected = stream(result.subject.path, frames, False)
    return min(litert.decibels(expected, stream(result.path, frames, on)) for on in (True, False))


def written(result, kind):
    return [operator for operator in read_model(result.path).operators() if operator.kind == kind]


@pytest.mark.parametrize("name", FORMS)
def test_it_is_integer_only_and_right(name, tmp_path):
    result = subject_of(FORMS[name](), tmp_path).quantize(mode="int8", integer_only=True)
    floats = [tensor for tensor in read_model(result.path).tensors() if tensor.dtype is DType.FLOAT32]
    assert len(floats) == 2
    assert not result.preview.findings
    assert stream_decibels(result) > 25


@pytest.mark.parametrize("name", ["lstm", "all at once", "svdf"])
def test_ranges_for_the_input_and_output_do_without_samples(name, tmp_path):
    subject = Subject(save(FORMS[name](), tmp_path / "m.tflite"))
    main = subject.model.subgraphs[0]
    reach = {"lstm": 1, "all at once": 2, "svdf": 5}[name]
    ranges = {main.inputs[0].name: (-4, 4), main.outputs[0].name: (-reach, reach)}
    rules = [TensorRule(name=name, range=limits) for name, limits in ranges.items()]
    assert stream_decibels(subject.quantize(mode="int8", integer_only=True, tensors=rules)) > 25


def test_the_cell_is_calibrated_over_every_step_and_not_the_last(tmp_path):
    """The cell counts up for five steps, and the last frame clears it."""
    model = stateful.lstm(biases=(9, 0, 9, 0))
    forgetting = model.subgraphs[0].operators[0].inputs[2]
    forgetting.data = stateful.Graph().constant(np.full(forgetting.shape, 1.0)).data
    frames = np.ones((1, stateful.STEPS, stateful.FEATURES), np.float32)
    frames[:, -1] = -1
    result = Subject(save(model, tmp_path / "m.tflite"), samples=[[frames]]).quantize(mode="int8")
    (operator,) = written(result, "UNIDIRECTIONAL_SEQUENCE_LSTM")
    assert operator.inputs[19].quantization.scale[0] == 2.0**-12
    assert (len(operator.inputs), len(operator.intermediates)) == (24, 5)


def test_a_reader_that_needs_only_part_of_the_range_does_not_clip_the_state(tmp_path):
    inner = stateful.lstm().subgraphs[0]
    graph = stateful.Graph()
    graph.tensors, graph.operators, graph.inputs = inner.tensors, inner.operators, inner.inputs
    model = graph.model(graph.op("RELU", inner.outputs, inner.outputs[0].shape))
    assert stream_decibels(subject_of(model, tmp_path).quantize(mode="int8", activation_range="mse")) > 25


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda: stateful.lstm(fused_activation_function=RELU), "no activation but tanh"),
        (lambda: stateful.lstm(peepholes=True, projected=8), "peepholes beside a projection"),
        (lambda: stateful.lstm(biases=(20, 20, 20, 0)), "holds only 64"),
        (lambda: stateful.svdf(activation=TANH), "no other activation"),
    ],
)
def test_a_variant_that_the_kernel_lacks_stays_hybrid_and_says_why(build, reason, tmp_path):
    subject = subject_of(build(), tmp_path, 24)
    result = subject.quantize(mode="int8")
    decision = result.preview.plan.of_operator(next(subject.model.operators()))
    assert decision.kernel == "hybrid"
    assert reason in decision.reason
    assert stream_decibels(result) > 25
    with pytest.raises(RecipeError, match=reason):
        subject.quantize(mode="int8", integer_only=True)


@pytest.mark.parametrize(("mode", "dtype"), [("int8", DType.INT8), ("int16x8", DType.INT16)])
def test_a_ring_buffer_is_never_requantized(mode, dtype, tmp_path):
    result = subject_of(stateful.ring_buffers(), tmp_path).quantize(mode=mode, activation_range="mse")
    assert {op.inputs[1].dtype for op in written(result, "ASSIGN_VARIABLE")} == {dtype}
    assert result.kinds.count("QUANTIZE") == result.kinds.count("DEQUANTIZE") == 1
    assert stream_decibels(result) > 25


def test_a_variable_beside_a_float_operator_stays_float_everywhere(tmp_path):
    subject = subject_of(stateful.ring_buffers(), tmp_path)
    joining = next(operator for operator in subject.model.operators() if operator.kind == "CONCATENATION")
    result = subject.quantize(mode="int8", operators=[OperatorRule(joining.index, "float32")])
    assert [op.inputs[1].dtype for op in written(result, "ASSIGN_VARIABLE")] == [
        DType.FLOAT32,
        DType.INT8,
    ] * 2
    assert stream_decibels(result) > 25


def test_the_public_lstm_keeps_its_accuracy_in_integers(tmp_path):
    calibration, test = (np.load(shared(f"corpus/data/mnist_{name}.npz")) for name in ("calib", "test"))
    samples = [[(x[None] / 255).astype(np.float32)] for x in calibration["x"][:64]]
    subject = Subject(corpus_model("mnist_lstm"), tmp_path, samples)
    result = subject.quantize(mode="int8", integer_only=True, io_type="int8")
    assert litert.accuracy(result.path, test["x"][:1000] / 255, test["y"][:1000]) >= 0.98
