"""The main window: puts the panels around one document."""

from itertools import pairwise

from PySide6.QtCore import QEvent, QSize, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeySequence
from PySide6.QtWidgets import QMainWindow, QSplitter, QToolButton, QWidget

from quantscope.gui.app.commands import Commands
from quantscope.gui.app.garbage import Collector
from quantscope.gui.app.menus import Menus
from quantscope.gui.app.messages import Messages
from quantscope.gui.app.status import StatusBar
from quantscope.gui.app.tabs import Tabs
from quantscope.gui.app.welcome import Welcome
from quantscope.gui.browser.inspector import Inspector
from quantscope.gui.browser.tree import TreePanel
from quantscope.gui.compare.quality_figure import QualityFigure
from quantscope.gui.plots.pane import PlotPane
from quantscope.gui.recipe.controls import Controls
from quantscope.gui.state.document import Document
from quantscope.gui.state.settings import Settings
from quantscope.gui.widgets import appearance, dialogs
from quantscope.gui.widgets.basic import FilterBox, Scrolling, having, paint_in_the_next_turn, rule
from quantscope.gui.widgets.layouts import stack, vbox
from quantscope.quant.base import text
from quantscope.resources import SAMPLE_MODEL

_PREFERRED, _SMALLEST = QSize(1440, 900), QSize(960, 560)
_ROWS = (560, 440)  # the shares of the tabs and the plots


