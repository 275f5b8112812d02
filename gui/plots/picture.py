"""A tensor as a picture: before, after and the error, side by side, with zoom and pan in step."""

import math
from functools import partial
from itertools import compress

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QHelpEvent,
    QImage,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QToolTip

from quantscope.gui.plots.picture_frame import TITLES, Frame, Numeral, Panel, draw_frame
from quantscope.gui.plots.remarks import measured_remarks
from quantscope.gui.state.document import Document
from quantscope.gui.state.jobs import failure_message
from quantscope.gui.widgets import theme
from quantscope.gui.widgets.basic import Graphic, is_theme_change, scaled_font, tip
from quantscope.quant.analysis.arrangement import Arrangement
from quantscope.quant.analysis.distribution import Channels
from quantscope.quant.analysis.picture import View
from quantscope.quant.base import text
from quantscope.schema.dtypes import Array

_MARGIN, _GAP, _WIDEST_BAR = 10, 14, 72
_ZOOM_A_NOTCH = 1.4
_ZOOM_KEYS = {Qt.Key.Key_Plus: 1, Qt.Key.Key_Equal: 1, Qt.Key.Key_Minus: -1}
_PAN_KEYS = {
    Qt.Key.Key_Left: (1, 0),
    Qt.Key.Key_Right: (-1, 0),
    Qt.Key.Key_Up: (0, 1),
    Qt.Key.Key_Down: (0, -1),
}


