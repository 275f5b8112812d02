"""In the child: watches one activation in the original, and its partner in the quantized model."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from quantscope.quant.analysis.kept_channels import spread
from quantscope.quant.comparison.ports import Pair
from quantscope.quant.runtime.runner import Runner
from quantscope.quant.runtime.worker import tick
from quantscope.quant.samples.sample import Sample, Samples
from quantscope.quant.samples.seeking import with_lead_in
from quantscope.schema.dtypes import Array

Place = tuple[int, int]  # subgraph and tensor index
_MOST_VALUES = 2**24  # over the passes of a loop; one pass is always kept


@dataclass(frozen=True, slots=True)
class ActivationJob:
    pair: Pair
    ours: Place
    theirs: Place | None  # None if the quantized model is not to be run
    samples: Samples | None
    shared: Array | None  # the channels that are left there, if it is pruned


class Values(NamedTuple):
    """Real values. If its subgraph ran more than once, the passes lie along a new first axis."""

    before: Array
    after: Array | None  # None also if the quantized model went another way
    passes: int


class ChannelTotals(NamedTuple):
    axis: int
    low: Array
    high: Array
    signal: Array
    noise: Array | None
    samples: int


def read_activation(job: ActivationJob, sample: Sample) -> Values | None:
    """None if the sample does not reach it."""
    return _Watcher(job).read(with_lead_in(sample, job.samples))


def measure_channels(job: ActivationJob, axis_from_end: int, most: int) -> ChannelTotals | None:
    """Over the first `most` samples that reach it with as many channels as the first one has."""
    total: ChannelTotals | None = None
    for number, values in enumerate(islice(_Watcher(job).read_all(), most)):
        tick("Measuring the channels", number / most)
        part = _channel_totals(values, axis_from_end)
        if total is None:
            total = part
        elif len(part.low) == len(total.low):
            noise = None if total.noise is None or part.noise is None else total.noise + part.noise
            low, high = np.minimum(total.low, part.low), np.maximum(total.high, part.high)
            total = ChannelTotals(total.axis, low, high, total.signal + part.signal, noise, total.samples + 1)
    if total is not None:
        never_finite = total.low > total.high
        total.low[never_finite] = total.high[never_finite] = 0
    return total


class _Watcher:
    def __init__(self, job: ActivationJob) -> None:
        self._job = job
        loops = job.samples.loops if job.samples else None
        self._runners = [
            Runner(runnable, xnnpack=runnable.needs_xnnpack, keep_tensors=True, loops=loops)
            for runnable in (job.pair.original, job.pair.quantized)[: 2 if job.theirs else 1]
        ]

    def read(self, sample: Sample) -> Values | None:
        job = self._job
        ours = _passes(self._runners[0], sample, job.ours)
        # It runs in any case, so that the two stay in step through a stream.
        theirs = _passes(self._runners[1], job.pair.fed(sample), job.theirs) if job.theirs else []
        if not ours:
            return None
        if (shared := job.shared) is not None and len(ours) == len(theirs):
            # A channel that nothing needs has no error.
            theirs = [np.where(shared, spread(b, shared, 0), a) for a, b in zip(ours, theirs, strict=True)]
        before = np.stack(ours) if len(ours) > 1 else ours[0]
        is_alike = [values.size for values in ours] == [values.size for values in theirs]
        return Values(before, np.stack(theirs).reshape(before.shape) if is_alike else None, len(ours))

    def read_all(self) -> Iterator[Values]:
        return filter(None, map(self.read, self._job.samples or ()))


def _passes(runner: Runner, sample: Sample, place: Place) -> list[Array]:
    """Those that have the shape of the first."""
    found: list[Array] = []
    for frame in runner.trace(sample):
        if frame.subgraph != place[0] or not (values := frame.tensor(place[1])).size:
            continue
        if not found or values.shape == found[0].shape:
            found.append(values)
        # An entry runs once, so there is no need to replay what it calls.
        if not frame.path or (len(found) + 1) * found[0].size > _MOST_VALUES:
            break
    return found


def _channel_totals(values: Values, axis_from_end: int) -> ChannelTotals:
    rank = max(1, values.before.ndim - (values.passes > 1))
    back = min(axis_from_end, rank)

    def in_columns(array: Array) -> Array:
        moved = np.moveaxis(np.atleast_1d(array), -back, -1)
        return moved.reshape(-1, moved.shape[-1]).astype(np.float64)

    before, noise = in_columns(values.before), None
    finite = np.isfinite(before)
    if values.after is not None:
        with np.errstate(invalid="ignore"):
            wrong = in_columns(values.after) - before
        noise = np.square(wrong).sum(axis=0, where=np.isfinite(wrong))
    low, high = before.min(0, where=finite, initial=np.inf), before.max(0, where=finite, initial=-np.inf)
    return ChannelTotals(rank - back, low, high, np.square(before).sum(axis=0, where=finite), noise, 1)
