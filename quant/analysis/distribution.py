"""What plots show of a tensor: its values before and after an encoding, by bin and by channel."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from quantscope.quant.analysis.bins import rebinned, spread_counts, step_bins
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.analysis.stored import Stored
from quantscope.quant.base.progress import SILENT, Progress
from quantscope.quant.numerics.encoding import Encoding, stored_encoding
from quantscope.quant.numerics.error import decibels
from quantscope.quant.numerics.histogram import Histogram
from quantscope.quant.numerics.ranges import Range
from quantscope.quant.numerics.tiles import Layout
from quantscope.quant.numerics.values import real_tiles
from quantscope.quant.operators.table import weight_axis
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Tensor

_MOST_BARS = 512


class Channels(NamedTuple):
    """A bar for each channel or, if they are many, for each run of `group` channels."""

    axis: int
    total: int
    group: int
    low: Array
    high: Array
    limits: tuple[Array, Array] | None  # of what the encoding can hold
    sqnr_db: Array | None


@dataclass(frozen=True, eq=False)
class Distribution:
    before: Histogram  # its bins reach a little beyond the values
    extent: Range  # of the finite values
    count: int  # of those
    mean: float
    deviation: float
    after: Histogram | None = None  # in the same bins; a value that was rounded is spread over its step
    error: Histogram | None = None  # after minus before
    sqnr_db: float | None = None
    largest_error: float = 0.0
    channels: Channels | None = None
    is_estimate: bool = False  # worked out from a histogram, not from the values
    step: float = 0.0  # between levels, if all values share one


def channel_axis(tensor: Tensor, encoding: Encoding | None) -> int | None:
    """The axis that has a scale for each index, or else the one that could."""
    if not tensor.shape or tensor.sparsity:
        return None
    for known in (encoding, stored_encoding(tensor)):
        if known and known.axis is not None:
            return known.axis
    readers = tensor.consumers
    if len(readers) == 1 and readers[0].kind == "DEQUANTIZE" and readers[0].outputs:
        readers = readers[0].outputs[0].consumers
    axis = weight_axis(readers[0], len(tensor.shape)) if readers else 0
    return axis if axis < len(tensor.shape) else 0


def value_distribution(
    statistics: Statistics, stored: Stored, axis: int | None, progress: Progress = SILENT
) -> Distribution:
    """Of a weight, or of one sample's activation."""
    tensor, own = stored.values, stored_encoding(stored.values)
    fine = statistics.histogram(tensor, progress)
    reach = _widened(fine, stored.encoding)
    if stored.measured:
        low, high, _ = statistics.extent(stored.measured)
        reach = min(fine.low, float(low[0])), max(fine.high, float(high[0]))
    # Values that already lie on levels would leave the parts of a split step empty.
    step = _step(own) or _step(stored.encoding) or float(tensor.dtype.label.startswith(("int", "uint")))
    is_continuous = "float" in tensor.dtype.label
    step = step if is_continuous or len(own.scale) <= 1 else 0
    bins = step_bins(*reach, fine.total, step, splits=is_continuous)
    layout = Layout.of(tensor.shape, axis) if axis is not None else Layout(1, tensor.stored_size)
    signal, noise = np.zeros(layout.channels), np.zeros(layout.channels)
    counts, total, largest = np.zeros(len(bins.counts)), 0.0, 0.0
    for tile, real in real_tiles(tensor, layout):
        progress.check()
        finite = np.isfinite(real)
        values = _where(finite, real).astype(np.float64)
        total += float(values.sum())
        signal[tile.channels] += _energies(values)
        if stored.changes:
            found = stored.after(tile.start, tile.stop).reshape(tile.shape)
            finite &= np.isfinite(found)
            kept = slice(None) if finite.all() else finite.ravel()
            steps = stored.steps(tile.start, tile.stop)
            counts += _rounded_counts(bins, reach, real.ravel()[kept], found.ravel()[kept], steps[kept])
            wrong = _where(finite, found - values)
            noise[tile.channels] += _energies(wrong)
            largest = max(largest, float(wrong.max()), -float(wrong.min()))
    plain = _plain(fine, bins, total, float(signal.sum()), step)
    if axis is not None:
        low, high, _ = statistics.extent(tensor, axis)
        energies = (signal, noise) if stored.changes else None
        plain = replace(plain, channels=grouped_channels(axis, low, high, stored.encoding or own, energies))
    if not stored.changes:
        return plain
    sqnr = decibels(float(signal.sum()), float(noise.sum()))
    return replace(plain, after=replace(bins, counts=counts), sqnr_db=sqnr, largest_error=largest)


