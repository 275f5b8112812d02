"""The ranges that a tensor could be given, and what each would cost."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base.progress import SILENT, Progress
from quantscope.quant.numerics import ranges
from quantscope.quant.numerics.blocks import best_scales
from quantscope.quant.numerics.encoding import Encoding
from quantscope.quant.numerics.error import decibels
from quantscope.quant.numerics.formats import Format
from quantscope.quant.numerics.histogram import Histogram
from quantscope.quant.numerics.ranges import Range
from quantscope.quant.numerics.tiles import Layout
from quantscope.quant.numerics.values import real_tiles, values_key
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Tensor

_SEARCH_STEPS = 16


class Grid(NamedTuple):
    """A format, and which elements share a scale: everything about an encoding but its range."""

    format: Format
    axis: int | None = None
    block: int = 0


@dataclass(frozen=True)
class Candidate:
    method: str  # a key of ranges.METHOD_LABELS
    low: float  # over all channels
    high: float
    encoding: Encoding
    clipped: float  # the share of values beyond their channel's range
    sqnr_db: float
    is_estimate: bool  # worked out from the histogram, not from the values


class _Cost(NamedTuple):
    noise: Array  # for each channel
    signal: float
    clipped: int


def weight_limits(
    statistics: Statistics, tensor: Tensor, grid: Grid, choice: str | Range, progress: Progress = SILENT
) -> tuple[Array, Array]:
    """Each channel's range. A percentile, entropy or custom range caps the channels that reach beyond it."""
    low, high, _ = statistics.extent(tensor, grid.axis, grid.block)
    if choice == "minmax":
        return low, high
    if choice == "mse":
        search = partial(_search_blocks if grid.block else _search, statistics, tensor, grid, progress)
        key = "mse", values_key(tensor), tensor.shape, grid
        return statistics.remember(key, search, _scale_bytes(tensor, grid))
    if isinstance(choice, str):
        choice = _from_histogram(statistics, tensor, grid.format, choice, progress)
    if len(low) == 1:
        return np.array(choice[:1], np.float32), np.array(choice[1:], np.float32)
    reach = max(abs(choice[0]), abs(choice[1]))  # per-channel formats are symmetric
    return low.clip(-reach, reach), high.clip(-reach, reach)


def weight_candidate(
    statistics: Statistics, tensor: Tensor, grid: Grid, choice: str | Range, progress: Progress = SILENT
) -> Candidate:
    """One range, measured exactly."""

    def measure() -> Candidate:
        low, high = weight_limits(statistics, tensor, grid, choice, progress)
        encoding = grid.format.fit(low, high, grid.axis, grid.block)
        ((noise, signal, clipped),) = _costs(tensor, [encoding], progress)
        share, sqnr = clipped / max(1, tensor.stored_size), decibels(signal, float(noise.sum()))
        return Candidate(_method(choice), *_outer(grid.format, low, high), encoding, share, sqnr, False)

    return statistics.remember((Candidate, tensor, grid, choice), measure, _scale_bytes(tensor, grid))


def estimate_weight(statistics: Statistics, tensor: Tensor, grid: Grid, custom: Range) -> Candidate:
    """Quick enough to follow a drag, once `weight_candidate` has run for this tensor and grid."""
    return _estimate(
        statistics.histogram(tensor), grid, "custom", *weight_limits(statistics, tensor, grid, custom)
    )


def activation_candidate(histogram: Histogram, number_format: Format, choice: str | Range) -> Candidate:
    low, high = ranges.METHODS[choice](histogram, number_format) if isinstance(choice, str) else choice
    return _estimate(histogram, Grid(number_format), _method(choice), np.array([low]), np.array([high]))


def _scale_bytes(tensor: Tensor, grid: Grid) -> int:
    return 20 * Layout.of(tensor.shape, grid.axis, grid.block).channels


def _method(choice: str | Range) -> str:
    return choice if isinstance(choice, str) else "custom"


