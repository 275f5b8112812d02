"""All candidates side by side."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QItemSelectionModel, QModelIndex, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QHeaderView

from quantscope.gui.candidates.columns import COLUMNS, TASK, VERDICT, Row, best_rows, metric_of, task_value
from quantscope.gui.widgets import appearance, theme
from quantscope.gui.widgets.basic import for_the_window, scaled_font, tip
from quantscope.gui.widgets.tables import (
    COLOUR,
    DISPLAY,
    FONT,
    TIP,
    Index,
    Table,
    TextRows,
    select_rows,
    selected_rows,
)
from quantscope.quant.project.project import Candidate

_IN_USE = "●"
_TITLES = ("Candidate", *(column.title for column in COLUMNS))
_LEVELS = {"good": "done", "doubtful": "warning", "poor": "error"}


class _Rows(TextRows):
    def __init__(self, table: Table) -> None:
        super().__init__(_TITLES, 1, table)
        self.rows: Sequence[Row] = ()
        self._best: list[set[int]] = []
        self._bold = scaled_font(table.font(), bold=True)

    def show_rows(self, rows: Sequence[Row], titles: Sequence[str]) -> None:
        self.rows, self._best = rows, [best_rows(rows, column) for column in COLUMNS]
        self.show(len(rows), self._wording, titles)

    def _wording(self, number: int, place: int) -> str:
        row = self.rows[number]
        if not place:
            return f"{_IN_USE} {row.candidate.name}" if row.is_in_use else row.candidate.name
        column, figures = COLUMNS[place - 1], row.candidate.figures
        if column is VERDICT and row.state:
            return row.state
        return column.cell(figures) if figures else ""

    def data(self, index: Index, role: int = DISPLAY) -> Any:
        if role not in (TIP, FONT, COLOUR):
            return super().data(index, role)
        row, column = self.rows[index.row()], COLUMNS[index.column() - 1] if index.column() else None
        figures, is_best = row.candidate.figures, column and index.row() in self._best[index.column() - 1]
        if role == TIP:
            what = str(row.candidate.file or "A click or Enter switches to it.")
            lines = [column.tip(figures)] if column and figures else [row.candidate.name, what]
            best = "The best of this column." if is_best else ""
            return tip(*map(for_the_window, (*lines, row.failure or row.staleness or best)))
        if role == FONT:
            return self._bold if is_best or (not column and row.is_in_use) else None
        level = "error" if row.failure else _LEVELS.get(figures.grade) if figures and not row.state else None
        if column is VERDICT and level:
            return appearance.level_colour(level)
        if is_best:
            return theme.current().accent
        return theme.current().muted if column and (row.staleness or row.state) else None


class CandidateTable(Table):
    """The arrow keys look at a candidate; a plain click, Enter or Space takes it."""

    picked = Signal()
    taken = Signal(object)

    def __init__(self) -> None:
        super().__init__("Candidates")
        self._rows = _Rows(self)
        self._given: Sequence[Row] = ()
        self._is_filling = self._is_plain_click = False
        self.setModel(self._rows)
        self.setSelectionMode(Table.SelectionMode.ExtendedSelection)
        self.setTextElideMode(Qt.TextElideMode.ElideRight)
        header = self.horizontalHeader()
        header.setStretchLastSection(False)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.setSortIndicatorClearable(True)
        header.setSortIndicatorShown(True)
        header.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.sortIndicatorChanged.connect(self._fill)
        self.selectionModel().selectionChanged.connect(self._pick)
        self.clicked.connect(self._click)

    @property
    def rows(self) -> Sequence[Row]:
        """As they are sorted."""
        return self._rows.rows

    @property
    def selected(self) -> list[Row]:
        return [self.rows[number] for number in selected_rows(self)]

    def show_rows(self, rows: Sequence[Row]) -> None:
        if rows != self._given:
            self._given = rows
            self._fill()

    def select(self, candidates: Sequence[Candidate]) -> None:
        sources = [each.source for each in candidates]
        numbers = [number for number, row in enumerate(self.rows) if row.candidate.source in sources]
        for index in (self._rows.index(number, 0) for number in numbers[:1]):
            self.selectionModel().setCurrentIndex(index, QItemSelectionModel.SelectionFlag.NoUpdate)
        select_rows(self, numbers)

    def _fill(self) -> None:
        header, rows = self.horizontalHeader(), list(self._given)
        if (place := header.sortIndicatorSection()) >= 0:
            is_reversed = header.sortIndicatorOrder() is Qt.SortOrder.DescendingOrder
            rows.sort(key=lambda row: _order(row.candidate, place), reverse=is_reversed)
        titles = [metric_of(rows) or title if title == TASK.title else title for title in _TITLES]
        selected, scrolled = [row.candidate for row in self.selected], self.verticalScrollBar().value()
        self._is_filling = True
        self._rows.show_rows(rows, titles)
        self.select(selected)
        self._is_filling = False
        self.verticalScrollBar().setValue(scrolled)
        for place in range(1, len(_TITLES)):
            title = self.fontMetrics().horizontalAdvance(titles[place][:16]) + 14
            header.resizeSection(place, max(self.sizeHintForColumn(place) + 6, title))
        has_task = any(
            row.candidate.figures and task_value(row.candidate.figures) is not None for row in rows
        )
        self.setColumnHidden(_TITLES.index(TASK.title), not has_task)

    def _pick(self) -> None:
        if not self._is_filling:
            self.picked.emit()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._is_plain_click = event.button() is Qt.MouseButton.LeftButton and not event.modifiers()
        super().mouseReleaseEvent(event)

    def _click(self, index: QModelIndex) -> None:
        if self._is_plain_click:
            self.taken.emit(self.rows[index.row()].candidate)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        is_taking = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space)
        if is_taking and not event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            for row in self.selected[:1]:
                self.taken.emit(row.candidate)
        else:
            super().keyPressEvent(event)


def _order(candidate: Candidate, place: int) -> tuple[bool, float, str]:
    """The best first, and those without a figure last."""
    cost = COLUMNS[place - 1].cost(candidate.figures) if place and candidate.figures else None
    return cost is None, cost or 0, candidate.name.casefold()
