"""Rows and numbers of a CSV file, however a spreadsheet or a script saved it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from pathlib import Path

from quantscope.quant.base import text
from quantscope.quant.samples.request import DataError
from quantscope.quant.samples.storage import File

_DELIMITERS = ("\t", ";", "|", ",", " ")  # a comma can also be a decimal mark, so it comes late
ROWS_TO_JUDGE = 60
# A row of 320×320×3 values fits, as np.savetxt writes it.
MOST_CHARACTERS = 8_000_000
MOST_CELLS = 320_000
_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ",."}
_FENCE = re.compile(r"```\w*")  # around a table that was copied from Markdown
_TRUTH = {"true": 1.0, "false": 0.0}
_TYPESET = str.maketrans({"−": "-", "\xa0": None, "\u202f": None})


def text_lines(file: File) -> Iterator[str]:
    try:
        with file.open() as stream, io.TextIOWrapper(stream, "utf-8-sig", newline="") as lines:
            for number, line in enumerate(iter(lambda: lines.readline(MOST_CHARACTERS + 1), ""), 1):
                if len(line) > MOST_CHARACTERS:
                    raise _too_long(file, number, f"{MOST_CHARACTERS:,} characters")
                yield line
    except UnicodeDecodeError as error:
        raise DataError(f'{file} is not UTF-8 text. Save it as "CSV UTF-8".') from error
    except OSError as error:
        raise DataError(f"Cannot read {file}: {error.strerror}.") from error


def _too_long(file: File, line: int, limit: str) -> DataError:
    return DataError(
        f"Line {line} of {file} is beyond the limit of {limit} for a row. Save the data as .npy."
    )


@dataclass(frozen=True, slots=True)
class Delimited:
    file: File
    delimiter: str
    odd_header: tuple[int, tuple[str, ...]] = (0, ())  # its line and names, if it has another delimiter

    @property
    def path(self) -> Path:
        return self.file.path

    @staticmethod
    def of(file: File, delimiters: Sequence[str] = _DELIMITERS) -> "Delimited":
        """Takes the first delimiter that splits most of the first rows."""
        for delimiter in delimiters:
            split = [
                len(cells) > 1 and (delimiter != " " or not all(map(str.isalpha, cells)))
                for _, cells in islice(Delimited(file, delimiter)._rows(), ROWS_TO_JUDGE)
            ]
            if split and (2 * sum(split) > len(split) or (split[-1] and len(split) < 8)):
                return Delimited(file, delimiter)
        return Delimited(file, "\t")

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        """The line number and cells of each row that says something, without empty cells at its end."""
        for line, cells in self._rows():
            cells = list(self.odd_header[1]) if line == self.odd_header[0] else cells
            while not cells[-1]:
                cells.pop()
            yield line, cells

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        csv.field_size_limit(MOST_CHARACTERS)  # under the wrong delimiter, a long row is one cell
        reader = csv.reader(text_lines(self.file), delimiter=self.delimiter, skipinitialspace=True)
        try:
            for row in reader:
                if len(row) > MOST_CELLS:
                    raise _too_long(self.file, reader.line_num, f"{MOST_CELLS:,} values")
                cells = [cell.strip() for cell in row]
                if self.delimiter == " " and cells[:1] == ["#"]:  # before np.savetxt's header
                    del cells[0]
                if any(cells) and not (len(cells) == 1 and _FENCE.fullmatch(cells[0])):
                    yield reader.line_num, cells
        except csv.Error as error:
            raise DataError(f"Cannot read {self.path}: {error}.") from error

    def with_odd_header(self) -> "Delimited":
        """Otherwise a header with another delimiter passes for a title, and its columns are guessed."""
        if any(len(cells) > 1 for _, cells in islice(self, 1)):  # Most files need no more reading than this.
            return self
        width = self.usual_width()
        for (line, above), (_, cells) in pairwise(islice(self, ROWS_TO_JUDGE)):
            if width < 2 or len(above) > 1:
                break
            if len(cells) < width or not any(map(is_number, cells)):
                continue
            for other in _DELIMITERS[:-1]:
                split = next(csv.reader([above[0].replace("\n", " ")], delimiter=other), [])
                names = tuple(name.strip() for name in split)
                # A title has commas too, but with a space after them and several words between.
                is_prose = f"{other} " in above[0] and any(" " in name for name in names)
                if len(names) == width and any(names) and not is_prose and not any(map(is_number, names)):
                    return replace(self, odd_header=(line, names))
        return self

    def usual_width(self) -> int:
        widths = Counter(len(cells) for _, cells in islice(self, ROWS_TO_JUDGE))
        return max(widths, key=lambda width: (widths[width], width), default=0)

    def decimal_mark(self, rows: Iterable[tuple[int, list[str]]]) -> str:
        """Point or comma, judged by the numbers that can be read only one way."""
        doubtful = None
        for line, cells in rows:
            for cell in cells:
                if ("," in cell or "." in cell) and is_number(cell):
                    last = max(",.", key=cell.rfind)
                    if not _GROUPED[last].fullmatch(cell):
                        return last
                    if cell.count(last) > 1:
                        return "," if last == "." else "."
                    # Semicolons come from the countries that group thousands with a point.
                    if not doubtful and (last == "," or self.delimiter == ";"):
                        doubtful = line, cell, "comma" if last == "," else "point"
        if doubtful:
            line, cell, mark = doubtful
            raise DataError(
                f'Line {line} of {self.path}: "{text.elided(cell)}" may have a decimal {mark} or a thousands '
                "separator. Save it with commas between the values, decimal points and no other marks."
            )
        return "."


def parse_number(cell: str, mark: str) -> float:
    """Raises ValueError."""
    if cell.lower() in _TRUTH:
        return _TRUTH[cell.lower()]
    cell = cell.translate(_TYPESET)
    separator = "," if mark == "." else "."
    whole, _, fraction = cell.partition(mark)
    if (
        "_" in cell
        or separator in fraction
        or (separator in whole and not _GROUPED[separator].fullmatch(whole))
    ):
        raise ValueError(cell)
    return float(cell.replace(separator, "").replace(mark, "."))


def number_or_none(cell: str) -> float | None:
    for mark in ".,":
        try:
            return parse_number(cell, mark)
        except ValueError:
            continue
    return None


def is_number(cell: str) -> bool:
    return number_or_none(cell) is not None
