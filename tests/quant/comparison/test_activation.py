"""One activation's values and channels, against what plain arithmetic gives."""

import numpy as np
import pytest

from quantscope.quant.comparison.activation import Activation, sample_values, sampled_channels
from quantscope.quant.numerics.values import real_values
from quantscope.quant.runtime.worker import Worker
from quantscope.quant.samples.loader import open_samples
from quantscope.quant.samples.request import DataPath, DataRequest
from quantscope.schema.files import read_model
from support.builder import RELU, Graph, save, small_cnn
from support.control_flow import loop_model
from support.quantizing import Subject


@pytest.fixture(scope="module")
def worker():
    with Worker() as worker:
        yield worker


def samples_of(model, folder, values, **request):
    np.save(folder / "x.npy", np.asarray(values, np.float32))
    return open_samples(model, DataRequest((DataPath(folder / "x.npy"),), **request))


def unquantized(tensor, model):
    return Activation(model, tensor, None, None)


def quantized(tensor, preview):
    return Activation(preview.plan.model, tensor, preview.result, preview.plan.of_tensor(tensor).encoding)


def test_after_is_what_the_written_file_computes(tmp_path, worker):
    subject = Subject.calibrated(save(small_cnn(), tmp_path / "cnn.tflite"))
    result, sample = subject.quantize(mode="int8"), next(iter(subject.calibration.samples))
    tensor = subject.model.subgraphs[0].operators[2].outputs[0]
    found = sample_values(quantized(tensor, result.preview), sample, None, worker)
    written = read_model(result.path)
    partner = written.subgraphs[0].tensors[result.preview.result.tensors[tensor].index]
    own = sample_values(unquantized(partner, written), sample, None, worker)
    assert np.array_equal(found.stored.after(0, tensor.size), real_values(own.stored.values))
    assert own.distribution.step == found.distribution.step == partner.quantization.scale[0]
    assert 20 < found.distribution.sqnr_db < 50 and own.distribution.sqnr_db is None
    assert found.arrangement[2:] == (48, 8, 8, 1, "feature map") and found.distribution.channels.axis == 3


def test_equalized_channels_have_limits_of_their_own_in_the_originals_units(tmp_path, worker):
    graph = Graph()
    uneven = graph.constant(graph.normal(40, 40) * np.geomspace(1, 60, 40)[:, None])
    hidden = graph.dense(graph.input((1, 40)), weight=uneven, bias=None, activation=RELU)
    last = graph.constant(graph.normal(40, 40) / np.geomspace(1, 60, 40))
    subject = Subject.calibrated(graph.save(tmp_path / "m.tflite", graph.dense(hidden, weight=last)))
    tensor, samples = subject.model.subgraphs[0].operators[0].outputs[0], subject.calibration.samples
    plain, even = (
        quantized(tensor, subject.quantize(mode="int8", equalize=equalize).preview)
        for equalize in (False, True)
    )
    first, second = (sampled_channels(activation, samples, worker).channels for activation in (plain, even))
    assert np.array_equal(first.high, second.high) and np.ptp(first.limits[1]) == 0
    assert np.all(second.limits[1] >= second.high * 0.99) and second.limits[1][0] < first.limits[1][0] / 4
    assert second.sqnr_db.min() > first.sqnr_db.min() + 6
    found = sample_values(even, next(iter(samples)), None, worker)
    columns = found.stored.columns(found.stored.values, 0, 40)
    assert np.allclose((columns["Code"] - columns["Zero point"]) * columns["Scale"], columns["After"])


def test_the_passes_of_a_loop_lie_one_below_the_other(tmp_path, worker):
    model = read_model(save(loop_model(3), tmp_path / "loop.tflite"))
    samples = samples_of(model, tmp_path, [np.arange(8)])
    inner = unquantized(model.subgraphs[2].outputs[1], model)
    found = sample_values(inner, next(iter(samples)), samples, worker)
    assert np.array_equal(
        real_values(found.stored.values), np.outer([0.5, 0.25, 0.125], np.arange(8)).ravel()
    )
    assert found.passes == 3 and found.arrangement[2:5] == (1, 3, 8)
    for channels in (found.distribution.channels, sampled_channels(inner, samples, worker).channels):
        assert channels.axis == 1 and np.array_equal(channels.low, np.arange(8) / 8)
    for place, expected in ((model.subgraphs[2], [1, 2, 3]), (model.subgraphs[1], [1, 1, 1, 0])):
        scalar = sample_values(unquantized(place.outputs[0], model), next(iter(samples)), samples, worker)
        assert list(real_values(scalar.stored.values)) == expected


def test_a_frame_has_the_state_that_its_clip_gave_it(tmp_path, worker):
    graph = Graph()
    total = graph.add(graph.input((1, 4), name="frame"), graph.input((1, 4), name="state"))
    model = read_model(graph.save(tmp_path / "sum.tflite", graph.softmax(total), total))
    samples = samples_of(
        model, tmp_path, np.arange(6).reshape(2, 3, 1) + np.zeros(4), states=(("1", "state"),)
    )
    summed = unquantized(model.subgraphs[0].outputs[1], model)
    totals = [
        real_values(sample_values(summed, frame, samples, worker).stored.values)[0] for frame in samples
    ]
    assert totals == [0, 1, 3, 3, 7, 12]
    assert list(sampled_channels(summed, samples, worker).channels.high) == [12] * 4


def test_values_that_are_not_finite_are_counted_and_leave_the_ranges_alone(tmp_path, worker):
    graph = Graph()
    model = read_model(graph.save(tmp_path / "log.tflite", graph.op("LOG", [graph.input((1, 3))], (1, 3))))
    samples = samples_of(model, tmp_path, [[0, -1, 1], [np.e, -1, np.e]])
    logarithm = unquantized(model.subgraphs[0].outputs[0], model)
    counts = sample_values(logarithm, next(iter(samples)), samples, worker).distribution.before
    assert (counts.nan, counts.infinite) == (1, 1)
    channels = sampled_channels(logarithm, samples, worker).channels
    assert np.allclose([channels.low, channels.high], [[1, 0, 0], [1, 0, 1]])
