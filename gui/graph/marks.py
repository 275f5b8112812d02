"""What the view is told about a model beyond its structure. None of it changes the layout."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from quantscope.quant.analysis.blocks import Block
from quantscope.quant.base import text
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Operator, Tensor

Item = Tensor | Operator
Part = Item | Block  # whatever can be selected


@dataclass(frozen=True, slots=True)
class Badge:
    """A chip on a weight's row, an edge's label or an operator's header. About nine characters fit."""

    text: str
    precision: DType  # gives the colour
    reason: str = ""  # for the tooltip
    brief: str = ""  # in place of `text` where there is less room

    @staticmethod
    def change(before: DType, after: DType, reason: str = "") -> "Badge":
        """`f32 → i8`, or just `f32` if the type stays."""
        label = after.short_label if before == after else f"{before.short_label} → {after.short_label}"
        return Badge(label, after, reason, after.short_label)


@dataclass(frozen=True, slots=True)
class Summary:
    """What a block's card says of it. A figure that is not known is empty."""

    size: str = ""
    work: str = ""
    error: str = ""
    facts: Sequence[tuple[str, str]] = ()  # titles and values, for the tooltip


@dataclass(frozen=True)
class Marks:
    """The view asks only about what is on screen, so a new plan costs nothing on a large model."""

    badge: Callable[[Item], Badge | None] = lambda _item: None
    warning: Callable[[Item], str | None] = lambda _item: None
    summary: Callable[[Block], Summary] = lambda _block: Summary()
    _within: dict[Block, list[str]] = field(default_factory=dict, init=False, compare=False)

    def warnings(self, part: Part) -> list[str]:
        """A block has those of everything in it."""
        if not isinstance(part, Block):
            return [said] if (said := self.warning(part)) else []
        if part not in self._within:
            items: list[Item] = [*part.operators, *(t for each in part.operators for t in each.outputs)]
            self._within[part] = list(dict.fromkeys(filter(None, map(self.warning, items))))
        return self._within[part]


@dataclass(frozen=True, eq=False)
class PrecisionOverlay:
    title: str
    values: Mapping[Operator, DType]
    hint: str = ""  # the chooser's tooltip; with no values, it should say how to get some


@dataclass(frozen=True, eq=False)
class NumericOverlay:
    title: str
    values: Mapping[Operator, float]
    format: Callable[[float], str] = text.number
    hint: str = ""
    low_stands_out: bool = False  # as with a signal-to-noise ratio


@dataclass(frozen=True, eq=False)
class ProcessorOverlay:
    title: str
    values: Mapping[Operator, str]  # an accelerator's name, or CPU or NOWHERE
    hint: str = ""


Overlay = PrecisionOverlay | NumericOverlay | ProcessorOverlay


@dataclass(frozen=True, slots=True)
class Choice:
    """An entry of a card's precision menu."""

    text: str
    value: object  # handed back by `GraphView.precision_chosen`
    checked: bool = False
    refusal: str = ""  # disables the entry, and says why


Choices = Callable[[Part], Sequence[Choice]]
