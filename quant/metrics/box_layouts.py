"""Works out which outputs of a detector hold what, from their shapes and the original's values."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from quantscope.quant.analysis.outputs import POST_PROCESS
from quantscope.quant.metrics.detections import Coding, Field, Layout
from quantscope.quant.metrics.observed import Observed
from quantscope.schema.dtypes import Array

_FEWEST_ANCHORS = 16
_WIDEST_BOXES = 40  # with 18 keypoints
_STRIDES = ((8, 16, 32), (8, 16, 32, 64))


class Found(NamedTuple):
    layout: Layout
    outputs: list[Observed]
    why: str


def find_layouts(outputs: Sequence[Observed], is_asked: bool) -> Iterator[Found]:
    free = list(outputs)
    for find in (_post_processed, _boxes_with_scores, _one_table):
        while found := next(find(free, is_asked), None):
            yield found
            free = [output for output in free if output not in found.outputs]


def layout_of(boxes: Observed, scores: Observed, outputs: Sequence[Observed]) -> Found | None:
    """For two outputs that the user has named. Classes and a count are looked for among the others."""
    found = (each for each in _boxes_with_scores(list(outputs), True) if each.outputs[:2] == [boxes, scores])
    return next((each._replace(why="these outputs were named as boxes and scores") for each in found), None)


def _post_processed(outputs: list[Observed], _is_asked: bool) -> Iterator[Found]:
    slots = {output.facts.slot: output for output in outputs if output.facts.last == POST_PROCESS}
    if slots.keys() >= {0, 2}:
        order = [slot for slot in (0, 2, 1, 3) if slot in slots]  # boxes, scores, classes and count
        classes, count = (Field(order.index(slot), 1) if slot in slots else None for slot in (1, 3))
        layout = Layout(
            "corners", Field(0, 4), Field(1, 1), None, classes, count, is_final=True, is_y_first=True
        )
        yield Found(layout, [slots[slot] for slot in order], f"it comes from {POST_PROCESS}")


def _may_be_boxes(output: Observed, is_asked: bool) -> bool:
    is_hinted = output.facts.content == "bounding box" or output.is_called("box") or output.facts.is_selected
    return not output.is_ids and output.size > 0 and bool(is_asked or is_hinted or output.input_picture)


def _tables(output: Observed, number: int) -> Iterator[Field]:
    """The ways to read it as rows: by its last axis, or transposed."""
    yield Field(number, output.width)
    if len(output.dims) == 2:
        yield Field(number, output.dims[0], is_transposed=True)


def _read(output: Observed, field: Field) -> Array:
    """Samples × rows × columns."""
    return np.array([field._replace(output=0).of([sample]) for sample in output.values], np.float64)


def _boxes_with_scores(outputs: list[Observed], is_asked: bool) -> Iterator[Found]:
    readings = [(o, field) for o in outputs if _may_be_boxes(o, is_asked) for field in _tables(o, 0)]
    # Four columns are surer to be boxes than more are, and a probability is less sure to be.
    for boxes, field in sorted(readings, key=lambda pair: (pair[1].width != 4, pair[0].is_probability)):
        rows = boxes.size // field.width
        has_keypoints = 4 < field.width <= _WIDEST_BOXES and not field.width % 2 and not boxes.is_probability
        if not (field.width == 4 or has_keypoints) or boxes.facts.last == "SOFTMAX":
            continue
        if rows < _FEWEST_ANCHORS and not (is_asked or boxes.facts.is_selected):
            continue
        beside = [other for other in outputs if other is not boxes and other.size % rows == 0 < other.size]
        for scores in sorted(beside, key=lambda other: (other.is_whole, not other.is_probability)):
            width = scores.size // rows
            is_transposed = width > 1 and scores.width != width
            if scores.is_ids or (is_transposed and scores.dims != (width, rows)):
                continue
            extras = field._replace(start=4) if has_keypoints else None
            layout = Layout(
                "offsets", field._replace(stop=4), Field(1, width, 0, None, is_transposed), extras=extras
            )
            layout = _with_scores(layout, _read(scores, layout.scores), scores.facts.is_selected)
            layout, used = _with_companions(layout, [boxes, scores], outputs, rows)
            if is_asked or layout.is_final or _is_sparse(layout, used):
                yield Found(
                    _with_coding(layout, used), used, "it has boxes, and another output has their scores"
                )


def _with_companions(
    layout: Layout, used: list[Observed], outputs: list[Observed], rows: int
) -> tuple[Layout, list[Observed]]:
    """Adds the classes, the count and all else that was picked with the boxes, and so is in their order."""
    if layout.scores.width > 1:
        return layout, used
    others = [output for output in outputs if output not in used]
    ids = [output for output in others if output.size == rows and output.is_whole]
    # Beside the classes there may be the anchors' own numbers, which the boxes already speak for.
    ids.sort(key=lambda output: len(np.unique(output.values)))
    if ids and ids[0].facts.last != "TOPK_V2":
        layout, used = replace(layout, classes=Field(len(used), 1)), [*used, ids.pop(0)]
    if not layout.is_final:
        return layout, used
    if count := next((o for o in others if o not in used + ids and o.size == 1 and o.is_whole), None):
        layout, used = replace(layout, count=Field(len(used), 1)), [*used, count]
    picked = [o for o in others if o.facts.is_selected and not o.is_whole and o.dims[:1] == (rows,)]
    if picked and not layout.extras:
        layout, used = replace(layout, extras=Field(len(used), picked[0].size // rows)), [*used, picked[0]]
    return layout, used + [output for output in ids if output.facts.is_selected]


def _with_scores(layout: Layout, scores: Array, is_selected: bool) -> Layout:
    are_logits = bool(scores.min() < 0 or scores.max() > 1)
    is_padded = is_selected and scores.max() <= 1 and np.isin(scores[scores < 0], -1).all()
    winner = int(np.bincount(scores.argmax(axis=2).ravel()).argmax())
    is_background = scores.shape[2] > 1 and np.median(scores[..., winner]) > (0 if are_logits else 0.5)
    is_sorted = scores.shape[2] == 1 and np.ptp(scores) > 0 and (np.diff(scores, axis=1) <= 0).all()
    return replace(
        layout,
        are_logits=are_logits and not is_padded,
        background=winner if is_background else None,
        is_final=bool(is_selected or is_sorted),
    )


def _is_sparse(layout: Layout, outputs: list[Observed]) -> bool:
    """Most anchors see nothing."""
    samples = zip(*(output.values for output in outputs), strict=True)
    return bool(np.median([layout.rows(sample).scores for sample in samples]) < 0.25)


def _one_table(outputs: list[Observed], is_asked: bool) -> Iterator[Found]:
    """YOLO's: four coordinates, perhaps an objectness, and then the classes or a class's id."""
    for output in outputs:
        is_table = _may_be_boxes(output, is_asked) and len(output.dims) == 2 and not output.pixels
        for field in sorted(_tables(output, 0), key=lambda field: field.width) if is_table else ():
            table = _read(output, field)
            is_few = table.shape[1] < _FEWEST_ANCHORS and not (is_asked or output.facts.is_selected)
            if field.width < 5 or is_few or output.facts.last == "SOFTMAX":
                continue
            layout = _table_layout(field, table, output, is_asked)
            # A table of nothing but sparse probabilities has no coordinates.
            has_coordinates = np.abs(table[..., 2:4]).mean() > 4 * np.median(table[..., 4].clip(0))
            if layout and (is_asked or layout.is_final or (has_coordinates and _is_sparse(layout, [output]))):
                layout = _with_coding(layout, [output])
                if is_asked or layout.coding != "offsets" or not output.is_probability:
                    yield Found(layout, [output], "each of its rows is a box with scores")


def _table_layout(field: Field, table: Array, output: Observed, is_asked: bool) -> Layout | None:
    is_probability = (table.min(axis=(0, 1)) >= 0) & (table.max(axis=(0, 1)) <= 1)
    boxes, first, rest = field._replace(stop=4), field._replace(start=4, stop=5), field._replace(start=5)
    if not is_probability[4]:
        return Layout("offsets", boxes, field._replace(start=4), are_logits=True) if is_asked else None
    single = _with_scores(Layout("offsets", boxes, first), table[..., 4:5], output.facts.is_selected)
    if field.width > 5 and (table[..., 5] == np.rint(table[..., 5])).all() and single.is_final:
        extras = field._replace(start=6) if field.width > 6 else None
        return replace(single, classes=rest._replace(stop=6), extras=extras)
    stop = 4 + int(np.argmin(np.append(is_probability[4:], False)))
    # Keypoints may lie from 0 to 1 too. Unlike classes, they follow the box's position.
    if stop > 5 and np.ptp(table[..., 5]) and _tiles(table[..., 5:7]):
        stop = 5
    extras = field._replace(start=stop) if stop < field.width else None
    if stop == 5:
        return replace(single, extras=extras)
    best, fired = table[..., 5:stop].max(axis=2), table[..., 4] >= 0.5
    # Classes under an objectness are never trained on the background, and are high wherever it fires.
    if np.median(best) > 0.02 or (fired.any() and np.median(best[fired]) > 0.3):
        return Layout(
            "offsets", boxes, rest._replace(stop=stop), first, extras=extras, is_final=single.is_final
        )
    return Layout(
        "offsets", boxes, field._replace(start=4, stop=stop), extras=extras, is_final=single.is_final
    )


def _with_coding(layout: Layout, outputs: list[Observed]) -> Layout:
    boxes = _read(outputs[0], layout.boxes)
    are_corners = np.mean((boxes[..., 2:] >= boxes[..., :2]).all(axis=2)) > 0.98
    coding: Coding = "corners" if are_corners else "centres"
    centres = (boxes[..., :2] + boxes[..., 2:]) / 2 if are_corners else boxes[..., :2]
    sizes = boxes[..., 2:] - boxes[..., :2] * are_corners
    is_placed = _tiles(centres) and np.ptp(centres.mean(axis=0)) > np.median(sizes)
    if layout.is_final or (is_placed and np.mean(sizes >= 0) > 0.98):
        # Grids run row by row, so y is the coordinate that changes slowly.
        steps = np.abs(np.diff(centres.mean(axis=0), axis=0)).sum(axis=0)
        return replace(
            layout, coding=coding, is_y_first=not layout.is_final and bool(steps[0] < steps[1] / 2)
        )
    grid = _grid(outputs[0].input_picture, boxes.shape[1]) if layout.objectness else None
    is_logarithmic = grid is not None and np.quantile(np.abs(boxes), 0.99) < 6 and boxes[..., 2:].min() < 0
    return replace(layout, coding="grid", grid=grid) if is_logarithmic else layout


def _tiles(centres: Array) -> bool:
    """Decoded boxes follow their anchors across the picture, whatever it shows. Offsets do not."""
    usual = centres.mean(axis=0)
    span = np.ptp(usual, axis=0)
    spread = np.subtract(*np.quantile(usual, [0.75, 0.25], axis=0))
    steps = np.median(np.abs(np.diff(usual, axis=0)), axis=0)
    is_steady = np.median(centres.std(axis=0), axis=0) < 0.1 * span
    return bool((spread > 0.3 * span).all() and is_steady.all() and (steps < 0.03 * span).any())


def _grid(picture: tuple[int, int] | None, anchors: int) -> Array | None:
    """YOLOX's anchors: every cell at each stride, row by row."""
    for strides in _STRIDES if picture else ():
        assert picture is not None
        cells = [(x, y, s) for s in strides for y in range(picture[0] // s) for x in range(picture[1] // s)]
        if len(cells) == anchors:
            return np.array(cells, np.float64)
    return None
