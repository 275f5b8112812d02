"""The surface on which a scene is shown, moved and pointed at."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QEvent, QPoint, QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import (
    QContextMenuEvent,
    QHelpEvent,
    QKeyEvent,
    QMouseEvent,
    QNativeGestureEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication, QRubberBand, QToolTip, QWidget

from quantscope.gui.graph import steps, tips
from quantscope.gui.graph.camera import Camera
from quantscope.gui.graph.cards import Role
from quantscope.gui.graph.diagram import Hit
from quantscope.gui.graph.marks import Part
from quantscope.gui.graph.minimap import Minimap
from quantscope.gui.graph.painting import DETAIL_ZOOM, paint_scene
from quantscope.gui.graph.scene import Scene
from quantscope.gui.state.jobs import Jobs
from quantscope.gui.widgets import theme
from quantscope.quant.analysis.blocks import Block
from quantscope.schema.model import Operator, Subgraph

_ZOOM_STEP = 1.25
_READABLE, _READABLE_OVERVIEW = 0.8, 0.25  # the least zoom at which a graph opens whole
_ARROWS = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, -1),
    Qt.Key.Key_Down: (0, 1),
}


class Canvas(QWidget):
    picked = Signal(object)  # a tensor, an operator, a block or None
    picked_too = Signal(object)  # a list of parts, by a click or a drag with Ctrl or Shift
    toggled = Signal(object)  # a block, to expand or collapse
    refitted = Signal()  # it was fitted, or resized before the user had moved it
    entered = Signal(object)  # a subgraph
    left = Signal()  # the user asks for the subgraph before
    menu_wanted = Signal(object, QPoint)  # what was clicked, and where on the screen
    moved = Signal()
    steered = Signal()  # the user moved it

    def __init__(self, jobs: Jobs) -> None:
        super().__init__()
        self.scene: Scene | None = None
        self.camera = Camera()
        self.minimap = Minimap(self, jobs.add())
        self.minimap.pointed.connect(self._centre_on)
        self._is_opening = False  # until the view is first moved, it opens anew whenever it is resized
        self._opens_on: Part | None = None
        self._is_fitted = False  # likewise, after Fit
        self._card: int | None = None  # where the keyboard is: a shared weight is on several cards
        self._pressed_at: QPointF | None = None
        self._is_dragging = False
        self.picks_many = False
        self._band = QRubberBand(QRubberBand.Shape.Rectangle, self)
        self._band.hide()
        self._clicked_chevron = False  # a double click there must not undo its own first click
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMouseTracking(True)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMinimumSize(160, 100)
        self.setAccessibleName("Model graph")

    def set_scene(self, scene: Scene | None) -> None:
        before, self.scene = self.scene, scene
        self.minimap.set_scene(scene)
        if scene is None or before is None or scene.diagram is not before.diagram:
            self._card, self._is_opening, self._opens_on, self._is_fitted = None, True, None, False
            self.camera = Camera(scene.diagram.bounds) if scene else Camera()
        item = scene.highlight.item if scene else None
        self.setAccessibleDescription(". ".join(tips.describe(scene, Hit(item))) if scene and item else "")
        self._refresh()

    def set_camera(self, camera: Camera) -> None:
        self.camera, self._is_opening, self._is_fitted = camera, False, False
        self._refresh()

    def open_on(self, part: Part) -> None:
        """Reveals it, and keeps it in view while the window finds its size."""
        self._opens_on = part
        self._refresh()

    def rearrange(self, scene: Scene, anchor: Part | None) -> None:
        """Shows another form of the same subgraph. The anchor, or else the middlemost card, stays put."""
        assert self.scene
        diagram, zoom, opens_on = self.scene.diagram, self.camera.zoom, self._opens_on
        is_whole, is_fitted = scene.diagram.form.room is not None, self._is_fitted
        was_opening = self._is_opening
        shown = diagram.card_boxes.meeting(self.camera.area).tolist()
        cards = [card for card in diagram.cards_showing(anchor) if card in shown]
        kept = next(self._central_cards(), None) if anchor is None else next(iter(cards), None)
        at = self.camera.middle if kept is None else self._middle_of(kept)
        anchor = anchor or (None if kept is None else diagram.cards[kept].item)
        self.set_scene(scene)
        if is_whole or (was_opening and anchor is None):
            self._opens_on, self._is_fitted = opens_on, is_fitted and diagram.form.room is not None
            self._refresh()
        elif anchor:
            self.place(anchor, at, 1.0 if diagram.form.room else zoom)

    def landmarks(self) -> Iterator[tuple[Part, QPointF]]:
        """The cards in view, each with where its middle is on the canvas; the most central first."""
        for number in self._central_cards():
            if self.scene and (card := self.scene.diagram.cards[number]).role is not Role.FOOT:
                yield card.item, self._middle_of(number)

    def _central_cards(self) -> Iterator[int]:
        if self.scene:
            cards, boxes = self.scene.diagram.cards, self.scene.diagram.card_boxes
            left, top, right, bottom = area = self.camera.area
            shown = boxes.meeting(area)
            middles = (boxes.boxes[shown, :2] + boxes.boxes[shown, 2:]) / 2
            distances = np.hypot(*(middles - ((left + right) / 2, (top + bottom) / 2)).T)
            yield from (number for number in shown[distances.argsort()].tolist() if not cards[number].hidden)

    def _middle_of(self, card: int) -> QPointF:
        assert self.scene
        left, top, right, bottom = self.scene.diagram.card_boxes.box(card)
        return self.camera.to_view(QPointF((left + right) / 2, (top + bottom) / 2))

    def place(self, item: Part, at: QPointF, zoom: float) -> bool:
        """Puts the middle of the item's card at that point of the canvas. False if it has no card here."""
        if not self.scene or not (cards := self.scene.diagram.cards_showing(item)):
            return False
        left, top, right, bottom = self.scene.diagram.card_boxes.box(cards[0])
        x, y = (left + right) / 2 + (self.width() / 2 - at.x()) / zoom, (top + bottom) / 2 - at.y() / zoom
        self.set_camera(replace(self.camera, zoom=zoom, x=x, y=y))
        return True

    def zoom_by(self, factor: float, fixed: QPointF | None = None) -> None:
        self.camera.zoom_to(self.camera.zoom * factor, self.camera.middle if fixed is None else fixed)
        self._moved()

    def zoom_in(self) -> None:
        self.zoom_by(_ZOOM_STEP)

    def zoom_out(self) -> None:
        self.zoom_by(1 / _ZOOM_STEP)

    def zoom_to_actual_size(self) -> None:
        self.zoom_by(1 / self.camera.zoom)

    def fit(self) -> None:
        self._is_opening, self._is_fitted = False, True
        self._refresh()
        self.steered.emit()
        self.refitted.emit()

    def reveal(self, item: Part) -> None:
        """Scrolls to the item, and zooms in if it could not be read."""
        before = replace(self.camera)
        self._scroll_to(item)
        if self.camera != before:
            self._is_opening = self._is_fitted = False
        self._opens_on = item
        self._refresh()

    def _scroll_to(self, item: Part) -> None:
        if self.scene is None or not (cards := self.scene.diagram.cards_showing(item)):
            return
        diagram = self.scene.diagram
        boxes = [diagram.extent(card) for card in cards]
        left, top, right, bottom = boxes[0]
        if self.camera.zoom < (_READABLE_OVERVIEW if diagram.form.room else DETAIL_ZOOM):
            self.camera.zoom = 1.0
            self.camera.centre_on(QPointF((left + right) / 2, top))
        if any(map(self.camera.shows, boxes)):
            return
        if diagram.cards[cards[0]].role is Role.HEAD:
            self.camera.reveal_frame(boxes[0])
        else:
            self.camera.reveal((left, top, right, bottom + 40))  # with the label of its output

    def hit(self, point: QPointF) -> Hit | None:
        if self.scene is None:
            return None
        at = self.camera.to_diagram(point)
        hit = self.scene.diagram.hit(at.x(), at.y(), 5 / self.camera.zoom)
        if hit and hit.row and hit.card is not None and self.camera.zoom < DETAIL_ZOOM:  # rows are not drawn
            return Hit(self.scene.diagram.cards[hit.card].item, hit.card)
        return hit

    def _centre_on(self, point: QPointF) -> None:
        self.camera.centre_on(point)
        self._moved()

    def _pan(self, right: float, down: float) -> None:
        self.camera.pan(right, down)
        self._moved()

    def _moved(self) -> None:
        self._is_opening = self._is_fitted = False
        self._refresh()
        self.steered.emit()

    def _refresh(self) -> None:
        self.camera.size = QSizeF(self.size())
        if self._is_fitted:
            self.camera.fit()
        elif self._is_opening and self.scene and self.scene.diagram.cards:
            boxes = self.scene.diagram.card_boxes
            first = boxes.box(self.scene.diagram.first_card())
            reach = self.width() * 0.8
            nearby = boxes.boxes[
                boxes.meeting((first[0] - reach, first[1], first[2] + reach, first[1] + self.height()))
            ]
            least_zoom = _READABLE_OVERVIEW if self.scene.diagram.form.room else _READABLE
            self.camera.open_at(
                first, (nearby[:, 0].min().item(), 0, nearby[:, 2].max().item(), 0), least_zoom
            )
            if self._opens_on:
                self._scroll_to(self._opens_on)
        self.minimap.follow(self.camera.area, self.size())
        self.update()
        self.moved.emit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._refresh()
        if self._is_opening or self._is_fitted:
            self.refitted.emit()

    def paintEvent(self, event: QPaintEvent) -> None:
        colours = theme.current()
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), colours.canvas)
            if self.scene:
                paint_scene(painter, self.scene, self.camera.area, self.camera.zoom)
            if self.hasFocus() and self.window().testAttribute(Qt.WidgetAttribute.WA_KeyboardFocusChange):
                painter.setPen(colours.accent)
                painter.drawRect(self.rect().adjusted(0, 0, -1, -1))

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            hit = self.hit(QPointF(event.pos()))
            tip = tips.as_tooltip(tips.describe(self.scene, hit)) if self.scene and hit else ""
            QToolTip.showText(event.globalPos(), tip, self)
            return True
        if (
            isinstance(event, QNativeGestureEvent)
            and event.gestureType() == Qt.NativeGestureType.ZoomNativeGesture
        ):
            self.zoom_by(1 + event.value(), event.position())
            return True
        return super().event(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.zoom_by(_ZOOM_STEP ** (event.angleDelta().y() / 120), event.position())
            return
        delta = event.angleDelta() if event.pixelDelta().isNull() else event.pixelDelta()
        if event.modifiers() & Qt.KeyboardModifier.ShiftModifier and not delta.x():
            delta = delta.transposed()
        self._pan(-delta.x(), -delta.y())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() in (Qt.MouseButton.LeftButton, Qt.MouseButton.MiddleButton):
            self._pressed_at, self._is_dragging = event.position(), False
        elif event.button() == Qt.MouseButton.BackButton:
            self.left.emit()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._pressed_at is None:
            over = self.hit(event.position())
            self.setCursor(Qt.CursorShape.PointingHandCursor if over else Qt.CursorShape.ArrowCursor)
            return
        delta = self._pressed_at - event.position()
        is_far = delta.manhattanLength() >= QApplication.startDragDistance()
        if self._band.isVisible() or (is_far and not self._is_dragging and self._adds(event)):
            self._band.setGeometry(QRectF(self._pressed_at, event.position()).normalized().toRect())
            self._band.show()
        elif self._is_dragging or is_far:
            self._pressed_at, self._is_dragging = event.position(), True
            self.setCursor(Qt.CursorShape.ClosedHandCursor)
            self._pan(delta.x(), delta.y())

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        is_click = self._pressed_at is not None and not self._is_dragging
        self._pressed_at = None
        self.mouseMoveEvent(event)
        if self._band.isVisible():
            self._band.hide()
            self.picked_too.emit(self._parts_in(QRectF(self._band.geometry())))
        elif is_click and event.button() == Qt.MouseButton.LeftButton and self._adds(event):
            hit, self._clicked_chevron = self.hit(event.position()), True  # Nor is the next a double click.
            self.picked_too.emit([hit.target] if hit and not isinstance(hit.target, Subgraph) else [])
        elif is_click and event.button() == Qt.MouseButton.LeftButton:
            self._pick(hit := self.hit(event.position()))
            self._clicked_chevron = bool(hit and hit.is_chevron)
            if hit and self._clicked_chevron:
                self.toggled.emit(hit.target)

    def _adds(self, event: QMouseEvent) -> bool:
        keys = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier
        return self.picks_many and bool(event.modifiers() & keys)

    def _parts_in(self, area: QRectF) -> list[Part]:
        """An expanded block is not among them: the cards inside it are."""
        if not self.scene:
            return []
        first, last = map(self.camera.to_diagram, (area.topLeft(), area.bottomRight()))
        numbers = self.scene.diagram.card_boxes.meeting((first.x(), first.y(), last.x(), last.y()))
        cards = (self.scene.diagram.cards[number] for number in numbers.tolist())
        return [card.item for card in cards if card.role in (Role.OPERATOR, Role.BLOCK) and not card.hidden]

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        hit = self.hit(event.position())
        if event.button() != Qt.MouseButton.LeftButton or self._clicked_chevron:
            return
        if hit and hit.card is not None and not hit.row:
            self._open(hit.card)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if event.reason() == QContextMenuEvent.Reason.Keyboard:
            card, item = self._current_card(), self.scene and self.scene.highlight.item
            if self.scene and item and card is not None:
                if not self.scene.marked:
                    self._go(Hit(item, card))
                self.menu_wanted.emit(item, self.mapToGlobal(self._middle_of(card).toPoint()))
        elif (hit := self.hit(QPointF(event.pos()))) and not isinstance(hit.target, Subgraph):
            if not (self.scene and hit.target in self.scene.marked):
                self._pick(hit)
            self.menu_wanted.emit(hit.target, event.globalPos())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, card = Qt.Key(event.key()), self._current_card()
        if key == Qt.Key.Key_Backspace:
            self.left.emit()
        elif self.scene is None or not self.scene.diagram.cards:
            event.ignore()
        elif key in _ARROWS and event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self._pan(80 * _ARROWS[key][0], 80 * _ARROWS[key][1])
        elif key in _ARROWS:
            self._go(steps.step(self.scene, card, *_ARROWS[key], self.camera.area))
        elif key in (Qt.Key.Key_PageUp, Qt.Key.Key_PageDown):
            self._pan(0, self.height() * (0.85 if key == Qt.Key.Key_PageDown else -0.85))
        elif key in (Qt.Key.Key_Home, Qt.Key.Key_End):
            self._go(steps.end(self.scene.diagram, last=key == Qt.Key.Key_End))
        elif key == Qt.Key.Key_Space and card is not None:
            self._go(steps.within(self.scene, card))
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and card is not None:
            self._open(card)
        elif key == Qt.Key.Key_Escape:
            self._pick(None)
        elif key in (Qt.Key.Key_Plus, Qt.Key.Key_Equal):
            self.zoom_in()
        elif key == Qt.Key.Key_Minus:
            self.zoom_out()
        elif key == Qt.Key.Key_0:
            self.zoom_to_actual_size()
        elif key == Qt.Key.Key_F:
            self.fit()
        else:
            event.ignore()

    def _current_card(self) -> int | None:
        if self.scene is None or self.scene.highlight.item is None:
            return None
        highlight = self.scene.highlight
        at_stub = self._card is not None and self.scene.diagram.cards[self._card].item is highlight.item
        return self._card if at_stub or self._card in highlight.cards else min(highlight.cards, default=None)

    def _pick(self, hit: Hit | None) -> None:
        if hit and isinstance(hit.target, Subgraph):
            self.entered.emit(hit.target)
        else:
            self._card = hit.card if hit else None
            self.picked.emit(hit.target if hit else None)

    def _go(self, hit: Hit | None) -> None:
        if hit and hit.card is not None and self.scene:
            self.camera.reveal(self.scene.diagram.card_boxes.box(hit.card))
            self._moved()
            self._pick(hit)

    def _open(self, number: int) -> None:
        """Toggles a block, steps into the subgraph that an operator runs, or goes to a stub's other end."""
        assert self.scene
        card = self.scene.diagram.cards[number]
        if card.hidden:
            self._go(steps.across(self.scene.diagram, card))
        elif isinstance(card.item, Block):
            self.toggled.emit(card.item)
        elif isinstance(card.item, Operator):
            called = {row.name: row.target for row in card.rows if isinstance(row.target, Subgraph)}
            if called:
                self.entered.emit(called.get("body") or next(iter(called.values())))
