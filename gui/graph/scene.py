"""Everything that decides the picture, as one frozen value that the canvas, minimap and export all paint."""

from dataclasses import dataclass, field

from quantscope.gui.graph.cards import Role
from quantscope.gui.graph.diagram import Diagram
from quantscope.gui.graph.fonts import Fonts
from quantscope.gui.graph.marks import Marks, Part
from quantscope.gui.graph.shading import Shading
from quantscope.schema.model import Tensor


@dataclass(frozen=True)
class Highlight:
    item: Part | None = None
    cards: frozenset[int] = frozenset()  # that are the item, or hold it
    links: frozenset[int] = frozenset()  # that carry it, or lead to and from it
    neighbours: frozenset[int] = frozenset()  # the cards at their other ends

    @staticmethod
    def of(diagram: Diagram, item: Part | None) -> "Highlight":
        if item is None:
            return Highlight()
        cards = diagram.cards_showing(item)
        links, neighbours = diagram.links_carrying(item) if isinstance(item, Tensor) else [], []
        if not isinstance(item, Tensor) and cards and diagram.cards[cards[0]].item == item:
            if diagram.cards[cards[0]].role is Role.HEAD:
                cards.append(cards[0] + 1)
            for card in cards:
                links += diagram.links_at(card)
                neighbours += diagram.sources(card) + diagram.targets(card)
        for number in links:
            neighbours += diagram.links[number].source, diagram.links[number].target
        return Highlight(item, frozenset(cards), frozenset(links), frozenset(neighbours))


@dataclass(frozen=True)
class Scene:
    diagram: Diagram
    shading: Shading
    fonts: Fonts
    marks: Marks = field(default_factory=Marks)
    highlight: Highlight = field(default_factory=Highlight)
    marked: frozenset[Part] = frozenset()  # all that is selected, if that is more than one
    matches: frozenset[int] = frozenset()  # the cards that a search found
