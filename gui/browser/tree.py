"""The model's parts as a lazy tree, with a filter."""

from functools import partial
from typing import Any, cast

from PySide6.QtCore import (
    QAbstractItemModel,
    QItemSelection,
    QItemSelectionModel,
    QModelIndex,
    QRectF,
    QSize,
    Qt,
)
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTreeView, QWidget

from quantscope.gui.browser.listing import type_change
from quantscope.gui.browser.outline import Node, full_name, locate, outline, search
from quantscope.gui.graph import families
from quantscope.gui.state.document import Document, Subject
from quantscope.gui.widgets import theme
from quantscope.gui.widgets.basic import EmptyState, FilterBox, fill_rounded, having, tip
from quantscope.gui.widgets.elision import shortened
from quantscope.gui.widgets.layouts import LEFT, RIGHT, stack, vbox
from quantscope.gui.widgets.tables import DISPLAY, ROOT, TIP, Index, neighbours_of
from quantscope.quant.analysis.blocks import Block
from quantscope.quant.base import text
from quantscope.schema.model import Operator, Part, Tensor

_GAP, _SWATCH = 8, 7
_MOST_FOLLOWED = 200  # of a selection made elsewhere, since each builds its branch
_NARROWEST_KIND = 44  # pixels, in less of which nothing of it could be read


class _Nodes(QAbstractItemModel):
    def __init__(self, document: Document, parent: QWidget) -> None:
        super().__init__(parent)
        self._document, self.root = document, Node("")

    def show(self, root: Node) -> None:
        self.beginResetModel()
        earlier, self.root = self.root, root  # the view's indexes point into it until the reset ends
        self.endResetModel()
        del earlier

    def node(self, index: Index) -> Node:
        return cast(Node, index.internalPointer()) if index.isValid() else self.root

    def index_of(self, node: Node) -> QModelIndex:
        return self.createIndex(node.row, 0, node) if node.parent else ROOT

    def index(self, row: int, column: int, parent: Index = ROOT) -> QModelIndex:
        children = self.node(parent).children
        return self.createIndex(row, column, children[row]) if 0 <= row < len(children) else ROOT

    def parent(self, index: Index) -> QModelIndex:  # type: ignore[override]
        return self.index_of(self.node(index).parent or self.root)

    def hasChildren(self, parent: Index = ROOT) -> bool:
        return parent.column() < 1 and self.node(parent).branch is not None

    def rowCount(self, parent: Index = ROOT) -> int:
        return len(self.node(parent).children) if parent.column() < 1 else 0

    def columnCount(self, parent: Index = ROOT) -> int:
        return 1

    def detail(self, node: Node) -> str:
        subject, preview, figures = node.subject, self._document.preview, self._document.block_figures
        if isinstance(subject, Tensor):
            return type_change(subject, preview.plan if preview else None)
        if not isinstance(subject, Block):
            return node.detail
        if (worst := figures.worst.get(subject)) and not figures.worst_is_stale:
            return text.decibels(worst.sqnr_db)
        return text.size(totals.size) if (totals := figures.totals.get(subject)) else ""

    def data(self, index: Index, role: int = DISPLAY) -> Any:
        if role not in (DISPLAY, TIP):
            return None
        node, document = self.node(index), self._document
        subject, preview = node.subject, document.preview
        if role == DISPLAY:
            return f"{node.role}  {node.label}" if node.role else node.label
        if not subject:
            return None
        lines = [text.elided(full_name(subject, document.groupings), 400)]
        if isinstance(subject, Block):
            lines.append(text.counted(len(subject.operators), "operator"))
            lines += [f"{title}: {value}" for title, value in document.block_figures.facts(subject)]
        elif isinstance(subject, Operator):
            lines += [text.operator(subject), preview.plan.of_operator(subject).reason if preview else ""]
        elif isinstance(subject, Tensor):
            lines += [text.shape(subject), preview.plan.of_tensor(subject).reason if preview else ""]
        return tip(*lines)


class _Rows(QStyledItemDelegate):
    """A name at the left and a detail at the right, which share the row's width as each needs."""

    def __init__(self, nodes: _Nodes) -> None:
        super().__init__(nodes)
        self._nodes = nodes

    def sizeHint(self, option: QStyleOptionViewItem, _index: Index) -> QSize:
        return QSize(0, option.fontMetrics.height() + 6)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        option.widget.style().drawControl(
            QStyle.ControlElement.CE_ItemViewItem, option, painter, option.widget
        )
        node, colours, metrics = self._nodes.node(index), theme.current(), option.fontMetrics
        box, detail = option.rect.adjusted(3, 0, -6, 0), self._nodes.detail(node)
        painter.save()
        swatch = QRectF(box.left(), box.center().y() - 2, _SWATCH, _SWATCH)
        if isinstance(node.subject, Block):
            for down in range(0, _SWATCH, 3):
                painter.fillRect(QRectF(swatch.left(), swatch.top() + down, _SWATCH, 1), colours.muted)
            box.adjust(_SWATCH + 5, 0, 0, 0)
        elif isinstance(node.subject, Operator):
            fill_rounded(painter, swatch, colours.family(families.family(node.subject)), 2)
            box.adjust(_SWATCH + 5, 0, 0, 0)
            # The swatch hints at the kind, so the kind gives way to the name.
            spare = box.width() - metrics.horizontalAdvance(node.label) - _GAP
            if spare < metrics.horizontalAdvance(detail):
                fits = spare >= _NARROWEST_KIND
                detail = metrics.elidedText(detail, Qt.TextElideMode.ElideRight, spare) if fits else ""
        painter.setPen(colours.muted)
        painter.drawText(box, RIGHT, detail)
        box.adjust(0, 0, -metrics.horizontalAdvance(detail) - _GAP if detail else 0, 0)
        spare = box.width() - metrics.horizontalAdvance(node.label) - _GAP
        if node.role and (role := metrics.elidedText(node.role, Qt.TextElideMode.ElideRight, spare)):
            painter.drawText(box, LEFT, role)
            box.adjust(metrics.horizontalAdvance(role) + _GAP, 0, 0, 0)
        painter.setPen(colours.text if node.subject else colours.muted)
        painter.drawText(box, LEFT, shortened(node.label, metrics, box.width(), neighbours_of(index)))
        painter.restore()


