"""In the child: runs two models over the same samples, and times them on the way."""

import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby, islice
from typing import NamedTuple

from quantscope.quant.comparison.ports import Pair
from quantscope.quant.runtime.runner import Runner
from quantscope.quant.runtime.worker import tick
from quantscope.quant.samples.sample import Sample, Samples
from quantscope.schema.dtypes import Array

_BATCH_SAMPLES = 128
_BATCH_BYTES = 2**22
_BATCH_SECONDS = 0.25
_TIMINGS = 50
_EXTRA_TIMING_SECONDS = 0.3
_WORTH_A_THREAD_SECONDS = 1e-4  # below this, handing the GIL back and forth costs more than it saves


class Run(NamedTuple):
    sample: Sample
    before: list[Array]
    after: list[Array]


class PairRunner:
    """The first samples of each entry are timed, with the models taking turns so that whatever else the
    machine does weighs on both alike. The rest run in batches, one model on each of two cores.
    """

    def __init__(self, pair: Pair, xnnpack: bool) -> None:
        self._pair = pair
        self._first = Runner(pair.original, xnnpack=xnnpack)
        self._second = Runner(pair.quantized, xnnpack=xnnpack)
        self._timings: dict[int, list[tuple[float, float]]] = {}
        self._latest: dict[int, Sample] = {}

    def batches(self, samples: Samples) -> Iterator[list[Run]]:
        """Runs of one entry with outputs of one shape: for a small model, numpy costs more than the run."""
        waiting = (sample for sample in samples if sample.entry in self._pair.shared)
        done, room = 0, 1
        with ThreadPoolExecutor(1) as helper:
            while batch := list(islice(waiting, room)):
                started = time.monotonic()
                runs = self._run(batch, helper)
                taken = max(time.monotonic() - started, 1e-6)
                size = sum(values.nbytes for values in (*batch[0].inputs, *runs[0].before))
                fitting = min(_BATCH_BYTES // max(size, 1), int(_BATCH_SECONDS * len(batch) / taken))
                done += len(batch)
                room = max(1, min(fitting, _TIMINGS if done < _TIMINGS else _BATCH_SAMPLES))
                tick("Comparing outputs", done / len(samples))
                runs.sort(key=lambda run: run.sample.entry)
                yield from (list(group) for _, group in groupby(runs, _form))

    def median_seconds(self) -> dict[int, tuple[float, float]]:
        """For each entry that ran. With few samples, the last one is run again."""
        medians = {}
        for entry, timings in self._timings.items():
            deadline = time.monotonic() + _EXTRA_TIMING_SECONDS
            while len(timings) < _TIMINGS and (len(timings) < 2 or time.monotonic() < deadline):
                self._timed(self._latest[entry])
            ours, theirs = (sorted(side) for side in zip(*timings[1:], strict=True))  # the first warms up
            medians[entry] = ours[len(ours) // 2], theirs[len(theirs) // 2]
        return medians

    def _run(self, batch: Sequence[Sample], helper: ThreadPoolExecutor) -> list[Run]:
        timings = [self._timings.get(entry, []) for entry in {sample.entry for sample in batch}]
        if min(map(len, timings)) < _TIMINGS:
            return list(map(self._timed, batch))

        def run_second() -> list[list[Array]]:
            return [self._second.run(s.entry, self._pair.fed(s.entry, s.inputs)) for s in batch]

        apart = (os.cpu_count() or 1) > 1 and min(timings[0][-1]) > _WORTH_A_THREAD_SECONDS
        second = helper.submit(run_second).result if apart else run_second
        before = [self._first.run(sample.entry, sample.inputs) for sample in batch]
        return list(map(Run, batch, before, second()))

    def _timed(self, sample: Sample) -> Run:
        entry = sample.entry
        before = self._first.run(entry, sample.inputs)
        after = self._second.run(entry, self._pair.fed(entry, sample.inputs))
        self._timings.setdefault(entry, []).append((self._first.seconds, self._second.seconds))
        self._latest[entry] = sample
        return Run(sample, before, after)


def _form(run: Run) -> list[object]:
    return [run.sample.entry, *[values.shape for values in run.before + run.after]]
