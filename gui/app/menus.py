"""The menus, their shortcuts and the toolbar."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, QSize, Qt
from PySide6.QtGui import QAction, QActionGroup, QColor, QGuiApplication, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu, QMessageBox, QPushButton, QSizePolicy, QToolBar, QWidget

from quantscope.gui.app.commands import Commands
from quantscope.gui.app.handover import Handover
from quantscope.gui.app.switcher import Switcher
from quantscope.gui.app.tabs import Tabs
from quantscope.gui.browser.outline import full_name
from quantscope.gui.state.document import Document
from quantscope.gui.state.sample_sets import USES
from quantscope.gui.state.settings import Settings
from quantscope.gui.widgets import appearance
from quantscope.gui.widgets.basic import ElidedLabel, having, set_obstacle, tip
from quantscope.gui.widgets.layouts import RIGHT
from quantscope.quant.base import text
from quantscope.quant.base.version import VERSION

_Key = QKeySequence.StandardKey


class Menus(QObject):
    def __init__(
        self, window: QMainWindow, document: Document, commands: Commands, settings: Settings, tabs: Tabs
    ) -> None:
        super().__init__(window)
        self._window, self._document, self._commands, self._settings = window, document, commands, settings
        self._needing_model: list[QAction] = []
        bar = window.menuBar()
        self.file, self.edit, self.view, about = (
            bar.addMenu(title) for title in ("&File", "&Edit", "&View", "&Help")
        )
        self._fill_file()
        self.undo, self.redo = (
            document.undo_stack.createUndoAction(self),
            document.undo_stack.createRedoAction(self),
        )
        self.undo.setShortcuts(_Key.Undo)
        self.redo.setShortcuts(
            list(dict.fromkeys([QKeySequence("Ctrl+Shift+Z"), *QKeySequence.keyBindings(_Key.Redo)]))
        )
        self.edit.addActions([self.undo, self.redo])
        self.edit.addSeparator()
        self.keep = self.add(self.edit, "&Keep the Recipe", self._keep, "Ctrl+K", needs_model=False)
        self.add(self.edit, "Copy &Name", self._copy_name, "Ctrl+Shift+C")
        self.saving, self._saving = self.edit.addMenu("Copy or &Save"), document.jobs.add("Saving the tensor")
        self.saving.aboutToShow.connect(self._list_savable)
        for number, title in enumerate(tabs.titles, 1):
            self.add(self.view, title, partial(tabs.show_tab, title), f"Ctrl+{number}")
        self.view.addSeparator()
        self._fill_themes()
        self.manual: QWidget | None = None
        self.add(about, "Quantscope &Manual", self._show_manual, _Key.HelpContents, needs_model=False)
        self.add(about, "&About Quantscope", self._show_about, needs_model=False)
        self._fill_toolbar()
        for signal in (document.recipe_changed, document.preview_changed, document.samples_changed):
            signal.connect(self._show)
        document.exporting.changed.connect(self._show)
        self._show()

    def add(
        self,
        menu: QMenu,
        title: str,
        act: Callable[[], object],
        keys: str | _Key = "",
        needs_model: bool = True,
    ) -> QAction:
        action = menu.addAction(title)
        action.setShortcut(QKeySequence(keys))
        action.triggered.connect(lambda: act())
        if needs_model:
            self._needing_model.append(action)
            action.setEnabled(self._document.model is not None)
        return action

    def tint_icons(self) -> None:
        for name, action in self._tools.items():
            action.setIcon(appearance.icon(name))
        self.export_button.setIcon(appearance.icon("export", QColor("white")))

    def _fill_file(self) -> None:
        menu, commands = self.file, self._commands
        self.open = self.add(menu, "&Open…", commands.choose_model, _Key.Open, needs_model=False)
        self.recent = menu.addMenu("Open &Recent")
        self.recent.aboutToShow.connect(self._list_recent)
        self.parts = menu.addMenu("Model in the &Bundle")
        self.parts.aboutToShow.connect(self._list_parts)
        self.add(menu, "Open the Sa&mple", commands.open_sample, needs_model=False)
        self.add(menu, "Compare &With…", commands.choose_other)
        self.add(menu, "Re&load", self._document.project.reload, "Ctrl+R")
        self.add(menu, "Replace &the Model…", commands.projects.replace_model)
        menu.addSeparator()
        self.save = self.add(menu, "&Save Project", commands.projects.save, _Key.Save)
        self.add(menu, "Save Pro&ject As…", commands.projects.save_as, "Ctrl+Shift+S")
        menu.addSeparator()
        self.add_data = self.add(menu, "Add &Data…", self._document.data_wanted.emit, "Ctrl+D")
        self.remove_data = self.add(menu, "Remo&ve Data", partial(self._document.sample_sets.remove, USES))
        menu.addSeparator()
        self.open_recipe = self.add(menu, "Open Rec&ipe…", commands.choose_recipe, "Ctrl+Shift+O")
        self.save_recipe = self.add(menu, "Save Reci&pe…", commands.save_recipe)
        menu.addSeparator()
        self.export = self.add(menu, "&Export", commands.export, "Ctrl+E")
        self.export_as = self.add(menu, "Export &As…", commands.export_as, "Ctrl+Shift+E")
        self.handover = Handover(self._window, self._document, commands)
        self.handover.fill(partial(self.add, menu))
        menu.addSeparator()
        self.close = self.add(menu, "&Close", commands.close_model, "Ctrl+W")
        self.add(menu, "&Quit", self._window.close, "Ctrl+Q", needs_model=False).setMenuRole(
            QAction.MenuRole.QuitRole
        )

    def _fill_themes(self) -> None:
        menu = self.view.addMenu("&Theme")
        self.themes = QActionGroup(menu)
        for name in appearance.THEMES:
            action = self.add(
                menu, f"&{name.capitalize()}", partial(self._choose_theme, name), needs_model=False
            )
            action.setActionGroup(self.themes)
            action.setCheckable(True)
            action.setChecked(name == self._settings.theme)

    def _fill_toolbar(self) -> None:
        self.toolbar = bar = QToolBar("Toolbar", movable=False, iconSize=QSize(18, 18))
        bar.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        bar.toggleViewAction().setVisible(False)
        self._tools = {"open": self.open, "data": self.add_data, "undo": self.undo, "redo": self.redo}
        for action, label in zip(self._tools.values(), ("Open", "Add data", "Undo", "Redo"), strict=True):
            action.setIconText(f" {label}")
            action.setIconVisibleInMenu(False)
            action.setToolTip(
                f"{label} ({action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)})"
            )
            if action is self.undo:
                bar.addSeparator()
            bar.addAction(action)
        self.destination = ElidedLabel(tone="muted")
        self.destination.setAlignment(RIGHT)
        self.destination.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.destination.setContentsMargins(16, 0, 10, 0)
        self.export_button = having(QPushButton(" Export"), objectName="primary", accessibleName="Export")
        self.export_button.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # a click leaves the keyboard where it was
        self.export_button.clicked.connect(self.export.trigger)
        self.switcher = Switcher(self._document, self.keep)
        bar.addSeparator()
        bar.addWidget(self.switcher)
        bar.addWidget(self.destination)
        bar.addWidget(self.export_button)
        self._window.addToolBar(bar)
        self.tint_icons()

    def _show(self) -> None:
        document, output = self._document, self._commands.output
        for action in self._needing_model:
            action.setEnabled(document.model is not None)
        self.parts.menuAction().setEnabled(bool(document.model and document.model.bundle))
        self.remove_data.setEnabled(bool(document.sample_sets.in_use or document.sample_sets.described))
        is_frozen_graph = document.model is not None and document.model.format == "graphdef"
        self.add_data.setEnabled(document.model is not None and not is_frozen_graph)
        why = "LiteRT does not run frozen graphs, so samples are of no use." if is_frozen_graph else None
        self.add_data.setToolTip(tip(why or "Add samples, to calibrate and to evaluate on."))
        obstacle = document.preview_obstacle
        if not output:
            obstacle = "Open a model first."
        elif document.exporting.is_running:
            obstacle = "An export is under way."
        for action in (self.export, self.export_as):
            action.setEnabled(not obstacle)
        set_obstacle(self.export_button, obstacle, f"Write and verify {text.plain(str(output))}")
        self.destination.show_text(text.elided(output.name) if output else "", text.plain(str(output or "")))

    def _list_recent(self) -> None:
        self.recent.clear()
        for path in (paths := self._settings.recent_files):
            title = text.elided(str(path), 80).replace("&", "&&")
            self.add(self.recent, title, partial(self._commands.open, path), needs_model=False)
        self.recent.addSeparator()
        clear = self.add(self.recent, "Clear the List", self._settings.clear_recent_files, needs_model=False)
        clear.setEnabled(bool(paths))

    def _list_parts(self) -> None:
        self.parts.clear()
        if bundle := self._document.model and self._document.model.bundle:
            for part in bundle.models:
                title = f"{text.elided(part.name, 80).replace('&', '&&')}\t{text.size(part.data.nbytes)}"
                action = self.add(
                    self.parts, title, partial(self._commands.open_part, part), needs_model=False
                )
                action.setCheckable(True)
                action.setChecked(part is bundle.opened)

    def _keep(self) -> None:
        self._document.candidates.keep(self._document.recipe)

    def _list_savable(self) -> None:
        from quantscope.gui.app.saving_menu import fill_saving_menu  # kept out of the launch

        fill_saving_menu(self.saving, self._window, self._document, self._saving)

    def _copy_name(self) -> None:
        if subject := self._document.subject:
            QGuiApplication.clipboard().setText(full_name(subject, self._document.groupings))

    def _choose_theme(self, name: str) -> None:
        self._settings.store_theme(name)
        appearance.choose_theme(name)

    def _show_manual(self) -> None:
        from quantscope.gui.app.manual import Manual

        self.manual = self.manual or Manual(self._window)
        self.manual.show()
        self.manual.raise_()
        self.manual.activateWindow()

    def _show_about(self) -> None:
        from importlib.metadata import version

        said = f"Quantscope {VERSION}\n\nInspects and quantizes TensorFlow Lite models."
        QMessageBox.about(self._window, "About Quantscope", f"{said}\n\nLiteRT {version('ai-edge-litert')}")
