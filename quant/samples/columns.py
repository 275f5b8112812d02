"""What the names in a CSV header mean."""

from collections.abc import Sequence
from pathlib import Path

from quantscope.quant.base import text
from quantscope.quant.samples.request import LabelColumnNeeded

LABEL_HEADINGS = ("label", "labels", "y", "class", "target")
ROW_HEADINGS = ("", "id", "index", "unnamed: 0", "file", "filename", "name")  # they identify a row


def headings(cells: Sequence[str]) -> list[str]:
    """For matching. `np.savetxt` puts a # before its header."""
    return [cell.lstrip("# ").casefold() for cell in cells]


def column_names(header: Sequence[str], width: int) -> tuple[str, ...]:
    return tuple(header[n] if n < len(header) and header[n] else str(n + 1) for n in range(width))


def named_column(path: Path, header: Sequence[str], width: int, wanted: str) -> int:
    if wanted.casefold() in headings(header):
        return headings(header).index(wanted.casefold())
    if wanted.isdecimal() and 1 <= int(wanted) <= width:
        return int(wanted) - 1
    names = column_names(header, width)
    raise LabelColumnNeeded(
        f'{path} has no column "{text.elided(wanted)}"; it has {text.listed(names, 10)}.'
        + text.suggestion(wanted, names),
        names,
    )
