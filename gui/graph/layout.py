"""Places boxes and routes edges: each piece by graphlay, then the pieces one below the other."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from quantscope.gui.graph.pieces import Edge
from quantscope.quant.progress import Progress
from quantscope.schema.dtypes import Array

Size = tuple[int, int]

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
_MOST_DRIFT = 160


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


def place(
    sizes: Sequence[Size],
    edges: Sequence[Edge],
    label_sizes: Sequence[Size | None],
    members: Sequence[Sequence[int]],
    progress: Progress,
) -> Placement:
    """The edges must form no cycle, and each must end in its own piece or in the next."""
    home = {node: (piece, local) for piece, nodes in enumerate(members) for local, node in enumerate(nodes)}
    touching: list[list[int]] = [[] for _ in members]
    for number, (a, b) in enumerate(edges):
        for piece in {home[a][0], home[b][0]}:
            touching[piece].append(number)

    centres = np.zeros((len(sizes), 2))
    labels = np.full((len(edges), 2), np.nan)
    routes: dict[int, Array] = {}
    solved: dict[_Request, Placement] = {}
    bottom = 0.0
    for piece, nodes in enumerate(members):
        progress.report("Laying out the graph", piece / len(members))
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
            local_edges.append((a, b, label_sizes[number] if source_piece == piece else None))
        request = _Request(tuple(local_nodes), tuple(local_edges))
        if request not in solved:
            solved[request] = _solve(request)
        part = solved[request]

        arriving = [
            (routes[n], route) for n, route in zip(touching[piece], part.routes, strict=True) if n in routes
        ]
        top, end = _extent(part, request)
        shift = _shift(part, arriving, bottom - top)
        centres[list(nodes)] = part.centres[: len(nodes)] + shift
        for local, number in enumerate(touching[piece]):
            route = part.routes[local] + shift
            if number in routes:
                routes[number] = _joined(
                    routes[number], route, bottom, top + shift[1], squarely=len(arriving) == 1
                )
            else:
                routes[number], labels[number] = route, part.labels[local] + shift
        bottom = end + shift[1]
    return Placement(centres, [routes[number] for number in range(len(edges))], labels)


def _extent(part: Placement, request: _Request) -> tuple[float, float]:
    half = np.array([size[1] / 2 for size, _ in request.nodes])
    ends = np.concatenate(
        [part.centres[:, 1] - half, part.centres[:, 1] + half, *(r[:, 1] for r in part.routes)]
    )
    return ends.min() - 8, ends.max() + 8


def _shift(part: Placement, arriving: list[tuple[Array, Array]], down: float) -> Array:
    """Moves a piece below the last, so that the edges between the two run as straight as they can."""
    centred = -np.sort(part.centres[:, 0])[len(part.centres) // 2]
    if not arriving:
        return np.array([centred, down + 44]).round()
    offsets = sorted(above[-1, 0] - below[0, 0] for above, below in arriving)
    across = offsets[len(offsets) // 2]
    if abs(across - centred) > _MOST_DRIFT:  # or a deep model would walk off sideways
        across = centred
    slant = max(offsets[-1] - across, across - offsets[0]) if len(offsets) > 1 else 0
    return np.array([across, down + min(slant / 3, 120)]).round()


def _joined(above: Array, below: Array, bottom: float, top: float, *, squarely: bool) -> Array:
    """Gates may share their row with cards, so the edge runs clear of both pieces before it turns.

    Several edges go across on a slant, since square steps would lie on top of each other.
    """
    if squarely:
        bottom = top = (bottom + top) // 2
    return np.vstack([above, (above[-1, 0], bottom), (below[0, 0], top), below])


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
    for attempt in _ATTEMPTS:
        drawing = graphlay.layout(graph, preset="process_map", options=_OPTIONS | attempt)
        part = Placement(
            points([node["center"] for node in drawing.nodes]),
            [points(edge["points"]) for edge in drawing.edges],
            points([edge["label_anchor"] for edge in drawing.edges]),
        )
        if not _cuts_a_node(part, request):
            break
    return part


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
