"""Which part of one graph stands for which part of the other. Worked out in the background."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from quantscope.gui.graph.figures import precision_overlay
from quantscope.gui.graph.marks import Item, PrecisionOverlay
from quantscope.quant.analysis.cost import stored_constant
from quantscope.quant.base.progress import Progress
from quantscope.quant.comparison.matching import match_layers
from quantscope.quant.comparison.ports import pair_models
from quantscope.quant.rewrite.rewrite import Rewritten
from quantscope.quant.runtime.runnable import Runnable
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.model import Model, Operator, Subgraph, Tensor


@dataclass(frozen=True, eq=False)
class Links:
    forth: dict[Item, Item]
    back: dict[Item, Item]
    subgraphs: dict[Subgraph, Subgraph]  # both ways
    precisions: tuple[PrecisionOverlay, PrecisionOverlay]


def link(model: Model, other: Model | Rewritten, progress: Progress) -> Links:
    tensors: Mapping[Tensor, Tensor]
    operators: Mapping[Operator, Operator]
    if isinstance(other, Rewritten):
        tensors, operators = other.tensors, other.operators
        other = other.model
    else:
        tensors, operators = _matched(model, other)
    forth: dict[Item, Item] = {}
    for ours, theirs in operators.items():
        progress.check()
        forth[ours] = theirs
        for first, second in zip(ours.inputs, theirs.inputs, strict=False):
            if first and second and (a := stored_constant(first)) and (b := stored_constant(second)):
                forth[a] = b
    for tensor, partner in tensors.items():
        forth.setdefault(tensor, partner)
    back = {theirs: ours for ours, theirs in forth.items()}
    subgraphs = {item.subgraph: partner.subgraph for item, partner in (*forth.items(), *back.items())}
    precisions = precision_overlay(model, None, progress), precision_overlay(other, None, progress)
    return Links(forth, back, subgraphs, precisions)


def _matched(model: Model, other: Model) -> tuple[dict[Tensor, Tensor], dict[Operator, Operator]]:
    try:
        pair = pair_models(Runnable.of(model), Runnable.of(other), [])
    except QuantscopeError:  # files that cannot be run together may still share names
        ours, theirs = _by_name(model.tensors()), _by_name(other.tensors())
        tensors = {tensor: theirs[name] for name, tensor in ours.items() if name in theirs}
        return tensors, {a.producer: b.producer for a, b in tensors.items() if a.producer and b.producer}
    matching = match_layers(model, other, pair, {})
    return matching.tensors, matching.operators


def _by_name(tensors: Iterable[Tensor]) -> dict[str, Tensor]:
    named = [tensor for tensor in tensors if tensor.name]
    uses = Counter(tensor.name for tensor in named)
    return {tensor.name: tensor for tensor in named if uses[tensor.name] == 1}
