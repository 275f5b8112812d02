"""A table of words, and a row of small pictures or a list of sentences."""

from PySide6.QtCore import QEvent, QModelIndex, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QHelpEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QHeaderView, QToolTip

from quantscope.gui.outputs.colours import on_canvas
from quantscope.gui.widgets import theme
from quantscope.gui.widgets.basic import Graphic, fill_rounded, scaled_font, tip
from quantscope.gui.widgets.cards import image_of, paint_sketch
from quantscope.gui.widgets.tables import Table, TextRows
from quantscope.quant.views.parts import Listing, Tile, Tiles

_WIDEST_TITLE = "new −0.000"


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
        colours, line = theme.current(), self.fontMetrics().height() + 2
        with QPainter(self) as painter:
            painter.setPen(colours.muted)
            painter.drawText(QRectF(0, 0, self.width(), line), self.part.title)
            for tile, place in zip(self.part.tiles, self.places(), strict=True):
                picture, curve, words = tile.sketch
                if self._are_words:
                    self._paint_sentence(painter, tile, place)
                    continue
                room = place.adjusted(2, 2, -6, -line - 4)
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

    def _paint_sentence(self, painter: QPainter, tile: Tile, place: QRectF) -> None:
        colours, metrics, middle = theme.current(), self.fontMetrics(), Qt.AlignmentFlag.AlignVCenter
        if tile.role or tile.position is None:
            tint = on_canvas(tile.role) if tile.role else colours.muted
            fill_rounded(painter, place, theme.faded(tint, 0.14), 3)
        titles = max(metrics.horizontalAdvance(each) for each in (_WIDEST_TITLE, tile.title)) + 6
        painter.setPen(on_canvas(tile.role) if tile.role else colours.muted)
        painter.drawText(
            QRectF(0, place.top(), titles, place.height()), middle | Qt.AlignmentFlag.AlignRight, tile.title
        )
        room = place.adjusted(titles + 10, 0, -4, 0)
        painter.setPen(colours.text)
        words = metrics.elidedText(tile.sketch.words, Qt.TextElideMode.ElideRight, int(room.width()))
        painter.drawText(room, middle, words)

    def places(self) -> list[QRectF]:
        """Of each tile. Sentences lie one under another, since a narrow column cannot be read."""
        line, count = self.fontMetrics().height() + 2, len(self.part.tiles)
        width, height = float(self.width()), float(self.height() - line)
        if self._are_words:
            step = min(1.5 * line, height / count)
            return [QRectF(0, line + n * step, width, step) for n in range(count)]
        return [QRectF(n * width / count, line, width / count, height) for n in range(count)]

    @property
    def _are_words(self) -> bool:
        return len(self.part.tiles) > 1 and all(tile.sketch.words for tile in self.part.tiles)

    def _tile_at(self, point: QPointF) -> Tile | None:
        placed = zip(self.part.tiles, self.places(), strict=True)
        return next((tile for tile, place in placed if place.contains(point)), None)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if (tile := self._tile_at(event.position())) and tile.position is not None:
            self.sample_picked.emit(tile.position)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (tile := self._tile_at(QPointF(event.pos()))):
            QToolTip.showText(event.globalPos(), tip(tile.sketch.words), self)
            return True
        return super().event(event)
