"""The ranked layers: each with its share of the task's loss, its cause, and the fix that was
measured for it.
"""

import heapq
from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QModelIndex, QRect, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QFont, QFontMetrics, QKeyEvent, QPainter, QStandardItem, QStandardItemModel
from PySide6.QtWidgets import (
    QHeaderView,
    QPushButton,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)

from quantscope.gui.widgets import theme
from quantscope.gui.widgets.basic import Label, fill_rounded, scaled_font, set_obstacle, tip
from quantscope.gui.widgets.layouts import vbox
from quantscope.gui.widgets.tables import Index, Table
from quantscope.quant.base import text
from quantscope.quant.tuning.sensitivity import Fix, Sensitivity

_PADDING, _SHORTEST_BAR, _LONGEST_BAR = 12, 30, 110


def layer_name(entry: Sensitivity) -> str:
    return text.operator(entry.layer.lead)


def cause_text(entry: Sensitivity) -> str:
    cause = entry.cause.capitalize()
    return f"{cause}: {text.plain(entry.detail)}." if entry.detail else f"{cause}."


def effect_text(entry: Sensitivity) -> str:
    saving = f"saves {text.size(entry.saved_bytes)}" if entry.saved_bytes > 0 else "saves nothing"
    return f"{text.share(round(entry.share, 3))} of the loss, {entry.score.text} alone, {saving}"


def trade_text(fix: Fix) -> str:
    gain = f"+{text.decibels(fix.gain_db)}" if fix.gain_db < float("inf") else "exact"
    if fix.cost_bytes > 0:
        return f"{gain} for {text.size(fix.cost_bytes)}"
    return f"{gain}, and {text.size(-fix.cost_bytes)} smaller" if fix.cost_bytes else f"{gain} at no cost"


class _FixCell(QWidget):
    def __init__(self, fix: Fix) -> None:
        super().__init__()
        self.button, self.trade = QPushButton(fix.label), Label(trade_text(fix), "muted", scale=0.92)
        self.button.setFont(scaled_font(self.font(), 0.92))
        self.button.setAccessibleDescription(self.trade.text())
        self.trade.setAlignment(Qt.AlignmentFlag.AlignCenter)
        vbox(None, self.button, self.trade, None, on=self, margins=(0, 0, _PADDING, 0), spacing=3)


