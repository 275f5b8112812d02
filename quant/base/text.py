"""Numbers and names as the user reads them, in the window, the terminal and reports alike."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from quantscope.schema.model import Operator, Tensor


def number(value: float) -> str:
    """Three significant digits, without an exponent where a person would not write one."""
    if math.isfinite(value) and 999.5 <= abs(value) < 1e6:
        return f"{float(f'{value:.3g}'):,.0f}"
    return f"{value + 0.0:.3g}"  # Adding zero takes the sign off a negative zero.


def _scaled(value: float, units: Sequence[str]) -> str:
    step = 0
    while abs(value) >= 999.5 and step < len(units) - 1:
        value, step = value / 1000, step + 1
    return f"{number(value)} {units[step]}".rstrip()


def size(count: float) -> str:
    return _scaled(count, ("B", "kB", "MB", "GB", "TB"))


def amount(count: float) -> str:
    return _scaled(count, ("", "k", "M", "G", "T"))


def decibels(value: float) -> str:
    return "exact" if value == math.inf else f"{value:.1f} dB"


def share(fraction: float) -> str:
    return f"{number(100 * fraction)}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shape(tensor: Tensor) -> str:
    """`?×32×32×3`, where `?` is a dynamic dimension."""
    return "×".join("?" if n < 0 else str(n) for n in tensor.shape_signature or tensor.shape) or "scalar"


def numbered(kind: str, subgraph: int, index: int) -> str:
    """`CONV_2D #9`, or `CONV_2D #2:9` in subgraph 2."""
    return f"{elided(kind, 40)} #{f'{subgraph}:' if subgraph else ''}{index}"


def operator(named: Operator) -> str:
    return numbered(named.label, named.subgraph.index, named.index)


def plain(name: str) -> str:
    """A name from a model on one line, with control codes and undecodable bytes spelled out."""
    if name.isprintable():
        return name
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in name)


def elided(name: str, width: int = 60) -> str:
    """Plain, and shortened in the middle: long names differ at their ends."""
    name = plain(name)
    return name if len(name) <= width else f"{name[: (width - 1) // 2]}…{name[-(width // 2) :]}"


def listed(names: Sequence[str], most: int = 5) -> str:
    shown = ", ".join(elided(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def unused(name: str, taken: Collection[str], gap: str = " ") -> str:
    """With a number after it, if it is taken."""
    numbered = (f"{name}{gap}{number}" for number in range(2, len(taken) + 2))
    return next(each for each in (name, *numbered) if each not in taken)


def without_flags(message: str) -> str:
    """For the window. A message that it may show names a flag only in brackets: `Add data (--data).`"""
    return re.sub(r" \(--[a-z][^()]*\)", "", message)


def suggestion(typed: str, known: Iterable[str]) -> str:
    """A sentence, with a space before it, that offers the nearest known word; empty if none is near."""
    import difflib

    nearest = difflib.get_close_matches(typed, list(known), n=1)
    return f' Did you mean "{elided(nearest[0], 120)}"?' if nearest else ""
