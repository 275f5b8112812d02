"""The status bar's quality figure: a cheap comparison that follows the recipe by itself."""

import time
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject, QTimer, Signal

from quantscope.gui.state.document import Document
from quantscope.gui.state.request import Question
from quantscope.quant.analysis.cost import macs
from quantscope.quant.analysis.entries import entry_points
from quantscope.quant.base.progress import Progress
from quantscope.quant.comparison.comparison import Comparison
from quantscope.quant.pipeline.preview import Preview
from quantscope.quant.runtime.worker import Worker
from quantscope.quant.samples.files import FileSamples
from quantscope.quant.samples.sample import Samples
from quantscope.quant.samples.synthetic import synthetic_samples
from quantscope.schema.model import Model

_SETTLE_MS = 400
_FEWEST_SAMPLES, _MOST_SAMPLES, _MOST_SYNTHETIC = 2, 200, 32
_MACS = 3 * 10**9  # for each model, over all samples: well under a second
_MACS_FOR_AN_OPERATOR = 20_000  # what calling one costs, however small it is
_PATIENCE_SECONDS = 10


class Quality(QObject):
    changed = Signal()

    @staticmethod
    def of(document: Document) -> "Quality":
        return document.findChild(Quality) or Quality(document)

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document = document
        self.comparison: Comparison | None = None
        self.failure: str | None = None
        self.answered: Question | None = None  # by `comparison` or by `failure`
        self._was_slow = self._is_requested = False
        self._worker = Worker()  # only the job's thread touches it, until the jobs are closed
        self._job = document.jobs.add()
        self._settling = QTimer(self, singleShot=True, interval=_SETTLE_MS)
        self._settling.timeout.connect(self._start)
        document.jobs.closed.connect(self._shut_down)
        document.model_changed.connect(self._follow_model)
        for signal in (document.preview_changed, document.samples_changed):
            signal.connect(self._follow)
        self._follow()

    @property
    def is_stale(self) -> bool:
        return self.answered != Question.of(self._document)

    @property
    def is_measuring(self) -> bool:
        return self._settling.isActive() or self._job.is_running

    @property
    def follows(self) -> bool:
        """False for a model that is too large or too slow to run after every change."""
        question = Question.of(self._document)
        return not (self._was_slow or (question and question.is_large))

    def measure(self) -> None:
        """Once, for a model that it does not follow."""
        self._is_requested = True
        self._follow()

    def _follow_model(self) -> None:
        self.comparison = self.failure = self.answered = None
        self._was_slow = self._is_requested = False
        self._settling.stop()
        self._job.start(lambda _progress: self._worker.close(), lambda _none: self.changed.emit())
        self.changed.emit()

    def _follow(self) -> None:
        # A run that is under way is left to end: stopping it would cost the child, and a new one.
        question = Question.of(self._document)
        is_wanted = question and question.can_run and self.is_stale and (self.follows or self._is_requested)
        if is_wanted and self._document.current_preview:
            self._settling.start()
        else:
            self._settling.stop()
        self.changed.emit()

    def _start(self) -> None:
        question, preview = Question.of(self._document), self._document.current_preview
        if self._job.is_running:
            self._settling.start()
        elif question and preview and self.is_stale:
            self._is_requested, started = False, time.monotonic()
            take = partial(self._take, question, started)
            self._job.start(partial(_measure, question, preview, self._worker), take, take)
        self.changed.emit()

    def _take(self, question: Question, started: float, answer: Comparison | str) -> None:
        self.answered, self._was_slow = question, time.monotonic() - started > _PATIENCE_SECONDS
        self.comparison, self.failure = (None, answer) if isinstance(answer, str) else (answer, None)
        self._follow()

    def _shut_down(self) -> None:
        self._settling.stop()
        self._worker.close()


def _measure(question: Question, preview: Preview, worker: Worker, progress: Progress) -> Comparison:
    from quantscope.quant.comparison.compare import compare  # kept out of the launch

    worker.progress = progress.quiet()
    model, result = question.model, preview.result
    return compare(model, result.model, bounded_samples(model, question.samples), worker, layers=False)


def bounded_samples(model: Model, samples: Samples | None) -> Samples:
    """The number depends on the model alone, so that the figures of two recipes can be compared."""
    cost = sum(macs(operator) + _MACS_FOR_AN_OPERATOR for operator in model.operators())
    count = max(_FEWEST_SAMPLES, min(_MOST_SAMPLES, _MACS // max(cost, 1)))
    if isinstance(samples, FileSamples):
        share = max(1, count // len(samples.parts))
        return replace(samples, parts=tuple(replace(p, count=min(p.count, share)) for p in samples.parts))
    share = max(1, count // len(entry_points(model)))
    return samples or synthetic_samples(model, min(share, _MOST_SYNTHETIC))
