"""Lays out the parts of a view. Widgets are kept while the layout is, so that zoom and scrolling last."""

from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QSizePolicy, QWidget

from quantscope.gui.outputs.bars import BarsView
from quantscope.gui.outputs.chart import ChartView
from quantscope.gui.outputs.lists import ListingView, TilesView
from quantscope.gui.outputs.pictures import PicturesView
from quantscope.gui.outputs.prose import ProseView
from quantscope.gui.widgets.layouts import hbox, vbox
from quantscope.quant.views.parts import Bars, Chart, Listing, Part, Pictures, Prose, Tiles, View

_WIDGETS: dict[type[Part], type[QWidget]] = {
    Bars: BarsView,
    Chart: ChartView,
    Listing: ListingView,
    Pictures: PicturesView,
    Prose: ProseView,
    Tiles: TilesView,
}


class Stage(QWidget):
    class_picked = Signal(int)
    sample_picked = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.widgets: list[Any] = []
        self._kinds: list[list[type[Part]]] = []
        self._sheet = QWidget()
        self._column = vbox(self._sheet, on=self, margins=(12, 2, 12, 4))

    def show_view(self, view: View, is_wiping: bool) -> None:
        if (kinds := [list(map(type, row)) for row in view.rows]) != self._kinds:
            self._lay_out(kinds)
        for widget, part in zip(self.widgets, (part for row in view.rows for part in row), strict=True):
            if widget.part is not part:
                widget.show_part(part)
            if isinstance(widget, PicturesView):
                widget.set_wiping(is_wiping)

    def _lay_out(self, kinds: list[list[type[Part]]]) -> None:
        self._column.removeWidget(self._sheet)
        self._sheet.hide()
        self._sheet.deleteLater()
        self._kinds, self._sheet, self.widgets = kinds, QWidget(), []
        column = vbox(on=self._sheet, spacing=4)
        for row in kinds:
            column.addLayout(across := hbox(spacing=12), 1)
            for kind in row:
                widget = _WIDGETS[kind]()
                widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
                across.addWidget(widget, 1)
                self.widgets.append(widget)
                for name in ("class_picked", "sample_picked"):
                    if signal := getattr(widget, name, None):
                        signal.connect(getattr(self, name))
        self._column.addWidget(self._sheet)
