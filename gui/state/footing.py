"""What the model, the data and the task are now, to tell whether figures that were kept still hold."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer, Signal

from quantscope.gui.state.request import MeasurementRequest
from quantscope.quant.base.progress import Progress

if TYPE_CHECKING:
    from quantscope.gui.state.document import Document
    from quantscope.quant.project.project import Basis

_MILLISECONDS_BETWEEN_LOOKS = 1000


class Footing(QObject):
    """It hashes nothing until `follow` is called."""

    changed = Signal()
    looking = Signal()  # It is time to look at the files on disk.

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document, self._job = document, document.jobs.add()
        self._basis: Basis | None = None
        self._data_is_outdated = False
        self._looking = QTimer(self, interval=_MILLISECONDS_BETWEEN_LOOKS)
        self._looking.timeout.connect(self.looking)
        self.looking.connect(self._look_at_the_data)
        document.model_changed.connect(self._forget)
        document.file_changed.connect(self.changed)
        document.jobs.closed.connect(self._looking.stop)
        for signal in (document.samples_changed, document.task_changed):
            signal.connect(self._work_out)

    @property
    def is_known(self) -> bool:
        return self._basis is not None

    def follow(self, known: Basis | None = None) -> None:
        if not self._looking.isActive():
            self._looking.start()
            self._take(known) if known else self._work_out()

    def changes(self, basis: Basis) -> list[str]:
        """Which of "model", "data" and "task" differ from `basis`, in the window or on disk."""
        on_disk = ["model"] * self._document.file_is_outdated + ["data"] * self._data_is_outdated
        return list(dict.fromkeys([*on_disk, *(basis.changes(self._basis) if self._basis else ())]))

    def _work_out(self) -> None:
        if self._looking.isActive() and (request := self._document.quality.request):
            self._job.start(partial(basis_of, request), self._take)
            self._data_is_outdated = False
            self._take(None)

    def _take(self, basis: Basis | None) -> None:
        self._basis = basis
        self.changed.emit()

    def _look_at_the_data(self) -> None:
        held = self._document.calibration_samples, self._document.evaluation_samples
        is_outdated = any(part.is_outdated for samples in held for part in getattr(samples, "parts", ()))
        if is_outdated != self._data_is_outdated:
            self._data_is_outdated = is_outdated
            self.changed.emit()

    def _forget(self) -> None:
        self._looking.stop()
        self._job.drop()
        self._basis, self._data_is_outdated = None, False


def basis_of(request: MeasurementRequest, progress: Progress) -> Basis:
    from quantscope.quant.project import digests  # kept out of the launch

    return digests.basis_of(request.model, request.calibration, request.evaluation, request.task, progress)
