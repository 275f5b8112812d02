"""A strip above the results: work under way, a failure, or that the figures are stale."""

from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from quantscope.gui.widgets import theme
from quantscope.gui.widgets.basic import Label, ProgressBar, Tone
from quantscope.gui.widgets.layouts import hbox


class Banner(QWidget):
    def __init__(self, work: str) -> None:
        super().__init__()
        self._tone: Tone = "accent"
        self.title, self.detail = Label(bold=True), Label(wraps=True)
        self.bar = ProgressBar(f"Progress of the {work}", 200)
        hbox(
            self.title, self.detail, self.bar, on=self, grows=self.detail, margins=(12, 6, 12, 6), spacing=10
        )
        self.hide()

    def say(self, tone: Tone, title: str, detail: str, fraction: float | None = None) -> None:
        self._tone = tone
        self.title.setText(title)
        self.title.set_tone(tone)
        self.detail.setText(detail)
        self.bar.setVisible(fraction is not None)
        self.bar.show_fraction(fraction)
        self.show()
        self.update()

    def paintEvent(self, _event: QPaintEvent) -> None:
        colours = theme.current()
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), theme.mixed(colours.surface, getattr(colours, self._tone), 0.13))
