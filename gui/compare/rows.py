"""The comparison's tables of names and figures."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QHeaderView, QSizePolicy

from quantscope.gui.widgets.basic import Table
from quantscope.gui.widgets.text_rows import TextRows
from quantscope.quant.base import text
from quantscope.quant.comparison.comparison import LayerFigures


def layer_title(layer: LayerFigures) -> str:
    return text.numbered(layer.kind, *layer.operator)


class RowTable(Table):
    """A column of names that takes the spare room, and then columns of numbers."""

    def __init__(self, name: str, titles: Sequence[str]) -> None:
        super().__init__(name)
        self._rows = TextRows(titles, 1, self)
        self.setModel(self._rows)
        self._most_rows = 0
        self.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        width = self.fontMetrics().horizontalAdvance
        for column, title in enumerate(titles[1:], 1):
            self.setColumnWidth(column, max(width("100.0 dB"), width(title)) + 16)

    def show_rows(self, count: int, cells: Callable[[int], Sequence[str]]) -> None:
        self._rows.show(count, lambda row, column: cells(row)[column])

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
