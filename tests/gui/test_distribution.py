"""The figures behind the plots, against the same sums done plainly."""

import numpy as np
import pytest

from quantscope.quant.analysis.bins import is_swamped, spread_counts
from quantscope.quant.analysis.distribution import (
    activation_distribution,
    value_distribution,
    with_errors,
)
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.analysis.stored import Stored
from quantscope.quant.numerics.formats import INT4, INT8, INT8_ACTIVATION
from quantscope.quant.numerics.histogram import Histogram
from quantscope.quant.numerics.values import float_constant
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Model
from quantscope.schema.sources import InMemory
from support.builder import Graph, per_tensor
from support.litert import decibels

VALUES = np.random.default_rng(0).standard_normal((300, 512)).astype(np.float32)  # more than one tile


@pytest.mark.parametrize(
    ("number_format", "axis", "block"), [(INT8, None, 0), (INT8, 0, 0), (INT4, None, 32)]
)
def test_weights(number_format, axis, block):
    groups = VALUES.reshape(-1, block or (512 if axis == 0 else VALUES.size))
    encoding = number_format.fit(groups.min(1), groups.max(1), axis, block)
    after = (np.rint(groups / encoding.scale[:, None]) * encoding.scale[:, None]).reshape(VALUES.shape)
    stored = Stored(float_constant("w", VALUES), encoding)
    found = with_errors(value_distribution(Statistics(Model([])), stored, 0), stored)
    for histogram in (found.before, found.after, found.error):
        assert histogram.counts.sum() == pytest.approx(VALUES.size)
    assert found.sqnr_db == pytest.approx(decibels(VALUES, after), abs=0.01)
    assert found.largest_error == pytest.approx(np.abs(after - VALUES).max(), rel=1e-3)
    assert (found.mean, found.deviation) == pytest.approx((VALUES.mean(), VALUES.std()), abs=1e-5)
    assert found.channels.sqnr_db[299] == pytest.approx(decibels(VALUES[299], after[299]), abs=0.01)
    assert np.array_equal(found.channels.high, VALUES.max(1))
    # A block's scale is rounded to eight bits, so its range may end that little short of the largest value.
    assert (found.channels.limits[1] >= (1 - 2**-8 if block else 0.999) * VALUES.max(1)).all()


def test_given_codes_are_shown_rather_than_nearest_ones():
    stored = Stored(float_constant("w", VALUES), INT8.fit(-5, 5), InMemory(bytes(VALUES.size)))
    assert value_distribution(Statistics(Model([])), stored, None).sqnr_db == pytest.approx(0)


def test_an_activations_estimate_is_close():
    values = np.maximum(VALUES, 0).reshape(1, -1)
    encoding = INT8_ACTIVATION.fit(0, 3)
    found = activation_distribution(Histogram.of(values), encoding)
    assert found.is_estimate
    assert found.sqnr_db == pytest.approx(decibels(values, encoding.round_trip(values)), abs=0.1)


def distribution_of(values, encoding=None):
    return value_distribution(Statistics(Model([])), Stored(float_constant("w", values), encoding), None)


def roughness(histogram):
    """The largest jump between neighbouring bins, away from the ends, as a share of the mean."""
    middle = histogram.counts[len(histogram.counts) // 4 : -len(histogram.counts) // 4]
    return np.abs(np.diff(middle)).max() / middle.mean()


EVEN = np.random.default_rng(1).uniform(-1, 1, (300, 512)).astype(np.float32)


@pytest.mark.parametrize("number_format", [INT4, INT8, INT8_ACTIVATION])
@pytest.mark.parametrize("reach", [1, 1.37, 2.9])
def test_evenly_spread_values_show_no_comb_after_rounding(number_format, reach):
    encoding = number_format.fit(-reach, reach)
    assert roughness(distribution_of(EVEN, encoding).after) < 0.15
    assert roughness(activation_distribution(Histogram.of(EVEN), encoding).after) < 0.15


def test_nor_do_scales_for_each_channel():
    assert roughness(distribution_of(EVEN, INT4.fit(EVEN.min(1), EVEN.max(1), 0)).after) < 0.15


def test_nor_does_a_tensor_that_is_already_quantized():
    codes = Graph().constant(np.resize(np.arange(200), 40_000), DType.UINT8, quantization=per_tensor(0.37, 9))
    assert roughness(value_distribution(Statistics(Model([])), Stored(codes), None).before) < 1e-6


def test_bins_of_whole_steps_hold_the_true_counts():
    encoding = INT8.fit(-2, 2)
    found = distribution_of(VALUES, encoding)
    true, _ = np.histogram(encoding.round_trip(VALUES.reshape(1, -1)), found.after.edges)
    assert found.after.counts == pytest.approx(true, abs=0.5) and found.step == encoding.scale[0]


def test_a_coarse_step_is_one_stair_over_finer_bins():
    found = distribution_of(VALUES, INT4.fit(-7, 7))
    middle = np.abs(found.after.centres) < 0.5
    assert middle.sum() > 5 and np.ptp(found.before.counts[middle]) > 100
    assert found.after.counts[middle] == pytest.approx(np.sum(np.abs(VALUES) < 0.5) / middle.sum(), rel=1e-3)


def test_zeros_stay_a_spike_even_in_channels_that_hold_nothing_else():
    values = VALUES * (np.arange(300) % 2)[:, None].astype(np.float32)
    found = distribution_of(values, INT4.fit(values.min(1), values.max(1), 0))
    assert found.after.counts.argmax() == found.before.counts.argmax()
    assert found.after.counts.max() > values.size / 2


def test_spreading_by_hand():
    starts, stops = np.array([0.5, 2.0, -9.0, 9.0]), np.array([2.5, 2.0, -8.0, 9.0])
    assert spread_counts(Histogram.empty(0, 4, 4), starts, stops) == pytest.approx([1.25, 0.5, 1.25, 1])


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (VALUES, False),
        (EVEN, False),
        (np.random.default_rng(0).laplace(size=100_000), False),
        (VALUES[0, :9], False),
        (np.sign(VALUES), False),
        (np.zeros(99), False),
        (np.maximum(VALUES, 0), True),
        (np.append(VALUES, np.float32(500)), True),
    ],
)
def test_which_counts_swamp_the_rest(values, expected):
    assert is_swamped(distribution_of(values).before) == expected
