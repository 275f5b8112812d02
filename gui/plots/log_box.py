"""The box that makes counts logarithmic. It ticks itself when one bin swamps the rest."""

from PySide6.QtWidgets import QCheckBox

from quantscope.gui.widgets.basic import set_obstacle
from quantscope.quant.analysis.bins import is_swamped
from quantscope.quant.numerics.histogram import Histogram

_PURPOSE = "A logarithmic axis shows rare values. It comes on by itself when one bin swamps the rest."


class LogBox(QCheckBox):
    """The user's tick holds until it is cleared. Clearing it holds for that one plot."""

    def __init__(self) -> None:
        super().__init__("Log")
        self._is_always = False
        self._plot: object = None
        self._declined: object = None
        self.clicked.connect(self._take_click)

    def follow(self, counts: Histogram | None, plot: object) -> None:
        """`plot` is equal for as long as the same thing is plotted."""
        self._plot = plot
        if plot != self._declined:
            self._declined = None
        set_obstacle(self, None if counts else "Only counts have one.", _PURPOSE)
        self.setChecked(
            counts is not None and (self._is_always or (not self._declined and is_swamped(counts)))
        )

    def _take_click(self, is_ticked: bool) -> None:
        self._is_always = is_ticked and not self._declined
        self._declined = None if is_ticked else self._plot
