"""The treemap's layers as a sortable table."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QHeaderView

from quantscope.gui.overview.breakdown import Breakdown, Row
from quantscope.gui.widgets.tables import Table, TextRows
from quantscope.schema.model import Operator

_ORDERS: dict[str, Callable[[Row], Any]] = {
    "Layer": lambda row: row.path,
    "Operator": lambda row: (
        (row.part.subgraph.index, row.part.index) if isinstance(row.part, Operator) else ()
    ),
    "Before": lambda row: row.before.value,
    "After": lambda row: row.after.value if row.after else 0,
    "Change": lambda row: row.after.value - row.before.value if row.after else 0,
}
_WIDEST_CELLS = {1: "FULLY_CONNECTED #000", 2: "00.0 ± 00.0 ms", 3: "00.0 ± 00.0 ms", 4: "no difference"}
_BEFORE = 2


class LayerTable(Table):
    selected = Signal(object)

    def __init__(self) -> None:
        super().__init__("Layers")
        self.rows: list[Row] = []
        self._breakdown: Breakdown | None = None
        self._selection: object = None
        self._cells = TextRows(list(_ORDERS), len(_ORDERS), self)
        self.setModel(self._cells)
        header = self.horizontalHeader()
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        for column, widest in _WIDEST_CELLS.items():
            header.resizeSection(column, self.fontMetrics().horizontalAdvance(widest) + 16)
        header.setSortIndicatorShown(True)
        header.setSortIndicator(_BEFORE, Qt.SortOrder.DescendingOrder)
        header.sortIndicatorChanged.connect(self._sort)
        self.selectionModel().selectionChanged.connect(self._pick)

    def show_breakdown(self, breakdown: Breakdown | None) -> None:
        if breakdown is not self._breakdown:
            self._breakdown = breakdown
            self._sort()

    def show_selection(self, selection: object) -> None:
        self._selection = selection
        place = next((n for n, row in enumerate(self.rows) if row.part is selection), None)
        if place is None:
            self.selectionModel().clear()
        elif not self.selectionModel().isRowSelected(place):
            self.setCurrentIndex(self._cells.index(place, 0))

    def _sort(self) -> None:
        header = self.horizontalHeader()
        self.rows = sorted(
            self._breakdown.rows if self._breakdown else (),
            key=list(_ORDERS.values())[header.sortIndicatorSection()],
            reverse=header.sortIndicatorOrder() is Qt.SortOrder.DescendingOrder,
        )
        self._cells.show(len(self.rows), self._cell)
        self.show_selection(self._selection)
        self.scrollToTop()

    def _cell(self, place: int, column: int) -> str:
        (_, path, kind, before, after), breakdown = self.rows[place], self._breakdown
        assert breakdown is not None
        changed = (breakdown.worded(after), breakdown.change(before, after)) if after else ("", "")
        return (path, kind, breakdown.worded(before), *changed)[column]

    def _pick(self) -> None:
        for index in self.selectionModel().selectedIndexes()[:1]:
            if (part := self.rows[index.row()].part) is not self._selection:
                self.selected.emit(part)
