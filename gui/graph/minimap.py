"""The whole graph in a corner of the canvas, with a frame around the part in view."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QImage, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from quantscope.gui.graph.diagram import Box
from quantscope.gui.graph.overview import paint_overview
from quantscope.gui.graph.scene import Scene
from quantscope.gui.state.jobs import Job
from quantscope.gui.widgets.theme import faded

_MARGIN, _INSET = 8, 6
_WIDEST, _LARGEST_SCALE = 76, 0.11
_MOST_CARDS_AT_ONCE = 1000  # more take frames to draw


class Minimap(QWidget):
    """Its two axes have their own scales: in proportion, a deep model would be a hairline."""

    pointed = Signal(QPointF)  # a point of the diagram

    def __init__(self, parent: QWidget, job: Job) -> None:
        super().__init__(parent)
        self._job = job
        self._scene: Scene | None = None
        self._area: Box = (0, 0, 1, 1)
        self._picture = QImage()
        self._drawn_size: QSize | None = None  # in device pixels, once it shows the scene or soon will
        self.setAccessibleName("Graph minimap")
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.hide()

    def set_scene(self, scene: Scene | None) -> None:
        # A new plan changes only the marks, which cannot be seen from so far.
        if not (scene and self._scene and replace(scene, marks=self._scene.marks) == self._scene):
            self._drawn_size = None
        if not scene:
            self._job.drop()
            self._picture = QImage()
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

    def _take_picture(self, picture: QImage) -> None:
        self._picture = picture
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        scene, inner, ratio = self._scene, self._inner(), self.devicePixelRatioF()
        if scene is None or inner.isEmpty():
            return
        theme = scene.shading.theme
        if self._drawn_size != self.size() * ratio:
            self._drawn_size, draw = self.size() * ratio, partial(_draw, scene, self.size(), inner, ratio)
            if len(scene.diagram.cards) <= _MOST_CARDS_AT_ONCE:
                self._job.drop()
                self._picture = draw()
            else:
                self._job.start(lambda _progress: draw(), self._take_picture)

        left, top, right, bottom = scene.diagram.bounds
        across, down = inner.width() / (right - left), inner.height() / (bottom - top)
        frame = QRectF(
            inner.topLeft() + QPointF((self._area[0] - left) * across, (self._area[1] - top) * down),
            inner.topLeft() + QPointF((self._area[2] - left) * across, (self._area[3] - top) * down),
        )
        grow = max(0.0, 3 - frame.height() / 2)
        frame = frame.adjusted(0, -grow, 0, grow) & inner.adjusted(-3.5, -3.5, 3.5, 3.5)
        with QPainter(self) as painter:
            painter.drawImage(self.rect(), self._picture)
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


def _draw(scene: Scene, size: QSize, inner: QRectF, ratio: float) -> QImage:
    theme, picture = scene.shading.theme, QImage(size * ratio, QImage.Format.Format_ARGB32_Premultiplied)
    picture.setDevicePixelRatio(ratio)
    picture.fill(Qt.GlobalColor.transparent)
    with QPainter(picture) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(theme.border)
        painter.setBrush(faded(theme.surface, 0.94))
        painter.drawRoundedRect(QRectF(0.5, 0.5, size.width() - 1, size.height() - 1), 6, 6)
        paint_overview(painter, scene, scene.diagram.bounds, inner)
    return picture
