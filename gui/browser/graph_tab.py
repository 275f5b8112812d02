"""The graph view, joined to the document: its selection, its plan and its rules."""

from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QWidget

from quantscope.gui.graph import figures
from quantscope.gui.graph.marks import Choice, Marks, NumericOverlay, Overlay, Part, ProcessorOverlay, Summary
from quantscope.gui.graph.view import GraphView
from quantscope.gui.state.document import Document
from quantscope.gui.state.rules import (
    Ruled,
    precision_obstacle,
    ruled_among,
    ruled_precision,
    with_ruled_precision,
)
from quantscope.gui.widgets.layouts import vbox
from quantscope.quant.analysis.blocks import Block
from quantscope.quant.base.progress import Progress
from quantscope.quant.plan.plan import Plan
from quantscope.quant.recipe.recipe import PRECISIONS, TENSOR_TYPES
from quantscope.quant.runtime.work import Work
from quantscope.schema.model import Model, Tensor

_STALE = " (stale)"


class GraphTab(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document, self._job = document, document.jobs.add()
        self._figures: list[Overlay] = []  # precision, then the costs
        self._errors: list[NumericOverlay] = []
        self._processors = figures.processor_overlay(None)
        self._comparisons = document.comparisons
        self._followed: object = None
        self.view = GraphView(document.jobs)
        vbox(self.view, on=self)

        self.view.set_precision_choices(self._choices)
        self.view.canvas.picks_many = True
        self.view.canvas.picked_too.connect(self._pick_too)
        self.view.selected.connect(lambda part: document.select_many(filter(None, [part])))
        self.view.precision_chosen.connect(self._set_precision)
        self.view.exported.connect(lambda path: document.tell("done", f"Saved the graph as {path}."))
        document.overview.work_changed.connect(self._follow_work)
        document.model_changed.connect(self._start_over)
        document.selection_changed.connect(self._follow_selection)
        document.preview_changed.connect(self._follow_preview)
        document.block_figures.changed.connect(self.view.canvas.update)
        self._comparisons.changed.connect(self._follow_comparison)
        self._start_over()

    def _follow_comparison(self) -> None:
        result, why = self._comparisons.result, self._comparisons.staleness
        if (result, why) == self._followed:
            return
        self._followed = result, why
        model = self._document.model
        errors = figures.error_overlays(model, result.comparison if result else None) if model else []
        if result and why:
            errors = [
                replace(each, title=each.title + _STALE, hint=f"Stale figures. {why}") for each in errors
            ]
        shown, earlier, self._errors = self.view.overlay, self._errors, errors
        self._list_overlays()
        for before, after in zip(earlier, errors, strict=False):
            if before is shown:  # the choice outlasts a change of title
                self.view.show_overlay(after.title if after.values else before.title.removesuffix(_STALE))

    def _start_over(self) -> None:
        self._job.drop()
        self._figures, self._processors = [], figures.processor_overlay(None)
        document = self._document
        self.view.set_model(document.model, document.groupings)
        # The weight that a model opens on is no choice of the user's, and must not spoil the overview.
        self.view.set_selection(
            document.graph_subject, uncover=document.subject is not document.first_subject
        )
        self.view.set_marked(document.marked)
        self._followed = None
        self.view.set_marks(Marks(summary=self._summary))
        self._follow_comparison()
        self._follow_preview()

    def _follow_selection(self) -> None:
        self.view.set_marked(self._document.marked)
        self.view.set_selection(self._document.graph_subject)

    def _pick_too(self, parts: list[Part]) -> None:
        document = self._document
        is_unchosen = document.subject is document.first_subject and not document.marked
        earlier = dict.fromkeys(() if is_unchosen else document.selected_parts)
        is_taking_out = len(parts) == 1 and parts[0] in earlier
        chosen = [part for part in earlier if part != parts[0]] if is_taking_out else [*earlier, *parts]
        if parts:
            self.view.set_selection(chosen[-1] if chosen else None, reveal=False)
            document.select_many(chosen)

    def _follow_preview(self) -> None:
        model, preview = self._document.model, self._document.preview
        if model and not self._document.preview_is_stale:
            marks = figures.plan_marks(preview) if preview else Marks()
            self.view.set_marks(replace(marks, summary=self._summary))
            self._show_processors(figures.processor_overlay(preview))
            plan, counted = preview.plan if preview else None, self._document.overview.work
            work = partial(_measure, model, plan, self._figures[1:], counted)
            self._job.start(work, self._take_figures)

    def _follow_work(self) -> None:
        if (work := self._document.overview.work) and work.basis != "file":
            self._job.drop()
            del self._figures[1:]
            self._follow_preview()

    def _take_figures(self, overlays: list[Overlay]) -> None:
        self._figures = overlays
        self._list_overlays()

    def _list_overlays(self) -> None:
        self.view.set_overlays([*self._figures, *self._errors, self._processors])

    def _show_processors(self, overlay: ProcessorOverlay) -> None:
        """It comes on by itself with an accelerator, unless the user has chosen another overlay."""
        earlier, self._processors = self._processors, overlay
        if earlier.values or overlay.values:
            self._list_overlays()
        if overlay.values and not earlier.values and not self.view.overlay:
            self.view.show_overlay(overlay.title)

    def _summary(self, block: Block) -> Summary:
        known = self._document.block_figures
        totals, worst = known.totals.get(block), None if known.worst_is_stale else known.worst.get(block)
        return figures.block_summary(totals, worst, known.facts(block))

    def _ruled(self, part: Part) -> Ruled | None:
        """With the others of its sort that are selected, if it is."""
        marked = self._document.marked
        constants, layers = ruled_among(marked if part in marked else [part])
        return constants if isinstance(part, Tensor) else layers

    def _choices(self, part: Part) -> list[Choice]:
        model, recipe = self._document.model, self._document.recipe
        if not model or not (item := self._ruled(part)):
            return []
        ruled = ruled_precision(recipe, item)
        return [
            Choice("As the mode decides", None, ruled is None),
            *(
                Choice(name, name, name == ruled, precision_obstacle(model, recipe, item, name) or "")
                for name in (TENSOR_TYPES if isinstance(part, Tensor) else PRECISIONS)
            ),
        ]

    def _set_precision(self, part: Part, precision: str | None) -> None:
        if item := self._ruled(part):
            self._document.set_recipe(*with_ruled_precision(self._document.recipe, item, precision))


def _measure(
    model: Model, plan: Plan | None, costs: list[Overlay], counted: Work | None, progress: Progress
) -> list[Overlay]:
    return [
        figures.precision_overlay(model, plan, progress),
        *(costs or figures.cost_overlays(model, progress, counted)),
    ]
