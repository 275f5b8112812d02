"""Lazy data: bytes of known length that are produced only when somebody reads them."""

import os
import stat
import weakref
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from quantscope.schema.dtypes import Array, DType
from quantscope.schema.errors import ModelError


class Source(Protocol):
    """Immutable, and safe to read from several threads. Sources that compare equal are stored once."""

    @property
    def nbytes(self) -> int: ...

    def read(self, start: int, stop: int) -> Array:
        """Bytes `start` to `stop` as a uint8 array, which the caller must not modify."""


class OpenFile:
    """A file that stays open for as long as a source refers to it.

    It is read, never mapped: a map kills the process when the file is truncated beneath it.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        # Without O_NONBLOCK, opening a named pipe would hang before we could refuse it.
        self.descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        weakref.finalize(self, os.close, self.descriptor)
        self._opened = os.fstat(self.descriptor)
        if not stat.S_ISREG(self._opened.st_mode):
            raise ModelError("it is not a regular file")
        self.size = self._opened.st_size

    def read(self, start: int, stop: int) -> Array:
        block = np.empty(stop - start, np.uint8)
        done = 0
        while done < len(block) and (count := os.preadv(self.descriptor, [block[done:].data], start + done)):
            done += count
        if done < len(block) or not self._is_as_opened(os.fstat(self.descriptor)):
            raise ModelError(f"{self.path} changed on disk after it was opened. Open it again.")
        return block

    def is_still_at_path(self) -> bool:
        """Whether another process that opened `path` now would see the same bytes."""
        return self.path.exists() and self._is_as_opened(self.path.stat())

    def _is_as_opened(self, now: os.stat_result) -> bool:
        then = self._opened
        return (now.st_ino, now.st_size, now.st_mtime_ns) == (then.st_ino, then.st_size, then.st_mtime_ns)


@dataclass(frozen=True, slots=True)
class FileSpan:
    file: OpenFile
    offset: int
    nbytes: int

    def read(self, start: int, stop: int) -> Array:
        return self.file.read(self.offset + start, self.offset + stop)


@dataclass(frozen=True, slots=True)
class InMemory:
    content: bytes

    @property
    def nbytes(self) -> int:
        return len(self.content)

    def read(self, start: int, stop: int) -> Array:
        return np.frombuffer(self.content, np.uint8)[start:stop]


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
