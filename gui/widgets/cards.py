"""Cards on the canvas, and a grid of them that shows samples."""

from collections.abc import Sequence

from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QImage, QPainter, QPaintEvent, QPen, QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from quantscope.gui.widgets import theme
from quantscope.gui.widgets.basic import ElidedLabel, Label, Scrolling, Tone, having
from quantscope.gui.widgets.layouts import grid_of, vbox
from quantscope.quant.base import text
from quantscope.schema.dtypes import Array

GAP = 10


class Card(QWidget):
    """A rounded surface, outlined in the colour of its `tone` if it has one. Fill its `column`."""

    def __init__(self, margin: int = 12, tone: Tone | None = None) -> None:
        super().__init__()
        self.tone = tone
        self.column = vbox(on=self, margins=(margin, margin - 2, margin, margin - 2), spacing=2)

    def paintEvent(self, _event: QPaintEvent) -> None:
        colours = theme.current()
        hue = getattr(colours, self.tone) if self.tone else None
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(theme.faded(hue or colours.border, 0.6))
            painter.setBrush(theme.mixed(colours.surface, hue, 0.08) if hue else colours.surface)
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), 6, 6)


class Sheet(Scrolling):
    """A column of cards that scrolls."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)

    def show_parts(self, parts: Sequence[QWidget]) -> None:
        canvas = having(QWidget(), objectName="sheet")
        canvas.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._column = vbox(*parts, None, on=canvas, margins=(12, 12, 12, 12), spacing=GAP)
        if earlier := self.takeWidget():  # a button on it may be what led here
            earlier.setParent(self)
            earlier.deleteLater()
        self.setWidget(canvas)

    def insert_parts(self, place: int, parts: Sequence[QWidget]) -> None:
        for number, part in enumerate(parts, place):
            self._column.insertWidget(number, part)


class CardGrid(QWidget):
    """Cards of one width, in as many columns as fit."""

    def __init__(self, cards: Sequence[QWidget], least_width: int, most_columns: int = 6) -> None:
        super().__init__()
        self.cards, self._least_width, self._most_columns = cards, least_width, most_columns
        self._columns = 0
        self._grid = grid_of(self, grows=0, spacing=(GAP, GAP))
        for card in cards:
            card.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._arrange(min(4, most_columns))

    def resizeEvent(self, _event: QResizeEvent) -> None:
        self._arrange(max(1, min(self._most_columns, (self.width() + GAP) // (self._least_width + GAP))))

    def _arrange(self, columns: int) -> None:
        if columns != self._columns:
            self._columns = columns
            for place, card in enumerate(self.cards):
                self._grid.removeWidget(card)
                self._grid.addWidget(card, *divmod(place, columns))
            for column in range(self._most_columns):
                self._grid.setColumnStretch(column, int(column < columns))


class Drawing(QWidget):
    """A picture (uint8 RGB), or else a curve of heights from 0 to 1."""

    def __init__(self, picture: Array | None, curve: Array | None, height: int) -> None:
        super().__init__()
        self.setFixedHeight(height)
        self.image = None if picture is None else image_of(picture)
        self.curve: list[float] = [] if curve is None else curve.tolist()

    def paintEvent(self, _event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            paint_sketch(painter, QRectF(self.rect()).adjusted(0, 2, 0, -4), self.image, self.curve)


def image_of(picture: Array) -> QImage:
    """From uint8 RGB."""
    rows, columns, _ = picture.shape
    pixels = picture.tobytes()
    return QImage(pixels, columns, rows, 3 * columns, QImage.Format.Format_RGB888).copy()


def paint_sketch(painter: QPainter, room: QRectF, image: QImage | None, curve: Sequence[float]) -> None:
    if image:
        size = QSizeF(image.size()).scaled(room.size(), Qt.AspectRatioMode.KeepAspectRatio)
        place = QRectF(QPointF(), size)
        place.moveCenter(room.center())
        # A small picture keeps its pixels: they are what the model sees.
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, size.width() <= 2 * image.width())
        painter.drawImage(place, image)
    elif curve:
        heights = [*curve, *curve] if len(curve) == 1 else curve
        step = room.width() / (len(heights) - 1)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(theme.current().before, 1))
        painter.drawPolyline(
            [
                QPointF(room.left() + n * step, room.bottom() - y * room.height())
                for n, y in enumerate(heights)
            ]
        )


def remark(tone: Tone | None, title: str, *lines: str) -> Card:
    card = Card(tone=tone)
    if title:
        card.column.addWidget(Label(title, tone or "text", wraps=True, bold=True))
    for words in lines:
        card.column.addWidget(Label(words, "text" if tone else "muted", wraps=True))
    return card


def line(words: str, tone: Tone = "text", *, bold: bool = False, scale: float = 1) -> ElidedLabel:
    label = ElidedLabel(tone=tone, bold=bold, scale=scale)
    label.show_text(text.plain(words))
    return label
