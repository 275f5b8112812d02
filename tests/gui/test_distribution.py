"""The figures behind the plots, against the same sums done plainly."""

import numpy as np
import pytest

from quantscope.quant.analysis.distribution import (
    Stored,
    activation_distribution,
    weight_distribution,
    with_errors,
)
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.numerics.formats import INT4, INT8, INT8_ACTIVATION
from quantscope.quant.numerics.histogram import Histogram
from quantscope.quant.numerics.values import float_constant
from quantscope.schema.model import Model
from quantscope.schema.sources import InMemory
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
    found = with_errors(weight_distribution(Statistics(Model([])), stored, 0), stored)
    assert found.before.total == found.after.total == found.error.total == VALUES.size
    assert found.sqnr_db == pytest.approx(decibels(VALUES, after), abs=0.01)
    assert found.largest_error == pytest.approx(np.abs(after - VALUES).max(), rel=1e-3)
    assert (found.mean, found.deviation) == pytest.approx((VALUES.mean(), VALUES.std()), abs=1e-5)
    assert found.channels.sqnr_db[299] == pytest.approx(decibels(VALUES[299], after[299]), abs=0.01)
    assert np.array_equal(found.channels.high, VALUES.max(1))
    assert (found.channels.limits[1] >= 0.999 * VALUES.max(1)).all()


def test_given_codes_are_shown_rather_than_nearest_ones():
    stored = Stored(float_constant("w", VALUES), INT8.fit(-5, 5), InMemory(bytes(VALUES.size)))
    assert weight_distribution(Statistics(Model([])), stored, None).sqnr_db == pytest.approx(0)


def test_an_activations_estimate_is_close():
    values = np.maximum(VALUES, 0).reshape(1, -1)
    encoding = INT8_ACTIVATION.fit(0, 3)
    found = activation_distribution(Histogram.of(values), encoding)
    assert found.is_estimate
    assert found.sqnr_db == pytest.approx(decibels(values, encoding.round_trip(values)), abs=0.1)
