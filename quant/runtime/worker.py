"""The child process in which LiteRT runs, since a bad model can crash or hang whoever runs it."""

import os
import pickle
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from itertools import islice
from typing import Any, Self, TypeVar

from quantscope.quant.base import text
from quantscope.quant.base.progress import SILENT, Progress
from quantscope.quant.base.scratch import writing_scratch
from quantscope.schema import system
from quantscope.schema.errors import QuantscopeError

_Result = TypeVar("_Result")
_POLL_SECONDS = 0.05
_TICK_SECONDS = 0.05
_PATIENCE = 15  # times the step limit, for work that must end in its time
_LOG_TAIL_BYTES = 4096
_PART_BYTES = 2**20
# Idle BLAS threads spin, and starve the other children and the parent.
_VARIABLES = {"OPENBLAS_NUM_THREADS": "1", "PYTHONIOENCODING": "utf-8"}
_spares: ContextVar["list[_Child] | None"] = ContextVar("spares", default=None)


class RuntimeFailure(QuantscopeError):
    """LiteRT refused a model, crashed on it, or did not finish."""


class RuntimeTimeout(RuntimeFailure):
    """One step took longer than its limit."""


class ChildLost(QuantscopeError):
    """The child could not start, or was killed from outside. That says nothing about any model."""


class Worker:
    """One child, which lives across calls. One thread at a time may use it, and may replace `progress`."""

    def __init__(self, progress: Progress = SILENT, step_seconds: float = 120.0) -> None:
        self.progress = progress
        self.step_seconds = step_seconds
        self._child: _Child | None = None

    def __enter__(self) -> Self:
        self._child = self._child or _start_child()
        return self

    def __exit__(self, *_exception: object) -> None:
        # A call that was cut short has already closed its child.
        if self._child and (spares := _spares.get()) is not None:
            spares.append(self._child)
            self._child = None
        self.close()

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            child.stop()

    def call(self, function: Callable[..., _Result], *args: Any, seconds: float | None = None) -> _Result:
        """Runs a module-level function in the child. `seconds` limits a step that may loop for ever.

        Other work is only slow, however long it takes. Its far longer limit is there in case LiteRT hangs.
        """
        self.progress.check()
        if self._child is None or self._child.process.poll() is not None:
            self.close()
            self._child = _start_child()
        try:
            kind, value = self._child.ask((function, args), self.progress, self._limit(seconds))
        except RuntimeTimeout as error:
            self.close()
            cause = "is too slow for this machine" if seconds is None else "may loop for ever"
            raise RuntimeTimeout(f"{error}; the model {cause}") from None
        except BaseException:
            self.close()
            raise
        if kind == "error":
            raise value
        result: _Result = value
        return result

    def _limit(self, seconds: float | None) -> float:
        return _PATIENCE * self.step_seconds if seconds is None else min(seconds, self.step_seconds)


@contextmanager
def sharing_children(ready: int = 0) -> Iterator[None]:
    """In this block, a worker that is done hands its child on. Starting one can cost more than its work.

    `ready` children start at once, and load LiteRT while the caller does something else.
    """
    with ExitStack() as stack:
        if (spares := _spares.get()) is None:
            stack.callback(_stop_all, spares := [])
            stack.callback(_spares.reset, _spares.set(spares))
        with suppress(OSError):  # Whoever needs one will try again, and say what is wrong.
            while len(spares) < ready:
                spares.insert(0, _Child())
        yield


def _stop_all(children: list["_Child"]) -> None:
    for child in children:
        child.stop()


def _start_child() -> "_Child":
    spares = _spares.get() or []
    with suppress(IndexError):  # Another thread may take the last one.
        while (child := spares.pop()).process.poll() is not None:
            child.stop()
        return child
    try:
        return _Child()
    except OSError as error:
        raise ChildLost(f"LiteRT's process cannot start: {error.strerror}.") from error


