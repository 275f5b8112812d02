"""Everything that decides the picture, as one frozen value that the canvas, minimap and export all paint."""

from dataclasses import dataclass, field

from quantscope.gui.graph.diagram import Diagram
from quantscope.gui.graph.fonts import Fonts
from quantscope.gui.graph.marks import Item, Marks
from quantscope.gui.graph.shading import Shading
from quantscope.schema.model import Operator


@dataclass(frozen=True)
class Highlight:
    item: Item | None = None
    cards: frozenset[int] = frozenset()  # that are the item, or hold it
    links: frozenset[int] = frozenset()  # that carry it, or lead to and from it
    neighbours: frozenset[int] = frozenset()  # the cards at their other ends

    @staticmethod
    def of(diagram: Diagram, item: Item | None) -> "Highlight":
        if item is None:
            return Highlight()
        cards = diagram.cards_showing(item)
        if isinstance(item, Operator):
            own = cards and diagram.cards[cards[0]].item is item
            links = diagram.links_at(cards[0]) if own else []
            neighbours = diagram.sources(cards[0]) + diagram.targets(cards[0]) if own else []
        else:
            links, neighbours = diagram.links_carrying(item), []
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
    matches: frozenset[int] = frozenset()  # the cards that a search found
