"""The candidate ranges, as labelled brackets above a histogram, and a shade over what is clipped."""

from collections.abc import Callable, Sequence
from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QFont, QFontMetricsF, QPainter, QPen

from quantscope.gui.widgets import theme
from quantscope.quant.analysis.candidates import Candidate
from quantscope.quant.base import text
from quantscope.quant.numerics.ranges import METHOD_LABELS, Range


def quality(candidate: Candidate) -> str:
    return ("≈ " if candidate.is_estimate else "") + text.decibels(candidate.sqnr_db)


class Lanes(pg.GraphicsObject):  # type: ignore[misc]
    """Drawn in the view box's pixels, so that its text and spacing ignore the data's scale."""

    def __init__(self, box: Any, font: QFont, choose: Callable[[str], None]) -> None:
        super().__init__(box)
        self._box, self._font, self._choose = box, font, choose
        self._pitch = QFontMetricsF(font).height() + 1
        self._candidates: Sequence[Candidate] = ()
        self._chosen: Candidate | None = None
        self._hovered: Candidate | None = None
        self._limits: Range | None = None
        self._can_choose = False
        self.setZValue(-200)  # beneath the data, so that the limits are grabbed first
        box.sigResized.connect(self._resized)
        box.sigXRangeChanged.connect(self._resized)

    @property
    def depth(self) -> float:
        return self._pitch * len(self._candidates)

    def show_ranges(
        self,
        candidates: Sequence[Candidate],
        chosen: Candidate | None,
        limits: Range | None,
        can_choose: bool,
    ) -> None:
        self._candidates, self._chosen, self._limits, self._can_choose = (
            candidates,
            chosen,
            limits,
            can_choose,
        )
        self.update()

    def boundingRect(self) -> QRectF:
        return QRectF(self._box.rect())

    def paint(self, painter: QPainter, *_: object) -> None:
        colours, whole = theme.current(), self.boundingRect()
        painter.setFont(self._font)
        if self._limits:
            left, right = (self._x(end) for end in self._limits)
            for start, stop in ((0, left), (right, whole.width())):
                painter.fillRect(
                    QRectF(start, 0, stop - start, whole.height()), theme.faded(colours.line, 0.13)
                )
        for lane, candidate in enumerate(self._candidates):
            is_chosen = self._chosen is not None and candidate.method == self._chosen.method
            colour = (
                colours.accent if is_chosen else colours.text if candidate is self._hovered else colours.muted
            )
            left, right, y = self._x(candidate.low), self._x(candidate.high), (lane + 0.5) * self._pitch
            label = f"{METHOD_LABELS[candidate.method]}  {quality(candidate)}"
            half = painter.fontMetrics().horizontalAdvance(label) / 2 + 6
            middle = (max(left, 0) + min(right, whole.width())) / 2
            if right - left < 2 * half + 8:  # too narrow to hold its label
                middle = right + half if right + 2 * half < whole.width() else left - half
            painter.setPen(QPen(theme.faded(colour, 0.45), 1, Qt.PenStyle.DotLine))
            for x in (left, right):
                painter.drawLine(QLineF(x, y, x, whole.height()))
            painter.setPen(QPen(colour if is_chosen else theme.faded(colour, 0.7), 1.6 if is_chosen else 1))
            for x in (left, right):
                painter.drawLine(QLineF(x, y - 3, x, y + 3))
            for start, stop in ((left, min(right, middle - half)), (max(left, middle + half), right)):
                if start < stop:
                    painter.drawLine(QLineF(start, y, stop, y))
            painter.setPen(colour)
            room = QRectF(middle - half, lane * self._pitch, 2 * half, self._pitch)
            painter.drawText(room, Qt.AlignmentFlag.AlignCenter, label)

    def hoverEvent(self, event: Any) -> None:
        hovered = None if event.isExit() else self._at(event.pos())
        if hovered is not self._hovered:
            self._hovered = hovered
            self.setCursor(Qt.CursorShape.PointingHandCursor if hovered else Qt.CursorShape.ArrowCursor)
            self.update()

    def mouseClickEvent(self, event: Any) -> None:
        if event.button() == Qt.MouseButton.LeftButton and (candidate := self._at(event.pos())):
            event.accept()
            self._choose(candidate.method)

    def _at(self, place: QPointF) -> Candidate | None:
        lane = int(place.y() // self._pitch)
        return self._candidates[lane] if self._can_choose and 0 <= lane < len(self._candidates) else None

    def _x(self, value: float) -> float:
        (low, high), width = self._box.viewRange()[0], self._box.width()
        return float(min(max((value - low) / (high - low) * width, -10), width + 10))

    def _resized(self, *_: object) -> None:
        self.prepareGeometryChange()
        self.update()
