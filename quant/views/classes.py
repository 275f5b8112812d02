"""Classes and scores: paired bars for the top ones, and which are confused or lost."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from quantscope.quant.base import text
from quantscope.quant.metrics.classes import Classes
from quantscope.quant.metrics.metric import Batch
from quantscope.quant.metrics.scores import IdSets, Scores
from quantscope.quant.views.parts import Bar, Bars, Listing, Prose, Span, View
from quantscope.quant.views.viewer import (
    MOST_LISTED,
    Note,
    Scene,
    Survey,
    Viewer,
    counts_text,
    overall,
    score_chart,
)
from quantscope.schema.dtypes import Array

_TOP = 6
_BESIDE = ("Confusions", "Scores")


def _top(ours: Array, theirs: Array, first: Iterable[int] = ()) -> list[int]:
    best = np.argsort(-np.fmax(ours, theirs), kind="stable")[:_TOP].tolist()
    return sorted(list(dict.fromkeys([*first, *best]))[:_TOP], key=lambda index: -ours[index])


def _decisions_note(ours: set[int], theirs: set[int]) -> Note:
    lost, gained = sorted(ours - theirs), sorted(theirs - ours)
    caption = counts_text(lost=len(lost), new=len(gained)) or f"{len(ours):,} kept"
    return Note(caption, ours != theirs, tuple(ours), tuple(lost), tuple(gained))


class ClassesViewer(Viewer[Classes]):
    def note(self, before: Batch, after: Batch, change: float) -> Note:
        ours, theirs = (self.metric.predict(side[0])[0] for side in (before, after))
        differ = ours != theirs
        if len(ours) != 1:
            caption = f"{differ.sum():,} of {len(ours):,} differ"
        else:
            caption = f"→ {self.name(theirs[0])}" if differ[0] else self.name(ours[0])
        given, lost, gained = (tuple(ids.tolist()) for ids in (ours, ours[differ], theirs[differ]))
        note = Note(caption, bool(lost), given, lost, gained)
        if self.metric.count is None or not len(ours):
            return note
        step = int(differ.argmax())
        old, new = (
            float(self.metric.probabilities(side[0])[0, step, ours[step]]) for side in (before, after)
        )
        return note._replace(scores=((old, new),))

    def of_sample(self, scene: Scene) -> View:
        metric, shown = self.metric, scene.shown
        before, after = (side[0] for side in shown.pair)
        ours, theirs = metric.predict(before)[0], metric.predict(after)[0]
        if not len(ours):
            return View("The output is empty.", ((shown.input_part(),),))
        # Of a sequence, the first step that changed is shown.
        reading = shown.stored.reading
        pieces = reading.pieces(reading.ids(shown.sample)) if metric.tagged else []
        is_tagged = len(pieces) == len(ours)
        steps = tuple(
            (f"{n}: {text.elided(pieces[n].strip(), 16)}" if is_tagged else f"Step {n}")
            + " (changed)" * bool(a != b)
            for n, (a, b) in enumerate(zip(ours, theirs, strict=True))
        )
        step = int((ours != theirs).argmax()) if scene.choice is None else min(scene.choice, len(ours) - 1)
        old, new, label = int(ours[step]), int(theirs[step]), shown.sample.label
        said = f"Both say {self._quoted(old)}."
        said = said if old == new else f"{self._quoted(old)} became {self._quoted(new)}."
        if label is not None and len(ours) == 1:
            said += f" The label is {self._quoted(label)}."
        if metric.count is None:
            bars = [Bar(self.name(n), n == old, n == new) for n in dict.fromkeys((old, new))]
        else:
            first, second = (
                metric.probabilities(side.astype(np.float64))[0, step] for side in (before, after)
            )
            known = [label] if label is not None and len(ours) == 1 and label < len(first) else []
            bars = [
                Bar(self.name(n), first[n], second[n], "label" * (n in known), n)
                for n in _top(first, second, [old, new, *known])
            ]
        given = self._tags(pieces, ours, theirs, step) if is_tagged else shown.input_part()
        parts = given, Bars("Top classes", tuple(bars))
        return View(said, (parts,), steps if len(steps) > 1 else (), step)

    def _tags(self, pieces: list[str], ours: Array, theirs: Array, step: int) -> Prose:
        spans = (
            Span(piece, 0.6 * (n == step), a != b, (" → ".join(map(self.name, dict.fromkeys((a, b)))),))
            for n, (piece, a, b) in enumerate(zip(pieces, ours.tolist(), theirs.tolist(), strict=True))
        )
        return Prose("Input, underlined where the class changed", tuple(spans))

    def _quoted(self, index: int) -> str:
        return f'"{self.name(index)}"' if self._names else self.name(index)

    def of_all(self, scene: Scene, survey: Survey) -> View:
        pairs = Counter(pair for note in survey.notes for pair in zip(note.lost, note.gained, strict=True))
        common = pairs.most_common(MOST_LISTED)
        rows = tuple((f"{self.name(old)} → {self.name(new)}", f"{count:,}") for (old, new), count in common)
        confused = Listing(("Confused", "Times"), rows, tuple(old for (old, _), _ in common))
        classes = self.class_listing(survey, "Given")
        if not rows or scene.choice == 1:
            return View(overall(survey), ((classes, score_chart(scene, survey)),), _BESIDE * bool(rows), 1)
        return View(overall(survey), ((classes, confused),), _BESIDE)


class ScoresViewer(Viewer[Scores]):
    has_threshold = True

    def _fired(self, probabilities: Array) -> set[int]:
        return set(np.flatnonzero(probabilities >= self.metric.threshold).tolist())

    def note(self, before: Batch, after: Batch, change: float) -> Note:
        ours, theirs = (self.metric.probabilities(side[0])[0] for side in (before, after))
        scores = tuple((float(ours[n]), float(theirs[n])) for n in _top(ours, theirs))
        return _decisions_note(self._fired(ours), self._fired(theirs))._replace(scores=scores)

    def of_sample(self, scene: Scene) -> View:
        note = self.note(*scene.shown.pair, 0)
        ours, theirs = (self.metric.probabilities(side[0])[0] for side in scene.shown.pair)
        remarks = dict.fromkeys(note.lost, "lost") | dict.fromkeys(note.gained, "new")
        bars = (
            Bar(self.name(n), ours[n], theirs[n], remarks.get(n, ""), n) for n in _top(ours, theirs, remarks)
        )
        parts = scene.shown.input_part(), Bars("Top scores", tuple(bars), threshold=self.metric.threshold)
        return View(f"At a threshold of {text.number(self.metric.threshold)}: {note.caption}.", (parts,))

    def of_all(self, scene: Scene, survey: Survey) -> View:
        return View(overall(survey), ((self.class_listing(survey, "Fires"), score_chart(scene, survey)),))


class IdSetsViewer(Viewer[IdSets]):
    def note(self, before: Batch, after: Batch, change: float) -> Note:
        ours, theirs = ({picked for _, picked in self.metric.members(side, 0)} for side in (before, after))
        return _decisions_note(ours, theirs)

    def of_sample(self, scene: Scene) -> View:
        note = self.note(*scene.shown.pair, 0)
        fates = dict.fromkeys(note.lost, "lost") | dict.fromkeys(note.gained, "new")
        rows = tuple(
            (self.name(n), fates.get(n, "kept")) for n in dict.fromkeys([*fates, *sorted(note.given)])
        )
        parts = scene.shown.input_part(), Listing(("Picked", "Quantized"), rows[:MOST_LISTED])
        return View(f"Of the picks: {note.caption}.", (parts,))

    def of_all(self, scene: Scene, survey: Survey) -> View:
        return View(overall(survey), ((self.class_listing(survey, "Picked"),),))
