"""Holds the plots' place while pyqtgraph is imported in the background, beside the opening of the file."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QStackedWidget

from quantscope.gui.document import Document
from quantscope.gui.widgets import EmptyState

if TYPE_CHECKING:
    from quantscope.gui.plots.pane import PlotPane


class PlotSlot(QStackedWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self.pane: PlotPane | None = None
        self.addWidget(EmptyState("", "Loading the plots…"))
        document.jobs.add().start(lambda _progress: import_module("quantscope.gui.plots.pane"), self._build)

    def _build(self, module: ModuleType) -> None:
        self.pane = pane = module.PlotPane(self._document)
        self.setCurrentIndex(self.addWidget(pane))
