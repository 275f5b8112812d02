"""What the model, the data and the task are now, to tell whether figures that were kept still hold."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtGui import QGuiApplication

from quantscope.gui.state.request import MeasurementRequest
from quantscope.quant.base.progress import Progress
from quantscope.quant.samples.sample import Samples

if TYPE_CHECKING:
    from quantscope.gui.state.document import Document
    from quantscope.quant.project.project import Basis

_MILLISECONDS_BETWEEN_LOOKS = 1000
_ACTIVE = Qt.ApplicationState.ApplicationActive


class Footing(QObject):
    """It hashes nothing until `follow` is called."""

    changed = Signal()
    looking = Signal()  # It is time to look at the files on disk.

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document, self._job = document, document.jobs.add()
        self._basis: Basis | None = None
        self._data_is_outdated = self._folder_is_outdated = False
        self._walking = document.jobs.add()
        self._looking = QTimer(self, interval=_MILLISECONDS_BETWEEN_LOOKS)
        self._looking.timeout.connect(self.looking)
        self.looking.connect(self._look_at_the_data)
        # A folder is too slow to look through every second, and is usually changed in another program.
        if isinstance(application := QGuiApplication.instance(), QGuiApplication):
            application.applicationStateChanged.connect(self._look_at_the_folders)
        document.model_changed.connect(self._forget)
        document.file_changed.connect(self.changed)
        document.jobs.closed.connect(self._looking.stop)
        for signal in (document.samples_changed, document.task_changed):
            signal.connect(self._work_out)

    @property
    def is_known(self) -> bool:
        return self._basis is not None

    @property
    def outdated(self) -> list[str]:
        """Which of "model" and "data" have changed on disk since the window read them."""
        is_data = self._data_is_outdated or self._folder_is_outdated
        return ["model"] * self._document.file_is_outdated + ["data"] * is_data

    def follow(self, known: Basis | None = None) -> None:
        if not self._looking.isActive():
            self._looking.start()
            self._take(known) if known else self._work_out()

    def changes(self, basis: Basis) -> list[str]:
        """Which of "model", "data" and "task" differ from `basis`, in the window or on disk."""
        return list(dict.fromkeys([*self.outdated, *(basis.changes(self._basis) if self._basis else ())]))

    def _work_out(self) -> None:
        if self._looking.isActive() and (request := self._document.quality.request):
            self._job.start(partial(basis_of, request), self._take)
            self._data_is_outdated = self._folder_is_outdated = False
            self._take(None)
            self._look_at_the_folders()

    def _take(self, basis: Basis | None) -> None:
        self._basis = basis
        self.changed.emit()

    def _look_at_the_data(self) -> None:
        held = self._document.calibration_samples, self._document.evaluation_samples
        is_outdated = any(getattr(samples, "is_outdated", False) for samples in held)
        if is_outdated != self._data_is_outdated:
            self._data_is_outdated = is_outdated
            self.changed.emit()

    def _look_at_the_folders(self, state: Qt.ApplicationState = _ACTIVE) -> None:
        if state == _ACTIVE and self._looking.isActive():
            held = self._document.calibration_samples, self._document.evaluation_samples
            self._walking.start(partial(_has_changed_folder, held), self._take_folders)

    def _take_folders(self, is_outdated: bool) -> None:
        if is_outdated != self._folder_is_outdated:
            self._folder_is_outdated = is_outdated
            self.changed.emit()

    def _forget(self) -> None:
        self._looking.stop()
        self._job.drop()
        self._walking.drop()
        self._basis, self._data_is_outdated, self._folder_is_outdated = None, False, False


def _has_changed_folder(held: Iterable[Samples | None], progress: Progress) -> bool:
    from quantscope.quant.project import digests  # kept out of the launch

    return any(digests.has_changed_folder(samples, progress) for samples in held)


def basis_of(request: MeasurementRequest, progress: Progress) -> Basis:
    from quantscope.quant.project import digests  # kept out of the launch

    return digests.basis_of(request.model, request.calibration, request.evaluation, request.task, progress)
