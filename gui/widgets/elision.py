"""Shortens a name or a shape to a width, and keeps the part that tells it from its neighbours."""

import re
from collections.abc import Iterable, Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QFontMetrics

from quantscope.quant.base import text

_LONGEST = 400  # letters that are looked at, which bounds the time
_WORD = re.compile(r"[^/;_.×]+[/;_.×]*|[/;_.×]+")
_COUNTER = re.compile(r"[_./]\d+(?![dD\d])")  # as in `block_3`, but not `conv_2d`


def shortened(whole: str, metrics: QFontMetrics, width: int, neighbours: Iterable[str] = ()) -> str:
    """Drops the words that the neighbours share. With nothing to go by, it gives way in the middle."""
    if metrics.horizontalAdvance(whole) <= width:
        return whole
    whole = text.elided(whole, _LONGEST)
    words, kept, shown = _WORD.findall(whole), set[int](), ""
    for place in () if " " in whole else _most_telling_first(words, neighbours):
        longer = _joined(words, kept | {place})
        if metrics.horizontalAdvance(longer) > width:
            break
        kept.add(place)
        shown = longer
    return shown or metrics.elidedText(whole, Qt.TextElideMode.ElideMiddle, width)


def _most_telling_first(words: Sequence[str], neighbours: Iterable[str]) -> list[int]:
    """Places of words: where the neighbours part from it, the rest of those scopes, and then outwards."""
    scopes = [0]
    for word in words[:-1]:
        scopes.append(scopes[-1] + word.endswith(("/", ";")))
    telling = []
    for neighbour in neighbours:
        theirs = _WORD.findall(text.elided(neighbour, _LONGEST))
        telling += [n for n, word in enumerate(words) if theirs[n : n + 1] != [word]][:1]
    if scopes[-1] and not telling:
        telling = [n for n in range(1, len(words)) if _COUNTER.match(words[n - 1][-1] + words[n])][-1:]
    if not telling:
        return []

    def distance(place: int) -> tuple[int, int, int]:
        # A number means little without the word before it, so of two equally near the earlier wins.
        return min((abs(scopes[place] - scopes[n]), abs(place - n), place - n) for n in telling)

    return sorted(range(len(words)), key=lambda place: (distance(place), -place))


def _joined(words: Sequence[str], kept: set[int]) -> str:
    return "".join(word if n in kept else "…" * (n == 0 or n - 1 in kept) for n, word in enumerate(words))
