"""Reads a GraphDef's structure. Large constants stay in the file until somebody asks for them."""

import re
from contextlib import suppress

from quantscope.schema import limits
from quantscope.schema.errors import damaged, truncated
from quantscope.schema.graphdef import messages
from quantscope.schema.graphdef.graph import FrozenGraph, link
from quantscope.schema.graphdef.nodes import Node, read_node
from quantscope.schema.graphdef.values import Filled
from quantscope.schema.graphdef.wire import CutShort, Malformed, Scanner
from quantscope.schema.model import Model
from quantscope.schema.sources import FileSpan, OpenFile, Source

_VARIABLE_OPS = ("Variable", "VariableV2", "VarHandleOp")
_FIELDS_BEFORE_A_NODE = 8  # more than GraphDef has; another kind of file is given up on quickly


def read_graphdef(file: OpenFile) -> Model | None:
    """None if the file is something else: the format has no identifier, so its first node serves as one."""
    scanner = Scanner(FileSpan(file, 0, file.size))
    parts: list[Node | Source] = []
    nodes: list[Node] = []
    producer = functions = structure = filled = 0
    try:
        for field in scanner.fields(0, file.size):
            if not field.is_sized or field.number != messages.GRAPH_NODE:
                parts.append(FileSpan(file, field.start, field.stop - field.start))
                if not nodes and len(parts) > _FIELDS_BEFORE_A_NODE:
                    return None
                limits.check(len(parts), limits.LIST_ENTRIES, "entries in one list")
                if field.is_sized and field.number == messages.GRAPH_VERSIONS:
                    producer = messages.parse("Versions", scanner.read(field.content, field.stop)).producer
                elif field.is_sized and field.number == messages.GRAPH_LIBRARY:
                    functions += len(scanner.inside(field, messages.LIBRARY_FUNCTION))
                continue
            try:
                node = read_node(file, scanner, field)
            except CutShort as error:  # the node itself is whole, so the file's end is not the cause
                raise Malformed from error
            parts.append(node)
            nodes.append(node)
            structure += len(node.outline)
            if node.constant and isinstance(node.constant.data, Filled):
                filled += node.constant.data.nbytes
            limits.check(len(nodes), limits.OPERATORS, "nodes")
            limits.check(structure, limits.STRUCTURE_BYTES, "bytes of names and attributes")
            limits.check(filled, limits.FILLED_BYTES, "bytes of repeated values")
    except Malformed as error:
        if not nodes and not _starts_with_a_node(scanner):
            return None
        if isinstance(error, CutShort):
            raise truncated("graph or weights") from error
        raise damaged(f"it cannot be read beyond its first {len(nodes):,} nodes") from error
    if not nodes:
        return None
    model = link(FrozenGraph(parts, producer))
    model.file, model.warnings = file, _warnings(nodes, functions)
    return model


def _starts_with_a_node(scanner: Scanner) -> bool:
    size = scanner.source.nbytes
    with suppress(Malformed):
        node = scanner.field_at(0, size)
        name = scanner.field_at(node.content, size)
        if (node.number, name.number) == (messages.GRAPH_NODE, messages.NODE_NAME) and name.stop < size:
            op = scanner.field_at(name.stop, size)
            spelling = scanner.read(op.content, min(size, op.stop, op.content + 100))
            return op.number == messages.NODE_OP and bool(re.fullmatch(rb"[A-Z_][\w>]*", spelling))
    return False


def _warnings(nodes: list[Node], functions: int) -> list[str]:
    warnings = []
    if functions:
        warnings.append(
            f"The graph's library of functions ({functions:,}) is not shown; an export keeps it unchanged."
        )
    if any(node.op in _VARIABLE_OPS for node in nodes):
        warnings.append(
            "The graph is not frozen: it has variables, whose values are not in this file. "
            "Freeze it with tf.compat.v1.graph_util.convert_variables_to_constants to see them."
        )
    return warnings
