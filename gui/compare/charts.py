"""The layers' errors in execution order, and one layer's activations before and after."""

import math
from collections.abc import Sequence

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPoint, Qt, Signal
from PySide6.QtGui import QHelpEvent
from PySide6.QtWidgets import QToolTip

from quantscope.gui.compare.rows import layer_title
from quantscope.gui.plots.plot import Plot, Steps
from quantscope.gui.widgets import theme
from quantscope.gui.widgets.basic import tip
from quantscope.quant.base import text
from quantscope.quant.comparison.comparison import LayerFigures
from quantscope.quant.report.wording import ratio_text

_ROUNDING_DB = 100  # a better ratio is float rounding, and must not flatten the bars that matter
_MOST_DOTS = 150
_MOST_BARS = 400  # beyond it they are lines a pixel wide, so that none falls between two pixels


class LayerChart(Plot):
    """The axis runs downwards, so that more error is a taller bar."""

    picked = Signal(int)  # the layer's place

    def __init__(self) -> None:
        super().__init__("Error of each layer", "Layer, in execution order", "Signal to noise (dB)")
        self._layers: Sequence[LayerFigures] = ()
        self._own = self._accumulated = np.empty(0)
        self._floor = 1.0
        self.x_axis.set_kind("whole")
        self.box.invertY(True)
        self._band = self.add(pg.LinearRegionItem(movable=False, pen=pg.mkPen(None)))
        self.bars = self.add(pg.BarGraphItem(x=[0], height=[0], width=1))
        self._needles, self._line = self.add(pg.PlotCurveItem()), self.add(pg.PlotCurveItem(antialias=True))
        self._dots = self.add(pg.ScatterPlotItem(size=6, pen=None))
        self.view.scene().sigMouseClicked.connect(self._click)
        self.view.viewport().setCursor(Qt.CursorShape.PointingHandCursor)

    def show_layers(self, layers: Sequence[LayerFigures]) -> None:
        self._layers = layers
        ratios = np.array([(layer.own_sqnr_db, layer.sqnr_db) for layer in layers], float).reshape(-1, 2).T
        finite = ratios[np.isfinite(ratios)]
        telling = finite[finite < _ROUNDING_DB]
        worst, best = (telling.min(), telling.max()) if telling.size else (0, _ROUNDING_DB)
        spare = max(2.0, 0.1 * (best - worst))
        self._floor, top = best + 1.5 * spare, worst - spare
        self._own, self._accumulated = ratios.clip(top, self._floor)
        self.set_span(-0.5, len(layers) - 0.5, 0.005)
        self.box.setYRange(top, self._floor, padding=0)
        self.redraw()

    def show_selection(self, place: int | None) -> None:
        self._band.setVisible(place is not None)
        if place is not None:
            low, high = self.box.viewRange()[0]
            half = max(0.5, (high - low) / 400)
            self._band.setRegion((place - half, place + half))
            if not low <= place <= high:
                self.box.translateBy(x=place - (low + high) / 2)

    def redraw(self) -> None:
        colours, count = theme.current(), len(self._layers)
        x, own = np.arange(float(count)), np.nan_to_num(self._own, nan=self._floor)
        self.bars.setVisible(0 < count <= _MOST_BARS)
        self._needles.setVisible(count > _MOST_BARS)
        if count > _MOST_BARS:
            ends = np.stack([own, np.full(count, self._floor)], 1).ravel()
            self._needles.setData(np.repeat(x, 2), ends, connect="pairs", pen=colours.after)
        elif count:
            look = {"brush": colours.after, "pen": pg.mkPen(None)}
            self.bars.setOpts(x=x, y0=own, height=self._floor - own, width=0.7, **look)
        pen = self.pen(colours.text) if count <= _MOST_BARS else pg.mkPen(colours.text)  # wide is slow
        self._line.setData(x, self._accumulated, connect="finite", pen=pen)
        dotted = np.isfinite(self._accumulated) & (count <= _MOST_DOTS)
        self._dots.setData(x[dotted], self._accumulated[dotted], brush=colours.text)
        self._band.setBrush(theme.faded(colours.accent, 0.2))
        self._band.update()

    def eventFilter(self, watched: object, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (place := self._place_at(event.pos())) is not None:
            layer = self._layers[place]
            figures = f"Own {ratio_text(layer.own_sqnr_db)}, accumulated {ratio_text(layer.sqnr_db)}"
            words = tip(layer_title(layer), text.elided(layer.name, 56), figures)
            QToolTip.showText(event.globalPos(), words, self)
            return True
        return super().eventFilter(watched, event)

    def _place_at(self, point: QPoint) -> int | None:
        """Where several layers share a pixel or two, the one with the tallest bar."""
        x = self.box.mapSceneToView(self.view.mapToScene(point)).x()
        place, reach = math.floor(x + 0.5), int(2 * self.box.viewPixelSize()[0])
        if not 0 <= place < len(self._layers):
            return None
        first = max(0, place - reach)
        return first + int(np.nan_to_num(self._own[first : place + reach + 1], nan=np.inf).argmin())

    def _click(self, event: "pg.GraphicsScene.mouseEvents.MouseClickEvent") -> None:
        place = self._place_at(self.view.mapFromScene(event.scenePos()))
        if place is not None and event.button() == Qt.MouseButton.LeftButton:
            self.picked.emit(place)


class ActivationPlot(Plot):
    def __init__(self) -> None:
        super().__init__("The layer's output before and after", "Value", "Count")
        self.shown: LayerFigures | None = None
        self.before, self.after = self.add(Steps()), self.add(Steps())
        self.y_axis.set_kind("log")  # after a ReLU, the zeros would hide all else

    def show_layer(self, layer: LayerFigures) -> None:
        self.shown = layer
        self.redraw()

    def redraw(self) -> None:
        if (layer := self.shown) and layer.before:
            colours = theme.current()
            tallest = max(
                self.before.show_counts(layer.before, True, self.pen(colours.before), 0.38),
                self.after.show_counts(layer.after, True, self.pen(colours.after), 0),
            )
            self.set_span(layer.before.low, layer.before.high)
            self.box.setYRange(0, max(tallest, 1) * 1.08, padding=0)
