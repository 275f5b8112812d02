"""In the child: runs both models on every sample, and adds up how their outputs differ."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from quantscope.quant.comparison.coarse_ports import CoarsePorts
from quantscope.quant.comparison.pair_runner import PairRunner
from quantscope.quant.comparison.ports import Pair
from quantscope.quant.metrics.difference import Difference
from quantscope.quant.metrics.scorer import Changes, Scorer, Tasks
from quantscope.quant.metrics.verdict import Findings
from quantscope.quant.numerics.error import decibels
from quantscope.quant.runtime.budget import Budget
from quantscope.quant.runtime.latency import Latency
from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.runtime.runner import Runner
from quantscope.quant.runtime.worker import tick
from quantscope.quant.samples.sample import Sample, Samples

MOST_CHANGED = 8


@dataclass(frozen=True)
class OutputJob:
    pair: Pair
    samples: Samples
    tasks: Tasks
    xnnpack: bool
    most: int | None = None  # samples for each entry
    carries_state: bool = False
    is_timed: bool = False
    activity: str = "Comparing outputs"
    seconds: float | None = None  # a budget, beyond one sample for each entry


class Change(NamedTuple):
    rank: tuple[float, float, int]  # what it did to the task counts most, then the noise
    sample: Sample
    sqnr_db: float
    predictions: tuple[int, int] | None


@dataclass(frozen=True)
class OutputTotals:
    differences: list[list[Difference]]  # for each entry, for each output
    counts: list[int]  # of samples, for each entry
    agreement: float | None
    findings: Findings
    changes: list[Change]
    latencies: dict[int, tuple[Latency, Latency]]  # for each entry
    unspent: int = 0  # samples that the budget left out


def measure_outputs(job: OutputJob) -> OutputTotals:
    scorer, ports = Scorer(job.pair.original.entries, job.tasks), CoarsePorts(job.pair, job.tasks)
    runners = PairRunner(job.pair, job.samples, job.xnnpack, job.carries_state)
    changes: list[Change] = []
    budget, done, unspent = Budget(job.seconds), 0, 0
    for runs in runners.batches(job.most, job.activity):
        ports.add(runs)
        worst = [change for found in scorer.add(runs) for change in _worst(found, sum(scorer.counts))]
        changes = heapq.nlargest(MOST_CHANGED, [*changes, *worst], key=lambda change: change.rank)
        done += len(runs)
        runs.clear()  # The next batch needs the room.
        if budget.is_spent() and done >= len(job.pair.shared):
            unspent = min(len(job.samples), (job.most or len(job.samples)) * len(job.pair.shared)) - done
            break
    named = [
        (difference, port.name, (number, place))
        for number, entry in enumerate(job.pair.original.entries)
        for place, (port, difference) in enumerate(
            zip(entry.outputs, scorer.differences[number], strict=True)
        )
    ]
    # Sorted outputs and cut logits may differ widely, and still give the same answers.
    exempt = {
        (m.entry, place)
        for m in job.tasks.metrics
        for place in (m.places if m.is_selected else m.logit_places())
    }
    ratios = [(d.sqnr_db, name) for d, name, key in named if d.sqnr_db is not None and key not in exempt]
    broken = tuple(name for difference, name, _ in named if difference.broken)
    findings = Findings(scorer.figures(), scorer.accuracy, min(ratios, default=None), ports.causes(), broken)
    latencies = runners.latencies() if job.is_timed else {}
    return OutputTotals(
        scorer.differences, scorer.counts, scorer.agreement, findings, changes, latencies, unspent
    )


def _worst(found: Changes, seen: int) -> Iterator[Change]:
    for row in np.lexsort((-found.noise_share, -found.by_task))[:MOST_CHANGED]:
        if (noise := float(found.noise_share[row])) > 0:
            classes = found.predictions and (int(found.predictions[0][row]), int(found.predictions[1][row]))
            sample = found.runs[row].sample._replace(lead_in=())
            yield Change(
                (float(found.by_task[row]), noise, -seen - int(row)), sample, decibels(1.0, noise), classes
            )


def run_alone(runnable: Runnable, job: OutputJob) -> None:
    """For finding out which of two models failed."""
    runner = Runner(runnable, xnnpack=job.xnnpack, carries_state=job.carries_state, loops=job.samples.loops)
    budget = Budget(job.seconds)
    for position, sample in enumerate(islice(job.samples, job.most and job.most * len(job.pair.shared))):
        tick("Finding out which model fails", position / len(job.samples))
        runner.play(sample)
        if budget.is_spent() and position + 1 >= len(job.pair.shared):
            return
