"""The search that is running or ran last, and how its points become the document's recipe."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import Qt, Signal

from quantscope.gui.state.device import Device
from quantscope.gui.state.measurement import CONVERT_FIRST, Measurement, Obstacle
from quantscope.gui.state.request import MeasurementRequest
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base import text
from quantscope.quant.base.progress import Progress
from quantscope.quant.pipeline.evidence import Evidence
from quantscope.quant.recipe.recipe import Recipe

if TYPE_CHECKING:
    from quantscope.gui.state.document import Document
    from quantscope.quant.project.project import Tune
    from quantscope.quant.tuning.goal import Goal
    from quantscope.quant.tuning.result import Point, Tuning

PROMISE = (
    "Tune searches each layer's precision for the best file within your limit, and runs every one it shows."
)
LOSSY = "This size costs a loss that a user may notice."
_SHARE_OF_AN_ACTIVITY = 0.2  # A search has about a dozen.
_NOT_SEARCHED = {
    "target": "target",
    "io_type": "input and output type",
    "integer_only": "Integer only option",
    "hybrid_scheme": "scheme",
    "custom_ops": "custom operators",
}


@dataclass(frozen=True, eq=False)
class SearchRequest:
    statistics: Statistics
    evidence: Evidence
    goal: Goal
    base: Recipe
    picks_mode: bool


class Searches(Measurement["Tuning"]):
    _found = Signal(object, object)
    restored = Signal()  # `settings` came from a project
    _SINCE, _ANSWERS_CANCEL = "the search began", True

    def __init__(self, document: Document) -> None:
        super().__init__(document, "Tuning")
        self.device = Device(self)
        self.search: SearchRequest | None = None
        self.points: list[Point] = []  # so far; `result` comes when the search has ended
        self._bases: dict[Recipe, Recipe] = {}  # of the points that were loaded, the latest last
        self.settings: tuple[Goal, bool] | None = None  # the last limit, and whether to pick the mode
        self.kept: Tune | None = None  # a project's, until the next search
        document.calibration_changed.connect(self._show_kept)
        document.footing.changed.connect(self.changed)
        self._found.connect(self._take_point, Qt.ConnectionType.QueuedConnection)

    @property
    def obstacle(self) -> Obstacle | None:
        if not (request := self.request):
            return "Open a model first", PROMISE
        if not request.can_run:
            return "Tune needs a .tflite model", CONVERT_FIRST
        if request.calibration is None:
            advice = "Add a few hundred typical inputs for calibration. Only an accuracy limit needs labels."
            return "Tune needs samples", f"{PROMISE}\n{advice}"
        if self._document.calibration is None:
            return "Calibrating…", "Tune can start as soon as the samples have been run."
        return None

    @property
    def base(self) -> Recipe:
        """The document's recipe without what a loaded point brought, which a search would take as settled."""
        recipe = self._document.recipe
        if not self._bases:
            return _without_tuned_rules(recipe)
        loaded = recipe if recipe in self._bases else next(reversed(self._bases))
        before = self._bases[loaded]
        undone: dict[str, Any] = {
            field.name: getattr(before, field.name)
            for field in fields(Recipe)
            if field.name != "mode" and getattr(recipe, field.name) == getattr(loaded, field.name)
        }
        for name in {"tensors", "operators"} - undone.keys():
            brought = set(getattr(loaded, name)) - set(getattr(before, name))
            undone[name] = tuple(rule for rule in getattr(recipe, name) if rule not in brought)
        return _without_tuned_rules(replace(recipe, **undone))

    def start(self, goal: Goal, picks_mode: bool) -> None:
        document = self._document
        if document.statistics and document.calibration:
            self.search = SearchRequest(document.statistics, document.evidence, goal, self.base, picks_mode)
            self.settings, self.kept = (goal, picks_mode), None
            # Its points are on show from the start, so they can go stale before it ends.
            self.points, self.result, self.answered = [], None, self.request
            document.footing.follow()  # A project must name the data as it is now, not when it is saved.
            self.run()

    def restore(self, tune: Tune) -> None:
        self.settings, self.kept = (tune.goal, tune.picks_mode), tune
        self.device.set_limit("flash", tune.goal.max_size)
        self.device.set_limit("ram", tune.goal.max_ram)
        self.restored.emit()
        self._show_kept()

    def _show_kept(self) -> None:
        """Once there is a calibration, which describing a point needs."""
        document, kept, request = self._document, self.kept, self.request
        if not (kept and kept.search and request and document.statistics) or document.calibrating.is_running:
            return
        base = kept.search.base
        self.search = SearchRequest(document.statistics, document.evidence, kept.goal, base, kept.picks_mode)
        if not self.result:
            self.asked = replace(request, recipe=base)
            self._bases = {
                point.recipe: base for point in kept.search.points if point.recipe == request.recipe
            }
            self._take(kept.search.tuning(kept.goal))

    def _changed_since(self, earlier: MeasurementRequest | None) -> list[str]:
        changed = super()._changed_since(earlier)
        if not (earlier and self.kept and self.kept.basis):
            return list(dict.fromkeys([*changed, *self._document.footing.outdated])) if earlier else []
        options = [name for name in changed if name in _NOT_SEARCHED.values()]
        return options + self._document.footing.changes(self.kept.basis)

    def load(self, point: Point) -> None:
        if self.search:
            recipe = point.trial.recipe
            self._bases.pop(recipe, None)
            self._bases[recipe] = self.search.base
            self._document.set_recipe(recipe, f"Load {point.label}, {text.size(point.trial.size)}")

    def _work(self, request: MeasurementRequest) -> Callable[[Progress], Tuning] | None:
        return partial(_tune, self.search, partial(self._found.emit, self.search)) if self.search else None

    def _inputs(self, request: MeasurementRequest) -> dict[str, object]:
        settled = {title: getattr(request.recipe, name) for name, title in _NOT_SEARCHED.items()}
        return {**settled, "data": (request.calibration, request.evaluation), "task": request.task}

    def _take_point(self, search: SearchRequest, point: Point) -> None:
        if search is self.search and self.result is None:
            self.points.append(point)
            self.changed.emit()

    def _take(self, result: Tuning) -> None:
        self.points = result.points
        super()._take(result)

    def _forget(self) -> None:
        self.search, self.points, self._bases = None, [], {}
        self.settings = self.kept = None
        super()._forget()


def _without_tuned_rules(recipe: Recipe) -> Recipe:
    """Those of an earlier search, which came with a candidate or from a file."""
    tensors = tuple(rule for rule in recipe.tensors if rule.author != "tune")
    return replace(
        recipe, tensors=tensors, operators=tuple(r for r in recipe.operators if r.author != "tune")
    )


def _tune(search: SearchRequest, on_point: Callable[[Point], None], progress: Progress) -> Tuning:
    from quantscope.quant.pipeline.tune import tune_model  # kept out of the launch

    given = search.statistics, search.evidence, search.goal, search.base
    tuning = tune_model(
        *given,
        picks_mode=search.picks_mode,
        progress=progress.steady(_SHARE_OF_AN_ACTIVITY),
        on_point=on_point,
    )
    # As a warning it is kept with a project, whose scores no longer know their task's thresholds.
    figure = (tuning.final or tuning.best.trial.score).figure if tuning.best else None
    is_short = figure is not None and figure.value is not None and figure.value < figure.metric.good
    if is_short and tuning.is_met and not search.goal.limits_quality:
        tuning.warnings.insert(0, LOSSY)
    return tuning
