"""The graph view as one widget. It knows a model and plain data about it, and nothing of the window."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QEvent, QPoint, QSizeF, Qt, QTimer, Signal
from PySide6.QtWidgets import QFileDialog, QWidget

from quantscope.gui.graph.camera import Camera, room_in
from quantscope.gui.graph.canvas import Canvas
from quantscope.gui.graph.diagram import Diagram, lay_out
from quantscope.gui.graph.export import export_picture
from quantscope.gui.graph.folding import Folding
from quantscope.gui.graph.fonts import Fonts
from quantscope.gui.graph.layout import Placer
from quantscope.gui.graph.legend import Legend
from quantscope.gui.graph.marks import Choices, Item, Marks, Overlay, Part
from quantscope.gui.graph.menu import card_menu
from quantscope.gui.graph.notice import Notice
from quantscope.gui.graph.scene import Highlight, Scene
from quantscope.gui.graph.search import Finder
from quantscope.gui.graph.shading import Shading
from quantscope.gui.graph.toolbar import Toolbar
from quantscope.gui.state.jobs import Jobs, failure_message
from quantscope.gui.widgets import dialogs, theme
from quantscope.gui.widgets.layouts import vbox
from quantscope.quant.analysis.blocks import Block, Grouping
from quantscope.schema.model import Model, Subgraph

_CANCEL, _RETRY, _CLOSE = "Cancel", "Lay out the graph", "Close"
_RESIZE_MILLISECONDS = 80


class GraphView(QWidget):
    """Signals tell of what the user did; the setters emit none, so two views can be linked both ways."""

    selected = Signal(object)  # a tensor, an operator, a block or None
    precision_chosen = Signal(object, object)  # what it is for, and the `value` of the Choice
    laid_out = Signal()  # a subgraph has come on show
    drawn = Signal()  # it has, or another form of it has
    folded = Signal()  # a block was expanded or collapsed, or the cards changed their form
    exported = Signal(object)  # the picture's Path

    def __init__(self, jobs: Jobs, parent: QWidget | None = None) -> None:
        """Its background work ends when `jobs` is closed."""
        super().__init__(parent)
        self.model: Model | None = None
        self.subgraph: Subgraph | None = None
        self.selection: Part | None = None
        self._marked: frozenset[Part] = frozenset()
        self._jobs, self._fonts = jobs, Fonts()
        self._marks = Marks()
        self._choices: Choices | None = None
        self._overlays: Sequence[Overlay] = ()
        self._overlay_title = ""  # the user's choice, which outlasts a spell without values
        self._diagrams: dict[Subgraph, Diagram] = {}
        self._cameras: dict[Subgraph, Camera] = {}
        self._trail: list[Subgraph] = []
        self._to_reveal: Part | None = None
        self._folding = Folding({})
        self._placers: dict[bool, Placer] = {}  # for full and for compact cards
        self._refit = QTimer(self, singleShot=True, interval=_RESIZE_MILLISECONDS)

        self.toolbar, self.canvas, self.legend = Toolbar(), Canvas(jobs), Legend()
        self.notice = Notice(self.canvas)
        self._finder = Finder(self.toolbar.search, self.toolbar.count, jobs.add())
        self._layout, self._export = jobs.add(goes_first=True), jobs.add()
        vbox(self.toolbar, self.canvas, self.legend, on=self, grows=self.canvas)
        self._connect()
        self.set_model(None)

    def _connect(self) -> None:
        bar, canvas = self.toolbar, self.canvas
        bar.back.clicked.connect(self.go_back)
        bar.subgraphs.activated.connect(self._choose_subgraph)
        bar.overlays.activated.connect(self._choose_overlay)
        bar.zoom_in.clicked.connect(canvas.zoom_in)
        bar.zoom_out.clicked.connect(canvas.zoom_out)
        bar.zoom.clicked.connect(canvas.zoom_to_actual_size)
        bar.fit.clicked.connect(canvas.fit)
        bar.export.clicked.connect(self._ask_where_to_export)
        canvas.picked.connect(self._pick)
        canvas.entered.connect(self.show_subgraph)
        canvas.left.connect(self.go_back)
        canvas.menu_wanted.connect(self._show_menu)
        canvas.moved.connect(self._show_zoom)
        self._finder.changed.connect(self._show_matches)
        self._finder.reached.connect(self._go_to)
        self.notice.clicked.connect(self._answer_notice)
        self._layout.changed.connect(self._show_progress)
        self._export.changed.connect(self._show_progress)
        bar.expand.triggered.connect(lambda: self.set_all_expanded(True))
        bar.collapse.triggered.connect(lambda: self.set_all_expanded(False))
        bar.compact.triggered.connect(self.set_compact)
        canvas.toggled.connect(self.toggle)
        canvas.refitted.connect(self._refit.start)
        self._refit.timeout.connect(self._fill_the_room)

    def set_model(self, model: Model | None, groupings: Mapping[Subgraph, Grouping] | None = None) -> None:
        """Forgets all about the model before, marks and overlays too, and stops the work on it."""
        self._export.drop()
        self._jobs.free_later(list(self._diagrams.values()) or None)
        self.model, self.selection, self._to_reveal, self._marked = model, None, None, frozenset()
        self._marks, self._diagrams, self._cameras, self._trail = Marks(), {}, {}, []
        self._folding = Folding(groupings or {})
        self._placers = {is_compact: Placer(is_compact) for is_compact in (False, True)}
        self.toolbar.form.setVisible(groupings is not None)
        self.canvas.set_scene(None)
        self.set_overlays(())
        self.toolbar.list_subgraphs(model)
        self._finder.set_model(model)
        self._open(model.subgraphs[0] if model and model.subgraphs else None)

    def set_selection(self, item: Part | None, *, reveal: bool = True, uncover: bool = True) -> None:
        """With `reveal`, steps into the item's subgraph and scrolls to it. Another model's item is None.

        Unless `uncover` is false, that also expands the blocks around it.
        """
        if item and not (self.model and item.subgraph in self.model.subgraphs):
            item = None
        if item == self.selection:  # as when the window repeats what the user has just picked here
            return
        self.selection = item
        if scene := self.canvas.scene:
            self.canvas.set_scene(replace(scene, highlight=Highlight.of(scene.diagram, item)))
        self._reveal(item if reveal else None, uncover)

    def set_marked(self, parts: Sequence[Part]) -> None:
        self._marked = frozenset(parts)
        if (scene := self.canvas.scene) and scene.marked != self._marked:
            self.canvas.set_scene(replace(scene, marked=self._marked))

    def set_marks(self, marks: Marks) -> None:
        self._marks = marks
        if scene := self.canvas.scene:
            self.canvas.set_scene(replace(scene, marks=marks))

    def set_overlays(self, overlays: Sequence[Overlay]) -> None:
        """Offers these in the chooser. One without values is listed but disabled."""
        self._overlays = tuple(overlays)
        self.show_overlay(self._overlay_title)

    def show_overlay(self, title: str) -> None:
        """Any title that no overlay has shows the operator families."""
        self._overlay_title = title
        self.toolbar.list_overlays(self._overlays, self.overlay)
        scene = self.canvas.scene
        if scene and scene.shading.overlay is not self.overlay:
            self._shade()

    def set_precision_choices(self, choices: Choices | None) -> None:
        """Asked each time a card's or a row's menu opens."""
        self._choices = choices

    @property
    def overlay(self) -> Overlay | None:
        return next((o for o in self._overlays if o.title == self._overlay_title and o.values), None)

    @property
    def is_laying_out(self) -> bool:
        return self._layout.is_running

    def toggle(self, block: Block) -> None:
        self._folding.toggle(block)
        self._to_reveal = block
        self._rearrange()
        self.folded.emit()

    def set_all_expanded(self, is_expanded: bool) -> None:
        """For the subgraph on show."""
        if self.subgraph:
            self._folding.set_all(self.subgraph, is_expanded)
            self._rearrange_about_selection()
            self.folded.emit()

    def set_compact(self, is_compact: bool) -> None:
        self._folding.is_compact = is_compact
        self._rearrange_about_selection()
        self.folded.emit()

    def fold_like(self, leader: "GraphView", partners: Mapping[Part, Part]) -> None:
        """`partners` gives this view's block for each of the leader's."""
        wanted = map(partners.get, leader._folding.expanded)
        self._folding.set_expanded(block for block in wanted if isinstance(block, Block))
        self._folding.is_compact = leader._folding.is_compact
        self._rearrange()

    def show_subgraph(self, subgraph: Subgraph) -> None:
        if self.subgraph and subgraph is not self.subgraph:
            self._trail.append(self.subgraph)
            self._open(subgraph)

    def go_back(self) -> None:
        if self._trail:
            self._open(self._trail.pop())

    def export(self, path: Path) -> None:
        """Starts to save the subgraph on show as PNG or SVG; `exported` follows, or a notice says why not."""
        if scene := self.canvas.scene:
            self.notice.say("Saving the picture…", _CANCEL, working=True)
            # A block's figures may change while the picture is drawn, so they are read now.
            blocks = {card.item for card in scene.diagram.cards if isinstance(card.item, Block)}
            summaries = {block: scene.marks.summary(block) for block in blocks}
            marks = replace(scene.marks, summary=summaries.__getitem__)
            work = partial(export_picture, replace(scene, fonts=Fonts(), marks=marks), path)
            self._export.start(work, self._export_finished, self._export_failed)

    def _open(self, subgraph: Subgraph | None) -> None:
        if scene := self.canvas.scene:
            self._cameras[scene.diagram.subgraph] = self.canvas.camera
        self._layout.drop()
        self.subgraph = subgraph
        self.toolbar.subgraphs.setCurrentIndex(subgraph.index if subgraph else -1)
        self.toolbar.back.setEnabled(bool(self._trail))
        self.canvas.set_scene(None)
        self.legend.set_scene(None)
        if self.model is None or subgraph is None:
            self.notice.dismiss()
        else:
            self._rearrange()

    def _rearrange_about_selection(self) -> None:
        is_here = self.selection is not None and self.selection.subgraph is self.subgraph
        self._to_reveal = self.selection if is_here else None
        self._rearrange()

    def _fill_the_room(self) -> None:
        if self.canvas.scene and self.canvas.scene.diagram.form.room:
            self._rearrange()

    def _rearrange(self) -> None:
        """Brings the subgraph on show into the form that is wanted. The old one stays until then."""
        if not self.model or not (subgraph := self.subgraph):
            return
        form = self._folding.form(subgraph, room_in(QSizeF(self.canvas.size())))
        self.toolbar.show_form(form)
        if (diagram := self._diagrams.get(subgraph)) and diagram.form == form:
            self._layout.drop()
            return self._take_diagram(diagram)
        self.notice.say(f"Laying out {len(subgraph.operators):,} operators…", _CANCEL, working=True)
        placer = self._placers[form.is_compact]
        work = partial(lay_out, self.model, subgraph, self._fonts.ruler, form=form, placer=placer)
        self._layout.start(work, self._take_diagram, self._layout_failed)

    def _take_diagram(self, diagram: Diagram) -> None:
        item, self._to_reveal = self._to_reveal, None
        is_first = self.canvas.scene is None
        if not self.canvas.scene or self.canvas.scene.diagram is not diagram:
            self._show_diagram(diagram, item)
        if item and is_first and diagram.subgraph not in self._cameras:
            self.canvas.open_on(item)
        elif item:
            self.canvas.reveal(item)
        if not diagram.cards:
            self.notice.say("This subgraph is empty.")
        elif not self._export.is_running:
            self.notice.dismiss()
        self.drawn.emit()
        if is_first:
            self.laid_out.emit()
            self._fill_the_room()  # the view may have been resized during the layout

    def _show_diagram(self, diagram: Diagram, anchor: Part | None) -> None:
        if (earlier := self._diagrams.get(diagram.subgraph)) is not diagram:
            self._jobs.free_later(earlier)
            self._cameras.pop(diagram.subgraph, None)
        self._diagrams[diagram.subgraph] = diagram
        shading, highlight = (
            Shading(diagram, self.overlay, theme.current()),
            Highlight.of(diagram, self.selection),
        )
        scene = Scene(diagram, shading, self._fonts, self._marks, highlight, self._marked)
        if self.canvas.scene:
            self.canvas.rearrange(scene, anchor)
        else:
            self.canvas.set_scene(scene)
            if diagram.subgraph in self._cameras:
                self.canvas.set_camera(self._cameras[diagram.subgraph])
        self.legend.set_scene(scene)
        self._show_matches()

    def _shade(self) -> None:
        if scene := self.canvas.scene:
            self.canvas.set_scene(
                replace(scene, shading=Shading(scene.diagram, self.overlay, theme.current()))
            )
            self.legend.set_scene(self.canvas.scene)

    def _reveal(self, item: Part | None, uncover: bool = True) -> None:
        self._to_reveal = item
        if item is None:
            return
        if uncover:
            self._folding.uncover(item)
        if item.subgraph is not self.subgraph:
            self.show_subgraph(item.subgraph)
        elif self.canvas.scene or (uncover and self._layout.is_running and self._folding.groupings):
            self._rearrange()

    def _pick(self, item: Part | None) -> None:
        if item != self.selection or self._marked:
            self.set_selection(item, reveal=False)
            self.selected.emit(item)

    def _go_to(self, item: Item) -> None:
        self._pick(item)
        self._reveal(item)

    def _show_matches(self) -> None:
        if scene := self.canvas.scene:
            cards = frozenset(
                card for item in self._finder.found for card in scene.diagram.cards_showing(item)
            )
            self.canvas.set_scene(replace(scene, matches=cards))

    def _show_progress(self) -> None:
        self.notice.bar.show_fraction((self._layout if self._layout.is_running else self._export).fraction)

    def _show_zoom(self) -> None:
        self.toolbar.show_zoom(self.canvas.camera.zoom if self.canvas.scene else None)

    def _choose_subgraph(self, index: int) -> None:
        if self.model:
            self.show_subgraph(self.model.subgraphs[index])

    def _choose_overlay(self, index: int) -> None:
        self.show_overlay(self._overlays[index - 1].title if index else "")

    def _show_menu(self, item: Part, at: QPoint) -> None:
        if self.model:
            choices, choose = self._choices(item) if self._choices else (), self.precision_chosen.emit
            menu = card_menu(
                self, self.model, item, choices, choose, self.show_subgraph, self._folding, self.toggle
            )
            menu.popup(at)

    def _answer_notice(self, button: str) -> None:
        if button == _RETRY:
            self._open(self.subgraph)
        elif scene := self.canvas.scene:
            self._export.drop()
            self._layout.drop()
            self._folding.go_back_to(scene.diagram.form)
            self.toolbar.show_form(scene.diagram.form)
            self.notice.dismiss()
        else:
            self._layout.drop()
            self.notice.say("The layout was cancelled.", _RETRY)

    def _layout_failed(self, error: Exception) -> None:
        self.notice.say(failure_message(error), _RETRY)

    def _export_failed(self, error: Exception) -> None:
        self.notice.say(failure_message(error), _CLOSE)

    def _export_finished(self, path: Path) -> None:
        if self.canvas.scene:
            self.notice.dismiss()
        self.exported.emit(path)

    def _ask_where_to_export(self) -> None:
        source = self.model.file.path if self.model and self.model.file else None
        kinds = "PNG picture (*.png);;SVG picture (*.svg)"
        dialog = QFileDialog(self, "Save the graph", str(dialogs.folder_for(source)), kinds)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        # The dialog adds the suffix itself, so that it asks before it replaces the file that we will write.
        dialog.setDefaultSuffix("png")
        dialog.filterSelected.connect(lambda chosen: dialog.setDefaultSuffix(chosen[:3].lower()))
        dialog.selectFile(source.stem.replace(".", "_") if source else "graph")
        dialog.fileSelected.connect(lambda name: self.export(Path(name)))
        dialog.open()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange:
            self._shade()
        super().changeEvent(event)
