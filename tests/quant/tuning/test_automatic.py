import gc

import numpy as np
import pytest

from quantscope.quant.analysis.distribution import channel_axis
from quantscope.quant.base.progress import SILENT
from quantscope.quant.comparison.compare import compare
from quantscope.quant.recipe.recipe import OperatorRule, Recipe, RecipeError, TensorRule
from quantscope.quant.runtime.worker import Worker
from quantscope.quant.tuning.trials import Trials
from quantscope.schema.files import read_model
from quantscope.schema.model import Operator
from support import litert
from support.builder import RELU, RELU6, Graph
from support.quantizing import PLAIN, Subject


def smooth_images(count, shape, seed):
    """Neighbouring values are alike and their mean is not zero, as in real inputs."""
    noise = np.random.default_rng(seed).standard_normal((count, *shape))
    return [[(image.cumsum(axis=1).cumsum(axis=2) / 6 + 1).astype(np.float32)] for image in noise]


@pytest.fixture(scope="module")
def uneven(tmp_path_factory):
    """A network whose first layer has a few loud channels, which the second one turns down again."""
    graph, loudness = Graph(), np.where(np.arange(16) < 2, 1, 1 / 20)
    filters = graph.normal(16, 3, 3, 3) * loudness[:, None, None, None]
    x = graph.conv(
        graph.input((1, 8, 8, 3)),
        weight=graph.constant(filters, name="first"),
        bias=graph.constant(np.zeros(16)),
        activation=RELU,
    )
    x = graph.depthwise(
        x,
        weight=graph.constant(np.repeat(graph.normal(1, 3, 3, 16, fan_in=9) / loudness, 2, axis=3)),
        activation=RELU6,
    )
    path = graph.save(tmp_path_factory.mktemp("uneven") / "m.tflite", graph.conv(x, 16, stride=2))
    return Subject(path, samples=smooth_images(48, (1, 8, 8, 3), 0))


FRESH = smooth_images(16, (1, 8, 8, 3), 1)


def test_auto_beats_min_max_on_new_samples_and_says_what_it_chose(uneven):
    result = uneven.quantize(Recipe(mode="int8"))
    assert result.decibels(FRESH) > uneven.quantize(mode="int8").decibels(FRESH) + 3
    assert result.preview.plan.recipe.equalize
    assert "on 6 samples set aside" in result.preview.notes[0]


def test_equalization_keeps_the_float_function(uneven):
    floats = tuple(OperatorRule(index, "float32") for index in range(3))
    result = uneven.quantize(mode="int8", equalize=True, operators=floats)
    assert result.stored("first").values[2:].std() > 0.3 * result.stored("first").values[:2].std()
    assert result.decibels() > 100


def test_a_comparison_sees_equalized_activations_in_the_originals_units(uneven):
    result = uneven.quantize(mode="int8", equalize=True)
    with Worker() as worker:
        layers = compare(
            uneven.statistics, read_model(result.path), uneven.calibration.samples, worker
        ).layers
    assert len(layers) == 3
    assert min(min(layer.sqnr_db, layer.own_sqnr_db) for layer in layers) > 25


def test_a_range_that_the_user_set_is_not_equalized(uneven):
    name = uneven.model.subgraphs[0].operators[0].outputs[0].name
    result = uneven.quantize(mode="int8", equalize=True, tensors=(TensorRule(name=name, range=(0, 5)),))
    assert uneven.tensor(name) not in result.preview.plan.gains


@pytest.mark.parametrize("mode", ["dynamic", "weight-only", "int8", "int16x8"])
def test_compensated_four_bit_weights_beat_nearest(mode, uneven):
    options = {"mode": mode, "weight_type": "int4", "min_elements": 0, "equalize": True}
    nearest = uneven.quantize(**options).decibels(FRESH)
    assert (
        uneven.quantize(**options, rounding="compensated", weight_range="mse").decibels(FRESH) > nearest + 3
    )


def test_a_shared_weight_is_compensated_once_and_zeros_stay(tmp_path):
    graph = Graph()
    values = graph.normal(32, 48) * (graph.random.random((32, 48)) < 0.5)
    x, weight = graph.reshape(graph.input((1, 4, 4, 3)), 1, 48), graph.constant(values, name="w")
    outputs = [graph.dense(source, weight=weight) for source in (x, graph.mul(x, graph.constant(-2.0)))]
    original = Subject(
        graph.save(tmp_path / "m.tflite", *outputs), samples=smooth_images(200, (1, 4, 4, 3), 0)
    )
    result = original.quantize(mode="weight-only", rounding="compensated")
    assert not result.stored("w").values[values == 0].any()
    assert result.decibels() > original.quantize(mode="weight-only").decibels() + 2


