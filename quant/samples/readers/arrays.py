"""Samples in `.npy` and `.npz` files, read a block at a time. Pickles are never loaded."""

import math
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from quantscope.quant.analysis.entries import Entry, Port, shape_text
from quantscope.quant.base import text
from quantscope.quant.samples.readers.reader import Opened, Reader, Source
from quantscope.quant.samples.request import DataError, Remarks
from quantscope.quant.samples.shapes import Fit, fit_shape
from quantscope.schema.dtypes import Array, DType

_BLOCK_BYTES = 2**18
_LABEL_KEYS = ("y", "labels")
_READ_ERRORS = (OSError, ValueError, EOFError, KeyError, RuntimeError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True, slots=True)
class StoredArray:
    path: Path
    member: str | None = None  # in an .npz

    def __str__(self) -> str:
        key = f'array "{text.elided(self.member.removesuffix(".npy"))}" of ' if self.member else ""
        return f"{key}{self.path}"

    @contextmanager
    def _opened(self) -> Iterator[tuple[IO[bytes], tuple[int, ...], bool, np.dtype[Any]]]:
        try:
            with ExitStack() as stack:
                stream: IO[bytes] = stack.enter_context(self.path.open("rb"))
                if self.member:
                    archive = stack.enter_context(zipfile.ZipFile(stream))
                    stream = stack.enter_context(archive.open(self.member))
                is_first_version = npy.read_magic(stream) == (1, 0)
                read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
                shape, by_columns, dtype = read_header(stream)
                if dtype.hasobject:
                    raise DataError(
                        f"Cannot use {self}: it holds pickled Python objects, which are never loaded. "
                        "Save arrays of numbers, as np.savez(path, x=np.stack(samples)) does."
                    )
                yield stream, shape, by_columns, dtype
        except _READ_ERRORS as error:
            raise DataError(f"Cannot read {self}: {error}. Save it again with numpy.") from error

    def header(self) -> tuple[tuple[int, ...], np.dtype[Any]]:
        with self._opened() as (_, shape, _, dtype):
            return shape, dtype

    def rows(self) -> Iterator[Array]:
        with self._opened() as (stream, shape, by_columns, dtype):
            if by_columns:  # each sample is spread over the whole array
                with tempfile.TemporaryFile() as copy:
                    shutil.copyfileobj(stream, copy)
                    copy.flush()
                    whole = np.memmap(copy, dtype, "r", shape=shape, order="F")
                    yield from (np.array(row, order="C") for row in whole)
                return
            row_bytes = math.prod(shape[1:]) * dtype.itemsize
            step = max(1, _BLOCK_BYTES // max(row_bytes, 1))
            for start in range(0, shape[0], step):
                count = min(step, shape[0] - start)
                content = stream.read(count * row_bytes)
                if len(content) < count * row_bytes:
                    raise EOFError("it is truncated")
                block = np.frombuffer(content, dtype).reshape(count, *shape[1:])
                yield from (block[row, ...] for row in range(count))

    def classes(self) -> Array | None:
        """Class indices, if that is what it holds: one whole number a sample, or one-hot rows."""
        shape, dtype = self.header()
        if not shape or dtype.kind not in "biuf" or sum(n > 1 for n in shape[1:]) > 1:
            return None
        labels = np.empty(shape[0], np.int64)
        for position, row in enumerate(self.rows()):
            if row.size == 1 and float(value := row.item()).is_integer() and abs(value) < 2**31:
                labels[position] = value
            elif row.size > 1 and np.count_nonzero(row) == 1 and row.max() == 1:
                labels[position] = row.argmax()
            else:
                return None
        return labels


@dataclass(frozen=True, slots=True)
class ArrayRows:
    arrays: tuple[StoredArray, ...]  # one for each input
    fits: tuple[Fit, ...]
    count: int

    def __iter__(self) -> Iterator[tuple[list[Array], str]]:
        name = self.arrays[0].path.name
        for position, rows in enumerate(zip(*(array.rows() for array in self.arrays), strict=False)):
            yield [fit.apply(row) for fit, row in zip(self.fits, rows, strict=True)], f"{name}[{position}]"


def stored_arrays(path: Path) -> dict[str, StoredArray]:
    """By key; an .npy holds just `arr_0`."""
    with path.open("rb") as stream:
        head = stream.read(6)
    if head == npy.MAGIC_PREFIX:
        return {"arr_0": StoredArray(path)}
    if head.startswith(b"\x80"):
        raise DataError(
            f"{path} is a pickle, and pickles are never loaded. Save it with np.save or np.savez."
        )
    try:
        with zipfile.ZipFile(path) as archive:
            members = [name for name in archive.namelist() if name.endswith(".npy")]
    except _READ_ERRORS as error:
        raise DataError(f"{path} is not a whole .npy or .npz file. Save or copy it again.") from error
    return {name.removesuffix(".npy"): StoredArray(path, name) for name in members}


def _open(source: Source) -> Opened:
    path, entry, remarks = source.folder / source.names[0], source.entry, source.remarks
    stored = stored_arrays(path)
    arrays = tuple(_array_for(path, stored, entry, place) for place in range(len(entry.inputs)))
    fits = tuple(_fit(array, port, remarks) for array, port in zip(arrays, entry.inputs, strict=True))
    count, *others = (array.header()[0][0] for array in arrays)
    for array, other in zip(arrays[1:], others, strict=True):
        if other != count:
            raise DataError(
                f"The first axis counts samples: {arrays[0]} has {count:,}, but {array} {other:,}."
            )
    labels = None
    names: tuple[str, ...] = ()
    if given := next(
        (stored[key] for key in _LABEL_KEYS if key in stored and stored[key] not in arrays), None
    ):
        labels = given.classes()
        if labels is None:
            remarks.warnings.append(f"No accuracy is measured: {given} does not hold class indices.")
        elif len(labels) != count:
            raise DataError(f"There are {count:,} samples, but {len(labels):,} labels in {given}.")
        names = _class_names(stored.get("classes"))
    return Opened(ArrayRows(arrays, fits, count), labels, names)


def _class_names(array: StoredArray | None) -> tuple[str, ...]:
    try:
        shape, dtype = array.header() if array else ((), None)
        return (
            tuple(map(str, array.rows())) if array and dtype and dtype.kind == "U" and len(shape) == 1 else ()
        )
    except DataError:  # they are only for show
        return ()


def _array_for(path: Path, stored: dict[str, StoredArray], entry: Entry, place: int) -> StoredArray:
    port = entry.inputs[place]
    # A name that several inputs share identifies none of them.
    others = {name for other in entry.inputs if other is not port for name in (other.name, other.tensor_name)}
    keys = [name for name in (port.name, port.tensor_name) if name not in others] + [f"arr_{place}"]
    if len(entry.inputs) == 1:
        keys.append("x")
    if found := next((stored[key] for key in keys if key in stored), None):
        return found
    wanted = text.listed([other.name for other in entry.inputs], 10)
    if any(array.member is None for array in stored.values()):
        raise DataError(f"{path} holds one array, but the model takes {wanted}. Put them in one .npz.")
    choices = " or ".join(text.elided(key) for key in dict.fromkeys(keys) if key)
    raise DataError(
        f'{path} has no array for input "{text.elided(port.name)}"; it holds '
        f"{text.listed(list(stored), 10) or 'nothing'}. Name the array {choices}."
    )


def _fit(array: StoredArray, port: Port, remarks: Remarks) -> Fit:
    shape, dtype = array.header()
    name = f'input "{text.elided(port.name)}"'
    kinds = "SU" if port.dtype is DType.STRING else "biufc" if "COMPLEX" in port.dtype.name else "biuf"
    if dtype.kind not in kinds:
        raise DataError(f"Cannot use {array}: it holds {dtype} values, but {name} takes {port.dtype.label}.")
    fit = fit_shape(shape[1:], port) if shape else None
    if fit is None:
        hint = " For a single sample, add that axis with x[None]." if fit_shape(shape, port) else ""
        raise DataError(
            f"The shape does not fit: {name} takes {port.shape_text}, but {array} is {shape_text(shape)}, so "
            f"each sample is {shape_text(shape[1:])}. The first axis counts samples.{hint}"
        )
    if fit.moved:
        order = "first" if fit.moved[0] == -3 else "last"
        remarks.notes.append(f"{array.path.name} has its channels {order}; they are moved to fit {name}.")
    if port.scale and dtype == port.dtype.numpy and (port.scale, port.zero_point) != (1, 0):
        remarks.notes.append(
            f"The {dtype} values in {array.path.name} count as real values. If they are already quantized "
            f"for {name}, give a mean of {port.zero_point} and a std of {1 / port.scale:.7g} (--mean, --std)."
        )
    return fit


READER = Reader((".npy", ".npz"), _open)