class _Child:
    def __init__(self) -> None:
        self._started = False
        self._log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self.process, self._pipe = system.start_child("quantscope.quant.runtime.child", self._log, _VARIABLES)

    def ask(self, request: object, progress: Progress, seconds: float) -> tuple[str, Any]:
        try:
            if not self._started:  # importing LiteRT on a cold disk is not the model's fault
                try:
                    self._receive(progress, max(seconds, 120))
                except RuntimeTimeout as error:
                    raise ChildLost("LiteRT's process did not start in time.") from error
                self._started = True
            self._log.seek(0)  # The child writes at the same position.
            self._log.truncate()
            self._pipe.send(request)
            parts: dict[object, object] = {}
            while (message := self._receive(progress, seconds))[0] in ("tick", "part"):
                if message[0] == "part":
                    parts |= message[1]
                elif message[1]:
                    progress.report(*message[1])
            return ("result", parts) if message[0] == "last part" else message
        except (EOFError, ConnectionError) as error:
            cause = self._cause_of_death()
            if not self._started:
                raise ChildLost(f"LiteRT cannot start. {cause}.") from error
            if system.was_killed(self.process.returncode or 0):
                raise ChildLost(f"{cause}.") from error
            raise RuntimeFailure(cause) from error

    def _receive(self, progress: Progress, seconds: float) -> tuple[str, Any]:
        # Polls are counted, not the clock, so that time spent suspended (Ctrl-Z, a closed lid) is free.
        for _ in range(round(seconds / _POLL_SECONDS) + 2):
            progress.check()
            if self._pipe.poll(_POLL_SECONDS):
                message: tuple[str, Any] = self._pipe.recv()
                return message
        raise RuntimeTimeout(f"LiteRT did not finish a step in {text.number(seconds)} s")

    def _cause_of_death(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(5)
        how = system.describe_exit(self.process.returncode or 0)
        self._log.seek(max(0, os.fstat(self._log.fileno()).st_size - _LOG_TAIL_BYTES))
        lines = self._log.read().decode(errors="replace").splitlines()
        said = [line.strip() for line in lines if line.strip() and not line.startswith("INFO:")]
        return f"LiteRT's process died ({how})" + (f": {text.elided(said[-1], 300)}" if said else "")

    def stop(self) -> None:
        with self.process, self._log, self._pipe:
            self.process.kill()


class _Ticker:
    """The child's line to its parent."""

    pipe: "system.Pipe | None" = None
    sending = threading.Lock()
    sent_at = 0.0
    report: tuple[str, float] | None = None


def tick(activity: str | None = None, fraction: float | None = None) -> None:
    """In the child: restarts the time limit, and reports progress if told an activity. Cheap to call."""
    if activity is not None:
        _Ticker.report = (activity, fraction or 0.0)
    if _Ticker.pipe and (now := time.monotonic()) - _Ticker.sent_at > _TICK_SECONDS:
        with _Ticker.sending:
            _Ticker.pipe.send(("tick", _Ticker.report))
            _Ticker.sent_at, _Ticker.report = now, None


def _send_result(pipe: "system.Pipe", result: object) -> None:
    """A dict goes in parts: unpickling a whole calibration would freeze the window, and double its memory."""
    if type(result) is not dict:
        return pipe.send(("result", result))
    items, count = iter(result.items()), 1
    while part := dict(islice(items, count)):
        pipe.send_bytes(message := pickle.dumps(("part", part)))
        count = max(1, min(2 * count, count * _PART_BYTES // len(message)))
    pipe.send(("last part", None))


def serve(pipe: "system.Pipe") -> None:
    """The child's side: answers calls until the parent hangs up."""
    _Ticker.pipe = pipe
    pipe.send(("ready", None))
    while True:
        function, args = pipe.recv()
        _Ticker.sent_at, _Ticker.report = 0.0, None
        try:
            with writing_scratch():  # the child writes no other files
                _send_result(pipe, function(*args))
        except QuantscopeError as error:
            pipe.send(("error", error))
        except MemoryError:
            pipe.send(("error", RuntimeFailure("there is not enough memory to run the model")))
        except Exception as error:
            import traceback

            failure = QuantscopeError(f"Measuring failed unexpectedly: {type(error).__name__}: {error}")
            failure.add_note(traceback.format_exc())
            pipe.send(("error", failure))
