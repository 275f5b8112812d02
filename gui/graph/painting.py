"""Paints the part of a scene that is in view, with as much detail as can be read at the zoom."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QPainter, QPainterPath, QPen, QPolygonF

from quantscope.gui.graph import edges
from quantscope.gui.graph.cards import (
    BADGE_ROOM,
    CHEVRON,
    FOOTER,
    GAP,
    HEADER,
    PADDING,
    ROW,
    Card,
    Role,
    Row,
    is_setting,
)
from quantscope.gui.graph.diagram import Box
from quantscope.gui.graph.marks import Badge, Part
from quantscope.gui.graph.overview import paint_overview
from quantscope.gui.graph.scene import Scene
from quantscope.gui.widgets.elision import shortened
from quantscope.gui.widgets.theme import faded, mixed, text_on
from quantscope.quant.analysis.blocks import Block
from quantscope.quant.base import text
from quantscope.quant.base.progress import SILENT, Progress
from quantscope.schema.model import Operator, Subgraph, Tensor

DETAIL_ZOOM, TITLE_ZOOM = 0.5, 0.25  # below the first only titles show, below the second only blocks
_MOST_DETAILED, _MOST_TITLED = 160, 400  # cards in view that can be painted so within a frame

_DISTANT_PIXELS, _LEAST_DISTANT = 11, 19  # a distant title's size on the screen, and its least in the diagram
_LETTER = 0.62  # the usual width, as a share of the size
_RADIUS = 6
_NO_PEN, _NO_BRUSH = Qt.PenStyle.NoPen, Qt.BrushStyle.NoBrush


def paint_scene(painter: QPainter, scene: Scene, area: Box, zoom: float) -> None:
    """Paints `area` of the diagram from the painter's origin, within the time of a frame."""
    left, top, right, bottom = area
    count = len(scene.diagram.card_boxes.meeting(area))
    if zoom < TITLE_ZOOM or count > _MOST_TITLED:
        paint_overview(painter, scene, area, QRectF(0, 0, (right - left) * zoom, (bottom - top) * zoom))
    else:
        paint_cards(painter, scene, area, zoom, detailed=zoom >= DETAIL_ZOOM and count <= _MOST_DETAILED)


def paint_cards(
    painter: QPainter, scene: Scene, area: Box, zoom: float, *, detailed: bool, progress: Progress = SILENT
) -> None:
    left, top, right, bottom = area
    wider = (left - 16, top - 16, right + 16, bottom + 16)  # outlines and marks overhang their boxes
    diagram, brush = scene.diagram, _Brush(painter, scene, zoom)
    painter.save()
    try:
        painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.TextAntialiasing)
        painter.scale(zoom, zoom)
        painter.translate(0.5 - left, 0.5 - top)  # a line of one pixel then covers one pixel, not half of two
        for number in diagram.frame_boxes.meeting(wider).tolist():
            brush.frame(number)
        links = set(diagram.segment_links[diagram.segment_boxes.meeting(wider)].tolist())
        for number in sorted(links, key=scene.highlight.links.__contains__):
            progress.check()
            brush.edge(number)
        for number in diagram.label_boxes.meeting(wider).tolist() if detailed else ():
            progress.check()
            brush.label(number)
        cards = diagram.card_boxes.meeting(wider).tolist()
        for done, number in enumerate(cards):
            if not done % 64:
                progress.report("Drawing the graph", done / len(cards))
            brush.card(number, detailed)
    finally:
        painter.restore()


def _rectangle(box: Box) -> QRectF:
    return QRectF(box[0], box[1], box[2] - box[0], box[3] - box[1])


