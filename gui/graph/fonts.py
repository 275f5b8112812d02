"""The graph's fonts. They are sized in pixels and unhinted, so that text scales exactly with its card."""

from collections.abc import Callable
from functools import cache
from unicodedata import east_asian_width

from PySide6.QtGui import QFont, QFontMetricsF, QGuiApplication

from quantscope.gui.graph.cards import Ruler


def _font(pixels: int, *, bold: bool = False) -> QFont:
    font = QFont(QGuiApplication.font().family())
    font.setPixelSize(pixels)
    font.setBold(bold)
    font.setKerning(False)
    font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    return font


class Fonts:
    def __init__(self) -> None:
        self.title = _font(12, bold=True)
        self.body = _font(11)
        self.badge = _font(10)
        self.distant = cache(_font)  # by size, for a card's title when it is all that can be read
        self.badge_width = _measure(self.badge)
        self.ruler = Ruler(_measure(self.title), _measure(self.body))


def _measure(font: QFont) -> Callable[[str], float]:
    """Adds up widths from a table, which is quick and which any thread may do."""
    metrics, em = QFontMetricsF(font), font.pixelSize()
    widths = {letter: metrics.horizontalAdvance(letter) for letter in (*map(chr, range(32, 127)), *"×→…")}

    @cache
    def other(letter: str) -> float:
        return em * (1.05 if east_asian_width(letter) in "WF" else 0.75)

    return lambda text: sum([widths.get(letter) or other(letter) for letter in text])
