"""Threads that each wait for a child, so that several cores run the model."""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from contextvars import copy_context
from typing import Self, TypeVar

from quantscope.quant.base.progress import Progress
from quantscope.quant.runtime.worker import sharing_children

_Result = TypeVar("_Result")
_MOST_CHILDREN, _SHARED_BYTES = 4, 2**29


class Threads:
    """A context manager. Leaving it cancels the work that is still under way."""

    def __init__(self, model_bytes: int, progress: Progress) -> None:
        # Each child holds the model twice, as the file and as XNNPACK packs it.
        self.count = max(1, min(_MOST_CHILDREN, os.cpu_count() or 1, _SHARED_BYTES // model_bytes))
        self._quiet = Progress(is_cancelled=lambda: self._is_closing or progress.is_cancelled())
        self._is_closing = False
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self._stack.enter_context(sharing_children(ready=min(self.count, 2)))
        self._pool = self._stack.enter_context(ThreadPoolExecutor(self.count))
        return self

    def __exit__(self, *_exception: object) -> None:
        self._is_closing = True
        self._stack.close()

    def start(self, work: Callable[[Progress], _Result]) -> Future[_Result]:
        """Its workers share the caller's children."""
        return self._pool.submit(copy_context().run, work, self._quiet)