class MainWindow(QMainWindow):
    def __init__(self, settings: Settings | None = None) -> None:
        super().__init__()
        self._follow_theme()  # before there are children to restyle
        self._settings = settings = settings or Settings()
        self.document = document = Document(self)
        self._collector = Collector(document)
        self.commands = Commands(self, document, settings)
        self.welcome, self.tree, self.tabs = Welcome(), TreePanel(document), Tabs(document)
        self.plots, self.controls, self.inspector = (
            PlotPane(document),
            Controls(document),
            Inspector(document),
        )
        self.messages, self.status = Messages(document), StatusBar(document)
        self.status.add_figure(QualityFigure(document))
        self.menus = Menus(self, document, self.commands, settings, self.tabs)
        self.fold = having(QToolButton(autoRaise=True), objectName="corner")
        self.tabs.setCornerWidget(self.fold)
        self._lay_out()
        self._connect()
        self.setAcceptDrops(True)
        self.setWindowIcon(appearance.logo())
        self.resize(self.screen().availableSize().boundedTo(_PREFERRED).expandedTo(_SMALLEST))
        self.restoreGeometry(settings.layout("window"))
        self._reset_layout()
        for name, splitter in self._splitters.items():
            splitter.restoreState(settings.layout(name))
        self._show_model()

    def _lay_out(self) -> None:
        side = QWidget()
        vbox(self.controls, rule(), self.inspector, on=side, grows=self.inspector)
        self.side = Scrolling()
        self.side.setWidget(side)
        self.side.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.side.setMinimumWidth(self.fontMetrics().horizontalAdvance("0") * 38)
        rows, columns = QSplitter(Qt.Orientation.Vertical, handleWidth=1), QSplitter(handleWidth=1)
        for splitter, parts in ((rows, (self.tabs, self.plots)), (columns, (self.tree, rows, self.side))):
            for pane in parts:
                splitter.addWidget(pane)
        rows.setStretchFactor(0, 3)
        rows.setStretchFactor(1, 2)
        rows.setCollapsible(0, False)
        columns.setStretchFactor(1, 1)
        columns.setCollapsible(1, False)
        self._splitters = {"rows": rows, "columns": columns}
        self._pages, centre = stack(self.welcome, columns), QWidget()
        vbox(self._pages, self.messages, on=centre, grows=self._pages)
        self.setCentralWidget(centre)
        self.setStatusBar(self.status)

    def _connect(self) -> None:
        document, commands, menus = self.document, self.commands, self.menus
        self.welcome.open.clicked.connect(commands.choose_model)
        self.welcome.sample.clicked.connect(commands.open_sample)
        self.welcome.chosen.connect(commands.open)
        self.tabs.currentChanged.connect(self._show_plots)
        document.data_wanted.connect(commands.add_data)
        document.diagnosis_wanted.connect(lambda: self.tabs.show_tab("Diagnose"))
        document.diagnosis_wanted.connect(document.diagnoses.run_if_needed)
        document.overview.finding_wanted.connect(self._show_finding)
        document.model_changed.connect(self._show_model)
        document.project.changed.connect(self._show_title)
        document.comparison_wanted.connect(lambda: self.tabs.show_tab("Compare"))
        document.other_changed.connect(self._show_other)
        document.opening.changed.connect(self._show_opening)
        menus.add(menus.edit, "&Find", self._find, QKeySequence.StandardKey.Find)
        menus.add(menus.edit, "R&ules…", self.controls.show_rules, "Ctrl+U")
        self.plots_shown = menus.add(menus.view, "&Plots", self._fold_plots, "Ctrl+J")
        self.plots_shown.setCheckable(True)
        self.plots_shown.setChecked(not self._settings.plots_are_folded)
        self.fold.clicked.connect(self.plots_shown.trigger)
        self._splitters["rows"].splitterMoved.connect(self._follow_splitter)
        menus.add(menus.view, "&Filter the Tree", self._filter_tree, "Ctrl+L")
        menus.add(menus.view, "&Reset the Layout", self._unfold_all)

    def shut_down(self) -> None:
        """Returns when no thread or child process of the window's is left."""
        self.document.shut_down()
        self._collector.stop()

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self.commands.may_quit():
            return event.ignore()
        states = {name: splitter.saveState() for name, splitter in self._splitters.items()}
        self._settings.store_layout({"window": self.saveGeometry(), **states})
        self.hide()
        self.shut_down()
        self.commands.projects.recovery.discard()
        event.accept()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if dialogs.local_files(event.mimeData()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        if paths := dialogs.local_files(event.mimeData()):
            event.acceptProposedAction()
            # Later, since a dialog opened now would freeze the program that the files came from.
            QTimer.singleShot(0, self, lambda: self.commands.take_dropped(paths))

    def event(self, event: QEvent) -> bool:
        if event.type() is QEvent.Type.ApplicationPaletteChange:
            self._follow_theme()
            self.menus.tint_icons()
        return super().event(event)

    def focusNextPrevChild(self, is_forward: bool) -> bool:
        self._sort_tab_stops()
        return super().focusNextPrevChild(is_forward)

    def _sort_tab_stops(self) -> None:
        """Pane by pane. Qt would put whatever is made late, as most tabs and plots are, last of all."""
        stops: list[QWidget] = []
        # The walk must not come round to the window: PySide 6.8 would make the last part its owner, and
        # take the menus for deleted as soon as that part is.
        part: QWidget | None = self
        last = self.previousInFocusChain()
        while part and part is not last and (part := part.nextInFocusChain()):
            if part.focusPolicy() & Qt.FocusPolicy.TabFocus and not part.focusProxy():
                stops.append(part)
        panes = (self.welcome, self.tree, self.tabs, self.plots, self.side, self.messages, self.status)
        ordered = [stop for pane in (*panes, self.menus.toolbar) for stop in stops if pane.isAncestorOf(stop)]
        for first, second in pairwise(ordered):
            self.setTabOrder(first, second)

    def _follow_theme(self) -> None:
        self.setStyleSheet(appearance.style_sheet())

    def _reset_layout(self) -> None:
        unit = self.fontMetrics().horizontalAdvance("0")
        tree, side = 33 * unit, 41 * unit
        self._splitters["columns"].setSizes([tree, max(1, self.width() - tree - side), side])
        self._splitters["rows"].setSizes(_ROWS)

    def _unfold_all(self) -> None:
        self.plots_shown.setChecked(True)
        self._fold_plots()
        self._reset_layout()

    def _find(self) -> None:
        """In the field of the tab on show that is nearest the keyboard. A tab without one has the tree's."""
        page = self.tabs.currentWidget()
        near: QWidget | None = self.focusWidget()
        fields = [field for field in page.findChildren(FilterBox) if field.isVisible() and field.isEnabled()]
        while near and page.isAncestorOf(near) and not any(map(near.isAncestorOf, fields)):
            near = near.parentWidget()
        if field := max(fields, key=lambda each: bool(near and near.isAncestorOf(each)), default=None):
            field.setFocus()
            field.selectAll()
        else:
            self._filter_tree()

    def _filter_tree(self) -> None:
        columns = self._splitters["columns"]
        tree, middle, side = columns.sizes()
        if not tree:
            columns.setSizes([middle // 4, middle - middle // 4, side])
        self.tree.filter.setFocus()
        self.tree.filter.selectAll()

    def _show_model(self) -> None:
        path = self.document.path
        if path and path != SAMPLE_MODEL.absolute():
            self._settings.note_opened(path)
        self.welcome.show_recent(self._settings.recent_files)
        self._pages.setCurrentIndex(int(self.document.model is not None))
        (self.tree.view if self.document.model else self.welcome.open).setFocus()
        self._show_plots()
        self._show_title()
        if page := self._pages.currentWidget():
            paint_in_the_next_turn(page)

    def _show_opening(self) -> None:
        self.welcome.show_opening(self.document.opening.is_running)

    def _show_plots(self) -> None:
        has_plots, are_wanted = self.tabs.current.shows_plots, self.plots_shown.isChecked()
        self.plots.setVisible(has_plots and are_wanted)
        self.fold.setVisible(has_plots)
        self.fold.setText("Hide plots" if are_wanted else "Show plots")

    def _fold_plots(self) -> None:
        self._settings.store_plots_folded(not self.plots_shown.isChecked())
        self._show_plots()
        if self.plots.isVisible() and not self._splitters["rows"].sizes()[1]:
            self._splitters["rows"].setSizes(_ROWS)

    def _follow_splitter(self) -> None:
        """To drag the plots shut is to fold them."""
        if self.plots.isVisible() and not self._splitters["rows"].sizes()[1]:
            self.plots_shown.trigger()

    def _show_finding(self, label: str, plot: str) -> None:
        self.tabs.show_ailing(label)
        if not self.plots_shown.isChecked():
            self.plots_shown.trigger()
        bar = self.plots.tabs
        bar.setCurrentIndex([bar.tabText(index) for index in range(bar.count())].index(plot))

    def _show_other(self) -> None:
        self._show_title()
        if self.document.other:
            self.tabs.show_tab("Compare")

    def _show_title(self) -> None:
        models = (self.document.model, self.document.other)
        names = [text.plain(model.file.path.name) for model in models if model and model.file]
        project = [text.plain(path.name) for path in filter(None, [self.document.project.path])]
        shown = ": ".join([*project, " and ".join(names)]).replace("[*]", "[*][*]")
        self.setWindowTitle(f"{shown}[*] – Quantscope" if names else "Quantscope[*]")
        self.setWindowFilePath(str(self.document.path or ""))
        self.setWindowModified(self.document.project.is_modified)
