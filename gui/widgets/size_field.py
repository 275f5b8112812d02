"""A field for a number of bytes."""

from PySide6.QtWidgets import QLineEdit

from quantscope.gui.widgets.basic import tip


class SizeField(QLineEdit):
    def __init__(self, name: str, purpose: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setPlaceholderText("e.g. 96kB")
        self.setToolTip(tip(purpose, "Write 96kB, 1.5MiB or whole bytes."))
        self.setFixedWidth(self.fontMetrics().horizontalAdvance("e.g. 96kB") + 22)

    def show_text(self, typed: str) -> None:
        """The same text leaves the cursor where it is."""
        if typed != self.text():
            self.setText(typed)