class TreePanel(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document, self._job, self._nodes = document, document.jobs.add(), _Nodes(document, self)
        self.filter = FilterBox("Filter the tree")
        self.view = having(
            QTreeView(), uniformRowHeights=True, headerHidden=True, indentation=13, objectName="outline"
        )
        self.view.setAccessibleName("Parts of the model")
        self.view.setFrameShape(QTreeView.Shape.NoFrame)
        self.view.setModel(self._nodes)
        self.view.setSelectionMode(QTreeView.SelectionMode.ExtendedSelection)
        self._is_echo = False  # The view and the document must not answer each other.
        self.view.setItemDelegate(_Rows(self._nodes))
        no_match = EmptyState("No match", "The filter looks at names, operators and types.")
        self._pages = stack(self.view, no_match)
        vbox(vbox(self.filter, margins=(8, 6, 8, 6)), self._pages, on=self)

        self.filter.textChanged.connect(self._list)
        self.view.selectionModel().selectionChanged.connect(self._pick)
        self.view.activated.connect(self._open_part)
        document.model_changed.connect(self._start_over)
        document.selection_changed.connect(self._show_selection)
        document.preview_changed.connect(self._show_types)
        document.block_figures.changed.connect(self._show_types)

    def _show_types(self) -> None:
        if not self._document.preview_is_stale:
            self.view.viewport().update()

    def _start_over(self) -> None:
        self.filter.clear()
        self._list()

    def _list(self) -> None:
        model, typed = self._document.model, self.filter.text().strip()
        groupings = self._document.groupings
        if model and typed:
            return self._job.start(partial(search, model, groupings, typed), self._show_matches)
        self._job.drop()
        self._nodes.show(outline(model, groupings) if model else Node(""))
        self._pages.setCurrentIndex(0)
        if model and model.bundle and (opened := self._nodes.root.find(model.bundle.opened)):
            self.view.expand(self._nodes.index_of(opened).parent())
        if model and model.subgraphs and (main := self._nodes.root.find(model.subgraphs[0])):
            self.view.expand(self._nodes.index_of(main))
        self._show_selection()

    def _show_matches(self, root: Node) -> None:
        self._nodes.show(root)
        self._pages.setCurrentIndex(int(not root.children))
        for heading in root.children:
            self.view.expand(self._nodes.index_of(heading))
        self._show_selection()

    def _show_selection(self) -> None:
        if self._is_echo:
            return
        document, chosen, flags = (
            self._document,
            self.view.selectionModel(),
            QItemSelectionModel.SelectionFlag,
        )
        self._is_echo = True
        if index := self._index_of(document.subject):
            chosen.setCurrentIndex(index, flags.ClearAndSelect)
            self.view.scrollTo(index)
        else:
            chosen.clear()
        others = QItemSelection()
        for index in filter(None, map(self._index_of, document.marked[:_MOST_FOLLOWED])):
            others.select(index, index)
        chosen.select(others, flags.Select)
        self._is_echo = False

    def _index_of(self, subject: Subject | None) -> QModelIndex | None:
        """A tensor has a row under each of its operators, and the keyboard's comes first."""
        current = self.view.currentIndex()
        if current.isValid() and self._nodes.node(current).subject is subject:
            return current
        node = subject and locate(self._nodes.root, self._document.groupings, subject)
        return self._nodes.index_of(node) if node else None

    def _open_part(self, index: QModelIndex) -> None:
        if isinstance(subject := self._nodes.node(index).subject, Part):
            self._document.part_wanted.emit(subject)

    def _pick(self) -> None:
        if self._is_echo:
            return
        found = (self._nodes.node(index).subject for index in self.view.selectionModel().selectedIndexes())
        if subjects := list(filter(None, found)):
            parts = [subject for subject in subjects if isinstance(subject, Tensor | Operator | Block)]
            current = self._nodes.node(self.view.currentIndex()).subject
            self._is_echo = True
            self._document.select_many(parts, current if current in subjects else subjects[-1])
            self._is_echo = False
