"""A composite operator, such as RMS norm, answers for all that its decomposition does."""

from quantscope.schema.model import Model, Operator


def enclosing_composites(model: Model) -> dict[Operator, Operator]:
    """For each operator of a decomposition, the outermost composite that it is a part of."""
    callers, found = model.decompositions(), {}
    for subgraph, composite in callers.items():
        seen = {subgraph}
        while composite.subgraph in callers and composite.subgraph not in seen:
            seen.add(composite.subgraph)
            composite = callers[composite.subgraph]
        found.update(dict.fromkeys(subgraph.operators, composite))
    return found
