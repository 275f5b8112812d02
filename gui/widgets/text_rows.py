"""Rows of a table whose cells are worded only when they come on screen."""

from collections.abc import Callable, Sequence
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QObject, Qt

from quantscope.gui.widgets.basic import ROOT, Index, tip
from quantscope.gui.widgets.layouts import LEFT, RIGHT
from quantscope.quant.base import text

# Looking up a Qt enum is slow, and a view asks for every role of every cell.
_Role = Qt.ItemDataRole
DISPLAY, TIP = int(_Role.DisplayRole), int(_Role.ToolTipRole)
ALIGNMENT, COLOUR, FONT = int(_Role.TextAlignmentRole), int(_Role.ForegroundRole), int(_Role.FontRole)


class TextRows(QAbstractTableModel):
    """The columns from `first_number` on are aligned to the right. `tips` words a row's tooltip."""

    def __init__(
        self,
        titles: Sequence[str],
        first_number: int,
        parent: QObject,
        tips: Callable[[int], str] | None = None,
    ) -> None:
        super().__init__(parent)
        self._titles, self._first_number, self._tips = titles, first_number, tips
        self.count = 0
        self._cell: Callable[[int, int], str] = lambda _row, _column: ""

    def show(self, count: int, cell: Callable[[int, int], str], titles: Sequence[str] = ()) -> None:
        """`cell` takes a row and a column."""
        self.beginResetModel()
        self.count, self._cell, self._titles = count, cell, titles or self._titles
        self.endResetModel()

    def row_text(self, row: int) -> list[str]:
        return [self._cell(row, column) for column in range(len(self._titles))]

    def rowCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else self.count

    def columnCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else len(self._titles)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = DISPLAY) -> Any:
        if orientation is Qt.Orientation.Horizontal and role == DISPLAY:
            return self._titles[section]
        return self._alignment(section) if role == ALIGNMENT else None

    def data(self, index: Index, role: int = DISPLAY) -> Any:
        if role in (DISPLAY, TIP):
            cell = text.plain(self._cell(index.row(), index.column()))
            return cell if role == DISPLAY else self._tips(index.row()) if self._tips else tip(cell)
        return self._alignment(index.column()) if role == ALIGNMENT else None

    def _alignment(self, column: int) -> Qt.AlignmentFlag:
        return RIGHT if column >= self._first_number else LEFT
