"""The window's one set of colours, in a light and a dark form that follow the application's palette.

Hues that carry a meaning come from Okabe and Ito's colour-blind-safe set. Call `current()` when painting
rather than keep its result, and repaint on `QEvent.Type.PaletteChange`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from PySide6.QtGui import QColor, QGuiApplication, QPalette

from quantscope.schema.dtypes import DType

Family = Literal[
    "layer",
    "activation",
    "pool",
    "normalization",
    "shape",
    "data",
    "math",
    "quantization",
    "control",
    "custom",
]

# Dark enough for white text, and light enough to stand out on the dark canvas.
_FAMILIES: dict[Family, str] = {
    "layer": "#2f62a8",
    "activation": "#a8432b",
    "pool": "#1f7a62",
    "normalization": "#21758f",
    "shape": "#77654d",
    "data": "#66722b",
    "math": "#535c6b",
    "quantization": "#7b4ba3",
    "control": "#a33f73",
    "custom": "#96600a",
}
_PRECISIONS = (
    (DType.FLOAT32,),
    (DType.FLOAT16, DType.BFLOAT16),
    (DType.INT16, DType.UINT16),
    (DType.INT8, DType.UINT8),
    (DType.INT4, DType.UINT4, DType.INT2),
)


@dataclass(frozen=True, eq=False)
class Theme:
    """The colours are shared: copy one before changing it, or use `faded`."""

    is_dark: bool
    before: QColor  # the original model, everywhere
    after: QColor  # the quantized model, everywhere
    accent: QColor
    warning: QColor
    error: QColor
    text: QColor
    muted: QColor
    canvas: QColor  # behind plots and the graph
    surface: QColor  # cards and legends that lie on the canvas
    border: QColor  # outlines and grid lines
    line: QColor  # edges and axes
    _precisions: Mapping[DType, QColor]
    _scale: tuple[QColor, ...]

    def precision(self, dtype: DType) -> QColor:
        """Types that are not a choice of precision, such as int32 and bool, share one quiet colour."""
        return self._precisions.get(dtype, self.border)

    def family(self, family: Family) -> QColor:
        return QColor(_FAMILIES[family])

    def sequential(self, fraction: float) -> QColor:
        """From 0, which is close to the canvas, to 1, which stands out most."""
        position = min(1.0, max(0.0, fraction)) * (len(self._scale) - 1)
        step = min(int(position), len(self._scale) - 2)
        return mixed(self._scale[step], self._scale[step + 1], position - step)


def mixed(first: QColor, second: QColor, share_of_second: float) -> QColor:
    a, b = first, second
    pairs = ((a.red(), b.red()), (a.green(), b.green()), (a.blue(), b.blue()))
    red, green, blue = (round(x + (y - x) * share_of_second) for x, y in pairs)
    return QColor(red, green, blue)


def faded(colour: QColor, opacity: float) -> QColor:
    return QColor(colour.red(), colour.green(), colour.blue(), round(255 * opacity))


def text_on(fill: QColor) -> QColor:
    """Black or white, whichever has the higher contrast with `fill`."""
    luminance = 0.2126 * fill.redF() ** 2.2 + 0.7152 * fill.greenF() ** 2.2 + 0.0722 * fill.blueF() ** 2.2
    return QColor("#000000" if luminance > 0.179 else "#ffffff")


def _theme(is_dark: bool, precisions: str, scale: str, **named: str) -> Theme:
    groups = zip(_PRECISIONS, precisions.split(), strict=True)
    return Theme(
        is_dark,
        _precisions={dtype: QColor(colour) for group, colour in groups for dtype in group},
        _scale=tuple(QColor(colour) for colour in scale.split()),
        **{name: QColor(colour) for name, colour in named.items()},
    )


LIGHT = _theme(
    False,
    precisions="#0069a8 #56b4e9 #009e73 #e69f00 #cc79a7",
    scale="#fdf0c2 #f9b862 #e8703f #b02f5a #55186b",
    before="#0072b2",
    after="#e08a00",
    accent="#1a66e0",
    warning="#9a5b00",
    error="#c0301c",
    text="#1c2128",
    muted="#616a76",
    canvas="#f6f7f9",
    surface="#ffffff",
    border="#c5cad2",
    line="#737c89",
)
DARK = _theme(
    True,
    precisions="#2273b0 #8ccdf2 #1fb88c #f0ad26 #dc8fba",
    scale="#3d2a5c #86357a #cf4f5c #f59547 #fce98f",
    before="#56b4e9",
    after="#f0ad26",
    accent="#6cb0ff",
    warning="#f0c04a",
    error="#ff8370",
    text="#e6e9ee",
    muted="#9ba4b1",
    canvas="#1b1e23",
    surface="#292d35",
    border="#4a515d",
    line="#8a93a1",
)


def current() -> Theme:
    return DARK if QGuiApplication.palette().color(QPalette.ColorRole.Window).lightness() < 128 else LIGHT
