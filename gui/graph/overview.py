"""Paints the graph from afar, as blocks and lines. The work is bounded by the pixels, not by the cards."""

from collections.abc import Collection
from itertools import starmap

import numpy as np
from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from quantscope.gui.graph.diagram import Box
from quantscope.gui.graph.scene import Scene
from quantscope.gui.widgets.theme import faded, mixed
from quantscope.schema.dtypes import Array

_LIMIT = 2**15 - 1  # four coordinates pack into one integer
_MOST_LINES = 2500
_LOWEST_FRAME = 12  # pixels


def paint_overview(painter: QPainter, scene: Scene, area: Box, target: QRectF) -> None:
    """Stretches `area` of the diagram over `target`."""
    diagram, shading, theme = scene.diagram, scene.shading, scene.shading.theme
    ratio = painter.device().devicePixelRatioF()
    origin = np.array(area[:2] * 2)
    scale = ratio * np.array(
        [target.width() / (area[2] - area[0]), target.height() / (area[3] - area[1])] * 2
    )

    def pixels(boxes: Array) -> Array:
        snapped: Array = np.clip((boxes - origin) * scale + 0.5, 0, _LIMIT).astype(np.int16)
        return snapped

    def blocks(cards: Array, colour: QColor, margin: float = 0) -> None:
        painter.setBrush(colour)
        grow = round(margin * ratio)
        corners = _distinct(pixels(diagram.card_boxes.boxes[cards]))
        sizes = np.maximum(corners[:, 2:] - corners[:, :2], (2, 1)) + 2 * grow
        painter.drawRects(list(starmap(QRectF, np.hstack([corners[:, :2] - grow, sizes]).tolist())))

    def lines(segments: Array, colour: QColor, width: float) -> None:
        ends = pixels(diagram.segments[segments])
        length = np.abs(ends[:, :2] - ends[:, 2:]).max(axis=1, initial=0)
        shortest = np.partition(length, -_MOST_LINES)[-_MOST_LINES] if len(length) > _MOST_LINES else 0
        painter.setPen(QPen(colour, round(width * ratio)))
        painter.drawLines(list(starmap(QLineF, _distinct(ends[length > shortest]).tolist())))

    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
    painter.translate(target.topLeft())
    painter.scale(1 / ratio, 1 / ratio)
    frames = _distinct(pixels(diagram.frame_boxes.boxes[diagram.frame_boxes.meeting(area)]))
    frames[:, 2:] -= frames[:, :2]
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(faded(theme.line, 0.1))
    painter.drawRects(list(starmap(QRectF, frames[frames[:, 3] >= _LOWEST_FRAME].tolist())))
    segments, cards = diagram.segment_boxes.meeting(area), diagram.card_boxes.meeting(area)
    lines(segments, mixed(theme.line, theme.canvas, 0.3), 0.7)
    if scene.highlight.links:
        lines(_among(segments, diagram.segment_links[segments], scene.highlight.links), theme.accent, 2)
    painter.setPen(Qt.PenStyle.NoPen)
    blocks(_among(cards, cards, scene.matches), theme.warning, 2)
    marked = (number for part in scene.marked for number in diagram.cards_showing(part))
    chosen = _among(cards, cards, scene.highlight.cards.union(marked))
    blocks(chosen, theme.accent, 4)
    blocks(chosen, theme.canvas, 2)
    codes = shading.codes[cards]
    for code in np.flatnonzero(np.bincount(codes)).tolist():
        blocks(cards[codes == code], shading.colours[code])
    painter.restore()


def _among(numbers: Array, keys: Array, wanted: Collection[int]) -> Array:
    found: Array = numbers[np.isin(keys, np.fromiter(wanted, int, len(wanted)), kind="table")]
    return found


def _distinct(rows: Array) -> Array:
    packed = np.sort(np.ascontiguousarray(rows).view(np.int64).ravel())
    first = np.ones(len(packed), bool)
    first[1:] = packed[1:] != packed[:-1]
    distinct: Array = packed[first].view(np.int16).reshape(-1, 4).astype(float)
    return distinct
