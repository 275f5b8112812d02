"""Pictures side by side, with zoom and pan in step, and a wipe."""

from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QWheelEvent

from quantscope.gui.outputs.colours import line_of, on_picture
from quantscope.gui.widgets import theme
from quantscope.gui.widgets.basic import Graphic, fill_rounded, scaled_font, tip
from quantscope.gui.widgets.cards import image_of
from quantscope.quant.views.parts import Mark, Pictures

_GAP, _GRIP, _MOST_ZOOM = 6, 10, 64
_Key = Qt.Key
_STEPS = {_Key.Key_Left: (-1, 0), _Key.Key_Right: (1, 0), _Key.Key_Up: (0, -1), _Key.Key_Down: (0, 1)}
_ZOOMS = {_Key.Key_Plus: 1.5, _Key.Key_Equal: 1.5, _Key.Key_Minus: 1 / 1.5, _Key.Key_0: 0}


class PicturesView(Graphic):
    def __init__(self) -> None:
        super().__init__()
        self.part = Pictures(())
        self.seen = QRectF(0, 0, 1, 1)  # the part of every picture that is in view, as fractions
        self.wipe: float | None = None  # where the first pane gives way to the second
        self._images = [image_of(pane.picture) for pane in self.part.panes]
        self._held: QPointF | None = None
        self._holds_wipe = False
        self.setFont(scaled_font(self.font(), 0.9))
        self.setMinimumSize(80, 60)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName("Pictures")
        self.setToolTip(
            tip("The wheel, + and − zoom. A drag or the arrow keys pan. A double click shows all.")
        )

    def show_part(self, part: Pictures) -> None:
        self.part, self._images = part, [image_of(pane.picture) for pane in part.panes]
        self.update()

    def set_wiping(self, is_wiping: bool) -> None:
        self.wipe = (self.wipe or 0.5) if is_wiping and self.part.can_wipe else None
        self.update()

    def frames(self) -> list[QRectF]:
        """Of each pane. Under a wipe, the first two share one."""
        count = len(self._images) - (self.wipe is not None)
        line = self.fontMetrics().height() + 4
        room = QSizeF(
            (self.width() - _GAP * (count - 1)) / max(count, 1),
            self.height() - line * (1 + bool(self.part.keys)),
        )
        if self._images and not self.part.is_stretched:
            room = QSizeF(self._images[0].size()).scaled(room, Qt.AspectRatioMode.KeepAspectRatio)
        left = (self.width() - count * (room.width() + _GAP) + _GAP) / 2
        top = (self.height() - room.height() - line * (bool(self.part.keys) - 1)) / 2
        found = [QRectF(QPointF(left + n * (room.width() + _GAP), top), room) for n in range(count)]
        return found if self.wipe is None else [found[0], *found]

    def zoom(self, factor: float, about: QPointF) -> None:
        """`about` stays where it is. It is a fraction of the frame."""
        seen = self.seen
        side = min(1.0, max(1 / _MOST_ZOOM, seen.width() / factor if factor else 1))
        self._look(seen.topLeft() + about * (seen.width() - side), side)

    def _look(self, corner: QPointF, side: float) -> None:
        left, top = (min(max(value, 0), 1 - side) for value in (corner.x(), corner.y()))
        self.seen = QRectF(left, top, side, side)
        self.update()

    def paintEvent(self, _event: QPaintEvent) -> None:
        frames, line = self.frames(), self.fontMetrics().height() + 4
        with QPainter(self) as painter:
            for number, (pane, frame) in enumerate(zip(self.part.panes, frames, strict=True)):
                clip, side = QRectF(frame), Qt.AlignmentFlag.AlignLeft
                if self.wipe is not None and number == 1:
                    clip.setLeft(frame.left() + self.wipe * frame.width())
                    side = Qt.AlignmentFlag.AlignRight
                painter.setClipping(False)
                painter.setPen(theme.current().text if self.hasFocus() else theme.current().muted)
                painter.drawText(
                    QRectF(frame.left(), frame.top() - line, frame.width(), line), side, pane.title
                )
                painter.setClipRect(clip)
                whole, image = self._whole(frame), self._images[number]
                # Close up, a picture keeps its pixels: they are what the model sees.
                painter.setRenderHint(
                    QPainter.RenderHint.SmoothPixmapTransform, whole.width() < 2 * image.width()
                )
                painter.drawImage(whole, image)
                boxes = [(mark, _paint_mark(painter, mark, whole)) for mark in pane.marks]
                labels: list[QRectF] = []
                for mark, box in reversed(boxes):  # The topmost has the first choice of a place.
                    if mark.label and box.intersects(frame):
                        self._paint_label(painter, mark, box, frame, labels)
            painter.setClipping(False)
            if self.wipe is not None:
                x = frames[0].left() + self.wipe * frames[0].width()
                painter.fillRect(QRectF(x - 1, frames[0].top(), 2, frames[0].height()), QColor("white"))
                fill_rounded(painter, QRectF(x - 4, frames[0].center().y() - 14, 8, 28), QColor("white"), 4)
            if frames:
                self._paint_keys(painter, frames[0].bottomLeft() + QPointF(0, 4))

    def _whole(self, frame: QRectF) -> QRectF:
        """Where all of the picture would lie."""
        size = frame.size() / self.seen.width()
        return QRectF(
            frame.topLeft() - QPointF(self.seen.x() * size.width(), self.seen.y() * size.height()), size
        )

    def _paint_label(
        self, painter: QPainter, mark: Mark, box: QRectF, frame: QRectF, taken: list[QRectF]
    ) -> None:
        """Above the box, or else inside its top or its foot. In a crowd it is left out."""
        metrics, colour = self.fontMetrics(), on_picture(mark.role)
        words = metrics.elidedText(mark.label, Qt.TextElideMode.ElideMiddle, int(frame.width()) - 8)
        width, height = metrics.horizontalAdvance(words) + 6, metrics.height()
        left = max(frame.left(), min(box.left() - 1, frame.right() - width))
        for top in (box.top() - height, box.top(), box.bottom() - height):
            place = QRectF(left, max(frame.top(), min(top, frame.bottom() - height)), width, height)
            if not any(map(place.intersects, taken)):
                taken.append(place)
                painter.fillRect(place, colour)
                painter.setPen(theme.text_on(colour))
                painter.drawText(place, Qt.AlignmentFlag.AlignCenter, words)
                return

    def _paint_keys(self, painter: QPainter, at: QPointF) -> None:
        height = self.fontMetrics().height()
        for role, words in self.part.keys:
            width = self.fontMetrics().horizontalAdvance(words)
            if at.x() + width + 14 > self.width():
                break
            fill_rounded(painter, QRectF(at.x(), at.y() + height / 2 - 5, 10, 10), on_picture(role), 2)
            painter.setPen(theme.current().text)
            painter.drawText(QRectF(at.x() + 14, at.y(), width + 2, height), words)
            at += QPointF(width + 28, 0)

    def _fraction(self, point: QPointF) -> QPointF:
        frame = min(self.frames(), key=lambda frame: abs(frame.center().x() - point.x()))
        return QPointF((point.x() - frame.left()) / frame.width(), (point.y() - frame.top()) / frame.height())

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom(1.3 ** (event.angleDelta().y() / 120), self._fraction(event.position()))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        frame, self._held = self.frames()[0], event.position()
        is_near = abs(frame.left() + (self.wipe or 0) * frame.width() - self._held.x()) < _GRIP
        is_whole = self.seen.width() == 1 and frame.contains(self._held)
        self._holds_wipe = self.wipe is not None and (is_near or is_whole)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        frame, point = self.frames()[0], event.position()
        if self._holds_wipe:
            self.wipe = min(1.0, max(0.0, (point.x() - frame.left()) / frame.width()))
            self.update()
        elif self._held is not None:
            moved, side = self._held - point, self.seen.width()
            self._look(
                self.seen.topLeft() + QPointF(moved.x() / frame.width(), moved.y() / frame.height()) * side,
                side,
            )
            self._held = point

    def mouseDoubleClickEvent(self, _event: QMouseEvent) -> None:
        self.zoom(0, QPointF())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, side = Qt.Key(event.key()), self.seen.width()
        if key in _ZOOMS:
            self.zoom(_ZOOMS[key], QPointF(0.5, 0.5))
        elif key in _STEPS and self.wipe is not None and side == 1:
            self.wipe = min(1.0, max(0.0, self.wipe + 0.05 * _STEPS[key][0]))
            self.update()
        elif key in _STEPS:
            self._look(self.seen.topLeft() + QPointF(*_STEPS[key]) * side / 8, side)
        else:
            super().keyPressEvent(event)


def _paint_mark(painter: QPainter, mark: Mark, whole: QRectF) -> QRectF:
    """Returns its box, which for a point is empty."""
    colour, (left, top, right, bottom) = on_picture(mark.role), mark.corners
    first, second = (
        whole.topLeft() + QPointF(x * whole.width(), y * whole.height())
        for x, y in ((left, top), (right, bottom))
    )
    box = QRectF(first, second).normalized()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    if first == second:  # The original's points are rings, so that the other's show inside them.
        is_ring = mark.role == "before"
        painter.setPen(QPen(colour, 1.5) if is_ring else QPen(QColor("black"), 0.5))
        painter.setBrush(Qt.BrushStyle.NoBrush if is_ring else colour)
        painter.drawEllipse(first, 2.5 + is_ring, 2.5 + is_ring)
        return box
    painter.setBrush(Qt.BrushStyle.NoBrush)
    for pen in (QPen(QColor(0, 0, 0, 130), 3.5), QPen(colour, 1.8, line_of(mark.role))):
        painter.setPen(pen)
        painter.drawRect(box)
    return box
