"""A subgraph laid out: where everything is, and what lies at a point. Built off the interface thread."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from quantscope.gui.graph import families, layout, pieces
from quantscope.gui.graph.cards import (
    LABEL_BADGE_ROOM,
    LABEL_HEIGHT,
    ROW,
    Card,
    Link,
    Role,
    Row,
    Ruler,
    cards_and_links,
    stub,
)
from quantscope.gui.graph.marks import Item
from quantscope.quant.base.progress import SILENT, Progress
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Model, Operator, Subgraph, Tensor

Box = tuple[float, float, float, float]  # left, top, right, bottom

_MOST_STUBS = 3  # at one card; more become a single one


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
    target: Item | Subgraph
    card: int | None = None
    row: Row | None = None


class Diagram:
    def __init__(
        self,
        subgraph: Subgraph,
        cards: list[Card],
        links: list[Link],
        flows: list[Link],
        placement: layout.Placement,
        label_sizes: Sequence[layout.Size | None],
    ) -> None:
        self.subgraph = subgraph
        self.cards = cards
        self.links = links  # as drawn, to and from stubs too
        self.flows = flows  # as in the model: from the card that writes a tensor to one that reads it
        self.routes = routes = placement.routes
        self.card_boxes = BoxIndex(_around(placement.centres, [(card.width, card.height) for card in cards]))
        self.label_boxes = BoxIndex(_around(placement.labels, [size or (0, 0) for size in label_sizes]))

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
        self._card_of: dict[Item, int] = {}
        self.families = [families.family(c.item) if isinstance(c.item, Operator) else None for c in cards]
        for number, card in enumerate(cards):
            if not card.hidden:
                self._card_of.setdefault(card.item, number)

    def cards_showing(self, item: Item | None) -> list[int]:
        """An operator's card, a constant's readers, or the card that a tensor comes from."""
        if item is None or item.subgraph is not self.subgraph:
            return []
        if item in self._card_of:
            return [self._card_of[item]]
        if isinstance(item, Tensor) and item.producer and item.producer in self._card_of:
            return [self._card_of[item.producer]]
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
            card = self.cards[number]
            line = int((y - self.card_boxes.box(number)[1] - card.row_top(0)) // ROW)
            if 0 <= line < len(card.rows) and (target := card.rows[line].target):
                return Hit(target, number, card.rows[line])
            return Hit(card.item, number)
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


def lay_out(model: Model, subgraph: Subgraph, ruler: Ruler, progress: Progress = SILENT) -> Diagram:
    cards, flows = cards_and_links(model, subgraph, ruler, progress)
    loops_back = {
        number
        for number, flow in enumerate(flows)
        if flow.tensor.producer and flow.tensor.producer.kind == "NextIteration"
    }
    cut = pieces.cut(len(cards), [(flow.source, flow.target) for flow in flows], loops_back)
    progress.check()
    links = [flow for number, flow in enumerate(flows) if number not in cut.far]
    upward = [cut.position[link.source] > cut.position[link.target] for link in links]
    edges = [
        (k.target, k.source) if up else (k.source, k.target) for k, up in zip(links, upward, strict=True)
    ]

    piece_of = {card: members for members in cut.members for card in members}
    for role, card, hidden in _stubs([flows[number] for number in sorted(cut.far)]):
        edges.append((len(cards), card) if role is Role.FROM_AFAR else (card, len(cards)))
        single = all(link.tensor is hidden[0].tensor for link in hidden)
        links.append(Link(hidden[0].tensor, *edges[-1], hidden[0].label if single else ""))
        piece_of[card].append(len(cards))
        cards.append(stub(role, hidden, ruler))

    label_sizes = [
        (8 * int(ruler.body(link.label) / 8 + 1) + LABEL_BADGE_ROOM, LABEL_HEIGHT) if link.label else None
        for link in links
    ]
    placement = layout.place([(c.width, c.height) for c in cards], edges, label_sizes, cut.members, progress)
    for number, up in enumerate(upward):
        if up:
            placement.routes[number] = placement.routes[number][::-1]
    return Diagram(subgraph, cards, links, flows, placement, label_sizes)


def _stubs(far: Sequence[Link]) -> list[tuple[Role, int, list[Link]]]:
    """For each stub: its role, the card that it sits at, and the links that it stands for."""
    grouped: dict[tuple[Role, int], dict[Tensor, list[Link]]] = {}
    for link in far:
        for end in ((Role.TO_AFAR, link.source), (Role.FROM_AFAR, link.target)):
            grouped.setdefault(end, {}).setdefault(link.tensor, []).append(link)
    stubs = []
    for (role, card), by_tensor in grouped.items():
        groups = list(by_tensor.values())
        if len(groups) > _MOST_STUBS:
            groups = [[link for group in groups for link in group]]
        stubs += [(role, card, group) for group in groups]
    return stubs


def _around(centres: Array, sizes: Sequence[layout.Size]) -> Array:
    half = np.array(sizes, float).reshape(-1, 2) / 2
    return np.hstack([centres - half, centres + half])
