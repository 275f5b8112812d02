"""Each task's figure, worked out the plain way from a model's known layout. None uses the product's code."""

import numpy as np


def agreement(before, after):
    ours, theirs = (outputs[0].reshape(len(outputs[0]), -1).argmax(axis=1) for outputs in (before, after))
    return np.mean(ours == theirs)


def worst_r2(before, after):
    ours, theirs = (outputs[0].reshape(len(outputs[0]), -1) for outputs in (before, after))
    return np.min(1 - np.mean((ours - theirs) ** 2, axis=0) / ours.var(axis=0))


def pooled_r2(before, after):
    return 1 - np.mean((before[0] - after[0]) ** 2) / before[0].var()


def mean_iou(before, after):
    """Of one probability for each pixel, or of logits along the last axis."""
    ours, theirs = (x[0] >= 0.5 if x[0].ndim < 4 else x[0].argmax(axis=-1) for x in (before, after))
    return np.mean(
        [np.sum((ours == c) & (theirs == c)) / np.sum((ours == c) | (theirs == c)) for c in np.unique(ours)]
    )


def f1(decode):
    """`decode` gives one sample's corners, scores and classes."""

    def measure(before, after):
        kept = total = 0
        for old, new in zip(zip(*before, strict=True), zip(*after, strict=True), strict=True):
            given, found = (_suppressed(*decode(*(x[0] for x in outputs))) for outputs in (old, new))
            total += len(given) + len(found)
            for box, kind in given:
                same = [n for n, (other, its) in enumerate(found) if its == kind and _iou(box, other) >= 0.5]
                if same:
                    kept += 1
                    del found[same[0]]
        return 2 * kept / total if total else np.nan

    return measure


def _suppressed(boxes, scores, classes):
    kept = []
    for n in sorted(np.flatnonzero(scores >= 0.5), key=lambda n: -scores[n])[:300]:
        if all(kind != classes[n] or _iou(boxes[n], box) <= 0.45 for box, kind in kept):
            kept.append((boxes[n], classes[n]))
    return kept


def _iou(a, b):
    shared = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    return shared / max(1e-12, (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)


def _corners(centres, sizes):
    return np.hstack([centres - sizes / 2, centres + sizes / 2])


def _cells(side):
    return np.array([(x, y) for y in range(side) for x in range(side)], float)


def _one_class(anchors, offsets, logits):
    boxes = _corners(anchors + offsets[:, :2], offsets[:, 2:4])
    return boxes, 0.5 + 0.5 * np.tanh(logits[:, 0] / 2), np.zeros(len(boxes))


def yolo(rows):
    return (
        _corners(rows[:, :2], rows[:, 2:4]),
        rows[:, 4] * rows[:, 5:].max(axis=1),
        rows[:, 5:].argmax(axis=1),
    )


def yolox(rows):
    cells = np.vstack([_cells(416 // stride) for stride in (8, 16, 32)])
    strides = np.concatenate([np.full((416 // stride) ** 2, stride) for stride in (8, 16, 32)])[:, None]
    return yolo(np.hstack([(rows[:, :2] + cells) * strides, np.exp(rows[:, 2:4]) * strides, rows[:, 4:]]))


def grid_of_12(offsets, logits):
    return _one_class((_cells(12) + 0.5) * 4, offsets, logits)


def blazepose(*outputs):
    logits, offsets = sorted(outputs, key=np.size)
    anchors = [np.repeat((_cells(side) + 0.5) * 128 / side, each, axis=0) for side, each in ((16, 2), (8, 6))]
    return _one_class(np.vstack(anchors), offsets, logits)


def ultraface(*outputs):
    scores, offsets = sorted(outputs, key=np.size)
    sides = {8: (10, 16, 24), 16: (32, 48), 32: (64, 96), 64: (128, 192, 256)}
    anchors = np.array(
        [
            ((x + 0.5) * stride, (y + 0.5) * stride, side)
            for stride in sides
            for y in range(-(-240 // stride))
            for x in range(-(-320 // stride))
            for side in sides[stride]
        ]
    )
    centres = anchors[:, :2] + 0.1 * offsets[:, :2] * anchors[:, 2:]
    return (
        _corners(centres, np.exp(0.2 * offsets[:, 2:]) * anchors[:, 2:]),
        scores[:, 1],
        np.zeros(len(scores)),
    )


def sorted_ten(boxes, scores, classes):
    return boxes, scores, classes


def post_processed(boxes, classes, scores, count):
    return boxes[: int(count)], scores[: int(count)], classes[: int(count)]
