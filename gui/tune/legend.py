"""The key to the chart's marks."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from quantscope.gui.widgets import theme
from quantscope.gui.widgets.basic import LegendPart, scaled_font, tip


class Legend(LegendPart, QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._has_best = self._has_excess = False
        self.setFont(scaled_font(self.font(), 0.88))
        self.setFixedHeight(self.fontMetrics().height() + 12)
        self.setToolTip(
            tip(
                "Plain: a mode as it is, without Tune.",
                "Frontier: the files that no smaller one beats.",
                "Best: judged on all outputs, and on softened probabilities, so not always the highest.",
                "The wheel zooms; a double click shows all.",
            )
        )

    def set_marks(self, has_best: bool, has_excess: bool) -> None:
        self._has_best, self._has_excess = has_best, has_excess
        self.update()

    def paintEvent(self, _event: QPaintEvent) -> None:
        colours, left = theme.current(), 14.0
        keys = [
            ("■", colours.line, "plain"),
            ("●", colours.after, "tuned"),
            ("—", colours.after, "frontier"),
            ("- -", colours.error, "limit"),
            *[("★", colours.accent, "best")] * self._has_best,
            *[("□", colours.muted, "too much RAM")] * self._has_excess,
        ]
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), colours.canvas)
            for mark, colour, name in keys:
                for words, pen, gap in ((mark, colour, 5), (name, colours.muted, 16)):
                    width = self.fontMetrics().horizontalAdvance(words)
                    painter.setPen(pen)
                    painter.drawText(
                        QRectF(left, 4, width + 2, self.height() - 4), Qt.AlignmentFlag.AlignVCenter, words
                    )
                    left += width + gap
