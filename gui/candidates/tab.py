"""The Candidates tab: the table, the chart, and what can be done with those that are selected."""

import os
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeySequence, QShowEvent
from PySide6.QtWidgets import QPushButton, QWidget

from quantscope.gui.candidates.chart import CandidateChart
from quantscope.gui.candidates.columns import Row
from quantscope.gui.candidates.details import Details
from quantscope.gui.candidates.table import CandidateTable
from quantscope.gui.state.candidate_exports import export_candidates
from quantscope.gui.state.document import Document
from quantscope.gui.widgets import dialogs
from quantscope.gui.widgets.banner import Banner
from quantscope.gui.widgets.basic import EmptyState, having, rule, set_obstacle
from quantscope.gui.widgets.layouts import hbox, stack, vbox
from quantscope.quant.base import text
from quantscope.quant.project.exporting import file_names
from quantscope.quant.project.project import Candidate

_FEWEST_ROWS, _MOST_ROWS = 3, 8
_RELOAD = "Choose File > Reload to read the files as they are now."
_PROMISE = (
    "Press Keep to store the present recipe with its figures. Then try another, and compare the two.\n"
    "Tune's points and files from other tools can be kept too."
)


class CandidatesTab(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document, self._candidates = document, document.candidates
        self._present: str | None = None
        self.table, self.chart, self.details = CandidateTable(), CandidateChart(), Details(document)
        self.keep = having(QPushButton("Keep this recipe"), objectName="primary")
        self.empty, self.banner = (
            EmptyState("Nothing is kept yet", _PROMISE, self.keep),
            Banner("measurement"),
        )
        self.add_file = self._button("Add a file…", self._add_file)
        self.measure = self._button("Measure", self._measure)
        self.outputs = self._button("See outputs", self._see_outputs)
        self.rename = self._button("Rename…", self._rename, "F2")
        self.remove = self._button("Remove", lambda: self._candidates.remove(self._selected), "Del")
        self.export = self._button("Export…", self._export)
        self._results = QWidget()
        self._stack = stack(self.empty, self._results)
        below = hbox(self.chart, self.details)
        below.setStretch(0, 9)
        below.setStretch(1, 11)
        vbox(rule(), self.table, rule(), below, on=self._results, grows=below)
        buttons = self.add_file, self.measure, None, self.outputs, self.rename, self.remove, self.export
        vbox(
            hbox(*buttons, margins=(12, 8, 12, 8), spacing=6),
            self.banner,
            self._stack,
            on=self,
            grows=self._stack,
        )

        self.keep.clicked.connect(lambda: self._candidates.keep(document.recipe))
        self.table.taken.connect(self._candidates.switch_to)
        self.table.picked.connect(self._show_selection)
        self.chart.clicked.connect(self._take)
        self._candidates.changed.connect(self._show)
        for signal in (document.exporting.changed, document.preview_changed):
            signal.connect(self._show_buttons)

    def _button(self, title: str, act: Callable[[], object], key: str = "") -> QPushButton:
        button = QPushButton(title)
        button.clicked.connect(lambda: act())
        if key:
            action = QAction(title, self.table, shortcut=QKeySequence(key))
            action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
            action.triggered.connect(button.click)
            self.table.addAction(action)
        return button

    @property
    def _selected(self) -> list[Candidate]:
        return [row.candidate for row in self.table.selected]

    @property
    def _due(self) -> list[Candidate]:
        return [row.candidate for row in self.table.rows if row.state and not row.is_awaited]

    def showEvent(self, _event: QShowEvent) -> None:
        self._show()

    def _show(self) -> None:
        state, present = self._candidates, self._candidates.present
        if not self.isVisible() and state.items:
            return
        rows = [
            Row(each, each is present, state.is_awaited(each), state.staleness(each), state.failure(each))
            for each in state.items
        ]
        self.table.show_rows(rows)
        shown = (
            min(max(len(rows), _FEWEST_ROWS), _MOST_ROWS) * self.table.verticalHeader().defaultSectionSize()
        )
        self.table.setFixedHeight(self.table.horizontalHeader().sizeHint().height() + shown + 2)
        self._stack.setCurrentWidget(self._results if rows else self.empty)
        if (
            name := present.name if present else None
        ) != self._present:  # Undo and the toolbar move the selection too.
            self._present = name
            if present and len(self._selected) < 2:
                self.table.select([present])
        if stale := [row for row in rows if row.staleness and not row.is_awaited]:
            why = f"{stale[0].staleness} {_RELOAD * bool(self._document.footing.outdated)}".strip()
            self.banner.say("warning", f"{len(stale)} of {len(rows)} stale.", text.plain(why))
        else:
            self.banner.hide()
        self._show_selection()

    def _show_selection(self) -> None:
        self.chart.show_rows(self.table.rows, [each.name for each in self._selected])
        self.chart.setVisible(len(self._selected) != 2)  # Their differences need the room.
        self.details.show_rows(self.table.selected)
        self._show_buttons()

    def _show_buttons(self) -> None:
        document, selected, due = self._document, self._selected, self._due
        none, not_one = (
            None if selected else "Select a candidate.",
            None if len(selected) == 1 else "Select one.",
        )
        set_obstacle(self.keep, document.preview_obstacle)
        set_obstacle(self.add_file, None, "Keep a file that another tool made from this model.")
        self.measure.setText(f"Measure {len(due)}" if due else "Measure again")
        purpose = "Those without fresh figures." if due else "Those that are selected."
        set_obstacle(self.measure, _RELOAD if document.footing.outdated else None if due else none, purpose)
        set_obstacle(self.outputs, not_one, "Against the original, sample by sample and layer by layer.")
        set_obstacle(self.rename, not_one)
        set_obstacle(self.remove, none, "They can be put back.")
        busy = "Calibration is under way." if document.calibrating.is_running else None
        busy = "An export is under way." if document.is_exporting else busy
        self.export.setText(f"Export {len(selected)}…" if len(selected) > 1 else "Export…")
        set_obstacle(self.export, none or busy, "Writes and verifies each that is selected.")

    def _take(self, name: str) -> None:
        if candidate := self._candidates.named(name):
            self.table.select([candidate])
            self._candidates.switch_to(candidate)

    def _add_file(self) -> None:
        if path := self._ask_for_file("Keep a file"):
            self._candidates.keep(path)

    def _ask_for_file(self, title: str) -> Path | None:
        path = dialogs.file_to_open(self, title, dialogs.folder_for(self._document.path), dialogs.MODEL_FILES)
        return path and path.absolute()

    def _measure(self) -> None:
        for candidate in self._due or self._selected:
            if candidate.file and candidate.figures and not candidate.digest:
                if path := self._ask_for_file(f"Find {text.elided(candidate.file.name)}"):
                    self._candidates.relocate(candidate, path)
            else:
                self._candidates.measure([candidate])

    def _see_outputs(self) -> None:
        candidate = self._selected[0]
        self._candidates.switch_to(candidate)
        if candidate.file:
            self._document.open_other(candidate.file)
        else:
            self._document.comparison_wanted.emit()

    def _rename(self) -> None:
        self._candidates.name_wanted.emit(self._selected[0].name)

    def _export(self) -> None:
        model, selected = self._document.model, self._selected
        assert model
        folder = dialogs.folder_for(self._document.path)
        names = file_names(model, [each.name for each in selected])
        if len(selected) == 1:
            proposed = folder / names[0]
            if path := dialogs.file_to_save(self, "Export as", proposed, f"Models (*{proposed.suffix})"):
                export_candidates(self._document, {path: selected[0]}, os.path.lexists(path))
        elif chosen := dialogs.choose_folder(self, f"Export {len(selected)} candidates to", folder):
            taken = [name for name in names if os.path.lexists(chosen / name)]
            title = f"{text.counted(len(taken), 'file')} would be replaced."
            if not taken or dialogs.ask(self, title, text.listed(taken), "Replace"):
                wanted = {chosen / name: each for name, each in zip(names, selected, strict=True)}
                export_candidates(self._document, wanted, replace=bool(taken))
