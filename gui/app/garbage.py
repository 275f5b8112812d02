"""Frees garbage on the interface thread, in steps too short to notice.

Left to itself Python's cycle collector runs on whichever thread allocates, where destroying a Qt object can
crash, and a full collection stops every thread for most of a second while a large model is open. Nearly all
of our cycles are within graphs. Those are taken apart as they fall out of use, so one is seldom due.
"""

import gc
import sys
import time
import weakref
from collections.abc import Iterator

from PySide6.QtCore import QObject, QTimer
from PySide6.QtGui import QCursor

from quantscope.gui.app.dismantling import WatchedGraph, collect_young, old_graphs
from quantscope.gui.state.document import Document
from quantscope.schema.sources import OpenFile

_STEP_MILLISECONDS, _WORK_SECONDS = 25, 0.01
_STEPS_BETWEEN_SWEEPS, _SWEEPS_IN_A_PAUSE = 8, 8
_BLOCKS_FOR_A_PART = 25  # the allocations that a tensor or operator in use explains, card and plan included
# A full collection cannot be done in steps, so it waits for a pause unless much has piled up.
_DUE_BLOCKS, _OVERDUE_BLOCKS = 1_000_000, 5_000_000


class Collector(QObject):
    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document = document
        self._graphs: list[WatchedGraph] = []
        self._work = self._sweep_for_ever()
        self._files: list[weakref.ref[OpenFile] | None] = []  # of each model, the open one last
        self._quiet_sweeps, self._pointer = 0, QCursor.pos()
        self._timer = QTimer(self, interval=_STEP_MILLISECONDS)
        self._timer.timeout.connect(self._step)
        self._timer.start()
        document.model_changed.connect(self._note_model)
        document.jobs.changed.connect(self._note_activity)
        gc.disable()
        gc.freeze()  # the modules last for ever, so no collection need walk them
        self._lasting_blocks = sys.getallocatedblocks()

    def stop(self) -> None:
        self._timer.stop()
        self._graphs, self._work = [], iter(())
        gc.unfreeze()
        gc.enable()

    def _step(self) -> None:
        self._graphs += collect_young()
        end = time.monotonic() + _WORK_SECONDS
        while next(self._work, False) and time.monotonic() < end:
            pass

    def _sweep_for_ever(self) -> Iterator[bool]:
        """Yields whether there is more to do now."""
        while True:
            yield from [False] * _STEPS_BETWEEN_SWEEPS
            orphans = [graph.free_if_unreachable() for graph in self._graphs if graph.is_orphan]
            yield from (True for steps in orphans for _ in steps)
            self._graphs = [graph for graph in self._graphs if not graph.is_freed]
            if self._full_collection_is_due():
                self._collect_all()

    def _full_collection_is_due(self) -> bool:
        earlier, self._pointer = self._pointer, QCursor.pos()
        is_quiet = self._document.jobs.is_idle and earlier == self._pointer
        self._quiet_sweeps = self._quiet_sweeps + 1 if is_quiet else 0
        if self._quiet_sweeps > _SWEEPS_IN_A_PAUSE:
            return False  # nothing has happened since the last look
        piled_up = self._unexplained_blocks() - self._lasting_blocks
        if self._quiet_sweeps < _SWEEPS_IN_A_PAUSE:
            return piled_up > _OVERDUE_BLOCKS
        # Some other cycle may hold a closed model, and with it a file that the user has deleted.
        closed, self._files[:-1] = self._files[:-1], []
        return piled_up > _DUE_BLOCKS or any(file and file() for file in closed)

    def _unexplained_blocks(self) -> int:
        parts = sum(graph.size for graph in self._graphs if not graph.is_orphan)
        return sys.getallocatedblocks() - _BLOCKS_FOR_A_PART * parts

    def _collect_all(self) -> None:
        self._graphs = []
        gc.collect()
        self._graphs = old_graphs()
        self._lasting_blocks = max(self._lasting_blocks, self._unexplained_blocks())

    def _note_activity(self) -> None:
        self._quiet_sweeps = 0

    def _note_model(self) -> None:
        model = self._document.model
        self._files.append(weakref.ref(model.file) if model and model.file else None)
