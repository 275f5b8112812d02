"""The diagnosis that is running or ran last."""

from collections.abc import Callable
from dataclasses import dataclass

from quantscope.gui.state.document import Document
from quantscope.gui.state.measurement import Inquiry
from quantscope.gui.state.request import Question
from quantscope.quant.base.progress import Progress
from quantscope.quant.samples.synthetic import synthetic_samples
from quantscope.quant.tuning.sensitivity import Diagnosis, diagnose

_SYNTHETIC_SAMPLES = 16


@dataclass(frozen=True)
class Result:
    question: Question
    diagnosis: Diagnosis


class Diagnoses(Inquiry[Result]):
    def __init__(self, document: Document) -> None:
        super().__init__(document, "Diagnosing")

    def _work(self, question: Question) -> Callable[[Progress], Result]:
        document = self._document
        statistics, preview, calibration = document.statistics, document.preview, document.calibration
        assert statistics and preview

        def work(progress: Progress) -> Result:
            samples = question.samples or synthetic_samples(question.model, _SYNTHETIC_SAMPLES)
            if calibration and question.is_flattered:
                samples = calibration.for_checking
            return Result(question, diagnose(statistics, preview.plan, calibration, samples, progress))

        return work
