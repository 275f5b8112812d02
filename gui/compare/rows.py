"""A table whose cells are worded only when they come on screen."""

from collections.abc import Callable, Sequence
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QSize, Qt
from PySide6.QtWidgets import QHeaderView, QSizePolicy

from quantscope.gui.widgets import ROOT, Index, Table, tip
from quantscope.quant import text
from quantscope.quant.measure.comparison import LayerFigures

_Role = Qt.ItemDataRole


def layer_title(layer: LayerFigures) -> str:
    return text.numbered(layer.kind, *layer.operator)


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
        self._most_rows = 0
        self.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        width = self.fontMetrics().horizontalAdvance
        for column, title in enumerate(titles[1:], 1):
            self.setColumnWidth(column, max(width("100.0 dB"), width(title)) + 16)

    def show_rows(self, count: int, cells: Callable[[int], Sequence[str]]) -> None:
        self._rows.beginResetModel()
        self._rows.count, self._rows.cells = count, cells
        self._rows.endResetModel()

    def fit_height(self, most_rows: int) -> None:
        self._most_rows = most_rows
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)

    def sizeHint(self) -> QSize:
        if not self._most_rows:
            return super().sizeHint()
        self.ensurePolished()  # the style sheet sets the header's height
        rows = min(self._rows.count, self._most_rows) * self.verticalHeader().defaultSectionSize()
        return QSize(100, rows + self.horizontalHeader().sizeHint().height() + 2)

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint() if self._most_rows else super().minimumSizeHint()
