"""Background work: a frozen request in, a result out, with progress and Cancel. Late answers are dropped."""

import os
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from quantscope.quant.base import text
from quantscope.quant.base.progress import Cancelled, Progress
from quantscope.schema.errors import QuantscopeError

_Result = TypeVar("_Result")
_Error = TypeVar("_Error", bound=BaseException)
_SECONDS_BETWEEN_REPORTS = 0.05
_MILLISECONDS_BETWEEN_FREEINGS = 20
_MOST_HELD_SECONDS = 3
_BEAT_MILLISECONDS, _LATE_SECONDS, _LONGEST_WAIT_SECONDS = 4, 0.012, 1.0


def failure_message(error: BaseException) -> str:
    if isinstance(error, QuantscopeError):
        return text.without_flags(str(error))
    if isinstance(error, MemoryError):
        return "There is not enough memory."
    return f"Unexpected {type(error).__name__}: {error}. QUANTSCOPE_DEBUG=1 shows where, for a bug report."


def without_trace(error: _Error) -> _Error:
    """Fit to be kept: the frames of a traceback would keep a closed model alive."""
    if os.environ.get("QUANTSCOPE_DEBUG") and not isinstance(error, QuantscopeError):
        traceback.print_exception(error)
    error.__cause__ = error.__context__ = None
    return error.with_traceback(None)


class _Pulse(QTimer):
    """Tells other threads whether the event loop keeps turning.

    Painting gives up the interpreter at thousands of Qt calls, and beside a busy thread waits at each to get
    it back. So work stands aside while the loop is late, though not for long: it may be what is awaited.
    """

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent, interval=_BEAT_MILLISECONDS)
        self._last, self._beaten = 0.0, threading.Condition()
        self.timeout.connect(self._beat)

    def set_running(self, is_running: bool) -> None:
        if not is_running:
            self.stop()
            self._last = 0.0
            self._wake_all()
        elif not self.isActive():
            self.start()
            self._last = time.perf_counter()

    def give_way(self) -> None:
        if _LATE_SECONDS < time.perf_counter() - self._last < _LONGEST_WAIT_SECONDS:
            self.await_beat()

    def await_beat(self) -> None:
        with self._beaten:
            self._beaten.wait(self._last + _LONGEST_WAIT_SECONDS - time.perf_counter())

    def _beat(self) -> None:
        self._last = time.perf_counter()
        self._wake_all()

    def _wake_all(self) -> None:
        with self._beaten:
            self._beaten.notify_all()


@dataclass(eq=False)
class _Request:
    work: Callable[[Progress], Any]
    on_done: Callable[[Any], object]
    on_failed: Callable[[Exception], object] | None
    answers_cancel: bool
    is_brief: bool
    dropped: threading.Event = field(default_factory=threading.Event)
    result: Any = None
    failure: Exception | None = None
    was_cancelled: bool = False


