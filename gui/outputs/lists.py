"""A table of words, and a row of small pictures."""

from PySide6.QtCore import QModelIndex, QRectF, Qt, Signal
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QHeaderView

from quantscope.gui.outputs.colours import on_canvas
from quantscope.gui.widgets import theme
from quantscope.gui.widgets.basic import Graphic, scaled_font
from quantscope.gui.widgets.cards import image_of, paint_sketch
from quantscope.gui.widgets.tables import Table, TextRows
from quantscope.quant.views.parts import Listing, Tiles


def paint_words(painter: QPainter, room: QRectF, words: str) -> None:
    """As many whole lines as fit."""
    line = painter.fontMetrics().lineSpacing()
    painter.setPen(theme.current().text)
    painter.drawText(
        QRectF(room.left(), room.top(), room.width(), room.height() // line * line),
        Qt.TextFlag.TextWordWrap,
        words,
    )


class ListingView(Table):
    class_picked = Signal(int)

    def __init__(self) -> None:
        super().__init__("Table of the outputs")
        self.part, self._rows = Listing((), ()), TextRows((), 1, self)
        self.setModel(self._rows)
        self.clicked.connect(self._pick)
        self.activated.connect(self._pick)

    def show_part(self, part: Listing) -> None:
        if part == self.part:  # A click leads here, and must not lose the place in the table.
            return
        self.part = part
        self._rows.show(len(part.rows), lambda row, column: part.rows[row][column], part.headings)
        self.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        for column, heading in enumerate(part.headings[1:], 1):
            self.setColumnWidth(
                column, max(map(self.fontMetrics().horizontalAdvance, (heading, "−0.000"))) + 18
            )

    def _pick(self, index: QModelIndex) -> None:
        if self.part.classes:
            self.class_picked.emit(self.part.classes[index.row()])


class TilesView(Graphic):
    sample_picked = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.part = Tiles("", ())
        self.setFont(scaled_font(self.font(), 0.9))
        self.setMinimumSize(80, 70)

    def show_part(self, part: Tiles) -> None:
        self.part = part
        self.setAccessibleName(", ".join([part.title, *(tile.title for tile in part.tiles)]))
        self.update()

    def paintEvent(self, _event: QPaintEvent) -> None:
        colours, line, width = theme.current(), self.fontMetrics().height() + 2, self._width()
        with QPainter(self) as painter:
            painter.setPen(colours.muted)
            painter.drawText(QRectF(0, 0, self.width(), line), self.part.title)
            for number, tile in enumerate(self.part.tiles):
                picture, curve, words = tile.sketch
                room = QRectF(number * width + 2, line + 2, width - 8, self.height() - 2 * line - 6)
                if picture is not None:
                    room.setHeight(min(room.height(), room.width() * picture.shape[0] / picture.shape[1]))
                paint_sketch(
                    painter,
                    room,
                    None if picture is None else image_of(picture),
                    [] if curve is None else curve.tolist(),
                )
                paint_words(painter, room.adjusted(4, 2, -4, -2), words)
                painter.setPen(QPen(on_canvas(tile.role), 2) if tile.role else colours.muted)
                if tile.role:
                    painter.drawRect(room)
                painter.drawText(
                    QRectF(room.left(), room.bottom() + 2, room.width(), line),
                    Qt.AlignmentFlag.AlignCenter,
                    tile.title,
                )

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        number, tiles = int(event.position().x() // self._width()), self.part.tiles
        if 0 <= number < len(tiles) and (position := tiles[number].position) is not None:
            self.sample_picked.emit(position)

    def _width(self) -> float:
        return self.width() / max(1, len(self.part.tiles))
