"""Values before and after, with the candidate ranges and two limits to drag."""

from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent

from quantscope.gui.plots.lanes import Lanes, quality
from quantscope.gui.plots.plot import Plot, Steps
from quantscope.gui.plots.remarks import measured_remarks
from quantscope.gui.state.document import Document
from quantscope.gui.widgets import theme
from quantscope.quant.analysis.distribution import Distribution
from quantscope.quant.base import text
from quantscope.quant.numerics.histogram import Histogram
from quantscope.quant.numerics.ranges import Range

_NARROWEST = 1e-3  # of the whole span: a range cannot be dragged shut
_SHARE_FOR_LANES = 0.42


class HistogramPlot(Plot):
    def __init__(self, document: Document) -> None:
        super().__init__("Histogram", "Value", "Count")
        self._document, self._figures = document, document.tensor_figures
        self._plotted, self.is_log = document.plot_figures, False
        self._drawn: tuple[object, ...] = ()
        self.before, self.after = self.add(Steps()), self.add(Steps())
        self.lanes = self.add_above(Lanes(self.box, self.small_font, document.set_range))
        self.limits = [self.add(pg.InfiniteLine(movable=True)) for _ in range(2)]
        for line in self.limits:
            line.addMarker("o", 0.4, 9)
            line.setCursor(Qt.CursorShape.SizeHorCursor)
            line.sigDragged.connect(self._drag)
            line.sigPositionChangeFinished.connect(self._release)
        self._figures.dragged.connect(self._show_ranges)

    def obstacle(self) -> tuple[str, str] | None:
        return None

    @property
    def counts(self) -> Histogram | None:
        return self._plotted.distribution.before if self._plotted.distribution else None

    @property
    def has_after(self) -> bool:
        return bool(self._plotted.distribution and self._plotted.distribution.after)

    def caption(self) -> str:
        request, found, chosen = self._figures.request, self._plotted.distribution, self._figures.chosen
        if not request or not found:
            return ""
        extent = f"From {text.number(found.extent[0])} to {text.number(found.extent[1])}"
        if (self._plotted.scope or request.is_against_a_file) and not self._figures.estimate:
            return "  ·  ".join([extent, *measured_remarks(self._plotted)])
        if request.is_equalized and not self._figures.estimate:
            return "Shown before its channels are equalized. A custom range turns that off here."
        if chosen:
            limits = f"{text.number(chosen.low)} to {text.number(chosen.high)}"
            hint = "estimate" if self._figures.estimate else "drag a limit to change it"
            return f"Range {limits}  ·  {text.share(chosen.clipped)} clipped  ·  {quality(chosen)}  ·  {hint}"
        return request.obstacle or extent

    def redraw(self) -> None:
        if not (found := self._plotted.distribution):
            return
        # The candidates arrive one by one, and leave the counts as they are.
        if (look := (found.before, found.after, self.is_log, theme.current())) != self._drawn:
            self._drawn = look
            self._draw_counts(found)
        if not self._is_dragging:
            ends = [end for c in self._figures.candidates.values() for end in (c.low, c.high)]
            low, high = min(*found.extent, *ends), max(*found.extent, *ends)
            self.set_span(low, high, 0.04)
        self._make_room()
        self._show_ranges()

    def resizeEvent(self, _event: QResizeEvent) -> None:
        self._make_room()

    def _make_room(self) -> None:
        request = self._figures.request
        most = _SHARE_FOR_LANES * self.height() if request and request.grid else 0
        self.lanes.make_room(most, request and request.method)

    def _draw_counts(self, found: Distribution) -> None:
        colours = theme.current()
        before = self.before.show_counts(found.before, self.is_log, self.pen(colours.before), 0.38)
        after = self.after.show_counts(found.after, self.is_log, self.pen(colours.after), 0)
        self.box.setYRange(0, max(before, after, 1) * 1.06, padding=0)
        self.set_titles(_value_title(found), "Count")
        self.y_axis.set_kind("log" if self.is_log else "whole")
        for line in self.limits:
            line.setPen(self.pen(colours.accent))
            line.setHoverPen(self.pen(colours.accent, 3))

    @property
    def _is_dragging(self) -> bool:
        return any(line.moving for line in self.limits)

    def _show_ranges(self) -> None:
        figures, chosen = self._figures, self._figures.chosen
        if not self._is_dragging:
            for line, end in zip(self.limits, (chosen.low, chosen.high) if chosen else (0, 0), strict=True):
                line.setVisible(chosen is not None)
                line.setValue(end)
        can_choose = figures.request is not None and figures.request.can_choose
        self.lanes.show_ranges(figures.candidates, chosen, self._range() if chosen else None, can_choose)

    def _range(self) -> Range:
        low, high = (float(f"{line.value():.4g}") for line in self.limits)
        return low, high

    def _drag(self, line: Any) -> None:
        request = self._figures.request
        if not request or not request.grid:
            return
        # Every encoding holds zero, so each limit stays on its own side.
        side, other = (-1, self.limits[1]) if line is self.limits[0] else (1, self.limits[0])
        left, right = self.box.viewRange()[0]
        is_symmetric = request.grid.format.symmetric
        least = (right - left) * _NARROWEST if is_symmetric or not other.value() else 0
        line.setValue(side * max(side * line.value(), least))
        if is_symmetric:
            other.setValue(-line.value())
        self._figures.drag(self._range())
        self._show_ranges()

    def _release(self, _line: Any) -> None:
        self._document.set_range(self._range())


def _value_title(found: Distribution) -> str:
    return f"Value, in steps of {text.number(found.step)}" if found.step else "Value"
