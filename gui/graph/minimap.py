"""The whole graph in a corner of the canvas, with a frame around the part in view."""

from dataclasses import replace

from PySide6.QtCore import QPointF, QRectF, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent, QPen, QPixmap
from PySide6.QtWidgets import QWidget

from quantscope.gui.graph.diagram import Box
from quantscope.gui.graph.overview import paint_overview
from quantscope.gui.graph.scene import Scene
from quantscope.gui.theme import faded

_MARGIN, _INSET = 8, 6
_WIDEST, _LARGEST_SCALE = 76, 0.11
_MOST_CARDS_AT_ONCE, _DELAY_MILLISECONDS = 1000, 80


class Minimap(QWidget):
    """Its two axes have their own scales: in proportion, a deep model would be a hairline."""

    pointed = Signal(QPointF)  # a point of the diagram

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self._scene: Scene | None = None
        self._area: Box = (0, 0, 1, 1)
        self._picture, self._is_drawn = QPixmap(), False
        self._delay = QTimer(self, singleShot=True, interval=_DELAY_MILLISECONDS)
        self._delay.timeout.connect(self._draw)
        self._delay.timeout.connect(self.update)
        self.setAccessibleName("Graph minimap")
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.hide()

    def set_scene(self, scene: Scene | None) -> None:
        # A new plan changes only the marks, which cannot be seen from so far.
        if not (scene and self._scene and replace(scene, marks=self._scene.marks) == self._scene):
            self._is_drawn = False
        if not scene:
            self._picture = QPixmap()
        self._scene = scene
        self.update()

    def follow(self, area: Box, room: QSize) -> None:
        """Frames `area`, or hides if that holds the whole graph."""
        self._area = area
        left, top, right, bottom = self._scene.diagram.bounds if self._scene else area
        if area[0] <= left and area[1] <= top and area[2] >= right and area[3] >= bottom:
            self.hide()
            return
        width = round(min(max((right - left) * _LARGEST_SCALE, 24), _WIDEST, room.width() / 7)) + 2 * _INSET
        height = round(
            min(max((bottom - top) * _LARGEST_SCALE, 24) + 2 * _INSET, room.height() - 2 * _MARGIN)
        )
        self.setGeometry(room.width() - width - _MARGIN, _MARGIN, width, height)
        self.show()
        self.update()

    def _inner(self) -> QRectF:
        return QRectF(self.rect()).adjusted(_INSET, _INSET, -_INSET, -_INSET)

    def _draw(self) -> None:
        if not (scene := self._scene) or self._inner().isEmpty():
            return
        theme, ratio = scene.shading.theme, self.devicePixelRatioF()
        self._picture, self._is_drawn = QPixmap(self.size() * ratio), True
        self._picture.setDevicePixelRatio(ratio)
        self._picture.fill(Qt.GlobalColor.transparent)
        with QPainter(self._picture) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(theme.border)
            painter.setBrush(faded(theme.surface, 0.94))
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), 6, 6)
            paint_overview(painter, scene, scene.diagram.bounds, self._inner())

    def paintEvent(self, event: QPaintEvent) -> None:
        scene, inner, ratio = self._scene, self._inner(), self.devicePixelRatioF()
        if scene is None or inner.isEmpty():
            return
        theme = scene.shading.theme
        if not self._is_drawn or self._picture.size() != self.size() * ratio:
            if len(scene.diagram.cards) <= _MOST_CARDS_AT_ONCE:
                self._draw()
            elif not self._delay.isActive():  # it takes frames, so not in the same turn as the canvas
                self._delay.start()

        left, top, right, bottom = scene.diagram.bounds
        across, down = inner.width() / (right - left), inner.height() / (bottom - top)
        frame = QRectF(
            inner.topLeft() + QPointF((self._area[0] - left) * across, (self._area[1] - top) * down),
            inner.topLeft() + QPointF((self._area[2] - left) * across, (self._area[3] - top) * down),
        )
        grow = max(0.0, 3 - frame.height() / 2)
        frame = frame.adjusted(0, -grow, 0, grow) & inner.adjusted(-3.5, -3.5, 3.5, 3.5)
        with QPainter(self) as painter:
            painter.drawPixmap(self.rect(), self._picture)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(theme.accent, 1))
            painter.setBrush(faded(theme.accent, 0.13))
            painter.drawRoundedRect(frame, 3, 3)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        inner = self._inner()
        if self._scene and event.buttons() & Qt.MouseButton.LeftButton and not inner.isEmpty():
            left, top, right, bottom = self._scene.diagram.bounds
            at = event.position() - inner.topLeft()
            x, y = at.x() / inner.width(), at.y() / inner.height()
            self.pointed.emit(QPointF(left + x * (right - left), top + y * (bottom - top)))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        event.accept()  # the canvas would take it for a click
