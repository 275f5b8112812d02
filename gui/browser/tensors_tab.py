"""Every tensor in a sortable table, with the plan's decision and its reason."""

from functools import partial
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import (
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)

from quantscope.gui.browser.listing import COLUMNS, KINDS, Listing, Query, list_tensors
from quantscope.gui.state.document import Document
from quantscope.gui.widgets import theme
from quantscope.gui.widgets.basic import Choice, EmptyState, FilterBox, Index, Label, Table
from quantscope.gui.widgets.layouts import hbox, stack, vbox
from quantscope.gui.widgets.text_rows import COLOUR, DISPLAY, TextRows
from quantscope.quant.base import text
from quantscope.quant.plan.plan import Plan
from quantscope.schema.model import Tensor

_NAME, _SIZE, _TYPE, _DECISION = 1, 3, 4, 5
_WIDEST_CELLS = {0: "0:0000", 2: "000×0×0×000", _SIZE: "00.0 MB", _TYPE: "f32 → f16"}
_NOTHING = Listing([], {}, 0)


class _Rows(TextRows):
    listing = _NOTHING
    plan: Plan | None = None

    def show_listing(self, listing: Listing, plan: Plan | None) -> None:
        earlier, self.listing, self.plan = self.listing, listing, plan
        if listing.tensors != earlier.tensors:  # a reset loses the scroll position
            self.show(len(listing.tensors), self._wording)

    def _wording(self, row: int, column: int) -> str:
        return COLUMNS[column].cell(self.listing.tensors[row], self.plan)

    def data(self, index: Index, role: int = DISPLAY) -> Any:
        if role != COLOUR:
            return super().data(index, role)
        number, tensor = index.column(), self.listing.tensors[index.row()]
        changes = self.plan is not None and self.plan.of_tensor(tensor).encoding is not None
        is_quiet = number == 0 or (number in (_TYPE, _DECISION) and not changes)
        return theme.current().muted if is_quiet else None


class _Sentence(QStyledItemDelegate):
    def initStyleOption(self, option: QStyleOptionViewItem, index: Index) -> None:
        super().initStyleOption(option, index)
        option.textElideMode = Qt.TextElideMode.ElideRight


class TensorsTab(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document, self._job = document, document.jobs.add()
        self._rows = _Rows([column.title for column in COLUMNS], len(COLUMNS), self)
        self.filter, self.count = FilterBox("Filter by name, type or decision"), Label(tone="muted")
        self.kind = Choice("Tensors to list", ((kind, kind) for kind in KINDS))
        self.kind.setMinimumContentsLength(15)
        self.table = Table("Tensors")
        self.table.setModel(self._rows)
        self.table.setItemDelegateForColumn(_DECISION, _Sentence(self))
        header = self.table.horizontalHeader()
        header.setStretchLastSection(True)
        header.setSortIndicatorShown(True)
        header.setSortIndicator(_SIZE, Qt.SortOrder.DescendingOrder)
        for column, widest in _WIDEST_CELLS.items():
            header.resizeSection(column, self.fontMetrics().horizontalAdvance(widest) + 18)
        no_match = EmptyState("No tensor matches", "Clear the filter, or list all tensors.")
        self._pages = stack(self.table, no_match)

        bar = hbox(self.filter, self.kind, self.count, grows=self.filter, margins=(8, 6, 10, 6), spacing=8)
        vbox(bar, self._pages, on=self)

        for signal in (self.filter.textChanged, self.kind.activated, header.sortIndicatorChanged):
            signal.connect(self._list)
        self.table.selectionModel().selectionChanged.connect(self._pick)
        document.model_changed.connect(self._start_over)
        document.preview_changed.connect(self._follow_preview)
        document.selection_changed.connect(self._show_selection)
        self._list()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        rest = self.width() - sum(self.table.columnWidth(column) for column in _WIDEST_CELLS)
        self.table.setColumnWidth(_NAME, max(90, int(rest * 0.42)))

    def _start_over(self) -> None:
        self._rows.show_listing(_NOTHING, None)
        self.filter.clear()
        self._list()

    def _follow_preview(self) -> None:
        if not self._document.preview_is_stale:
            self._list()

    def _list(self) -> None:
        model, preview, header = self._document.model, self._document.preview, self.table.horizontalHeader()
        if not model:
            return self._job.drop()
        plan = preview.plan if preview else None
        descending = header.sortIndicatorOrder() is Qt.SortOrder.DescendingOrder
        query = Query(self.kind.currentData(), self.filter.text(), header.sortIndicatorSection(), descending)
        self._job.start(partial(list_tensors, model, plan, query), partial(self._show, plan))

    def _show(self, plan: Plan | None, listing: Listing) -> None:
        self._rows.show_listing(listing, plan)
        self.table.viewport().update()
        shown, total = len(listing.tensors), listing.total
        self.count.setText(text.counted(total, "tensor") if shown == total else f"{shown:,} of {total:,}")
        self._pages.setCurrentIndex(int(not shown))
        self._show_selection()

    def _show_selection(self) -> None:
        selection = self._document.selection
        row = self._rows.listing.rows.get(selection) if isinstance(selection, Tensor) else None
        if row is None:
            self.table.selectionModel().clear()
        elif not self.table.selectionModel().isRowSelected(row):
            self.table.setCurrentIndex(self._rows.index(row, 0))

    def _pick(self) -> None:
        for index in self.table.selectionModel().selectedIndexes()[:1]:
            self._document.select(self._rows.listing.tensors[index.row()])
