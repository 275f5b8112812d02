"""Two treemaps on one scale of area: the original, and the recipe's result."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import sqrt
from typing import NamedTuple

from PySide6.QtCore import QEvent, QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QHelpEvent, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QToolTip

from quantscope.gui.overview.breakdown import Breakdown, Cost, Node, Part
from quantscope.gui.overview.squarify import squarified
from quantscope.gui.widgets import theme
from quantscope.gui.widgets.basic import Graphic, scaled_font, tip
from quantscope.gui.widgets.elision import shortened
from quantscope.gui.widgets.layouts import LEFT
from quantscope.quant.base import text
from quantscope.schema.model import Operator

_TITLES = ("Before", "After")
_GAP = 12
# Smaller tiles are merged, so laying out and painting cost the same for any model and any screen.
_LEAST_AREA, _MOST_TILES = 60, 1000
_FEWEST_LETTERS = 6  # of a shortened name; fewer say nothing
_PADDING = 4
_STEPS = {Qt.Key.Key_Right: 1, Qt.Key.Key_Down: 1, Qt.Key.Key_Left: -1, Qt.Key.Key_Up: -1}


class Tile(NamedTuple):
    node: Node
    box: QRectF
    blocks: tuple[Node, ...]  # those around it, the outermost first
    is_open: bool  # its children have tiles of their own
    title: str  # as much of its name as fits
    figure: str  # empty if it does not fit


class Treemap(Graphic):
    selected = Signal(object)
    zoomed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Treemap")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMouseTracking(True)
        self.setFont(scaled_font(self.font(), 0.88))
        self.breakdown: Breakdown | None = None
        self.inside: Node | None = None  # the block that fills the view
        self._laid_out: list[Tile] | None = None
        self._captions: list[tuple[QRectF, str, str]] = []
        self._selection: object = None
        self._hovered: Part | None = None
        self._line = self.fontMetrics().height()
        # Repeated blocks have the same few names and figures, and measuring a text is slow.
        self._width_of = lru_cache(_MOST_TILES)(self.fontMetrics().horizontalAdvance)

    @property
    def tiles(self) -> list[Tile]:
        """Each before those inside it. They are laid out on demand, since changes come in bursts."""
        if self._laid_out is None:
            self._laid_out = list(self._lay_out())
        return self._laid_out

    def minimumSizeHint(self) -> QSize:
        return QSize(200, 130)

    def show_breakdown(self, breakdown: Breakdown | None) -> None:
        self.breakdown, self._hovered = breakdown, None
        self.zoom(self.inside.part if self.inside else None)

    def show_selection(self, selection: object) -> None:
        self._selection = selection
        self.update()

    def zoom(self, part: Part | None) -> None:
        node = self.breakdown.sides[0].nodes.get(part) if self.breakdown and part else None
        self.inside = node if node and node.children else None
        self._laid_out = None
        self.update()
        self.zoomed.emit()

    def resizeEvent(self, _event: QResizeEvent) -> None:
        self._laid_out = None

    def _lay_out(self) -> Iterator[Tile]:
        self._captions = []
        if not (breakdown := self.breakdown):
            return
        part, sides = self.inside and self.inside.part, breakdown.sides
        roots = [side.nodes[part] if part else side.root for side in sides]
        totals = [
            breakdown.worded(root.cost) if part else s.total for s, root in zip(sides, roots, strict=True)
        ]
        values, top = [root.cost.value for root in roots], self._line + 3
        width, height = self.width() - _GAP * (len(roots) - 1), self.height() - top
        if not any(values) or min(width, height) <= 0:
            return
        # The smaller map is no narrower than its caption, and keeps its area by being lower.
        caption = max(self.fontMetrics().horizontalAdvance(f"Before  {total}") for total in totals) + 16
        least = min(max(caption, sqrt(width * height * min(values) / sum(values)) / 2), width / 2)
        widths = [min(max(width * value / sum(values), least), width - least) for value in values]
        widths = widths if len(roots) > 1 else [width]
        scale = min(w * height / value for w, value in zip(widths, values, strict=True) if value)
        left = 0.0
        for root, title, total, room in zip(roots, _TITLES, totals, widths, strict=False):
            self._captions.append((QRectF(left, 0, room, self._line), title, total))
            if root.children:
                yield from self._tiles(root, QRectF(left, top, room, root.cost.value * scale / room), ())
            left += room + _GAP

    def _tiles(self, parent: Node, room: QRectF, blocks: tuple[Node, ...]) -> Iterator[Tile]:
        pixels = max(_LEAST_AREA, self.width() * self.height() / _MOST_TILES)
        least = pixels * parent.cost.value / max(room.width() * room.height(), 1)
        nodes = [node for node in parent.children if node.cost.value >= least]
        if small := parent.children[len(nodes) :]:
            merged = Cost(sum(node.cost.value for node in small), small[0].cost.dtype)
            nodes.append(small[0] if len(small) == 1 else Node(None, f"{len(small):,} smaller ones", merged))
        places = squarified([n.cost.value for n in nodes], (room.x(), room.y(), room.width(), room.height()))
        for node, place in zip(nodes, places, strict=True):
            box = QRectF(*place)
            is_roomy = min(box.width(), box.height()) > 12 and box.width() * box.height() > 4 * pixels
            is_open = bool(node.children) and is_roomy
            # Titles within titles would leave no room for the layers.
            lines = (2.4 + 2 * len(blocks)) if is_open else 1.2
            title = self._title(node, nodes, box) if box.height() > lines * self._line else ""
            title = "" if is_open and blocks and title != node.name else title
            has_figure = not is_open and box.height() > 1.2 * self._line
            yield Tile(node, box, blocks, is_open, title, self._figure(node, box) if has_figure else "")
            if is_open:
                edge = 0.0 if blocks and not title else 1.0
                inner = box.adjusted(edge, self._line + 2 if title else edge, -edge, -edge)
                yield from self._tiles(node, inner, (*blocks, node))

    def _title(self, node: Node, siblings: Sequence[Node], box: QRectF) -> str:
        room = int(box.width()) - _PADDING - 2
        if self._width_of(node.name) <= room:
            return node.name
        if self._width_of("n" * _FEWEST_LETTERS) > room:
            return ""
        alike = [each.name for each in siblings if each is not node and each.name[:3] == node.name[:3]]
        forms = (shortened(node.name, self.fontMetrics(), room, others) for others in (alike[:2], ()))
        return next((form for form in forms if len(form) >= _FEWEST_LETTERS), "")

    def _figure(self, node: Node, box: QRectF) -> str:
        assert self.breakdown is not None
        figure = self.breakdown.worded(node.cost)
        return figure if self._width_of(figure) < box.width() - _PADDING - 4 else ""

    def paintEvent(self, _event: QPaintEvent) -> None:
        colours, bold, tiles = theme.current(), scaled_font(self.font(), bold=True), self.tiles
        with QPainter(self) as painter:
            for box, title, total in self._captions:
                painter.setPen(colours.muted)
                painter.setFont(self.font())
                painter.drawText(box, LEFT, title)
                painter.setPen(colours.text)
                painter.setFont(bold)
                indent = self.fontMetrics().horizontalAdvance(f"{title}  ")
                painter.drawText(box.adjusted(indent, 0, _GAP, 0), LEFT, total)
            painter.setFont(self.font())
            for tile in tiles:
                self._paint_tile(painter, tile, colours)
            for marked, width in ((self._hovered, 1), (self._selection, 2)):
                for box in (tile.box for tile in tiles if marked and tile.node.part == marked):
                    for colour, inset in ((colours.surface, 1), (colours.text, 0)):
                        painter.setPen(QPen(colour, width, j=Qt.PenJoinStyle.MiterJoin))
                        painter.drawRect(_snapped(box).adjusted(inset, inset, -1 - inset, -1 - inset))

    def _paint_tile(self, painter: QPainter, tile: Tile, colours: theme.Theme) -> None:
        node, box = tile.node, _snapped(tile.box).adjusted(0, 0, -1, -1)
        if tile.is_open:
            fill = theme.mixed(colours.surface, colours.text, 0.09 + 0.06 * len(tile.blocks))
        else:
            fill = colours.precision(node.cost.dtype) if node.cost.dtype is not None else colours.border
        painter.fillRect(box, fill)
        if not (lines := list(filter(None, (tile.title, tile.figure)))):
            return
        room = box.adjusted(_PADDING, 1 if tile.is_open else 2, 0, 0)
        painter.setPen(colours.text if tile.is_open else theme.text_on(fill))
        for number, line in enumerate(lines[: max(1, int(room.height() // self._line))]):
            painter.drawText(
                QRectF(room.x(), room.y() + number * self._line, room.width(), self._line), LEFT, line
            )

    def _tile_at(self, point: QPointF) -> Tile | None:
        return next((tile for tile in reversed(self.tiles) if tile.box.contains(point)), None)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        tile = self._tile_at(event.position())
        self._hover(tile.node.part if tile else None)

    def leaveEvent(self, _event: QEvent) -> None:
        self._hover(None)

    def _hover(self, part: Part | None) -> None:
        if part != self._hovered:
            self._hovered = part
            self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() is Qt.MouseButton.LeftButton and (tile := self._tile_at(event.position())):
            for node in (tile.node, *reversed(tile.blocks)):
                if node.part:
                    return self.selected.emit(node.part)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if tile := self._tile_at(event.position()):
            self._enter(tile)

    def _enter(self, tile: Tile) -> None:
        if (outermost := (*tile.blocks, tile.node)[0]).children:
            self.zoom(outermost.part)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        tiles = {tile.node.part: tile for tile in self.tiles if tile.node.part}
        parts, key = list(tiles), Qt.Key(event.key())
        place = next((n for n, part in enumerate(parts) if part == self._selection), None)
        if key in _STEPS and parts:
            self.selected.emit(parts[0 if place is None else (place + _STEPS[key]) % len(parts)])
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and place is not None:
            self._enter(tiles[parts[place]])
        elif key is Qt.Key.Key_Escape and self.inside:
            self.zoom(None)
        else:
            super().keyPressEvent(event)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() is QEvent.Type.ToolTip:
            tile = self._tile_at(QPointF(event.pos()))
            QToolTip.showText(event.globalPos(), self.tip_for(tile) if tile else "", self)
            return True
        return super().event(event)

    def tip_for(self, tile: Tile) -> str:
        node, breakdown = tile.node, self.breakdown
        assert breakdown is not None
        lines = ["/".join(each.name for each in (*tile.blocks, node))]
        if not node.part:
            return tip(*lines, breakdown.worded(node.cost))
        lines += [text.operator(node.part)] if isinstance(node.part, Operator) else []
        costs = [side.nodes[node.part].cost for side in breakdown.sides]
        for title, cost, side in zip(_TITLES, costs, breakdown.sides, strict=False):
            share = text.share(cost.value / (side.root.cost.value or 1))
            dtype = f", {cost.dtype.label}" if cost.dtype is not None and not node.children else ""
            lines.append(f"{title}: {breakdown.worded(cost)} ({share}){dtype}")
        return tip(*lines, breakdown.change(*costs) if len(costs) > 1 else "")


def _snapped(box: QRectF) -> QRectF:
    """On whole pixels, so that the gaps between tiles are all alike."""
    left, top = round(box.left()), round(box.top())
    return QRectF(left, top, round(box.right()) - left, round(box.bottom()) - top)
