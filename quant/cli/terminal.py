"""Results go to stdout; progress and warnings to stderr."""

import json
import os
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from quantscope.quant.base import text
from quantscope.quant.base.progress import SILENT, Progress, time_left
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.system import CLOSED_PIPE_ERRORS

if TYPE_CHECKING:  # The launcher imports this module, and must do so before numpy loads.
    from quantscope.quant.metrics.verdict import Verdict

LIMIT_NOT_MET = 3
_REDRAW_SECONDS = 0.1


def say(line: str = "") -> None:
    _print_result(text.plain(line))


def _print_result(content: str) -> None:
    try:
        print(content, flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python tries again as it exits
        if error.errno in CLOSED_PIPE_ERRORS:
            raise BrokenPipeError from error
        raise QuantscopeError(f"Cannot print the results: {error.strerror}.") from error


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"warning: {text.plain(warning)}", file=sys.stderr)


def print_verdict(verdict: "Verdict") -> None:
    say(verdict.summary)
    for line in verdict.details:
        say(f"  {line}")


def print_json(content: dict[str, Any]) -> None:
    _print_result(json.dumps(content, indent=2, allow_nan=False))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], numeric: Sequence[int] = ()) -> None:
    """`numeric` lists the columns to align on the right."""
    lines = [list(headings), *([text.plain(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    padded = (
        [c.rjust(widths[n]) if n in numeric else c.ljust(widths[n]) for n, c in enumerate(line)]
        for line in lines
    )
    _print_result("\n".join("  ".join(cells).rstrip() for cells in padded))


def _overwrite_line(line: str) -> None:
    """With spaces, since Windows's older console prints an escape sequence instead of obeying it."""
    import shutil

    width = shutil.get_terminal_size().columns - 1
    print(f"\r{line:{width}.{width}}\r", end="", file=sys.stderr, flush=True)


@contextmanager
def terminal_progress() -> Iterator[Progress]:
    """One line that redraws itself, and only on a terminal."""
    started = drawn_at = time.monotonic()

    def draw(activity: str, fraction: float) -> None:
        nonlocal drawn_at
        if time.monotonic() - drawn_at > _REDRAW_SECONDS:
            said = text.elided(activity, 50), time_left(time.monotonic() - started, fraction)
            _overwrite_line(f"{fraction:4.0%} {'; '.join(filter(None, said))}")
            drawn_at = time.monotonic()

    if not sys.stderr.isatty():
        yield SILENT
        return
    try:
        yield Progress(draw)
    finally:
        _overwrite_line("")
