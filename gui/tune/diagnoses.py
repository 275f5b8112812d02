"""The diagnosis that is running or ran last, and whether it still holds."""

from dataclasses import dataclass

from PySide6.QtCore import QObject, Signal

from quantscope.gui.compare.question import Question
from quantscope.gui.document import Document
from quantscope.quant.progress import Progress
from quantscope.quant.samples.synthetic import synthetic_samples
from quantscope.quant.tuning.harm import Diagnosis, diagnose

_SYNTHETIC_SAMPLES = 16


@dataclass(frozen=True)
class Result:
    question: Question
    diagnosis: Diagnosis
    source: str  # of the samples: "evaluation", "calibration" or "synthetic"


class Diagnoses(QObject):
    changed = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document = document
        self.job = document.jobs.add("Diagnosing")
        self.result: Result | None = None
        self.failure: str | None = None
        self._awaits_preview = False
        document.model_changed.connect(self._forget)
        document.preview_changed.connect(self._follow_preview)
        document.samples_changed.connect(self.changed)

    @property
    def is_running(self) -> bool:
        return self._awaits_preview or self.job.is_running

    @property
    def staleness(self) -> str:
        """A sentence; empty if the result is that of the present recipe and data."""
        question = Question.of(self._document)
        return question.change_since(self.result.question) if question and self.result else ""

    def run(self) -> None:
        """As soon as the recipe's preview is there."""
        document = self._document
        question, statistics, preview = Question.of(document), document.statistics, document.current_preview
        self.failure, self._awaits_preview = None, document.preview_is_stale
        if question and question.can_run and statistics and preview:
            calibration = document.calibration

            def work(progress: Progress) -> Result:
                if question.samples:
                    source, samples = "evaluation", question.samples
                elif calibration:
                    source, samples = "calibration", calibration.for_checking
                else:
                    source, samples = "synthetic", synthetic_samples(question.model, _SYNTHETIC_SAMPLES)
                return Result(
                    question, diagnose(statistics, preview.plan, calibration, samples, progress), source
                )

            self.job.start(work, self._take, self._fail)
        self.changed.emit()

    def cancel(self) -> None:
        self._awaits_preview = False
        self.job.cancel()
        self.changed.emit()

    def _follow_preview(self) -> None:
        if self._awaits_preview:
            self.run()
        else:
            self.failure = None
            self.changed.emit()

    def _take(self, result: Result) -> None:
        self.result = result
        self.changed.emit()

    def _fail(self, message: str) -> None:
        self.failure = message
        self.changed.emit()

    def _forget(self) -> None:
        self.result = self.failure = None
        self._awaits_preview = False
        self.job.drop()
        self.changed.emit()
