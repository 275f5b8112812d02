"""What a file is made from and judged on: the user's samples, and what they say of the task."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base.progress import Progress
from quantscope.quant.metrics.request import INFERRED, TaskRequest
from quantscope.quant.samples.request import DataRequest
from quantscope.schema.model import Model

if TYPE_CHECKING:
    from quantscope.quant.calibrate.calibration import Calibration
    from quantscope.quant.samples.sample import Samples


@dataclass(frozen=True, eq=False)
class Evidence:
    calibration: Calibration | None = None
    evaluation: Samples | None = None  # These only judge.
    task: TaskRequest = INFERRED

    @property
    def samples(self) -> Samples | None:
        """Those to judge on. Of calibration's own, only the ones that it held out will count."""
        return self.evaluation or (self.calibration.source if self.calibration else None)

    @property
    def notes(self) -> tuple[str, ...]:
        first = self.calibration.notes if self.calibration else ()
        return tuple(dict.fromkeys([*first, *(self.evaluation.notes if self.evaluation else ())]))

    @property
    def warnings(self) -> tuple[str, ...]:
        first = self.calibration.warnings if self.calibration else ()
        return tuple(dict.fromkeys([*first, *(self.evaluation.warnings if self.evaluation else ())]))


NO_EVIDENCE = Evidence()


@dataclass(frozen=True)
class EvidenceRequest:
    data: DataRequest | None = None
    evaluation: DataRequest | None = None
    task: TaskRequest = INFERRED

    def files(self) -> list[Path]:
        return [path for request in filter(None, (self.data, self.evaluation)) for path in request.files()]

    def open(self, statistics: Statistics, progress: Progress) -> Evidence:
        samples, evaluation = self._open_sets(statistics.model, progress)
        if samples is None:
            return Evidence(None, evaluation, self.task)
        from quantscope.quant.calibrate.calibration import Calibration  # Runs without data start sooner.

        return Evidence(Calibration(statistics, samples, progress), evaluation, self.task)

    def open_to_compare(self, model: Model, progress: Progress) -> Evidence:
        """Two finished files need no calibration, so --data judges them unless there is an --eval."""
        samples, evaluation = self._open_sets(model, progress)
        return Evidence(None, evaluation or samples, self.task)

    def _open_sets(self, model: Model, progress: Progress) -> tuple[Samples | None, Samples | None]:
        # The imports are in here, since most runs have neither tasks nor data, and start sooner.
        if self.task.kinds:
            from quantscope.quant.analysis.outputs import output_facts
            from quantscope.quant.metrics.registry import resolve

            resolve(self.task, output_facts(model))  # A misspelt name must not wait for the work.
        if not (self.data or self.evaluation):
            return None, None
        from quantscope.quant.samples.both_sets import open_both

        return open_both(model, self.data, self.evaluation, progress)
