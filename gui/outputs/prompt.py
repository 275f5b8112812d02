"""Takes a prompt, and shows what both language models write after it."""

from PySide6.QtWidgets import QLineEdit, QPushButton, QWidget

from quantscope.gui.outputs.prose import ProseView
from quantscope.gui.state.continuations import Continuations
from quantscope.gui.widgets.basic import ElidedLabel, ProgressBar, for_the_window, set_obstacle
from quantscope.gui.widgets.layouts import hbox, vbox

_LINES = 5


class PromptPanel(QWidget):
    def __init__(self, state: Continuations) -> None:
        super().__init__()
        self._state = state
        self.prompt, self.button = QLineEdit(clearButtonEnabled=True), QPushButton()
        self.prompt.setAccessibleName("Prompt")
        self.bar, self.failure = ProgressBar("Continuing the prompt", 90), ElidedLabel(tone="error")
        self.sides, self._both = (ProseView(), ProseView()), QWidget()
        self._both.setFixedHeight(_LINES * self.fontMetrics().height() + 12)
        hbox(*self.sides, on=self._both, spacing=12)
        row = hbox(self.prompt, self.bar, self.button, grows=self.prompt, spacing=8)
        vbox(row, self.failure, self._both, on=self, margins=(12, 2, 12, 6), spacing=4)

        self.prompt.returnPressed.connect(self._ask)
        self.prompt.textChanged.connect(lambda typed: None if typed else state.ask(""))
        self.button.clicked.connect(lambda: state.job.cancel() if state.job.is_running else self._ask())
        state.changed.connect(self._show)
        self._show()

    def _ask(self) -> None:
        self._state.ask(self.prompt.text())

    def _show(self) -> None:
        state = self._state
        self.setVisible(state.is_offered)
        self.prompt.setPlaceholderText(state.obstacle or "Type a prompt, and both models continue it")
        for control in (self.prompt, self.button):
            set_obstacle(control, state.obstacle, "Each model takes its likeliest token, one after another.")
        self.button.setText("Stop" if state.job.is_running else "Continue")
        self.bar.setVisible(state.job.is_running)
        self.bar.show_fraction(state.job.fraction)
        self.failure.show_text(for_the_window(state.failure))
        self.failure.setVisible(bool(state.failure))
        self._both.setVisible(state.written is not None)
        for view, part in zip(self.sides, state.written or (), strict=False):
            view.show_part(part)
