"""SHA-256 of an open file or a part of it, worked out once however many ask.

The command line imports this before numpy, so that a model is hashed while the rest is still loading.
"""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from quantscope.schema.errors import QuantscopeError
from quantscope.schema.system import file_identity, file_reader

if TYPE_CHECKING:
    from quantscope.schema.sources import FileSpan, OpenFile, Source

_BLOCK_BYTES = 2**20
_EARLY_BLOCK_BYTES = 2**23  # Beside an import, a thread waits long for the interpreter after each block.


class _Hashing:
    """Whoever needs the digest carries on from where the last one stopped."""

    def __init__(self, size: int) -> None:
        self.size, self._state, self._done, self._lock = size, hashlib.sha256(), 0, threading.Lock()

    def advance(self, read: Callable[[int, int], bytes | memoryview], count: int) -> bool:
        """By `count` bytes. Returns whether there is more to do."""
        with self._lock:
            if self._done < self.size:
                stop = min(self.size, self._done + count)
                self._state.update(read(self._done, stop))
                self._done = stop
            return self._done < self.size

    @property
    def digest(self) -> str:
        return self._state.hexdigest()


_hashings: WeakKeyDictionary[OpenFile, dict[tuple[int, int], _Hashing]] = WeakKeyDictionary()
_head_starts: dict[object, _Hashing] = {}  # by the identity of a file that is yet to be opened


def _hashing_of(file: OpenFile, offset: int, size: int) -> _Hashing:
    own = _hashings.setdefault(file, {})
    if size == file.size and (begun := _head_starts.pop(file.identity, None)):
        return own.setdefault((offset, size), begun)
    return own.setdefault((offset, size), _Hashing(size))


def _advance(file: OpenFile, offset: int, size: int) -> bool:
    hashing = _hashing_of(file, offset, size)
    return hashing.advance(lambda start, stop: file.read(offset + start, offset + stop).data, _BLOCK_BYTES)


def _digest(file: OpenFile, offset: int, size: int, check: Callable[[], object]) -> str:
    while _advance(file, offset, size):
        check()
    return _hashing_of(file, offset, size).digest


def sha256(span: FileSpan, check: Callable[[], object] = lambda: None) -> str:
    """In hexadecimal. `check` may raise to stop the work, none of which is lost."""
    return _digest(*span, check)


def file_sha256(file: OpenFile, check: Callable[[], object] = lambda: None) -> str:
    return _digest(file, 0, file.size, check)


def pieces_sha256(pieces: Iterable[Source], check: Callable[[], object] = lambda: None) -> str:
    """Of a file that is not written."""
    state = hashlib.sha256()
    for piece in pieces:
        for start in range(0, piece.nbytes, _BLOCK_BYTES):
            check()
            state.update(piece.read(start, min(piece.nbytes, start + _BLOCK_BYTES)).data)
    return state.hexdigest()


def hashing_meanwhile(span: FileSpan | None) -> AbstractContextManager[None]:
    """Hashes on another thread for as long as the block runs."""
    return _meanwhile(lambda: _advance(*span)) if span else nullcontext()


def head_start(path: Path) -> AbstractContextManager[None]:
    """The same for a file that is opened only after the block. It counts if the file is then unchanged."""
    try:
        if not path.is_file():  # Opening a named pipe would hang.
            return nullcontext()
        reader = file_reader(path)
        opened = reader(0, 0)[1]
    except OSError:
        return nullcontext()  # Opening the model says why.

    def read(start: int, stop: int) -> bytes:
        block, status = reader(start, stop - start)
        if len(block) < stop - start or file_identity(status) != file_identity(opened):
            raise OSError("it changed")
        return block

    _head_starts.clear()
    hashing = _head_starts[file_identity(opened)] = _Hashing(opened.st_size)
    return _meanwhile(lambda: hashing.advance(read, _EARLY_BLOCK_BYTES))


@contextmanager
def _meanwhile(advance: Callable[[], bool]) -> Iterator[None]:
    is_over = threading.Event()

    def work() -> None:
        with suppress(QuantscopeError, OSError):  # Whoever needs the digest meets the same error.
            while not is_over.is_set() and advance():
                pass

    thread = threading.Thread(target=work, name="hashing")
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()
