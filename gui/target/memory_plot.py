"""Micro's arena over one run: a bar for each operator, the arena's size and the limit."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt, Signal
from PySide6.QtGui import QHelpEvent, QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QApplication, QToolTip

from quantscope.gui.plots.plot import Plot
from quantscope.gui.target.memory_use import MemoryUse
from quantscope.gui.widgets import theme
from quantscope.gui.widgets.basic import tip
from quantscope.quant.base import text

_FARTHEST_LIMIT = 4  # times the arena; one beyond would flatten the bars
_STEPS = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1}


class MemoryPlot(Plot):
    picked = Signal(int)  # a moment's place in the run

    def __init__(self) -> None:
        self._use: MemoryUse | None = None
        self._limit: int | None = None
        self._current: int | None = None
        self._pressed = QPoint()
        super().__init__("Memory over the run. The arrow keys step through the operators.", "", "")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMinimumHeight(5 * self.fontMetrics().height())
        self.y_axis.setWidth(self.fontMetrics().horizontalAdvance("8888") + 22)
        self.x_axis.hide()  # Added conversions would shift its numbers away from the graph's.
        self._records, self.bars = (self.add(pg.BarGraphItem(x=[], height=[], width=1)) for _ in range(2))
        self._arena, self.limit = (self.add(pg.InfiniteLine(angle=0)) for _ in range(2))
        self._peak = self.add(pg.ScatterPlotItem(antialias=True))

    def show_use(self, use: MemoryUse | None, limit: int | None, current: int | None) -> None:
        self._use, self._limit, self._current = use, limit, current
        self.redraw()

    def position_of(self, place: int) -> QPoint:
        """In the viewport."""
        middle = QPointF(place, self.box.viewRect().center().y())
        position: QPoint = self.view.mapFromScene(self.box.mapViewToScene(middle))
        return position

    def redraw(self) -> None:
        if not (use := self._use):
            return
        colours, total = theme.current(), use.arena.total
        unit, unit_name = (10**6, "MB") if total >= 2 * 10**6 else (1000, "kB")
        limit = self._limit if self._limit and self._limit <= _FARTHEST_LIMIT * total else 0
        base = use.arena.persistent / unit
        live = np.array([moment.live / unit for moment in use.profile.moments])
        places, plain = np.arange(len(live)), theme.faded(colours.after, 0.65)
        is_over = (base + live) * unit > (self._limit or np.inf) + 0.5
        fills = [colours.error if over else plain for over in is_over]
        outlines = [self.pen(colours.text, 1.5) if n == self._current else pg.mkPen(None) for n in places]
        self._records.setOpts(x=places, height=base, width=0.86, brush=colours.border, pen=pg.mkPen(None))
        self.bars.setOpts(x=places, y0=base, height=live, width=0.86, brushes=fills, pens=outlines)
        top = max(total, limit) / unit
        peaks = [int(live.argmax())] if len(live) else []
        self._peak.setData(
            peaks, base + live[peaks] + 0.07 * top, symbol="t", size=9, brush=colours.text, pen=None
        )
        self._arena.setPen(self.pen(colours.line, 1))
        self._arena.setPos(total / unit)
        dashed = self.pen(colours.error, 1.2)
        dashed.setDashPattern([5, 5])
        self.limit.setPen(dashed)
        self.limit.setPos(limit / unit)
        self.limit.setVisible(bool(limit))
        self.set_titles("", unit_name)
        self.set_span(-0.5, len(live) - 0.5, 0.01)
        self.box.setYRange(0, 1.16 * top, padding=0)

    def _place_at(self, position: QPoint) -> int | None:
        place: int = round(self.box.mapSceneToView(self.view.mapToScene(position)).x())
        return place if self._use and 0 <= place < len(self._use.profile.moments) else None

    def keyPressEvent(self, event: QKeyEvent) -> None:
        step = _STEPS.get(Qt.Key(event.key()))
        if step and self._use and self._current is not None:
            self.picked.emit(min(max(self._current + step, 0), len(self._use.profile.moments) - 1))
        else:
            super().keyPressEvent(event)

    def eventFilter(self, watched: object, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (use := self._use):
            place = self._place_at(event.pos())
            lines = () if place is None else (use.title(place), *text.listed(use.alive(place), 8).split(", "))
            QToolTip.showText(event.globalPos(), tip(*lines), self)
            return True
        if isinstance(event, QMouseEvent) and event.button() is Qt.MouseButton.LeftButton:
            position = event.position().toPoint()
            if event.type() is QEvent.Type.MouseButtonPress:
                self._pressed = position
            elif event.type() is QEvent.Type.MouseButtonRelease:
                is_click = (position - self._pressed).manhattanLength() < QApplication.startDragDistance()
                if is_click and (place := self._place_at(position)) is not None:
                    self.setFocus()
                    self.picked.emit(place)
        return super().eventFilter(watched, event)
