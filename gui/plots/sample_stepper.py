"""Says which samples an activation's plot shows, and steps through them."""

from functools import partial

from PySide6.QtCore import QEvent, QSize
from PySide6.QtWidgets import QToolButton, QWidget

from quantscope.gui.state.document import Document
from quantscope.gui.widgets import appearance
from quantscope.gui.widgets.basic import Label, having, is_theme_change, set_obstacle, tip
from quantscope.gui.widgets.layouts import hbox
from quantscope.quant.base import text


class SampleStepper(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._chosen, self._figures = document.chosen_sample, document.plot_figures
        self.label = Label(scale=0.92)
        self.back, self.forward = _button("Previous sample"), _button("Next sample")
        self.clear = _button("Stop following this sample")
        hbox(self.back, self.label, self.forward, self.clear, on=self, spacing=0)
        self.back.clicked.connect(partial(self._step, -1))
        self.forward.clicked.connect(partial(self._step, 1))
        self.clear.clicked.connect(self._choose_none)
        self._colour_icons()

    def follow(self) -> None:
        chosen, figures = self._chosen, self._figures
        self.setVisible(figures.can_run and bool(chosen.samples or chosen.sample))
        position = 0 if figures.scope == "first" else chosen.position
        if position is not None and chosen.samples:
            self.label.setText(f"Sample {position + 1:,} of {len(chosen.samples):,}")
        elif chosen.sample:
            self.label.setText(text.elided(text.plain(chosen.sample.name), 20) or "One sample")
        elif figures.scope == "many":
            self.label.setText(text.counted(figures.count, "sample") if figures.channels else "Samples")
        else:
            self.label.setText("Calibration" if figures.distribution else "No sample")
        self.label.setToolTip(tip(text.plain(chosen.sample.name)) if chosen.sample else "")
        self.label.set_tone("muted" if figures.is_stale else "text")
        for button in (self.back, self.forward):
            set_obstacle(
                button, None if chosen.samples else "No samples are loaded.", button.accessibleName()
            )
        # It keeps its place, so that the arrows do not move from under the pointer.
        set_obstacle(
            self.clear, None if chosen.sample else "No sample is chosen.", "Stop following this sample"
        )

    def changeEvent(self, event: QEvent) -> None:
        if is_theme_change(event) and self.layout() is not None:
            self._colour_icons()

    def _colour_icons(self) -> None:
        for button, name in ((self.back, "left"), (self.forward, "right"), (self.clear, "close")):
            button.setIcon(appearance.icon(name))

    def _step(self, distance: int) -> None:
        if self._figures.scope == "first":
            self._chosen.go_to(distance)
        else:
            self._chosen.step(distance)

    def _choose_none(self) -> None:
        self._chosen.choose(None)


def _button(name: str) -> QToolButton:
    return having(QToolButton(), accessibleName=name, autoRaise=True, iconSize=QSize(14, 14))
