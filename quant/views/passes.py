"""In the child: runs both models for the viewers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from quantscope.quant.comparison.pair_runner import PairRunner
from quantscope.quant.comparison.ports import Pair
from quantscope.quant.metrics.figure import Figure
from quantscope.quant.metrics.metric import Batch
from quantscope.quant.metrics.scorer import Changes, Scorer, Tasks
from quantscope.quant.samples.sample import Samples
from quantscope.quant.views.viewer import Note, Survey, Viewer
from quantscope.schema.dtypes import Array

_MOST_KEPT = 2**23  # values of each model


@dataclass
class _Gathered:
    viewer: Viewer[Any]
    keeps: bool
    positions: list[int] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    ranks: list[tuple[float, float]] = field(default_factory=list)
    outputs: list[tuple[Array, Array]] = field(default_factory=list)

    def add(self, found: Changes, positions: Sequence[int]) -> None:
        metric = self.viewer.metric
        before, after = ([side[place] for place in metric.places] for side in found.outputs)
        self.positions += positions
        for row, change in enumerate(found.by_metric[metric].tolist()):
            own = ([values[row : row + 1] for values in side] for side in (before, after))
            self.notes.append(self.viewer.note(next(own), next(own), change))
            self.ranks.append((self.viewer.badness(self.notes[-1], change), float(found.noise_share[row])))
        is_alike = not self.outputs or self.outputs[0][0].shape[1:] == before[0].shape[1:]
        self.keeps &= is_alike and len(self.notes) * before[0][0].size <= _MOST_KEPT
        self.outputs = [*self.outputs, (before[0], after[0])] if self.keeps else []

    def survey(self, figure: Figure) -> Survey:
        order = np.argsort(self.positions)  # The scorer takes samples of one shape together.
        notes, (changes, noise) = [self.notes[row] for row in order], np.array(self.ranks)[order].T
        is_empty, is_kept = [not note.given for note in notes], [not note.is_changed for note in notes]
        worst_first = np.lexsort((-noise, is_empty, -changes, is_kept))
        sides = [np.concatenate(side)[order] for side in zip(*self.outputs, strict=True)]
        outputs = (sides[0], sides[1]) if sides else None
        classes = tuple(sorted({index for note in notes for index in note.given + note.gained}))
        return Survey(figure, np.array(self.positions)[order], notes, worst_first, outputs, classes)


def survey_samples(
    pair: Pair, samples: Samples, entries: Sequence[int], viewers: Sequence[Viewer[Any]], xnnpack: bool
) -> list[Survey | None]:
    """For each viewer; None if no sample reaches its entry. `entries` has that of each sample."""
    scorer, gathered = _scorer(pair, viewers), [_Gathered(viewer, viewer.keeps_outputs) for viewer in viewers]
    waiting = (position for position, entry in enumerate(entries) if entry in pair.shared)
    with np.errstate(all="ignore"):
        for runs in PairRunner(pair, samples, xnnpack, False).batches(None, "Looking at every sample"):
            positions = {id(run): next(waiting) for run in runs}
            for found in scorer.add(runs):
                for each in gathered:
                    if each.viewer.metric in found.by_metric:
                        each.add(found, [positions[id(run)] for run in found.runs])
        figures = {figure.metric: figure for figure in scorer.figures()}
    return [each.survey(figures[each.viewer.metric]) if each.notes else None for each in gathered]


def run_frames(
    pair: Pair, frames: Samples, wanted: int, viewer: Viewer[Any], xnnpack: bool
) -> tuple[Batch, Batch, int]:
    """The viewer's outputs for the frame `wanted` and as many around it as fit, and its place among them."""
    kept: list[list[Array]] = []
    first = 0
    for number, outputs in enumerate(_outputs(pair, frames, viewer, xnnpack)):
        is_alike = not kept or [x.shape for x in kept[0]] == [x.shape for x in outputs]
        if not is_alike or (len(kept) + 1) * sum(x.size for x in outputs) > 2 * _MOST_KEPT:
            if number > wanted:
                break
            kept, first = [], number
        kept.append(outputs)
    stacked = [np.stack(values) for values in zip(*kept, strict=True)]
    return stacked[: len(stacked) // 2], stacked[len(stacked) // 2 :], wanted - first


def _outputs(pair: Pair, frames: Samples, viewer: Viewer[Any], xnnpack: bool) -> Iterator[list[Array]]:
    """For each frame, the original's and then the other's."""
    scorer = _scorer(pair, [viewer])
    for runs in PairRunner(pair, frames, xnnpack, False).batches(None, "Running the sample"):
        for found in scorer.add(runs):
            for row in range(len(found.runs)):
                yield [side[place][row] for side in found.outputs for place in viewer.metric.places]


def _scorer(pair: Pair, viewers: Sequence[Viewer[Any]]) -> Scorer:
    entries = pair.original.entries
    return Scorer(entries, Tasks(tuple(viewer.metric for viewer in viewers), (None,) * len(entries)))
