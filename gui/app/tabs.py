"""The tabs in the middle of the window. To add one, add a row to TABS."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple, cast

from PySide6.QtCore import Qt
from PySide6.QtSvg import QSvgGenerator  # noqa: F401  # for the graph; see `_import_panels`
from PySide6.QtWidgets import QTabWidget, QWidget

from quantscope.gui.state.document import Document
from quantscope.gui.widgets.basic import paint_in_the_next_turn
from quantscope.gui.widgets.layouts import vbox
from quantscope.quant.base.progress import Progress

if TYPE_CHECKING:
    from quantscope.gui.browser.tensors_tab import TensorsTab


class Tab(NamedTuple):
    title: str
    panel: str  # "module:Class" under quantscope.gui; made as `Class(document)` when first shown
    shows_plots: bool = True  # False gives it the whole height


# A panel may be made at any time, so it starts by showing the document as it is.
TABS = (
    Tab("Overview", "overview.tab:OverviewTab", shows_plots=False),
    Tab("Graph", "browser.graph_tab:GraphTab"),
    Tab("Tensors", "browser.tensors_tab:TensorsTab"),
    Tab("Compare", "compare.tab:CompareTab", shows_plots=False),
    Tab("Diagnose", "diagnose.tab:DiagnoseTab"),
    Tab("Tune", "tune.tab:TuneTab", shows_plots=False),
    Tab("Candidates", "candidates.tab:CandidatesTab", shows_plots=False),
    Tab("Target", "target.tab:TargetTab", shows_plots=False),
)


def _panel_class(tab: Tab) -> Callable[[Document], QWidget]:
    module, name = tab.panel.split(":")
    panel: Callable[[Document], QWidget] = getattr(import_module(f"quantscope.gui.{module}"), name)
    return panel


def _import_panels(progress: Progress) -> None:
    """Runs in a job, where loading Qt or pyqtgraph can crash: the window has loaded all that panels use."""
    for tab in TABS:
        progress.check()
        _panel_class(tab)


class Tabs(QTabWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._panels: dict[str, QWidget] = {}
        self.setDocumentMode(True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # one stop for the Tab key, and that is the bar
        self.tabBar().setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.tabBar().setAccessibleName("Views")
        for tab in TABS:
            page = QWidget()
            vbox(on=page)
            self.addTab(page, tab.title)
        self.currentChanged.connect(self._build_current)
        self._build_current()
        self._loading = document.jobs.add()
        self._is_loaded = False
        document.preview_changed.connect(self._load_the_rest)

    @property
    def current(self) -> Tab:
        return TABS[self.currentIndex()]

    @property
    def titles(self) -> list[str]:
        return [tab.title for tab in TABS]

    def show_tab(self, title: str) -> QWidget:
        """Brings the tab to the front, and returns its panel."""
        self.setCurrentIndex(self.titles.index(title))
        self._build_current()
        return self._panels[title]

    def show_ailing(self, label: str) -> None:
        """The Tensors tab, listing those with this health finding."""
        cast("TensorsTab", self.show_tab("Tensors")).list_ailing(label)

    def _load_the_rest(self) -> None:
        """Imports the other tabs once the first screen is complete, so that none stalls when first shown."""
        if self._document.preview and not self._is_loaded:
            self._is_loaded = True
            self._loading.start(_import_panels, lambda _none: None)

    def _build_current(self) -> None:
        tab, layout = self.current, self.currentWidget().layout()
        if tab.title not in self._panels and layout is not None:
            panel = _panel_class(tab)(self._document)
            self._panels[tab.title] = panel
            layout.addWidget(panel)
            paint_in_the_next_turn(self.currentWidget())
