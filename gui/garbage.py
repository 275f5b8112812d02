"""Runs Python's cycle collector on the interface thread, and at moments when nobody is kept waiting.

Left to itself it runs on whichever thread allocates, where destroying a Qt object can crash, and it stops
every thread to walk a large model again and again while that is being read.
"""

import gc

from PySide6.QtCore import QObject, QTimer
from PySide6.QtGui import QCursor

from quantscope.gui.document import Document

_STEP_MILLISECONDS = 40
_STEPS_IN_A_PAUSE = 40
_YOUNG_OBJECTS = 2_000
# A full collection cannot be done in parts, so it waits for a pause unless much has piled up.
_DUE_OBJECTS, _OVERDUE_OBJECTS, _OVERDUE_MODELS = 300_000, 3_000_000, 3


class Collector(QObject):
    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document = document
        self._survivors = self._dropped_models = self._quiet_steps = 0
        self._has_model, self._pointer = False, QCursor.pos()
        self._timer = QTimer(self, interval=_STEP_MILLISECONDS)
        self._timer.timeout.connect(self._step)
        self._timer.start()
        document.model_changed.connect(self._note_model)
        document.jobs.changed.connect(self._note_activity)
        gc.disable()

    def stop(self) -> None:
        self._timer.stop()
        self._dropped_models = 0
        gc.unfreeze()
        gc.enable()

    def _step(self) -> None:
        if (young := gc.get_count()[0]) > _YOUNG_OBJECTS:
            self._survivors += young - gc.collect(1)
        if not self._dropped_models and self._survivors < _DUE_OBJECTS:
            return
        earlier, self._pointer = self._pointer, QCursor.pos()
        is_quiet = self._document.jobs.is_idle and earlier == self._pointer
        self._quiet_steps = self._quiet_steps + 1 if is_quiet else 0
        if self._quiet_steps >= _STEPS_IN_A_PAUSE or self._survivors > _OVERDUE_OBJECTS:
            self._collect_all()

    def _note_activity(self) -> None:
        self._quiet_steps = 0

    def _note_model(self) -> None:
        self._dropped_models += self._has_model
        self._has_model = self._document.model is not None
        if self._dropped_models >= _OVERDUE_MODELS:
            QTimer.singleShot(0, self, self._collect_all)  # once the panels have let go
        # What exists now lasts as long as the model, so until then no collection need walk it.
        gc.freeze()

    def _collect_all(self) -> None:
        if self._dropped_models:
            gc.unfreeze()
        gc.collect()
        if self._dropped_models:
            gc.freeze()
        self._survivors = self._dropped_models = 0
