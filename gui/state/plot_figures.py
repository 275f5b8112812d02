"""What the plots show of the selected tensor."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from quantscope.quant.analysis.arrangement import Arrangement, weight_arrangement
from quantscope.quant.analysis.distribution import Distribution
from quantscope.quant.analysis.stored import Stored

if TYPE_CHECKING:
    from quantscope.gui.state.document import Document


class PlotFigures(QObject):
    changed = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._figures = document.tensor_figures
        self._figures.changed.connect(self.changed)

    @property
    def distribution(self) -> Distribution | None:
        return self._figures.distribution

    @property
    def stored(self) -> Stored | None:
        """The values that `distribution` describes, if they are known one by one."""
        return self._figures.described if self.distribution and not self.distribution.is_estimate else None

    @property
    def arrangement(self) -> Arrangement | None:
        request = self._figures.request
        return weight_arrangement(request.tensor) if request and self.stored else None
