"""What plots show of a tensor: its values before and after an encoding, by bin, by channel and one by one."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base.progress import SILENT, Progress
from quantscope.quant.numerics.encoding import Encoding, stored_encoding
from quantscope.quant.numerics.error import decibels
from quantscope.quant.numerics.histogram import Histogram
from quantscope.quant.numerics.tiles import Layout
from quantscope.quant.numerics.values import real_tiles, real_values, stored_values
from quantscope.quant.operators.table import weight_axis
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Tensor
from quantscope.schema.sources import Source, read_elements

_MOST_BARS = 512
_FEWEST_BINS, _MOST_BINS = 32, 128


class Stored(NamedTuple):
    """Real values, and how they will be stored."""

    values: Tensor
    encoding: Encoding | None = None  # None: as they are
    codes: Source | None = None  # if not rounded to nearest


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
    before: Histogram
    mean: float
    deviation: float
    after: Histogram | None = None
    error: Histogram | None = None  # after minus before
    sqnr_db: float | None = None
    largest_error: float = 0.0
    channels: Channels | None = None
    is_estimate: bool = False  # worked out from a histogram, not from the values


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


def weight_distribution(
    statistics: Statistics, stored: Stored, axis: int | None, progress: Progress = SILENT
) -> Distribution:
    tensor, encoding, _ = stored
    fine = statistics.histogram(tensor, progress)
    before = _for_plotting(fine)
    layout = Layout.of(tensor.shape, axis) if axis is not None else Layout(1, tensor.stored_size)
    signal, noise = np.zeros(layout.channels), np.zeros(layout.channels)
    after, total, largest = Histogram.empty(before.low, before.high, len(before.counts)), 0.0, 0.0
    for tile, values in real_tiles(tensor, layout):
        progress.check()
        finite = np.isfinite(values)
        values = np.where(finite, values, 0).astype(np.float64)
        total += float(values.sum())
        signal[tile.channels] += np.square(values).sum(axis=(0, 2))
        if encoding:
            found = _after(stored, tile.start, tile.stop)[1].reshape(tile.shape)
            after = after.including(found[finite])
            wrong = np.where(finite, found, 0) - values
            noise[tile.channels] += np.square(wrong).sum(axis=(0, 2))
            largest = max(largest, float(np.abs(wrong).max()))
    count = max(1, fine.total)
    mean = total / count
    deviation = math.sqrt(max(0, signal.sum() / count - mean**2))
    channels = None if axis is None else _channels(statistics, stored, axis, signal, noise)
    if not encoding:
        return Distribution(before, mean, deviation, channels=channels)
    sqnr = decibels(float(signal.sum()), float(noise.sum()))
    return Distribution(before, mean, deviation, after, None, sqnr, largest, channels)


def with_errors(distribution: Distribution, stored: Stored, progress: Progress = SILENT) -> Distribution:
    """Adds the error's histogram: a second pass, since its bins depend on the largest error."""
    if not stored.encoding:
        return distribution
    reach = distribution.largest_error
    error = Histogram.empty(-reach, reach, len(distribution.before.counts))
    for tile, values in real_tiles(stored.values):
        progress.check()
        finite = np.isfinite(values := values.ravel())
        error = error.including(_after(stored, tile.start, tile.stop)[1][finite] - values[finite])
    return replace(distribution, error=error)


def activation_distribution(histogram: Histogram, encoding: Encoding | None) -> Distribution:
    """Each bin stands for values spread evenly across it, apart from the zeros, which are exact."""
    spread = (np.arange(16) + 0.5) / 16 * histogram.width
    values = np.append(histogram.edges[:-1, None] + spread, 0).astype(np.float32)
    weights = np.append(np.repeat(histogram.nonzero_counts / len(spread), len(spread)), histogram.zeros)
    values, weights, count = values[weights > 0], weights[weights > 0], max(1, histogram.total)
    mean, signal = float(weights @ values) / count, float(weights @ np.square(values, dtype=np.float64))
    before = _for_plotting(histogram)
    plain = Distribution(before, mean, math.sqrt(max(0, signal / count - mean**2)), is_estimate=True)
    if not encoding or not len(values):
        return plain
    found = encoding.round_trip(values[None], slice(0, 1))[0]
    wrong = found.astype(np.float64) - values
    largest, bins = float(np.abs(wrong).max()), len(before.counts)
    return replace(
        plain,
        after=_weighted(found, weights, before.low, before.high, bins),
        error=_weighted(wrong, weights, -largest, largest, bins),
        sqnr_db=decibels(signal, float(weights @ wrong**2)),
        largest_error=largest,
    )


