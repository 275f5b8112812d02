"""The time of each operator, in the original and in the recipe's result."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from quantscope.gui.state.measurement import CONVERT_FIRST, Measurement, Obstacle
from quantscope.gui.state.request import MeasurementRequest
from quantscope.quant.base.progress import Progress
from quantscope.quant.rewrite.rewrite import Rewritten
from quantscope.quant.runtime.worker import Worker

if TYPE_CHECKING:
    from quantscope.gui.state.document import Document
    from quantscope.quant.comparison.operator_times import Profile


class Timing(NamedTuple):
    before: Profile
    after: Profile | None  # None if the recipe gives no result
    result: Rewritten | None


class Timings(Measurement[Timing]):
    def __init__(self, document: Document) -> None:
        super().__init__(document, "Timing")

    @property
    def obstacle(self) -> Obstacle | None:
        if (request := self.request) and request.can_run:
            return None
        return "Timing needs a .tflite model", CONVERT_FIRST

    def follow_recipe(self) -> None:
        """Measures once for each recipe, unless the model is too large to run unasked."""
        request = self.request
        if not request or request.is_large or self.obstacle or self._document.preview_will_change:
            return
        is_answered = self.result and not self.staleness
        if not is_answered and (not self.asked or self._changed_since(self.asked)):
            self.run()

    def _work(self, request: MeasurementRequest) -> Callable[[Progress], Timing] | None:
        if self._document.preview_will_change:
            return None
        preview = self._document.preview
        return partial(_time, request, preview.result if preview else None)


def _time(request: MeasurementRequest, result: Rewritten | None, progress: Progress) -> Timing:
    from quantscope.quant.comparison.operator_times import profile_models  # kept out of the launch

    models = [request.model, result.model] if result else [request.model]
    with Worker(progress) as worker:
        before, *after = profile_models(models, request.samples, worker)
    return Timing(before, next(iter(after), None), result)
