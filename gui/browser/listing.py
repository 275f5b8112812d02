"""Rows for the tensor table, worked out in the background: filtered, sorted and ready to show."""

from collections.abc import Callable
from typing import Any, NamedTuple

from quantscope.quant.base import text
from quantscope.quant.base.progress import Progress
from quantscope.quant.plan.plan import Plan
from quantscope.schema.model import Model, Tensor


class Column(NamedTuple):
    title: str
    cell: Callable[[Tensor, Plan | None], str]
    order: Callable[[Tensor, Plan | None], Any] | None = None  # by default, the cell's text


def stored_bytes(tensor: Tensor) -> int:
    return tensor.data.nbytes if tensor.data else 0


def type_change(tensor: Tensor, plan: Plan | None) -> str:
    """`f32 → i8`, or just `f32`."""
    after = plan.dtype_of(tensor) if plan else tensor.dtype
    return tensor.dtype.short_label + ("" if after is tensor.dtype else f" → {after.short_label}")


def _place(tensor: Tensor, _plan: Plan | None) -> str:
    return f"{tensor.subgraph.index}:{tensor.index}" if tensor.subgraph.index else str(tensor.index)


COLUMNS = (
    Column("#", _place, lambda tensor, _: (tensor.subgraph.index, tensor.index)),
    Column("Name", lambda tensor, _: text.plain(tensor.label)),
    Column("Shape", lambda tensor, _: text.shape(tensor), lambda tensor, _: tensor.size),
    Column(
        "Size",
        lambda tensor, _: text.size(stored_bytes(tensor)) if tensor.data else "",
        lambda tensor, _: stored_bytes(tensor),
    ),
    Column("Type", type_change),
    Column("Decision", lambda tensor, plan: text.plain(plan.of_tensor(tensor).reason) if plan else ""),
)
KINDS: dict[str, Callable[[Tensor, Plan | None], object]] = {
    "All tensors": lambda _tensor, _plan: True,
    "Constants": lambda tensor, _: tensor.data,
    "Activations": lambda tensor, _: not tensor.data,
    "Changed": lambda tensor, plan: plan and plan.of_tensor(tensor).encoding,
    "Weights left as they are": lambda tensor, plan: (
        plan and plan.of_tensor(tensor).is_weight and not plan.of_tensor(tensor).encoding
    ),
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


def list_tensors(model: Model, plan: Plan | None, query: Query, progress: Progress) -> Listing:
    words, wanted = query.words.casefold().split(), KINDS[query.kind]
    tensors, total = [], 0
    for tensor in model.tensors():
        progress.check()
        total += 1
        if not wanted(tensor, plan):
            continue
        row = " ".join(column.cell(tensor, plan) for column in COLUMNS[1:]).casefold() if words else ""
        if all(word in row for word in words):
            tensors.append(tensor)
    order = COLUMNS[query.column].order or COLUMNS[query.column].cell
    tensors.sort(key=lambda tensor: order(tensor, plan), reverse=query.descending)
    return Listing(tensors, {tensor: row for row, tensor in enumerate(tensors)}, total)
