"""One node of a graph: what it says, and the bytes that say it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from quantscope.schema import limits
from quantscope.schema.graphdef import messages
from quantscope.schema.graphdef.messages import as_text
from quantscope.schema.graphdef.values import Constant, read_attribute, read_constant
from quantscope.schema.graphdef.wire import Field, Malformed, Scanner, field_header
from quantscope.schema.sources import FileSpan, OpenFile, Source

VALUE_KEY = b"value"
_LARGEST_EAGER_NODE = 2048


@dataclass(frozen=True, slots=True, eq=False)
class Node:
    name: str
    op: str
    inputs: tuple[str, ...]  # "name" or "name:output"
    control_inputs: tuple[str, ...]
    device: str
    attributes: dict[str, Any]
    constant: Constant | None
    outline: bytes  # its message, without a large constant's content
    stored: Sequence[Source]  # its field of the graph, whole


def node_of(outline: bytes, stored: Sequence[Source], content: Source | None = None) -> Node:
    message = messages.parse("Node", outline)
    name, op = as_text(message.name), as_text(message.op)
    if not name or not op.replace(">", "_").isidentifier():
        raise Malformed
    limits.check(len(message.input) + len(message.attr), limits.LIST_ENTRIES, "entries in one list")
    values = {attribute.key: attribute.value for attribute in message.attr}
    constant = None
    if op == "Const":
        if VALUE_KEY not in values:
            raise Malformed
        constant = read_constant(name, values.pop(VALUE_KEY).tensor, content)
    inputs = [as_text(entry) for entry in message.input]
    return Node(
        name,
        op,
        tuple(entry for entry in inputs if not entry.startswith("^")),
        tuple(entry[1:] for entry in inputs if entry.startswith("^")),
        as_text(message.device),
        {as_text(key): read_attribute(value) for key, value in sorted(values.items())},
        constant,
        outline,
        stored,
    )


def read_node(file: OpenFile, scanner: Scanner, field: Field) -> Node:
    stored = [FileSpan(file, field.start, field.stop - field.start)]
    path = _path_to_content(scanner, field) if field.stop - field.content > _LARGEST_EAGER_NODE else None
    content = path[-1].stop - path[-1].content if path else 0
    limits.check(field.stop - field.content - content, limits.STRUCTURE_BYTES, "bytes in one node")
    if not path:
        return node_of(scanner.read(field.content, field.stop), stored)
    outline = b""
    for outer, inner in zip(path[-2::-1], path[::-1], strict=False):
        framed = field_header(inner.number, len(outline)) + outline
        outline = scanner.read(outer.content, inner.start) + framed + scanner.read(inner.stop, outer.stop)
    return node_of(outline, stored, FileSpan(file, path[-1].content, content))


def _path_to_content(scanner: Scanner, node: Field) -> list[Field] | None:
    """The nested fields from the node down to its value's content. Of repeated ones, the last counts."""
    found = [
        attribute
        for attribute in scanner.inside(node, messages.NODE_ATTRIBUTE)
        for key in scanner.inside(attribute, messages.ATTRIBUTE_KEY)[-1:]
        if scanner.read(key.content, key.stop) == VALUE_KEY
    ]
    path = [node]
    for number in (messages.ATTRIBUTE_VALUE, messages.VALUE_TENSOR, messages.TENSOR_CONTENT):
        if not found:
            return None
        path.append(found[-1])
        found = scanner.inside(found[-1], number)
    return [*path, found[-1]] if found else None
