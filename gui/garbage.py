"""Runs Python's cycle collector on the interface thread, in small steps.

Left to itself it runs on whichever thread allocates, where destroying a Qt object can crash, and it stops
every thread to walk a large model again and again while that is being read.
"""

import gc

from PySide6.QtCore import QObject, QTimer

from quantscope.gui.document import Document

_MILLISECONDS = 50
_YOUNG_OBJECTS = 2_000
_OLD_OBJECTS = 300_000  # when idle; a few times as many while at work


class Collector(QObject):
    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document = document
        self._survivors = 0
        self._has_model = self._dropped_model = self._has_new_model = False
        self._timer = QTimer(self, interval=_MILLISECONDS)
        self._timer.timeout.connect(self.step)
        self._timer.start()
        document.model_changed.connect(self._note_model)
        gc.disable()

    def stop(self) -> None:
        self._timer.stop()
        gc.unfreeze()
        gc.enable()

    def step(self) -> None:
        if (young := gc.get_count()[0]) > _YOUNG_OBJECTS:
            self._survivors += young - gc.collect(1)
        is_idle = self._document.jobs.is_idle
        if is_idle and self._dropped_model:
            self._dropped_model = False
            gc.unfreeze()
            self._collect_all()
        elif self._survivors > _OLD_OBJECTS * (1 if is_idle else 4):
            self._collect_all()
        if is_idle and self._has_new_model:
            self._has_new_model = False
            self._freeze()

    def _note_model(self) -> None:
        self._dropped_model |= self._has_model
        self._has_model = self._has_new_model = self._document.model is not None
        if not self._dropped_model:
            self._freeze()

    def _collect_all(self) -> None:
        gc.collect()
        self._survivors = 0

    def _freeze(self) -> None:
        """What exists now lasts as long as the model, so later collections need not walk it."""
        gc.freeze()
        self._survivors = 0
