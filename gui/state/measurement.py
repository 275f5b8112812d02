"""The one way in which the document runs a request, keeps its result, and knows when that is stale."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, TypeVar

from PySide6.QtCore import QObject, Signal

from quantscope.gui.state.jobs import failure_message
from quantscope.gui.state.request import MeasurementRequest
from quantscope.quant.base import text
from quantscope.quant.base.progress import Progress
from quantscope.schema.model import Model

if TYPE_CHECKING:
    from quantscope.gui.state.document import Document

_Result = TypeVar("_Result")
Obstacle = tuple[str, str]  # a title and a sentence

CONVERT_FIRST = (
    "LiteRT cannot run a frozen graph. Convert it with TensorFlow's TFLiteConverter, and open the result. "
    "The manual's page on frozen graphs shows how."
)


class Measurement(QObject, Generic[_Result]):
    """A kind of measurement gives `obstacle` and `_work`, and `_inputs` if it depends on less than all."""

    changed = Signal()
    _SINCE = "they were measured"
    _ANSWERS_CANCEL = False  # see `Job.start`

    def __init__(self, document: Document, title: str = "") -> None:
        super().__init__(document)
        self._document, self.job = document, document.jobs.add(title)
        self.other: Model | None = None  # a file to measure in place of the recipe's result
        self.result: _Result | None = None
        self.asked: MeasurementRequest | None = None  # last, whatever came of it
        self.answered: MeasurementRequest | None = None  # by `result`
        self._failure: Exception | None = None
        self._is_waiting = False
        self.job.cancelled.connect(self.changed)
        document.model_changed.connect(self._forget)
        for signal in (document.preview_changed, document.samples_changed):
            signal.connect(self._follow)

    @property
    def request(self) -> MeasurementRequest | None:
        """What a run would measure now. None without a model."""
        document, model = self._document, self._document.model
        samples = document.calibration_samples, document.evaluation_samples
        return (
            MeasurementRequest(model, self.other, document.recipe, *samples, document.task) if model else None
        )

    @property
    def obstacle(self) -> Obstacle | None:
        """Why it cannot run."""
        raise NotImplementedError

    @property
    def is_running(self) -> bool:
        return self._is_waiting or self.job.is_running

    @property
    def activity(self) -> str:
        return "Waiting for the recipe's result" if self._is_waiting else self.job.activity

    @property
    def failure(self) -> Exception | None:
        """Of the last run, while another would measure the same."""
        return None if self._changed_since(self.asked) else self._failure

    @property
    def failure_text(self) -> str:
        return text.plain(failure_message(self.failure)) if self.failure else ""

    @property
    def staleness(self) -> str:
        """Why the result is stale, as a sentence; empty if it is not."""
        changed = " and the ".join(self._changed_since(self.answered))
        return f"The {changed} changed after {self._SINCE}." if changed else ""

    def run(self) -> None:
        """Starts as soon as the document is ready for it."""
        self._failure, self._is_waiting = None, False
        if (request := self.request) and not self.obstacle:
            self.asked = request
            if work := self._work(request):
                self.job.start(work, self._take, self._fail, answers_cancel=self._ANSWERS_CANCEL)
            else:
                self.job.drop()
                self._is_waiting = True
        self.changed.emit()

    def run_or_cancel(self) -> None:
        if not self.is_running:
            return self.run()
        self._is_waiting = False
        self.job.cancel()
        self.changed.emit()

    def _work(self, request: MeasurementRequest) -> Callable[[Progress], _Result] | None:
        """What the job runs. None waits for the preview."""
        raise NotImplementedError

    def _inputs(self, request: MeasurementRequest) -> dict[str, object]:
        """All that the result depends on, under the names that `staleness` uses."""
        if request.other:
            return {"data": request.samples, "task": request.task}
        return {
            "recipe": request.recipe,
            "data": (request.calibration, request.samples),
            "task": request.task,
        }

    def _changed_since(self, earlier: MeasurementRequest | None) -> list[str]:
        if not earlier or not (request := self.request):
            return []
        before = self._inputs(earlier)
        return [name for name, value in self._inputs(request).items() if value != before[name]]

    def _forget(self) -> None:
        self._document.jobs.free_later(self.result)
        self.result = self._failure = self.asked = self.answered = None
        self._is_waiting = False
        self.job.drop()
        self.changed.emit()

    def _follow(self) -> None:
        (self.run if self._is_waiting else self.changed.emit)()

    def _take(self, result: _Result) -> None:
        self.result, self.answered = result, self.asked
        self._follow()

    def _fail(self, error: Exception) -> None:
        self._failure = error
        self._follow()
