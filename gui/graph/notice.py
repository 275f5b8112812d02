"""A message over the canvas: work under way, a failure, or nothing to show."""

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QFrame, QPushButton, QVBoxLayout, QWidget

from quantscope.gui.widgets.basic import Label, ProgressBar

_PATIENCE_MS = 250  # quicker work shows no notice, which would only flash


class Notice(QFrame):
    clicked = Signal(str)  # the button's text

    def __init__(self, over: QWidget) -> None:
        super().__init__(over)
        self.label = Label(wraps=True)
        self.label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.bar = ProgressBar("Graph progress", 240)
        self.button = QPushButton()
        self.button.clicked.connect(self._click)
        self._delay = QTimer(self, singleShot=True, interval=_PATIENCE_MS)
        self._delay.timeout.connect(self.show)

        column = QVBoxLayout(self)
        column.addWidget(self.label)
        column.addWidget(self.bar, alignment=Qt.AlignmentFlag.AlignCenter)
        column.addWidget(self.button, alignment=Qt.AlignmentFlag.AlignCenter)
        self.setFrameShape(QFrame.Shape.StyledPanel)
        self.setAutoFillBackground(True)
        self.setMinimumWidth(260)
        QVBoxLayout(over).addWidget(self, alignment=Qt.AlignmentFlag.AlignCenter)
        self.hide()

    def say(self, message: str, button: str = "", *, working: bool = False) -> None:
        self.label.setText(message)
        self.button.setText(button)
        self.button.setVisible(bool(button))
        self.bar.setVisible(working)
        self.bar.setValue(0)
        self.dismiss()
        if working:
            self._delay.start()
        else:
            self.show()

    def dismiss(self) -> None:
        self._delay.stop()
        self.hide()

    def _click(self) -> None:
        self.clicked.emit(self.button.text())
