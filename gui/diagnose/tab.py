"""The Diagnose tab: which layer hurts, why, and what would help."""

from dataclasses import replace

from PySide6.QtWidgets import QHBoxLayout, QPushButton, QStackedWidget, QVBoxLayout, QWidget

from quantscope.gui.diagnose.sensitivities import HarmList, layer_name, trade_text
from quantscope.gui.state.diagnoses import Diagnoses, Result
from quantscope.gui.state.document import Document
from quantscope.gui.tune import figures
from quantscope.gui.widgets.banner import Banner
from quantscope.gui.widgets.basic import ElidedLabel, EmptyState, Label, set_obstacle
from quantscope.gui.widgets.headline import Headline
from quantscope.quant.base import text
from quantscope.quant.recipe.recipe import Recipe
from quantscope.quant.tuning.automatic import open_choices
from quantscope.quant.tuning.sensitivity import Sensitivity

_PROMISE = "Quantizes one layer at a time, measures its effect on the output, and tries fixes for the worst."


class DiagnoseTab(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document, self.diagnoses = document, Diagnoses(document)
        self.data, self.add_data, self.run = ElidedLabel(), QPushButton("Add data…"), QPushButton()
        self.banner, self.summary, self.empty, self.harms = (
            Banner(),
            Headline("Try automatic"),
            EmptyState(),
            HarmList(),
        )
        self._stack = QStackedWidget()
        self._lay_out()
        self.run.clicked.connect(self._run_or_cancel)
        self.add_data.clicked.connect(document.data_wanted)
        self.summary.button.clicked.connect(self._try_automatic)
        self.harms.visited.connect(self._select)
        self.harms.fix_taken.connect(self._fix)
        self.diagnoses.changed.connect(self._show)
        self.diagnoses.job.changed.connect(self._show_state)
        self._show()

    def _lay_out(self) -> None:
        self.run.setMinimumWidth(self.fontMetrics().horizontalAdvance("Diagnose again") + 30)
        self.banner.bar.setAccessibleName("Progress of the diagnosis")
        purpose = "Lets measurement choose all ranges and rounding, then diagnoses again. It can be undone."
        set_obstacle(self.summary.button, None, purpose)
        self._stack.addWidget(self.empty)
        self._stack.addWidget(self.harms)
        head, column = QHBoxLayout(), QVBoxLayout(self)
        head.setContentsMargins(12, 8, 12, 8)
        head.setSpacing(8)
        for part in (Label("Which layer hurts, and why", bold=True), self.data, self.add_data, self.run):
            head.addWidget(part, int(part is self.data))
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addLayout(head)
        for strip in (self.banner, self.summary, self._stack):
            column.addWidget(strip, int(strip is self._stack))

    def run_if_needed(self) -> None:
        state = self.diagnoses
        if not self._obstacle and not state.is_running and (state.staleness or not state.result):
            state.run()

    @property
    def _obstacle(self) -> tuple[str, str] | None:
        document = self._document
        if document.model is None:
            return "Open a model first", _PROMISE
        if document.model.format != "tflite":
            return (
                "A diagnosis needs a .tflite model",
                "It runs each layer, and LiteRT cannot run a frozen graph.",
            )
        if document.preview_error:
            return "The recipe gives no result to diagnose", text.plain(document.preview_error)
        return None

    def _run_or_cancel(self) -> None:
        (self.diagnoses.cancel if self.diagnoses.is_running else self.diagnoses.run)()

    def _select(self, harm: Sensitivity) -> None:
        self._document.select(harm.tensor or harm.layer.lead)

    def _fix(self, harm: Sensitivity) -> None:
        if harm.fix:
            self._select(harm)
            self._document.set_recipe(harm.fix.recipe, f"{harm.fix.label} ({layer_name(harm)})")
            self.run.setFocus()

    def _try_automatic(self) -> None:
        self._document.set_recipe(_automatic(self._document.recipe), "Use automatic ranges and rounding")
        self.diagnoses.run()

    def _show(self) -> None:
        result = self.diagnoses.result
        harms = result.diagnosis.sensitivities if result else ()
        self.harms.show_harms(harms, bool(self.diagnoses.staleness))
        self._stack.setCurrentWidget(self.harms if harms else self.empty)
        if result and harms:
            self.summary.say("warning" if result.question.use == "synthetic" else "note", *_summary(result))
        else:
            self.summary.hide()
        self._show_state()

    def _show_state(self) -> None:
        document, state, obstacle = self._document, self.diagnoses, self._obstacle
        question = state.question
        can_run = question is not None and question.can_run
        samples, use = (question.samples, question.use) if question else (None, "")
        self.data.show_text(
            "" if not can_run else f"on the {use} samples" if samples else "on synthetic inputs",
            text.plain(samples.description) if samples else "Add data to get real figures and more fixes.",
        )
        self.data.set_tone("muted" if samples else "warning")
        self.add_data.setVisible(can_run and not samples)
        self.run.setText("Cancel" if state.is_running else "Diagnose again" if state.result else "Diagnose")
        set_obstacle(self.run, obstacle[0] if obstacle and not state.is_running else None, _PROMISE)
        self.empty.say(*self._absence())
        has_fixed_choices = open_choices(document.recipe) != open_choices(_automatic(document.recipe))
        self.summary.button.setVisible(
            has_fixed_choices and bool(document.calibration) and not state.staleness
        )
        fixes = (harm.fix for harm in self.harms.harms if harm.fix)
        applied = next((fix for fix in fixes if fix.recipe == document.recipe), None)
        if state.is_running:
            activity = state.job.activity if state.job.is_running else "Waiting for the recipe's result"
            stale = "The figures below are stale." if state.staleness and self.harms.harms else ""
            self.banner.say("accent", f"{activity}…", stale, state.job.fraction or 0)
        elif not self.harms.harms:
            self.banner.hide()
        elif state.failure:
            self.banner.say("error", "The diagnosis failed.", text.plain(state.failure))
        elif state.staleness:
            done = f"Fix applied: {trade_text(applied)}. Diagnose again for the next." if applied else ""
            self.banner.say("warning", "Stale figures.", done or state.staleness)
        else:
            self.banner.hide()

    def _absence(self) -> tuple[str, str]:
        state = self.diagnoses
        if state.is_running:
            return "Measuring…", _PROMISE
        if obstacle := self._obstacle:
            return obstacle
        if state.failure:
            return "The diagnosis failed", text.plain(state.failure)
        if state.result and not state.staleness:
            return "No layer is quantized", "This recipe changes none, so none can hurt."
        return "Find the layers that cost the most quality", f"Press Diagnose. {_PROMISE}"


def _automatic(recipe: Recipe) -> Recipe:
    return replace(recipe, rounding="auto", weight_range="auto", activation_range="auto")


def _summary(result: Result) -> tuple[str, str]:
    harms, score = result.diagnosis.sensitivities, result.diagnosis.whole.score
    worst = max(harms, key=lambda harm: harm.share)
    title = f"{layer_name(worst)} makes {text.share(round(worst.share, 3))} of the noise: {worst.cause}"
    samples = text.counted(score.samples, f"{result.question.use} sample")
    lines = [f"Output {figures.score_text(score)}, on {samples}."]
    if result.question.use == "synthetic":
        lines.append("Real data may rank the layers otherwise.")
    if not any(harm.fix for harm in harms):
        lines.append("No fix that was tried made a measurable difference.")
    order = "Layers are ranked by noise for each byte saved."
    return title if worst.share else "No layer adds measurable noise", f"{' '.join(lines)}\n{order}"
