"""LiteRT refuses a narrow-range FAKE_QUANT, the usual one for weights, so we run an equivalent."""

from copy import copy

from quantscope.quant.numerics.encoded import rounded
from quantscope.quant.numerics.fake_quant import fake_quant_encoding
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Model, Operator


def narrow_operators(model: Model) -> list[Operator]:
    return [op for op in model.operators() if op.kind == "FAKE_QUANT" and op.option("narrow_range")]


def widened(model: Model) -> Model:
    """A twin for writing only, with the same indices, whose narrow grids have one more step at the bottom.

    Constants are clipped beforehand, so they come out the same; an activation may fall that one step lower.
    """
    narrow = narrow_operators(model)
    if not narrow:
        return model
    twin = copy(model)
    twin.subgraphs = [copy(subgraph) for subgraph in model.subgraphs]
    for subgraph in twin.subgraphs:
        subgraph.tensors, subgraph.operators = list(subgraph.tensors), list(subgraph.operators)
    for operator in narrow:
        grid = fake_quant_encoding(
            operator.option("min"), operator.option("max"), operator.option("num_bits"), True
        )
        source, subgraph = operator.input(0), twin.subgraphs[operator.subgraph.index]
        if grid is None or source is None or operator.options is None:
            continue
        (low,), (high,) = grid.limits
        subgraph.operators[operator.index] = wide = copy(operator)
        wide.options = operator.options.replace(
            min=float(low - grid.scale[0]), max=float(high), narrow_range=False
        )
        if (
            source.dtype is DType.FLOAT32
            and source.stored_size == source.size > 0
            and len(source.consumers) == 1
        ):
            subgraph.tensors[source.index] = clipped = copy(source)
            clipped.data = rounded(source, grid).data
    return twin
