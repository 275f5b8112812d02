import numpy as np
import pytest

from quantscope.quant.analysis.candidates import Grid, activation_candidate, estimate_weight, weight_candidate
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.numerics.formats import INT4, INT8, INT8_ACTIVATION, UINT8
from quantscope.quant.numerics.gptq import Moments, round_gptq
from quantscope.quant.numerics.histogram import Histogram
from quantscope.quant.numerics.ranges import METHODS
from support.builder import Graph
from support.litert import decibels

GRIDS = [Grid(INT8), Grid(INT8, 0), Grid(UINT8), Grid(INT4, 0), Grid(INT4, block=32)]


def weight_candidates(statistics, tensor, grid):
    return [weight_candidate(statistics, tensor, grid, method) for method in METHODS]


def weight(values):
    graph = Graph()
    tensor = graph.constant(values)
    return Statistics(graph.model(tensor)), tensor


@pytest.fixture(scope="module")
def heavy_tailed():
    return np.random.default_rng(0).standard_t(5, (64, 2048)).astype(np.float32)


@pytest.mark.parametrize("grid", GRIDS)
def test_least_squared_error_is_the_least_and_min_max_clips_nothing(grid, heavy_tailed):
    found = {c.method: c for c in weight_candidates(*weight(heavy_tailed), grid)}
    assert list(found) == ["minmax", "percentile", "mse", "entropy"]
    assert found["mse"].sqnr_db == max(c.sqnr_db for c in found.values()) > found["minmax"].sqnr_db
    assert found["minmax"].clipped < 2e-5  # a nudged zero point may cost one end half a step
    assert found["entropy"].high < found["minmax"].high


def test_a_candidates_figures_are_those_of_its_encoding(heavy_tailed):
    statistics, tensor = weight(heavy_tailed)
    percentile = weight_candidate(statistics, tensor, Grid(INT8), "percentile")
    assert percentile.high == pytest.approx(np.percentile(np.abs(heavy_tailed), 99.9), rel=0.01)
    assert percentile.clipped == pytest.approx(0.001, rel=0.1)
    custom = weight_candidate(statistics, tensor, Grid(INT8), (-2.54, 2.54))
    expected = np.rint(heavy_tailed.clip(-2.54, 2.54) / 0.02) * 0.02
    assert custom.sqnr_db == pytest.approx(decibels(heavy_tailed, expected), abs=0.01)


@pytest.mark.parametrize("grid", GRIDS[:3])
@pytest.mark.parametrize("reach", [1, 6, 20])
def test_the_estimate_while_dragging_is_near_the_exact_figure(grid, reach, heavy_tailed):
    statistics, tensor = weight(heavy_tailed)
    estimate = estimate_weight(statistics, tensor, grid, (-reach, reach))
    exact = weight_candidate(statistics, tensor, grid, (-reach, reach))
    assert (estimate.is_estimate, exact.is_estimate) == (True, False)
    assert estimate.sqnr_db == pytest.approx(exact.sqnr_db, abs=0.3)


@pytest.mark.parametrize(
    "values", [np.zeros(9), np.full(9, -3.0), [np.nan, np.inf, 1, 2], [np.nan], [3e38, -3e38]]
)
@pytest.mark.parametrize("grid", [Grid(INT8), Grid(UINT8)])
def test_degenerate_tensors_have_usable_candidates(values, grid):
    for candidate in weight_candidates(*weight(values), grid):
        assert 0 < candidate.encoding.scale[0] < np.inf
        assert not np.isnan(candidate.sqnr_db)


def test_a_histogram_counts_what_is_not_finite_apart():
    histogram = Histogram.of(np.array([0, 0, 1, 4, np.nan, np.inf, -np.inf], np.float32), bins=4)
    assert (histogram.counts.tolist(), histogram.zeros, histogram.nan, histogram.infinite) == (
        [2, 1, 0, 1],
        2,
        1,
        2,
    )


def test_an_activations_least_squares_range_beats_min_max():
    values = np.random.default_rng(0).laplace(size=500_000).clip(0).astype(np.float32)
    found = [
        activation_candidate(Histogram.of(values), INT8_ACTIVATION, method) for method in ("minmax", "mse")
    ]
    real = [decibels(values, candidate.encoding.round_trip(values[None])[0]) for candidate in found]
    assert real[1] > real[0] + 0.3
    assert [candidate.sqnr_db for candidate in found] == pytest.approx(real, abs=0.3)


def test_compensation_halves_the_output_error_on_correlated_inputs():
    random = np.random.default_rng(0)
    inputs = random.standard_normal((4000, 10)) @ random.standard_normal((10, 150))
    weights = random.uniform(-7, 7, (1, 16, 150)).astype(np.float32)
    moments = Moments(len(inputs), np.zeros((1, 150)), (np.cov(inputs.T)[None],))
    ones = np.ones_like(weights)
    codes, _ = round_gptq(weights, ones, -7 * ones, 7 * ones, moments)
    assert np.array_equal(codes, np.rint(codes).clip(-7, 7))
    exact = inputs @ weights[0].T
    assert decibels(exact, inputs @ codes[0].T) > decibels(exact, inputs @ np.rint(weights[0]).T) + 6


def test_extents_measured_together_equal_those_measured_alone():
    graph = Graph()
    rows = [graph.normal(n) for n in range(1, 150)] + [[1, np.nan, -2], [np.inf, 3], [np.nan]]
    tensors = [graph.constant(row) for row in rows]
    together, alone = (Statistics(model := graph.model(*tensors)), Statistics(model))
    together.measure_extents((tensor, None) for tensor in tensors)
    for tensor in tensors:
        np.testing.assert_equal(together.extent(tensor), alone.extent(tensor))
