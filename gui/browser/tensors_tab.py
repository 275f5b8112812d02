"""Every tensor in a sortable table, with the plan's decision and its reason."""

from functools import partial
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent, QShowEvent
from PySide6.QtWidgets import (
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)

from quantscope.gui.browser.listing import AILING, COLUMNS, KINDS, Known, Listing, Query, list_tensors
from quantscope.gui.browser.sparklines import BAR_WIDTH, BARS, Sparklines
from quantscope.gui.state.document import Document
from quantscope.gui.widgets import appearance, theme
from quantscope.gui.widgets.basic import Choice, EmptyState, FilterBox, Label, for_the_window, tip
from quantscope.gui.widgets.layouts import hbox, stack, vbox
from quantscope.gui.widgets.tables import (
    COLOUR,
    DISPLAY,
    TIP,
    Index,
    Table,
    TextRows,
    select_rows,
    selected_rows,
)
from quantscope.quant.base import text
from quantscope.schema.model import Tensor

_NAME, _SIZE, _TYPE, _VALUES, _HEALTH, _DECISION = 1, 3, 4, 5, 6, 7
_WIDEST_CELLS = {0: "0:000", 2: "000×0×0×000", _SIZE: "00.0 MB", _TYPE: "f32 → f16", _HEALTH: "dead channels"}
_ROOMY_LETTERS = 100
_VALUES_TIP = "A histogram from its least to its greatest value. The column sorts by the largest magnitude."
_NOTHING = Listing([], {}, 0)


class _Rows(TextRows):
    listing = _NOTHING
    known: Known | None = None

    def show_listing(self, listing: Listing, known: Known | None) -> None:
        earlier, self.listing, self.known = self.listing, listing, known
        if listing.tensors != earlier.tensors:  # a reset loses the scroll position
            self.show(len(listing.tensors), self._wording)

    def _wording(self, row: int, column: int) -> str:
        return COLUMNS[column].cell(self.listing.tensors[row], self.known) if self.known else ""

    def data(self, index: Index, role: int = DISPLAY) -> Any:
        if role not in (COLOUR, TIP) or not self.known:
            return super().data(index, role)
        number, tensor, plan = index.column(), self.listing.tensors[index.row()], self.known.plan
        ailments = self.known.ailments.get(tensor, ()) if number == _HEALTH else ()
        if role == TIP:
            lines = [_VALUES_TIP] if number == _VALUES else [for_the_window(each.text) for each in ailments]
            return tip(*lines) if lines else super().data(index, role)
        if ailments and ailments[0].level != "note":
            return appearance.level_colour(ailments[0].level)
        changes = plan is not None and plan.of_tensor(tensor).encoding is not None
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
        self.filter, self.count = FilterBox("Filter by name, type, health or decision"), Label(tone="muted")
        self.kind = Choice("Tensors to list", ((kind, kind) for kind in KINDS))
        self.kind.setMinimumContentsLength(17)
        self.table = Table("Tensors")
        self.table.setModel(self._rows)
        self.table.setSelectionMode(Table.SelectionMode.ExtendedSelection)
        self._is_following = False
        self.sparklines = Sparklines(document, self.table, lambda row: self._rows.listing.tensors[row])
        self.table.setItemDelegateForColumn(_VALUES, self.sparklines)
        for column in (_HEALTH, _DECISION):
            self.table.setItemDelegateForColumn(column, _Sentence(self))
        header = self.table.horizontalHeader()
        header.setStretchLastSection(True)
        header.setSortIndicatorShown(True)
        header.setSortIndicator(_SIZE, Qt.SortOrder.DescendingOrder)
        for column, widest in _WIDEST_CELLS.items():
            header.resizeSection(column, self.fontMetrics().horizontalAdvance(widest) + 12)
        header.resizeSection(_VALUES, max(BARS * BAR_WIDTH + 12, header.sectionSizeHint(_VALUES)))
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
        document.overview.health_changed.connect(self._list)
        self._list()

    def list_ailing(self, label: str) -> None:
        """Only the tensors with this health finding, the worst first."""
        self.kind.show_value(AILING)
        self.filter.setText(label)
        self.table.horizontalHeader().setSortIndicator(_HEALTH, Qt.SortOrder.DescendingOrder)
        self._list()

    def showEvent(self, _event: QShowEvent) -> None:
        self._document.overview.check_health()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._share_width()

    def _share_width(self) -> None:
        """The name and the decision need all the room that they can get."""
        is_narrow = self.width() < _ROOMY_LETTERS * self.fontMetrics().horizontalAdvance("0")
        self.table.setColumnHidden(0, is_narrow)
        rest = self.width() - sum(self.table.columnWidth(column) for column in (*_WIDEST_CELLS, _VALUES))
        self.table.setColumnWidth(_NAME, max(110, int(rest * 0.55)))

    def _start_over(self) -> None:
        self._rows.show_listing(_NOTHING, None)
        self.filter.clear()
        self._list()

    def _follow_preview(self) -> None:
        if not self._document.preview_is_stale:
            self._list()
            if self.isVisible():
                self._document.overview.check_health()

    def _list(self) -> None:
        document, header = self._document, self.table.horizontalHeader()
        if not document.statistics:
            return self._job.drop()
        plan = document.preview.plan if document.preview else None
        known = Known(document.statistics, plan, document.overview.ailments)
        descending = header.sortIndicatorOrder() is Qt.SortOrder.DescendingOrder
        query = Query(self.kind.currentData(), self.filter.text(), header.sortIndicatorSection(), descending)
        self._job.start(partial(list_tensors, known, query), partial(self._show, known))

    def _show(self, known: Known, listing: Listing) -> None:
        self._rows.show_listing(listing, known)
        if self.table.isColumnHidden(_HEALTH) == bool(known.ailments):
            self.table.setColumnHidden(_HEALTH, not known.ailments)
            self._share_width()
        self.table.viewport().update()
        shown, total = len(listing.tensors), listing.total
        self.count.setText(text.counted(total, "tensor") if shown == total else f"{shown:,} of {total:,}")
        self._pages.setCurrentIndex(int(not shown))
        self._show_selection()

    def _show_selection(self) -> None:
        selection = self._document.selection
        row = self._rows.listing.rows.get(selection) if isinstance(selection, Tensor) else None
        tensors = (part for part in self._document.selected_parts if isinstance(part, Tensor))
        rows = sorted(row for row in map(self._rows.listing.rows.get, tensors) if row is not None)
        self._is_following = True
        if not rows:
            self.table.selectionModel().clear()
        elif rows != selected_rows(self.table):
            self.table.setCurrentIndex(self._rows.index(rows[0] if row is None else row, _NAME))
            select_rows(self.table, rows)
        self._is_following = False

    def _pick(self) -> None:
        if not self._is_following and (rows := selected_rows(self.table)):
            tensors, current = self._rows.listing.tensors, self.table.currentIndex().row()
            self._document.select_many((tensors[row] for row in rows), tensors[current])
