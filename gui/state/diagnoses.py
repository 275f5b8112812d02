"""The diagnosis that is running or ran last."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from quantscope.gui.state.measurement import CONVERT_FIRST, Measurement, Obstacle
from quantscope.gui.state.request import MeasurementRequest
from quantscope.quant.base import text
from quantscope.quant.base.progress import Progress

if TYPE_CHECKING:
    from quantscope.quant.tuning.sensitivity import Diagnosis

PROMISE = "Quantizes one layer at a time, measures its effect on the task, and tries fixes for the worst."


class Diagnoses(Measurement["Diagnosis"]):
    @property
    def obstacle(self) -> Obstacle | None:
        if not (request := self.request):
            return "Open a model first", PROMISE
        if not request.can_run:
            return "A diagnosis needs a .tflite model", CONVERT_FIRST
        if failure := self._document.preview_obstacle:
            return "The recipe gives no result to diagnose", text.plain(failure)
        return None

    def run_if_needed(self) -> None:
        if not self.is_running and (self.staleness or not self.result):
            self.run()

    def _work(self, request: MeasurementRequest) -> Callable[[Progress], Diagnosis] | None:
        preview, evidence = self._document.current_preview, request.evidence(self._document.calibration)

        def work(progress: Progress) -> Diagnosis:
            from quantscope.quant.pipeline.diagnose import diagnose_preview  # kept out of the launch

            assert preview is not None
            return diagnose_preview(preview, evidence, progress)

        return work if preview else None
