"""A detector's outputs as boxes: decoding, non-maximum suppression and matching."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from quantscope.quant.metrics.softening import sigmoid, softmax
from quantscope.schema.dtypes import Array

Coding = Literal["corners", "centres", "grid", "offsets"]
MATCHING_IOU = 0.5
_SUPPRESSING_IOU = 0.45
_MOST_CANDIDATES = 1000


class Field(NamedTuple):
    """Some columns of one output, which has a row for each anchor or detection."""

    output: int  # among the metric's own
    width: int
    start: int = 0
    stop: int | None = None
    is_transposed: bool = False

    def of(self, outputs: Sequence[Array]) -> Array:
        values = outputs[self.output]
        table = values.reshape(self.width, -1).T if self.is_transposed else values.reshape(-1, self.width)
        return table[:, self.start : self.stop]


class Rows(NamedTuple):
    """Candidates, or the detections among them."""

    boxes: Array  # two corners; or the offsets as they are, where nothing says how to decode them
    scores: Array
    classes: Array
    extras: Array  # keypoints and the like
    anchors: Array

    def take(self, rows: Array) -> "Rows":
        return Rows(*(field[rows] for field in self))


@dataclass(frozen=True, eq=False)
class Layout:
    coding: Coding
    boxes: Field
    scores: Field
    objectness: Field | None = None
    classes: Field | None = None
    count: Field | None = None
    extras: Field | None = None
    are_logits: bool = False
    background: int | None = None  # a class that is no detection
    is_final: bool = False  # the model has already sorted and thinned them
    is_y_first: bool = False
    grid: Array | None = None  # each anchor's column, row and stride

    def rows(self, outputs: Sequence[Array]) -> Rows:
        """Of one sample."""
        scores = self.scores.of(outputs)
        if self.background is not None:
            scores = (softmax(scores) if self.are_logits else scores) * (
                np.arange(scores.shape[1]) != self.background
            )
        classes = scores.argmax(axis=1)
        anchors = np.arange(len(classes))
        best = scores[anchors, classes].astype(np.float64)
        best = sigmoid(best) if self.are_logits and self.background is None else best
        if self.objectness:
            objectness = self.objectness.of(outputs)[:, 0]
            best = best * (sigmoid(objectness) if self.are_logits else objectness)
        if self.classes:  # Apps cast classes and counts to integers, and do not round them.
            classes = np.nan_to_num(self.classes.of(outputs)[:, 0]).astype(np.int64)
        if self.count:
            best = np.where(anchors < np.trunc(self.count.of(outputs)[0, 0]), best, 0)
        extras = self.extras.of(outputs) if self.extras else np.zeros((len(best), 0))
        return Rows(
            self._decoded(self.boxes.of(outputs).astype(np.float64)),
            np.nan_to_num(best),
            classes,
            extras,
            anchors,
        )

    def _decoded(self, boxes: Array) -> Array:
        if self.coding in ("corners", "offsets"):
            return boxes
        centres, sizes = boxes[:, :2], boxes[:, 2:]
        if self.grid is not None:
            stride = self.grid[:, 2:]
            centres, sizes = (centres + self.grid[:, :2]) * stride, np.exp(sizes.clip(max=20)) * stride
        return np.hstack([centres - sizes / 2, centres + sizes / 2])

    def detections(self, rows: Rows, threshold: float) -> Rows:
        """The best first."""
        fired = np.flatnonzero(rows.scores >= threshold)
        found = rows.take(fired[np.argsort(-rows.scores[fired], kind="stable")][:_MOST_CANDIDATES])
        if self.is_final or self.coding == "offsets":
            return found
        overlaps = np.triu(_same_class_ious(found, found) > _SUPPRESSING_IOU, 1)
        stays = np.ones(len(overlaps), bool)
        for row in np.flatnonzero(overlaps.any(axis=1)):
            if stays[row]:
                stays &= ~overlaps[row]
        return found.take(stays)

    def likeness(self, ours: Rows, theirs: Rows) -> Array:
        """For each pair: the IoU, or a number on its scale that says how near the offsets at one
        anchor are.
        """
        if self.coding == "offsets":
            likeness = (ours.anchors[:, None] == theirs.anchors) & (ours.classes[:, None] == theirs.classes)
            compared = [np.hstack([rows.boxes, rows.extras]) for rows in (ours, theirs)]
        else:
            likeness, compared = _same_class_ious(ours, theirs), [ours.extras, theirs.extras]
        first, second = np.nonzero(likeness)
        likeness = likeness.astype(np.float64)
        if compared[0].size:
            nearness = 1 - 2 * relative_errors(compared[0][first], compared[1][second])
            likeness[first, second] = np.minimum(likeness[first, second], nearness.clip(0))
        return np.asarray(np.nan_to_num(likeness))

    def matches(self, ours: Rows, theirs: Rows) -> list[tuple[int, int]]:
        """Pairs of rows. Each of the original's detections, best first, takes the likest that is left."""
        likeness, pairs = self.likeness(ours, theirs), []
        for row in np.flatnonzero(likeness.max(axis=1, initial=0) >= MATCHING_IOU):
            if likeness[row, partner := int(likeness[row].argmax())] >= MATCHING_IOU:
                pairs.append((int(row), partner))
                likeness[:, partner] = 0
        return pairs


def relative_errors(ours: Array, theirs: Array) -> Array:
    """For each row, against its own length or the usual one.

    A box that is a quarter off has an IoU near 0.5.
    """
    lengths = np.linalg.norm(ours, axis=1)
    usual = np.sqrt(np.mean(lengths**2)) if len(lengths) else 0
    return np.asarray(np.linalg.norm(theirs - ours, axis=1) / np.maximum(lengths, usual).clip(1e-12))


def ious(ours: Array, theirs: Array) -> Array:
    """Of boxes whose last axis holds two corners; the other axes broadcast."""
    sides = np.minimum(ours[..., 2:], theirs[..., 2:]) - np.maximum(ours[..., :2], theirs[..., :2])
    shared = sides.clip(0).prod(axis=-1)
    union = sum((boxes[..., 2:] - boxes[..., :2]).clip(0).prod(axis=-1) for boxes in (ours, theirs)) - shared
    return np.where((ours == theirs).all(axis=-1), 1.0, shared / np.maximum(union, 1e-30))


def _same_class_ious(ours: Rows, theirs: Rows) -> Array:
    return np.asarray(
        ious(ours.boxes[:, None], theirs.boxes[None]) * (ours.classes[:, None] == theirs.classes)
    )
