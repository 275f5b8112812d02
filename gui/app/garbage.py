"""Runs Python's cycle collector on the interface thread.

Left to itself it runs on whichever thread allocates, where destroying a Qt object can crash.
"""

import gc
import sys

from PySide6.QtCore import QObject, QTimer

from quantscope.gui.state.document import Document

_YOUNG_MILLISECONDS, _LOOK_MILLISECONDS = 25, 500
# In allocated blocks. A full collection stops the window for longer the more there is, so beside a large
# model it waits until that is closed, unless much has piled up.
_SMALL_HEAP, _DUE, _OVERDUE = 600_000, 100_000, 5_000_000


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

    def _collect_if_due(self) -> None:
        blocks = sys.getallocatedblocks()
        # A graph is full of cycles, and holds its file open until it is collected.
        is_closed = self._model_was_closed and self._document.jobs.is_settled
        if is_closed or blocks - self._survived > (_DUE if blocks - self._frozen < _SMALL_HEAP else _OVERDUE):
            gc.collect()
            self._survived = sys.getallocatedblocks()
            self._model_was_closed &= not is_closed
