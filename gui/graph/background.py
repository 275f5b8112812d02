"""Runs one piece of work at a time off the interface thread."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from quantscope.quant.progress import Progress
from quantscope.schema.errors import QuantscopeError


class Task(QObject):
    finished = Signal(object)
    failed = Signal(str)
    progressed = Signal(str, float)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._stop = threading.Event()
        self._future: Future[Any] = Future()
        self._reports: list[tuple[str, float]] = []
        self._timer = QTimer(self, interval=5)
        self._timer.timeout.connect(self._poll)

    @property
    def is_running(self) -> bool:
        return self._timer.isActive()

    def start(self, work: Callable[[Progress], Any]) -> None:
        self.cancel()
        stop, future, reports = self._stop, self._future, self._reports

        def run() -> None:
            try:
                future.set_result(work(Progress(lambda *report: reports.append(report), stop.is_set)))
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        self._timer.start()

    def cancel(self) -> None:
        self._timer.stop()
        self._stop.set()
        self._stop, self._future, self._reports = threading.Event(), Future(), []

    def _poll(self) -> None:
        future = self._future
        if future.done():
            self.cancel()
            try:
                self.finished.emit(future.result())
            except QuantscopeError as error:
                self.failed.emit(str(error))
        elif self._reports:
            self.progressed.emit(*self._reports[-1])
