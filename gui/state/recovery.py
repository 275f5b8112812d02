"""Keeps a copy of unsaved work beside the settings, so that a crash loses only its last second."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QLockFile, QObject, QTimer

from quantscope.gui.state.document import Document
from quantscope.gui.state.project import stamp_of
from quantscope.quant.base.progress import Progress
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.identify import PROJECT_SUFFIX

if TYPE_CHECKING:
    from quantscope.quant.project.project import Project

_DELAY_MS = 1000


class Copy:
    """One window's file. While that window runs, a lock keeps others from offering it."""

    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, QLockFile(str(path.with_suffix(".lock")))
        self._lock.setStaleLockTime(0)  # Only the end of its process frees a lock.

    def claim(self) -> bool:
        return self._lock.isLocked() or self._lock.tryLock(0)

    def release(self) -> None:
        self._lock.unlock()

    def delete(self) -> None:
        with suppress(OSError):
            self.path.unlink(missing_ok=True)
        self.release()


class Recovery(QObject):
    """Without a folder nothing is kept."""

    def __init__(self, document: Document, folder: Path | None) -> None:
        super().__init__(document)
        self._document, self._job = document, document.jobs.add()
        self._folder = folder and folder / "recovery"
        self._own = Copy(self._folder / f"{os.urandom(8).hex()}{PROJECT_SUFFIX}") if self._folder else None
        self._adopted: list[Copy] = []  # They go once this window's own copy holds their work.
        self._is_written = False
        self.waiting = QTimer(self, singleShot=True, interval=_DELAY_MS)
        self.waiting.timeout.connect(self._update)
        document.project.changed.connect(self._follow)
        document.jobs.closed.connect(self._stop)

    def orphans(self) -> list[Copy]:
        """Those of windows that ended without closing, the latest first. Release or delete each."""
        paths = self._folder.glob(f"*{PROJECT_SUFFIX}") if self._folder else ()
        copies = map(Copy, sorted(paths, key=lambda path: (stamp_of(path) or (0, 0))[1], reverse=True))
        return [copy for copy in copies if copy.claim()]

    def adopt(self, copy: Copy) -> None:
        self._adopted.append(copy)
        self._update()

    def discard(self) -> None:
        """Once the jobs have ended, and the user has saved the work or let it go."""
        _delete([*self._adopted, *filter(None, [self._own])])

    def _follow(self) -> None:
        if not self.waiting.isActive() and (self._is_written or self._document.project.is_modified):
            self.waiting.start()

    def _update(self) -> None:
        if not (own := self._own):
            return
        project, adopted = self._document.project, list(self._adopted)
        self._is_written = project.is_modified
        if self._is_written:
            self._job.start(partial(_write, project.snapshot(), project.path, own, adopted), _ignore)
        else:
            self._job.start(lambda _progress: _delete([own, *adopted]), _ignore)

    def _stop(self) -> None:
        self.waiting.stop()
        for copy in filter(None, [self._own, *self._adopted]):
            copy.release()


def _write(
    snapshot: Callable[[Progress], Project],
    home: Path | None,
    own: Copy,
    adopted: list[Copy],
    progress: Progress,
) -> None:
    from quantscope.quant.project.file import write_project  # kept out of the launch

    with suppress(OSError, QuantscopeError):  # A read-only home must not stop the work.
        project = replace(snapshot(progress), recovery_of=home)
        own.path.parent.mkdir(parents=True, exist_ok=True)
        own.claim()
        write_project(project, own.path)
        _delete(adopted)


def _delete(copies: list[Copy]) -> None:
    for copy in copies:
        copy.delete()


def _ignore(_nothing: None) -> None:
    pass
