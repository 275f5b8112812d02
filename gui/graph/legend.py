"""The key to the cards' colours, as one line under the canvas and above an exported picture."""

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QLinearGradient, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from quantscope.gui.graph.marks import NumericOverlay, ProcessorOverlay
from quantscope.gui.graph.scene import Scene
from quantscope.gui.graph.shading import Shading
from quantscope.gui.widgets import theme
from quantscope.gui.widgets.basic import fill_rounded

LINE_HEIGHT = 22
_MARGIN, _BAR, _SWATCH = 10, 140, 15

# A text with what stands before it: a swatch, the scale's bar, or nothing.
_Entry = tuple[QColor | list[QColor] | None, str]


def _entries(shading: Shading) -> list[_Entry]:
    overlay, scale = shading.overlay, shading.scale
    entries: list[_Entry] = [(None, f"{overlay.title}:")] if overlay else []
    if isinstance(overlay, NumericOverlay) and scale:
        ramp = shading.colours[:0:-1] if overlay.low_stands_out else shading.colours[1:]
        high = overlay.format(scale.high) + ("  (logarithmic)" if scale.is_logarithmic else "")
        if scale.low == scale.high:
            entries.append((ramp[len(ramp) // 2], high))
        else:
            entries += [(None, overlay.format(scale.low)), (ramp, high)]
    entries += [(colour, name) for name, colour in shading.key]
    # Every operator runs somewhere, and "runs on none" would read as a refusal.
    has_blanks = overlay and not isinstance(overlay, ProcessorOverlay)
    return [*entries, (shading.colours[0], "none")] if has_blanks else entries


def _arranged(scene: Scene, width: float) -> list[tuple[float, float, _Entry]]:
    """Each entry with its left edge and its middle, wrapped to the width."""
    arranged = []
    left, middle = float(_MARGIN), LINE_HEIGHT / 2
    for sample, name in _entries(scene.shading):
        needed = scene.fonts.ruler.body(name) + _sample_width(sample)
        if left > _MARGIN and left + needed > width - _MARGIN:
            left, middle = _MARGIN, middle + LINE_HEIGHT
        arranged.append((left, middle, (sample, name)))
        left += needed + (14 if sample else 6)
    return arranged


def _sample_width(sample: QColor | list[QColor] | None) -> float:
    return _BAR + 6 if isinstance(sample, list) else _SWATCH if sample else 0


def legend_height(scene: Scene, width: float) -> int:
    return round(max((middle for _, middle, _ in _arranged(scene, width)), default=0) + LINE_HEIGHT / 2)


def paint_legend(painter: QPainter, scene: Scene, width: float) -> None:
    painter.setFont(scene.fonts.body)
    for left, middle, (sample, name) in _arranged(scene, width):
        if isinstance(sample, list):
            gradient = QLinearGradient(left, 0, left + _BAR, 0)
            gradient.setStops([(step / (len(sample) - 1), colour) for step, colour in enumerate(sample)])
            fill_rounded(painter, QRectF(left, middle - 5, _BAR, 10), gradient, 3)
        elif sample:
            fill_rounded(painter, QRectF(left, middle - 5, 10, 10), sample, 3)
        painter.setPen(scene.shading.theme.muted)
        painter.drawText(QPointF(left + _sample_width(sample), middle + 4), name)


class Legend(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._scene: Scene | None = None
        self.setAccessibleName("Graph legend")
        policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setSizePolicy(policy)
        self.setFixedHeight(LINE_HEIGHT)

    def set_scene(self, scene: Scene | None) -> None:
        self._scene = scene
        self.setAccessibleDescription(" ".join(name for _, name in _entries(scene.shading)) if scene else "")
        self._fit_lines()
        self.update()

    def _fit_lines(self) -> None:
        if self._scene:
            self.setFixedHeight(max(LINE_HEIGHT, legend_height(self._scene, max(self.width(), 240))))

    def resizeEvent(self, event: object) -> None:
        self._fit_lines()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), theme.current().surface)
            if self._scene:
                paint_legend(painter, self._scene, self.width())
