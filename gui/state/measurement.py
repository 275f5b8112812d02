"""Measuring that the user starts, and whose result goes stale when its question changes."""

from collections.abc import Callable
from typing import Generic, TypeVar

from PySide6.QtCore import QObject, Signal

from quantscope.gui.state.document import Document
from quantscope.gui.state.request import Question
from quantscope.quant.base.progress import Progress

_Result = TypeVar("_Result")


class Inquiry(QObject, Generic[_Result]):
    changed = Signal()

    def __init__(self, document: Document, title: str) -> None:
        super().__init__(document)
        self._document, self.job = document, document.jobs.add(title)
        self.result: _Result | None = None
        self.failure: str | None = None
        self.asked: Question | None = None  # last, whatever came of it
        self._answered: Question | None = None
        self._awaits_preview = False
        self.job.cancelled.connect(self.changed)
        document.model_changed.connect(self._forget)
        for signal in (document.preview_changed, document.samples_changed):
            signal.connect(self._follow_question)

    @property
    def question(self) -> Question | None:
        return Question.of(self._document)

    @property
    def is_running(self) -> bool:
        return self._awaits_preview or self.job.is_running

    @property
    def staleness(self) -> str:
        """Why the result is stale, as a sentence; empty if it is not."""
        question = self.question
        return question.change_since(self._answered) if question and self._answered else ""

    def run(self) -> None:
        """On the recipe's result, it starts as soon as that is there."""
        self.failure, self._awaits_preview = None, False
        question, document = self.question, self._document
        if question and question.can_run and (question.other or not document.preview_error):
            self.asked = question
            if question.other or document.current_preview:
                self.job.start(self._work(question), self._take, self._fail)
            else:
                self.job.drop()
                self._awaits_preview = True
        self.changed.emit()

    def cancel(self) -> None:
        self._awaits_preview = False
        self.job.drop()
        self.changed.emit()

    def _work(self, question: Question) -> Callable[[Progress], _Result]:
        raise NotImplementedError

    def _forget(self) -> None:
        self._document.jobs.free_later(self.result)
        self.result = self.failure = self.asked = self._answered = None
        self.cancel()

    def _follow_question(self) -> None:
        if self._awaits_preview:
            return self.run()
        if self.asked != self.question:
            self.failure = None
        self.changed.emit()

    def _take(self, result: _Result) -> None:
        self.result, self._answered = result, self.asked
        self.changed.emit()

    def _fail(self, message: str) -> None:
        self.failure = message
        self.changed.emit()
