"""The Overview's four cards on one page."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QWidget

from quantscope.gui.overview.costs import CostCard
from quantscope.gui.overview.health import HealthCard
from quantscope.gui.overview.modes import ModesCard
from quantscope.gui.overview.summary import SummaryCard
from quantscope.gui.state.document import Document
from quantscope.gui.widgets.basic import Scrolling, having
from quantscope.gui.widgets.layouts import hbox, vbox

_GAP = 8
_LEAST_LETTERS = 80  # in a line, for two cards side by side


class OverviewTab(Scrolling):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.summary, self.costs = SummaryCard(document), CostCard(document)
        self.health, self.modes = HealthCard(document), ModesCard(document)
        self.health.setMinimumHeight(10 * self.fontMetrics().height())
        self._below = hbox(spacing=_GAP)
        self._below.addWidget(self.health, 2)
        self._below.addWidget(self.modes, 3)
        page = having(QWidget(), objectName="sheet")
        column = vbox(self.summary, on=page, margins=(_GAP, _GAP, _GAP, _GAP), spacing=_GAP)
        column.addWidget(self.costs, 3)
        column.addLayout(self._below, 2)
        self.setWidget(page)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        is_narrow = self.width() < _LEAST_LETTERS * self.fontMetrics().horizontalAdvance("0")
        direction = QBoxLayout.Direction.TopToBottom if is_narrow else QBoxLayout.Direction.LeftToRight
        for row in (self.summary.row, self._below):
            row.setDirection(direction)
