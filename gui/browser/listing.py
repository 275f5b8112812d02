"""Rows for the tensor table, worked out in the background: filtered, sorted and ready to show."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from quantscope.gui.state.overview import Ailment
from quantscope.quant.analysis.cost import holds_reals
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base import text
from quantscope.quant.base.progress import Progress
from quantscope.quant.plan.plan import Plan
from quantscope.schema.model import Tensor


class Known(NamedTuple):
    """All that the table says of a tensor, beyond what the tensor itself holds."""

    statistics: Statistics
    plan: Plan | None
    ailments: Mapping[Tensor, Sequence[Ailment]]  # the worst first


class Column(NamedTuple):
    title: str
    cell: Callable[[Tensor, Known], str]
    order: Callable[[Tensor, Known], Any] | None = None  # by default, the cell's text


def stored_bytes(tensor: Tensor) -> int:
    return tensor.data.nbytes if tensor.data else 0


def type_change(tensor: Tensor, plan: Plan | None) -> str:
    """`f32 → i8`, or just `f32`."""
    after = plan.dtype_of(tensor) if plan else tensor.dtype
    return tensor.dtype.short_label + ("" if after is tensor.dtype else f" → {after.short_label}")


def _place(tensor: Tensor, _known: Known) -> str:
    return f"{tensor.subgraph.index}:{tensor.index}" if tensor.subgraph.index else str(tensor.index)


def _reach(tensor: Tensor, known: Known) -> float:
    return known.statistics.extent(tensor).reach if holds_reals(tensor) else -1


def _health(tensor: Tensor, known: Known) -> str:
    return ", ".join(ailment.label for ailment in known.ailments.get(tensor, ()))


def _gravity(tensor: Tensor, known: Known) -> float:
    return -known.ailments[tensor][0].rank if tensor in known.ailments else -math.inf


def _decision(tensor: Tensor, known: Known) -> str:
    return text.plain(known.plan.of_tensor(tensor).reason) if known.plan else ""


def _is_changed(tensor: Tensor, known: Known) -> object:
    return known.plan and known.plan.of_tensor(tensor).encoding


COLUMNS = (
    Column("#", _place, lambda tensor, _: (tensor.subgraph.index, tensor.index)),
    Column("Name", lambda tensor, _: text.plain(tensor.label)),
    Column("Shape", lambda tensor, _: text.shape(tensor), lambda tensor, _: tensor.size),
    Column(
        "Size",
        lambda tensor, _: text.size(stored_bytes(tensor)) if tensor.data else "",
        lambda tensor, _: stored_bytes(tensor),
    ),
    Column("Type", lambda tensor, known: type_change(tensor, known.plan)),
    Column("Values", lambda _tensor, _: "", _reach),
    Column("Health", _health, _gravity),
    Column("Decision", _decision),
)
AILING = "With a health finding"
KINDS: dict[str, Callable[[Tensor, Known], object]] = {
    "All tensors": lambda _tensor, _: True,
    "Constants": lambda tensor, _: tensor.data,
    "Activations": lambda tensor, _: not tensor.data,
    "Changed": _is_changed,
    "Weights left as they are": lambda tensor, known: (
        known.plan and known.plan.of_tensor(tensor).is_weight and not _is_changed(tensor, known)
    ),
    AILING: lambda tensor, known: tensor in known.ailments,
}


class Query(NamedTuple):
    kind: str
    words: str
    column: int
    descending: bool


class Listing(NamedTuple):
    tensors: list[Tensor]
    rows: dict[Tensor, int]
    total: int


def list_tensors(known: Known, query: Query, progress: Progress) -> Listing:
    words, wanted = query.words.casefold().split(), KINDS[query.kind]
    tensors, total = [], 0
    for tensor in known.statistics.model.tensors():
        progress.check()
        total += 1
        if not wanted(tensor, known):
            continue
        row = " ".join(column.cell(tensor, known) for column in COLUMNS[1:]).casefold() if words else ""
        if all(word in row for word in words):
            tensors.append(tensor)
    order = COLUMNS[query.column].order or COLUMNS[query.column].cell

    def key(tensor: Tensor) -> Any:
        progress.check()
        return order(tensor, known)

    tensors.sort(key=key, reverse=query.descending)
    return Listing(tensors, {tensor: row for row, tensor in enumerate(tensors)}, total)
