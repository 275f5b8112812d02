"""The passes that watch activations. They run in the child."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from quantscope.quant.numerics.histogram import Histogram
from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.runtime.runner import Runner
from quantscope.quant.runtime.worker import tick
from quantscope.quant.samples.sample import Samples
from quantscope.schema.dtypes import Array

Place = tuple[int, int]  # subgraph and tensor index
Watched = Mapping[int, list[int]]  # tensor indices by subgraph
# Beyond this many values of one tensor in one run, an even spread of them shapes the histogram just as well.
_MOST_COUNTED = 2**16


@dataclass
class Extremes:
    low: float = np.inf
    high: float = -np.inf
    nan: int = 0
    infinite: int = 0
    by_channel: tuple[Array, Array] | None = None  # the least and greatest at each index of the last axis


def watch(
    runnable: Runnable, samples: Samples, watched: Watched, activity: str
) -> Iterator[tuple[Place, Array]]:
    """Each watched tensor's values, every time that its subgraph runs."""
    ways = runnable.ways_to_run
    for lap, carries_state in enumerate(ways):
        runner = Runner(runnable, xnnpack=False, keep_tensors=True, carries_state=carries_state)
        for number, sample in enumerate(samples):
            tick(activity, (lap + number / len(samples)) / len(ways))
            for frame in runner.trace(sample.entry, sample.inputs):
                for index in watched.get(frame.subgraph, ()):
                    if (values := frame.tensor(index)).size:
                        yield (frame.subgraph, index), values


def find_extremes(
    runnable: Runnable, samples: Samples, watched: Watched, by_channel: set[Place]
) -> dict[Place, Extremes]:
    found: dict[Place, Extremes] = {}
    for place, values in watch(runnable, samples, watched, "Calibrating: ranges"):
        extremes = found.get(place) or found.setdefault(place, Extremes())
        low, high = float(values.min()), float(values.max())
        if not np.isfinite(low - high):
            extremes.nan += int(np.isnan(values).sum())
            extremes.infinite += int(np.isinf(values).sum())
            finite = values[np.isfinite(values)]
            low, high = float(finite.min(initial=np.inf)), float(finite.max(initial=-np.inf))
        extremes.low, extremes.high = min(extremes.low, low), max(extremes.high, high)
        if place in by_channel:
            rows = values.reshape(-1, values.shape[-1])
            lows, highs = extremes.by_channel or (rows[0], rows[0])
            extremes.by_channel = (np.fmin(lows, rows.min(axis=0)), np.fmax(highs, rows.max(axis=0)))
    return found


def count_values(
    runnable: Runnable, samples: Samples, empty: Mapping[Place, Histogram], factors: Mapping[Place, Array]
) -> dict[Place, Histogram]:
    """Fills the histograms. `factors` scale a tensor's channels first."""
    histograms = dict(empty)
    watched: dict[int, list[int]] = {}
    for subgraph, index in empty:
        watched.setdefault(subgraph, []).append(index)
    for place, values in watch(runnable, samples, watched, "Calibrating: histograms"):
        if values.size > _MOST_COUNTED and values.ndim > 1:
            rows = values.reshape(-1, values.shape[-1])  # whole rows, so that no channel is favoured
            values = rows[:: values.size // _MOST_COUNTED | 1]
        histograms[place] = histograms[place].including(
            values * factors[place] if place in factors else values
        )
    return histograms
