"""Every mode with the present options and rules: its size and, once measured, its verdict and latency."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QObject, Signal

from quantscope.gui.state.jobs import failure_message
from quantscope.gui.state.options import with_option
from quantscope.gui.state.quality import quick_look
from quantscope.gui.state.request import MeasurementRequest
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base.progress import Progress
from quantscope.quant.calibrate.calibration import Calibration
from quantscope.quant.comparison.comparison import Comparison
from quantscope.quant.pipeline.preview import Preview, make_preview
from quantscope.quant.recipe.modes import MODES
from quantscope.quant.recipe.recipe import Recipe, mode_of
from quantscope.quant.runtime.worker import Worker
from quantscope.schema.errors import QuantscopeError

if TYPE_CHECKING:
    from quantscope.gui.state.document import Document
    from quantscope.quant.runtime.latency import Latency

_DEFAULTS = Recipe()
_INT4 = "Int4 weights", "int4 weights with the dynamic mode's kernels. An eighth of the size, at some loss."
# Planning a larger graph in every mode takes many seconds and much memory, so it must be asked for.
_MOST_OPERATORS = 2500
_NEEDS_DATA = "This mode needs calibration samples."


@dataclass(frozen=True)
class ModeFigures:
    size: int | None = None
    is_estimate: bool = False  # `auto` has not made its choices yet
    comparison: Comparison | None = None
    latency: Latency | None = None
    original_latency: Latency | None = None  # measured in turns with it
    failure: str = ""


class ModeRow(NamedTuple):
    label: str
    purpose: str
    recipe: Recipe
    needs_data: bool
    is_current: bool
    is_awaited: bool  # it is being judged
    figures: ModeFigures


class ModeSurvey(QObject):
    changed = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document = document
        self._figures: dict[Recipe, ModeFigures] = {}
        self._awaited: Recipe | None = None
        self._sizing, self.job = document.jobs.add(), document.jobs.add("Measuring the modes")
        self.job.cancelled.connect(self.changed)
        for signal in (document.samples_changed, document.calibration_changed, document.task_changed):
            signal.connect(self._forget)
        document.preview_changed.connect(self._follow_preview)
        document.quality.changed.connect(self._follow_quality)

    @property
    def rows(self) -> list[ModeRow]:
        document, model = self._document, self._document.model
        if not model:
            return []
        modes = [mode for mode in MODES.values() if model.format in mode.steps]
        offers = [(mode.label, mode.purpose, mode.name, mode.weight_types[0]) for mode in modes]
        if model.format == "tflite":
            offers.insert(sum(not mode.is_integer for mode in modes), (*_INT4, "dynamic", "int4"))
        rows, current = [], _essence(document.recipe)
        for label, purpose, mode, weight_type in offers:
            recipe = with_option(replace(document.recipe, weight_type=weight_type), "mode", mode)
            needs_data = MODES[mode].is_integer and not document.calibration_samples
            figures = self._figures.get(essence := _essence(recipe), ModeFigures())
            said = _NEEDS_DATA if needs_data else purpose
            is_awaited = self.job.is_running and essence == self._awaited
            rows.append(ModeRow(label, said, recipe, needs_data, essence == current, is_awaited, figures))
        return rows

    @property
    def obstacle(self) -> str | None:
        """Why the modes cannot be measured."""
        request = self._document.quality.request
        if not request or not request.can_run:
            return "LiteRT cannot run a frozen graph."
        return "The samples are still being run." if self._document.calibrating.is_running else None

    def take(self, row: ModeRow) -> None:
        if row.needs_data:
            self._document.data_wanted.emit()
        elif not row.is_current:
            self._document.set_recipe(row.recipe, f"Take the mode {row.label}")

    def find_sizes(self) -> None:
        """Plans one more mode. Whoever shows the rows asks again when they change."""
        document = self._document
        if not document.statistics or document.preview_is_stale or self._sizing.is_running:
            return
        if sum(len(graph.operators) for graph in document.statistics.model.subgraphs) > _MOST_OPERATORS:
            return
        for row in self.rows:
            if not row.needs_data and row.figures.size is None and not row.figures.failure:
                work = partial(_sized, document.statistics, row.recipe, document.calibration)
                store = partial(self._store, row.recipe)
                return self._sizing.start(work, store, partial(self._store_failure, row.recipe))

    def measure_or_cancel(self) -> None:
        if self.job.is_running:
            return self.job.cancel()
        if not self.obstacle:
            self._measure([row.recipe for row in self.rows if not row.needs_data], [], 0)
            self.changed.emit()

    def _measure(self, recipes: list[Recipe], previews: list[Preview], done: int) -> None:
        """One mode at a time, so that each verdict shows as it comes; then all are timed in turns."""
        document, request = self._document, self._document.quality.request
        if not document.statistics or not request:
            return

        def within(progress: Progress) -> Progress:
            share = done / (len(recipes) + 1)
            progress.report(self.job.title, share)
            return progress.quiet()

        def go_on(outcome: tuple[Preview | None, ModeFigures]) -> None:
            self._measure(recipes, [*previews, *filter(None, outcome[:1])], done + 1)
            self._store(recipes[done], outcome[1])

        self._awaited = _essence(recipes[done]) if done < len(recipes) else None
        if done < len(recipes):
            asked = replace(request, recipe=recipes[done])
            work = partial(_judged, document.statistics, asked, document.calibration)
            self.job.start(lambda progress: work(within(progress)), go_on, self._fail)
        elif previews:
            timing = partial(_timed, request, previews)
            self.job.start(lambda progress: timing(within(progress)), self._take_latencies, self._fail)

    def _take_latencies(self, found: dict[Recipe, tuple[Latency, Latency]]) -> None:
        for recipe, (original, own) in found.items():
            key = _essence(recipe)
            self._figures[key] = replace(self._figures[key], latency=own, original_latency=original)
        self.changed.emit()

    def _fail(self, error: Exception) -> None:
        self._document.report(error)
        self.changed.emit()

    def _store(self, recipe: Recipe, figures: ModeFigures) -> None:
        known = self._figures.get(key := _essence(recipe))
        # A plan that ends late must not undo what was measured meanwhile.
        if figures.comparison or figures.failure or not known or known.size is None or known.is_estimate:
            self._figures[key] = figures
        self.changed.emit()

    def _store_failure(self, recipe: Recipe, error: Exception) -> None:
        self._store(recipe, ModeFigures(failure=failure_message(error)))

    def _follow_preview(self) -> None:
        self._sizing.drop()
        if (preview := self._document.preview) and not self._document.preview_is_stale:
            self._store(preview.recipe, ModeFigures(preview.size, preview.plan.is_provisional))
        else:
            self.changed.emit()

    def _follow_quality(self) -> None:
        """The status bar's verdict is that of the present mode, so it needs no second run."""
        quality, preview = self._document.quality, self._document.current_preview
        if preview and quality.result and not quality.staleness:
            known = self._figures.get(_essence(preview.recipe), ModeFigures())
            if not known.comparison:
                self._store(preview.recipe, ModeFigures(preview.size, comparison=quality.result))

    def _forget(self) -> None:
        self._figures = {}
        self.job.drop()
        self._follow_preview()


