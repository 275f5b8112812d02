"""Samples as the rows of a CSV file."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from quantscope.quant.analysis.entries import Entry
from quantscope.quant.base import text
from quantscope.quant.samples.columns import (
    LABEL_HEADINGS,
    ROW_HEADINGS,
    column_names,
    headings,
    named_column,
)
from quantscope.quant.samples.delimited import Delimited, is_number, parse_number
from quantscope.quant.samples.heading_rows import read_head, refuse_summary
from quantscope.quant.samples.readers.joining import each_file
from quantscope.quant.samples.readers.reader import Opened, Reader, Source
from quantscope.quant.samples.readers.strings import takes_strings
from quantscope.quant.samples.request import DataError
from quantscope.quant.samples.shapes import Shape, shape_of_row, with_batch_of_one
from quantscope.schema.dtypes import Array


@dataclass(frozen=True, slots=True)
class TableRows:
    file: Delimited
    name: str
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
            yield inputs, f"{self.name} line {line}"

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


def _open(source: Source) -> Opened:
    path, entry, remarks = source.file.path, source.entry, source.remarks
    file, size = Delimited.of(source.file), _row_size(entry)
    if file.delimiter == "," and size == 1 and _has_one_heading(file):
        file = Delimited(source.file, ";")  # one column, with decimal commas
    file = file.with_odd_header()
    width = file.usual_width()
    header, skipped, first_rows = read_head(file, width, size)
    # The last columns may be empty in most rows. But between spaces, a longer row of words is a title.
    full_width = width if file.delimiter == " " else max(width, len(header))
    names = headings(header) if len(header) == full_width else []
    columns = [n for n in range(width) if not names or names[n] not in ROW_HEADINGS]
    numeric = [n for n in columns if _holds_numbers(first_rows, n)]
    label: int | None
    if source.label_column:
        label = named_column(path, header, full_width, source.label_column)
    else:
        # "y" is as likely an axis of a sensor.
        is_axis = ("x" in names and size != 1) or (
            len(numeric) == size and any(names[n : n + 1] == ["y"] for n in numeric)
        )
        found = (name for name in LABEL_HEADINGS if name in names and not (name == "y" and is_axis))
        label = next(map(names.index, found), None)
    columns, numeric = ([n for n in places if n != label] for places in (columns, numeric))
    inputs = headings([port.name for port in entry.inputs])
    if size == len(set(inputs)) and set(inputs) <= set(names):  # a column for each input
        columns = [names.index(name) for name in inputs]
    elif len(columns) > len(numeric) == size:
        others = [column_names(header, width)[n] for n in columns if n not in numeric]
        remarks.notes.append(
            f"Columns of {path.name} that hold no numbers are left out: {text.listed(others)}."
        )
        columns = numeric
    columns = _without_states(columns, size, source)
    shapes = _shapes(path, entry, len(columns))
    if names and len(columns) > len(entry.inputs) and not is_number(header[columns[0]]):
        order = text.listed([header[n] for n in columns])
        remarks.notes.append(f"The model gets the columns of {path.name} in this order: {order}.")

    def body() -> Iterator[tuple[int, list[str]]]:
        return islice(file, skipped, None)

    mark = file.decimal_mark((line, [cells[n] for n in columns if n < len(cells)]) for line, cells in body())
    ((count, (line, last)),) = deque(enumerate(body(), 1), maxlen=1)
    if label != 0:
        refuse_summary(file, first_rows[0], line, last)
    rows = TableRows(file, source.names[0], skipped, full_width, tuple(columns), mark, shapes, count)
    return Opened(rows, None if label is None else ["".join(cells[label : label + 1]) for _, cells in body()])


def _without_states(columns: list[int], size: int | None, source: Source) -> list[int]:
    """Rows may hold every input, the states too."""
    states = {place: math.prod(port.shape) for place, port in sorted(source.states.items())}
    if size is None or len(columns) != size + sum(states.values()):
        return columns
    sizes = [math.prod(with_batch_of_one(port.shape_signature)) for port in source.entry.inputs]
    for place, count in states.items():
        sizes.insert(place, count)
        source.note_ignored(source.states[place])
    owners = np.repeat(range(len(sizes)), sizes).tolist()
    return [column for column, owner in zip(columns, owners, strict=True) if owner not in states]


def _holds_numbers(rows: list[list[str]], column: int) -> bool:
    """Judged by most rows: a column of numbers may have a gap, and one of codes a number."""
    return 2 * sum(column < len(row) and is_number(row[column]) for row in rows) >= len(rows)


def _has_one_heading(file: Delimited) -> bool:
    return [len(cells) for _, cells in islice(file, 1)] == [1]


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


READER = Reader((".csv", ".tsv"), partial(each_file, _open), lambda entry: not takes_strings(entry))
TEXT_READER = READER._replace(suffixes=(".txt",))
