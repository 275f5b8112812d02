"""The document's full comparison: what it is against, its result, and the work that makes it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Signal

from quantscope.gui.state.measurement import Measurement, Obstacle
from quantscope.gui.state.request import MeasurementRequest
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base.progress import Progress
from quantscope.quant.comparison.comparison import Comparison
from quantscope.quant.pipeline.evidence import Evidence
from quantscope.quant.rewrite.rewrite import Rewritten
from quantscope.quant.runtime.worker import Worker
from quantscope.schema.model import Model, Operator, Tensor

if TYPE_CHECKING:
    from quantscope.gui.state.document import Document


@dataclass(frozen=True, eq=False)
class ComparisonResult:
    comparison: Comparison
    operators: list[Operator]  # of the original, one for each of the comparison's layers
    places: dict[Operator, int]
    ranking: list[int]  # places, from the layer that adds the most error
    models: tuple[Model, Model]
    tensor_map: Mapping[Tensor, Tensor]

    @staticmethod
    def of(
        comparison: Comparison, models: tuple[Model, Model], tensor_map: Mapping[Tensor, Tensor]
    ) -> ComparisonResult:
        layers, subgraphs = comparison.layers, models[0].subgraphs
        operators = [subgraphs[layer.operator[0]].operators[layer.operator[1]] for layer in layers]
        places = {operator: place for place, operator in enumerate(operators)}
        rank = {layer: number for number, layer in enumerate(comparison.worst_layers)}
        ranking = sorted(range(len(layers)), key=lambda place: rank.get(layers[place], len(rank)))
        return ComparisonResult(comparison, operators, places, ranking, models, tensor_map)

    def place_of(self, item: Tensor | Operator | None) -> int | None:
        """An activation belongs to the layer that makes it, and a weight to the first that reads it."""
        if isinstance(item, Tensor):
            around = [item.producer, *item.consumers]
            around += [then for reader in item.consumers for t in reader.outputs for then in t.consumers]
            item = next((operator for operator in around if operator in self.places), None)
        return self.places.get(item) if item else None


class Comparisons(Measurement[ComparisonResult]):
    matched = Signal()  # `other` or `counterparts` changed

    def __init__(self, document: Document) -> None:
        super().__init__(document, "Comparing")
        self._saving = document.jobs.add("Saving the report")
        self._matching = document.jobs.add()
        self.counterparts: Rewritten | None = None  # in `other`, once they have been found
        document.other_changed.connect(self._follow_other)

    @property
    def obstacle(self) -> Obstacle | None:
        request = self.request
        if request is None:
            return "No model is open", "Open a model to compare it with its quantized form."
        if not request.can_run:
            return "LiteRT does not run frozen graphs", "Open the Graphs page to see the two side by side."
        if not self.other and (why := self._document.preview_obstacle):
            return "The recipe has no result yet", why
        return None

    @property
    def compared(self) -> Rewritten | None:
        """The second file, or else the recipe's result, with what each tensor and operator is there."""
        preview = self._document.preview
        return self.counterparts if self.other else preview.result if preview else None

    @property
    def freshest(self) -> Comparison | None:
        """Of what is being compared now: this one's, or while that is stale the status bar's quick one."""
        if self.result and not self.staleness:
            return self.result.comparison
        quality = self._document.quality
        return None if self.other or quality.staleness else quality.result

    def compare_with(self, other: Model | None) -> None:
        if other is not self.other:
            self.other = other
            self._forget()

    def save_report(self, path: Path) -> None:
        """It measures whatever is missing or stale."""
        from quantscope.gui.state.reports import ReportRequest, save_report  # kept out of the launch

        document, request = self._document, self.request
        if request and document.statistics and (against := self.other or document.current_preview):
            fresh = self.result.comparison if self.result and not self.staleness else None
            evidence = request.evidence(None if self.other else document.calibration)
            target, protected = document.recipe.target, tuple(document.project.inputs)
            asked = ReportRequest(document.statistics, against, evidence, fresh, target, protected)
            work = partial(save_report, asked, path)
            self._saving.start(work, lambda _: self._document.tell("done", f"Saved the report as {path}."))

    def _work(self, request: MeasurementRequest) -> Callable[[Progress], ComparisonResult] | None:
        statistics, calibration = self._document.statistics, self._document.calibration
        assert statistics is not None
        if request.other:
            return partial(_measure, statistics, request.other, {}, request.evidence(None))
        if preview := self._document.current_preview:
            result = preview.result
            return partial(_measure, statistics, result.model, result.tensors, request.evidence(calibration))
        return None

    def _forget(self) -> None:
        self._matching.drop()
        self.counterparts = None
        if self.other and (model := self._document.model):
            self._matching.start(partial(_match, model, self.other), self._take_counterparts)
        super()._forget()
        self.matched.emit()

    def _take_counterparts(self, counterparts: Rewritten) -> None:
        self.counterparts = counterparts
        self.matched.emit()

    def _follow_other(self) -> None:
        self.compare_with(self._document.other)
        self.changed.emit()


def _match(model: Model, other: Model, progress: Progress) -> Rewritten:
    from quantscope.quant.comparison.counterparts import as_rewritten  # kept out of the launch

    return as_rewritten(model, other, progress)


def _measure(
    statistics: Statistics,
    other: Model,
    known: Mapping[Tensor, Tensor],
    evidence: Evidence,
    progress: Progress,
) -> ComparisonResult:
    from quantscope.quant.pipeline.compare import compare_models  # kept out of the launch

    with Worker(progress) as worker:
        comparison = compare_models(statistics, other, worker, evidence, tensor_map=known)
    return ComparisonResult.of(comparison, (statistics.model, other), known)
