"""What the window shows while no model is open."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtWidgets import QFrame, QGridLayout, QPushButton, QVBoxLayout, QWidget

from quantscope.gui.widgets import appearance
from quantscope.gui.widgets.basic import ElidedLabel, Label, having, side_by_side, tip
from quantscope.quant.base import text

_CENTRE = Qt.AlignmentFlag.AlignHCenter
_RECENT_SHOWN = 5


class Welcome(QWidget):
    chosen = Signal(object)  # a recent file's Path

    def __init__(self) -> None:
        super().__init__()
        self.open, self.sample = (
            having(QPushButton("Open a model…"), objectName="primary"),
            QPushButton("Try the sample"),
        )
        self.sample.setToolTip(tip("A small digit classifier, with samples to calibrate and evaluate it on."))
        logo = Label()
        logo.setPixmap(appearance.logo().pixmap(QSize(88, 88), max(2, self.devicePixelRatioF())))
        self._hint, self._buttons = Label(tone="muted"), side_by_side(self.open, self.sample, spacing=10)
        card = having(QFrame(), objectName="drop")
        card.setFixedWidth(self.fontMetrics().horizontalAdvance("0") * 64)
        inside = QVBoxLayout(card)
        inside.setContentsMargins(24, 32, 24, 28)
        inside.addWidget(logo, alignment=_CENTRE)
        inside.addWidget(Label("Quantscope", bold=True, scale=2), alignment=_CENTRE)
        inside.addWidget(
            Label("See inside a model, make it smaller, and know what that costs."), alignment=_CENTRE
        )
        inside.addSpacing(18)
        inside.addWidget(self._buttons, alignment=_CENTRE)
        inside.addSpacing(6)
        inside.addWidget(self._hint, alignment=_CENTRE)

        self._paths: list[Path] = []
        self._recent_list = QWidget()
        self._recent_list.setFixedWidth(card.width())
        grid = QGridLayout(self._recent_list)
        grid.setVerticalSpacing(2)
        grid.setColumnStretch(1, 1)
        grid.addWidget(Label(" Recent", bold=True), 0, 0)
        self.recent = [(QPushButton(flat=True), ElidedLabel(tone="muted")) for _ in range(_RECENT_SHOWN)]
        for row, (button, folder) in enumerate(self.recent, 1):
            button.clicked.connect(partial(self._choose, row - 1))
            grid.addWidget(button, row, 0, Qt.AlignmentFlag.AlignLeft)
            grid.addWidget(folder, row, 1)
        layout = QVBoxLayout(self)
        layout.addStretch(2)
        layout.addWidget(card, alignment=_CENTRE)
        layout.addWidget(self._recent_list, alignment=_CENTRE)
        layout.addStretch(3)
        self.show_opening(False)

    def show_opening(self, is_opening: bool) -> None:
        self._hint.setText(
            "Opening the model…"
            if is_opening
            else "or drop a .tflite, .litertlm, .task, .pb or .quantscope file here"
        )

    def show_recent(self, paths: list[Path]) -> None:
        self._paths = paths
        self._recent_list.setVisible(bool(paths))
        for row, (button, folder) in enumerate(self.recent):
            button.setVisible(row < len(paths))
            folder.setVisible(row < len(paths))
            if row < len(paths):
                button.setText(text.elided(paths[row].name, 36).replace("&", "&&"))
                folder.show_text(text.plain(str(paths[row].parent)))

    def _choose(self, place: int) -> None:
        self.chosen.emit(self._paths[place])
