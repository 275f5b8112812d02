"""Both sets of boxes on the picture, with the lost, new and moved ones marked."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from quantscope.quant.analysis.entries import entry_points
from quantscope.quant.base import text
from quantscope.quant.metrics.boxes import Boxes
from quantscope.quant.metrics.detections import Rows, ious
from quantscope.quant.metrics.metric import Batch
from quantscope.quant.views.anchors import anchor_cells
from quantscope.quant.views.parts import Bar, Bars, Mark, Pane, Part, Pictures, Role, View
from quantscope.quant.views.pixels import dimmed
from quantscope.quant.views.viewer import Note, Scene, Survey, Viewer, counts_text, overall, score_chart
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Model

_UNMOVED_IOU = 0.85
_MOST_DRAWN, _TOP = 100, 6
_BLANK = np.full((64, 64, 3), 96, np.uint8)
_UNDECODED = "The boxes cannot be drawn: they are offsets from anchors that the file does not hold."


class _Fates(NamedTuple):
    given: Rows
    found: Rows
    lost: list[int]  # rows of `given`
    new: list[int]  # rows of `found`
    kept: dict[int, int]
    moved: list[tuple[int, int]]

    @property
    def caption(self) -> str:
        changes = counts_text(lost=len(self.lost), new=len(self.new), moved=len(self.moved))
        return changes or (f"{len(self.given.scores):,} kept" if len(self.given.scores) else "nothing found")


class BoxesViewer(Viewer[Boxes]):
    has_threshold = True

    def __init__(self, metric: Boxes, model: Model, names: tuple[str, ...]) -> None:
        super().__init__(metric, model, names)
        entry, field = entry_points(model)[metric.entry], metric.layout.scores
        scores = model.subgraphs[entry.subgraph].tensors[entry.outputs[metric.places[field.output]].index]
        is_raw = metric.layout.coding == "offsets" and not field.is_transposed
        self._cells = anchor_cells(scores, field.width) if is_raw else None

    def _rows(self, outputs: Batch) -> Rows:
        return self.metric.layout.rows([values[0] for values in outputs])

    def _fates(self, ours: Rows, theirs: Rows) -> _Fates:
        layout = self.metric.layout
        given, found = (layout.detections(rows, self.metric.threshold) for rows in (ours, theirs))
        pairs = dict(layout.matches(given, found))
        moved = [
            (old, new)
            for old, new in pairs.items()
            if layout.coding != "offsets" and ious(given.boxes[old], found.boxes[new]) < _UNMOVED_IOU
        ]
        lost = [row for row in range(len(given.scores)) if row not in pairs]
        return _Fates(
            given, found, lost, sorted(set(range(len(found.scores))) - set(pairs.values())), pairs, moved
        )

    def note(self, before: Batch, after: Batch, change: float) -> Note:
        ours, theirs = self._rows(before), self._rows(after)
        fates = self._fates(ours, theirs)
        classes = fates.given.classes, fates.given.classes[fates.lost], fates.found.classes[fates.new]
        given, lost, gained = (tuple(ids.tolist()) for ids in classes)
        if self.metric.layout.is_final:  # Its rows do not line up, and what is missing has no score.
            old, new = fates.given.scores, fates.found.scores
            scores = [(old[a], new[b]) for a, b in fates.kept.items()]
            scores += [(old[row], 0) for row in fates.lost] + [(0, new[row]) for row in fates.new]
        else:
            anchors = np.union1d(fates.given.anchors, fates.found.anchors)
            scores = list(zip(ours.scores[anchors], theirs.scores[anchors], strict=True))
        return Note(
            fates.caption, bool(lost or gained), given, lost, gained, scores=tuple(scores[:_MOST_DRAWN])
        )

    def of_sample(self, scene: Scene) -> View:
        ours, theirs = map(self._rows, scene.shown.pair)
        fates, threshold = self._fates(ours, theirs), self.metric.threshold
        if self.metric.layout.coding == "offsets":
            bars = Bars("The best anchors' scores", self._anchors(ours, theirs, fates), threshold=threshold)
            said = f"{self._firing(fates)} {_UNDECODED}"
            return View(said, ((self._fired_cells(scene, fates, len(ours.scores)), bars),))
        picture = scene.shown.picture
        picture = _BLANK if picture is None else picture
        frame = self._frame(ours, picture)
        has_classes = bool(self._names or ours.classes.any() or theirs.classes.any())

        def marks(rows: Rows, chosen: Iterable[int], role: Role, word: str | None = None) -> list[Mark]:
            """Without a `word`, the label gives the score."""
            order = [1, 0, 3, 2] if self.metric.layout.is_y_first else [0, 1, 2, 3]
            found = []
            for row in list(chosen)[:_MOST_DRAWN]:
                left, top, right, bottom = np.nan_to_num(rows.boxes[row, order] / frame).clip(-1, 2).tolist()
                name = self.name(rows.classes[row]) if has_classes else ""
                scored = f"{name}{':' * has_classes} {rows.scores[row]:.2f}"
                label = scored if word is None else word and f"{word} {name}"
                found.append(Mark(role, (left, top, right, bottom), label.strip()))
            return found

        given, found = fates.given, fates.found
        changes = [
            *marks(given, (old for old, _ in fates.moved), "before", ""),
            *marks(found, (new for _, new in fates.moved), "moved", "moved"),
            *marks(found, fates.new, "new", "new"),
            *marks(given, fates.lost, "lost", "lost"),
        ]
        panes = (
            Pane("Original", picture, tuple(marks(given, range(len(given.scores)), "before")[::-1])),
            Pane("Quantized", picture, tuple(marks(found, range(len(found.scores)), "after")[::-1])),
            Pane("Difference" if changes else "No difference", dimmed(picture), tuple(changes)),
        )
        said = f"The original finds {text.counted(len(given.scores), 'detection')}"
        said += f": {fates.caption}." if changes else ", and so does the other."
        is_blank = not (changes or len(given.scores))
        return View(
            "Neither model finds anything at this threshold." if is_blank else said, ((Pictures(panes),),)
        )

    def of_all(self, scene: Scene, survey: Survey) -> View:
        noun = "Anchors" if self.metric.layout.coding == "offsets" else "Found"
        classes = (self.class_listing(survey, noun),) if len(survey.classes) > 1 else ()
        return View(overall(survey), ((*classes, score_chart(scene, survey)),))

    def _firing(self, fates: _Fates) -> str:
        counts = counts_text(kept=len(fates.kept), lost=len(fates.lost), new=len(fates.new))
        return f"{counts}, counting anchors that fire." if counts else "No anchor fires in either model."

    def _fired_cells(self, scene: Scene, fates: _Fates, count: int) -> Part:
        picture, cells = scene.shown.picture, self._cells
        if picture is None or cells is None or len(cells) != count:
            return scene.shown.input_part()
        given, found = fates.given.anchors, fates.found.anchors
        roles: dict[Role, Array] = {
            "before": given[list(fates.kept)],
            "new": found[fates.new],
            "lost": given[fates.lost],
        }
        marks = (
            Mark(role, tuple(cells[n].tolist()))
            for role, anchors in roles.items()
            for n in anchors[:_MOST_DRAWN]
        )
        keys: tuple[tuple[Role, str], ...] = (("before", "kept"), ("lost", "lost"), ("new", "new"))
        return Pictures((Pane("Cells whose anchors fire", picture, tuple(marks)),), keys)

    def _anchors(self, ours: Rows, theirs: Rows, fates: _Fates) -> tuple[Bar, ...]:
        remarks = dict.fromkeys(fates.given.anchors[fates.lost].tolist(), "lost")
        for anchor in fates.found.anchors[fates.new].tolist():
            remarks[anchor] = "moved" if anchor in remarks else "new"
        best = np.argsort(-np.fmax(ours.scores, theirs.scores), kind="stable")[:_TOP].tolist()
        anchors = list(dict.fromkeys([*best[: _TOP // 2], *remarks, *best]))[:_TOP]
        return tuple(
            Bar(f"anchor {n}", ours.scores[n], theirs.scores[n], remarks.get(n, "")) for n in anchors
        )

    def _frame(self, rows: Rows, picture: Array) -> Array:
        """The coordinates of the picture's far corner, twice over. They may be fractions or pixels."""
        height, width = picture.shape[:2]
        reach = float(np.nan_to_num((rows.boxes[:, :2] + rows.boxes[:, 2:]) / 2).max(initial=0))
        if reach <= 2:
            return np.ones(4)
        # Some models count pixels of a larger frame than the one that they take.
        scale = reach / max(height, width) if reach > 1.5 * max(height, width) else 1
        return np.array([width * scale, height * scale] * 2)