def with_errors(distribution: Distribution, stored: Stored, progress: Progress = SILENT) -> Distribution:
    """Adds the error's histogram: a second pass, since its bins depend on the largest error."""
    if not stored.changes:
        return distribution
    error = step_bins(-distribution.largest_error, distribution.largest_error, distribution.count)
    for tile, values in real_tiles(stored.values):
        progress.check()
        finite = np.isfinite(values := values.ravel())
        error = error.including(
            stored.after(tile.start, tile.stop)[finite] - values[finite].astype(np.float64)
        )
    return replace(distribution, error=error)


def activation_distribution(histogram: Histogram, encoding: Encoding | None) -> Distribution:
    """Each bin stands for values spread evenly across it, apart from the zeros, which are exact."""
    spread = (np.arange(16) + 0.5) / 16 * histogram.width
    values = np.append(histogram.edges[:-1, None] + spread, 0).astype(np.float32)
    weights = np.append(np.repeat(histogram.nonzero_counts / len(spread), len(spread)), histogram.zeros)
    values, weights = values[weights > 0], weights[weights > 0]
    signal, step = float(weights @ np.square(values, dtype=np.float64)), _step(encoding)
    reach = _widened(histogram, encoding)
    bins = step_bins(*reach, histogram.total, step)
    plain = replace(_plain(histogram, bins, float(weights @ values), signal, step), is_estimate=True)
    if not encoding or not len(values):
        return plain
    found = encoding.round_trip(values[None], slice(0, 1))[0]
    wrong = found.astype(np.float64) - values
    largest = float(np.abs(wrong).max())
    error = step_bins(-largest, largest, histogram.total)
    return replace(
        plain,
        after=replace(bins, counts=_rounded_counts(bins, reach, values, found, step, weights)),
        error=replace(error, counts=spread_counts(error, wrong, wrong, weights)),
        sqnr_db=decibels(signal, float(weights @ wrong**2)),
        largest_error=largest,
    )


def grouped_channels(
    axis: int, low: Array, high: Array, encoding: Encoding | None, energies: tuple[Array, Array] | None
) -> Channels:
    """From each channel's extremes, and the energies of its signal and its noise."""
    total = len(low)
    group = -(-total // _MOST_BARS)
    starts = np.arange(0, total, group)
    limits, sqnr = None, None
    if encoding and encoding.is_quantized and (len(encoding.scale) == 1 or len(encoding.scale) % total == 0):
        with np.errstate(over="ignore"):
            least, greatest = (
                np.resize(end, max(total, len(end))).reshape(total, -1) for end in encoding.limits
            )
        limits = np.minimum.reduceat(least.min(1), starts), np.maximum.reduceat(greatest.max(1), starts)
    if energies:
        signal, noise = (np.add.reduceat(energy, starts) for energy in energies)
        sqnr = np.array([decibels(*pair) for pair in zip(signal, noise, strict=True)])
    low, high = np.minimum.reduceat(low, starts), np.maximum.reduceat(high, starts)
    return Channels(axis, total, group, low, high, limits, sqnr)


def _where(finite: Array, values: Array) -> Array:
    return values if finite.all() else np.where(finite, values, 0)


def _energies(tile: Array) -> Array:
    energies: Array = np.einsum("ijk,ijk->j", tile, tile)
    return energies


def _plain(fine: Histogram, bins: Histogram, total: float, energy: float, step: float) -> Distribution:
    mean = total / max(1, fine.total)
    deviation = math.sqrt(max(0, energy / max(1, fine.total) - mean**2))
    return Distribution(rebinned(fine, bins), (fine.low, fine.high), fine.total, mean, deviation, step=step)


def _step(encoding: Encoding | None) -> float:
    return float(encoding.scale[0]) if encoding and len(encoding.scale) == 1 else 0.0


def _widened(values: Histogram, encoding: Encoding | None) -> Range:
    """The values' extent, with the levels that its ends are rounded or clipped to."""
    ends = np.array([values.low, values.high], np.float32)
    if encoding and _step(encoding):
        with np.errstate(over="ignore"):
            ends = np.append(ends, encoding.round_trip(ends[None]))
    ends = ends[np.isfinite(ends)]
    return float(ends.min()), float(ends.max())


def _rounded_counts(
    bins: Histogram,
    reach: Range,
    before: Array,
    after: Array,
    steps: Array | float,
    weights: Array | None = None,
) -> Array:
    """A rounded value stands for its whole step. One that is stored exactly, as zero is, stays a point."""
    half = (after != before) * np.divide(steps, 2, dtype=np.float32)
    with np.errstate(over="ignore"):
        return spread_counts(bins, (after - half).clip(*reach), (after + half).clip(*reach), weights)
