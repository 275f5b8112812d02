"""The model's parts as a lazy tree, with a filter."""

from functools import partial
from typing import Any, cast

from PySide6.QtCore import QAbstractItemModel, QModelIndex, Qt
from PySide6.QtWidgets import QHeaderView, QTreeView, QWidget

from quantscope.gui.browser.listing import type_change
from quantscope.gui.browser.outline import Node, locate, name_of, outline, search
from quantscope.gui.state.document import Document
from quantscope.gui.widgets import theme
from quantscope.gui.widgets.basic import ROOT, EmptyState, FilterBox, Index, having, tip
from quantscope.gui.widgets.layouts import RIGHT, stack, vbox
from quantscope.gui.widgets.text_rows import ALIGNMENT, COLOUR, DISPLAY, TIP
from quantscope.quant.base import text
from quantscope.schema.model import Operator, Tensor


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
        return 2

    def data(self, index: Index, role: int = DISPLAY) -> Any:
        if role not in (DISPLAY, TIP, ALIGNMENT, COLOUR):
            return None
        node, is_detail = self.node(index), index.column() == 1
        subject, preview = node.subject, self._document.preview
        if role == DISPLAY:
            if is_detail and isinstance(subject, Tensor):
                return type_change(subject, preview.plan if preview else None)
            return node.detail if is_detail else node.label
        if role == ALIGNMENT:
            return RIGHT if is_detail else None
        if role == COLOUR:
            return theme.current().muted if is_detail or subject is None else None
        if not subject:
            return None
        lines = [text.elided(name_of(subject), 400)]
        if preview and isinstance(subject, Tensor):
            lines.append(preview.plan.of_tensor(subject).reason)
        elif preview and isinstance(subject, Operator):
            lines.append(preview.plan.of_operator(subject).reason)
        return tip(*lines)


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
        self.view.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.view.setAllColumnsShowFocus(True)
        self.view.setModel(self._nodes)
        header = self.view.header()
        header.setStretchLastSection(False)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.resizeSection(1, self.fontMetrics().horizontalAdvance("00,000 ops") + 12)
        no_match = EmptyState("No match", "The filter looks at names, operators and types.")
        self._pages = stack(self.view, no_match)
        vbox(vbox(self.filter, margins=(8, 6, 8, 6)), self._pages, on=self)

        self.filter.textChanged.connect(self._list)
        self.view.selectionModel().selectionChanged.connect(self._pick)
        document.model_changed.connect(self._start_over)
        document.selection_changed.connect(self._show_selection)
        document.preview_changed.connect(self._show_types)

    def _show_types(self) -> None:
        if not self._document.preview_is_stale:
            viewport = self.view.viewport()
            viewport.update(self.view.columnViewportPosition(1), 0, viewport.width(), viewport.height())

    def _start_over(self) -> None:
        self.filter.clear()
        self._list()

    def _list(self) -> None:
        model, typed = self._document.model, self.filter.text().strip()
        if model and typed:
            return self._job.start(partial(search, model, typed), self._show_matches)
        self._job.drop()
        self._nodes.show(outline(model) if model else Node(""))
        self._pages.setCurrentIndex(0)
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
        subject, current = self._document.subject, self.view.currentIndex()
        if current.isValid() and self._nodes.node(current).subject is subject:
            return
        if node := subject and locate(self._nodes.root, subject):
            index = self._nodes.index_of(node)
            self.view.setCurrentIndex(index)
            self.view.scrollTo(index)
        else:
            self.view.selectionModel().clear()

    def _pick(self) -> None:
        for index in self.view.selectionModel().selectedIndexes()[:1]:
            if subject := self._nodes.node(index).subject:
                self._document.select(subject)