def test_the_statistics_of_a_wide_layer_are_bounded(tmp_path):
    graph = Graph()
    original = Subject.calibrated(
        graph.save(tmp_path / "m.tflite", graph.dense(graph.input((1, 5000)), 4)), count=8
    )
    (moments,) = original.calibration.moments().values()
    assert [band.shape[1] for band in moments.bands] == [2048, 2048, 904]
    assert original.quantize(rounding="compensated").decibels() > 35


def test_a_layer_that_integers_destroy_is_found_by_measuring(tmp_path):
    graph, loudness = Graph(), np.r_[3000, np.ones(15)]
    x = graph.mul(graph.dense(graph.input((4, 16)), 16), graph.constant(loudness))
    x = graph.dense(graph.mul(x, graph.constant(1 / loudness)), 16)
    original = Subject.calibrated(graph.save(tmp_path / "m.tflite", graph.dense(x, 8)))
    assert original.quantize(mode="int8").decibels() < 10
    result = original.quantize(Recipe(mode="int8"))
    assert "FULLY_CONNECTED #0" in result.warnings
    assert result.preview.plan.weight_counts == (3, 3)
    assert result.decibels(litert.random_inputs(original.path, seed=2)) > 25


def test_several_layers_that_each_ruin_the_output_are_widened_together(tmp_path):
    graph, loudness = Graph(), np.r_[3000, np.ones(15)]
    x = graph.input((4, 16))
    for _ in range(4):
        x = graph.mul(graph.mul(graph.dense(x, 16), graph.constant(loudness)), graph.constant(1 / loudness))
    original = Subject.calibrated(graph.save(tmp_path / "m.tflite", graph.dense(x, 8)))
    assert original.quantize(Recipe(mode="int8")).decibels(litert.random_inputs(original.path, seed=2)) > 25


@pytest.fixture
def swamped(tmp_path):
    """One row of a dense layer is a hundred times the rest, and the next operator turns it down again."""
    graph, loudness = Graph(), np.r_[100, np.ones(47)]
    weight = graph.constant(graph.normal(48, 48) * loudness[:, None], name="w")
    x = graph.mul(graph.dense(graph.input((4, 48)), weight=weight), graph.constant(1 / loudness))
    return Subject.calibrated(graph.save(tmp_path / "m.tflite", x))


@pytest.mark.parametrize("mode", ["dynamic", "weight-only"])
def test_a_swamped_dense_layer_gets_a_scale_for_each_channel(swamped, mode):
    assert swamped.quantize(mode=mode).decibels() < 15
    result = swamped.quantize(Recipe(mode=mode))
    assert "1 weight with outlier channels" in result.warnings and result.decibels() > 35
    # The previous scheme has one scale for each tensor, so the weight is widened instead.
    (rule,) = swamped.quantize(Recipe(mode=mode, hybrid_scheme="previous")).preview.plan.recipe.tensors
    assert (rule.type, rule.granularity) == ("float16", None)


@pytest.mark.parametrize("transposed", [False, True])
def test_outliers_of_a_matrix_product_are_sought_among_its_output_channels(tmp_path, transposed):
    graph, loudness = Graph(), np.r_[100, np.ones(47)]
    values = graph.normal(48, 48) * loudness
    weight = graph.constant(values.T.copy() if transposed else values, name="w")
    x = graph.op(
        "BATCH_MATMUL", [graph.input((2, 4, 48)), weight], (2, 4, 48), "BatchMatMulOptions", adj_y=transposed
    )
    original = Subject.calibrated(
        graph.save(tmp_path / "m.tflite", graph.mul(x, graph.constant(1 / loudness)))
    )
    assert channel_axis(original.tensor("w"), None) == (0 if transposed else 1)
    result = original.quantize(Recipe())
    assert "1 weight with outlier channels" in result.warnings and result.decibels() > 35


def test_a_dense_layer_left_in_float_keeps_its_channel_scales(swamped):
    floats = tuple(OperatorRule(index, "float32") for index in (0, 1))
    result = swamped.quantize(mode="int8", operators=floats, tensors=(TensorRule(name="w", type="int8"),))
    assert result.stored("w").dtype.label == "int8" and result.decibels() > 35


