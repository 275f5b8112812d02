"""Float values that stand for sizes, indices or ids. The least error in one picks another size or row."""

from quantscope.quant.analysis.cost import stored_constant
from quantscope.quant.base import text
from quantscope.quant.operators.table import facts_of
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Model, Operator, Tensor

_INDEX_TYPES = (DType.INT32, DType.INT64)


def find_exact(model: Model) -> dict[Tensor, str]:
    """Each with the reason."""
    exact: dict[Tensor, str] = {}
    for subgraph in model.subgraphs:
        if not any(operator.kind == "CAST" for operator in subgraph.operators):
            continue
        # What is worked out from shapes alone has a range only at the sizes that the samples had.
        from_shapes: set[Tensor] = set()
        for operator in subgraph.operators:
            computed = [tensor for tensor in operator.inputs if tensor and not stored_constant(tensor)]
            if operator.kind == "SHAPE" or (computed and from_shapes.issuperset(computed)):
                from_shapes.update(operator.outputs)
                exact |= dict.fromkeys(_floats(operator.outputs), "it is worked out from a shape")
        upstream: dict[Tensor, str] = {}
        for operator in reversed(subgraph.operators):
            reason = next((upstream[tensor] for tensor in operator.outputs if tensor in upstream), None)
            if operator.kind == "CAST" and any(tensor.dtype in _INDEX_TYPES for tensor in operator.outputs):
                reason = f"{text.operator(operator)} makes sizes or indices of it"
            if reason and not _is_learnt(operator):
                upstream |= dict.fromkeys(_floats(operator.inputs), reason)
        exact |= upstream
    return exact


def _floats(tensors: list[Tensor] | list[Tensor | None]) -> list[Tensor]:
    return [tensor for tensor in tensors if tensor and tensor.dtype is DType.FLOAT32]


def _is_learnt(operator: Operator) -> bool:
    """What a layer with weights gives is an estimate already, so exactness ends there."""
    facts = facts_of(operator)
    return bool(facts.weights) and not facts.is_lookup
