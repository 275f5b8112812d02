"""How long models take in LiteRT on one thread, with the spread of their runs."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from quantscope.quant.base import text
from quantscope.quant.runtime import budget
from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.runtime.runner import Runner
from quantscope.quant.runtime.worker import RuntimeFailure, RuntimeTimeout, Worker, tick
from quantscope.quant.samples.sample import Sample

_Result = TypeVar("_Result")
_FEWEST_ROUNDS, _MOST_ROUNDS = 5, 200
_SECONDS_A_MODEL, _SHORT_SECONDS = 0.4, 0.05
# Two loads of one file differ by a few percent, however steady the runs of each are.
_LEAST_DIFFERENCE = 0.05


class Latency(NamedTuple):
    """In seconds. Half of the runs lie within about `spread` of the median."""

    median: float = 0.0
    spread: float = 0.0

    @staticmethod
    def of(runs: Sequence[float]) -> Latency:
        low, median, high = map(float, np.percentile(runs, (25, 50, 75)))
        return Latency(median, (high - low) / 2)

    @staticmethod
    def total(parts: Iterable[Latency]) -> Latency:
        """Spreads add up in full, since a busy machine slows all parts together."""
        return Latency(*map(sum, zip(*parts, strict=True)))

    @property
    def text(self) -> str:
        unit, factor = _unit(self.median)
        median, spread = self.median * factor, self.spread * factor
        decimals = 0 if median >= 99.95 else 1 if median >= 9.995 else 2
        return f"{median:.{decimals}f} ± {max(spread, 10**-decimals):.{decimals}f} {unit}"

    def differs_from(self, other: Latency) -> bool:
        noise = max(self.spread + other.spread, _LEAST_DIFFERENCE * max(self.median, other.median))
        return abs(self.median - other.median) > noise

    def against(self, before: Latency) -> str:
        if not self.differs_from(before):
            return "no difference"
        quicker, slower = sorted((self.median, before.median))
        word = "faster" if self.median < before.median else "slower"
        return f"{slower / quicker:.1f}× {word}" if quicker else word


def duration(seconds: float) -> str:
    unit, factor = _unit(seconds)
    return f"{text.number(seconds * factor)} {unit}"


def _unit(seconds: float) -> tuple[str, float]:
    return ("s", 1) if seconds >= 0.9995 else ("ms", 1e3) if seconds >= 0.9995e-3 else ("µs", 1e6)


def with_best_kernels(call: Callable[[bool], _Result], prefers_xnnpack: bool = True) -> tuple[_Result, bool]:
    """With the kernels preferred, or else with the others. The flag says whether it was XNNPACK.

    If neither runs it, the failure is that of the first.
    """
    try:
        return call(prefers_xnnpack), prefers_xnnpack
    except RuntimeTimeout:
        raise
    except RuntimeFailure:
        with suppress(RuntimeFailure):
            return call(not prefers_xnnpack), not prefers_xnnpack
        raise


def time_models(
    runnables: Sequence[Runnable], samples: Sequence[Sample], worker: Worker, xnnpack: bool
) -> list[Latency]:
    """For each model, the time for all of `samples`: one for each signature."""
    return worker.call(_time_models, runnables, samples, xnnpack, seconds=runnables[0].step_seconds)


def _time_models(runnables: Sequence[Runnable], samples: Sequence[Sample], xnnpack: bool) -> list[Latency]:
    def run(runner: Runner) -> float:
        seconds = 0.0
        for sample in samples:
            runner.run(sample.entry, sample.inputs)
            seconds += runner.seconds
        return seconds

    def run_warm(runner: Runner) -> float:
        """A short run depends on what the model before it left in the caches, so it is repeated."""
        seconds = run(runner)
        return run(runner) if seconds < _SHORT_SECONDS else seconds

    runners = [Runner(runnable, xnnpack=xnnpack, carries_state=True) for runnable in runnables]
    steps = [partial(run_warm, runner) for runner in runners]
    return in_turns(steps, _SECONDS_A_MODEL * len(steps), "Timing")


def in_turns(steps: Sequence[Callable[[], float]], seconds: float, activity: str) -> list[Latency]:
    """In the child. The steps take turns, so that whatever else the machine does weighs on all alike."""
    for step in steps:  # The first run allocates, and packs the weights.
        step()
    rounds: list[list[float]] = []
    started, allowed = time.monotonic(), budget.Budget(budget.SECONDS)
    while len(rounds) < _MOST_ROUNDS:
        spent = (time.monotonic() - started) / seconds
        if (spent >= 1 and len(rounds) >= _FEWEST_ROUNDS) or (allowed.is_spent() and len(rounds) >= 2):
            break
        tick(activity, min(spent, len(rounds) / _FEWEST_ROUNDS))
        rounds.append([step() for step in steps])
    return [Latency.of(runs) for runs in zip(*rounds, strict=True)]
