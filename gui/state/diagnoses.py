"""The diagnosis that is running or ran last."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from quantscope.gui.state.measurement import Measurement, Obstacle
from quantscope.gui.state.request import MeasurementRequest
from quantscope.quant.base import text
from quantscope.quant.base.progress import Progress
from quantscope.quant.samples.synthetic import synthetic_samples

if TYPE_CHECKING:
    from quantscope.quant.tuning.sensitivity import Diagnosis

PROMISE = "Quantizes one layer at a time, measures its effect on the output, and tries fixes for the worst."
_SYNTHETIC_SAMPLES = 16


class Diagnoses(Measurement["Diagnosis"]):
    @property
    def obstacle(self) -> Obstacle | None:
        if not (request := self.request):
            return "Open a model first", PROMISE
        if not request.can_run:
            why = "It runs each layer, and LiteRT cannot run a frozen graph."
            return "A diagnosis needs a .tflite model", why
        if failure := self._document.preview_obstacle:
            return "The recipe gives no result to diagnose", text.plain(failure)
        return None

    def run_if_needed(self) -> None:
        if not self.is_running and (self.staleness or not self.result):
            self.run()

    def _work(self, request: MeasurementRequest) -> Callable[[Progress], Diagnosis] | None:
        document = self._document
        statistics, preview, calibration = document.statistics, document.current_preview, document.calibration
        if not (statistics and preview):
            return None

        def work(progress: Progress) -> Diagnosis:
            from quantscope.quant.tuning.sensitivity import diagnose  # kept out of the launch

            samples = request.samples or synthetic_samples(request.model, _SYNTHETIC_SAMPLES)
            if calibration and samples is request.calibration:
                samples = calibration.for_checking
            return diagnose(statistics, preview.plan, calibration, samples, progress)

        return work
