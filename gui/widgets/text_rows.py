"""Rows of a table whose cells are worded only when they come on screen."""

from collections.abc import Callable, Sequence
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QObject, Qt

from quantscope.gui.widgets.basic import ROOT, Index, tip
from quantscope.quant.base import text

_Role = Qt.ItemDataRole


class TextRows(QAbstractTableModel):
    """The columns from `first_number` on are aligned to the right."""

    def __init__(self, titles: Sequence[str], first_number: int, parent: QObject) -> None:
        super().__init__(parent)
        self._titles, self._first_number = titles, first_number
        self.count = 0
        self._cells: Callable[[int], Sequence[str]] = lambda _row: ()

    def show(self, count: int, cells: Callable[[int], Sequence[str]]) -> None:
        self.beginResetModel()
        self.count, self._cells = count, cells
        self.endResetModel()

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
            cell = text.plain(self._cells(index.row())[index.column()])
            return cell if role == _Role.DisplayRole else tip(cell)
        return self._alignment(index.column()) if role == _Role.TextAlignmentRole else None

    def _alignment(self, column: int) -> Qt.AlignmentFlag:
        side = Qt.AlignmentFlag.AlignRight if column >= self._first_number else Qt.AlignmentFlag.AlignLeft
        return side | Qt.AlignmentFlag.AlignVCenter
