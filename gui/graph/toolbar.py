"""The controls above the canvas. They hold no state of the view's."""

from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QComboBox, QLabel, QListView, QMenu, QSizePolicy, QToolButton, QWidget

from quantscope.gui.graph.levels import Form
from quantscope.gui.graph.marks import Overlay
from quantscope.gui.graph.tips import as_tooltip
from quantscope.gui.widgets.basic import ElidedComboBox, FilterBox, enable_entry
from quantscope.gui.widgets.layouts import hbox
from quantscope.quant.base import text
from quantscope.schema.model import Model


class SearchField(FilterBox):
    stepped = Signal(int)  # 1 for the next match, -1 for the one before

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.stepped.emit(-1 if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 1)
        elif event.key() == Qt.Key.Key_Escape and self.text():
            self.clear()
        else:
            super().keyPressEvent(event)


class Toolbar(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.back = _button("← Back", "Back to the subgraph before", "Backspace")
        self.subgraphs = _chooser("Signature or subgraph", 16)
        self.search = SearchField("Find name or operator")
        self.search.setAccessibleName("Find in the graph")
        self.search.setToolTip("Enter goes to the next match, Shift+Enter to the one before")
        self.search.setMinimumWidth(70)
        self.search.setMaximumWidth(280)
        self.count = QLabel()
        self.overlays = _chooser("Colour the cards by", 11)
        self.form = _button("Cards", "Expand or collapse the blocks, or make the cards compact")
        self.form.setMenu(menu := QMenu(self.form))
        self.form.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.form.setObjectName("menu")
        self.expand, self.collapse = (
            menu.addAction("&Expand All Blocks"),
            menu.addAction("&Collapse All Blocks"),
        )
        menu.addSeparator()
        self.compact = menu.addAction("Co&mpact Cards")
        self.compact.setCheckable(True)
        self.zoom_out = _button("−", "Zoom out", "-")
        self.zoom = _button("100%", "Actual size", "0")
        self.zoom.setFixedWidth(self.zoom.sizeHint().width())
        self.zoom_in = _button("+", "Zoom in", "+")
        self.fit = _button("Fit", "Show the whole graph", "F")
        self.export = _button("Save…", "Save the graph as a PNG or SVG picture")

        row = hbox(self.back, on=self, margins=(6, 4, 6, 4), spacing=4)
        row.addWidget(self.subgraphs, 5)
        row.addWidget(self.search, 5)
        row.addWidget(self.count)
        row.addStretch()
        row.addWidget(self.overlays, 4)
        for button in (self.form, self.zoom_out, self.zoom, self.zoom_in, self.fit, self.export):
            row.addWidget(button)
        self.list_overlays((), None)

    def list_subgraphs(self, model: Model | None) -> None:
        subgraphs = model.subgraphs if model else []
        keys: dict[int, list[str]] = {}
        for signature in model.signatures if model else ():
            keys.setdefault(signature.subgraph.index, []).append(signature.key)
        self.subgraphs.clear()
        for subgraph in subgraphs:
            named = [key for key in keys.get(subgraph.index, ()) if key != subgraph.name]
            label = text.elided(subgraph.label, 48)
            self.subgraphs.addItem(f"{text.listed(named, 2)} ({label})" if named else label)
        # A decomposition is reached from its composite, and is listed only so that its name can be shown.
        rows = self.subgraphs.view()
        assert isinstance(rows, QListView)
        for subgraph in model.decompositions() if model else ():
            enable_entry(self.subgraphs, subgraph.index, False)
            rows.setRowHidden(subgraph.index, True)
        self.subgraphs.view().setMinimumWidth(self.subgraphs.view().sizeHintForColumn(0) + 24)
        self.subgraphs.setVisible(len(subgraphs) > 1)
        self.back.setVisible(len(subgraphs) > 1)

    def list_overlays(self, overlays: Sequence[Overlay], shown: Overlay | None) -> None:
        self.overlays.clear()
        self.overlays.addItem("Family")
        for number, overlay in enumerate(overlays, 1):
            self.overlays.addItem(overlay.title)
            enable_entry(self.overlays, number, bool(overlay.values))
            if overlay.hint:
                hint = as_tooltip([overlay.title, overlay.hint])
                self.overlays.setItemData(number, hint, Qt.ItemDataRole.ToolTipRole)
            if overlay is shown:
                self.overlays.setCurrentIndex(number)

    def show_form(self, form: Form) -> None:
        blocks = len(form.grouping.blocks) if form.grouping else 0
        self.expand.setEnabled(len(form.expanded) < blocks)
        self.collapse.setEnabled(bool(form.expanded))
        self.compact.setChecked(form.is_compact)

    def show_zoom(self, zoom: float | None) -> None:
        """None when there is no graph to zoom."""
        for control in (self.form, self.zoom_out, self.zoom, self.zoom_in, self.fit, self.export):
            control.setEnabled(zoom is not None)
        self.zoom.setText("<1%" if zoom and zoom < 0.01 else f"{zoom or 1:.0%}")


def _button(label: str, name: str, key: str = "") -> QToolButton:
    button = QToolButton(autoRaise=True)
    button.setText(label)
    button.setAccessibleName(name)
    button.setToolTip(f"{name} ({key})" if key else name)
    return button


def _chooser(name: str, letters: int) -> QComboBox:
    """About `letters` wide, but it gives way where two views share a small window."""
    chooser = ElidedComboBox()
    chooser.setAccessibleName(name)
    chooser.setToolTip(name)
    chooser.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    chooser.setMinimumWidth(60)
    chooser.setMaximumWidth(chooser.fontMetrics().horizontalAdvance("n" * letters) + 44)
    return chooser
