"""A pyqtgraph plot in the window's style: themed, labelled and quiet."""

import math
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QRectF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPen
from PySide6.QtWidgets import QFrame

from quantscope.gui.widgets import theme
from quantscope.gui.widgets.basic import Graphic, is_theme_change, scaled_font
from quantscope.gui.widgets.layouts import vbox
from quantscope.quant.base import text
from quantscope.quant.numerics.histogram import Histogram
from quantscope.schema.dtypes import Array

_LOG_FLOOR = 0.3  # lifts a count of one off the axis


class Axis(pg.AxisItem):  # type: ignore[misc]
    kind = "real"  # or "whole", or "log" for heights made by `heights`

    def set_kind(self, kind: str) -> None:
        if kind != self.kind:
            self.kind, self.picture = kind, None
            self.update()

    def tickValues(self, low: float, high: float, size: float) -> list[tuple[float, list[float]]]:
        low, high = sorted((low, high))
        if self.kind == "log":
            stride = max(1, math.ceil(high * 22 / max(size, 1)))
            return [(1, [power + _LOG_FLOOR for power in range(0, math.ceil(high), stride)])]
        least = (high - low) * (34 if self.orientation == "left" else 70) / max(size, 1)
        if not 0 < least < math.inf:
            return []
        decade = 10.0 ** math.floor(math.log10(least))
        step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= least)
        step = max(step, 1) if self.kind == "whole" else step
        return [(step, [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)])]

    def tickStrings(self, values: list[float], _scale: float, _spacing: float) -> list[str]:
        if self.kind == "log":
            return [text.amount(round(10 ** (value - _LOG_FLOOR))) for value in values]
        if self.kind == "whole":
            return [text.amount(value) if self.orientation == "left" else f"{value:,.0f}" for value in values]
        return [f"{value:.6g}" for value in values]


class Plot(Graphic):
    """The wheel zooms sideways, a drag pans, and a double click shows everything again."""

    def __init__(self, name: str, x_title: str, y_title: str) -> None:
        super().__init__()
        self.x_axis, self.y_axis = Axis("bottom"), Axis("left")
        # Not a PlotWidget: that builds menus which we never show, and which outlive it.
        self.view, self.box, grid = pg.GraphicsView(), pg.ViewBox(enableMenu=False), pg.GraphicsLayout()
        self.view.setCentralItem(grid)
        for item, row, column in ((self.y_axis, 1, 0), (self.box, 1, 1), (self.x_axis, 2, 1)):
            grid.addItem(item, row, column)
        grid.setSpacing(0)
        self._grid = grid
        for part in (self, self.view):
            part.setAccessibleName(name)
        self.view.setFrameShape(QFrame.Shape.NoFrame)
        self.view.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        grid.setContentsMargins(4, 6, 14, 4)
        self.view.viewport().installEventFilter(self)
        self.box.setMouseEnabled(x=True, y=False)
        self.box.disableAutoRange()
        self._titles, self._whole = (x_title, y_title), (0.0, 1.0)
        self.small_font = scaled_font(self.font(), 0.88)
        for axis in (self.x_axis, self.y_axis):
            axis.linkToView(self.box)
            axis.enableAutoSIPrefix(False)
            axis.setStyle(tickFont=self.small_font, tickLength=0, tickTextOffset=5)
            axis.label.setFont(self.small_font)
            axis.setZValue(-1000)
        self.y_axis.setWidth(self.fontMetrics().horizontalAdvance("−0.005") + 22)
        self.y_axis.setGrid(70)
        vbox(self.view, on=self)
        self._colour_frame()

    def set_titles(self, x_title: str, y_title: str) -> None:
        """They are markup to pyqtgraph, so never a name from the model."""
        if (x_title, y_title) != self._titles:
            self._titles = x_title, y_title
            self._colour_frame()

    def set_span(self, low: float, high: float, margin: float = 0.03) -> None:
        """The same span again leaves the user's zoom alone."""
        spare = (high - low) * margin if high > low else max(abs(low), 1) / 2
        if (whole := (low - spare, high + spare)) != self._whole:
            self._whole = whole
            self.box.setLimits(xMin=whole[0], xMax=whole[1], minXRange=(whole[1] - whole[0]) / 200)
            self.box.setXRange(*whole, padding=0)

    def add(self, item: Any) -> Any:
        self.box.addItem(item, ignoreBounds=True)
        return item

    def add_above(self, item: Any) -> Any:
        """In a strip of its own, as wide as the data."""
        self._grid.addItem(item, 0, 1)
        return item

    def pen(self, colour: QColor, width: float = 1.3) -> QPen:
        """pyqtgraph counts device pixels, which would make lines thin on a sharp screen."""
        pen: QPen = pg.mkPen(colour, width=width * self.devicePixelRatioF())
        return pen

    def redraw(self) -> None:
        """Draws the data again, in the present theme."""

    def eventFilter(self, _watched: object, event: QEvent) -> bool:
        if isinstance(event, QMouseEvent) and event.type() is QEvent.Type.MouseButtonDblClick:
            self.box.setXRange(*self._whole, padding=0)
        return False

    def changeEvent(self, event: QEvent) -> None:
        if is_theme_change(event) and self.layout() is not None:
            self._colour_frame()
            self.redraw()

    def _colour_frame(self) -> None:
        colours = theme.current()
        self.view.setBackground(colours.canvas)
        for axis, title in zip((self.x_axis, self.y_axis), self._titles, strict=True):
            axis.setPen(colours.border if axis is self.x_axis else QColor(0, 0, 0, 0))
            axis.setTickPen(colours.border)
            axis.setTextPen(colours.muted)
            axis.setLabel(title, color=colours.muted.name())


class Steps(pg.PlotCurveItem):  # type: ignore[misc]
    """A histogram as a filled outline."""

    def show_counts(self, histogram: Histogram | None, log: bool, pen: QPen, opacity: float) -> float:
        """Returns its height."""
        self.setVisible(histogram is not None)
        if histogram is None:
            return 0
        edges, tops = histogram.edges, heights(histogram.counts, log)
        if histogram.high <= histogram.low:  # one value: a narrow bar around it
            half = max(abs(histogram.low), 1) / 100
            edges, tops = np.array([histogram.low - half, histogram.low + half]), tops[:1]
        x, y = np.repeat(edges, 2), np.pad(np.repeat(tops, 2), 1)
        self.setData(x, y, pen=pen, brush=theme.faded(pen.color(), opacity), fillLevel=0 if opacity else None)
        return float(tops.max())

    def boundingRect(self) -> QRectF:
        # pyqtgraph's own is lost in rounding when the axes differ by many orders of magnitude.
        return self.viewRect() or QRectF()


def heights(counts: Array, log: bool) -> Array:
    return (
        np.where(counts > 0, np.log10(counts.clip(1)) + _LOG_FLOOR, 0) if log else counts.astype(np.float64)
    )
