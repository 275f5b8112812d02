"""A strip of every sample, whose thumbnails are read as they come into view."""

from functools import partial
from typing import Any

from PySide6.QtCore import QAbstractListModel, QModelIndex, QRectF, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QImage, QPainter, QPen
from PySide6.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from quantscope.gui.outputs.lists import paint_words
from quantscope.gui.state.jobs import Job
from quantscope.gui.widgets import theme
from quantscope.gui.widgets.basic import fill_rounded, scaled_font, tip
from quantscope.gui.widgets.cards import image_of, paint_sketch
from quantscope.gui.widgets.tables import DISPLAY, ROOT, TIP, Index
from quantscope.quant.base import text
from quantscope.quant.base.progress import Progress
from quantscope.quant.samples.preview import Sketch
from quantscope.quant.views.stored_samples import StoredSamples
from quantscope.quant.views.viewer import Note

_WIDTH, _PICTURE = 88, 50
_MOST_THUMBNAILS = 600
_Thumbnail = tuple[QImage | None, list[float], str]


class _Rows(QAbstractListModel):
    def __init__(self) -> None:
        super().__init__()
        self.stored: StoredSamples | None = None
        self.items: list[tuple[int, Note | None]] = []  # with each sample's position

    def rowCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else len(self.items)

    def data(self, index: Index, role: int = DISPLAY) -> Any:
        if role not in (DISPLAY, TIP) or not self.stored:
            return None
        position, note = self.items[index.row()]
        lines = text.plain(self.stored.name(position)), note.caption if note else ""
        return tip(*lines) if role == TIP else ", ".join(lines)


class _Cells(QStyledItemDelegate):
    def __init__(self, strip: "SampleStrip") -> None:
        super().__init__(strip)
        self._strip = strip

    def sizeHint(self, _option: QStyleOptionViewItem, _index: Index) -> QSize:
        return QSize(_WIDTH, _PICTURE + self._strip.fontMetrics().height() + 10)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        colours, strip, cell = theme.current(), self._strip, QRectF(option.rect).adjusted(1, 1, -1, -1)
        position, note = strip.rows.items[index.row()]
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            fill_rounded(painter, cell, theme.faded(colours.accent, 0.18), 4)
            painter.setPen(QPen(colours.accent, 2 if strip.hasFocus() else 1))
            painter.drawRoundedRect(cell, 4, 4)
        room = QRectF(cell.left() + 8, cell.top() + 3, cell.width() - 16, _PICTURE)
        image, curve, opening = strip.thumbnail(position)
        paint_sketch(painter, room, image, curve)
        paint_words(painter, room.adjusted(-4, 0, 4, 0), opening)
        if note:
            painter.setPen(colours.error if note.is_changed else colours.muted)
            words = painter.fontMetrics().elidedText(note.caption, Qt.TextElideMode.ElideRight, _WIDTH - 4)
            painter.drawText(cell.adjusted(0, _PICTURE + 3, 0, 0), Qt.AlignmentFlag.AlignCenter, words)
        painter.restore()


class SampleStrip(QListView):
    picked = Signal(int)  # a position

    def __init__(self, job: Job) -> None:
        super().__init__()
        self.rows, self._job = _Rows(), job
        self.thumbnails: dict[int, _Thumbnail] = {}
        self._row_of: dict[int, int] = {}
        self._is_following = False
        self._reading = QTimer(self, singleShot=True, interval=0)
        self._reading.timeout.connect(self._read)
        self.rows.setParent(self)
        self.setModel(self.rows)
        self.setItemDelegate(_Cells(self))
        self.setFont(scaled_font(self.font(), 0.82))
        self.setFlow(QListView.Flow.LeftToRight)
        self.setUniformItemSizes(True)
        self.setFrameShape(QListView.Shape.NoFrame)
        self.setHorizontalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setAccessibleName("Samples")
        bar = self.horizontalScrollBar().sizeHint().height()
        self.setFixedHeight(_PICTURE + self.fontMetrics().height() + 12 + bar)
        self.clicked.connect(self._pick)

    def show_samples(self, stored: StoredSamples | None, items: list[tuple[int, Note | None]]) -> None:
        if stored is not self.rows.stored:
            self._job.drop()
            self.thumbnails = {}
        self.rows.beginResetModel()
        self.rows.stored, self.rows.items = stored, items
        self._row_of = {position: row for row, (position, _) in enumerate(items)}
        self.rows.endResetModel()

    def show_position(self, position: int | None) -> int | None:
        """Returns its row, if it has one."""
        row, self._is_following = None if position is None else self._row_of.get(position), True
        if row is None:
            self.selectionModel().clear()
        elif row != self.currentIndex().row() or not self.selectedIndexes():
            self.setCurrentIndex(self.rows.index(row))
        self._is_following = False
        return row

    def thumbnail(self, position: int) -> _Thumbnail:
        if position not in self.thumbnails:
            self._reading.start()
        return self.thumbnails.get(position, (None, [], ""))

    def currentChanged(self, current: Index, previous: Index) -> None:
        super().currentChanged(current, previous)
        # Qt moves to the first row when the strip gets the focus, which is no choice of the user's.
        if not self._is_following and previous.isValid():
            self._pick(current)

    def _pick(self, index: Index | QModelIndex) -> None:
        if index.isValid():
            self.picked.emit(self.rows.items[index.row()][0])

    def _read(self) -> None:
        first, count = self.horizontalScrollBar().value() // _WIDTH, self.width() // _WIDTH + 2
        near = [position for position, _ in self.rows.items[max(0, first - 2) : first + 2 * count]]
        missing = [position for position in near if position not in self.thumbnails]
        if missing and self.rows.stored and not self._job.is_running:
            self._job.start(partial(_sketches, self.rows.stored, missing), self._take, is_brief=True)

    def _take(self, sketches: dict[int, Sketch]) -> None:
        for position, (picture, curve, words) in sketches.items():
            self.thumbnails[position] = (
                None if picture is None else image_of(picture),
                [] if curve is None else curve.tolist(),
                words,
            )
        for position in list(self.thumbnails)[:-_MOST_THUMBNAILS]:
            del self.thumbnails[position]
        self.viewport().update()


def _sketches(stored: StoredSamples, positions: list[int], progress: Progress) -> dict[int, Sketch]:
    found = {}
    for position in positions:
        progress.check()
        found[position] = stored.sketch(position)
    return found
