"""Leads from another tab to the Diagnose tab."""

from PySide6.QtWidgets import QPushButton

from quantscope.gui.app.tabs import Tabs
from quantscope.gui.diagnose.tab import DiagnoseTab
from quantscope.gui.widgets.basic import tip


class DiagnoseLink(QPushButton):
    def __init__(self) -> None:
        super().__init__("Which layer hurts?", flat=True)
        self.setToolTip(tip("Ranks the recipe's layers by their effect on the output, and offers fixes."))
        self.clicked.connect(self._follow)

    def _follow(self) -> None:
        tabs = self.window().findChild(Tabs)
        if tabs and isinstance(panel := tabs.show_tab("Diagnose"), DiagnoseTab):
            panel.run_if_needed()
