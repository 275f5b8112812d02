"""The seam for viewers. A viewer shows the outputs of one metric, for one sample or for all."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import ClassVar, Generic, Literal, NamedTuple, TypeVar

import numpy as np

from quantscope.quant.base import text
from quantscope.quant.metrics.figure import Figure
from quantscope.quant.metrics.metric import Batch, Metric
from quantscope.quant.samples.preview import class_text
from quantscope.quant.samples.sample import Sample
from quantscope.quant.views.parts import (
    Chart,
    Listing,
    Pane,
    Part,
    Pictures,
    Prose,
    Series,
    Span,
    Tile,
    Tiles,
    View,
)
from quantscope.quant.views.stored_samples import StoredSamples
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Model

_Metric = TypeVar("_Metric", bound=Metric)
Order = Literal["worst", "changed", "file"]
MOST_LISTED, _MOST_POINTS = 200, 5000


class Note(NamedTuple):
    """What happened to one sample."""

    caption: str
    is_changed: bool  # in a way that a user could notice
    given: tuple[int, ...] = ()  # the class of each thing that the original found
    lost: tuple[int, ...] = ()
    gained: tuple[int, ...] = ()
    value: float = 0.0  # the figure in the caption, where a chart shows it
    scores: tuple[tuple[float, float], ...] = ()  # of what either model found, before and after


@dataclass(frozen=True, eq=False)
class Survey:
    """One metric over all samples of its entry. Each sequence has an item for each of them."""

    figure: Figure
    positions: Array  # among the stored samples
    notes: Sequence[Note]
    worst_first: Array  # indices into these sequences
    outputs: tuple[Array, Array] | None  # the first of the metric's, if they are small enough to keep
    classes: tuple[int, ...]  # that either model finds

    def select(self, order: Order, of_class: int | None) -> list[int]:
        """Indices into the sequences."""
        rows = range(len(self.notes)) if order == "file" else self.worst_first.tolist()
        return [
            row
            for row in rows
            if (note := self.notes[row]).is_changed or order != "changed"
            if of_class is None or of_class in note.given or of_class in note.gained
        ]


@dataclass(frozen=True, eq=False)
class Shown:
    """One sample through both models, with the frames around it if it is part of a stream."""

    stored: StoredSamples
    position: int
    sample: Sample
    before: Batch  # the metric's outputs, with frames along the first axis
    after: Batch
    frame: int
    is_surveyed: bool  # False for a file that was dropped on the viewer

    @property
    def surveyed_position(self) -> int:
        """One that no surveyed sample has, if this is not among them."""
        return self.position if self.is_surveyed else -1

    @property
    def pair(self) -> tuple[Batch, Batch]:
        """Of this sample alone, as batches of one."""
        own = slice(self.frame, self.frame + 1)
        return [values[own] for values in self.before], [values[own] for values in self.after]

    @property
    def picture(self) -> Array | None:
        return self.stored.picture(self.sample)

    def input_part(self) -> Part:
        if (picture := self.picture) is not None:
            return Pictures((Pane("Input", picture),))
        if said := self.stored.reading.text(self.sample):
            return Prose("Input", (Span(said),))
        words = [
            str(item, "utf-8", "replace")
            for x in self.sample.inputs
            if x.dtype.kind == "S"
            for item in x.flat
        ]
        if words:
            return Listing(("Input",), tuple((text.plain(word),) for word in words[:MOST_LISTED]))
        return Tiles("Input", (Tile("", self.stored.sketch(self.position)),))


@dataclass(frozen=True, eq=False)
class Scene:
    shown: Shown
    stored: StoredSamples  # what the survey is of
    survey: Survey | None  # None while it is being made
    choice: int | None = None  # among the view's choices; None leaves it to the viewer


class Viewer(ABC, Generic[_Metric]):
    keeps_outputs: ClassVar[bool] = False
    has_threshold = False

    def __init__(self, metric: _Metric, model: Model, names: tuple[str, ...]) -> None:
        """It goes to the child, so it keeps nothing of the model.

        `names` are those of the samples' classes.
        """
        self.metric, self._names = metric, getattr(metric, "names", ()) or names

    @abstractmethod
    def note(self, before: Batch, after: Batch, change: float) -> Note:
        """For batches of one. `change` is the metric's own measure of it. Runs in the child."""

    def badness(self, note: Note, change: float) -> float:
        """What "worst first" goes by."""
        return change

    @abstractmethod
    def of_sample(self, scene: Scene) -> View: ...

    @abstractmethod
    def of_all(self, scene: Scene, survey: Survey) -> View: ...

    def view(self, scene: Scene, shows_all: bool, threshold: float | None = None) -> View:
        """`threshold` tries out another than the metric's own, on this sample."""
        viewer = copy(self)
        viewer.metric = replace(self.metric, threshold=threshold or self.metric.threshold)
        with np.errstate(all="ignore"):
            if not shows_all:
                return viewer.of_sample(scene)
            return (
                self.of_all(scene, scene.survey)
                if scene.survey
                else View("Not all samples have been run yet.")
            )

    def name(self, index: int) -> str:
        return text.plain(class_text(index, self._names)) if self._names else f"class {index}"

    def class_listing(self, survey: Survey, noun: str) -> Listing:
        """Those that lose or gain most first."""
        given, lost, gained = (
            Counter(index for note in survey.notes for index in getattr(note, field))
            for field in ("given", "lost", "gained")
        )
        classes = sorted(given | gained, key=lambda n: (-lost[n] - gained[n], -given[n], n))[:MOST_LISTED]
        rows = ((self.name(n), *(f"{counts[n]:,}" for counts in (given, lost, gained))) for n in classes)
        return Listing(("Class", noun, "Lost", "New"), tuple(rows), tuple(classes))


def overall(survey: Survey) -> str:
    changed, count = sum(note.is_changed for note in survey.notes), len(survey.notes)
    details = "" if survey.figure.value is None else survey.figure.metric.details(survey.figure.totals)
    return f"{changed:,} of {text.counted(count, 'sample')} change noticeably" + (
        f"; {details}." if details else "."
    )


def score_chart(scene: Scene, survey: Survey) -> Chart:
    """Points far from the diagonal are the ones that change a decision."""
    points = np.array([pair for note in survey.notes for pair in note.scores]).reshape(-1, 2)
    positions = np.repeat(survey.positions, [len(note.scores) for note in survey.notes])
    own = points[positions == scene.shown.surveyed_position]
    kept = thinned(points[:, 1] - points[:, 0])
    series = (Series("after", points[kept, 0], points[kept, 1]),)
    return Chart(
        "Original score", "Quantized score", series, True, "diagonal", (own[:, 0], own[:, 1]), positions[kept]
    )


def thinned(errors: Array, most: int = _MOST_POINTS) -> Array:
    """The places of an even spread, and of the largest errors."""
    worst = np.argsort(-np.abs(errors))[: max(most // 5, min(most, 20))]
    return np.union1d(worst, np.arange(0, len(errors), len(errors) // most + 1))


def counts_text(**counts: int) -> str:
    """Such as `2 lost, 1 new`."""
    return ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
