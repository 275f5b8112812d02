"""Every rule of the recipe: what it matches, who made it and why. It stays open beside the window."""

from functools import partial

from PySide6.QtCore import QItemSelectionModel, Qt
from PySide6.QtGui import QHideEvent, QKeySequence, QShortcut, QShowEvent
from PySide6.QtWidgets import QDialog, QHeaderView, QPushButton, QWidget

from quantscope.gui.recipe.pattern_form import PatternForm
from quantscope.gui.state.document import Document
from quantscope.gui.state.rule_list import Listed, RuleList
from quantscope.gui.widgets.basic import EmptyState, FilterBox, rule, set_obstacle
from quantscope.gui.widgets.layouts import hbox, stack, vbox
from quantscope.gui.widgets.tables import Table, TextRows, selected_rows
from quantscope.quant.base import text
from quantscope.quant.recipe.recipe import PatternRule, TensorRule
from quantscope.quant.recipe.wording import effect_text, subject_text

_WIDEST = {
    "For": "FULLY_CONNECTED layers matching",
    "Sets": "int4, blocks of 128",
    "Matches": "88 of 88 layers",
    "By": "Tune",
}
_AUTHORS = {"auto": "auto", "tune": "Tune"}
_HOW = "Give a tensor a type or a layer a precision in the inspector, or add a pattern below."


class RulesDialog(QDialog):
    def __init__(self, document: Document, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Rules")
        self._document, self.rules = document, RuleList(document)
        self._shown: list[Listed] = []
        self.filter, self.table = FilterBox("Filter the rules"), Table("Rules")
        self._rows = TextRows((*_WIDEST, "Why"), len(_WIDEST) + 1, self)
        self.table.setModel(self._rows)
        self.table.setSelectionMode(Table.SelectionMode.ExtendedSelection)
        header = self.table.horizontalHeader()
        header.setSectionsClickable(False)
        header.setSectionResizeMode(len(_WIDEST), QHeaderView.ResizeMode.Stretch)
        for column, widest in enumerate(_WIDEST.values()):
            header.resizeSection(column, self.fontMetrics().horizontalAdvance(widest) + 16)
        self.empty, self.form = EmptyState(), PatternForm(document, self.rules)
        self.earlier, self.later = QPushButton("Earlier"), QPushButton("Later")
        self.go_to, self.remove = QPushButton("Go to"), QPushButton("Remove")
        self._pages = stack(self.table, self.empty)
        controls = self.filter, self.earlier, self.later, self.go_to, self.remove
        head = hbox(*controls, grows=self.filter, margins=(12, 8, 12, 8), spacing=6)
        vbox(head, self._pages, rule(), self.form, on=self, grows=self._pages)
        for button in self.findChildren(QPushButton):
            button.setAutoDefault(False)
        self.resize(self.sizeHint().width() + 60, 420)

        self.rules.changed.connect(self._fill)
        self.filter.textChanged.connect(self._fill)
        self.table.selectionModel().selectionChanged.connect(self._show_selection)
        for signal in (self.go_to.clicked, self.table.activated):
            signal.connect(self._go)
        self.remove.clicked.connect(lambda: self.rules.remove(self._selected))
        self.earlier.clicked.connect(partial(self._move, -1))
        self.later.clicked.connect(partial(self._move, 1))
        keys, stack_of_edits = QKeySequence.StandardKey, document.undo_stack
        QShortcut(keys.Delete, self.table, self.remove.click, context=Qt.ShortcutContext.WidgetShortcut)
        QShortcut(keys.Undo, self, stack_of_edits.undo)
        QShortcut(keys.Redo, self, stack_of_edits.redo)
        document.model_changed.connect(lambda: self.setVisible(self.isVisible() and bool(document.model)))
        self._fill()

    @property
    def _selected(self) -> list[Listed]:
        return [self._shown[row] for row in selected_rows(self.table)]

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self.rules.follow(True)

    def hideEvent(self, event: QHideEvent) -> None:
        super().hideEvent(event)
        self.rules.follow(False)

    def _fill(self) -> None:
        rows, typed = self.rules.rows, self.filter.text().strip().casefold()
        shown = [row for row in rows if typed in " ".join(_cells(row)).casefold()] if typed else rows
        if shown != self._shown:
            followed, scrolled = (
                [row.rule for row in self._selected[:1]],
                self.table.verticalScrollBar().value(),
            )
            self.table.clearSelection()
            self._shown = shown
            self._rows.show(len(shown), lambda row, column: _cells(shown[row])[column])
            for number in [n for n, row in enumerate(shown) if row.rule in followed][:1]:
                flags = QItemSelectionModel.SelectionFlag
                self.table.selectionModel().setCurrentIndex(
                    self._rows.index(number, 0), flags.Select | flags.Rows
                )
            self.table.verticalScrollBar().setValue(scrolled)
        self.empty.say(
            *(
                ("No rule matches the filter", "Clear it to see all rules.")
                if rows
                else ("The recipe has no rules", _HOW)
            )
        )
        self._pages.setCurrentWidget(self.table if shown else self.empty)
        self._show_selection()

    def _show_selection(self) -> None:
        selected, patterns, pattern = self._selected, self._document.recipe.patterns, self._pattern
        none = None if selected else "Select a rule."
        has_parts = any(row.parts for row in selected)
        set_obstacle(
            self.go_to, none or (None if has_parts else "It matches nothing."), "Selects what it matches."
        )
        settles = "To remove one of auto's rules also fixes all else that auto chose."
        set_obstacle(self.remove, none, settles if any(row.is_provisional for row in selected) else "")
        for button, end in ((self.earlier, patterns[:1]), (self.later, patterns[-1:])):
            obstacle = "Select a pattern." if not pattern else "It is at the end." if pattern in end else None
            set_obstacle(button, obstacle, "Of the patterns that match a layer, the last one wins.")
        self.form.show_rule(pattern)

    @property
    def _pattern(self) -> PatternRule | None:
        chosen = [row.rule for row in self._selected]
        return chosen[0] if len(chosen) == 1 and isinstance(chosen[0], PatternRule) else None

    def _go(self) -> None:
        if parts := [part for row in self._selected for part in row.parts]:
            self._document.select_many(parts, parts[0])

    def _move(self, step: int) -> None:
        if pattern := self._pattern:
            self.rules.move(pattern, step)


def _cells(row: Listed) -> tuple[str, ...]:
    count, noun = len(row.parts), "tensor" if isinstance(row.rule, TensorRule) else "layer"
    matches = f"{count - row.overridden:,} of " * bool(row.overridden) + text.counted(count, noun)
    author, reason = getattr(row.rule, "author", None), getattr(row.rule, "reason", None) or ""
    by = _AUTHORS.get(author or "", "You")
    return subject_text(row.rule), effect_text(row.rule), matches if count else "nothing", by, reason
