"""The model's bytes, MACs or time by block and layer, before and after. Worked out in the background."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from quantscope.quant.analysis.blocks import Block, Grouping
from quantscope.quant.analysis.composites import enclosing_composites
from quantscope.quant.analysis.cost import constants_read
from quantscope.quant.analysis.size import model_size
from quantscope.quant.base import text
from quantscope.quant.base.progress import Progress
from quantscope.quant.operators.table import facts_of
from quantscope.quant.pipeline.preview import Preview
from quantscope.quant.runtime.latency import Latency, duration
from quantscope.quant.runtime.work import Work
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Model, Operator, Subgraph
from quantscope.schema.sources import Source

if TYPE_CHECKING:
    from quantscope.gui.state.timings import Timing
    from quantscope.quant.comparison.operator_times import Profile

Part = Block | Operator | Subgraph | Model  # The model stands for the bytes that belong to no layer.
_REST = "overhead"
_NOTABLE_GAP = 0.15


class Cost(NamedTuple):
    value: float = 0
    dtype: DType | None = None
    spread: float = 0


class Node(NamedTuple):
    part: Part | None
    name: str
    cost: Cost
    children: Sequence[Node] = ()  # the largest first


class Side(NamedTuple):
    root: Node
    nodes: Mapping[Part, Node]
    total: str


class Row(NamedTuple):
    part: Part
    path: str
    kind: str
    before: Cost
    after: Cost | None


@dataclass(frozen=True, eq=False)
class Breakdown:
    sides: Sequence[Side]  # before, and after if there is a result
    rows: Sequence[Row]
    dtypes: Sequence[DType]
    worded: Callable[[Cost], str]
    change: Callable[[Cost, Cost], str]
    remark: str
    caveat: str = ""


_Costs = dict[Part, Cost]
_FREE = Cost()


def by_bytes(
    model: Model, groupings: Sequence[Grouping], preview: Preview | None, progress: Progress
) -> Breakdown:
    costs, totals = [_bytes(model, {op: op for op in model.operators()}, progress)], [model_size(model)]
    if preview:
        costs.append(_bytes(model, preview.result.operators, progress))
        totals.append(preview.size)
    for side, total in zip(costs, totals, strict=True):
        side[model] = Cost(max(0, total - sum(cost.value for cost in side.values())))
    rest = costs[-1][model].value / max(totals[-1], 1)
    whose = "result" if preview else "file"
    overhead = "the bundle's other parts, " * bool(model.bundle) + "scales, names and the graph"
    remark = f"{text.share(rest)} of the {whose} is overhead: {overhead}."
    if not rest:
        remark = "A constant that the file stores as one repeated value counts at its full size."
    sizes = [text.size(total) for total in totals]
    if preview and preview.plan.is_provisional:
        sizes[-1] = f"≈ {sizes[-1]}"
    return _arranged(model, groupings, costs, sizes, _size, _ratio, progress, remark)


def by_macs(
    model: Model, groupings: Sequence[Grouping], work: Work, preview: Preview | None, progress: Progress
) -> Breakdown:
    costs: list[_Costs] = [{op: Cost(count, _computes_in(op)) for op, count in work.macs.items()}]
    if preview:
        written = preview.result.operators
        costs.append({op: Cost(n, _computes_in(written[op])) for op, n in work.macs.items() if op in written})
    floats = sum(cost.value for cost in costs[-1].values() if cost.dtype is DType.FLOAT32)
    share = text.share(floats / max(work.total, 1))
    remark = work.note or f"{share} of the {'result' if preview else 'model'}'s MACs are computed in float."
    return _arranged(model, groupings, costs, [work.text] * len(costs), _amount, _new_type, progress, remark)


def by_time(model: Model, groupings: Sequence[Grouping], timing: Timing, progress: Progress) -> Breakdown:
    before, after = timing.before, timing.after
    costs = [_times(before, {op: op for op in before.operators})]
    totals, remark = [before.whole.text], ""
    if after and timing.result:
        costs.append(_times(after, {new: old for old, new in timing.result.operators.items()}))
        totals.append(after.whole.text)
        remark = _why(before, after)
    caveat = (
        f"Median ± half the interquartile range, on one thread {'with' if before.xnnpack else 'without'} "
    )
    caveat += "XNNPACK. A layer's time includes the conversions that were added for it."
    parts = Latency.total(before.operators.values()).median / before.whole.median
    if abs(parts - 1) > _NOTABLE_GAP:
        caveat += f" Run one by one, the operators take {text.share(parts)} of the time of the whole."
    return _arranged(model, groupings, costs, totals, _time, _speed, progress, remark, caveat)


def _why(before: Profile, after: Profile) -> str:
    """The change in latency, and the kinds of operator that make most of it."""
    first, second, lead = before.whole, after.whole, ""
    if not second.differs_from(first):  # A busy machine disturbs long runs more than short ones.
        first, second = (Latency.total(side.operators.values()) for side in (before, after))
        lead = "No difference as a whole, but operator by operator "
    if not second.differs_from(first):
        return "No difference beyond the spread of the runs."
    old, new = before.by_kind, after.by_kind
    pairs = {kind: (old.get(kind, Latency()), new.get(kind, Latency())) for kind in old | new}
    sign = 1 if second.median > first.median else -1
    gaps = Counter(
        {kind: sign * (b.median - a.median) for kind, (a, b) in pairs.items() if b.differs_from(a)}
    )
    gap = abs(second.median - first.median)
    causes = [
        f"{text.elided(kind, 24)} {'+' if sign > 0 else '−'}{duration(seconds)}"
        for kind, seconds in gaps.most_common(2)
        if seconds > _NOTABLE_GAP * gap
    ]
    return lead + ": ".join(filter(None, (second.against(first), ", ".join(causes))))


def _bytes(model: Model, written: Mapping[Operator, Operator], progress: Progress) -> _Costs:
    """A shared constant counts for its first reader, so that the parts add up to the file."""
    costs: _Costs = {}
    seen: set[Source] = set()
    for operator in filter(written.__contains__, model.operators()):
        progress.check()
        own = {t.data: t for t in constants_read(written[operator]) if t.data and t.data not in seen}
        if own:
            seen.update(own)
            largest = own[max(own, key=lambda source: source.nbytes)]
            costs[operator] = Cost(sum(source.nbytes for source in own), largest.dtype)
    return costs


def _computes_in(operator: Operator) -> DType | None:
    """The type in which it reads its weights, or else that of its result."""
    tensors = (*map(operator.input, facts_of(operator).weights), *operator.outputs)
    return next((tensor.dtype for tensor in tensors if tensor), None)


def _times(profile: Profile, origins: Mapping[Operator, Operator]) -> _Costs:
    parts, dtypes = defaultdict(list), {}
    for operator, latency in profile.operators.items():
        if layer := _served(operator, origins):
            parts[origins[layer]].append(latency)
            dtypes[origins[layer]] = _computes_in(layer)
    totals = {layer: Latency.total(times) for layer, times in parts.items()}
    return {layer: Cost(time.median, dtypes[layer], time.spread) for layer, time in totals.items()}


def _served(operator: Operator, layers: Mapping[Operator, Operator]) -> Operator | None:
    """The layer that it is, or that an added conversion feeds or, at an output, follows."""
    onward: Operator | None = operator
    while onward and onward not in layers:
        onward = next((reader for tensor in onward.outputs for reader in tensor.consumers), None)
    back: Operator | None = operator
    while not onward and back and back not in layers:
        back = next((tensor.producer for tensor in back.inputs if tensor), None)
    return onward or back


def _with_whole_composites(costs: _Costs, composites: Mapping[Operator, Operator]) -> _Costs:
    whole: _Costs = {}
    for part, cost in costs.items():
        part = composites.get(part, part) if isinstance(part, Operator) else part
        if earlier := whole.get(part):
            larger = max(earlier, cost, key=lambda each: each.value)
            cost = Cost(earlier.value + cost.value, larger.dtype, earlier.spread + cost.spread)
        whole[part] = cost
    return whole


def _arranged(
    model: Model,
    groupings: Sequence[Grouping],
    costs: Sequence[_Costs],
    totals: Iterable[str],
    worded: Callable[[Cost], str],
    change: Callable[[Cost, Cost], str],
    progress: Progress,
    remark: str,
    caveat: str = "",
) -> Breakdown:
    if composites := enclosing_composites(model):
        costs = [_with_whole_composites(side, composites) for side in costs]
    sides = [_side(groupings, side, total, progress) for side, total in zip(costs, totals, strict=True)]
    homes, rows = {grouping.subgraph: grouping for grouping in groupings}, []
    for part in costs[0] | costs[-1]:
        progress.check()
        before, after = (side.get(part, _FREE) for side in (costs[0], costs[-1]))
        names = (homes[part.subgraph].path(part), text.operator(part)) if isinstance(part, Operator) else None
        rows.append(Row(part, *(names or (_REST, "")), before, after if len(costs) > 1 else None))
    dtypes = {cost.dtype for side in costs for cost in side.values() if cost.dtype is not None and cost.value}
    return Breakdown(sides, rows, sorted(dtypes, key=lambda t: (-t.bits, t)), worded, change, remark, caveat)


def _side(groupings: Sequence[Grouping], costs: _Costs, total: str, progress: Progress) -> Side:
    nodes: dict[Part, Node] = {}
    for grouping in groupings:
        for operator in grouping.subgraph.operators:
            progress.check()
            nodes[operator] = Node(operator, text.plain(grouping.name(operator)), costs.get(operator, _FREE))
        for block in reversed(grouping.blocks):  # the inner ones first
            progress.check()
            nodes[block] = _parent(block, block.name, (nodes[member] for member in block.members))
        graph = grouping.subgraph
        nodes[graph] = _parent(graph, graph.label, (nodes[member] for member in grouping.members))
    graphs = [nodes[grouping.subgraph] for grouping in groupings if nodes[grouping.subgraph].cost.value]
    rest = {part: Node(part, _REST, cost) for part, cost in costs.items() if isinstance(part, Model)}
    nodes.update(rest.items())
    outermost = graphs[0].children if len(graphs) == 1 else graphs
    return Side(_parent(None, "", (*outermost, *rest.values())), nodes, total)


def _parent(part: Part | None, name: str, children: Iterable[Node]) -> Node:
    ordered = sorted((child for child in children if child.cost.value), key=lambda node: -node.cost.value)
    value, spread = sum(n.cost.value for n in ordered), sum(n.cost.spread for n in ordered)
    return Node(
        part, text.plain(name), Cost(value, ordered[0].cost.dtype if ordered else None, spread), ordered
    )


def _size(cost: Cost) -> str:
    return text.size(cost.value)


def _amount(cost: Cost) -> str:
    return text.amount(cost.value)


def _time(cost: Cost) -> str:
    return Latency(cost.value, cost.spread).text if cost.value else "none"


def _ratio(before: Cost, after: Cost) -> str:
    if before.value == after.value or not before.value or not after.value:
        return "" if before.value == after.value else "added" if after.value else "removed"
    less, more = sorted((before.value, after.value))
    return f"{more / less:.1f}× {'smaller' if after.value < before.value else 'larger'}"


def _new_type(before: Cost, after: Cost) -> str:
    if before.dtype is None or after.dtype is None or before.dtype is after.dtype:
        return ""
    return f"{before.dtype.short_label} → {after.dtype.short_label}"


def _speed(before: Cost, after: Cost) -> str:
    return Latency(after.value, after.spread).against(Latency(before.value, before.spread))
