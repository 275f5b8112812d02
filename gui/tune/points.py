"""The plot's points as a list, which the keyboard can reach."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QModelIndex, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QHeaderView

from quantscope.gui.tune import figures
from quantscope.gui.widgets.basic import scaled_font, tip
from quantscope.gui.widgets.tables import Index, Table, TextRows
from quantscope.quant.base import text
from quantscope.quant.tuning.goal import Goal
from quantscope.quant.tuning.result import Point


class PointList(Table):
    """The arrow keys look at a point; a click, Enter or Space takes it."""

    visited = Signal(object)
    taken = Signal(object)

    def __init__(self) -> None:
        super().__init__("Files that were tried")
        self.points: list[Point] = []
        self._best: Point | None = None
        self._is_filling = False
        self._rows = TextRows(("Tried", "Size", "SQNR"), 1, self, self._tip)
        self.setModel(self._rows)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFont(scaled_font(self.font(), 0.92))
        width, header = self.fontMetrics().horizontalAdvance, self.horizontalHeader()
        header.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.setSectionsClickable(False)
        for column in (1, 2):
            header.resizeSection(column, width("88.8 MB") + 14)
        self.setFixedWidth(width("plain weight-only") + 2 * width("88.8 MB") + 54)
        self.clicked.connect(self._take)

    def show_points(
        self, points: Sequence[Point], goal: Goal | None, best: Point | None, chosen: Point | None
    ) -> None:
        self._is_filling = True
        ordered = figures.by_size(points, goal) if goal else []
        if (ordered, best) != (self.points, self._best):
            self.points, self._best = ordered, best
            quality = figures.quality_names(goal)[0]
            self._rows.show(len(ordered), partial(self._cell, goal), ("Tried", "Size", quality))
        if chosen in self.points:
            if self.currentIndex().row() != (row := self.points.index(chosen)) or not self.selectedIndexes():
                self.selectRow(row)
        else:
            self.clearSelection()
        self._is_filling = False

    def _cell(self, goal: Goal | None, row: int, column: int) -> str:
        point = self.points[row]
        name = f"★ {point.trial.recipe.mode}" if point == self._best else point.label
        return (name, text.size(point.trial.size), figures.quality_text(point, goal) if goal else "")[column]

    def _tip(self, row: int) -> str:
        return tip(f"{self.points[row].trial.size:,} bytes", "A click or Enter loads its recipe.")

    def currentChanged(self, current: Index, previous: Index) -> None:
        super().currentChanged(current, previous)
        if not self._is_filling and current.isValid():
            self.visited.emit(self.points[current.row()])

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space):
            self._take(self.currentIndex())
        else:
            super().keyPressEvent(event)

    def _take(self, index: QModelIndex) -> None:
        if index.isValid():
            self.taken.emit(self.points[index.row()])
