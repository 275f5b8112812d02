"""Tells the rows that stand above and below the samples of a CSV file from the samples themselves."""

from itertools import islice, pairwise
from typing import NamedTuple

from quantscope.quant.base import text
from quantscope.quant.samples.columns import LABEL_HEADINGS, ROW_HEADINGS, headings
from quantscope.quant.samples.delimited import ROWS_TO_JUDGE, Delimited, is_number
from quantscope.quant.samples.request import DataError

# What R, pandas and spreadsheets write in place of a value.
_MISSING = ("", "-", "?", "na", "n/a", "none", "null", "#n/a", "#div/0!", "#value!", "#num!", "#ref!")
_SUMMARIES = ("total", "totals", "sum", "mean", "average")


class Head(NamedTuple):
    header: list[str]
    skipped: int  # rows above the samples
    first_rows: list[list[str]]  # of the samples


def read_head(file: Delimited, width: int, row_size: int | None) -> Head:
    """`width` is that of most rows, and `row_size` the number of values that the model takes."""
    header: list[str] = []
    header_line = 0
    for skipped, (line, cells) in enumerate(file):
        if not "".join(cells).strip("-"):  # a rule under the header, or units where there are none
            continue
        if not _is_words(cells, width):
            below = [row for _, row in islice(file, skipped + 1, skipped + ROWS_TO_JUDGE)]
            if not header and _names_by_number(cells, below, None if row_size is None else width - row_size):
                header, header_line = cells, line
                continue
            if header and all(map(is_number, header)) and not _has_fraction(cells):
                raise _doubtful(file, header_line, header)
            if not header and _counts_up(cells) and below and _has_fraction(below[0]):
                raise _doubtful(file, line, cells)
            return Head(header, skipped, [cells, *below])
        is_wide = len(cells) >= width - 1 and (len(cells) > 1 or width == 1)
        if is_wide and not set(headings(header)) & {*LABEL_HEADINGS, "id", "index"}:  # units may follow it
            header = cells
    raise DataError(f"{file.path} has no rows of numbers. Each row should hold one sample.")


def refuse_summary(file: Delimited, first: list[str], line: int, last: list[str]) -> None:
    """A spreadsheet's row of totals has the form of a sample."""
    if last[0].casefold().rstrip(":") in _SUMMARIES and last[0] != first[0]:
        raise DataError(
            f'Line {line} of {file.path} begins with "{last[0]}", so it seems to be no sample. Remove it.'
        )


def _is_words(cells: list[str], width: int) -> bool:
    """A title or a header. A sample with a bad cell, or with missing ones, is neither: it must not vanish."""
    numbers = sum(map(is_number, cells))
    words = sum(cell.casefold() not in _MISSING for cell in cells) - numbers
    return words > numbers or (
        words > 0 and len(cells) < width and len(cells) <= 3 and not is_number(cells[0])
    )


def _names_by_number(cells: list[str], below: list[list[str]], spare: int | None) -> bool:
    """A header whose names are numbers: pandas' 0, 1, 2, or wavelengths beside a name such as "label".

    `spare` counts the columns beyond those that the model takes, if that is known.
    """
    numbers = [cell for cell in cells if is_number(cell)]
    if numbers == [str(n) for n in range(len(numbers))] and (
        len(numbers) >= 3 or (spare != 0 and 0 < len(numbers) < len(cells))
    ):
        return True
    return spare != 0 and any(
        name in LABEL_HEADINGS + ROW_HEADINGS
        and (name or (spare and not place))
        and not any(row[place : place + 1] == [cells[place]] for row in below)  # a class may be called "y"
        for place, name in enumerate(headings(cells))
    )


def _counts_up(cells: list[str]) -> bool:
    """Whole numbers in equal steps."""
    numbers = [cell for cell in cells if is_number(cell)]
    if len(numbers) < 3:
        return numbers in (["0"], ["0", "1"])
    if not all(map(str.isdecimal, numbers)):
        return False
    steps = {float(second) - float(first) for first, second in pairwise(numbers)}
    return len(steps) == 1 and steps.pop() > 0


def _has_fraction(cells: list[str]) -> bool:
    return any(is_number(cell) and not cell.lstrip("-").isdecimal() for cell in cells)


def _doubtful(file: Delimited, line: int, cells: list[str]) -> DataError:
    return DataError(
        f"Line {line} of {file.path} reads {text.listed(cells, 4)}: is it a header or a sample? "
        "If it is a header, remove it; if it is a sample, put a row of names above it."
    )
