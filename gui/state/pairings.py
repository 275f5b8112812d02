"""Two candidates, run against each other."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from quantscope.gui.state.document import Document
from quantscope.gui.state.jobs import failure_message
from quantscope.quant.project.pairs import Pairing, compare_pair
from quantscope.quant.project.project import Candidate
from quantscope.quant.recipe.recipe import Recipe


class Pairings(QObject):
    """A result is dropped, rather than marked as stale, when the pair, its files or the data change."""

    changed = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document, self.job = document, document.jobs.add("Comparing the two")
        self._sources: list[Recipe | Path] = []
        self._digests: list[str | None] = []  # of those that are files
        self.result: Pairing | None = None
        self.failure = ""
        self.job.cancelled.connect(self.changed)
        document.model_changed.connect(partial(self.choose, ()))
        for signal in (document.samples_changed, document.calibration_changed, document.task_changed):
            signal.connect(self._start_over)

    def choose(self, pair: tuple[Candidate, ...]) -> None:
        """Two, or none."""
        wanted = [each.source for each in pair], [each.digest for each in pair if each.file]
        if wanted != (self._sources, self._digests):
            self._sources, self._digests = wanted
            self._start_over()

    def run(self) -> None:
        document = self._document
        if self._sources and document.statistics and not document.calibrating.is_running:
            first, second = map(document.candidates.made_from, self._sources)
            self.failure = ""
            work = partial(compare_pair, document.statistics, first, second, document.evidence)
            self.job.start(work, self._take, self._fail)
        self.changed.emit()

    def _start_over(self) -> None:
        self.job.drop()
        self.result, self.failure = None, ""
        request = self._document.quality.request
        (self.run if request and not request.is_large else self.changed.emit)()

    def _take(self, result: Pairing) -> None:
        self.result = result
        self.changed.emit()

    def _fail(self, error: Exception) -> None:
        self.failure = failure_message(error)
        self.changed.emit()
