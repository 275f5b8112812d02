"""A table whose cells are worded only when they come on screen."""

from collections.abc import Callable, Sequence
from typing import Any

from PySide6.QtCore import QAbstractTableModel, Qt
from PySide6.QtWidgets import QHeaderView

from quantscope.gui.widgets import ROOT, Index, Table, tip
from quantscope.quant import text

_Role = Qt.ItemDataRole


class _Rows(QAbstractTableModel):
    def __init__(self, titles: Sequence[str], first_number: int, parent: Table) -> None:
        super().__init__(parent)
        self._titles, self._first_number = titles, first_number
        self.count = 0
        self.cells: Callable[[int], Sequence[str]] = lambda _row: ()

    def rowCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else self.count

    def columnCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else len(self._titles)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole) -> Any:
        if orientation is Qt.Orientation.Horizontal and role == _Role.DisplayRole:
            return self._titles[section]
        return self._alignment(section) if role == _Role.TextAlignmentRole else None

    def data(self, index: Index, role: int = _Role.DisplayRole) -> Any:
        if role in (_Role.DisplayRole, _Role.ToolTipRole):
            cell = text.plain(self.cells(index.row())[index.column()])
            return cell if role == _Role.DisplayRole else tip(cell)
        return self._alignment(index.column()) if role == _Role.TextAlignmentRole else None

    def _alignment(self, column: int) -> Qt.AlignmentFlag:
        side = Qt.AlignmentFlag.AlignRight if column >= self._first_number else Qt.AlignmentFlag.AlignLeft
        return side | Qt.AlignmentFlag.AlignVCenter


class RowTable(Table):
    """A column of names that takes the spare room, and then columns of numbers."""

    def __init__(self, name: str, titles: Sequence[str]) -> None:
        super().__init__(name)
        self._rows = _Rows(titles, 1, self)
        self.setModel(self._rows)
        header = self.horizontalHeader()
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        least = self.fontMetrics().horizontalAdvance("100.0 dB") + 14
        for column in range(1, len(titles)):
            header.resizeSection(column, max(least, header.sectionSizeHint(column) + 4))

    def show_rows(self, count: int, cells: Callable[[int], Sequence[str]]) -> None:
        self._rows.beginResetModel()
        self._rows.count, self._rows.cells = count, cells
        self._rows.endResetModel()

    def fit_height(self, most_rows: int) -> None:
        rows = min(self._rows.count, most_rows) * self.verticalHeader().defaultSectionSize()
        self.setFixedHeight(rows + self.horizontalHeader().sizeHint().height() + 2)
