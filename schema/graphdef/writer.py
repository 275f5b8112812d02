"""Lays a GraphDef out, and makes the nodes of a quantized constant. No weight is read."""

from typing import Any

from quantscope.schema.graphdef import messages
from quantscope.schema.graphdef.graph import FrozenGraph
from quantscope.schema.graphdef.messages import as_bytes, message
from quantscope.schema.graphdef.nodes import VALUE_KEY, Node, node_of
from quantscope.schema.graphdef.values import TYPE_CODES
from quantscope.schema.graphdef.wire import wrapped
from quantscope.schema.sources import InMemory, Source


def lay_out_graphdef(graph: FrozenGraph) -> list[Source]:
    return [piece for part in graph.parts for piece in (part.stored if isinstance(part, Node) else [part])]


def constant_node(
    name: str,
    beside: Node,
    type_name: str,
    shape: tuple[int, ...],
    content: Source | None = None,
    **listed: Any,
) -> Node:
    """A Const on the device of `beside` and with its control inputs, which place a constant inside a loop."""
    node = message(
        "Node",
        name=as_bytes(name),
        op=b"Const",
        input=[as_bytes(f"^{entry}") for entry in beside.control_inputs],
        device=as_bytes(beside.device) or None,
        attr=[{"key": b"dtype", "value": {"type": TYPE_CODES[type_name]}}],
    )
    dimensions = [{"size": size} for size in shape]
    tensor = message("Tensor", dtype=TYPE_CODES[type_name], shape={"dim": dimensions}, **listed)
    pieces: list[Source] = [InMemory(tensor.SerializeToString())]
    pieces += wrapped(messages.TENSOR_CONTENT, [content]) if content else []
    pieces = wrapped(messages.VALUE_TENSOR, pieces)
    pieces = wrapped(
        messages.ATTRIBUTE_VALUE, pieces, message("Attribute", key=VALUE_KEY).SerializeToString()
    )
    pieces = wrapped(messages.NODE_ATTRIBUTE, pieces, node.SerializeToString())
    node.attr.add(key=VALUE_KEY, value={"tensor": tensor})
    return node_of(node.SerializeToString(), wrapped(messages.GRAPH_NODE, pieces), content)


def dequantize_node(constant: Node, inputs: list[Node]) -> Node:
    """Takes the place of `constant`, and keeps its name, device, `_` attributes and debugging fields."""
    node = messages.parse("Node", constant.outline)
    node.op = b"Dequantize"
    node.input[:] = [as_bytes(entry.name) for entry in inputs]
    for index in reversed(range(len(node.attr))):
        if not node.attr[index].key.startswith(b"_"):
            del node.attr[index]
    node.attr.add(key=b"T", value={"type": TYPE_CODES["quint8"]})
    node.attr.add(key=b"mode", value={"s": b"MIN_FIRST"})
    content = node.SerializeToString()
    return node_of(content, wrapped(messages.GRAPH_NODE, [InMemory(content)]))
