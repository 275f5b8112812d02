"""The search that is running or ran last, and how its points become the document's recipe."""

from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from quantscope.gui.state.document import Document
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base import text
from quantscope.quant.calibrate.calibration import Calibration
from quantscope.quant.recipe.recipe import Recipe
from quantscope.quant.samples.files import FileSamples
from quantscope.quant.samples.sample import Samples
from quantscope.quant.tuning.goal import Goal
from quantscope.quant.tuning.result import Point, Tuning
from quantscope.quant.tuning.search import tune

_NOT_SEARCHED = {
    "target": "target",
    "io_type": "input and output type",
    "integer_only": "Integer only option",
    "hybrid_scheme": "scheme",
    "custom_ops": "custom operators",
}


@dataclass(frozen=True, eq=False)
class Request:
    statistics: Statistics
    calibration: Calibration
    evaluation: Samples | None
    goal: Goal
    base: Recipe
    picks_mode: bool


class Searches(QObject):
    changed = Signal()
    _found = Signal(object, object)

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document = document
        self.job = document.jobs.add("Tuning")
        self.request: Request | None = None
        self.points: list[Point] = []
        self.tuning: Tuning | None = None  # once the search has ended
        self.failure: str | None = None
        self._bases: dict[Recipe, Recipe] = {}  # of the points that were loaded, the latest last
        self._found.connect(self._take_point, Qt.ConnectionType.QueuedConnection)
        document.model_changed.connect(self._forget)
        for signal in (document.recipe_changed, document.samples_changed, document.calibration_changed):
            signal.connect(self.changed)

    @property
    def base(self) -> Recipe:
        """The document's recipe without what a loaded point brought, which a search would take as settled."""
        recipe = self._document.recipe
        if not self._bases:
            return recipe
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
        return replace(recipe, **undone)

    @property
    def staleness(self) -> str:
        """A sentence; empty while the points are what a search would find now."""
        request, document = self.request, self._document
        if request is None:
            return ""
        changed = [
            title
            for name, title in _NOT_SEARCHED.items()
            if getattr(request.base, name) != getattr(document.recipe, name)
        ]
        if request.calibration is not document.calibration or request.evaluation is not self._evaluation:
            changed.append("data")
        return f"The {' and the '.join(changed)} changed after the search began." if changed else ""

    @property
    def _evaluation(self) -> Samples | None:
        """Samples that calibration has seen would flatter the final figure."""
        samples, seen = self._document.evaluation_samples, self._document.calibration_samples
        return None if samples is seen or _files(samples) & _files(seen) else samples

    def start(self, goal: Goal, picks_mode: bool) -> None:
        statistics, calibration = self._document.statistics, self._document.calibration
        if statistics is None or calibration is None:
            return
        self.request = request = Request(
            statistics, calibration, self._evaluation, goal, self.base, picks_mode
        )
        self.points, self.tuning, self.failure = [], None, None
        work = partial(
            tune,
            statistics,
            calibration,
            goal,
            request.base,
            picks_mode=picks_mode,
            evaluation=request.evaluation,
            on_point=partial(self._found.emit, request),
        )
        self.job.start(lambda progress: work(progress=progress), self._take, self._fail, answers_cancel=True)
        self.changed.emit()

    def load(self, point: Point) -> None:
        if self.request:
            recipe = point.trial.recipe
            self._bases.pop(recipe, None)
            self._bases[recipe] = self.request.base
            self._document.set_recipe(recipe, f"Load {point.label}, {text.size(point.trial.size)}")

    def _take_point(self, request: Request, point: Point) -> None:
        if request is self.request and self.tuning is None:
            self.points.append(point)
            self.changed.emit()

    def _take(self, tuning: Tuning) -> None:
        self.tuning, self.points = tuning, tuning.points
        self.changed.emit()

    def _fail(self, message: str) -> None:
        self.failure = message
        self.changed.emit()

    def _forget(self) -> None:
        self.request = self.tuning = self.failure = None
        self.points, self._bases = [], {}
        self.job.drop()
        self.changed.emit()


def _files(samples: Samples | None) -> set[Path]:
    return {part.path for part in samples.parts} if isinstance(samples, FileSamples) else set()
