"""Applies a plan to a frozen graph. Every node but the quantized constants is copied as it is."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from quantscope.quant.base.progress import Progress
from quantscope.quant.numerics.encoded import Encoded
from quantscope.quant.numerics.min_first import MinFirst
from quantscope.quant.plan.plan import Plan
from quantscope.schema.graphdef.graph import graph_of, link
from quantscope.schema.graphdef.nodes import Node
from quantscope.schema.graphdef.values import Filled
from quantscope.schema.graphdef.writer import constant_node, dequantize_node
from quantscope.schema.model import Model, Operator, Tensor
from quantscope.schema.sources import Source


def rewrite_frozen_graph(
    plan: Plan, progress: Progress
) -> tuple[Model, dict[Tensor, Tensor], dict[Operator, Operator]]:
    """The new model, and what each old tensor and operator became."""
    graph = graph_of(plan.model)
    changing = {t.name: (t, d.encoding) for t, d in plan.tensors.items() if isinstance(d.encoding, MinFirst)}
    taken = {node.name for node in graph.nodes()}
    renamed: dict[str, str] = {}
    parts: list[Node | Source] = []
    for part in graph.parts:
        if isinstance(part, Node) and part.name in changing:
            progress.check()
            constants = list(_constants(part, *changing[part.name], taken))
            renamed[part.name] = constants[0].name
            parts += [*constants, dequantize_node(part, constants)]
        else:
            parts.append(part)
    new = link(replace(graph, parts=parts))
    named = {tensor.name: tensor for tensor in new.tensors()}
    tensors = {tensor: named[renamed.get(tensor.name, tensor.name)] for tensor in plan.model.tensors()}
    operators = {old.producer: now.producer for old, now in tensors.items() if old.producer and now.producer}
    return new, tensors, operators


def _constants(node: Node, tensor: Tensor, encoding: MinFirst, taken: set[str]) -> Iterator[Node]:
    def unique(role: str) -> str:
        stem = f"{node.name}_quantized_{role}"
        names = (f"{stem}_{number}" if number else stem for number in count())
        name = next(name for name in names if name not in taken)
        taken.add(name)
        return name

    codes = Encoded(tensor, encoding)
    listed = len(tensor.data.listed) // tensor.data.width if isinstance(tensor.data, Filled) else tensor.size
    if 2 * listed < tensor.size:  # its last value repeats, and writing that out would only grow the file
        yield constant_node(
            unique("const"), node, "quint8", tensor.shape, int_val=codes.read(0, listed).tolist()
        )
    else:
        yield constant_node(unique("const"), node, "quint8", tensor.shape, codes)
    yield constant_node(unique("min"), node, "float32", (), float_val=[encoding.minimum])
    yield constant_node(unique("max"), node, "float32", (), float_val=[encoding.maximum])
