"""The status bar's quality figure: a cheap comparison that follows the recipe by itself."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer

from quantscope.gui.state.measurement import Measurement, Obstacle
from quantscope.gui.state.request import MeasurementRequest
from quantscope.quant.analysis.cost import macs
from quantscope.quant.analysis.entries import entry_points
from quantscope.quant.base.progress import Progress
from quantscope.quant.comparison.comparison import Comparison
from quantscope.quant.pipeline.evidence import Evidence
from quantscope.quant.pipeline.preview import Preview
from quantscope.quant.runtime.worker import Worker
from quantscope.schema.model import Model

if TYPE_CHECKING:
    from quantscope.gui.state.document import Document

_SETTLE_MS = 400
_SYNTHETIC, _REAL = (2, 32), (32, 200)  # the fewest and most samples; a verdict needs a few dozen
_MACS = 3 * 10**9  # for each model, over all samples: well under a second
_MACS_FOR_AN_OPERATOR = 20_000  # what calling one costs, however small it is
_PATIENCE_SECONDS = 10


class Quality(Measurement[Comparison]):
    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._was_slow = self._is_requested = False
        self._started = 0.0
        self._was_interim = False
        self._interim: Preview | None = None  # if it was such a preview that was last run
        self._worker = Worker()  # only the job's thread touches it, until the jobs are closed
        self._settling = QTimer(self, singleShot=True, interval=_SETTLE_MS)
        self._settling.timeout.connect(self._start)
        document.jobs.closed.connect(self._shut_down)

    @property
    def obstacle(self) -> Obstacle | None:
        return None if self.request and self.request.can_run else ("Nothing to run", "")

    @property
    def is_due(self) -> bool:
        """Whether the present request has neither a figure nor a failure."""
        is_overtaken = self._interim is not None and self._interim is not self._document.preview
        return is_overtaken or (not self.failure and (not self.result or bool(super().staleness)))

    @property
    def is_interim(self) -> bool:
        """Whether the result is for the present request, but of a file that `auto` was still improving."""
        return self._was_interim and not super().staleness

    @property
    def staleness(self) -> str:
        return "auto was still looking for a better file." if self.is_interim else super().staleness

    @property
    def is_running(self) -> bool:
        return self._settling.isActive() or self.job.is_running

    @property
    def follows(self) -> bool:
        """False for a model that is too large or too slow to run after every change."""
        return not (self._was_slow or (self.request and self.request.is_large))

    def measure(self) -> None:
        """Once, for a model that it does not follow."""
        self._is_requested = True
        self._follow()

    @property
    def _runnable_preview(self) -> Preview | None:
        return self._document.current_preview or self._document.interim_preview

    def _work(self, request: MeasurementRequest) -> Callable[[Progress], Comparison] | None:
        self._interim = self._document.interim_preview
        preview, calibration = self._runnable_preview, self._document.calibration
        return partial(quick_look, preview, request.evidence(calibration), self._worker) if preview else None

    def _forget(self) -> None:
        self._was_slow = self._is_requested = self._was_interim = False
        self._interim = None
        self._settling.stop()
        super()._forget()
        self.job.start(lambda _progress: self._worker.close(), lambda _none: self.changed.emit())

    def _follow(self) -> None:
        # A run that is under way is left to end: stopping it would cost the child, and a new one.
        is_wanted = not self.obstacle and self.is_due and (self.follows or self._is_requested)
        if not (is_wanted and self._runnable_preview):
            self._settling.stop()
        elif self._document.interim_preview and not self.job.is_running:
            self._start()  # The user has waited for the samples already.
        else:
            self._settling.start()
        self.changed.emit()

    def _start(self) -> None:
        if self.job.is_running:
            return self._settling.start()
        self._is_requested, self._started = False, time.monotonic()
        self.run()

    def _take(self, result: Comparison) -> None:
        self._was_slow = time.monotonic() - self._started > _PATIENCE_SECONDS
        self._was_interim = self._interim is not None
        super()._take(result)

    def _fail(self, error: Exception) -> None:
        self._was_slow = time.monotonic() - self._started > _PATIENCE_SECONDS
        self.result = self.answered = None
        super()._fail(error)

    def _shut_down(self) -> None:
        self._settling.stop()
        self._worker.close()


def quick_look(preview: Preview, evidence: Evidence, worker: Worker, progress: Progress) -> Comparison:
    from quantscope.quant.pipeline.compare import compare_models  # kept out of the launch

    worker.progress = progress.quiet()
    most = bounded_count(preview.plan.model, is_synthetic=not evidence.samples)
    return compare_models(preview.statistics, preview.result.model, worker, evidence, layers=False, most=most)


def bounded_count(model: Model, is_synthetic: bool) -> int:
    """For each signature.

    It depends on the model alone, so that the figures of two recipes can be compared.
    """
    cost = sum(macs(operator) + _MACS_FOR_AN_OPERATOR for operator in model.operators())
    fewest, most = _SYNTHETIC if is_synthetic else _REAL
    return max(fewest, min(most, _MACS // max(cost, 1) // len(entry_points(model))))
