"""Curves or points. A click leads to the sample behind a point."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt, Signal

from quantscope.gui.outputs.colours import on_canvas
from quantscope.gui.plots.plot import Plot
from quantscope.gui.widgets import theme
from quantscope.quant.views.parts import Chart
from quantscope.schema.dtypes import Array

_REACH = 14  # pixels within which a click finds a point
_LEGEND_SHARE = 0.3  # of the curves' height, kept free above them


class ChartView(Plot):
    sample_picked = Signal(int)

    def __init__(self) -> None:
        self.part = Chart("", "", ())
        super().__init__("Chart of the outputs", "", "")
        self.y_axis.setWidth(self.fontMetrics().horizontalAdvance("−0.0005") + 24)
        self._guide, self._items = self.add(pg.InfiniteLine()), []  # type: ignore[var-annotated]
        self._marked = self.add(pg.ScatterPlotItem(size=11, brush=None))
        self._marked.setZValue(1)
        self._legend = pg.LegendItem(offset=(-4, 1), colCount=3, verSpacing=-6, labelTextSize="8pt")
        self._legend.setParentItem(self.box)
        self.setMinimumSize(120, 80)
        self.view.scene().sigMouseClicked.connect(self._click)

    def show_part(self, part: Chart) -> None:
        self.part = part
        self.set_titles(part.x_title, part.y_title)
        self.x_axis.set_kind("whole" if part.x_title in ("Frame", "Sample", "Place") else "real")
        marked = [part.marked] if part.marked else []
        across, upright = (
            _extent([*(getattr(series, axis) for series in part.series), *(pair[n] for pair in marked)])
            for n, axis in enumerate("xy")
        )
        if part.guide == "diagonal":
            across = upright = min(across[0], upright[0]), max(across[1], upright[1])
        elif part.guide == "zero":
            upright = -max(map(abs, upright)), max(map(abs, upright))
        if any(series.legend for series in part.series):
            upright = upright[0], upright[1] + _LEGEND_SHARE * (upright[1] - upright[0])
        self.set_span(*across)
        self.box.setYRange(*upright, padding=0.08)
        self.redraw()

    def redraw(self) -> None:
        part, colours = self.part, theme.current()
        self._legend.clear()
        self._legend.setLabelTextColor(colours.muted)
        while self._items:
            self.box.removeItem(self._items.pop())
        for series in part.series:
            colour, finite = on_canvas(series.role), np.isfinite(series.x) & np.isfinite(series.y)
            if part.are_points:
                item = pg.ScatterPlotItem(
                    series.x[finite], series.y[finite], size=5, pen=None, brush=theme.faded(colour, 0.7)
                )
            else:
                item = pg.PlotDataItem(series.x[finite], series.y[finite], pen=pg.mkPen(colour))
            self._items.append(self.add(item))
            if not part.are_points:
                item.setDownsampling(auto=True, method="peak")
            if series.legend:
                self._legend.addItem(item, series.legend)
        self._guide.setVisible(part.guide is not None)
        self._guide.setAngle(45 if part.guide == "diagonal" else 0)
        self._guide.setPen(self.pen(colours.line, 1))
        self._marked.setData(*(part.marked or ([], [])), pen=self.pen(colours.text, 1.6), brush=None)

    def _click(self, event: "pg.GraphicsScene.mouseEvents.MouseClickEvent") -> None:
        part = self.part
        if part.positions is None or not len(part.positions) or event.button() != Qt.MouseButton.LeftButton:
            return
        at, (width, height), series = (
            self.box.mapSceneToView(event.scenePos()),
            self.box.viewPixelSize(),
            part.series[0],
        )
        distances = np.hypot((series.x - at.x()) / width, (series.y - at.y()) / height * part.are_points)
        nearest = int(np.nan_to_num(distances, nan=np.inf).argmin())
        if distances[nearest] <= _REACH:
            self.sample_picked.emit(int(part.positions[nearest]))


def _extent(arrays: list[Array]) -> tuple[float, float]:
    values = np.concatenate(arrays)
    finite = values[np.isfinite(values)]
    return (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
