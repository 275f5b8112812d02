"""An entry of a legend."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent

from quantscope.gui import theme
from quantscope.gui.widgets import ElidedLabel


class Key(ElidedLabel):
    """`role` names its colour in the theme."""

    def __init__(self, role: str, words: str = "", more: str = "", *, is_line: bool = False) -> None:
        super().__init__(tone="muted", scale=0.92)
        self._role, self._thickness = role, 2.0 if is_line else 9.0
        self.setContentsMargins(14, 0, 0, 0)
        self.show_text(words, more)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(getattr(theme.current(), self._role))
            painter.drawRoundedRect(
                QRectF(0, (self.height() - self._thickness) / 2, 9, self._thickness), 2, 2
            )
