"""A subgraph laid out: where everything is, and what lies at a point. Built off the interface thread."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from quantscope.gui.graph import families
from quantscope.gui.graph.cards import CHEVRON, HEADER, ROW, Card, Role, Row, Ruler
from quantscope.gui.graph.columns import in_columns
from quantscope.gui.graph.frames import Drawing, Framer, around
from quantscope.gui.graph.layout import Placer
from quantscope.gui.graph.levels import Form, Levels
from quantscope.gui.graph.marks import Part
from quantscope.gui.widgets.theme import Family
from quantscope.quant.analysis.blocks import Block
from quantscope.quant.base.progress import SILENT, Progress
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Model, Operator, Subgraph, Tensor

Box = tuple[float, float, float, float]  # left, top, right, bottom

_FLAT = Form()


class BoxIndex:
    """Finds the boxes that meet an area. Graphs are tall, so it bisects by height and tests the rest."""

    def __init__(self, boxes: Array) -> None:
        self.boxes = boxes
        present = np.flatnonzero(~np.isnan(boxes[:, 1]))
        self._order = present[np.argsort(boxes[present, 1], kind="stable")]
        self._left, self._top, self._right, self._bottom = np.ascontiguousarray(boxes[self._order].T)
        self._lowest_so_far = np.maximum.accumulate(self._bottom)

    def meeting(self, area: Box) -> Array:
        left, top, right, bottom = area
        near = slice(self._lowest_so_far.searchsorted(top), self._top.searchsorted(bottom, "right"))
        meets = (self._bottom[near] >= top) & (self._right[near] >= left) & (self._left[near] <= right)
        found: Array = self._order[near][meets]
        return found

    def box(self, number: int) -> Box:
        left, top, right, bottom = self.boxes[number].tolist()
        return left, top, right, bottom


class Hit(NamedTuple):
    target: Part | Subgraph
    card: int | None = None
    row: Row | None = None
    is_chevron: bool = False


class Diagram:
    def __init__(self, subgraph: Subgraph, form: Form, cards: list[Card], drawing: Drawing) -> None:
        self.subgraph, self.form, self.cards = subgraph, form, cards
        self.links = links = drawing.links  # as drawn, to and from stubs too
        self.flows = flows = drawing.flows  # from the card that gives a tensor to one that takes it
        self.routes = routes = drawing.placement.routes
        self.card_boxes = BoxIndex(_card_boxes(cards, drawing)[np.argsort(drawing.numbers)])
        self.label_boxes = BoxIndex(around(drawing.placement.labels, drawing.label_sizes))
        heads = np.array([number for number, card in enumerate(cards) if card.role is Role.HEAD], int)
        corners = self.card_boxes.boxes  # a foot is the card after its head
        self.frame_boxes = BoxIndex(np.hstack([corners[heads, :2], corners[heads + 1, 2:]]))

        corners = np.concatenate([np.zeros((0, 2)), *routes])
        owners = np.repeat(np.arange(len(routes)), [len(route) for route in routes])
        joined = owners[:-1] == owners[1:]
        starts, ends = corners[:-1][joined], corners[1:][joined]
        self.segments = np.hstack([starts, ends])
        self.segment_links = owners[1:][joined]
        self.segment_boxes = BoxIndex(np.hstack([np.minimum(starts, ends), np.maximum(starts, ends)]))
        self._link_ends = np.array([(link.source, link.target) for link in links], int).reshape(-1, 2)
        self._link_tensors = np.array([link.tensor.index for link in links], int)
        self._flow_ends = np.array([(flow.source, flow.target) for flow in flows], int).reshape(-1, 2)

        boxes = np.vstack([self.card_boxes.boxes, self.label_boxes.boxes, self.segment_boxes.boxes])
        boxes = boxes if cards else np.zeros((1, 4))
        (left, top), (right, bottom) = (
            np.nanmin(boxes[:, :2], 0).tolist(),
            np.nanmax(boxes[:, 2:], 0).tolist(),
        )
        self.bounds: Box = (left, top, right, bottom)

        self._inputs = [number for number, card in enumerate(cards) if card.role is Role.INPUT]
        self._card_of: dict[Part, int] = {}
        self.families = [_family(card) for card in cards]
        for number, card in enumerate(cards):
            if not card.hidden:
                self._card_of.setdefault(card.item, number)
        for block in form.grouping.blocks if form.grouping else ():
            if cards[number := self._card_of[block]].role is Role.BLOCK and form.grouping:
                covered = (member for member in block.members if member not in form.grouping.decoders)
                self._card_of.update(dict.fromkeys(covered, number))

    def extent(self, card: int) -> Box:
        """A card's box, or for a head that of its whole frame."""
        left, top, right, bottom = self.card_boxes.box(card)
        return (
            left,
            top,
            right,
            self.card_boxes.box(card + 1)[3] if self.cards[card].role is Role.HEAD else bottom,
        )

    def cards_showing(self, item: Part | None) -> list[int]:
        """An operator's card, a constant's readers, or the card that a tensor comes from.

        What lies in a collapsed block has that block's card.
        """
        if item is None or item.subgraph is not self.subgraph:
            return []
        if item in self._card_of:
            return [self._card_of[item]]
        if isinstance(item, Tensor) and item.producer and item.producer in self._card_of:
            return [self._card_of[item.producer]]
        if isinstance(item, Block):
            return []
        found, pending = [], list(item.consumers) if isinstance(item, Tensor) else [item]
        while pending:
            operator = pending.pop()
            if operator in self._card_of:
                found.append(self._card_of[operator])
            else:  # folded into the cards of its readers
                pending += operator.outputs[0].consumers
        return sorted(set(found))

    def links_carrying(self, tensor: Tensor) -> list[int]:
        if tensor.subgraph is not self.subgraph:
            return []
        return [int(number) for number in np.flatnonzero(self._link_tensors == tensor.index)]

    def links_at(self, card: int) -> list[int]:
        return [int(number) for number in np.flatnonzero((self._link_ends == card).any(axis=1))]

    def sources(self, card: int) -> list[int]:
        return [int(number) for number in self._flow_ends[self._flow_ends[:, 1] == card, 0]]

    def targets(self, card: int) -> list[int]:
        return [int(number) for number in self._flow_ends[self._flow_ends[:, 0] == card, 1]]

    def first_card(self) -> int:
        """Where reading starts: the highest input, or else card. Of several, the one nearest the middle."""
        numbers = np.array(self._inputs) if self._inputs else np.arange(len(self.cards))
        left, top, right, _ = self.card_boxes.boxes[numbers].T
        off_centre = np.abs(left + right - self.bounds[0] - self.bounds[2])
        return int(numbers[np.lexsort((off_centre, top))[0]])

    def hit(self, x: float, y: float, reach: float) -> Hit | None:
        """What lies at a point. An edge counts from `reach` away."""
        for number in self.card_boxes.meeting((x, y, x, y)).tolist():
            card, (left, top, _, _) = self.cards[number], self.card_boxes.box(number)
            line = int((y - top - card.row_top(0)) // ROW)
            if 0 <= line < len(card.rows) and (target := card.rows[line].target):
                return Hit(target, number, card.rows[line])
            is_chevron = card.role in (Role.BLOCK, Role.HEAD) and x < left + CHEVRON and y < top + HEADER
            return Hit(card.item, number, is_chevron=is_chevron)
        for number in self.label_boxes.meeting((x, y, x, y)).tolist():
            return Hit(self.links[number].tensor)
        near = self.segment_boxes.meeting((x - reach, y - reach, x + reach, y + reach))
        if not len(near):
            return None
        start, along = self.segments[near, :2] - (x, y), self.segments[near, 2:] - self.segments[near, :2]
        share = np.clip(-(start * along).sum(1) / np.maximum((along**2).sum(1), 1), 0, 1)
        distance = np.hypot(*(start + share[:, None] * along).T)
        nearest = self.links[self.segment_links[near[distance.argmin()]]]
        return Hit(nearest.tensor) if distance.min() <= reach else None


def lay_out(
    model: Model,
    subgraph: Subgraph,
    ruler: Ruler,
    progress: Progress = SILENT,
    form: Form = _FLAT,
    placer: Placer | None = None,
) -> Diagram:
    levels = Levels(model, subgraph, form, ruler, progress)
    drawing = Framer(levels.cards, ruler, placer or Placer(form.is_compact), progress).draw(levels.top)
    if form.room:
        boxes = [_card_boxes(levels.cards, drawing), around(drawing.placement.labels, drawing.label_sizes)]
        drawing = replace(drawing, placement=in_columns(drawing.placement, np.vstack(boxes), form.room))
    return Diagram(subgraph, form, levels.cards, drawing)


def _card_boxes(cards: list[Card], drawing: Drawing) -> Array:
    return around(drawing.placement.centres, [(cards[n].width, cards[n].height) for n in drawing.numbers])


def _family(card: Card) -> Family | None:
    """A collapsed block counts as a layer if it has one, and else as what it has most of."""
    if isinstance(card.item, Operator):
        return families.family(card.item)
    if not isinstance(card.item, Block) or card.role is not Role.BLOCK:
        return None
    counts = Counter(map(families.family, card.item.operators))
    return "layer" if "layer" in counts else counts.most_common(1)[0][0]