class _Painter(QStyledItemDelegate):
    def __init__(self, table: "SensitivityList") -> None:
        super().__init__(table)
        self._table = table

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        table, colours, cell = self._table, theme.current(), option.rect
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(cell, table.palette().highlight())
        entry, height = table.sensitivities[index.row()], table.fontMetrics().height()
        if index.column():
            if table.buttons and not entry.fix:
                painter.setFont(scaled_font(table.font(), 0.92))
                painter.setPen(colours.muted)
                painter.drawText(
                    cell.adjusted(0, 0, -_PADDING, 0), Qt.AlignmentFlag.AlignCenter, "No fix to offer"
                )
            return
        line = QRect(cell.left() + _PADDING, cell.top(), cell.width() - 2 * _PADDING, height)
        small, ink = scaled_font(table.font(), 0.92), colours.muted if table.is_stale else colours.text

        def write(box: QRect, words: str, font: QFont, colour: QColor) -> int:
            painter.setFont(font)
            painter.setPen(colour)
            shown = painter.fontMetrics().elidedText(words, Qt.TextElideMode.ElideMiddle, box.width())
            painter.drawText(box, Qt.AlignmentFlag.AlignVCenter, shown)
            return painter.fontMetrics().horizontalAdvance(shown)

        cause_height = table.cause_height(entry)
        line.translate(0, (cell.height() - 2 * (height + 2) - cause_height) // 2)
        painter.save()
        used = write(line, layer_name(entry), scaled_font(table.font(), bold=True), ink)
        outputs = entry.layer.lead.outputs
        write(
            line.adjusted(used + 8, 0, 0, 0),
            text.elided(outputs[0].label, 200) if outputs else "",
            small,
            colours.muted,
        )
        line.translate(0, height + 2)
        filled = colours.line if table.is_stale else colours.after
        for share, fill in ((1, theme.faded(colours.border, 0.5)), (entry.share, filled)):
            fill_rounded(painter, QRectF(line.left(), line.center().y() - 3, table.bar * share, 8), fill, 2)
        write(line.adjusted(table.bar + 8, 0, 0, 0), effect_text(entry), small, ink)
        line.translate(0, height + 2)
        line.setHeight(cause_height + 2)
        painter.drawText(line, Qt.TextFlag.TextWordWrap, cause_text(entry))
        painter.restore()


class SensitivityList(Table):
    """A click or the arrow keys select a layer. Enter applies its fix."""

    visited = Signal(object)  # a Sensitivity
    fix_taken = Signal(object)  # a Sensitivity

    def __init__(self) -> None:
        super().__init__("Layers, the most sensitive for each byte saved first")
        self.sensitivities: Sequence[Sensitivity] = ()
        self.buttons: dict[Sensitivity, QPushButton] = {}
        self.is_stale = False
        self.bar = _LONGEST_BAR  # It gives way to the figures beside it.
        self._rows = QStandardItemModel(0, 2, self)
        self.setModel(self._rows)
        self.setItemDelegate(_Painter(self))
        self.setVerticalScrollMode(Table.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.horizontalHeader().hide()
        self.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        # Queued, because a stretched column tells of its new width before it has it.
        self.horizontalHeader().sectionResized.connect(self._fit_rows, Qt.ConnectionType.QueuedConnection)
        self.clicked.connect(self._visit)

    def show_sensitivities(self, sensitivities: Sequence[Sensitivity], is_stale: bool) -> None:
        if sensitivities is not self.sensitivities:
            self._fill(sensitivities)
        self.is_stale = is_stale
        # A fix is a whole recipe: applied to another one, it would undo the edits in between.
        stale = "This was measured on another recipe or other data. Diagnose again." if is_stale else None
        for button in self.buttons.values():
            set_obstacle(button, stale, "Changes the recipe. It can be undone.")
        self.viewport().update()

    def headings(self) -> list[str]:
        return [
            "Layer",
            "Output",
            "Share of the loss",
            "Alone",
            "Bytes saved",
            "Cause",
            "Fix",
            "The fix gives",
        ]

    def row_text(self, row: int) -> list[str]:
        entry = self.sensitivities[row]
        output = next((tensor.label for tensor in entry.layer.lead.outputs), "")
        figures = text.share(round(entry.share, 3)), entry.score.text, str(entry.saved_bytes)
        fix = (entry.fix.label, trade_text(entry.fix)) if entry.fix else ("", "")
        return [layer_name(entry), output, *figures, cause_text(entry), *fix]

    def cause_height(self, entry: Sensitivity) -> int:
        room = QRect(0, 0, max(self.columnWidth(0) - 2 * _PADDING, 1), 0)
        metrics = QFontMetrics(scaled_font(self.font(), 0.92))
        return metrics.boundingRect(room, Qt.TextFlag.TextWordWrap, cause_text(entry)).height()

    def _fit_rows(self) -> None:
        """One height, which holds the wordiest cause. Only the likeliest few are measured."""
        wordiest = heapq.nlargest(
            8, self.sensitivities, key=lambda entry: len(entry.cause) + len(entry.detail)
        )
        cause = max(map(self.cause_height, wordiest), default=0)
        metrics = QFontMetrics(scaled_font(self.font(), 0.92))
        effects = heapq.nlargest(8, map(effect_text, self.sensitivities), key=len)
        widest = max(map(metrics.horizontalAdvance, effects), default=0)
        self.bar = min(max(self.columnWidth(0) - 2 * _PADDING - widest - 10, _SHORTEST_BAR), _LONGEST_BAR)
        self.viewport().update()
        self.verticalHeader().setDefaultSectionSize(2 * self.fontMetrics().height() + cause + 16)

    def _fill(self, sensitivities: Sequence[Sensitivity]) -> None:
        self.setCurrentIndex(QModelIndex())
        self._rows.setRowCount(0)
        self.sensitivities, self.buttons, widest = sensitivities, {}, 0
        for row, entry in enumerate(sensitivities):
            alone = f"With only this layer quantized, the result has {entry.score.text}."
            lines = (text.plain(entry.layer.label), effect_text(entry), cause_text(entry), alone)
            item = QStandardItem()
            item.setToolTip(tip(*lines))
            item.setAccessibleText(" ".join(lines))
            self._rows.appendRow([item, QStandardItem()])
            if entry.fix:
                self.setIndexWidget(self._rows.index(row, 1), cell := _FixCell(entry.fix))
                cell.button.clicked.connect(partial(self._take, entry))
                self.buttons[entry], widest = cell.button, max(widest, cell.sizeHint().width())
        self.setColumnWidth(1, widest + 8)
        self._fit_rows()
        self.scrollToTop()

    def currentChanged(self, current: Index, previous: Index) -> None:
        super().currentChanged(current, previous)
        if previous.isValid():  # merely taking the focus must not change the window's selection
            self._visit(current)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        index = self.currentIndex()
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and index.isValid():
            self._take(self.sensitivities[index.row()])
        else:
            super().keyPressEvent(event)
            if event.key() == Qt.Key.Key_Space:
                self._visit(index)

    def _visit(self, index: Index) -> None:
        if index.isValid():
            self.visited.emit(self.sensitivities[index.row()])

    def _take(self, entry: Sensitivity, _is_checked: bool = False) -> None:
        if entry.fix and not self.is_stale:
            self.fix_taken.emit(entry)
