"""Cuts a graph into pieces that each lay out in a few hundredths of a second.

The layout engine holds the interpreter's lock, and its time grows faster than its input, most of all with
edges that pass many rows. Nodes are numbers here, and an edge is a pair of them.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import accumulate

Edge = tuple[int, int]

# For a piece. A node or an edge costs one, each row that an edge passes a half, and each join two more.
_BUDGET = 460
_MOST_AT_NODE = 32  # edges drawn on either side of a node; the engine's time is cubic in them
_LONGEST = 120  # rows that any drawn edge may pass
_LONG, _MANY = 16, 5  # nor do we draw that many edges of that length at one node, as with a shared mask
_MOST_CROSSING = 8  # edges drawn from one piece to the next


@dataclass(frozen=True)
class Pieces:
    members: list[list[int]]  # from top to bottom
    position: list[int]  # of each node in the order of flow; an edge against it closes a cycle
    far: set[int]  # the edges not to draw; every other stays in its piece or goes to a neighbour


def cut(
    count: int, edges: Sequence[Edge], loops_back: Collection[int] = (), hidden: Collection[int] = ()
) -> Pieces:
    """`loops_back` holds edges that are known to close a cycle. Others are broken where they are met.

    The edges in `hidden` order the nodes, but are far whatever their length.
    """
    forward = [edge for number, edge in enumerate(edges) if number not in loops_back]
    position = _positions(_flow_order(count, forward, range(count)))
    downward = [(a, b) if position[a] < position[b] else (b, a) for a, b in edges]
    row = _rows(position, downward)
    spans = [row[b] - row[a] for a, b in downward]

    long_out = Counter(a for (a, _), span in zip(downward, spans, strict=True) if span > _LONG)
    long_in = Counter(b for (_, b), span in zip(downward, spans, strict=True) if span > _LONG)
    far = {
        number
        for number, ((a, b), span) in enumerate(zip(downward, spans, strict=True))
        if a == b or span > _LONGEST or (span > _LONG and max(long_out[a], long_in[b]) >= _MANY)
    }.union(hidden)

    leaving, arriving = [0] * count, [0] * count
    for number, (a, b) in enumerate(downward):
        if max(leaving[a], arriving[b]) >= _MOST_AT_NODE:
            far.add(number)
        elif number not in far:
            leaving[a] += 1
            arriving[b] += 1

    order = _flow_order(count, downward, _depths(position, downward))
    position = _positions(order)
    cost = [1.0 + 2 * max(0, arriving[node] - 1) for node in order]
    opened = [0] * (count + 1)
    for number, (a, b) in enumerate(downward):
        cost[position[b]] += 2 if number in far else (1 + spans[number]) / 2
        if number in far:
            cost[position[a]] += 0.5
        else:
            opened[position[a] + 1] += 1
            opened[position[b] + 1] -= 1
    members = [order[start:stop] for start, stop in _stretches(cost, list(accumulate(opened)))]

    piece = {node: number for number, nodes in enumerate(members) for node in nodes}
    crossing: dict[int, list[int]] = {}
    for number, (a, b) in enumerate(downward):
        if piece[b] > piece[a] + 1:
            far.add(number)
        elif piece[b] > piece[a] and number not in far:
            crossing.setdefault(piece[a], []).append(number)
    for numbers in crossing.values():
        numbers.sort(key=lambda number: position[downward[number][1]] - position[downward[number][0]])
        far.update(numbers[_MOST_CROSSING:])
    return Pieces(members, position, far)


def _flow_order(count: int, edges: Sequence[Edge], priority: Sequence[int]) -> list[int]:
    """Every node after its sources, and a side branch just before the node that it feeds."""
    sources: list[list[int]] = [[] for _ in range(count)]
    has_target = [False] * count
    for a, b in edges:
        sources[b].append(a)
        has_target[a] = True
    # An end goes straight after its last source: left for later, its edges would cross every cut.
    waiting = [len(nodes) for nodes in sources]
    ends: dict[int, list[int]] = {}
    for a, b in edges:
        if not has_target[b]:
            ends.setdefault(a, []).append(b)

    order: list[int] = []
    seen = [False] * count
    for root in sorted(range(count), key=lambda node: (has_target[node], -priority[node])):
        stack = [root]
        while stack:
            node = stack.pop()
            if node < 0:  # all of its sources are done
                order.append(~node)
                for end in ends.get(~node, ()):
                    waiting[end] -= 1
                    if not waiting[end]:
                        stack.append(end)
            elif not seen[node]:
                seen[node] = True
                stack.append(~node)
                stack += sorted(sources[node], key=lambda source: -priority[source])[::-1]
    return order


def _positions(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def _depths(position: Sequence[int], edges: Sequence[Edge]) -> list[int]:
    depth = [0] * len(position)
    for a, b in sorted(edges, key=lambda edge: position[edge[0]]):
        if a != b:
            depth[b] = max(depth[b], depth[a] + 1)
    return depth


def _rows(position: Sequence[int], edges: Sequence[Edge]) -> list[int]:
    """About the row that the engine will choose: a node sinks to its targets unless that lengthens edges."""
    row = _depths(position, edges)
    incoming = Counter(b for _, b in edges)
    targets: dict[int, list[int]] = {}
    for a, b in edges:
        if a != b:
            targets.setdefault(a, []).append(b)
    for node in sorted(targets, key=position.__getitem__, reverse=True):
        if len(targets[node]) >= incoming[node]:
            row[node] = min(row[target] for target in targets[node]) - 1
    return row


def _stretches(cost: Sequence[float], crossing: Sequence[int]) -> list[tuple[int, int]]:
    """Stretches within the budget, each ending where the fewest edges cross."""
    stretches = []
    start = 0
    while start < len(cost):
        stop, spent = start + 1, cost[start]
        while stop < len(cost) and spent + cost[stop] <= _BUDGET:
            stop, spent = stop + 1, spent + cost[stop]
        if stop < len(cost):
            stop = min(range(stop, start + (stop - start) // 3, -1), key=crossing.__getitem__)
        stretches.append((start, stop))
        start = stop
    return stretches
