"""Samples as the rows of a CSV file."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from quantscope.quant import text
from quantscope.quant.measure.entries import Entry
from quantscope.quant.samples.columns import (
    LABEL_HEADINGS,
    ROW_HEADINGS,
    column_names,
    headings,
    named_column,
)
from quantscope.quant.samples.delimited import Delimited, is_number, parse_number
from quantscope.quant.samples.request import DataError, Remarks
from quantscope.quant.samples.shapes import Shape, shape_of_row, with_batch_of_one
from quantscope.schema.dtypes import Array


@dataclass(frozen=True, slots=True)
class TableRows:
    file: Delimited
    skipped: int  # rows above the samples
    width: int
    columns: tuple[int, ...]  # those that hold the values
    mark: str
    shapes: tuple[Shape, ...]
    count: int

    def __iter__(self) -> Iterator[tuple[list[Array], str]]:
        ends = np.cumsum([math.prod(shape) for shape in self.shapes])[:-1]
        needed = max(self.columns) + 1
        for line, cells in islice(self.file, self.skipped, None):
            if not needed <= len(cells) <= self.width:
                raise DataError(
                    f"Line {line} of {self.file.path} has {text.counted(len(cells), 'value')}, where the "
                    f"other rows have {self.width:,}. Complete or remove it."
                )
            parts = np.split(self._numbers(line, [cells[n] for n in self.columns]), ends)
            inputs = [part.reshape(shape) for part, shape in zip(parts, self.shapes, strict=True)]
            yield inputs, f"{self.file.path.name} line {line}"

    def _numbers(self, line: int, cells: list[str]) -> Array:
        if self.mark == ".":
            try:
                return np.array(cells, np.float64)
            except ValueError:
                pass
        values = np.empty(len(cells))
        for place, cell in enumerate(cells):
            try:
                values[place] = parse_number(cell, self.mark)
            except ValueError:
                fault = "mixes decimal points and commas at" if is_number(cell) else "needs a number, not"
                found = f'"{text.elided(cell)}"' if cell else "an empty cell"
                raise DataError(
                    f"Line {line} of {self.file.path} {fault} {found}. Correct or remove it."
                ) from None
        return values


def open_table(
    path: Path, entry: Entry, label_column: str | None, remarks: Remarks
) -> tuple[TableRows, list[str] | None]:
    """The samples, and the cells of their label column if they have one."""
    file = Delimited.of(path)
    if file.delimiter == "," and _row_size(entry) == 1 and _has_one_heading(file):
        file = Delimited(path, ";")  # one column, with decimal commas
    width = file.usual_width()
    header, skipped, first = _head(file, width)
    names = headings(header) if len(header) == width else []
    label: int | None
    if label_column:
        label = named_column(path, header, width, label_column)
    else:
        label = next((names.index(name) for name in LABEL_HEADINGS if name in names), None)
    columns = [n for n in range(width) if not names or names[n] not in ROW_HEADINGS]
    # "y" is as likely an axis of a sensor, so it is a label only if there is a column too many.
    if label is not None and not label_column and names[label] == "y" and len(columns) == _row_size(entry):
        label = None
    columns = [n for n in columns if n != label]
    numeric = [n for n in columns if n < len(first) and is_number(first[n])]
    inputs = headings([port.name for port in entry.inputs])
    if _row_size(entry) == len(set(inputs)) and set(inputs) <= set(names):  # a column for each input
        columns = [names.index(name) for name in inputs]
    elif len(columns) > len(numeric) == _row_size(entry):
        others = [column_names(header, width)[n] for n in columns if n not in numeric]
        remarks.notes.append(
            f"Columns of {path.name} that hold no numbers are left out: {text.listed(others)}."
        )
        columns = numeric
    shapes = _shapes(path, entry, len(columns))
    if names and len(columns) > len(entry.inputs) and not is_number(header[columns[0]]):
        order = text.listed([header[n] for n in columns])
        remarks.notes.append(f"The model gets the columns of {path.name} in this order: {order}.")

    def body() -> Iterator[tuple[int, list[str]]]:
        return islice(file, skipped, None)

    mark = file.decimal_mark((line, [cells[n] for n in columns if n < len(cells)]) for line, cells in body())
    rows = TableRows(file, skipped, width, tuple(columns), mark, shapes, sum(1 for _ in body()))
    if label is None:
        return rows, None
    return rows, [cells[label] if label < len(cells) else "" for _, cells in body()]


def _head(file: Delimited, width: int) -> tuple[list[str], int, list[str]]:
    """The header, how many rows stand above the samples, and the first sample's cells."""
    header: list[str] = []
    for skipped, (line, cells) in enumerate(file):
        if not _is_heading(cells, width, is_first=not header):
            if header and all(map(is_number, header)) and all(cell.lstrip("-").isdecimal() for cell in cells):
                raise DataError(
                    f"The row above line {line} of {file.path} counts 0, 1, 2: is it a header or a sample? "
                    "If it is a header, remove it; if it is a sample, put a row of names above it."
                )
            return header, skipped, cells
        is_wide = len(cells) >= width - 1 and (len(cells) > 1 or width == 1)
        if is_wide and not set(headings(header)) & set(LABEL_HEADINGS):  # a row of units may follow it
            header = cells
    raise DataError(f"{file.path} has no rows of numbers. Each row should hold one sample.")


def _has_one_heading(file: Delimited) -> bool:
    return [len(cells) for _, cells in islice(file, 1)] == [1]


def _is_heading(cells: list[str], width: int, is_first: bool) -> bool:
    """A title or a header. A row of numbers with one bad cell is neither: it must not vanish."""
    numbers = [cell for cell in cells if is_number(cell)]
    if 2 * len(numbers) < len(cells) or (len(cells) < width and not is_number(cells[0]) and len(cells) <= 3):
        return True
    # pandas heads unnamed columns with their numbers.
    is_counting = numbers == [str(n) for n in range(len(numbers))]
    return is_first and is_counting and (len(numbers) >= 3 or len(numbers) < len(cells))


def _row_size(entry: Entry) -> int | None:
    shapes = [with_batch_of_one(port.shape_signature) for port in entry.inputs]
    return None if any(-1 in shape for shape in shapes) else sum(map(math.prod, shapes))


def _shapes(path: Path, entry: Entry, count: int) -> tuple[Shape, ...]:
    if len(entry.inputs) == 1 and (shape := shape_of_row(count, entry.inputs[0])) is not None:
        return (shape,)
    size = _row_size(entry)
    if count == size:  # several inputs follow one another
        return tuple(with_batch_of_one(port.shape_signature) for port in entry.inputs)
    wanted = " and ".join(port.shape_text for port in entry.inputs)
    found = (
        f"The shape does not fit: each row of {path} has {text.counted(count, 'value')}, but the model takes"
    )
    if size is None:
        raise DataError(f"{found} {wanted}. Save samples of a dynamic shape as .npy or .npz.")
    remedy = ' Head a column of classes "label" and one of row numbers "id", and remove any other.'
    raise DataError(f"{found} {size:,} ({wanted}).{remedy if count > size else ''}")
