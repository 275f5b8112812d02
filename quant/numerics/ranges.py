"""Ways to choose a range from a histogram, and what a range would cost."""

from collections.abc import Callable

import numpy as np

from quantscope.quant.numerics.formats import Format
from quantscope.quant.numerics.histogram import Histogram
from quantscope.schema.dtypes import Array

Range = tuple[float, float]
PERCENTILE = 99.9
_SHRINKAGES = np.geomspace(1, 1 / 64, 128)


def minmax(histogram: Histogram, _format: Format) -> Range:
    return histogram.low, histogram.high


def percentile(histogram: Histogram, number_format: Format) -> Range:
    """Keeps PERCENTILE per cent of the values: by magnitude if symmetric, else half the rest off each end."""
    edges, counts = histogram.edges, histogram.counts
    spare = histogram.total * (1 - PERCENTILE / 100)
    if number_format.symmetric:
        reach = np.maximum(np.abs(edges[:-1]), np.abs(edges[1:]))
        outermost_first = np.argsort(-reach, kind="stable")
        kept = int(np.searchsorted(np.cumsum(counts[outermost_first]), spare, side="right"))
        return _within(histogram, reach[outermost_first[min(kept, len(counts) - 1)]])
    first, last = (
        np.searchsorted(np.cumsum(c)[:-1], spare / 2, side="right") for c in (counts, counts[::-1])
    )
    return float(edges[first]), float(edges[len(counts) - last])


def least_squares(histogram: Histogram, number_format: Format) -> Range:
    """Balances the error of clipping against that of a coarser step."""
    lows, highs = min(histogram.low, 0) * _SHRINKAGES, max(histogram.high, 0) * _SHRINKAGES
    if number_format.symmetric:
        highs = np.maximum(-lows, highs)
        lows = -highs
    else:
        lows, highs = (grid.ravel() for grid in np.meshgrid(np.unique(lows), np.unique(highs)))
    squared_error, clipped = clipping(histogram, lows, highs)
    rounding = (
        ((highs - lows) / number_format.steps) ** 2 / 12 * (histogram.total - histogram.zeros - clipped)
    )
    best = np.argmin(squared_error + rounding)
    return max(histogram.low, float(lows[best])), min(histogram.high, float(highs[best]))


def entropy(histogram: Histogram, number_format: Format) -> Range:
    """The range whose quantized distribution diverges least (Kullback-Leibler) from the real one."""
    counts, centres = histogram.nonzero_counts.astype(np.float64), histogram.centres
    reach = max(-histogram.low, histogram.high)
    best, least = reach, np.inf
    for limit in reach * np.linspace(1, 1 / 16, 61):
        low, high = _within(histogram, limit)
        span = 2 * limit if number_format.symmetric else max(high, 0) - min(low, 0)
        step = span / number_format.steps
        inside = np.flatnonzero((centres >= low) & (centres <= high))
        if step <= histogram.width or not counts[inside].any():
            break  # finer than the histogram: every smaller range would look perfect
        kept = counts[inside]
        real = kept.copy()
        real[0] += counts[: inside[0]].sum()
        real[-1] += counts[inside[-1] + 1 :].sum()
        levels = np.rint(centres[inside] / step).astype(np.intp)
        levels -= levels[0]
        used = real > 0
        spread = np.bincount(levels, kept) / np.maximum(np.bincount(levels, used), 1)
        # A level that holds only clipped values would diverge without bound; half a count keeps it finite.
        p, q = real[used], np.maximum(spread[levels][used], 0.5)
        divergence = float(np.sum(p / p.sum() * np.log(p / p.sum() / (q / q.sum()))))
        if divergence < least:
            best, least = limit, divergence
    return _within(histogram, best)


METHODS: dict[str, Callable[[Histogram, Format], Range]] = {
    "minmax": minmax,
    "percentile": percentile,
    "mse": least_squares,
    "entropy": entropy,
}
METHOD_LABELS = {
    "minmax": "min-max",
    "percentile": f"{PERCENTILE}th percentile",
    "mse": "least squared error",
    "entropy": "entropy",
    "custom": "custom",
}


def clipping(histogram: Histogram, lows: Array, highs: Array) -> tuple[Array, Array]:
    """For each range, the squared error that clipping to it causes and the number of values clipped."""
    centres, counts = histogram.centres, histogram.nonzero_counts
    moments = np.pad(np.cumsum([counts, counts * centres, counts * centres**2], axis=1), ((0, 0), (1, 0)))
    below = moments[:, np.searchsorted(centres, lows)]
    above = moments[:, -1:] - moments[:, np.searchsorted(centres, highs, side="right")]
    error = sum(m[2] - 2 * limit * m[1] + limit**2 * m[0] for m, limit in ((below, lows), (above, highs)))
    return np.maximum(error, 0), below[0] + above[0]


def _within(histogram: Histogram, limit: float) -> Range:
    low, high = np.clip([histogram.low, histogram.high], -limit, limit)
    return float(low), float(high)
