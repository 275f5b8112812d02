"""Takes both models' outputs as they come, and keeps every figure.

Verify, Compare and the searches share it.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from quantscope.quant.analysis.classes import Classifier
from quantscope.quant.analysis.entries import Entry, shape_text
from quantscope.quant.base import text
from quantscope.quant.metrics.accuracy import Accuracy
from quantscope.quant.metrics.difference import Difference
from quantscope.quant.metrics.figure import Accumulator, Figure
from quantscope.quant.metrics.metric import Condensed, CondensedMetric, Metric
from quantscope.quant.samples.sample import Sample
from quantscope.quant.samples.text.reading import token_ids
from quantscope.schema.dtypes import Array
from quantscope.schema.errors import QuantscopeError


class ShapeChanged(QuantscopeError):
    """An output has another number of values than the original's."""


class Run(NamedTuple):
    sample: Sample
    before: list[Array]
    after: list[Array]


@dataclass(frozen=True, eq=False)
class Tasks:
    """How one model's outputs are judged."""

    metrics: tuple[Metric, ...]
    classifiers: tuple[Classifier | None, ...]  # for each entry, the output that labels are about

    @property
    def condensed(self) -> dict[tuple[int, int], CondensedMetric]:
        """By entry and place."""
        return {(m.entry, m.places[0]): m for m in self.metrics if isinstance(m, CondensedMetric)}


class Changes(NamedTuple):
    """For each run of a batch."""

    runs: list[Run]
    by_task: Array
    noise_share: Array  # of its worst output
    predictions: tuple[Array, Array] | None  # where the classifier names one class
    by_metric: dict[Metric, Array]
    outputs: tuple[list[Array], list[Array]]  # of each model, as metrics take them