def _essence(recipe: Recipe) -> Recipe:
    """Without the options that its mode ignores, so that taking a mode keeps the figures of the others."""
    return replace(recipe, **{name: getattr(_DEFAULTS, name) for name in mode_of(recipe).ignores})


def _sized(
    statistics: Statistics, recipe: Recipe, calibration: Calibration | None, progress: Progress
) -> ModeFigures:
    """Ranges and rounding hardly change the size, and with samples they are slow to work out."""
    if calibration:
        recipe = replace(recipe, weight_range="minmax", activation_range="minmax", rounding="nearest")
    preview = make_preview(statistics, recipe, progress, calibration, is_quick=True)
    with preview.result:
        return ModeFigures(preview.size, calibration is not None or preview.plan.is_provisional)


def _judged(
    statistics: Statistics, request: MeasurementRequest, calibration: Calibration | None, progress: Progress
) -> tuple[Preview | None, ModeFigures]:
    preview = None
    try:
        preview = make_preview(statistics, request.recipe, progress, calibration, request.task)
        with Worker() as worker:
            comparison = quick_look(preview, request.evidence(calibration), worker, progress)
    except QuantscopeError as error:
        return None, ModeFigures(preview.size if preview else None, failure=failure_message(error))
    return preview, ModeFigures(preview.size, comparison=comparison)


def _timed(
    request: MeasurementRequest, previews: Sequence[Preview], progress: Progress
) -> dict[Recipe, tuple[Latency, Latency]]:
    from quantscope.quant.comparison.operator_times import time_against  # kept out of the launch

    found: dict[Recipe, tuple[Latency, Latency]] = {}
    with Worker(progress) as worker:
        # Large models do not fit in memory all at once.
        for some in [[preview] for preview in previews] if request.is_large else [list(previews)]:
            original, *own = time_against(
                request.model, [p.result.model for p in some], request.samples, worker
            )
            found |= {preview.recipe: (original, time) for preview, time in zip(some, own, strict=True)}
    return found