class Job(QObject):
    """One kind of work, of which only the latest request matters. Get one from `Jobs.add`."""

    changed = Signal()  # it began, advanced or ended
    cancelled = Signal()  # by the user
    failed = Signal(object)  # the exception, only for a request without `on_failed`
    _reported = Signal(object, str, float)
    _ended = Signal()

    def __init__(self, title: str, pulse: _Pulse, parent: QObject) -> None:
        super().__init__(parent)
        self._pulse = pulse
        self.title = self.activity = title
        self.fraction: float | None = None
        self.started = 0.0
        self._wanted: _Request | None = None
        self._running: tuple[_Request, threading.Thread] | None = None
        self._is_closed = False
        self._reported.connect(self._advance, Qt.ConnectionType.QueuedConnection)
        self._ended.connect(self._finish, Qt.ConnectionType.QueuedConnection)

    @property
    def is_running(self) -> bool:
        """Whether an answer is awaited."""
        return self._wanted is not None

    @property
    def is_idle(self) -> bool:
        """Whether even dropped work has stopped."""
        return self._running is None

    def start(
        self,
        work: Callable[[Progress], _Result],
        on_done: Callable[[_Result], object],
        on_failed: Callable[[Exception], object] | None = None,
        *,
        answers_cancel: bool = False,
        is_brief: bool = False,
        after: "Job | None" = None,
    ) -> None:
        """Replaces the request before. `work` runs on another thread, so it must read nothing that changes.

        At most one of the callbacks is called, on the interface thread, and neither after a cancel,
        unless `answers_cancel`: such work returns what it has so far, and is awaited.
        Work that `is_brief` starts at once; other work lets the window paint first.
        Work that goes on `after` a job's last keeps its place in the progress bar, and its clock.
        """
        if self._is_closed:
            return
        if self._wanted:
            self._wanted.dropped.set()
        self._wanted = _Request(work, on_done, on_failed, answers_cancel, is_brief)
        self.started, self.fraction = (after.started, after.fraction) if after else (time.monotonic(), None)
        self.activity = self.title
        self._launch()
        self.changed.emit()

    def drop(self) -> None:
        """Stops the work because its answer is no longer needed."""
        if self._wanted:
            self._wanted.dropped.set()
            self._wanted = None
            self.changed.emit()

    def cancel(self) -> None:
        """Stops the work on the user's behalf."""
        if self._wanted and self._wanted.answers_cancel:
            self._wanted.dropped.set()
            self.activity, self.fraction = "Stopping", None
            self.changed.emit()
        elif self._wanted:
            self.drop()
            self.cancelled.emit()

    def close(self) -> None:
        """Waits until the thread has tidied up, and takes no more requests."""
        self._is_closed = True
        self.drop()
        if self._running:
            self._running[1].join()
            self._running = None

    def _launch(self) -> None:
        # One thread at a time: a burst of requests costs the first and the last.
        if self._wanted and not self._running:
            thread = threading.Thread(target=self._run, args=(self._wanted,), name=f"job: {self.title}")
            self._running = self._wanted, thread
            self._pulse.set_running(True)
            thread.start()

    def _run(self, request: _Request) -> None:
        last, dropped = 0.0, request.dropped  # a Progress may be kept, and must not keep the request

        def report(activity: str, fraction: float) -> None:
            nonlocal last
            if (now := time.monotonic()) - last > _SECONDS_BETWEEN_REPORTS:
                last = now
                self._reported.emit(dropped, activity, fraction)

        def is_cancelled() -> bool:
            self._pulse.give_way()
            return dropped.is_set()

        try:
            for _ in range(0 if request.is_brief else 2):  # what asked for it is laid out and painted first
                self._pulse.await_beat()
            request.result = request.work(Progress(report, is_cancelled))
        except Cancelled:
            request.was_cancelled = True
        except Exception as error:
            request.failure = without_trace(error)
        finally:
            self._ended.emit()

    def _advance(self, dropped: threading.Event, activity: str, fraction: float) -> None:
        if self._wanted and self._wanted.dropped is dropped:
            self.activity, self.fraction = activity, fraction
            self.changed.emit()

    def _finish(self) -> None:
        if not self._running:
            return
        (request, thread), self._running = self._running, None
        thread.join()
        if request is not self._wanted:
            self._launch()
            return self.changed.emit()
        self._wanted = None
        if request.failure is not None:
            (request.on_failed or self.failed.emit)(request.failure)
        elif not request.was_cancelled:
            request.on_done(request.result)
        self.changed.emit()


class Jobs(QObject):
    """All of one window's background work."""

    changed = Signal()
    failed = Signal(object)
    closed = Signal()  # every thread has ended

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._jobs: list[Job] = []
        self._first: list[Job] = []
        self._first_are_done = threading.Event()
        self._pulse = _Pulse(self)
        self.changed.connect(self._follow_jobs)
        self._unwanted: list[object] = []
        self._freeing = QTimer(self, interval=_MILLISECONDS_BETWEEN_FREEINGS)
        self._freeing.timeout.connect(self._free_one)

    def add(self, title: str = "", *, goes_first: bool = False) -> Job:
        """A job with a `title`, such as "Comparing", shows in the status bar and can be cancelled there."""
        job = Job(title, self._pulse, self)
        job.changed.connect(self.changed)
        job.failed.connect(self.failed)
        self._jobs.append(job)
        if goes_first:
            self._first.append(job)
        return job

    def after_the_first(self, work: Callable[[Progress], _Result]) -> Callable[[Progress], _Result]:
        """The same work, held back a little while the jobs that go first fill an empty window."""

        def patient(progress: Progress) -> _Result:
            self._first_are_done.wait(_MOST_HELD_SECONDS)
            progress.check()
            return work(progress)

        return patient

    def free_later(self, *things: object) -> None:
        """Holds them, and lets go of one at a time: a large model's plan or diagram takes frames to free."""
        self._unwanted += [thing for thing in things if thing is not None]
        if not self._freeing.isActive():
            self._freeing.start()

    @property
    def shown(self) -> list[Job]:
        return [job for job in self._jobs if job.title and job.is_running]

    @property
    def is_idle(self) -> bool:
        return all(job.is_idle for job in self._jobs)

    @property
    def is_settled(self) -> bool:
        """Whether no job runs, and nothing waits to be freed."""
        return self.is_idle and not self._unwanted

    def close(self) -> None:
        for job in self._jobs:
            job.drop()
        self._pulse.set_running(False)
        for job in self._jobs:
            job.close()
        self.closed.emit()

    def _free_one(self) -> None:
        del self._unwanted[:1]
        if not self._unwanted:
            self._freeing.stop()

    def _follow_jobs(self) -> None:
        self._pulse.set_running(not self.is_idle)
        is_awaited = any(job.is_running for job in self._first)
        (self._first_are_done.clear if is_awaited else self._first_are_done.set)()
