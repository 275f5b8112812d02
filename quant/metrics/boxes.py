"""A detector's boxes and scores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from quantscope.quant.base.reasons import Reason
from quantscope.quant.metrics.box_layouts import Found, find_layouts
from quantscope.quant.metrics.detections import Layout, Rows, ious, relative_errors
from quantscope.quant.metrics.metric import Batch, Metric, bound, ratio
from quantscope.quant.metrics.observed import Observed
from quantscope.quant.metrics.request import BoxRequest
from quantscope.quant.metrics.scores import FOUND, GIVEN, NOISE, Decisions
from quantscope.quant.metrics.softening import soft_decisions
from quantscope.schema.dtypes import Array

# Whether a sample has a detection of a class at all, counted as the detections themselves are.
_PRESENT_IN_BOTH, _PRESENT_BEFORE, _PRESENT_AFTER, _ANCHORS = range(NOISE + 1, NOISE + 5)
_CODINGS = {
    "corners": "corners",
    "centres": "centres and sizes",
    "grid": "offsets from a grid's cells",
    "offsets": "offsets from anchors that the file does not hold",
}
_BOX_WEIGHT = 0.25  # A box may move a little at no cost, as a score may not.


@dataclass(frozen=True, kw_only=True, eq=False)
class Boxes(Decisions):
    kind = "boxes"
    case = "detection"

    layout: Layout
    names: tuple[str, ...] = ()

    @classmethod
    def recognise(cls, outputs: Sequence[Observed], is_asked: bool) -> Iterator[Metric]:
        return map(cls.of, find_layouts(outputs, is_asked))

    @classmethod
    def of(cls, found: Found) -> "Boxes":
        layout, used, why = found
        fields = bound(f"{why}, as {_CODINGS[layout.coding]}", *used)
        names = next(filter(None, (output.facts.class_names for output in used[1:])), ())
        fields["is_selected"] |= layout.is_final
        return cls(**fields, layout=layout, names=names)

    def read_as(self, asked: BoxRequest) -> "Boxes":
        if asked.coding is None:
            return self
        layout = replace(self.layout, coding=asked.coding, is_y_first=asked.is_y_first, grid=None)
        return replace(self, layout=layout, why=f"its boxes were said to be {_CODINGS[asked.coding]}")

    def tally(self, before: Batch, after: Batch) -> Array:
        pairs = zip(zip(*before, strict=True), zip(*after, strict=True), strict=True)
        return np.array([self._tally(self.layout.rows(old), self.layout.rows(new)) for old, new in pairs])

    def _tally(self, ours: Rows, theirs: Rows) -> list[float]:
        given, found = (self.layout.detections(rows, self.threshold) for rows in (ours, theirs))
        kept = len(self.layout.matches(given, found))
        soft, other = (soft_decisions(rows.scores, self.threshold) for rows in (ours, theirs))
        if self.layout.is_final:
            soft, other = np.sort(soft), np.sort(other)
        noise = np.sum((other - soft) ** 2) + _BOX_WEIGHT * np.sum(self._box_errors(ours, theirs) ** 2)
        present, remaining = set(given.classes.tolist()), set(found.classes.tolist())
        presence = len(present & remaining), len(present), len(remaining)
        return [kept, len(given.scores), len(found.scores), np.sum(soft**2), noise, *presence, len(soft)]

    def _box_errors(self, ours: Rows, theirs: Rows) -> Array:
        """For each candidate that fires in the original: from 0 for the same box to 1 for another."""
        fired = ours.scores >= self.threshold
        old = ours.take(fired)
        if self.layout.is_final:
            likeness = self.layout.likeness(old, theirs.take(theirs.scores >= self.threshold / 4))
            return np.asarray(1 - likeness.max(axis=1, initial=0))
        new = theirs.take(fired)
        is_raw = self.layout.coding == "offsets"
        errors = 2 * relative_errors(old.boxes, new.boxes) if is_raw else 1 - ious(old.boxes, new.boxes)
        errors = np.maximum(errors, 2 * relative_errors(old.extras, new.extras))
        return np.where(old.classes == new.classes, errors.clip(0, 1), 1)

    def value(self, totals: Array) -> Array:
        """Several anchors fire for one object, so without suppression a false one would weigh too little."""
        present = totals[..., _PRESENT_BEFORE] + totals[..., _PRESENT_AFTER]
        presence = ratio(2 * totals[..., _PRESENT_IN_BOTH], present)
        return np.minimum(super().value(totals), presence if self.layout.coding == "offsets" else 1)

    def cases(self, totals: Array) -> float:
        columns = [_PRESENT_BEFORE, _PRESENT_AFTER] if self.layout.coding == "offsets" else [GIVEN, FOUND]
        return float(totals[columns].max())

    def details(self, totals: Array) -> str:
        return ("anchors that fire: " if self.layout.coding == "offsets" else "") + super().details(totals)

    def symptom(self, totals: Array, samples: int) -> Reason | None:
        if not totals[GIVEN]:
            return Reason("no-detections", "it detects nothing")
        if not self.layout.is_final and totals[GIVEN] > 0.25 * totals[_ANCHORS]:
            return Reason("saturated", "it detects something nearly everywhere")
        return None

    def logit_places(self) -> tuple[int, ...]:
        layout = self.layout
        stands_alone = layout.scores.output != layout.boxes.output and layout.background is None
        return (self.places[layout.scores.output],) if layout.are_logits and stands_alone else ()
