"""Two graphs side by side, with one selection."""

from dataclasses import replace
from functools import partial

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QSizePolicy, QSplitter, QWidget

from quantscope.gui.compare.links import Links, link
from quantscope.gui.graph.figures import block_summary, error_overlays
from quantscope.gui.graph.marks import Marks, NumericOverlay, Part, Summary
from quantscope.gui.graph.view import GraphView
from quantscope.gui.state.document import Document
from quantscope.gui.widgets.basic import Key
from quantscope.gui.widgets.layouts import vbox
from quantscope.quant.analysis.blocks import Block
from quantscope.quant.base import text
from quantscope.quant.rewrite.rewrite import Rewritten
from quantscope.schema.model import Model, Operator


class GraphsPage(QSplitter):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document, self._comparisons = document, document.comparisons
        self._job = document.jobs.add()
        self.links: Links | None = None
        self._linked: Rewritten | None = None  # what the right side shows, or soon will
        self._has_moved = False  # until the selection moves, both graphs open at their input
        self._leader: GraphView | None = None  # where the user last expanded or collapsed a block
        self._overlaid: object = None  # the links and the comparison that the overlays show
        self.left, self.right = GraphView(document.jobs), GraphView(document.jobs)
        self.titles = Key("before"), Key("after")
        for view, title in zip((self.left, self.right), self.titles, strict=True):
            self.addWidget(_titled(view, title))
            view.exported.connect(lambda path: document.tell("done", f"Saved the graph as {path}."))
            view.toolbar.overlays.activated.connect(partial(self._share_overlay, view))
        for leader, follower in ((self.left, self.right), (self.right, self.left)):
            leader.laid_out.connect(partial(self._keep_up, leader, follower))
            leader.folded.connect(partial(self._fold_along, leader, follower))
            leader.drawn.connect(self._level_after_folding)
            leader.canvas.steered.connect(partial(self._line_up, leader, follower))
        self.setChildrenCollapsible(False)
        self.setHandleWidth(1)
        self.setSizes([1000, 1000])
        self.left.selected.connect(document.select)
        self.right.selected.connect(self._select_counterpart)
        document.selection_changed.connect(self._follow_selection)
        for view in (self.left, self.right):
            document.block_figures.changed.connect(view.canvas.update)
        for signal in (self._comparisons.changed, self._comparisons.matched):
            signal.connect(self._follow)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._follow()

    def _follow(self) -> None:
        """Out of sight it lays nothing out, and only lets go of what is no longer open."""
        document, other, preview = self._document, self._comparisons.other, self._document.preview
        model, wanted, shown = document.model, self._comparisons.compared, self.isVisible()
        if model is not self.left.model or wanted is not self._linked:
            self._job.drop()
            document.jobs.free_later(self.links)
            self.links = self._overlaid = None
            self._linked = wanted if shown else None
            if model is not self.left.model:
                self._has_moved = document.subject is not document.first_subject
                self.left.set_model(model if shown else None, document.groupings)
                self.left.set_selection(document.graph_subject, reveal=self._has_moved)
            self.right.set_model(None)
            if shown and model and wanted:
                self._job.start(partial(link, model, document.groupings, wanted), self._take_links)
        # The list of subgraphs takes the room of what the other side also offers.
        has_room = model is None or len(model.subgraphs) == 1
        self.left.toolbar.overlays.setVisible(has_room)
        self.right.toolbar.search.setVisible(has_room)
        stale = " (stale)" if document.preview_is_stale else " (so far)" * document.preview_will_change
        result = f"The recipe's result, {text.size(preview.size)}{stale}" if preview else "No result yet"
        self.titles[0].show_text(_title(model))
        self.titles[1].show_text(_title(other) or result)
        self._show_overlays()

    def _take_links(self, links: Links) -> None:
        self.links = links
        self.right.set_model(links.other, links.groupings)
        self.right.fold_like(self.left, links.forth)
        for view in (self.left, self.right):
            view.set_marks(Marks(summary=self._summary))
        self._show_overlays()
        self._select_right(reveal=self._has_moved)
        self._keep_up(self.left, self.right)

    def _keep_up(self, leader: GraphView, follower: GraphView) -> None:
        """Stepping into a loop's body on one side does so on the other."""
        if self.links and leader.subgraph in self.links.subgraphs:
            follower.show_subgraph(self.links.subgraphs[leader.subgraph])

    def _summary(self, block: Block) -> Summary:
        if not self.links or not (totals := self.links.totals.get(block)):
            return Summary()
        known, ours = self._document.block_figures, self.links.back.get(block, block)
        worst = known.worst.get(ours) if isinstance(ours, Block) and not known.worst_is_stale else None
        return block_summary(totals, worst, [("Constants", totals.size_text)])

    def _fold_along(self, leader: GraphView, follower: GraphView) -> None:
        if self.links:
            self._leader = leader
            follower.fold_like(leader, self.links.forth if leader is self.left else self.links.back)

    def _level_after_folding(self) -> None:
        if (leader := self._leader) and not self.left.is_laying_out and not self.right.is_laying_out:
            self._leader = None
            if leader.canvas.scene and not leader.canvas.scene.diagram.form.room:  # An overview fits itself.
                self._line_up(leader, self.right if leader is self.left else self.left)

    def _line_up(self, leader: GraphView, follower: GraphView) -> None:
        """The layouts differ, so it is the layer nearest the middle that is kept level."""
        if self.links:
            partners = self.links.forth if leader is self.left else self.links.back
            for item, at in leader.canvas.landmarks():
                if item in partners and follower.canvas.place(partners[item], at, leader.canvas.camera.zoom):
                    return

    def _show_overlays(self) -> None:
        result, links, model = self._comparisons.result, self.links, self.left.model
        result = None if self._comparisons.staleness else result
        if links and model and (links, result) != self._overlaid:
            self._overlaid = links, result
            errors = error_overlays(model, result.comparison if result else None)
            self.left.set_overlays([links.precisions[0], *errors])
            self.right.set_overlays([links.precisions[1], *(_carried(overlay, links) for overlay in errors)])

    def _share_overlay(self, chosen_in: GraphView, _index: int) -> None:
        for view in (self.left, self.right):
            view.show_overlay(chosen_in.overlay.title if chosen_in.overlay else "")

    def _select_counterpart(self, item: Part | None) -> None:
        """What has no counterpart, such as an added QUANTIZE, stays selected on the right alone."""
        self._document.select(self.links.back.get(item) if self.links and item else None)
        self.right.set_selection(item, reveal=False)

    def _follow_selection(self) -> None:
        self._has_moved = self.left.model is self._document.model
        self.left.set_selection(self._document.graph_subject)
        self._select_right(reveal=True)

    def _select_right(self, reveal: bool) -> None:
        item = self._document.graph_subject
        self.right.set_selection(self.links.forth.get(item) if self.links and item else None, reveal=reveal)


def _title(model: Model | None) -> str:
    file = model.file if model else None
    return f"{text.plain(file.path.name)}, {text.size(file.size)}" if file else ""


def _carried(overlay: NumericOverlay, links: Links) -> NumericOverlay:
    pairs = ((links.forth.get(operator), value) for operator, value in overlay.values.items())
    return replace(overlay, values={other: value for other, value in pairs if isinstance(other, Operator)})


def _titled(view: GraphView, title: Key) -> QWidget:
    bar = view.toolbar
    for button in (bar.zoom_out, bar.zoom, bar.zoom_in, bar.export):  # the wheel and the keys still zoom
        button.hide()
    whole = QWidget()
    whole.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
    whole.setMinimumWidth(180)
    vbox(vbox(title, margins=(8, 6, 8, 0)), view, on=whole, grows=view)
    return whole
