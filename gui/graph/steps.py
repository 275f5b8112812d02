"""Where each key takes the selection."""

from quantscope.gui.graph.cards import Card, Role
from quantscope.gui.graph.diagram import Box, Diagram, Hit
from quantscope.gui.graph.marks import Part
from quantscope.gui.graph.scene import Scene
from quantscope.schema.model import Operator, Tensor


def _at(diagram: Diagram, card: int) -> Hit:
    return Hit(diagram.cards[card].item, card)


def end(diagram: Diagram, *, last: bool) -> Hit:
    return _at(diagram, int(diagram.card_boxes.boxes[:, 3].argmax()) if last else diagram.first_card())


def across(diagram: Diagram, stub: Card) -> Hit:
    link = stub.hidden[0]
    return _at(diagram, link.source if stub.role is Role.FROM_AFAR else link.target)


def step(scene: Scene, card: int | None, right: int, down: int, in_view: Box) -> Hit | None:
    """Up and down follow an edge. Left and right go to the nearest branch on that side."""
    diagram = scene.diagram
    if card is None:
        seen = [n for n in diagram.card_boxes.meeting(in_view).tolist() if not diagram.cards[n].hidden]
        return _at(diagram, seen[0] if seen else diagram.first_card())
    if diagram.cards[card].hidden:
        link = diagram.cards[card].hidden[0]
        return _at(diagram, link.target if down > 0 else link.source)

    def centre(number: int) -> complex:
        left, top, far_right, bottom = diagram.card_boxes.box(number)
        return complex(left + far_right, top + bottom) / 2

    here = centre(card)
    if down:
        options = diagram.targets(card) if down > 0 else diagram.sources(card)
    else:
        siblings = [n for source in diagram.sources(card) for n in diagram.targets(source)]
        siblings += [n for target in diagram.targets(card) for n in diagram.sources(target)]
        band = (diagram.bounds[0], here.imag - 120, diagram.bounds[2], here.imag + 120)
        options = [
            number
            for number in (*siblings, *diagram.card_boxes.meeting(band).tolist())
            if (centre(number) - here).real * right > 40 and not diagram.cards[number].hidden
        ]
    options = [number for number in options if number != card]
    return _at(diagram, min(options, key=lambda number: abs(centre(number) - here))) if options else None


def within(scene: Scene, number: int) -> Hit:
    """The next of a card's parts: the operator, each weight, each output, and round again."""
    card = scene.diagram.cards[number]
    parts: list[Part] = [card.item, *(row.target for row in card.rows if isinstance(row.target, Tensor))]
    if isinstance(card.item, Operator):
        parts += card.item.outputs
    parts = list(dict.fromkeys(parts))
    now = scene.highlight.item
    return Hit(parts[(parts.index(now) + 1) % len(parts) if now in parts else 0], number)
