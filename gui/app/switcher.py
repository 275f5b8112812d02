"""The toolbar's list of candidates, and Keep."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QPushButton, QWidget

from quantscope.gui.state.document import Document
from quantscope.gui.widgets.basic import Choice, set_obstacle
from quantscope.gui.widgets.layouts import hbox
from quantscope.quant.base import text


class Switcher(QWidget):
    def __init__(self, document: Document, keep: QAction) -> None:
        super().__init__()
        self._document, self._candidates, self._action = document, document.candidates, keep
        self._listed: list[tuple[str | None, str]] = []
        self.choice, self.keep = Choice("Candidate"), QPushButton("+ Keep")
        self.choice.setMinimumContentsLength(24)
        for control in (self.choice, self.keep):
            control.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # A click leaves the keyboard where it was.
        hbox(self.choice, self.keep, on=self, margins=(4, 0, 0, 0), spacing=6)
        self.choice.activated.connect(self._switch)
        self.keep.clicked.connect(keep.trigger)
        for signal in (self._candidates.changed, document.preview_changed):
            signal.connect(self._show)
        self._show()

    def _show(self) -> None:
        document, present = self._document, self._candidates.present
        kept = [each for each in self._candidates.items if each.recipe]
        listed: list[tuple[str | None, str]] = [] if present else [(None, "Not kept")]
        listed += [(each.name, text.elided(each.name)) for each in kept]
        if listed != self._listed:
            self._listed = listed
            self.choice.set_choices(listed)
        self.choice.show_value(present and present.name)
        set_obstacle(
            self.choice, None if kept else "No recipe is kept yet.", "Switch to a recipe that you kept."
        )
        obstacle = f'This recipe is kept as "{present.name}".' if present else document.preview_obstacle
        obstacle = obstacle if document.model else "Open a model first."
        set_obstacle(self.keep, obstacle, "Keep this recipe as a candidate, with its figures.")
        self._action.setEnabled(not obstacle)

    def _switch(self) -> None:
        if candidate := self._candidates.named(self.choice.currentData()):
            self._candidates.switch_to(candidate)
