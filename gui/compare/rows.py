"""The comparison's tables of names and figures."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QHeaderView, QSizePolicy

from quantscope.gui.widgets import theme
from quantscope.gui.widgets.tables import COLOUR, DISPLAY, Index, Table, TextRows
from quantscope.gui.widgets.verdicts import tone_of_ratio
from quantscope.quant.base import text
from quantscope.quant.comparison.comparison import LayerFigures
from quantscope.quant.report.wording import ratio_text

NOISE_IS_NOT_HARM = (
    "A noisy layer need not harm the task, since later ones may ignore its noise. Diagnose measures the harm."
)


def layer_title(layer: LayerFigures) -> str:
    return text.numbered(layer.kind, *layer.operator)


class Ratio(NamedTuple):
    """A cell in decibels. A low one is coloured, and marked for those who cannot tell the colour."""

    sqnr_db: float | None

    def __str__(self) -> str:
        return "! " * (tone_of_ratio(self.sqnr_db) != "text") + ratio_text(self.sqnr_db)


class _Rows(TextRows):
    cells: Callable[[int], Sequence[str | Ratio]]

    def data(self, index: Index, role: int = DISPLAY) -> Any:
        if role == COLOUR and isinstance(cell := self.cells(index.row())[index.column()], Ratio):
            return getattr(theme.current(), tone_of_ratio(cell.sqnr_db))
        return super().data(index, role)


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
            self.setColumnWidth(column, max(width("! −10.0 dB"), width(title)) + 16)

    def show_rows(self, count: int, cells: Callable[[int], Sequence[str | Ratio]]) -> None:
        self._rows.cells = cells
        self._rows.show(count, lambda row, column: str(cells(row)[column]))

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
