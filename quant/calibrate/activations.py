"""The passes that watch activations. They run in the child."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from quantscope.quant.calibrate.layer import spread
from quantscope.quant.numerics.histogram import Histogram
from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.runtime.runner import Runner
from quantscope.quant.runtime.worker import tick
from quantscope.quant.samples.sample import Samples
from quantscope.schema.dtypes import Array

Place = tuple[int, int]  # subgraph and tensor index
Watched = Mapping[int, list[int]]  # tensor indices by subgraph
# Beyond this many values of one tensor, an even spread of them shapes the histogram just as well.
_MOST_COUNTED, _FEWEST_A_RUN = 2**19, 2**12
_RANGES = "Calibrating: ranges"


@dataclass
class Extremes:
    low: float = np.inf
    high: float = -np.inf
    nan: int = 0
    infinite: int = 0
    # These two leave out the samples that are held out for the verdict.
    seen: tuple[float, float] | None = None
    by_channel: tuple[Array, Array] | None = None  # the least and greatest at each index of the last axis


def watch(
    runnable: Runnable,
    samples: Samples,
    watched: Watched,
    activity: str,
    span: tuple[float, float] = (0, 1),
    xnnpack: bool = False,
) -> Iterator[tuple[Place, Array]]:
    """Each watched tensor's values, every time that its subgraph runs."""
    ways, outlines = runnable.ways_to_run(samples.is_stream), runnable.outlines
    into_calls = any(n in watched for outline in outlines for call in outline.calls for n in call.subgraphs)
    is_probe = not into_calls and all(
        set(watched[n]) <= {*outlines[n].inputs, *outlines[n].outputs} for n in watched
    )
    for lap, carries_state in enumerate(ways):
        runner = Runner(
            runnable,
            xnnpack=xnnpack,
            keep_tensors=not is_probe,
            carries_state=carries_state,
            loops=samples.loops,
        )
        for number, sample in enumerate(samples):
            tick(activity, span[0] + (span[1] - span[0]) * (lap + number / len(samples)) / len(ways))
            for frame in runner.trace(sample, into_calls):
                for index in watched.get(frame.subgraph, ()):
                    if (values := frame.tensor(index)).size:
                        yield (frame.subgraph, index), values


def find_extremes(
    runnable: Runnable,
    seen: Samples,
    held_out: Samples,
    watched: Watched,
    by_channel: set[Place],
    xnnpack: bool,
) -> dict[Place, Extremes]:
    found: dict[Place, Extremes] = {}
    share = len(seen) / (len(seen) + len(held_out))
    _widen(found, watch(runnable, seen, watched, _RANGES, (0, share), xnnpack), by_channel)
    for extremes in found.values():
        extremes.seen = extremes.low, extremes.high
    _widen(found, watch(runnable, held_out, watched, _RANGES, (share, 1), xnnpack), set())
    return found


def _widen(
    found: dict[Place, Extremes], watching: Iterator[tuple[Place, Array]], by_channel: set[Place]
) -> None:
    for place, values in watching:
        extremes = found.get(place) or found.setdefault(place, Extremes())
        lows, highs = _by_channel(values) if place in by_channel else (values, values)
        low, high = float(lows.min()), float(highs.max())
        if not np.isfinite(low - high):
            extremes.nan += int(np.isnan(values).sum())
            extremes.infinite += int(np.isinf(values).sum())
            finite = values[np.isfinite(values)]
            low, high = float(finite.min(initial=np.inf)), float(finite.max(initial=-np.inf))
        extremes.low, extremes.high = min(extremes.low, low), max(extremes.high, high)
        if place in by_channel:
            earlier = extremes.by_channel or (lows, highs)
            extremes.by_channel = np.fmin(earlier[0], lows), np.fmax(earlier[1], highs)


def _by_channel(values: Array) -> tuple[Array, Array]:
    """The first axes are reduced apart from the last but one, since numpy is slow over short rows."""
    rows = values.reshape(-1, *values.shape[-2:]) if values.ndim > 1 else values[None, None]
    return rows.min(axis=0).min(axis=0), rows.max(axis=0).max(axis=0)


def count_values(
    runnable: Runnable,
    samples: Samples,
    empty: Mapping[Place, Histogram],
    factors: Mapping[Place, Array],
    xnnpack: bool,
) -> dict[Place, Histogram]:
    """Fills the histograms. `factors` scale a tensor's channels first."""
    histograms, most = dict(empty), max(_FEWEST_A_RUN, _MOST_COUNTED // len(samples))
    watched: dict[int, list[int]] = {}
    for subgraph, index in empty:
        watched.setdefault(subgraph, []).append(index)
    watching = watch(runnable, samples, watched, "Calibrating: histograms", xnnpack=xnnpack)
    for turn, (place, values) in enumerate(watching):
        if values.size > most and values.ndim > 1:
            rows = values.reshape(-1, values.shape[-1])  # whole rows, so that no channel is favoured
            values = rows[spread(len(rows), max(1, most // rows.shape[1]), turn)]
        histograms[place] = histograms[place].including(
            values * factors[place] if place in factors else values
        )
    return histograms