class Scorer:
    def __init__(self, entries: Sequence[Entry], tasks: Tasks) -> None:
        self._entries, self._classifiers = entries, tasks.classifiers
        self._accumulators = [Accumulator(metric) for metric in tasks.metrics]
        self._selected = {(m.entry, place) for m in tasks.metrics if m.is_selected for place in m.places}
        self._condensed = tasks.condensed
        self._tagged = {m.entry: m.tagged for m in tasks.metrics if m.tagged}
        self.differences = [[Difference() for _ in entry.outputs] for entry in entries]
        self.counts = [0] * len(entries)
        self._agreed = self._predicted = 0
        self._right = np.zeros((2, 2), np.int64)  # by whether the original and the other file are right

    def add(self, runs: Sequence[Run]) -> list[Changes]:
        """Runs with outputs of one shape go together: for a small model, numpy costs more than the run."""
        for run in runs if self._tagged else ():
            self._drop_padding(run)
        by_entry = sorted(runs, key=lambda run: run.sample.entry)
        return [self._add(list(group)) for _, group in groupby(by_entry, _form)]

    def _drop_padding(self, run: Run) -> None:
        """Both models give padding the same tag, and it can be most of a sample."""
        entry = run.sample.entry
        if not (ports := self._tagged.get(entry)):
            return
        kept = np.flatnonzero(token_ids(run.sample, ports) >= 0)
        for outputs in (run.before, run.after):
            for place, values in enumerate(outputs):
                is_padded = values.ndim == 3 and values.shape[:2] == (1, ports.length) != (1, len(kept))
                if is_padded and len(kept) and (entry, place) not in self._condensed:
                    outputs[place] = values[:, kept]

    def _add(self, runs: list[Run]) -> Changes:
        entry = runs[0].sample.entry
        pairs, noise_share, by_task = [], np.zeros(len(runs)), np.zeros(len(runs))
        for place, difference in enumerate(self.differences[entry]):
            if metric := self._condensed.get((entry, place)):
                found = [self._condense(metric, run) for run in runs]
                pairs.append(
                    (np.array([own.before for own in found]), np.array([own.after for own in found]))
                )
                sums = [difference.add(own.values_before[None], own.values_after[None]) for own in found]
                signal, noise = np.concatenate(sums, axis=1)
            else:
                pairs.append(self._stacked(runs, place))
                signal, noise = difference.add(*pairs[-1])
            with np.errstate(all="ignore"):
                noise_share = np.fmax(noise_share, noise / signal)
        before, after = ([numeric(pair[side]) for pair in pairs] for side in (0, 1))
        by_metric = {a.metric: a.add(before, after) for a in self._accumulators if a.metric.entry == entry}
        for task, changes in by_metric.items():
            by_task = by_task if task.is_guard else np.fmax(by_task, changes)
        self.counts[entry] += len(runs)
        return Changes(runs, by_task, noise_share, self._classify(runs, pairs), by_metric, (before, after))

    def _condense(self, metric: CondensedMetric, run: Run) -> Condensed:
        before, after = (outputs[metric.places[0]] for outputs in (run.before, run.after))
        if before.size != after.size and not before.dtype.names:
            raise self._shape_changed(run, metric.places[0])
        return metric.condense(run.sample, before, after)

    def _stacked(self, runs: list[Run], place: int) -> tuple[Array, Array]:
        before = np.array([run.before[place] for run in runs])
        after = np.array([run.after[place] for run in runs])
        if before.size == after.size:
            return before, after.reshape(before.shape)
        if (runs[0].sample.entry, place) not in self._selected or before.ndim != after.ndim:
            raise self._shape_changed(runs[0], place)
        shape = np.maximum(before.shape, after.shape)
        return padded(before, shape), padded(after, shape)

    def _shape_changed(self, run: Run, place: int) -> ShapeChanged:
        port = self._entries[run.sample.entry].outputs[place]
        return ShapeChanged(
            f'Output "{text.elided(port.name)}" of the quantized model has shape '
            f"{shape_text(run.after[place].shape)}, not {shape_text(run.before[place].shape)}, for "
            f"{text.plain(run.sample.name)}, so the two cannot be compared."
        )

    def _classify(self, runs: list[Run], pairs: list[tuple[Array, Array]]) -> tuple[Array, Array] | None:
        classifier = self._classifiers[runs[0].sample.entry]
        if not classifier or (runs[0].sample.entry, classifier.output) in self._condensed:
            return None
        if not pairs[classifier.output][0].size:
            return None
        ours, theirs = map(classifier.predict, pairs[classifier.output])
        self._agreed += int(np.count_nonzero(ours == theirs))
        self._predicted += ours.size
        if ours.shape[1] != 1:
            return None
        labels = np.array([-1 if run.sample.label is None else run.sample.label for run in runs])
        right = [(side[:, 0] == labels)[labels >= 0].astype(np.intp) for side in (ours, theirs)]
        np.add.at(self._right, tuple(right), 1)
        return ours[:, 0], theirs[:, 0]

    @property
    def agreement(self) -> float | None:
        return self._agreed / self._predicted if self._predicted else None

    @property
    def accuracy(self) -> Accuracy | None:
        (neither, gained), (lost, both) = self._right.tolist()
        return Accuracy(neither + gained + lost + both, both, lost, gained) if self._right.any() else None

    def figures(self) -> tuple[Figure, ...]:
        return tuple(filter(None, (accumulator.figure() for accumulator in self._accumulators)))


def numeric(values: Array) -> Array:
    """Text becomes ids, and a complex number two real ones."""
    if values.dtype.kind in "SUO":
        return np.array([zlib.crc32(repr(item).encode()) for item in values.flat], np.int64).reshape(
            values.shape
        )
    if values.dtype.kind == "c":
        return np.stack([values.real, values.imag], -1)
    return values.astype(np.uint8) if values.dtype.kind == "b" else values


def padded(values: Array, shape: Sequence[int] | Array) -> Array:
    """With nothing: a score of 0, or an id of -1."""
    widths = [(0, int(wanted) - length) for wanted, length in zip(shape, values.shape, strict=True)]
    return np.pad(values, widths, constant_values=-1 if values.dtype.kind == "i" else 0)


def _form(run: Run) -> list[object]:
    return [run.sample.entry, *[values.shape for values in run.before + run.after]]
