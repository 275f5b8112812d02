"""The Compare tab: chooses what to compare, runs it, and holds the pages of results."""

from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import (
    QPushButton,
    QTabBar,
    QWidget,
)

from quantscope.gui.compare.graphs import GraphsPage
from quantscope.gui.compare.layers import LayersPage
from quantscope.gui.compare.summary import SummaryPage
from quantscope.gui.outputs.page import OutputsPage
from quantscope.gui.state.comparisons import ComparisonResult
from quantscope.gui.state.document import Document
from quantscope.gui.widgets import dialogs
from quantscope.gui.widgets.banner import Banner
from quantscope.gui.widgets.basic import (
    Choice,
    ElidedLabel,
    EmptyState,
    Label,
    paint_in_the_next_turn,
    set_obstacle,
    tip,
)
from quantscope.gui.widgets.layouts import hbox, stack, vbox
from quantscope.quant.base import text
from quantscope.schema.model import Operator

_PAGES = ("Outputs", "Summary", "Layers", "Graphs")
_SELF_FED = ("Outputs", "Graphs")  # They follow the document, and need no result.
_PROMISE = "Runs both in LiteRT on the same inputs, and shows what changed and which layer is the cause."


class CompareTab(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document, self._comparisons = document, document.comparisons
        self._pages: dict[str, Any] = {}
        self._results: dict[str, ComparisonResult] = {}  # that each page shows
        self.against, self.data = Choice("Compare with"), ElidedLabel(tone="muted")
        self.add_data, self.run = QPushButton(), QPushButton()
        self.run.setMinimumWidth(self.run.fontMetrics().horizontalAdvance("Compare again") + 30)
        self.save = QPushButton("Save report…", flat=True)
        self.diagnose = QPushButton("Which layer hurts?", flat=True)
        self.diagnose.setToolTip(
            tip("Ranks the recipe's layers by their effect on the output, and offers fixes.")
        )
        self.banner, self.empty = Banner("comparison"), EmptyState()
        self._stack = stack(self.empty)
        self.pages = QTabBar(drawBase=False, expanding=False, usesScrollButtons=False)
        self.pages.setAccessibleName("Results")
        for title in _PAGES:
            self.pages.addTab(title)
        self.pages.setCurrentIndex(_PAGES.index("Graphs" if document.other else "Outputs"))
        self._lay_out()

        self.against.activated.connect(self._choose)
        self.add_data.clicked.connect(document.data_wanted)
        self.run.clicked.connect(self._comparisons.run_or_cancel)
        self.diagnose.clicked.connect(document.diagnosis_wanted)
        self.save.clicked.connect(self._ask_where_to_save)
        self.pages.currentChanged.connect(self._show)
        self._comparisons.changed.connect(self._show)
        document.other_changed.connect(self._show_both_graphs)
        self._comparisons.job.changed.connect(self._show_banner)
        # Queued, so that a new model's resets are all through before anything runs.
        for signal in (
            document.model_changed,
            document.other_changed,
            document.samples_changed,
            document.task_changed,
        ):
            signal.connect(self._run_unasked, Qt.ConnectionType.QueuedConnection)

    def _lay_out(self) -> None:
        self.against.setMinimumContentsLength(17)
        controls = Label("Against"), self.against, self.data, self.add_data, self.run
        head = hbox(*controls, grows=self.data, margins=(12, 8, 12, 4), spacing=8)
        tabs = hbox(self.pages, None, self.diagnose, self.save, margins=(0, 0, 12, 0))
        vbox(head, tabs, self.banner, self._stack, on=self, grows=self._stack)

    @property
    def page(self) -> QWidget | None:
        return self._stack.currentWidget()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._show()
        self._run_unasked()

    def _run_unasked(self) -> None:
        """For a new pair of models, new data or a new task. A new recipe only marks the result as stale."""
        request, asked = self._comparisons.request, self._comparisons.asked
        is_new = request and (
            asked is None or asked.samples is not request.samples or asked.task != request.task
        )
        if request and is_new and self.isVisible() and not request.is_large:
            self._comparisons.run()

    def _show_both_graphs(self) -> None:
        if self._document.other:
            self.pages.setCurrentIndex(_PAGES.index("Graphs"))

    def _choose(self) -> None:
        choice = self.against.currentData()
        if choice == "ask":
            self._show_controls()
            folder = dialogs.folder_for(self._document.path)
            if path := dialogs.file_to_open(self, "Compare with", folder, dialogs.MODEL_FILES):
                self._document.open_other(path)
        else:
            self._comparisons.compare_with(self._document.other if choice == "other" else None)
            self._run_unasked()

    def _ask_where_to_save(self) -> None:
        model = self._document.path or Path("model")
        proposed = dialogs.folder_for(self._document.path) / f"{model.stem}.comparison.html"
        if path := dialogs.file_to_save(self, "Save the report", proposed, "Web pages (*.html)"):
            self._comparisons.save_report(path)

    def _show(self) -> None:
        result, title = self._comparisons.result, _PAGES[self.pages.currentIndex()]
        while self._results and result is None:  # so that a closed model is not kept alive
            self._stack.removeWidget(page := self._pages.pop(self._results.popitem()[0]))
            page.deleteLater()
        if not self.isVisible():
            return
        request = self._comparisons.request
        is_waiting = title == "Outputs" and request and request.is_large and not result
        has_page = self._document.model if title in _SELF_FED and not is_waiting else result
        if has_page and title not in self._pages:
            self._pages[title] = self._make_page(title)
            self._stack.addWidget(self._pages[title])
            paint_in_the_next_turn(self._pages[title])
        if result and title not in _SELF_FED and self._results.get(title) is not result:
            self._results[title] = result
            self._pages[title].show_result(result)
        self._stack.setCurrentWidget(self._pages[title] if has_page else self.empty)
        self.empty.say(*self._absence())
        self._show_controls()
        self._show_banner()

    def _make_page(self, title: str) -> QWidget:
        if title == "Layers":
            return LayersPage(self._document)
        if title == "Summary":
            summary = SummaryPage()
            summary.layer_chosen.connect(self._show_layer)
            return summary
        if title == "Outputs":
            outputs = OutputsPage(self._document)
            outputs.layers_wanted.connect(self._show_layers)
            return outputs
        return GraphsPage(self._document)

    def _show_layers(self) -> None:
        if self._comparisons.staleness and not self._comparisons.is_running:
            self._comparisons.run()
        self.pages.setCurrentIndex(_PAGES.index("Layers"))

    def _show_layer(self, operator: Operator) -> None:
        self._document.select(operator)
        self.pages.setCurrentIndex(_PAGES.index("Layers"))

    def _absence(self) -> tuple[str, str]:
        state = self._comparisons
        if state.is_running:
            return "Running both models…", "The graphs can be seen side by side in the meantime."
        if state.failure:
            return "The comparison failed", state.failure_text
        if state.asked == state.request and not state.obstacle:
            return "The comparison was cancelled", "Press Compare to start it again."
        return state.obstacle or ("Nothing is compared yet", f"Press Compare. {_PROMISE}")

    def _show_controls(self) -> None:
        state, other = self._comparisons, self._document.other
        request, obstacle = state.request, state.obstacle
        samples = request.samples if request else None
        files = [("other", text.elided(other.file.path.name, 48))] if other and other.file else []
        choices = [("recipe", "The recipe's result"), *files, ("ask", "Another file…")]
        if [label for _, label in choices] != list(map(self.against.itemText, range(self.against.count()))):
            self.against.set_choices(choices)
            self.against.view().setMinimumWidth(self.against.view().sizeHintForColumn(0) + 24)
        self.against.show_value("other" if state.other and files else "recipe")
        self.data.set_tone("muted" if samples else "warning")
        self.add_data.setText("Data…" if samples else "Add data…")
        set_obstacle(self.against, None if request else "Open a model first.", self.against.currentText())
        no_data = None if request and request.can_run else obstacle and obstacle[0]
        set_obstacle(self.add_data, no_data, "Add, change or remove samples.")
        data, source = "synthetic inputs", "Add data to get real figures."
        if request and samples:
            is_labelled = samples.is_labelled and request.use == "evaluation"
            data = text.counted(len(samples), "labelled sample" if is_labelled else request.noun)
            source = text.plain(samples.description)
        self.data.show_text("" if no_data else f"on {data}", source)
        self.run.setText("Cancel" if state.is_running else "Compare again" if state.result else "Compare")
        set_obstacle(self.run, obstacle[0] if obstacle and not state.is_running else None, _PROMISE)
        unsaved = "Compare again first: the figures are stale." if state.staleness else None
        purpose = "One HTML file with every figure and plot."
        set_obstacle(self.save, unsaved if state.result else "Run a comparison first.", purpose)

    def _show_banner(self) -> None:
        state, is_empty = self._comparisons, self.page is self.empty
        if isinstance(self.page, OutputsPage) and not state.failure:  # It is never stale for long.
            self.banner.hide()
        elif state.is_running:
            stale = "The figures below are stale." if state.staleness else ""
            self.banner.say("accent", f"{state.activity}…", stale, state.job.fraction or 0)
        elif state.failure and not is_empty:
            self.banner.say("error", "The comparison failed.", state.failure_text)
        elif state.staleness:
            self.banner.say("warning", "Stale figures.", state.staleness)
        elif state.obstacle and not is_empty:
            self.banner.say("muted", f"{state.obstacle[0]}.", state.obstacle[1])
        else:
            self.banner.hide()