def test_only_a_weight_that_was_refitted_says_so(tmp_path):
    graph = Graph()
    last = graph.dense(graph.dense(graph.input((16, 8)), 64, name="first"), 8, name="second")
    original = Subject.calibrated(graph.save(tmp_path / "m.tflite", last))
    plan = original.quantize(min_elements=0, rounding="refitted").preview.plan
    first, second = (plan.of_tensor(original.tensor(name)).reason for name in ("first", "second"))
    assert first.endswith("compensated rounding")  # no layer before it has an error to make up for
    assert second.endswith("refitted rounding")


def test_compensation_without_data_is_refused_and_auto_does_without(uneven):
    bare = Subject(uneven.path)
    with pytest.raises(RecipeError, match="needs samples"):
        bare.quantize(rounding="compensated")
    assert bare.quantize(Recipe()).decibels(FRESH) > bare.quantize().decibels(FRESH)


@pytest.mark.parametrize("mode", ["weight-only", "int8"])
def test_a_refitted_layer_makes_up_for_the_error_before_it(mode, tmp_path):
    graph = Graph()
    wide = graph.dense(
        graph.input((16, 8)), 64, name="first"
    )  # redundant, so its error can be told from its signal
    original = Subject.calibrated(graph.save(tmp_path / "m.tflite", graph.dense(wide, 8)))
    options = {
        "mode": mode,
        "min_elements": 0,
        "tensors": [TensorRule(name="first", type="int8", range=(-0.3, 0.3))],
    }
    fresh = litert.random_inputs(original.path, seed=2)
    compensated, refitted = (original.quantize(**options, rounding=r) for r in ("compensated", "refitted"))
    assert refitted.decibels(fresh) > compensated.decibels(fresh) + 6


def test_four_bits_spare_a_small_weight_that_does_much_harm(tmp_path):
    graph = Graph()
    small = graph.normal(32, 64) * np.r_[[12] * 2, np.ones(62)]
    x = graph.mul(graph.input((4, 64)), graph.constant(np.r_[[1 / 12] * 2, np.ones(62)]))
    x = graph.dense(graph.dense(x, weight=graph.constant(small, name="small")), 4096, name="large")
    result = Subject.calibrated(graph.save(tmp_path / "m.tflite", x)).quantize(
        Recipe(weight_type="int4", rounding="nearest")
    )
    assert [result.stored(name).dtype.label for name in ("small", "large")] == ["int8", "int4"]


def test_a_later_search_finds_the_trials_of_an_earlier_one(uneven):
    found, recipe = [], Recipe(mode="int8", **PLAIN)
    for samples in (uneven.calibration.seen, uneven.calibration.seen, uneven.calibration.set_aside):
        with Trials(uneven.statistics, uneven.calibration, SILENT) as trials:
            found.append(trials.run(trials.eval_set(samples, 64), recipe))
    assert found[0] is found[1] and found[2].score.samples < found[0].score.samples


def test_a_trial_far_behind_is_dropped_but_can_still_be_measured(uneven):
    good, close, coarse = (
        Recipe(mode="weight-only", min_elements=0, **PLAIN | more)
        for more in ({}, {"weight_range": "mse"}, {"weight_type": "int4"})
    )
    with Trials(uneven.statistics, uneven.calibration, SILENT) as trials:
        eval_set = trials.eval_set(uneven.calibration.seen, 64)
        best = trials.run(eval_set, good).score
        kept, dropped = trials.run_each(eval_set, [close, coarse], rival=best)
        assert kept.score.samples == best.samples == 36 and dropped is None
        assert trials.run(eval_set, coarse).score.gain_over(best) < -10


def test_trials_leave_no_model_for_the_cycle_collector(uneven):
    def operators():
        return sum(isinstance(thing, Operator) for thing in gc.get_objects())

    gc.collect()
    gc.disable()
    try:
        before, recipe = operators(), Recipe(mode="int8", rounding="refitted", target="micro")
        with Trials(uneven.statistics, uneven.calibration, SILENT) as trials:
            trial = trials.run(trials.eval_set(uneven.calibration.set_aside, 4), recipe)
            assert (trials.size(recipe), trials.arena(recipe).total) == (trial.size, trial.arena)
        assert operators() == before
    finally:
        gc.enable()
