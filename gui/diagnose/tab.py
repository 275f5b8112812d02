"""The Diagnose tab: which layer hurts, why, and what would help."""

from dataclasses import replace

from PySide6.QtWidgets import QPushButton, QWidget

from quantscope.gui.diagnose.sensitivities import SensitivityList, layer_name, trade_text
from quantscope.gui.state.diagnoses import PROMISE
from quantscope.gui.state.document import Document
from quantscope.gui.state.request import MeasurementRequest
from quantscope.gui.widgets.banner import Banner
from quantscope.gui.widgets.basic import ElidedLabel, EmptyState, Label, set_obstacle
from quantscope.gui.widgets.headline import Headline
from quantscope.gui.widgets.layouts import hbox, stack, vbox
from quantscope.quant.base import text
from quantscope.quant.recipe.recipe import Recipe
from quantscope.quant.tuning.automatic import open_choices
from quantscope.quant.tuning.sensitivity import Diagnosis, Sensitivity


class DiagnoseTab(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document, self.diagnoses = document, document.diagnoses
        self.data, self.add_data, self.run = ElidedLabel(), QPushButton("Add data…"), QPushButton()
        self.banner, self.summary = Banner("diagnosis"), Headline("Try automatic")
        self.empty, self.layers = EmptyState(), SensitivityList()
        self._stack = stack(self.empty, self.layers)
        self._lay_out()
        self.run.clicked.connect(self.diagnoses.run_or_cancel)
        self.add_data.clicked.connect(document.data_wanted)
        self.summary.button.clicked.connect(self._try_automatic)
        self.layers.visited.connect(self._select)
        self.layers.fix_taken.connect(self._fix)
        self.diagnoses.changed.connect(self._show)
        self.diagnoses.job.changed.connect(self._show_state)
        self._show()

    def _lay_out(self) -> None:
        self.run.setMinimumWidth(self.fontMetrics().horizontalAdvance("Diagnose again") + 30)
        purpose = "Lets measurement choose all ranges and rounding, then diagnoses again. It can be undone."
        set_obstacle(self.summary.button, None, purpose)
        title = Label("Which layer hurts, and why", bold=True)
        head = hbox(
            title, self.data, self.add_data, self.run, grows=self.data, margins=(12, 8, 12, 8), spacing=8
        )
        vbox(head, self.banner, self.summary, self._stack, on=self, grows=self._stack)

    def _select(self, entry: Sensitivity) -> None:
        self._document.select(entry.tensor or entry.layer.lead)

    def _fix(self, entry: Sensitivity) -> None:
        if entry.fix:
            self._select(entry)
            self._document.set_recipe(entry.fix.recipe, f"{entry.fix.label} ({layer_name(entry)})")
            self.run.setFocus()

    def _try_automatic(self) -> None:
        self._document.set_recipe(_automatic(self._document.recipe), "Use automatic ranges and rounding")
        self.diagnoses.run()

    def _show(self) -> None:
        result, request = self.diagnoses.result, self.diagnoses.answered
        sensitivities = result.sensitivities if result else ()
        is_new, document = sensitivities is not self.layers.sensitivities, self._document
        self.layers.show_sensitivities(sensitivities, bool(self.diagnoses.staleness))
        if is_new and sensitivities and document.subject is document.first_subject and not document.marked:
            # The plots below would otherwise show a weight that nobody chose, and that is not to blame.
            self._select(max(sensitivities, key=lambda entry: entry.share))
        self._stack.setCurrentWidget(self.layers if sensitivities else self.empty)
        if result and request and sensitivities:
            self.summary.say(
                "warning" if request.use == "synthetic" else "note", *_summary(result, _use(request))
            )
        else:
            self.summary.hide()
        self._show_state()

    def _show_state(self) -> None:
        document, state, obstacle = self._document, self.diagnoses, self.diagnoses.obstacle
        request = state.request
        can_run = request is not None and request.can_run
        samples, use = (request.calibration or request.samples, _use(request)) if request else (None, "")
        self.data.show_text(
            "" if not can_run else f"on the {use} samples" if samples else "on synthetic inputs",
            text.plain(samples.description) if samples else "Add data to get real figures and more fixes.",
        )
        self.data.set_tone("muted" if samples else "warning")
        self.add_data.setVisible(can_run and not samples)
        self.run.setText("Cancel" if state.is_running else "Diagnose again" if state.result else "Diagnose")
        set_obstacle(self.run, obstacle[0] if obstacle and not state.is_running else None, PROMISE)
        self.empty.say(*self._absence())
        has_fixed_choices = open_choices(document.recipe) != open_choices(_automatic(document.recipe))
        self.summary.button.setVisible(
            has_fixed_choices and bool(document.calibration) and not state.staleness
        )
        fixes = (entry.fix for entry in self.layers.sensitivities if entry.fix)
        applied = next((fix for fix in fixes if fix.recipe == document.recipe), None)
        if state.is_running:
            stale = "The figures below are stale." if state.staleness and self.layers.sensitivities else ""
            self.banner.say("accent", f"{state.activity}…", stale, state.job.fraction or 0)
        elif not self.layers.sensitivities:
            self.banner.hide()
        elif state.failure:
            self.banner.say("error", "The diagnosis failed.", state.failure_text)
        elif state.staleness:
            done = f"Fix applied: {trade_text(applied)}. Diagnose again for the next." if applied else ""
            self.banner.say("warning", "Stale figures.", done or state.staleness)
        else:
            self.banner.hide()

    def _absence(self) -> tuple[str, str]:
        state = self.diagnoses
        if state.is_running:
            return "Measuring…", PROMISE
        if state.obstacle:
            return state.obstacle
        if state.failure:
            return "The diagnosis failed", state.failure_text
        if state.result and not state.staleness:
            return "No layer is quantized", "So none can hurt. Lower Min elements, or choose another mode."
        return "Find the layers that cost the most quality", f"Press Diagnose. {PROMISE}"


def _use(request: MeasurementRequest) -> str:
    """Fixes shape the recipe, so the samples that judge it are the last resort."""
    return "calibration" if request.calibration else request.use


def _automatic(recipe: Recipe) -> Recipe:
    return replace(recipe, rounding="auto", weight_range="auto", activation_range="auto")


def _summary(result: Diagnosis, use: str) -> tuple[str, str]:
    sensitivities, score = result.sensitivities, result.whole.score
    worst = max(sensitivities, key=lambda entry: entry.share)
    title = (
        f"{layer_name(worst)} causes {text.share(round(worst.share, 3))} of the task's loss: {worst.cause}"
    )
    samples = text.counted(score.samples, f"{use} sample")
    lines = [f"The result has {score.text} on {samples}."]
    if use == "synthetic":
        lines.append("Real data may rank the layers otherwise.")
    if not any(entry.fix for entry in sensitivities):
        lines.append("No fix that was tried made a measurable difference.")
    lines.append("Layers are ranked by loss for each byte saved.")
    return title if worst.share else "No layer causes a measurable loss", " ".join(lines)