def _outer(number_format: Format, low: Array, high: Array) -> Range:
    least, greatest = min(float(low.min()), 0), max(float(high.max()), 0)
    return (min(least, -greatest), max(-least, greatest)) if number_format.symmetric else (least, greatest)


def _estimate(histogram: Histogram, grid: Grid, method: str, low: Array, high: Array) -> Candidate:
    encoding = grid.format.fit(low, high, grid.axis, grid.block)
    least, greatest = _outer(grid.format, low, high)
    (clipping,), (clipped,) = ranges.clipping(histogram, np.array([least]), np.array([greatest]))
    steps = encoding.scale[(low != 0) | (high != 0)].astype(np.float64)  # all zeros are exact
    rounding = (
        np.square(steps).sum() / max(1, len(steps)) / 12 * (histogram.total - histogram.zeros - clipped)
    )
    sqnr = decibels(float(histogram.nonzero_counts @ histogram.centres**2), float(clipping + rounding))
    return Candidate(method, least, greatest, encoding, float(clipped) / max(1, histogram.total), sqnr, True)


def _from_histogram(
    statistics: Statistics, tensor: Tensor, number_format: Format, method: str, progress: Progress
) -> Range:
    return statistics.remember(
        ("range", tensor, number_format, method),
        lambda: ranges.METHODS[method](statistics.histogram(tensor, progress), number_format),
    )


def _search(statistics: Statistics, tensor: Tensor, grid: Grid, progress: Progress) -> tuple[Array, Array]:
    """Tries many ranges on the real values, and keeps each channel's best."""
    low, high, _ = statistics.extent(tensor, grid.axis, grid.block)
    deepest = {2: 0.85, 4: 0.6}.get(grid.format.dtype.bits, 0.15)
    trials = [
        (low * kept, high * kept) for kept in np.linspace(1, 1 - deepest, _SEARCH_STEPS, dtype=np.float32)
    ]
    # The other methods find one range for the whole tensor, which adds little to a channel's own.
    for method in ranges.METHODS if grid.axis is None else ():
        found = _from_histogram(statistics, tensor, grid.format, method, progress)
        trials.append(weight_limits(statistics, tensor, grid, found))
    encodings = [grid.format.fit(*trial, grid.axis, grid.block) for trial in trials]
    best = np.argmin([cost.noise for cost in _costs(tensor, encodings, progress)], axis=0)
    chosen = np.array(trials)[best, :, np.arange(len(best))]
    return chosen[:, 0], chosen[:, 1]


def _search_blocks(_: Statistics, tensor: Tensor, grid: Grid, progress: Progress) -> tuple[Array, Array]:
    parts = []
    for _tile, values in real_tiles(tensor, Layout.of(tensor.shape, block=grid.block)):
        progress.check()
        parts.append(best_scales(np.ascontiguousarray(values[0].T), grid.format))
    scales = np.concatenate(parts)
    return scales * grid.format.lowest, scales * grid.format.highest


def _costs(tensor: Tensor, encodings: list[Encoding], progress: Progress) -> list[_Cost]:
    layout = encodings[0].layout(tensor.shape)
    noise, clipped, signal = np.zeros((len(encodings), layout.channels)), [0] * len(encodings), 0.0
    for tile, values in real_tiles(tensor, layout):
        progress.check()
        values = np.where(np.isfinite(values), values, 0)
        signal += float(np.square(values, dtype=np.float64).sum())
        for number, encoding in enumerate(encodings):
            error = np.abs(encoding.round_trip(values, tile.channels) - values)
            noise[number, tile.channels] += np.square(error, dtype=np.float64).sum(axis=(0, 2))
            # Rounding alone never moves a value by more than half a step.
            clipped[number] += int(np.count_nonzero(error > 0.501 * encoding.scale[tile.channels, None]))
    return [_Cost(channels, signal, count) for channels, count in zip(noise, clipped, strict=True)]
