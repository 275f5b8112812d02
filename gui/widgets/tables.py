"""The window's tables, and rows for them whose cells are worded only when they come on screen."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from PySide6.QtCore import (
    QAbstractTableModel,
    QItemSelection,
    QItemSelectionModel,
    QModelIndex,
    QObject,
    QPersistentModelIndex,
    QRect,
    QSize,
    Qt,
)
from PySide6.QtGui import QContextMenuEvent
from PySide6.QtWidgets import (
    QAbstractItemView,
    QHeaderView,
    QSizePolicy,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
)

from quantscope.gui.widgets.basic import offer_saving, tip
from quantscope.gui.widgets.elision import shortened
from quantscope.gui.widgets.layouts import LEFT, RIGHT
from quantscope.quant.base import text

Index = QModelIndex | QPersistentModelIndex
ROOT = QModelIndex()
_BESIDE_A_CELL = 10  # its padding and margins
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


def neighbours_of(index: Index) -> Iterator[str]:
    """The texts above and below a cell."""
    for row in (index.row() - 1, index.row() + 1):
        if (beside := index.sibling(row, index.column())).isValid():
            yield str(beside.data() or "")


class _TellingCells(QStyledItemDelegate):
    def initStyleOption(self, option: QStyleOptionViewItem, index: Index) -> None:
        super().initStyleOption(option, index)
        room = option.rect.width() - _BESIDE_A_CELL
        if room > 0 and option.textElideMode is Qt.TextElideMode.ElideMiddle:
            option.text = shortened(option.text, option.fontMetrics, room, neighbours_of(index))

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        unbounded = QStyleOptionViewItem(option)
        unbounded.rect = QRect()  # a column is sized for the whole text
        return super().sizeHint(unbounded, index)


class Table(QTableView):
    """Rows of one height, so that their number costs nothing. Any can be copied or saved as CSV."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFrameShape(QTableView.Shape.NoFrame)
        self.setShowGrid(False)
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.setWordWrap(False)
        self.setTabKeyNavigation(False)
        self.setAlternatingRowColors(True)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setItemDelegate(_TellingCells(self))
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.horizontalHeader().setHighlightSections(False)
        rows = self.verticalHeader()
        rows.hide()
        rows.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        rows.setDefaultSectionSize(self.fontMetrics().height() + 8)

    def headings(self) -> list[str]:
        """A table that paints its own cells gives this and `row_text` anew."""
        model, across = self.model(), Qt.Orientation.Horizontal
        return [str(model.headerData(column, across) or "") for column in range(model.columnCount())]

    def row_text(self, row: int) -> list[str]:
        model = self.model()
        if direct := getattr(model, "row_text", None):  # many times faster than asking Qt for each cell
            return list(direct(row))
        cells = (model.data(model.index(row, column)) for column in range(model.columnCount()))
        return ["" if cell is None else str(cell) for cell in cells]

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        offer_saving(self, event)


def selected_rows(table: QTableView) -> list[int]:
    """From the ranges, since Qt would make an index for every cell."""
    spans = table.selectionModel().selection().toList()
    return sorted({row for span in spans for row in range(span.top(), span.bottom() + 1)})


def select_rows(table: QTableView, rows: Iterable[int]) -> None:
    """And no others. The keyboard stays where it is."""
    model, chosen = table.model(), QItemSelection()
    for _, run in groupby(enumerate(sorted(rows)), key=lambda pair: pair[1] - pair[0]):
        together = [row for _, row in run]
        chosen.select(model.index(together[0], 0), model.index(together[-1], model.columnCount() - 1))
    table.selectionModel().select(chosen, QItemSelectionModel.SelectionFlag.ClearAndSelect)
