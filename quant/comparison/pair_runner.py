"""In the child: runs two models over the same samples, and times them on the way."""

import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from quantscope.quant.comparison.ports import Pair
from quantscope.quant.metrics.scorer import Run
from quantscope.quant.runtime.latency import Latency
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


class PairRunner:
    """The first samples of each entry are timed, with the models taking turns so that whatever else the
    machine does weighs on both alike. The rest run in batches, one model on each of two cores.
    """

    def __init__(self, pair: Pair, samples: Samples, xnnpack: bool, carries_state: bool) -> None:
        self._pair, self._samples = pair, samples
        self._first, self._second = (
            Runner(runnable, xnnpack=xnnpack, carries_state=carries_state, loops=samples.loops)
            for runnable in (pair.original, pair.quantized)
        )
        self._timings: dict[int, list[tuple[float, float]]] = {}
        self._latest: dict[int, Sample] = {}

    def batches(self, most: int | None, activity: str) -> Iterator[list[Run]]:
        """`most` limits the samples for each entry."""
        total = min(len(self._samples), (most or len(self._samples)) * len(self._pair.shared))
        waiting = islice((sample for sample in self._samples if sample.entry in self._pair.shared), total)
        done, room = 0, 1
        with ThreadPoolExecutor(1) as helper:
            while batch := list(islice(waiting, room)):
                started = time.perf_counter()
                runs = self._run(batch, helper)
                taken = max(time.perf_counter() - started, 1e-6)
                size = sum(values.nbytes for values in (*batch[0].inputs, *runs[0].before))
                fitting = min(_BATCH_BYTES // max(size, 1), int(_BATCH_SECONDS * len(batch) / taken))
                done += len(batch)
                room = max(1, min(fitting, _TIMINGS if done < _TIMINGS else _BATCH_SAMPLES))
                tick(activity, done / total)
                yield runs

    def latencies(self) -> dict[int, tuple[Latency, Latency]]:
        """For each entry that ran. With few samples, the last one is run again."""
        found = {}
        for entry, timings in self._timings.items():
            deadline = time.perf_counter() + _EXTRA_TIMING_SECONDS
            while len(timings) < _TIMINGS and (len(timings) < 2 or time.perf_counter() < deadline):
                self._timed(self._latest[entry])
            ours, theirs = map(Latency.of, zip(*timings[1:], strict=True))  # the first warms up
            found[entry] = ours, theirs
        return found

    def _run(self, batch: Sequence[Sample], helper: ThreadPoolExecutor) -> list[Run]:
        timings = [self._timings.get(entry, []) for entry in {sample.entry for sample in batch}]
        if min(map(len, timings)) < _TIMINGS:
            return list(map(self._timed, batch))

        def run_second() -> list[list[Array]]:
            return [self._second.play(self._pair.fed(sample)) for sample in batch]

        apart = (os.cpu_count() or 1) > 1 and min(timings[0][-1]) > _WORTH_A_THREAD_SECONDS
        second = helper.submit(run_second).result if apart else run_second
        before = [self._first.play(sample) for sample in batch]
        return list(map(Run, batch, before, second()))

    def _timed(self, sample: Sample) -> Run:
        entry = sample.entry
        before = self._first.play(sample)
        after = self._second.play(self._pair.fed(sample))
        self._timings.setdefault(entry, []).append((self._first.seconds, self._second.seconds))
        self._latest[entry] = sample._replace(lead_in=())
        return Run(sample, before, after)