class _Brush:
    def __init__(self, painter: QPainter, scene: Scene, zoom: float) -> None:
        self.painter, self.scene, self.zoom = painter, scene, zoom
        self.theme, self.fonts, self.marks = scene.shading.theme, scene.fonts, scene.marks
        self.body_width = scene.fonts.ruler.body

    def frame(self, number: int) -> None:
        self.painter.setPen(QPen(self.theme.border, max(1, 0.7 / self.zoom)))
        self.painter.setBrush(faded(self.theme.line, 0.06))
        self.painter.drawRoundedRect(_rectangle(self.scene.diagram.frame_boxes.box(number)), _RADIUS, _RADIUS)

    def edge(self, number: int) -> None:
        painter, lit = self.painter, number in self.scene.highlight.links
        path, head = edges.outline(self.scene.diagram.routes[number])
        colour = self.theme.accent if lit else self.theme.line
        painter.strokePath(path, QPen(colour, 2.2 if lit else max(1, 0.7 / self.zoom)))
        painter.setPen(QPen(colour, 1.2) if lit else _NO_PEN)
        painter.setBrush(colour)
        painter.drawPolygon(head)

    def label(self, number: int) -> None:
        link, theme = self.scene.diagram.links[number], self.theme
        box = _rectangle(self.scene.diagram.label_boxes.box(number))
        badge, warned = self._badge(link.tensor, brief=True), self.marks.warning(link.tensor)
        shape_width = self.body_width(link.label)
        width = shape_width + (self._chip_width(badge.text) + 4 if badge else 0) + (16 if warned else 0)
        middle = box.center().y()
        # A label beside its edge moves up to it, and leaves the spare room on the other side.
        side = edges.side_of(self.scene.diagram.routes[number], box.left(), box.right(), middle)
        left = box.left() + (box.width() - width) * (side + 1) / 2
        self._fill(QRectF(left - 3, middle - 7.5, width + 6, 15) & box, theme.canvas, 4)
        lit = number in self.scene.highlight.links
        self._text(left, middle, link.label, self.fonts.body, theme.accent if lit else theme.muted)
        if warned:
            self._warning(left + width - 6, middle)
        if badge:
            self._chip(left + width - (16 if warned else 0), middle, badge)

    def card(self, number: int, detailed: bool) -> None:
        scene, theme = self.scene, self.theme
        card, box = scene.diagram.cards[number], _rectangle(scene.diagram.card_boxes.box(number))
        if card.role in (Role.HEAD, Role.FOOT):
            return self._bar(number, box, detailed)
        is_boxy = card.role in (Role.OPERATOR, Role.BLOCK)
        radius, highlight = _RADIUS if is_boxy else card.height / 2, scene.highlight
        if number in scene.matches:
            self._fill(box.adjusted(-6, -6, 6, 6), faded(theme.warning, 0.45), radius + 6)
        # A card stands in for a selection that it holds but does not draw.
        stands_in = not detailed or (not highlight.links and (card.is_compact or card.role is Role.BLOCK))
        chosen = card.item == highlight.item or (stands_in and number in highlight.cards)
        chosen = chosen or card.item in scene.marked
        if chosen:
            self._fill(box.adjusted(-6, -6, 6, 6), faded(theme.accent, 0.22), radius + 6)

        if not is_boxy:
            self._pill(card, box, detailed)
        elif not detailed:
            self._distant(card, box, scene.shading.colour(number))
        elif card.role is Role.BLOCK:
            self._block(card, box, scene.shading.colour(number))
        else:
            self._operator(card, box, scene.shading.colour(number))

        if chosen or number in highlight.neighbours:
            self._outline(box, radius, 2.2 if chosen else 1)
        if not card.hidden and self._warned(card.item, *(step for row in card.rows for step in row.folded)):
            self._warning(box.right() - 1, box.top() + 1, 1.25 if detailed else 2.2)

    def _outline(self, box: QRectF, radius: float, width: float) -> None:
        self.painter.setPen(QPen(self.theme.accent, width / min(1, self.zoom)))
        self.painter.setBrush(_NO_BRUSH)
        self.painter.drawRoundedRect(box.adjusted(-2, -2, 2, 2), radius + 2, radius + 2)

    def _warned(self, *parts: Part) -> bool:
        return any(self.marks.warnings(part) for part in parts)

    def _block(self, card: Card, box: QRectF, colour: QColor) -> None:
        """It looks like a pile of cards."""
        assert isinstance(card.item, Block)
        theme, summary, ink = self.theme, self.marks.summary(card.item), text_on(colour)
        self.painter.setPen(QPen(mixed(theme.border, colour, 0.3), 1))
        self.painter.setBrush(mixed(theme.surface, colour, 0.2))
        self.painter.drawRoundedRect(box.adjusted(5, 5, -5, 3), _RADIUS, _RADIUS)
        self._body(box, colour)
        self._title(card, box, ink)
        count = text.counted(len(card.item.operators), "op")
        value = self.scene.shading.value(card.item) if self.scene.shading.overlay else summary.error or count
        self._to_the_left(box.right() - PADDING, box.top() + HEADER / 2, value, ink)
        middle = (box.top() + HEADER + box.bottom()) / 2
        self._text(box.left() + PADDING, middle, summary.size, self.fonts.body, theme.text)
        self._to_the_left(box.right() - PADDING, middle, summary.work, theme.muted)

    def _bar(self, number: int, box: QRectF, detailed: bool) -> None:
        card, theme = self.scene.diagram.cards[number], self.theme
        assert isinstance(card.item, Block)
        fill = mixed(theme.canvas, theme.border, 0.55)
        self.painter.fillPath(_rounded_at_one_end(box, top=card.role is Role.HEAD), fill)
        if card.role is Role.FOOT:
            return
        if detailed:
            self._title(card, box, theme.text)
            summary = self.marks.summary(card.item)
            figures = "  ".join(filter(None, (summary.size, summary.work, summary.error)))
            # Beside the title, since the far end of a wide frame is often out of view.
            left = box.left() + CHEVRON + self.fonts.ruler.title(card.title) + 2 * GAP
            self._text(left, box.center().y(), figures, self.fonts.body, theme.muted)
        else:
            self._text(
                box.left() + PADDING,
                box.center().y(),
                card.title,
                self.fonts.distant(_LEAST_DISTANT),
                theme.text,
            )
        if card.item == self.scene.highlight.item or card.item in self.scene.marked:
            self._outline(_rectangle(self.scene.diagram.extent(number)), _RADIUS, 2.2)

    def _title(self, card: Card, box: QRectF, ink: QColor) -> None:
        """A block's, after a chevron that points down once it is expanded."""
        x, y = box.left() + CHEVRON / 2 + 1, box.top() + HEADER / 2
        corners = ((-4, -2), (0, 2), (4, -2)) if card.role is Role.HEAD else ((-2, -4), (2, 0), (-2, 4))
        self.painter.setPen(QPen(ink, 1.6, c=Qt.PenCapStyle.RoundCap, j=Qt.PenJoinStyle.RoundJoin))
        self.painter.drawPolyline([QPointF(x + across, y + down) for across, down in corners])
        self._text(box.left() + CHEVRON, y, card.title, self.fonts.title, ink)

    def _to_the_left(self, right: float, middle: float, words: str, colour: QColor) -> None:
        self._text(right - self.body_width(words), middle, words, self.fonts.body, colour)

    def _body(self, box: QRectF, colour: QColor) -> None:
        self.painter.setPen(QPen(mixed(self.theme.border, colour, 0.3), 1))
        self.painter.setBrush(self.theme.surface)
        self.painter.drawRoundedRect(box, _RADIUS, _RADIUS)
        header = QRectF(box.left() - 0.5, box.top() - 0.5, box.width() + 1, HEADER)
        self.painter.fillPath(_rounded_at_one_end(header, top=True), colour)

    def _distant(self, card: Card, box: QRectF, colour: QColor) -> None:
        self._fill(box, colour, _RADIUS)
        self._distant_title(card, box, text_on(colour))

    def _distant_title(self, card: Card, box: QRectF, ink: QColor) -> None:
        """It keeps a size that can be read on the screen, as far as the card has room."""
        painter = self.painter
        size = min(round(_DISTANT_PIXELS / self.zoom), card.height - 4)
        if card.role is not Role.BLOCK:  # Only a block's name can lose words and still tell it apart.
            size = min(size, max(_LEAST_DISTANT, int((card.width - 6) / _LETTER / max(1, len(card.title)))))
        painter.setFont(self.fonts.distant(size))
        painter.setPen(ink)
        title = shortened(card.title, painter.fontMetrics(), card.width - 6)
        painter.drawText(box, Qt.AlignmentFlag.AlignCenter, title)

    def _operator(self, card: Card, box: QRectF, colour: QColor) -> None:
        painter, theme = self.painter, self.theme
        assert isinstance(card.item, Operator)
        self._fill(box.adjusted(-1, 0, 1, 2.5), QColor(0, 0, 0, 70 if theme.is_dark else 22), _RADIUS + 1)
        if card.height > HEADER:
            self._body(box, colour)
        else:
            self._fill(box.adjusted(-0.5, -0.5, 0.5, 0.5), colour, _RADIUS)

        ink, middle, right = text_on(colour), box.top() + HEADER / 2, box.right() - PADDING + 3
        self._text(box.left() + PADDING, middle, card.title, self.fonts.title, ink)
        if value := self.scene.shading.value(card.item):
            self._to_the_left(right - 3, middle, value, ink)
        elif (badge := self.marks.badge(card.item)) or (
            card.is_compact and (badge := self._weights_badge(card))
        ):
            self._chip(right, middle, badge)
        if card.is_compact:
            left = box.left() + PADDING + self.fonts.ruler.title(card.title) + GAP
            return self._text(left, middle, card.footer, self.fonts.body, ink)
        for line, row in enumerate(card.rows):
            self._row(row, card.column, QRectF(box.left(), box.top() + card.row_top(line), card.width, ROW))
        if card.footer:
            footer = QRectF(box.left() + 0.5, box.bottom() - FOOTER + 0.5, card.width - 1, FOOTER - 1)
            hue = theme.line if self.scene.shading.overlay else theme.family("activation")
            tint = mixed(theme.surface, hue, 0.3 if theme.is_dark else 0.13)
            painter.fillPath(_rounded_at_one_end(footer, top=False), tint)
            ink = mixed(hue, theme.text, 0.7 if theme.is_dark else 0.25)
            self._text(box.left() + PADDING, footer.center().y(), card.footer, self.fonts.body, ink)

    def _weights_badge(self, card: Card) -> Badge | None:
        weights = [
            row.target for row in card.rows if isinstance(row.target, Tensor) and not is_setting(row.target)
        ]
        return self._badge(max(weights, key=lambda tensor: tensor.size)) if weights else None

    def _row(self, row: Row, column: int, box: QRectF) -> None:
        theme, target, middle = self.theme, row.target, box.center().y()
        if row.shows(self.scene.highlight.item) or target in self.scene.marked:
            self.painter.setPen(QPen(theme.accent, 1))
            self.painter.setBrush(mixed(theme.surface, theme.accent, 0.18))
            self.painter.drawRoundedRect(box.adjusted(3, 0, -3, 0), 4, 4)
        left = box.left() + PADDING
        self._text(left, middle, row.name, self.fonts.body, theme.muted)
        left += column + GAP
        if isinstance(target, Subgraph):
            self._text(left, middle, row.detail, self.fonts.body, theme.accent)
            self._text(box.right() - PADDING - 4, middle, "›", self.fonts.title, theme.accent)
            return
        self._text(left, middle, row.detail, self.fonts.body, theme.text)
        if isinstance(target, Tensor) and not is_setting(target):
            self._type(box.right() - PADDING + 3, middle, target)
        if isinstance(target, Tensor) and self._warned(target):
            self._warning(box.right() + 1, middle)

    def _badge(self, tensor: Tensor, *, brief: bool = False) -> Badge | None:
        """The one that it was given, or else its type if it is quantized. `brief` keeps only the new type."""
        badge = self.marks.badge(tensor)
        if badge is None:
            return Badge.change(tensor.dtype, tensor.dtype) if tensor.is_quantized else None
        return Badge(badge.brief or badge.text, badge.precision) if brief else badge

    def _type(self, right: float, middle: float, tensor: Tensor, *, brief: bool = False) -> None:
        badge = self._badge(tensor, brief=brief)
        if badge:
            self._chip(right, middle, badge)
        else:
            label = tensor.dtype.short_label[:9]
            self._text(
                right - 4 - self.fonts.badge_width(label), middle, label, self.fonts.badge, self.theme.muted
            )

    def _pill(self, card: Card, box: QRectF, detailed: bool) -> None:
        painter, theme, middle = self.painter, self.theme, box.center().y()
        style = Qt.PenStyle.DashLine if card.hidden and detailed else Qt.PenStyle.SolidLine
        painter.setPen(QPen(theme.line, 1, style))
        fill = mixed(theme.surface, theme.line, 0.28) if card.role is Role.OUTPUT else theme.surface
        painter.setBrush(theme.canvas if card.hidden else fill)
        painter.drawRoundedRect(box, card.height / 2, card.height / 2)
        if card.hidden:
            if detailed:
                arrow = "↑" if card.role is Role.FROM_AFAR else "↓"
                self._text(
                    box.left() + PADDING, middle, f"{arrow} {card.title}", self.fonts.body, theme.muted
                )
            return
        if not detailed:
            return self._distant_title(card, box, theme.text)
        self._text(box.left() + PADDING + 5, middle, card.title, self.fonts.title, theme.text)
        if not isinstance(card.item, Tensor):
            return
        badge, right = self._badge(card.item, brief=True), box.right() - PADDING
        room = box.width() - 2 * PADDING - 5 - self.fonts.ruler.title(card.title)
        if badge and self._chip_width(badge.text) > room:  # The edge's label has it in full.
            return self._chip(right, middle, Badge.change(badge.precision, badge.precision))
        self._type(right, middle, card.item, brief=True)

    def _chip_width(self, text: str) -> float:
        return min(self.fonts.badge_width(text) + 9, BADGE_ROOM + GAP)

    def _chip(self, right: float, middle: float, badge: Badge) -> None:
        text = badge.text
        while self.fonts.badge_width(text) + 9 > BADGE_ROOM + GAP:
            text = text[:-2] + "…"
        colour, width = self.theme.precision(badge.precision), self._chip_width(text)
        self._fill(QRectF(right - width, middle - 7, width, 14), colour, 4)
        self._text(right - width + 4.5, middle, text, self.fonts.badge, text_on(colour))

    def _warning(self, x: float, y: float, size: float = 0.85) -> None:
        painter = self.painter
        painter.save()
        painter.translate(x, y)
        painter.scale(size, size)
        triangle = QPolygonF([QPointF(0, -6), QPointF(6.5, 5), QPointF(-6.5, 5)])
        for colour, width in ((self.theme.canvas, 4.5), (self.theme.error, 2)):
            painter.setPen(QPen(colour, width, j=Qt.PenJoinStyle.RoundJoin))
            painter.setBrush(colour)
            painter.drawPolygon(triangle)
        painter.fillRect(QRectF(-0.8, -3, 1.6, 4.6), self.theme.canvas)
        painter.fillRect(QRectF(-0.8, 2.8, 1.6, 1.6), self.theme.canvas)
        painter.restore()

    def _fill(self, box: QRectF, colour: QColor, radius: float) -> None:
        self.painter.setPen(_NO_PEN)
        self.painter.setBrush(colour)
        self.painter.drawRoundedRect(box, radius, radius)

    def _text(self, left: float, middle: float, text: str, font: QFont, colour: QColor) -> None:
        self.painter.setFont(font)
        self.painter.setPen(colour)
        self.painter.drawText(QPointF(left, middle + font.pixelSize() * 0.35), text)


def _rounded_at_one_end(box: QRectF, *, top: bool) -> QPainterPath:
    flat, round_, inward = (box.bottom(), box.top(), _RADIUS) if top else (box.top(), box.bottom(), -_RADIUS)
    left, right = box.left(), box.right()
    path = QPainterPath(QPointF(left, flat))
    path.lineTo(left, round_ + inward)
    path.quadTo(left, round_, left + _RADIUS, round_)
    path.lineTo(right - _RADIUS, round_)
    path.quadTo(right, round_, right, round_ + inward)
    path.lineTo(right, flat)
    return path
