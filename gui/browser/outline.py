"""The model as a tree whose branches are made when they are first opened."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import TypeVar

from quantscope.gui.graph import families
from quantscope.gui.state.document import Subject
from quantscope.quant.analysis.blocks import Block, Grouping, Member
from quantscope.quant.base import text
from quantscope.quant.base.progress import Progress
from quantscope.quant.operators.table import input_name
from quantscope.schema.model import (
    Bundle,
    Metadata,
    Model,
    Operator,
    PackedFile,
    Part,
    Signature,
    Subgraph,
    Tensor,
)

Groupings = Mapping[Subgraph, Grouping]
_Item = TypeVar("_Item", bound=Subject)
# A tree view visits every child of an open branch, so long lists are cut into runs.
_LONGEST_LIST, _RUN = 300, 200


class Node:
    def __init__(
        self,
        label: str,
        subject: Subject | None = None,
        detail: str = "",
        branch: Callable[[], list[Node]] | None = None,
        members: Sequence[Subject] = (),
        role: str = "",
    ) -> None:
        self.label, self.subject, self.detail = text.plain(label), subject, detail
        self.branch, self.members = branch, members  # `members` are those of a heading without a subject
        self.role = role  # stands before the label, and gives way first
        self.row = 0
        self._parent: Callable[[], Node | None] = lambda: None

    @property
    def parent(self) -> Node | None:
        return self._parent()

    @cached_property
    def children(self) -> list[Node]:
        children = self.branch() if self.branch else []
        for row, child in enumerate(children):
            child._parent, child.row = weakref.ref(self), row  # a cycle would keep the model alive
        return children

    def find(self, subject: Subject) -> Node | None:
        """Among the children, and within the headings among them."""
        for child in self.children:
            if child.subject is subject or (isinstance(subject, Block) and child.subject == subject):
                return child
            if any(member is subject for member in child.members):
                return child.find(subject)
        return None


def outline(model: Model, groupings: Groupings) -> Node:
    make = partial(_node, groupings)

    def branch() -> list[Node]:
        nodes = [Node(name_of(model), model, text.size(model.file.size) if model.file else "")]
        if bundle := model.bundle:
            nodes.append(_heading("Parts of the bundle", list(bundle.walk()), partial(_part, bundle)))
        nodes += _listed(model.own_subgraphs(), make)
        extras: dict[str, Sequence[Subject]] = {
            "Decompositions": list(model.decompositions()),
            "Signatures": model.signatures,
            "Metadata": model.metadata,
            "Packed files": model.packed_files,
        }
        return nodes + [_heading(title, items, make) for title, items in extras.items() if items]

    return Node("", branch=branch)


def search(model: Model, groupings: Groupings, typed: str, progress: Progress) -> Node:
    """All that has every word in its name or type, under a heading for each kind."""
    words, subgraphs = typed.casefold().split(), model.own_subgraphs()
    kinds: dict[str, Iterator[Subject]] = {
        "Parts of the bundle": model.bundle.walk() if model.bundle else iter(()),
        "Subgraphs": iter(subgraphs),
        "Blocks": (block for subgraph in subgraphs for block in groupings[subgraph].blocks),
        "Operators": (operator for subgraph in subgraphs for operator in subgraph.operators),
        "Tensors": (tensor for subgraph in subgraphs for tensor in subgraph.tensors),
        "Signatures": iter(model.signatures),
        "Metadata": iter(model.metadata),
        "Packed files": iter(model.packed_files),
    }
    headings = []
    for title, subjects in kinds.items():
        progress.check()
        if found := [s for s in subjects if all(map(_searched(s, groupings).casefold().__contains__, words))]:
            headings.append(_heading(title, found, partial(_node, groupings, is_in_place=False)))
    return Node("", branch=lambda: headings)


def locate(root: Node, groupings: Groupings, subject: Subject) -> Node | None:
    """A constant is found under its first reader, an activation under the operator that makes it."""
    if found := root.find(subject):
        return found
    if not isinstance(subject, Tensor | Operator | Block) or not (node := root.find(subject.subgraph)):
        return None
    if found := node.find(subject):
        return found
    owner = (
        subject.producer or next(iter(subject.consumers), None) if isinstance(subject, Tensor) else subject
    )
    way: list[Subject] = [*groupings[subject.subgraph].ancestors(owner), owner] if owner else []
    for step in dict.fromkeys([*way, subject]):
        node = node and node.find(step)
    return node


def full_name(subject: Subject, groupings: Groupings) -> str:
    """A layer or a block goes by its path."""
    return groupings[subject.subgraph].path(subject) if isinstance(subject, Member) else name_of(subject)


def name_of(subject: Subject) -> str:
    if isinstance(subject, Model):
        return subject.file.path.name if subject.file else "Model"
    if isinstance(subject, Metadata | PackedFile | Part):
        return subject.name
    return subject.key if isinstance(subject, Signature) else subject.label


def _searched(subject: Subject, groupings: Groupings) -> str:
    if isinstance(subject, Tensor):
        return f"{subject.label} {subject.dtype.label}"
    if isinstance(subject, Operator):
        return f"{full_name(subject, groupings)} {subject.label} {families.title(subject)}"
    return full_name(subject, groupings)


def _heading(title: str, subjects: Sequence[_Item], make: Callable[[_Item], Node]) -> Node:
    return Node(title, None, f"{len(subjects):,}", partial(_listed, subjects, make), subjects)


def _listed(items: Sequence[_Item], make: Callable[[_Item], Node]) -> list[Node]:
    if len(items) <= _LONGEST_LIST:
        return [make(item) for item in items]
    runs = [(start, items[start : start + _RUN]) for start in range(0, len(items), _RUN)]
    return [
        Node(f"{start:,} – {start + len(run) - 1:,}", branch=partial(_listed, run, make), members=run)
        for start, run in runs
    ]


def _node(groupings: Groupings, subject: Subject, is_in_place: bool = True) -> Node:
    """Out of its place, as among a filter's matches, a layer is named with the blocks around it."""
    name = name_of(subject)
    if isinstance(subject, Subgraph):
        count = text.counted(len(subject.operators), "op")
        return Node(name, subject, count, partial(_parts, groupings, subject))
    if isinstance(subject, Member):
        grouping = groupings[subject.subgraph]
        name = grouping.name(subject) if is_in_place else grouping.path(subject)
        if isinstance(subject, Block):
            return Node(name, subject, branch=partial(_listed, subject.members, partial(_node, groupings)))
        has_ports = any(subject.inputs) or subject.outputs
        kind = f"#{subject.index}" if name == subject.label else text.plain(families.title(subject))
        return Node(name, subject, kind, partial(_ports, subject) if has_ports else None)
    if isinstance(subject, Signature):
        ends = (*subject.inputs, *subject.outputs)
        return Node(name, subject, branch=(lambda: [Node(key, t) for key, t in ends]) if ends else None)
    if isinstance(subject, Metadata | Part):
        return Node(name, subject, text.size(subject.data.nbytes if subject.data else 0))
    return Node(name, subject, text.size(len(subject.content)) if isinstance(subject, PackedFile) else "")


def _part(bundle: Bundle, part: Part) -> Node:
    return Node(part.name, part, "open  ·  " * (part is bundle.opened) + text.size(part.data.nbytes))


def _parts(groupings: Groupings, subgraph: Subgraph) -> list[Node]:
    ends, make = {"Inputs": subgraph.inputs, "Outputs": subgraph.outputs}, partial(_node, groupings)
    headings = [_heading(title, tensors, make) for title, tensors in ends.items() if tensors]
    return headings + _listed(groupings[subgraph].members, make)


def _ports(operator: Operator) -> list[Node]:
    roles = {tensor: input_name(operator, slot) for slot, tensor in enumerate(operator.inputs) if tensor}
    for slot, tensor in enumerate(operator.outputs):
        roles[tensor] = "output" if len(operator.outputs) == 1 else f"output {slot}"
    return _listed(list(roles), lambda tensor: Node(text.shape(tensor), tensor, role=roles[tensor]))
