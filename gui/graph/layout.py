"""Places boxes and routes edges: each piece by graphlay, then the pieces one below the other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from quantscope.gui.graph.pieces import Edge
from quantscope.schema.dtypes import Array

Size = tuple[int, int]
_Pair = tuple[float, float]
ABOVE, BELOW = -1, -2  # as an edge's end: outside, before the first piece or after the last

_OPTIONS: dict[str, Any] = {
    "spacing": {
        "layer_gap": 42,
        "node_gap": 26,
        "dummy_gap": 22,
        "port_gap": 16,
        "stub": 14,
        "edge_label_margin": 22,
        "isolated_gap": 26,
        "isolated_max_columns": 6,
    },
    "routing": {"port_sides": "facing_preferred", "bundle_parallel": False},
    "coords": {"terminal_centering": False},
    "effort": "fast",
}
_TIGHT = {"spacing": _OPTIONS["spacing"] | {"layer_gap": 20, "node_gap": 18, "dummy_gap": 14, "stub": 9}}
# In a dense tangle the engine now and then straightens an edge into a node. Plainer routes avoid that.
_ATTEMPTS: tuple[dict[str, Any], ...] = (
    {},
    {"tuning": {"routing": {"step_flatten": 0}}},
    {
        "tuning": {"routing": {"step_flatten": 0}},
        "routing": {"port_sides": "facing_only", "bundle_parallel": False},
    },
)
_GATE = (2, 2)
_MOST_DRIFT, _LANE = 160, 12


@dataclass(frozen=True)
class Placement:
    centres: Array  # one (x, y) for each node
    routes: list[Array]  # the corners of each edge, from border to border
    labels: Array  # the centre of each edge's label; NaN where it has none


class _Request(NamedTuple):
    """A piece in its own numbering, so that the repeated blocks of a model make equal requests.

    An edge to the next piece ends at a gate in the last row, and goes on from a gate in that piece's first.
    """

    nodes: tuple[tuple[Size, str | None], ...]  # a gate has its row: "first" or "last"
    edges: tuple[tuple[int, int, Size | None], ...]
    is_tight: bool


class Placer:
    """Remembers the pieces that it has laid out, so that expanding a block costs only what changes."""

    def __init__(self, is_tight: bool = False) -> None:
        self._is_tight = is_tight
        self._solved: dict[_Request, Placement] = {}

    def place(
        self,
        sizes: Sequence[Size],
        edges: Sequence[Edge],
        label_sizes: Sequence[Size | None],
        members: Sequence[Sequence[int]],
        advance: Callable[[int], object],
    ) -> Placement:
        """The edges must form no cycle, and each must end in its own piece or in the next.

        `advance` is told the number of nodes in each piece that is begun.
        """
        home = {
            node: (piece, local) for piece, nodes in enumerate(members) for local, node in enumerate(nodes)
        }
        home |= {ABOVE: (ABOVE, 0), BELOW: (BELOW, 0)}
        touching: list[list[int]] = [[] for _ in members]
        for number, (a, b) in enumerate(edges):
            for piece in {home[a][0], home[b][0]} - {ABOVE, BELOW}:
                touching[piece].append(number)

        centres = np.zeros((len(sizes), 2))
        labels = np.full((len(edges), 2), np.nan)
        routes: dict[int, Array] = {}
        bottom = 0.0
        for piece, nodes in enumerate(members):
            advance(len(nodes))
            local_nodes: list[tuple[Size, str | None]] = [(sizes[node], None) for node in nodes]
            local_edges = []
            for number in touching[piece]:
                (source_piece, a), (target_piece, b) = home[edges[number][0]], home[edges[number][1]]
                if source_piece != piece:
                    a = len(local_nodes)
                    local_nodes.append((_GATE, "first"))
                elif target_piece != piece:
                    b = len(local_nodes)
                    local_nodes.append((_GATE, "last"))
                local_edges.append((a, b, label_sizes[number] if source_piece in (piece, ABOVE) else None))
            request = _Request(tuple(local_nodes), tuple(local_edges), self._is_tight)
            if request not in self._solved:
                self._solved[request] = _solve(request)
            part = self._solved[request]

            arriving = {
                n: route for n, route in zip(touching[piece], part.routes, strict=True) if n in routes
            }
            top, end = _extent(part, request)
            across = _alignment(part, [routes[n][-1, 0] - route[0, 0] for n, route in arriving.items()])
            steps = {n: (routes[n][-1, 0], route[0, 0] + across) for n, route in arriving.items()}
            heights, gap = _channel(steps)
            shift = np.array([across, bottom + gap - top])
            centres[list(nodes)] = part.centres[: len(nodes)] + shift
            for local, number in enumerate(touching[piece]):
                route = part.routes[local] + shift
                if number in arriving:
                    corners = np.transpose([steps[number], np.add(heights[number], bottom)])
                    routes[number] = np.vstack([routes[number], corners, route])
                else:
                    routes[number], labels[number] = route, part.labels[local] + shift
            bottom = end + shift[1]
        return Placement(centres, [routes[number] for number in range(len(edges))], labels)


def _extent(part: Placement, request: _Request) -> tuple[float, float]:
    half = np.array([size[1] / 2 for size, _ in request.nodes])
    ends = np.concatenate(
        [part.centres[:, 1] - half, part.centres[:, 1] + half, *(r[:, 1] for r in part.routes)]
    )
    ends = np.concatenate([ends, part.labels[:, 1]])
    return np.nanmin(ends) - 8, np.nanmax(ends) + 8


def _alignment(part: Placement, offsets: list[float]) -> float:
    """How far to move a piece sideways, so that most edges from the one above run straight."""
    centred = -float(np.sort(part.centres[:, 0])[len(part.centres) // 2])
    straight = sorted(offsets)[len(offsets) // 2] if offsets else centred
    # Always straight, a deep model would walk off to one side.
    return straight if abs(straight - centred) <= _MOST_DRIFT else centred


def _channel(steps: dict[int, _Pair]) -> tuple[dict[int, _Pair], float]:
    """Takes edges from one x to another between two pieces: the heights of their two corners, and the gap."""
    if not steps:
        return {}, 44
    moving = {number: step for number, step in steps.items() if step[0] != step[1]}
    if any(abs(a[0] - b[1]) < 6 for m, a in moving.items() for n, b in moving.items() if m != n):
        # One would come down on top of another, so they go on a slant.
        gap = min(max(abs(start - end) for start, end in moving.values()) // 3, 120)
        return dict.fromkeys(steps, (0, gap)), gap
    # Of edges that step the same way, the foremost turns first, and so they do not cross.
    order = sorted(moving, key=lambda n: moving[n][0] * np.sign(moving[n][0] - moving[n][1]))
    lanes = {number: (_LANE * lane, _LANE * lane) for lane, number in enumerate(order)}
    return {number: lanes.get(number, (0, 0)) for number in steps}, _LANE * len(order)


def _solve(request: _Request) -> Placement:
    """The one use of the layout engine."""
    import graphlay

    def sized(size: Size | None) -> dict[str, int] | None:
        return size and {"width": size[0], "height": size[1]}

    def points(found: Sequence[Any]) -> Array:
        exact = np.array([(p["x"], p["y"]) if p else (np.nan, np.nan) for p in found]).reshape(-1, 2)
        # Half up, since half to even would round a node and its edges' ends in different directions.
        rounded: Array = np.floor(exact + 0.501)
        return rounded

    graph = {
        "nodes": [{"size": sized(size)} | ({"rank": row} if row else {}) for size, row in request.nodes],
        "edges": [{"source": a, "target": b, "label_size": sized(size)} for a, b, size in request.edges],
    }
    options = _OPTIONS | _TIGHT if request.is_tight else _OPTIONS
    for attempt in _ATTEMPTS:
        drawing = graphlay.layout(graph, preset="process_map", options=options | attempt)
        part = Placement(
            points([node["center"] for node in drawing.nodes]),
            [points(edge["points"]) for edge in drawing.edges],
            points([edge["label_anchor"] for edge in drawing.edges]),
        )
        if not _cuts_a_node(part, request):
            break
    _drop_crowded_labels(part, request)
    return part


def _drop_crowded_labels(part: Placement, request: _Request) -> None:
    """Many edges between the same two blocks leave the engine no room for all of their labels."""
    sizes = [*(size for size, _ in request.nodes), *(size or (0, 0) for _, _, size in request.edges)]
    centres, half, first = np.vstack([part.centres, part.labels]), np.array(sizes) / 2, len(request.nodes)
    meets = (np.abs(centres[first:, None] - centres) + 1 < half[first:, None] + half).all(axis=2)
    part.labels[np.tril(meets, first - 1).any(axis=1)] = np.nan


def _cuts_a_node(part: Placement, request: _Request) -> bool:
    if not part.routes:
        return False
    starts = np.concatenate([route[:-1] for route in part.routes])[:, None]
    ends = np.concatenate([route[1:] for route in part.routes])[:, None]
    inner = np.array([size for size, _ in request.nodes]) / 2 - 1
    cuts = (np.minimum(starts, ends) <= part.centres + inner) & (
        np.maximum(starts, ends) >= part.centres - inner
    )
    return bool((cuts[..., 0] & cuts[..., 1]).any())
