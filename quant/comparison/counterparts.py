"""Which tensors and operators of another file stand for the original's, for showing the two together."""

from collections import Counter
from collections.abc import Iterable, Mapping

from quantscope.quant.analysis.cost import stored_constant
from quantscope.quant.base.progress import Progress
from quantscope.quant.comparison.matching import match_layers
from quantscope.quant.comparison.ports import pair_models
from quantscope.quant.rewrite.rewrite import Rewritten
from quantscope.quant.runtime.runnable import Runnable
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.model import Model, Operator, Tensor


def as_rewritten(model: Model, other: Model, progress: Progress) -> Rewritten:
    """`other` as if it had been made from `model`. What has no counterpart is left out."""
    tensors, operators = _matched(model, other)
    return Rewritten(other, tensors | paired_constants(operators, progress), operators)


def paired_constants(operators: Mapping[Operator, Operator], progress: Progress) -> dict[Tensor, Tensor]:
    """The stored constants that two operators read at the same input."""
    found = {}
    for ours, theirs in operators.items():
        progress.check()
        for first, second in zip(ours.inputs, theirs.inputs, strict=False):
            if first and second and (a := stored_constant(first)) and (b := stored_constant(second)):
                found[a] = b
    return found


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
