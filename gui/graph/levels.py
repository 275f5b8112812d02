"""Sorts a subgraph's cards into levels: the top one, and one inside each expanded block. Free of Qt.

A tensor enters a level at the block's head and leaves it at the foot, so each is laid out by itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from quantscope.gui.graph.cards import Card, Link, Role, Ruler, block_card, operator_card, terminal
from quantscope.gui.graph.layout import Size
from quantscope.quant.analysis.blocks import Block, Grouping, Member, constant_decoders, operators_of
from quantscope.quant.base import text
from quantscope.quant.base.progress import Progress
from quantscope.schema.model import Model, Subgraph, Tensor

NO_CARD = -1
_MOST_BLOCKS_WITH_PORTS = 8


@dataclass(frozen=True)
class Form:
    """How a subgraph is drawn. Without a grouping it has no blocks."""

    grouping: Grouping | None = None
    expanded: frozenset[Block] = frozenset()
    is_compact: bool = False
    room: Size | None = None  # a view's size, to fill with columns


@dataclass
class Level:
    head: int = NO_CARD
    foot: int = NO_CARD
    members: list["int | Level"] = field(default_factory=list)  # a number is a card's
    flows: list[Link] = field(default_factory=list)


def _ports_within_blocks(subgraph: Subgraph, form: Form) -> set[Tensor]:
    """Where many blocks have ports of their own, as with a KV cache, collapsing hides those too."""
    own: dict[Block, list[Tensor]] = {}
    if grouping := form.grouping:
        for tensor in dict.fromkeys((*subgraph.inputs, *subgraph.outputs)):
            users = filter(None, (tensor.producer, *tensor.consumers))
            homes = [next(iter(grouping.ancestors(user)), None) for user in users]
            if len(set(homes)) == 1 and (block := homes[0]):
                own.setdefault(block, []).append(tensor)
    several = {block: ports for block, ports in own.items() if len(ports) > 1}
    if len(several) <= _MOST_BLOCKS_WITH_PORTS:
        return set()
    return {tensor for block, ports in several.items() if block not in form.expanded for tensor in ports}


class Levels:
    def __init__(
        self, model: Model, subgraph: Subgraph, form: Form, ruler: Ruler, progress: Progress
    ) -> None:
        self.cards: list[Card] = []
        self.top = Level()
        self._model, self._form, self._ruler, self._progress = model, form, ruler, progress
        self._folded = form.grouping.decoders if form.grouping else constant_decoders(subgraph)
        tucked = _ports_within_blocks(subgraph, form)
        self._results = dict.fromkeys(tensor for tensor in subgraph.outputs if tensor not in tucked)
        inputs = [tensor for tensor in subgraph.inputs if tensor.producer is None and tensor not in tucked]
        made = (
            t for operator in subgraph.operators if operator not in self._folded for t in operator.outputs
        )
        self._carried = {*inputs, *made}  # by edges; every other tensor is a row

        names = {t: name for each in model.signatures for name, t in (*each.inputs, *each.outputs)}
        origins = {t: self._add(self.top, terminal(Role.INPUT, t, names, ruler)) for t in inputs}
        self._fill(self.top, form.grouping.members if form.grouping else subgraph.operators, origins)
        for tensor in self._results:
            number = self._add(self.top, terminal(Role.OUTPUT, tensor, names, ruler))
            if tensor in origins:
                self.top.flows.append(Link(tensor, origins[tensor], number, self._label(tensor)))

    def _add(self, level: Level, card: Card) -> int:
        level.members.append(len(self.cards))
        self.cards.append(card)
        return len(self.cards) - 1

    def _fill(self, level: Level, members: Sequence[Member], origins: dict[Tensor, int]) -> None:
        """Adds to `origins` the card that each tensor of the level comes from."""
        entrances: list[tuple[Member, int, int]] = []
        for member in members:
            self._progress.check()
            if member not in self._folded:
                entrance, way_out = self._add_member(level, member)
                entrances.append((member, entrance, way_out))
                for operator in operators_of(member):
                    origins.update({t: way_out for t in operator.outputs if t in self._carried})
        entering = []
        for member, entrance, way_out in entrances:
            self._progress.check()
            for tensor in dict.fromkeys(t for operator in operators_of(member) for t in operator.inputs):
                if tensor is None or tensor not in self._carried:
                    continue
                if tensor not in origins:
                    entering.append((tensor, level.head, entrance))
                elif origins[tensor] != way_out or not isinstance(member, Block):
                    level.flows.append(Link(tensor, origins[tensor], entrance, self._label(tensor)))
        level.flows += self._at_a_bar(entering)

    def _add_member(self, level: Level, member: Member) -> tuple[int, int]:
        """The cards at which its edges arrive and leave."""
        if not isinstance(member, Block):
            card = operator_card(
                self._model, member, self._carried, self._folded, self._ruler, self._form.is_compact
            )
        elif member not in self._form.expanded:
            card = block_card(Role.BLOCK, member, self._ruler)
        else:
            level.members.append(inner := Level(len(self.cards), len(self.cards) + 1))
            self.cards += [block_card(role, member, self._ruler) for role in (Role.HEAD, Role.FOOT)]
            origins: dict[Tensor, int] = {}
            self._fill(inner, member.members, origins)
            inside = set(member.operators)
            leaving = [t for t in origins if t in self._results or not inside.issuperset(t.consumers)]
            inner.flows += self._at_a_bar([(tensor, origins[tensor], inner.foot) for tensor in leaving])
            return inner.head, inner.foot
        number = self._add(level, card)
        return number, number

    def _at_a_bar(self, ends: Sequence[tuple[Tensor, int, int]]) -> list[Link]:
        """A single tensor has its label outside the block. Several need theirs inside too."""
        are_several = len({tensor for tensor, _, _ in ends}) > 1
        return [Link(t, source, target, self._label(t) if are_several else "") for t, source, target in ends]

    def _label(self, tensor: Tensor) -> str:
        is_known = self._model.format == "tflite" or tensor.has_rank or tensor.shape
        return text.elided(text.shape(tensor), 28) if is_known and not self._form.is_compact else ""
