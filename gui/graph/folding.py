"""Which blocks are expanded, and whether the cards are compact."""

from collections.abc import Iterable, Mapping

from quantscope.gui.graph.layout import Size
from quantscope.gui.graph.levels import Form
from quantscope.gui.graph.marks import Part
from quantscope.quant.analysis.blocks import Block, Grouping
from quantscope.schema.model import Subgraph, Tensor

_MOST_OPEN = 150  # operators in a subgraph that opens with its blocks expanded


class Folding:
    def __init__(self, groupings: Mapping[Subgraph, Grouping]) -> None:
        self.groupings = groupings
        self.is_compact = any(map(_is_large, groupings.values()))
        self._expanded = {
            block for grouping in groupings.values() if not _is_large(grouping) for block in grouping.blocks
        }
        # These close again when the selection moves on, or a walk down the tree would open everything.
        self._uncovering: set[Block] = set()

    def form(self, subgraph: Subgraph, room: Size) -> Form:
        """With every block collapsed it is an overview, which is arranged to fill the room."""
        grouping = self.groupings.get(subgraph)
        expanded = frozenset(b for b in self.expanded if b.subgraph is subgraph)
        is_overview = grouping and grouping.blocks and expanded.isdisjoint(grouping.members)
        return Form(grouping, expanded, self.is_compact, room if is_overview else None)

    def is_expanded(self, block: Block) -> bool:
        return block in self._expanded or block in self._uncovering

    def toggle(self, block: Block) -> None:
        self._expanded = self.expanded ^ {block}
        self._uncovering = set()

    def set_all(self, subgraph: Subgraph, is_expanded: bool) -> None:
        blocks = set(self.groupings[subgraph].blocks if subgraph in self.groupings else ())
        self._expanded = self._expanded | blocks if is_expanded else self._expanded - blocks
        self._uncovering = set()

    @property
    def expanded(self) -> set[Block]:
        return self._expanded | self._uncovering

    def set_expanded(self, blocks: Iterable[Block]) -> None:
        self._expanded, self._uncovering = set(blocks), set()

    def go_back_to(self, form: Form) -> None:
        """For when the layout of another form is cancelled."""
        if form.grouping:
            self.set_all(form.grouping.subgraph, False)
        self._expanded |= form.expanded
        self.is_compact = form.is_compact

    def uncover(self, part: Part) -> None:
        self._uncovering = set(self.around(part))

    def around(self, part: Part) -> list[Block]:
        """The outermost first. A constant lies with its first reader, an activation with its writer."""
        member = part.producer or next(iter(part.consumers), None) if isinstance(part, Tensor) else part
        grouping = self.groupings.get(part.subgraph)
        return grouping.ancestors(member) if grouping and member else []


def _is_large(grouping: Grouping) -> bool:
    return len(grouping.subgraph.operators) - len(grouping.decoders) > _MOST_OPEN
