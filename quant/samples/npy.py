"""Arrays in `.npy` and `.npz` files, read a block at a time. Pickles are never loaded."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from quantscope.quant.base import text
from quantscope.quant.samples.request import DataError
from quantscope.quant.samples.shapes import Shape
from quantscope.quant.samples.storage import Archive, File, scratch_copy
from quantscope.schema.dtypes import Array

_BLOCK_BYTES = 2**18


@dataclass(frozen=True, slots=True)
class StoredArray:
    file: File
    owner: File  # the .npz, or else the file itself
    shape: Shape
    dtype: np.dtype[Any]

    @staticmethod
    def of(file: File, owner: File | None = None) -> "StoredArray":
        with _opened(file) as (_, shape, _, dtype):
            return StoredArray(file, owner or file, shape, dtype)

    def __str__(self) -> str:
        key = "" if self.owner == self.file else f'array "{text.elided(self.file.path.stem)}" of '
        return f"{key}{self.owner}"

    def refuse_objects(self) -> None:
        if self.dtype.hasobject:
            raise DataError(
                f"Cannot use {self}: it holds pickled Python objects, which are never loaded. Save numbers "
                "with np.savez(path, *samples), and text with np.save(path, texts.astype(str))."
            )

    def rows(self, axes: int = 1) -> Iterator[Array]:
        """What is left when the first `axes` count samples."""
        self.refuse_objects()
        with _opened(self.file) as (stream, shape, by_columns, dtype):
            if (shape, dtype) != (self.shape, self.dtype):
                raise DataError(f"{self.owner} changed on disk after it was opened. Add it again.")
            if by_columns and axes:  # each sample is spread over the whole array
                with scratch_copy(stream) as copy:
                    whole = np.memmap(copy, dtype, "r", shape=shape, order="F")
                    yield from (np.array(whole[index], order="C") for index in np.ndindex(shape[:axes]))
                return
            total, row_bytes = math.prod(shape[:axes]), math.prod(shape[axes:]) * dtype.itemsize
            step = max(1, _BLOCK_BYTES // max(row_bytes, 1))
            for start in range(0, total, step):
                count = min(step, total - start)
                content = stream.read(count * row_bytes)
                if len(content) < count * row_bytes:
                    raise ValueError("it is truncated")
                order: Any = "F" if by_columns else "C"
                block = np.frombuffer(content, dtype).reshape(count, *shape[axes:], order=order)
                yield from (block[row, ...] for row in range(count))

    def labels(self, axes: int = 1) -> Array | list[str] | None:
        """If that is what it holds: for each sample a whole number, a one-hot row or a word."""
        rest = [n for n in self.shape[axes:] if n != 1]
        if len(self.shape) < axes or len(rest) > 1 or self.dtype.kind not in ("biuf" if rest else "biufSU"):
            return None
        if self.dtype.kind in "SU":
            words = (row.item() for row in self.rows(axes))
            return [word if isinstance(word, str) else word.decode(errors="replace") for word in words]
        labels = []
        for row in self.rows(axes):
            if row.size == 1 and float(value := row.item()).is_integer() and abs(value) < 2**31:
                labels.append(int(value))
            elif row.size > 1 and np.count_nonzero(row) == 1 and row.max() == 1:
                labels.append(int(row.argmax()))
            else:
                return None
        return np.array(labels, np.int64)


@contextmanager
def _opened(file: File) -> Iterator[tuple[IO[bytes], Shape, bool, np.dtype[Any]]]:
    try:
        with file.open() as stream:
            is_first_version = npy.read_magic(stream) == (1, 0)
            read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
            yield stream, *read_header(stream)
    except (OSError, ValueError) as error:
        raise DataError(f"Cannot read {file}: {error}. Save it again with numpy.") from error


@contextmanager
def stored_arrays(file: File) -> Iterator[dict[str, StoredArray]]:
    """By key; an .npy holds just `arr_0`."""
    with file.open() as stream:
        head = stream.read(6)
    if head.startswith(b"\x80"):
        raise DataError(
            f"{file} is a pickle, and pickles are never loaded. Save it with np.save or np.savez."
        )
    if head == npy.MAGIC_PREFIX:
        yield {"arr_0": StoredArray.of(file)}
        return
    with Archive(file) as archive:
        yield {
            name.removesuffix(".npy"): StoredArray.of(File(file.path / name, archive, name), file)
            for name in archive.members
            if name.endswith(".npy")
        }
