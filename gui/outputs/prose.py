"""A text whose tokens are shaded, each with a tooltip."""

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QTextEdit

from quantscope.gui.widgets import theme
from quantscope.gui.widgets.basic import ElidedLabel, Graphic, is_theme_change, tip
from quantscope.gui.widgets.layouts import vbox
from quantscope.quant.base import text
from quantscope.quant.views.parts import Prose

_DARKEST = 0.7  # The text's own colour can still be read on it, in both themes.


class ProseView(Graphic):
    def __init__(self) -> None:
        super().__init__()
        self.part = Prose("", ())
        self.title, self.page = ElidedLabel(tone="muted", scale=0.9), QTextEdit(readOnly=True)
        self.page.setUndoRedoEnabled(False)
        self.page.setTabChangesFocus(True)
        self.page.setMinimumHeight(2 * self.fontMetrics().height())
        self.page.setTextInteractionFlags(
            Qt.TextInteractionFlag.TextSelectableByMouse | Qt.TextInteractionFlag.TextSelectableByKeyboard
        )
        vbox(self.title, self.page, on=self, grows=self.page, spacing=2)

    def show_part(self, part: Prose) -> None:
        if part == self.part:  # The place in a long text must not be lost.
            return
        self.part = part
        self.title.show_text(part.title)
        for widget in (self, self.page):
            widget.setAccessibleName(part.title)
        self._write()

    def changeEvent(self, event: QEvent) -> None:
        if is_theme_change(event) and self.part.spans:
            self._write()
        super().changeEvent(event)

    def _write(self) -> None:
        colours = theme.current()
        self.page.clear()
        cursor = QTextCursor(self.page.document())
        cursor.beginEditBlock()
        for span in self.part.spans:
            form = QTextCharFormat()
            form.setForeground(colours.muted if span.is_muted else colours.text)
            form.setBackground(theme.faded(colours.after, _DARKEST * span.heat))
            form.setFontUnderline(span.is_changed)
            form.setToolTip(tip(*span.remarks))
            # A line break is a token too, and as a sign it can be shaded and wastes no room.
            cursor.insertText("↵ ".join(map(text.plain, span.text.split("\n"))), form)
        cursor.endEditBlock()
        self.page.moveCursor(QTextCursor.MoveOperation.Start)
