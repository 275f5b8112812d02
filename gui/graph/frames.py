"""Lays out each level, the innermost first. To the level around it, an expanded block is one large box."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from quantscope.gui.graph import layout, pieces
from quantscope.gui.graph.cards import LABEL_BADGE_ROOM, LABEL_HEIGHT, Card, Link, Role, Ruler, stub
from quantscope.gui.graph.layout import ABOVE, BELOW, Placement, Size
from quantscope.gui.graph.levels import Level
from quantscope.quant.base.progress import Progress
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Tensor

_MOST_BLOCKS_READING = 8
_MOST_STUBS = 3  # at one card; more become a single one, as do those of a collapsed block
_MOST_AT_A_BAR = 16  # edges drawn from a head, or to a foot
_INSET = 18


@dataclass
class Drawing:
    """A level with all that is inside it."""

    numbers: list[int]  # of the cards, in the order of the placement's centres
    links: list[Link]  # as drawn
    flows: list[Link]
    label_sizes: list[Size | None]
    placement: Placement

    def take_in(self, inner: Sequence[tuple["Drawing", Array]]) -> None:
        """Each comes with the point that its origin moves to."""
        for drawing, _ in inner:
            self.numbers += drawing.numbers
            self.links += drawing.links
            self.flows += drawing.flows
            self.label_sizes += drawing.label_sizes
        moved = [(drawing.placement, shift) for drawing, shift in inner]
        self.placement = Placement(
            np.vstack([self.placement.centres, *(part.centres + shift for part, shift in moved)]),
            [*self.placement.routes, *(route + shift for part, shift in moved for route in part.routes)],
            np.vstack([self.placement.labels, *(part.labels + shift for part, shift in moved)]),
        )


class Framer:
    """Adds stubs to `cards`, and widens the heads and feet among them to their frames."""

    def __init__(self, cards: list[Card], ruler: Ruler, placer: layout.Placer, progress: Progress) -> None:
        self._cards, self._ruler, self._placer, self._progress = cards, ruler, placer, progress
        self._card_count, self._placed = len(cards), 0

    def draw(self, level: Level) -> Drawing:
        return self._draw(level)[0]

    def _draw(self, level: Level) -> tuple[Drawing, Size]:
        """A block's drawing has its origin in the middle of its frame, whose size comes with it."""
        cards = self._cards
        node_of, sizes, numbers, framed = {level.head: ABOVE, level.foot: BELOW}, list[Size](), {}, {}
        for node, member in enumerate(level.members):
            if isinstance(member, Level):
                framed[node], size = self._draw(member)
                node_of[member.head] = node_of[member.foot] = node
            else:
                numbers[node], size = member, (cards[member].width, cards[member].height)
                node_of[member] = node
            sizes.append(size)

        members, links, far, upward = _cut(len(sizes), level.flows, node_of, _shared(level.flows, cards))
        self._progress.check()
        edges = [(node_of[link.source], node_of[link.target]) for link in links]
        for number in upward:
            edges[number] = edges[number][::-1]
        piece_of = {node: nodes for nodes in members for node in nodes}
        for role, card, hidden in _stubs(far, cards):
            if (node := node_of[card]) not in piece_of:
                continue
            way = 1 if role is Role.TO_AFAR else -1
            is_single = all(link.tensor is hidden[0].tensor for link in hidden)
            source, target = (card, len(cards))[::way]
            links.append(Link(hidden[0].tensor, source, target, hidden[0].label if is_single else ""))
            edges.append((node, len(sizes)) if role is Role.TO_AFAR else (len(sizes), node))
            piece_of[node].append(len(sizes))
            numbers[len(sizes)] = len(cards)
            cards.append(stub(role, hidden, self._ruler))
            sizes.append((cards[-1].width, cards[-1].height))

        label_sizes = [self._label_size(link.label) for link in links]
        placement = self._placer.place(sizes, edges, label_sizes, members, self._advance)
        for number in upward:
            placement.routes[number] = placement.routes[number][::-1]
        own = replace(placement, centres=placement.centres[list(numbers)])
        drawing, size = Drawing(list(numbers.values()), links, list(level.flows), label_sizes, own), (0, 0)
        inner = [(each, placement.centres[node]) for node, each in framed.items()]
        if level.head >= 0:
            extent = np.vstack([around(placement.centres, sizes), around(placement.labels, label_sizes)])
            bars, middle, size = self._frame(level, drawing, extent)
            drawing.take_in(inner)
            bars.take_in([(drawing, -middle)])
            return bars, size
        drawing.take_in(inner)
        return drawing, size

    def _frame(self, level: Level, drawing: Drawing, boxes: Array) -> tuple[Drawing, Array, Size]:
        """Leads edges to the head and the foot. Returns those two, and the frame's middle and size."""
        routes, head, foot = drawing.placement.routes, self._cards[level.head], self._cards[level.foot]
        entering = [n for n, link in enumerate(drawing.links) if link.source == level.head]
        leaving = [n for n, link in enumerate(drawing.links) if link.target == level.foot]
        for number in entering:
            routes[number] = _from_first_turn(routes[number])
        for number in leaving:
            routes[number] = _from_first_turn(routes[number][::-1])[::-1]
        points = np.vstack([boxes.reshape(-1, 2), *routes])
        low = np.nanmin(points, 0) - np.array([_INSET, _INSET + head.height])
        high = np.nanmax(points, 0) + np.array([_INSET, _INSET + foot.height])
        middle = np.floor((low + high) / 2)
        half = np.maximum(np.ceil(high - middle), (head.width // 2, 0))
        width, height = (2 * int(side) for side in half)
        for number in entering:
            start = routes[number][0, 0], middle[1] - half[1] + head.height
            routes[number] = np.vstack([start, routes[number]])
        for number in leaving:
            end = routes[number][-1, 0], middle[1] + half[1] - foot.height
            routes[number] = np.vstack([routes[number], end])
        self._cards[level.head], self._cards[level.foot] = (
            replace(head, width=width),
            replace(foot, width=width),
        )
        centres = np.array([(0, (head.height - height) / 2), (0, (height - foot.height) / 2)])
        bars = Drawing([level.head, level.foot], [], [], [], Placement(centres, [], np.zeros((0, 2))))
        return bars, middle, (width, height)

    def _label_size(self, label: str) -> Size | None:
        return (8 * int(self._ruler.body(label) / 8 + 1) + LABEL_BADGE_ROOM, LABEL_HEIGHT) if label else None

    def _advance(self, nodes: int) -> None:
        self._progress.report("Laying out the graph", min(1, self._placed / self._card_count))
        self._placed += nodes


def around(centres: Array, sizes: Sequence[Size | None]) -> Array:
    """The boxes with these centres and sizes."""
    half = np.array([size or (0, 0) for size in sizes], float).reshape(-1, 2) / 2
    return np.hstack([centres - half, centres + half])


def _shared(flows: Sequence[Link], cards: Sequence[Card]) -> set[Link]:
    """Those of a tensor that many collapsed blocks read, such as a mask. They would hide the rest."""
    to_blocks = [flow for flow in flows if cards[flow.target].role is Role.BLOCK]
    readers = Counter(flow.tensor for flow in to_blocks)
    return {flow for flow in to_blocks if readers[flow.tensor] > _MOST_BLOCKS_READING}


def _cut(
    count: int, flows: Sequence[Link], node_of: dict[int, int], shared: set[Link]
) -> tuple[list[list[int]], list[Link], list[Link], list[int]]:
    """A level's pieces, the flows to draw, those too far to draw, and which of the drawn ones lead up."""
    within = [flow for flow in flows if min(node_of[flow.source], node_of[flow.target]) >= 0]
    loops_back = {
        n for n, f in enumerate(within) if f.tensor.producer and f.tensor.producer.kind == "NextIteration"
    }
    edges = [(node_of[flow.source], node_of[flow.target]) for flow in within]
    cut = pieces.cut(count, edges, loops_back, [n for n, flow in enumerate(within) if flow in shared])
    drawn = [flow for number, flow in enumerate(within) if number not in cut.far]
    upward = [
        n for n, f in enumerate(drawn) if cut.position[node_of[f.source]] > cut.position[node_of[f.target]]
    ]
    for bar, piece in ((ABOVE, cut.members[:1]), (BELOW, cut.members[-1:])):
        near = {bar}.union(*piece)
        ends = ((flow, {node_of[flow.source], node_of[flow.target]}) for flow in flows)
        drawn += [flow for flow, nodes in ends if bar in nodes and nodes <= near][:_MOST_AT_A_BAR]
    kept = set(drawn)
    return cut.members, drawn, [flow for flow in flows if flow not in kept], upward


def _stubs(far: Sequence[Link], cards: Sequence[Card]) -> list[tuple[Role, int, list[Link]]]:
    """For each stub: its role, the card that it sits at, and the links that it stands for."""
    grouped: dict[tuple[Role, int], dict[Tensor, list[Link]]] = {}
    for link in far:
        for end in ((Role.TO_AFAR, link.source), (Role.FROM_AFAR, link.target)):
            grouped.setdefault(end, {}).setdefault(link.tensor, []).append(link)
    stubs = []
    for (role, card), by_tensor in grouped.items():
        groups = list(by_tensor.values())
        if len(groups) > (1 if cards[card].role is Role.BLOCK else _MOST_STUBS):
            groups = [[link for group in groups for link in group]]
        stubs += [(role, card, group) for group in groups]
    return stubs


def _from_first_turn(route: Array) -> Array:
    """Without the straight run that it starts with, so that the frame need not hold the layout's gate."""
    aside = np.flatnonzero(route[:, 0] != route[0, 0])
    return route[aside[0] - 1 if len(aside) else -1 :]
