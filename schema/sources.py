"""Lazy data: bytes of known length that are produced only when somebody reads them."""

import io
import os
import stat
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from quantscope.schema.dtypes import Array, DType
from quantscope.schema.errors import ModelError
from quantscope.schema.system import file_identity, file_reader

_SMALL_BYTES, _AHEAD_BYTES = 2**13, 2**16
_BYTE = np.dtype(np.uint8)


class Source(Protocol):
    """Immutable, and safe to read from several threads. Sources that compare equal are stored once."""

    @property
    def nbytes(self) -> int: ...

    def read(self, start: int, stop: int) -> Array:
        """Bytes `start` to `stop` as a uint8 array, which the caller must not modify."""


class OpenFile:
    """A file as it was when it was opened, for as long as a source refers to it.

    It is read, never mapped: a map kills the process when the file is truncated beneath it.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        if not stat.S_ISREG(path.stat().st_mode):  # Opening a named pipe would hang.
            raise ModelError("it is not a regular file")
        self._reader = file_reader(path)
        _, opened = self._reader(0, 0)
        self.size, self.identity = opened.st_size, file_identity(opened)
        self._ahead: tuple[int, Array] = (0, np.empty(0, _BYTE))  # where it starts, and the bytes

    def read(self, start: int, stop: int) -> Array:
        """The bytes that the file had when it was opened, or else ModelError."""
        if stop - start > _SMALL_BYTES:
            return self._read(start, stop)
        # Small tensors lie side by side, so one call to the system serves many.
        first, block = self._ahead
        if not first <= start <= stop <= first + len(block):
            first, block = self._ahead = (
                start,
                self._read(start, max(stop, min(self.size, start + _AHEAD_BYTES))),
            )
        return block[start - first : stop - first]

    def _read(self, start: int, stop: int) -> Array:
        try:
            block, status = self._reader(start, stop - start)
        except FileNotFoundError:
            block, status = b"", None
        except OSError as error:
            raise ModelError(f"Cannot read {self.path}: {error.strerror}.") from error
        if not status or len(block) < stop - start or file_identity(status) != self.identity:
            raise ModelError(f"{self.path} changed on disk after it was opened. Open it again.")
        return np.frombuffer(block, _BYTE)

    def is_still_at_path(self) -> bool:
        """Whether another process that opened `path` now would see the same bytes."""
        return self.path.exists() and file_identity(self.path.stat()) == self.identity


class FileSpan(NamedTuple):
    file: OpenFile
    offset: int
    nbytes: int

    def read(self, start: int, stop: int) -> Array:
        return self.file.read(self.offset + start, self.offset + stop)

    def within(self, start: int, stop: int) -> "FileSpan":
        """Cut to what there is, like a slice."""
        start, stop = min(start, self.nbytes), min(stop, self.nbytes)
        return FileSpan(self.file, self.offset + start, max(0, stop - start))


@dataclass(frozen=True, slots=True)
class InMemory:
    content: bytes

    @property
    def nbytes(self) -> int:
        return len(self.content)

    def read(self, start: int, stop: int) -> Array:
        return np.frombuffer(self.content, _BYTE)[start:stop]


class SourceStream(io.RawIOBase):
    """A source as a file object, for libraries that want one."""

    def __init__(self, source: Source) -> None:
        self._source, self._position = source, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        position = offset + (0, self._position, self._source.nbytes)[whence]
        if position < 0:
            raise OSError("a position lies before the start")
        self._position = position
        return position

    def read(self, count: int = -1, /) -> bytes:
        size = self._source.nbytes
        start = min(self._position, size)
        self._position = size if count < 0 else min(size, start + count)
        return self._source.read(start, self._position).tobytes()


def total_size(pieces: Iterable[Source]) -> int:
    return sum(piece.nbytes for piece in pieces)


def read_all(source: Source) -> bytes:
    return source.read(0, source.nbytes).tobytes()


def read_elements(source: Source, dtype: DType, start: int, stop: int) -> Array:
    """Stored elements `start` to `stop`, flat and unpacked to `dtype.numpy`."""
    assert dtype.numpy is not None
    raw = source.read(start * dtype.bits // 8, dtype.nbytes(stop))
    if dtype is DType.BFLOAT16:
        return (raw.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    if dtype.bits >= 8:
        return raw.view(dtype.numpy)
    # The first element is in the lowest bits. Moving each to the top and back extends its sign.
    to_top = np.arange(8 - dtype.bits, -1, -dtype.bits, dtype=np.uint8)
    unpacked: Array = (raw[:, None] << to_top).view(dtype.numpy).ravel() >> (8 - dtype.bits)
    skipped = start % len(to_top)
    return unpacked[skipped : skipped + stop - start]
