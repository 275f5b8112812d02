"""Runs Python's cycle collector on the interface thread.

Left to itself it runs on whichever thread allocates, where destroying a Qt object can crash.
"""

import gc
import sys

from PySide6.QtCore import QObject, Qt, QTimer
from PySide6.QtGui import QGuiApplication

from quantscope.gui.state.document import Document

_YOUNG_MILLISECONDS, _LOOK_MILLISECONDS = 25, 500
# In allocated blocks. A full collection stops the window for longer the more there is, so beside a large
# model it waits until that is closed or the user turns to another program, unless much has piled up.
_SMALL_HEAP, _DUE, _OVERDUE = 250_000, 100_000, 5_000_000


class Collector(QObject):
    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document, self._has_model, self._model_was_closed = document, False, False
        self._young = QTimer(self, interval=_YOUNG_MILLISECONDS)
        self._young.timeout.connect(lambda: gc.collect(1))
        self._young.start()
        self._look = QTimer(self, interval=_LOOK_MILLISECONDS)
        self._look.timeout.connect(self._collect_if_due)
        self._look.start()
        document.model_changed.connect(self._note_model)
        if isinstance(application := QGuiApplication.instance(), QGuiApplication):
            application.applicationStateChanged.connect(self._follow_attention)
        gc.disable()
        gc.freeze()  # the modules last for ever, so no collection need walk them
        self._frozen = self._survived = sys.getallocatedblocks()

    def stop(self) -> None:
        self._young.stop()
        self._look.stop()
        gc.unfreeze()
        gc.enable()

    def _note_model(self) -> None:
        self._model_was_closed |= self._has_model
        self._has_model = self._document.model is not None

    def _follow_attention(self, state: Qt.ApplicationState) -> None:
        if state is not Qt.ApplicationState.ApplicationActive and self._look.isActive():
            self._collect_if_due(is_unwatched=True)

    def _collect_if_due(self, is_unwatched: bool = False) -> None:
        blocks = sys.getallocatedblocks()
        # A graph is full of cycles, and holds its file open until it is collected.
        is_closed = self._model_was_closed and self._document.jobs.is_settled
        # Most of what running work has built is alive, and goes by itself when that work ends.
        overdue = _OVERDUE if self._document.jobs.is_idle else 2 * _OVERDUE
        allowed = _DUE if is_unwatched or blocks - self._frozen < _SMALL_HEAP else overdue
        if is_closed or blocks - self._survived > allowed:
            gc.collect()
            self._survived = sys.getallocatedblocks()
            self._model_was_closed &= not is_closed
