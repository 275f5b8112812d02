"""Samples for a model that takes strings: the lines of a text file, or the columns of a CSV file."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from quantscope.quant.analysis.entries import Entry, Port
from quantscope.quant.base import text
from quantscope.quant.samples.columns import (
    LABEL_HEADINGS,
    ROW_HEADINGS,
    column_names,
    headings,
    named_column,
)
from quantscope.quant.samples.delimited import Delimited, parse_number, text_lines
from quantscope.quant.samples.heading_rows import refuse_summary
from quantscope.quant.samples.readers.joining import each_file
from quantscope.quant.samples.readers.reader import Opened, Reader, Row, Source
from quantscope.quant.samples.request import DataError
from quantscope.quant.samples.shapes import shape_of_row, with_batch_of_one
from quantscope.quant.samples.storage import File
from quantscope.schema.dtypes import Array, DType

TEXT_HEADINGS = ("text", "sentence", "review", "message", "comment", "content", "query")
_DELIMITERS = ("\t", ",", ";", "|")
_ROWS_ABOVE_HEADER = 8


@dataclass(frozen=True, slots=True)
class StringRows:
    file: File
    name: str
    ports: tuple[Port, ...]
    delimiter: str | None  # None takes each line whole
    skipped: int = 0  # rows above the samples
    width: int = 1
    columns: tuple[tuple[int, ...], ...] = ((0,),)  # for each input

    @property
    def count(self) -> int:
        return sum(1 for _ in self.cells())

    def cells(self) -> Iterator[tuple[int, list[str]]]:
        return ((line, cells) for line, cells in self.all_cells() if not self.is_blank(cells))

    def is_blank(self, cells: list[str]) -> bool:
        return not any(cells[n] for own in self.columns for n in own)

    def all_cells(self) -> Iterator[tuple[int, list[str]]]:
        if self.delimiter is None:
            yield from (
                (n, [line.strip()]) for n, line in enumerate(text_lines(self.file), 1) if line.strip()
            )
            return
        for line, cells in islice(Delimited(self.file, self.delimiter), self.skipped, None):
            if len(cells) > self.width:
                raise DataError(
                    f"Line {line} of {self.file} has {len(cells):,} cells, not {self.width:,}. "
                    f"Put text that holds {self.delimiter!r} in double quotes."
                )
            yield line, cells + [""] * (self.width - len(cells))

    def __iter__(self) -> Iterator[Row]:
        for line, cells in self.cells():
            pairs = zip(self.ports, self.columns, strict=True)
            inputs = [self._values(port, [cells[n] for n in own], line) for port, own in pairs]
            yield inputs, f"{self.name} line {line}"

    def _values(self, port: Port, cells: list[str], line: int) -> Array:
        size = _size(port)
        if port.dtype is not DType.STRING:
            try:
                return np.full(shape_of_row(1, port) or (), parse_number(cells[0], "."))
            except ValueError:
                raise DataError(
                    f'Line {line} of {self.file} needs a number, not "{text.elided(cells[0])}".'
                ) from None
        if len(cells) == 1 and size != 1:
            words = cells[0].split() or [""]
            cells = words if size is None else (words + [""] * size)[:size]
        if (shape := shape_of_row(len(cells), port)) is None:
            raise DataError(
                f"Line {line} of {self.file} has {text.counted(len(cells), 'word')}, which cannot fill "
                f"{port.shape_text}. Save the samples as .npy."
            )
        return np.array(cells, np.str_).reshape(shape)


def _size(port: Port) -> int | None:
    """None for any number of words. A lone dynamic axis is a batch of texts."""
    shape = with_batch_of_one(port.shape_signature)
    return 1 if shape == (-1,) else None if -1 in shape else math.prod(shape)


def _open_lines(source: Source) -> Opened:
    rows = StringRows(source.file, source.names[0], (source.only_input("Lines of text"),), None)
    _remark_on_words(rows, source)
    return Opened(rows)


def open_table(source: Source) -> Opened:
    file, ports = source.file, source.entry.inputs
    inputs = headings([port.name for port in ports])
    known = {*inputs, *TEXT_HEADINGS, *LABEL_HEADINGS, "id", *headings([source.label_column or "id"])}
    delimiter, skipped, header = find_header(file, known)
    width = len(header) or Delimited(file, delimiter).usual_width()
    if not width:
        raise DataError(f"{file} holds no samples.")
    names = headings(header)
    label = next((names.index(name) for name in LABEL_HEADINGS if name in names and name not in inputs), None)
    if source.label_column:
        label = named_column(file.path, header, width, source.label_column)
    others = tuple(n for n in range(width) if n != label and not (names and names[n] in ROW_HEADINGS))
    texts = [n for n in others if names and names[n] in TEXT_HEADINGS]
    columns: Sequence[tuple[int, ...]]
    if set(inputs) <= set(names) and all(p.dtype is DType.STRING or _size(p) == 1 for p in ports):
        columns = [(names.index(name),) for name in inputs]
    elif len(ports) == 1 and (len(texts) == 1 or len(others) in (1, _size(ports[0]))):
        columns = [tuple(texts) if len(texts) == 1 else others]
    else:
        wanted = text.listed([port.name for port in ports], 10) if len(ports) > 1 else '"text"'
        raise DataError(
            f"It is unclear which columns of {file} the model takes: it has "
            f"{text.listed(column_names(header, width), 10)}. Head them {wanted}."
        )
    if not header:
        source.remarks.notes.append(
            f'{file.path.name} has no heading such as "text", so every row is a sample.'
        )
    rows = StringRows(file, source.names[0], ports, delimiter, skipped, width, tuple(columns))
    if blank := [line for line, cells in rows.all_cells() if rows.is_blank(cells)]:
        source.remarks.warnings.append(
            f"Left out, as without text: {text.counted(len(blank), 'row')} of {file.path.name}, "
            f"first line {blank[0]}."
        )
    # A lone column of text may well end with the word "total".
    if width > 1 and label != 0 and (first := next(rows.cells(), None)):
        refuse_summary(Delimited(file, delimiter), first[1], *deque(rows.cells(), maxlen=1)[0])
    _remark_on_words(rows, source)
    return Opened(rows, None if label is None else [cells[label] for _, cells in rows.cells()])


def find_header(file: File, known: set[str]) -> tuple[str, int, list[str]]:
    """Text is full of commas and semicolons, so only the header shows which one separates the columns."""
    found = []
    for delimiter in _DELIMITERS:
        for number, (_, cells) in enumerate(islice(Delimited(file, delimiter), _ROWS_ABOVE_HEADER)):
            if known.intersection(headings(cells)) or cells == [str(n) for n in range(max(len(cells), 2))]:
                found.append((delimiter, number + 1, cells))
                break
    if found:
        return min(found, key=lambda header: (header[1], -len(header[2])))
    return Delimited.of(file, _DELIMITERS).delimiter, 0, []


def _remark_on_words(rows: StringRows, source: Source) -> None:
    for port, (column, *more) in zip(rows.ports, rows.columns, strict=True):
        if more or (size := _size(port)) == 1:
            continue
        name = f'input "{text.elided(port.name)}"'
        padding = f" Empty strings pad it to {size:,}." if size else ""
        source.remarks.notes.append(f"Each text is split at its spaces into words for {name}.{padding}")
        if size and (cut := sum(len(cells[column].split()) > size for _, cells in rows.cells())):
            source.remarks.warnings.append(
                f"Only the first {size:,} words of {text.counted(cut, 'longer text')} are used."
            )


def takes_strings(entry: Entry) -> bool:
    return any(port.dtype is DType.STRING for port in entry.inputs)


TABLE_READER = Reader((".csv", ".tsv"), partial(each_file, open_table), takes_strings)
LINE_READER = Reader((".txt",), partial(each_file, _open_lines), takes_strings)
