"""The graph view, joined to the document: its selection, its plan and its rules."""

from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QVBoxLayout, QWidget

from quantscope.gui.compare.comparisons import Comparisons
from quantscope.gui.document import Document
from quantscope.gui.graph import figures
from quantscope.gui.graph.marks import Choice, Item, Marks, NumericOverlay, Overlay
from quantscope.gui.graph.view import GraphView
from quantscope.quant import text
from quantscope.quant.measure.comparison import Comparison
from quantscope.quant.plan.plan import Plan
from quantscope.quant.progress import Progress
from quantscope.quant.recipe.recipe import (
    INTEGER_MODES,
    PRECISIONS,
    tensor_rule,
    with_precision,
    with_tensor_rule,
)
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Model, Operator, Tensor

_FLOATS = (DType.FLOAT32, DType.FLOAT16)
_STALE = " (stale)"


class GraphTab(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document, self._job = document, document.jobs.add()
        self._figures: list[Overlay] = []  # precision, then the costs
        self._errors: list[NumericOverlay] = []
        self._comparisons = Comparisons.of(document)
        self._followed: object = None
        self.view = GraphView(document.jobs)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.view)

        self.view.set_precision_choices(self._choices)
        self.view.selected.connect(document.select)
        self.view.precision_chosen.connect(self._set_precision)
        self.view.exported.connect(lambda path: document.tell("done", f"Saved the graph as {path}."))
        document.model_changed.connect(self._start_over)
        document.selection_changed.connect(self._follow_selection)
        document.preview_changed.connect(self._follow_preview)
        self._comparisons.changed.connect(self._follow_comparison)
        self._start_over()

    def show_comparison(self, comparison: Comparison | None) -> None:
        """Offers the layers' errors as overlays. The comparison's original must be the document's model."""
        model = self._document.model
        self._show_errors(figures.error_overlays(model, comparison) if model else [])

    def _follow_comparison(self) -> None:
        result, why = self._comparisons.result, self._comparisons.staleness
        if (result, why) == self._followed:
            return
        self._followed = result, why
        if result and why:
            hint = f"Stale figures. {why}"
            self._show_errors([replace(o, title=o.title + _STALE, hint=hint) for o in result.overlays])
        elif result:
            self._show_errors(result.overlays)
        else:
            self.show_comparison(None)

    def _show_errors(self, errors: list[NumericOverlay]) -> None:
        shown, earlier, self._errors = self.view.overlay, self._errors, errors
        self.view.set_overlays([*self._figures, *errors])
        for before, after in zip(earlier, errors, strict=False):
            if before is shown:  # the choice outlasts a change of title
                self.view.show_overlay(after.title if after.values else before.title.removesuffix(_STALE))

    def _start_over(self) -> None:
        self._job.drop()
        self._figures = []
        self.view.set_model(self._document.model)
        # The document starts at the largest weight, but a graph is read from its input.
        self.view.set_selection(self._document.selection, reveal=False)
        self._followed = None
        self._follow_comparison()
        self._follow_preview()

    def _follow_selection(self) -> None:
        self.view.set_selection(self._document.selection)

    def _follow_preview(self) -> None:
        model, preview = self._document.model, self._document.preview
        if model and not self._document.preview_is_stale:
            self.view.set_marks(figures.plan_marks(preview) if preview else Marks())
            work = partial(_measure, model, preview.plan if preview else None, self._figures[1:])
            self._job.start(work, self._take_figures)

    def _take_figures(self, overlays: list[Overlay]) -> None:
        self._figures = overlays
        self.view.set_overlays([*self._figures, *self._errors])

    def _choices(self, item: Item) -> list[Choice]:
        recipe = self._document.recipe
        if isinstance(item, Operator):
            ruled = next((rule.precision for rule in recipe.operators if rule.is_for(item)), None)
        elif item.data and item.dtype in _FLOATS:
            ruled = tensor_rule(recipe, item).type
        else:
            return []
        offered = [name for name in PRECISIONS if isinstance(item, Operator) or name != "int16"]
        return [
            Choice("As the mode decides", None, ruled is None),
            *(Choice(name, name, name == ruled, self._refusal(item, name)) for name in offered),
        ]

    def _refusal(self, item: Item, precision: str) -> str:
        """Only what no planner could grant. The plan gives its own reasons for the rest."""
        model = self._document.model
        if model and model.format == "graphdef" and precision not in ("float32", "int8"):
            return "A frozen graph's weights are either float32 or 8-bit."
        if isinstance(item, Operator) and self._document.recipe.mode not in INTEGER_MODES:
            weight = figures.main_weight(item)
            if weight is None or weight.dtype not in _FLOATS:
                return "This mode changes only float weights, and the layer has none."
            if precision == "int16":
                return "Only the int8 and int16x8 modes quantize activations."
        return ""

    def _set_precision(self, item: Item, precision: str | None) -> None:
        recipe = self._document.recipe
        if isinstance(item, Tensor):
            recipe = with_tensor_rule(recipe, item, type=precision)
        else:
            recipe = with_precision(recipe, item, precision)
        name = text.elided(item.label, 30)
        self._document.set_recipe(recipe, f"Set {name} to {precision}" if precision else f"Reset {name}")


def _measure(model: Model, plan: Plan | None, costs: list[Overlay], progress: Progress) -> list[Overlay]:
    precision = figures.precision_overlay(model, plan)
    progress.check()
    return [precision, *(costs or figures.cost_overlays(model))]
