"""In the child: runs both models on every sample, and adds up how their outputs differ."""

import heapq
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from quantscope.quant.analysis.classes import Classifier
from quantscope.quant.analysis.entries import shape_text
from quantscope.quant.base import text
from quantscope.quant.comparison.pair_runner import PairRunner, Run
from quantscope.quant.comparison.ports import Pair
from quantscope.quant.metrics.difference import Difference
from quantscope.quant.numerics.error import decibels
from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.runtime.runner import Runner
from quantscope.quant.runtime.worker import tick
from quantscope.quant.samples.sample import Sample, Samples
from quantscope.schema.dtypes import Array
from quantscope.schema.errors import QuantscopeError

MOST_CHANGED = 8


class Change(NamedTuple):
    rank: tuple[bool, float, int]  # another prediction counts most, then the noise
    sample: Sample
    sqnr_db: float
    predictions: tuple[int, int] | None


@dataclass(slots=True)
class OutputTotals:
    differences: list[list[Difference]]  # for each entry, for each output
    counts: list[int]  # of samples, for each entry
    agreed: int = 0
    predicted: int = 0
    # Labelled samples, by whether the original and whether the other file is right.
    verdicts: Array = field(default_factory=lambda: np.zeros((2, 2), np.int64))
    changes: list[Change] = field(default_factory=list)
    seconds: dict[int, tuple[float, float]] = field(default_factory=dict)  # medians, for each entry


def measure_outputs(
    pair: Pair, samples: Samples, classifiers: list[Classifier | None], xnnpack: bool
) -> OutputTotals:
    entries = pair.original.entries
    totals = OutputTotals([[Difference() for _ in entry.outputs] for entry in entries], [0] * len(entries))
    runners = PairRunner(pair, xnnpack)
    for batch in runners.batches(samples):
        _add(totals, batch, pair, classifiers[batch[0].sample.entry])
    totals.seconds = runners.median_seconds()
    return totals


def run_alone(runnable: Runnable, samples: Samples, xnnpack: bool) -> None:
    """For finding out which of two models failed."""
    runner = Runner(runnable, xnnpack=xnnpack)
    for position, sample in enumerate(samples):
        tick("Finding out which model fails", position / len(samples))
        runner.run(sample.entry, sample.inputs)


def _add(totals: OutputTotals, batch: list[Run], pair: Pair, classifier: Classifier | None) -> None:
    entry = batch[0].sample.entry
    noise_share, predictions = np.zeros(len(batch)), None
    for place, difference in enumerate(totals.differences[entry]):
        before, after = (
            np.array([run.before[place] for run in batch]),
            np.array([run.after[place] for run in batch]),
        )
        if before.size != after.size:
            raise QuantscopeError(
                f'Output "{text.elided(pair.original.entries[entry].outputs[place].name)}" is '
                f"{shape_text(before.shape[1:])} in the original but {shape_text(after.shape[1:])} in the "
                f"other file, for {text.plain(batch[0].sample.name)}, so they cannot be compared."
            )
        signal, noise = difference.add(before, after)
        with np.errstate(all="ignore"):
            noise_share = np.fmax(noise_share, noise / signal)
        if classifier and classifier.output == place and before.size:
            predictions = classifier.predict(before), classifier.predict(after)
    flipped = np.zeros(len(batch), bool)
    if predictions:
        ours, theirs = predictions
        totals.agreed += int(np.count_nonzero(ours == theirs))
        totals.predicted += ours.size
        if ours.shape[1] == 1:
            flipped = ours[:, 0] != theirs[:, 0]
            labels = np.array([-1 if run.sample.label is None else run.sample.label for run in batch])
            right = [(side[:, 0] == labels)[labels >= 0].astype(np.intp) for side in predictions]
            np.add.at(totals.verdicts, tuple(right), 1)
        else:
            predictions = None
    seen = sum(totals.counts)
    changes = [
        Change(
            (bool(flipped[row]), float(noise_share[row]), -seen - int(row)),
            batch[row].sample,
            decibels(1.0, float(noise_share[row])),
            (int(predictions[0][row, 0]), int(predictions[1][row, 0])) if predictions else None,
        )
        for row in np.lexsort((-noise_share, ~flipped))[:MOST_CHANGED]
        if noise_share[row] > 0
    ]
    totals.changes = heapq.nlargest(MOST_CHANGED, totals.changes + changes, key=lambda change: change.rank)
    totals.counts[entry] += len(batch)
