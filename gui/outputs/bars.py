"""Paired bars from 0 to 1, each with its name."""

import math

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from quantscope.gui.widgets import theme
from quantscope.gui.widgets.basic import ElidedLabel, Graphic, Key, Scrolling, fill_rounded, scaled_font
from quantscope.gui.widgets.layouts import LEFT, RIGHT, hbox, vbox
from quantscope.quant.views.parts import Bar, Bars

_THICKNESS = 8


class _Rows(QWidget):
    picked = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.part = Bars("", ())
        self._small = scaled_font(self.font(), 0.85)
        self.row_height = 2 * self.fontMetrics().height()

    def paintEvent(self, event: QPaintEvent) -> None:
        colours, bars, measure = theme.current(), self.part.bars, self.fontMetrics().horizontalAdvance
        names = min(0.42 * self.width(), max((measure(_title(bar)) for bar in bars), default=0) + 4)
        left, width = names + 8, self.width() - names - measure("0.000") - 20
        with QPainter(self) as painter:
            for row, bar in enumerate(bars):
                top, half = row * self.row_height, self.row_height / 2 - 3
                painter.setFont(self.font())
                painter.setPen(colours.error if bar.remark in ("lost", "new", "moved") else colours.text)
                words = self.fontMetrics().elidedText(_title(bar), Qt.TextElideMode.ElideMiddle, int(names))
                painter.drawText(QRectF(0, top, names, 2 * half), RIGHT, words)
                painter.setFont(self._small)
                inset = half / 2 * (math.isnan(bar.before) or math.isnan(bar.after))  # One alone is centred.
                for value, colour, y in (
                    (bar.before, colours.before, top + inset),
                    (bar.after, colours.after, top + half - inset),
                ):
                    if not math.isnan(value):
                        length = max(1.5, min(1.0, value) * width)
                        fill_rounded(
                            painter, QRectF(left, y + (half - _THICKNESS) / 2, length, _THICKNESS), colour, 2
                        )
                        painter.setPen(colours.muted)
                        painter.drawText(QRectF(left + length + 4, y, 60, half), LEFT, f"{value:.3f}")
            if self.part.threshold is not None:
                x = left + self.part.threshold * width
                painter.setPen(QPen(colours.line, 1, Qt.PenStyle.DashLine))
                painter.drawLine(QPointF(x, 0), QPointF(x, len(bars) * self.row_height - 4))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        row = int(event.position().y() // self.row_height)
        if 0 <= row < len(self.part.bars) and (index := self.part.bars[row].class_index) is not None:
            self.picked.emit(index)


class BarsView(Graphic):
    def __init__(self) -> None:
        super().__init__()
        self.rows, self._title = _Rows(), ElidedLabel(tone="muted", scale=0.9)
        self.part = self.rows.part
        self._keys = Key("before"), Key("after")
        self.class_picked = self.rows.picked
        scrolling = Scrolling()
        scrolling.setWidget(self.rows)
        vbox(
            hbox(self._title, *self._keys, grows=self._title, spacing=10),
            scrolling,
            on=self,
            grows=scrolling,
            spacing=4,
        )

    def show_part(self, part: Bars) -> None:
        self._title.show_text(part.title)
        self.setAccessibleName(part.title)
        for key, legend in zip(self._keys, part.legends, strict=True):
            key.show_text(legend)
            key.setFixedWidth(key.sizeHint().width())
        self.part = self.rows.part = part
        self.rows.setMinimumHeight(len(part.bars) * self.rows.row_height)
        said = (f"{_title(bar)}: {bar.before:.3f}, then {bar.after:.3f}" for bar in part.bars)
        self.rows.setAccessibleName(". ".join([part.title, *said]))
        self.rows.update()


def _title(bar: Bar) -> str:
    return f"{bar.name} ({bar.remark})" if bar.remark else bar.name
