"""Bins for plotting that respect quantization steps, so that rounded values do not look like a comb."""

import math
from dataclasses import replace

import numpy as np

from quantscope.quant.numerics.histogram import Histogram
from quantscope.schema.dtypes import Array

_FEWEST_BINS, _MOST_BINS = 32, 128
_LEAST_SPREAD = 1e-3  # of a bin; a narrower step counts as this wide, which keeps the sums precise
_AT_ONCE = 2**13
_SWAMPING_RATIO, _SWAMPING_COUNT = 6, 30


def step_bins(low: float, high: float, count: int, step: float = 0, *, splits: bool = True) -> Histogram:
    """Empty bins for `count` values, each a whole number of steps wide, with edges halfway between levels.

    A step that is wider than a bin should be is cut into equal parts, if it `splits`.
    """
    if high <= low:
        return Histogram.empty(low, high, 1)
    # Few values in many bins would look like noise.
    width = (high - low) / min(_MOST_BINS, max(_FEWEST_BINS, math.sqrt(2 * count)))
    step = step if 0 < step < math.inf else width
    if splits and step > 2 * width:
        step /= round(step / width) | 1  # an odd number, so that each level is in the middle of a bin
    steps = max(1, round(width / step))
    width, origin = steps * step, -((steps - 1) // 2 + 0.5) * step
    first, last = math.floor((low - origin) / width), math.floor((high - origin) / width) + 1
    return Histogram.empty(origin + first * width, origin + last * width, last - first)


def rebinned(fine: Histogram, bins: Histogram) -> Histogram:
    """The values of each fine bin are taken to be spread evenly across it, apart from the zeros."""
    if fine.high <= fine.low:
        counts = bins.including(np.array([fine.low])).counts * float(fine.total)
    else:
        below = np.interp(bins.edges, fine.edges, np.append(0, np.cumsum(fine.nonzero_counts)))
        counts = np.diff(below) + fine.zeros * bins.including(np.zeros(1)).counts
    return replace(fine, low=bins.low, high=bins.high, counts=counts)


def spread_counts(bins: Histogram, starts: Array, stops: Array, weights: Array | None = None) -> Array:
    """Counts of values that each lie evenly from their start to their stop. Any beyond go to the end bins."""
    count, edges = len(bins.counts), np.arange(1, len(bins.counts) + 2)
    below = np.zeros(count + 1)
    # Short stretches stay in the processor's cache through the many passes.
    for part in (slice(start, start + _AT_ONCE) for start in range(0, len(starts), _AT_ONCE)):
        first, last = (np.subtract(ends[part], bins.low, dtype=np.float64) for ends in (starts, stops))
        for places in (first, last):
            places *= 1 / (bins.width or math.inf)
            places.clip(0, count - _LEAST_SPREAD, out=places)
        np.maximum(last, first + _LEAST_SPREAD, out=last)
        # The count below an edge is a sum of ramps, which rise from one end and level off at the other.
        slopes = (1 if weights is None else weights[part]) / (last - first)
        for sign, places in ((1, first), (-1, last)):
            bin_of = places.astype(np.intp)
            rising = np.bincount(bin_of, slopes, count + 1).cumsum()
            below += sign * (edges * rising - np.bincount(bin_of, slopes * places, count + 1).cumsum())
    counts = np.diff(below[:count], prepend=0)
    return np.where(counts > _LEAST_SPREAD, counts, 0)


def is_swamped(histogram: Histogram) -> bool:
    """Whether a few bins are so tall that a linear axis would flatten all the others."""
    counts = np.sort(histogram.counts[histogram.counts > 0])[::-1]
    if len(counts) < 2 or counts[0] < _SWAMPING_COUNT:
        return False
    typical = counts[min(len(counts) - 1, max(1, len(histogram.counts) // 16))]
    return bool(counts[0] > _SWAMPING_RATIO * typical)
