"""Float values that stand for sizes, indices or ids. The least error in one picks another size or row."""

from quantscope.quant.analysis.cost import stored_constant
from quantscope.quant.analysis.outputs import POST_PROCESS
from quantscope.quant.base import text
from quantscope.quant.operators.table import Scale, facts_of
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Model, Operator, Subgraph, Tensor

_INDEX_TYPES = (DType.INT32, DType.INT64)
IDS = "it carries ids to an output"
WITH_IDS = "it carries ids to an output, beside other values"


def find_exact(model: Model) -> dict[Tensor, str]:
    """Each with the reason."""
    exact: dict[Tensor, str] = {}
    for subgraph in model.subgraphs:
        if not any(operator.code in ("CAST", POST_PROCESS) for operator in subgraph.operators):
            continue
        exact |= _ids_for_outputs(subgraph)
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


def _ids_for_outputs(subgraph: Subgraph) -> dict[Tensor, str]:
    """Detectors give their classes as floats, and an app that is given 0.996 for class 1 takes it for 0."""
    ids: dict[Tensor, str] = {}
    for operator in subgraph.operators:
        computed = [tensor for tensor in _floats(operator.inputs) if not stored_constant(tensor)]
        is_pure = bool(computed) and all(ids.get(tensor) == IDS for tensor in computed)
        integer = facts_of(operator).integer
        is_cast = operator.kind == "CAST" and any(t and t.dtype in _INDEX_TYPES for t in operator.inputs)
        if operator.code == POST_PROCESS:
            ids |= dict.fromkeys(operator.outputs[1::2], IDS)  # the classes and the count
        elif is_cast or (is_pure and operator.kind in ("ADD", "SUB")):
            ids |= dict.fromkeys(_floats(operator.outputs), IDS)
        elif integer and integer.scale in (Scale.OF_INPUT, Scale.SHARED) and ids.keys() & computed:
            ids |= dict.fromkeys(_floats(operator.outputs), IDS if is_pure else WITH_IDS)
    wanted = ids.keys() & subgraph.outputs
    for operator in reversed(subgraph.operators):
        if not wanted.isdisjoint(operator.outputs):
            wanted |= ids.keys() & _floats(operator.inputs)
    return {tensor: reason for tensor, reason in ids.items() if tensor in wanted}


def _floats(tensors: list[Tensor] | list[Tensor | None]) -> list[Tensor]:
    return [tensor for tensor in tensors if tensor and tensor.dtype is DType.FLOAT32]


def _is_learnt(operator: Operator) -> bool:
    """What a layer with weights gives is an estimate already, so exactness ends there."""
    facts = facts_of(operator)
    return bool(facts.weights) and not facts.is_lookup
