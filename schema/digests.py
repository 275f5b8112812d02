"""SHA-256 of an open file or a part of it, worked out once however many ask."""

import hashlib
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from weakref import WeakKeyDictionary

from quantscope.schema.errors import QuantscopeError
from quantscope.schema.sources import FileSpan, OpenFile, Source

_BLOCK_BYTES = 2**20


class _Hashing:
    """Whoever needs the digest carries on from where the last one stopped."""

    def __init__(self) -> None:
        self._state, self._done, self._lock = hashlib.sha256(), 0, threading.Lock()

    def advance(self, span: FileSpan) -> bool:
        """By one block. Returns whether there is more to do."""
        with self._lock:
            if self._done < span.nbytes:
                stop = min(span.nbytes, self._done + _BLOCK_BYTES)
                self._state.update(span.read(self._done, stop).data)
                self._done = stop
            return self._done < span.nbytes

    @property
    def digest(self) -> str:
        return self._state.hexdigest()


_hashings: WeakKeyDictionary[OpenFile, dict[tuple[int, int], _Hashing]] = WeakKeyDictionary()


def _hashing_of(span: FileSpan) -> _Hashing:
    return _hashings.setdefault(span.file, {}).setdefault((span.offset, span.nbytes), _Hashing())


def sha256(span: FileSpan, check: Callable[[], object] = lambda: None) -> str:
    """In hexadecimal. `check` may raise to stop the work, none of which is lost."""
    hashing = _hashing_of(span)
    while hashing.advance(span):
        check()
    return hashing.digest


def file_sha256(file: OpenFile, check: Callable[[], object] = lambda: None) -> str:
    return sha256(FileSpan(file, 0, file.size), check)


def pieces_sha256(pieces: Iterable[Source], check: Callable[[], object] = lambda: None) -> str:
    """Of a file that is not written."""
    state = hashlib.sha256()
    for piece in pieces:
        for start in range(0, piece.nbytes, _BLOCK_BYTES):
            check()
            state.update(piece.read(start, min(piece.nbytes, start + _BLOCK_BYTES)).data)
    return state.hexdigest()


@contextmanager
def hashing_meanwhile(span: FileSpan | None) -> Iterator[None]:
    """Hashes on another thread for as long as the block runs."""
    is_over = threading.Event()

    def work() -> None:
        with suppress(QuantscopeError, OSError):  # Whoever needs the digest meets the same error.
            while span and not is_over.is_set() and _hashing_of(span).advance(span):
                pass

    thread = threading.Thread(target=work, name="hashing")
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()
