"""Joins a GraphDef's nodes into a Model.

A Const becomes a constant tensor and a Placeholder an input; other nodes become operators. An Identity that
only passes a weight on (freezing leaves a "read" for each variable) is looked through, so that an operator
has the weight itself as its input, as in a `.tflite`. The file keeps every node.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from quantscope.schema import limits
from quantscope.schema.errors import damaged
from quantscope.schema.graphdef.inference import output_dtype, output_shape
from quantscope.schema.graphdef.nodes import Node
from quantscope.schema.graphdef.ranges import attach_quantization
from quantscope.schema.graphdef.values import Shape
from quantscope.schema.model import NODE_ATTRIBUTES, Model, Operator, Options, Subgraph, Tensor
from quantscope.schema.sources import Source

_Port = tuple[str, int]  # a node's name, and one of its outputs
_NUMBERED_OUTPUT = re.compile(r"(.*):([0-9]{1,9})", re.DOTALL)
_PLACEHOLDERS = ("Placeholder", "PlaceholderV2")
_WITHOUT_OUTPUT = ("NoOp", "Assert", "AssignVariableOp", "SaveV2", "PrintV2", "ControlTrigger")


@dataclass(frozen=True, slots=True, eq=False)
class FrozenGraph:
    parts: Sequence[Node | Source]  # the file's fields in order; those that are not nodes are only copied
    producer: int  # the GraphDef version of the TensorFlow that wrote it

    def nodes(self) -> Iterator[Node]:
        return (part for part in self.parts if isinstance(part, Node))


def graph_of(model: Model) -> FrozenGraph:
    assert isinstance(model.frozen_graph, FrozenGraph)
    return model.frozen_graph


def link(graph: FrozenGraph) -> Model:
    nodes = _by_name(graph)
    reads = {name: [_port(entry) for entry in node.inputs] for name, node in nodes.items()}
    used: dict[str, set[int]] = {}
    for name, node in nodes.items():
        for source in (*(source for source, _ in reads[name]), *node.control_inputs):
            if source not in nodes:
                raise damaged(f"the node {name!r} reads {source!r}, which is missing, as in a truncated file")
        for source, output in reads[name]:
            if output and (nodes[source].constant or nodes[source].op in _PLACEHOLDERS):
                raise damaged(f"the node {name!r} reads an output that {source!r} does not have")
            used.setdefault(source, set()).add(output)
    limits.check(sum(map(len, used.values())), limits.TENSORS, "tensors")
    awaited = {name for node in nodes.values() for name in node.control_inputs}

    at_port: dict[_Port, Tensor] = {}
    shapes: dict[Tensor, Shape] = {}
    weights: set[Tensor] = set()
    made: list[tuple[Node, list[Tensor]]] = []
    for node in _execution_order(nodes, reads):
        inputs = [at_port.get(port) for port in reads[node.name]]  # None along a loop's back edge
        passes_on = node.op == "Identity" and len(inputs) == 1 and not node.control_inputs
        if passes_on and inputs[0] in weights and used.get(node.name) == {0}:
            at_port[node.name, 0] = inputs[0]
            continue
        outputs = []
        for output in sorted(used.get(node.name) or (() if node.op in _WITHOUT_OUTPUT else (0,))):
            shape = output_shape(node, output, inputs, shapes, graph.producer)
            tensor = at_port[node.name, output] = _tensor(node, output, shape)
            shapes[tensor] = shape
            outputs.append(tensor)
        if node.constant or (node.op == "Dequantize" and weights.issuperset(inputs)):
            weights.update(outputs)
        made.append((node, outputs))

    operators = [
        Operator(node.op, [at_port[port] for port in reads[node.name]], outputs, _options(node))
        for node, outputs in made
        if not node.constant and node.op not in _PLACEHOLDERS
    ]
    for operator in operators:
        attach_quantization(operator)
    ends = [
        (node, outputs)
        for node, outputs in made
        if node.name not in used and node.name not in awaited and node.op not in _PLACEHOLDERS
    ]
    subgraph = Subgraph(
        "graph",
        [tensor for _, outputs in made for tensor in outputs],
        operators,
        [outputs[0] for node, outputs in made if node.op in _PLACEHOLDERS],
        [tensor for node, outputs in ends if not node.constant for tensor in outputs],
    )
    return Model([subgraph], format="graphdef", version=graph.producer, frozen_graph=graph)


def _by_name(graph: FrozenGraph) -> dict[str, Node]:
    nodes: dict[str, Node] = {}
    for node in graph.nodes():
        if nodes.setdefault(node.name, node) is not node:
            raise damaged(f"two nodes have the name {node.name!r}")
    return nodes


def _port(entry: str) -> _Port:
    numbered = _NUMBERED_OUTPUT.fullmatch(entry)
    return (numbered[1], int(numbered[2])) if numbered else (entry, 0)


def _execution_order(nodes: dict[str, Node], reads: dict[str, list[_Port]]) -> list[Node]:
    """The file's order, except that a node follows what it reads. A loop is cut after its NextIteration."""

    def sources(name: str) -> Iterator[str]:
        names = (*(source for source, _ in reads[name]), *nodes[name].control_inputs)
        return (source for source in names if not nodes[source].op.endswith("NextIteration"))

    order: list[Node] = []
    seen: set[str] = set()
    stack: list[tuple[str | None, Iterator[str]]] = [(None, iter(nodes))]
    while stack:
        name, waiting = stack[-1]
        source = next((source for source in waiting if source not in seen), None)
        if source is not None:
            seen.add(source)
            stack.append((source, sources(source)))
        else:
            stack.pop()
            order += [] if name is None else [nodes[name]]
    return order


def _tensor(node: Node, output: int, shape: Shape) -> Tensor:
    if node.constant:
        return Tensor(node.name, node.constant.dtype, node.constant.shape, node.constant.data, has_rank=True)
    name = f"{node.name}:{output}" if output else node.name
    dtype = output_dtype(node, output)
    if shape is None:
        return Tensor(name, dtype, (), shape_signature=(-1,))  # shown as "?"
    known = tuple(1 if size < 0 else size for size in shape)  # as in a `.tflite`
    return Tensor(name, dtype, known, shape_signature=None if known == shape else shape, has_rank=True)


def _options(node: Node) -> Options:
    placement = (("device", node.device), ("control inputs", node.control_inputs))
    return Options(NODE_ATTRIBUTES, (*node.attributes.items(), *(entry for entry in placement if entry[1])))
