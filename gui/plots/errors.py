"""How far each value moves."""

import pyqtgraph as pg
from PySide6.QtCore import Qt

from quantscope.gui.plots.plot import Plot, Steps
from quantscope.gui.plots.remarks import measured_remarks
from quantscope.gui.state.document import Document
from quantscope.gui.widgets import theme
from quantscope.quant.base import text
from quantscope.quant.numerics.histogram import Histogram


class ErrorPlot(Plot):
    def __init__(self, document: Document) -> None:
        super().__init__("Distribution of the error", "Error (after − before)", "Count")
        self._figures, self.is_log = document.tensor_figures, False
        self._plotted = document.plot_figures
        self.errors, self._zero = self.add(Steps()), self.add(pg.InfiniteLine(0))

    def obstacle(self) -> tuple[str, str] | None:
        found = self._plotted.distribution
        if self._figures.request and self._figures.request.is_equalized and not self._plotted.scope:
            return "Its channels are equalized", "Choose a sample with the arrows above to measure its error."
        if found and not found.after and self._plotted.scope:
            return "No error", "The recipe leaves its values as they are for this sample."
        if found and not found.after and found.is_estimate:
            return "Not rounded", "Choose a sample with the arrows above to see what earlier layers do to it."
        if found and not found.after:
            return "No error", "This tensor stays as it is. Give it another type to see what that would cost."
        if found and not found.largest_error:
            return "No error", "Every value is stored exactly."
        return None if found and found.error else ("", "Measuring…")

    @property
    def counts(self) -> Histogram | None:
        return self._plotted.distribution.error if self._plotted.distribution else None

    def caption(self) -> str:
        found = self._plotted.distribution
        if not found or found.sqnr_db is None:
            return ""
        parts = [f"Largest error {text.number(found.largest_error)}", *measured_remarks(self._plotted)]
        return "  ·  ".join(parts + ["estimated from the histogram"] * found.is_estimate)

    def redraw(self) -> None:
        if (found := self._plotted.distribution) and found.error:
            colours = theme.current()
            tallest = self.errors.show_counts(found.error, self.is_log, self.pen(colours.after), 0.38)
            self._zero.setPen(colours.line, style=Qt.PenStyle.DotLine)
            self.y_axis.set_kind("log" if self.is_log else "whole")
            self.set_span(found.error.low, found.error.high)
            self.box.setYRange(0, max(tallest, 1) * 1.08, padding=0)
