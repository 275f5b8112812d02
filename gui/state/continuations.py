"""What both language models write after the user's prompt. It follows the recipe."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from quantscope.gui.state.jobs import Job, failure_message
from quantscope.quant.base.progress import Progress
from quantscope.quant.runtime.worker import Worker
from quantscope.schema.model import Model

if TYPE_CHECKING:
    from quantscope.quant.pipeline.viewing import Viewing
    from quantscope.quant.views.parts import Prose


class Continuations(QObject):
    changed = Signal()

    def __init__(self, job: Job, parent: QObject) -> None:
        super().__init__(parent)
        self.job, self.prompt, self.failure = job, "", ""
        self.written: tuple[Prose, Prose] | None = None
        self._models: tuple[Viewing, Model] | None = None
        job.changed.connect(self.changed)

    @property
    def is_offered(self) -> bool:
        return bool(self._models and self._models[0].writer)

    @property
    def obstacle(self) -> str | None:
        has_tokenizer = self._models and self._models[0].stored.reading.tokenizer
        return None if has_tokenizer else "To type a prompt, add data with the model's tokenizer."

    def follow(self, models: tuple[Viewing, Model] | None) -> None:
        """The samples' viewing, which knows the original and its tokenizer, and the quantized model."""
        if models != self._models:
            self._models = models
            self.ask(self.prompt if models else "")

    def ask(self, prompt: str) -> None:
        self.prompt, self.failure, self.written = prompt, "", None
        if prompt.strip() and self._models and self.is_offered and not self.obstacle:
            self.job.start(partial(_continue, *self._models, prompt), self._take, self._fail)
        else:
            self.job.drop()
        self.changed.emit()

    def _take(self, written: tuple[Prose, Prose]) -> None:
        self.written = written
        self.changed.emit()

    def _fail(self, error: Exception) -> None:
        self.failure = failure_message(error)
        self.changed.emit()


def _continue(viewing: Viewing, quantized: Model, prompt: str, progress: Progress) -> tuple[Prose, Prose]:
    with Worker(progress) as worker:
        return viewing.continue_prompt(quantized, prompt, worker)
