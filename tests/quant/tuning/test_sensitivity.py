import numpy as np
import pytest

from quantscope.quant.recipe.recipe import Recipe, TensorRule
from quantscope.quant.samples.synthetic import synthetic_samples
from quantscope.quant.tuning.sensitivity import diagnose
from support.builder import Graph
from support.quantizing import Subject

LOUDNESS = np.r_[60, np.ones(31)]


def three_layers(tmp_path, middle=None):
    graph = Graph()
    x = graph.dense(graph.input((8, 32)), 32)
    x = middle(graph, x) if middle else graph.dense(x, 32, name="middle")
    x.name = "result"
    return Subject.calibrated(graph.save(tmp_path / "m.tflite", graph.dense(x, 32)))


def worst(subject, **options):
    result = subject.quantize(**options)
    diagnosis = diagnose(
        subject.statistics, result.preview.plan, subject.calibration, subject.calibration.samples
    )
    sensitivity = diagnosis.sensitivities[0]
    fixed = subject.quantize(sensitivity.fix.recipe)
    assert fixed.decibels() - result.decibels() == pytest.approx(sensitivity.fix.gain_db, abs=0.7)
    assert fixed.preview.size - result.preview.size == sensitivity.fix.cost_bytes
    assert sensitivity.fix.gain_db > 3
    return sensitivity


def test_weight_rounding(tmp_path):
    sensitivity = worst(three_layers(tmp_path), tensors=(TensorRule(name="middle", type="int4"),))
    assert (sensitivity.layer.lead.index, sensitivity.cause, sensitivity.fix.label) == (
        1,
        "weight rounding",
        "Store its weights as int8",
    )
    assert sensitivity.saved_bytes == 32 * 32 * 3.5


def test_an_outlier_channel_among_the_weights(tmp_path):
    def middle(graph, x):
        y = graph.dense(x, weight=graph.constant(graph.normal(32, 32) * LOUDNESS[:, None]))
        return graph.mul(y, graph.constant(1 / LOUDNESS))

    sensitivity = worst(three_layers(tmp_path, middle), mode="weight-only")
    assert (sensitivity.layer.lead.index, sensitivity.cause, sensitivity.fix.label) == (
        1,
        "an outlier channel",
        "Give each channel its own scale",
    )


@pytest.mark.parametrize("mode", ["dynamic", "int8"])
def test_a_clipped_weight(mode, tmp_path):
    rule = TensorRule(name="middle", range=(-0.1, 0.1))
    sensitivity = worst(three_layers(tmp_path), mode=mode, tensors=(rule,))
    assert (sensitivity.tensor.name, sensitivity.cause, sensitivity.fix.label) == (
        "middle",
        "a clipped weight",
        "Use the min-max range",
    )


def test_auto_does_not_undo_a_range_that_was_typed_for_a_weight(tmp_path):
    subject, rule = three_layers(tmp_path), TensorRule(name="middle", range=(-0.1, 0.1))
    plan = subject.quantize(Recipe(mode="int8", tensors=(rule,))).preview.plan
    (weight,) = (tensor for tensor in plan.tensors if tensor.name == "middle")
    assert (plan.dtype_of(weight).label, plan.of_tensor(weight).range_method) == ("int8", "custom")


def test_a_clipped_activation(tmp_path):
    sensitivity = worst(
        three_layers(tmp_path), mode="int8", tensors=(TensorRule(name="result", range=(-1, 1)),)
    )
    assert (sensitivity.tensor.name, sensitivity.cause, sensitivity.fix.cost_bytes) == (
        "result",
        "a clipped activation",
        0,
    )


def test_a_coarse_activation(tmp_path):
    sensitivity = worst(
        three_layers(tmp_path), mode="int8", tensors=(TensorRule(name="result", range=(-100, 100)),)
    )
    assert (sensitivity.tensor.name, sensitivity.cause) == ("result", "a coarse activation")


def test_the_layer_that_saves_least_for_its_noise_comes_first_even_without_data(tmp_path):
    graph = Graph()
    x = graph.dense(graph.dense(graph.dense(graph.input((8, 256)), 64), 16), 256)
    subject = Subject(graph.save(tmp_path / "m.tflite", x))
    plan = subject.quantize(mode="weight-only").preview.plan
    sensitivities = diagnose(subject.statistics, plan, None, synthetic_samples(subject.model)).sensitivities
    assert [sensitivity.layer.lead.index for sensitivity in sensitivities] == [1, 2, 0]
    assert sum(sensitivity.share for sensitivity in sensitivities) == pytest.approx(1)