def value_columns(tensor: Tensor, stored: Stored, start: int, stop: int) -> dict[str, Array]:
    """Flat elements `start` to `stop`, by column title. `tensor` is what the file holds."""
    real, own = real_values(stored.values, start, stop), stored_encoding(tensor)
    columns = {"Value": real}
    if stored.values is tensor and not own.is_quantized:
        columns["Value"] = stored_values(tensor, start, stop)  # a large integer does not survive float32
    if stored.encoding:
        codes, after = _after(stored, start, stop)
        with np.errstate(invalid="ignore"):
            columns |= {"After": after, "Error": after - real}
        if stored.encoding.is_quantized:
            columns |= _parameters(codes, stored.encoding, stored.values.shape, start)
    elif own.is_quantized and not tensor.sparsity:
        columns |= _parameters(stored_values(tensor, start, stop), own, tensor.shape, start)
    return columns


def _parameters(codes: Array, encoding: Encoding, shape: tuple[int, ...], start: int) -> dict[str, Array]:
    channels, run = encoding.layout(shape)
    channel = np.arange(start, start + len(codes)) // run % channels
    return {"Code": codes, "Scale": encoding.scale[channel], "Zero point": encoding.zero_point[channel]}


def _after(stored: Stored, start: int, stop: int) -> tuple[Array, Array]:
    """Flat codes, and the real values that they stand for."""
    tensor, encoding, given = stored
    assert encoding is not None
    codes, values = [], []
    for tile, real in real_tiles(tensor, encoding.layout(tensor.shape), start, stop):
        if given:
            coded = read_elements(given, encoding.dtype, tile.start, tile.stop).reshape(tile.shape)
        else:
            coded = encoding.encode(real, tile.channels)
        codes.append(coded.ravel())
        values.append(encoding.decode(coded, tile.channels).ravel())
    return np.concatenate(codes), np.concatenate(values)


def _for_plotting(histogram: Histogram) -> Histogram:
    """Few values in many bins would look like noise."""
    bins = len(histogram.counts)
    wanted = min(_MOST_BINS, max(_FEWEST_BINS, 2 * math.sqrt(histogram.total)))
    while bins > wanted and bins % 2 == 0:
        bins //= 2
    return histogram.coarser(bins)


def _weighted(values: Array, weights: Array, low: float, high: float, bins: int) -> Histogram:
    places = (values.astype(np.float64) - low) / ((high - low) or math.inf) * bins
    counts = np.bincount(places.clip(0, bins - 1).astype(np.intp), weights, bins)
    return Histogram(low, high, np.rint(counts).astype(np.int64))


def _channels(statistics: Statistics, stored: Stored, axis: int, signal: Array, noise: Array) -> Channels:
    low, high, _ = statistics.extent(stored.values, axis)
    total = len(low)
    group = -(-total // _MOST_BARS)
    starts = np.arange(0, total, group)
    encoding, limits, sqnr = stored.encoding or stored_encoding(stored.values), None, None
    if encoding.is_quantized and (len(encoding.scale) == 1 or len(encoding.scale) % total == 0):
        with np.errstate(over="ignore"):
            least, greatest = (
                np.resize(end, max(total, len(end))).reshape(total, -1) for end in encoding.limits
            )
        limits = np.minimum.reduceat(least.min(1), starts), np.maximum.reduceat(greatest.max(1), starts)
    if stored.encoding:
        energies = zip(np.add.reduceat(signal, starts), np.add.reduceat(noise, starts), strict=True)
        sqnr = np.array([decibels(*pair) for pair in energies])
    low, high = np.minimum.reduceat(low, starts), np.maximum.reduceat(high, starts)
    return Channels(axis, total, group, low, high, limits, sqnr)
