"""The candidate ranges, as labelled brackets above a histogram, and a shade over what is clipped.

Each bracket has a lane to itself, in a strip that nothing else draws in, so no line can cross a label.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import pyqtgraph as pg
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QFont, QFontMetricsF, QPainter, QPen

from quantscope.gui.widgets import theme
from quantscope.quant.analysis.candidates import Candidate
from quantscope.quant.base import text
from quantscope.quant.numerics.ranges import METHOD_LABELS, METHODS, Range


def quality(candidate: Candidate) -> str:
    return ("≈ " if candidate.is_estimate else "") + text.decibels(candidate.sqnr_db)


class Bracket(NamedTuple):
    """In the strip's pixels."""

    candidate: Candidate
    words: str
    label: QRectF
    lines: list[QLineF]


class Lanes(pg.GraphicsWidget):  # type: ignore[misc]
    """Drawn in pixels, so that its text and spacing ignore the data's scale."""

    def __init__(self, box: Any, font: QFont, choose: Callable[[str], None]) -> None:
        super().__init__()
        self._box, self._font, self._choose = box, font, choose
        self._metrics = QFontMetricsF(font)
        self._pitch = self._metrics.height() + 1
        self._methods: Sequence[str] = ()
        self._candidates: Mapping[str, Candidate] = {}
        self._chosen: Candidate | None = None
        self._hovered: Candidate | None = None
        self._can_choose = False
        self.shade = Shade(box)
        self.setFixedHeight(0)
        box.sigXRangeChanged.connect(self._repaint)

    def make_room(self, most: float, chosen: str | None) -> None:
        """A lane for each method, so that nothing moves as they arrive. A low plot has only the chosen."""
        self._methods = list(METHODS)
        if len(METHODS) * self._pitch > most:
            self._methods = [chosen] if chosen in METHODS and self._pitch <= most else []
        self.setFixedHeight(len(self._methods) * self._pitch + 2 * bool(self._methods))

    def show_ranges(
        self,
        candidates: Mapping[str, Candidate],
        chosen: Candidate | None,
        limits: Range | None,
        can_choose: bool,
    ) -> None:
        self._candidates, self._chosen, self._can_choose = dict(candidates), chosen, can_choose
        self.shade.limits = limits
        self._repaint()

    def brackets(self) -> list[Bracket]:
        lanes = enumerate(map(self._candidates.get, self._methods))
        return [self._bracket(candidate, lane * self._pitch) for lane, candidate in lanes if candidate]

    def paint(self, painter: QPainter, *_: object) -> None:
        colours = theme.current()
        painter.setFont(self._font)
        for candidate, words, label, lines in self.brackets():
            is_chosen = self._chosen is not None and candidate.method == self._chosen.method
            colour = (
                colours.accent if is_chosen else colours.text if candidate is self._hovered else colours.muted
            )
            painter.setPen(QPen(colour if is_chosen else theme.faded(colour, 0.7), 1.6 if is_chosen else 1))
            painter.drawLines(lines)
            painter.setPen(colour)
            painter.drawText(label, Qt.AlignmentFlag.AlignCenter, words)

    def hoverEvent(self, event: Any) -> None:
        hovered = None if event.isExit() else self._at(event.pos())
        if hovered is not self._hovered:
            self._hovered = hovered
            is_link = hovered is not None and self._can_choose
            self.setCursor(Qt.CursorShape.PointingHandCursor if is_link else Qt.CursorShape.ArrowCursor)
            self.shade.guides = (hovered.low, hovered.high) if hovered else ()
            self._repaint()

    def mouseClickEvent(self, event: Any) -> None:
        candidate = self._at(event.pos())
        if event.button() == Qt.MouseButton.LeftButton and candidate and self._can_choose:
            event.accept()
            self._choose(candidate.method)

    def _bracket(self, candidate: Candidate, top: float) -> Bracket:
        words, whole = f"{METHOD_LABELS[candidate.method]}  {quality(candidate)}", self._box.width()
        width, y = self._metrics.horizontalAdvance(words) + 12, top + self._pitch / 2
        ends = [_x(self._box, end) for end in (candidate.low, candidate.high)]
        left, right = (min(max(end, 0), whole) for end in ends)
        # Within the bracket if it fits, or else on the side that has more room.
        start = (left + right - width) / 2
        if right - left < width + 8:
            start = right if whole - right >= left else left - width
        start = min(max(start, 0), whole - width)
        lines = [
            QLineF(x, y - 3, x, y + 3) for x in ends if 0 <= x <= whole and not start < x < start + width
        ]
        parts = (left, min(right, start)), (max(left, start + width), right)
        lines += [QLineF(first, y, last, y) for first, last in parts if first < last]
        return Bracket(candidate, words, QRectF(start, top, width, self._pitch), lines)

    def _at(self, place: QPointF) -> Candidate | None:
        lane = int(place.y() // self._pitch)
        return self._candidates.get(self._methods[lane]) if 0 <= lane < len(self._methods) else None

    def _repaint(self, *_: object) -> None:
        self.update()
        self.shade.update()


class Shade(pg.GraphicsObject):  # type: ignore[misc]
    """Over what the limits clip, with guides at the ends of the bracket that is pointed at."""

    def __init__(self, box: Any) -> None:
        super().__init__(box)
        self._box = box
        self.limits: Range | None = None
        self.guides: Sequence[float] = ()
        self.setZValue(-200)  # beneath the data, so that the limits are grabbed first
        box.sigResized.connect(self._resized)

    def boundingRect(self) -> QRectF:
        return QRectF(self._box.rect())

    def paint(self, painter: QPainter, *_: object) -> None:
        colours, whole = theme.current(), self.boundingRect()
        if self.limits:
            left, right = (_x(self._box, end) for end in self.limits)
            for start, stop in ((0, left), (right, whole.width())):
                if start < stop:
                    clipped = QRectF(start, 0, stop - start, whole.height())
                    painter.fillRect(clipped, theme.faded(colours.line, 0.13))
        painter.setPen(QPen(colours.muted, 1, Qt.PenStyle.DotLine))
        for x in (_x(self._box, guide) for guide in self.guides):
            painter.drawLine(QLineF(x, 0, x, whole.height()))

    def _resized(self, *_: object) -> None:
        self.prepareGeometryChange()


def _x(box: Any, value: float) -> float:
    (low, high), width = box.viewRange()[0], box.width()
    return float(min(max((value - low) / (high - low) * width, -10), width + 10))