class PicturePlot(Graphic):
    """Until the frame for a new view is ready, the last one is moved and stretched in its place."""

    drawn = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._figures, self._job = document.plot_figures, document.jobs.add()
        self.frame: Frame | None = None
        self._arrangement: Arrangement | None = None
        self._asked: tuple[object, ...] = ()
        self._failure = ""
        self._zoom, self._centre = 1.0, (0.5, 0.5)
        self._held_at: QPointF | None = None
        self._pointed: tuple[int, int] | None = None  # a cell's row and column
        self._font = scaled_font(self.font(), 0.88)
        self.setAccessibleName("Picture of the tensor")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMouseTracking(True)
        document.model_changed.connect(self._forget)

    def obstacle(self) -> tuple[str, str] | None:
        is_same = self._asked[:1] == (self._figures.stored,)
        return ("No picture", self._failure) if self._failure and is_same else None

    def caption(self) -> str:
        if not self.frame:
            return ""
        found = self._figures.distribution
        parts = [_layout_text(self.frame.picture.arrangement, found.channels if found else None)]
        if (most := self.frame.picture.most_in_a_cell) > 1:
            parts.append(f"each point the largest of {most:,}")
        return "  ·  ".join(parts + measured_remarks(self._figures))

    def redraw(self) -> None:
        stored, found, arrangement = (
            self._figures.stored,
            self._figures.distribution,
            self._figures.arrangement,
        )
        if arrangement != self._arrangement:  # the next sample or recipe keeps the zoom
            self._forget()
            self._arrangement = arrangement
        if not (stored and found and arrangement):
            return
        # A heat map's outlier is one value among noise, whereas a feature map's detail needs every pixel.
        least_cell = round(self.devicePixelRatioF() * (1 if arrangement.noun else 2))
        asked = stored, found.before, self._view(), least_cell, theme.current()
        if asked != self._asked:
            self._asked, self._failure = asked, ""
            work = partial(draw_frame, stored, found, arrangement, *asked[2:])
            self._job.start(work, self._take, self._fail, is_brief=True)
        self.update()

    def panels(self) -> list[QRectF]:
        stored = self._figures.stored
        count, top = 3 if stored and stored.changes else 1, self.fontMetrics().height() + 10
        width = max(1, (self.width() - 2 * _MARGIN - (count - 1) * _GAP) // count)
        height = max(1, self.height() - top - 6)
        return [QRectF(_MARGIN + number * (width + _GAP), top, width, height) for number in range(count)]

    def paintEvent(self, _event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), theme.current().canvas)
            painter.setFont(self._font)
            if not self.frame:
                painter.setPen(theme.current().muted)
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, "Drawing…")
                return
            rooms = self.panels()
            for title, panel, room in zip(TITLES, self.frame.panels, rooms, strict=False):
                self._paint_heading(painter, title if len(rooms) > 1 else "", panel, room)
                painter.save()
                self._paint_panel(painter, self.frame, panel, room)
                painter.restore()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._zoom_at(event.angleDelta().y() / 120, event.position())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._held_at = event.position()

    def mouseReleaseEvent(self, _event: QMouseEvent) -> None:
        self._held_at = None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._held_at is not None:
            moved, self._held_at = event.position() - self._held_at, event.position()
            self._pan(moved)
        elif (pointed := self._cell_at(event.position())) != self._pointed:
            self._pointed = pointed
            self.update()

    def mouseDoubleClickEvent(self, _event: QMouseEvent) -> None:
        self._look(1, (0.5, 0.5))

    def leaveEvent(self, _event: QEvent) -> None:
        self._pointed = None
        self.update()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        room = self.panels()[0]
        if (notches := _ZOOM_KEYS.get(event.key())) is not None:  # type: ignore[call-overload]
            self._zoom_at(notches, room.center())
        elif way := _PAN_KEYS.get(event.key()):  # type: ignore[call-overload]
            self._pan(QPointF(way[0] * room.width(), way[1] * room.height()) / 4)
        elif event.key() == Qt.Key.Key_0:
            self._look(1, (0.5, 0.5))
        else:
            super().keyPressEvent(event)

    def resizeEvent(self, _event: QResizeEvent) -> None:
        if self.isVisible():
            self.redraw()

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() is QEvent.Type.ToolTip:
            cell = self._cell_at(QPointF(event.pos()))
            QToolTip.showText(
                event.globalPos(), tip(*self.frame.describe(*cell)) if self.frame and cell else ""
            )
            return True
        if (is_theme_change(event) or event.type() is QEvent.Type.Show) and self.isVisible():
            self.redraw()
        return super().event(event)

    def _view(self) -> View:
        room, ratio = self.panels()[0], self.devicePixelRatioF()
        return View(round(room.width() * ratio), round(room.height() * ratio), self._zoom, self._centre)

    def _whole(self, view: View) -> QRectF:
        """Where all of the picture would lie, in a panel's pixels."""
        assert self._arrangement
        across, down = view.spans(self._arrangement)
        return QRectF(across.start, down.start, across.length, down.length)

    def _in_panel(self, place: QPointF) -> QPointF:
        room = min(self.panels(), key=lambda room: abs(room.center().x() - place.x()))
        return (place - room.topLeft()) * self.devicePixelRatioF()

    def _cell_at(self, place: QPointF) -> tuple[int, int] | None:
        place = self._in_panel(place)
        return self.frame.cell_at(int(place.x() // 1), int(place.y() // 1)) if self.frame else None

    def _zoom_at(self, notches: float, place: QPointF) -> None:
        if not self._arrangement:
            return
        view, place = self._view(), self._in_panel(place)
        fitted, before = self._whole(view._replace(zoom=1)), self._whole(view)
        after = self._whole(view._replace(zoom=max(1, view.zoom * _ZOOM_A_NOTCH**notches)))
        x = (place.x() - before.x()) / before.width() + (view.width / 2 - place.x()) / after.width()
        y = (place.y() - before.y()) / before.height() + (view.height / 2 - place.y()) / after.height()
        self._look(max(after.width() / fitted.width(), after.height() / fitted.height()), (x, y))

    def _pan(self, moved: QPointF) -> None:
        if self._arrangement:
            view = self._view()
            whole = self._whole(view).translated(moved * self.devicePixelRatioF())
            x, y = (
                (view.width / 2 - whole.x()) / whole.width(),
                (view.height / 2 - whole.y()) / whole.height(),
            )
            self._look(self._zoom, (x, y))

    def _look(self, zoom: float, centre: tuple[float, float]) -> None:
        self._zoom, self._centre, self._pointed = zoom, centre, None
        self.redraw()

    def _take(self, frame: Frame) -> None:
        self.frame, self._pointed = frame, None
        self.update()
        self.drawn.emit()

    def _fail(self, error: Exception) -> None:
        self.frame, self._failure = None, failure_message(error)
        self.drawn.emit()

    def _forget(self) -> None:
        self._job.drop()
        self.frame = self._arrangement = self._pointed = None
        self._asked, self._failure, self._zoom, self._centre = (), "", 1.0, (0.5, 0.5)

    def _paint_heading(self, painter: QPainter, title: str, panel: Panel, room: QRectF) -> None:
        """The title, and as much of the colour bar as there is room for."""
        colours, metrics = theme.current(), painter.fontMetrics()
        line = QRectF(room.x(), 0, room.width(), room.y())
        painter.setPen(colours.text)
        painter.drawText(line, Qt.AlignmentFlag.AlignVCenter, title)
        low, high = text.number(panel.scale.low), text.number(panel.scale.high)
        start = metrics.horizontalAdvance(title) + (8 if title else 0) + metrics.horizontalAdvance(low) + 4
        if (width := min(_WIDEST_BAR, room.width() - start - metrics.horizontalAdvance(high) - 8)) < 16:
            return
        bar = QRectF(line.x() + start, line.center().y() - 4, width, 8)
        painter.drawImage(bar, _image(panel.bar))
        painter.setPen(colours.border)
        painter.drawRect(bar)
        painter.setPen(colours.muted)
        beside = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        painter.drawText(line.adjusted(start + width + 4, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, high)
        painter.drawText(line.adjusted(0, 0, bar.left() - 4 - line.right(), 0), beside, low)

    def _paint_panel(self, painter: QPainter, frame: Frame, panel: Panel, room: QRectF) -> None:
        colours, picture, ratio = theme.current(), frame.picture, self.devicePixelRatioF()
        whole, across, down = self._whole(self._view()), picture.across, picture.down
        painter.setClipRect(room.adjusted(-1, -1, 1, 1))
        painter.translate(room.topLeft())
        painter.scale(1 / ratio, 1 / ratio)
        shown = whole.intersected(QRectF(0, 0, room.width() * ratio, room.height() * ratio))
        # It shows between the tiles and around them, so that a tile of zeros still has an outline.
        painter.fillRect(shown.toRect().adjusted(-1, -1, 1, 1), colours.border)
        painter.translate(whole.topLeft())
        painter.scale(whole.width() / across.length, whole.height() / down.length)
        painter.translate(-across.start, -down.start)
        painter.drawImage(0, 0, _image(panel.pixels))
        if frame.blank:
            painter.fillRect(*frame.blank, across.room + 1, down.room + 1, colours.canvas)
        painter.setClipping(False)
        if self._job.is_running:
            return
        self._paint_numerals(painter, panel.numerals)
        # Twice, so that the marks show on any colour.
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for colour, width in ((colours.canvas, 3.4), (colours.text, 1.3)):
            painter.setPen(QPen(colour, width * ratio))
            if self._pointed:
                y = np.flatnonzero(picture.rows.of_pixel == self._pointed[0])
                x = np.flatnonzero(picture.columns.of_pixel == self._pointed[1])
                painter.drawRect(QRectF(x[0], y[0], len(x), len(y)).adjusted(-2, -2, 2, 2))
            if panel.peak:
                painter.drawEllipse(QPointF(*panel.peak), 6 * ratio, 6 * ratio)

    def _paint_numerals(self, painter: QPainter, numerals: list[Numeral]) -> None:
        """Only if the longest fits a whole cell: some with and some without would suggest a difference."""
        metrics, ratio = painter.fontMetrics(), self.devicePixelRatioF()
        boxes = [QRectF(*(side / ratio for side in numeral.box)) for numeral in numerals]
        width = max((metrics.horizontalAdvance(numeral.text) for numeral in numerals), default=0) + 2
        fits = [box.width() >= width and box.height() >= metrics.height() for box in boxes]
        painter.save()
        painter.scale(ratio, ratio)
        for numeral, box in compress(zip(numerals, boxes, strict=True), fits):
            painter.setPen(Qt.GlobalColor.white if numeral.is_on_dark else Qt.GlobalColor.black)
            painter.drawText(box, Qt.AlignmentFlag.AlignCenter, numeral.text)
        painter.restore()


def _image(pixels: Array) -> QImage:
    """It borrows the array's memory, so it must not outlive it."""
    return QImage(pixels.data, pixels.shape[1], pixels.shape[0], QImage.Format.Format_RGBA8888)


def _layout_text(arrangement: Arrangement, channels: Channels | None) -> str:
    shape, _, tiles, height, width, depth, noun = arrangement
    if noun:
        return f"{text.counted(tiles, noun)} of {height}×{width}{', in colour' if depth > 1 else ''}"
    if max(shape, default=1) == arrangement.size:
        return text.counted(arrangement.size, "value") + (f", {width:,} to a row" if height > 1 else "")
    if channels and channels.total == width and math.prod(shape[channels.axis :]) == width:
        return f"{text.counted(width, 'channel')} across, {height:,} down"
    if channels and channels.total == height:
        return f"{text.counted(height, 'channel')} down, {width:,} across"
    return f"{text.counted(height, 'row')} of {width:,}"
