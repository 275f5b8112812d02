"""What the view is told about a model beyond its structure. None of it changes the layout."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from quantscope.quant.base import text
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Operator, Tensor

Item = Tensor | Operator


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


@dataclass(frozen=True)
class Marks:
    """The view asks only about what is on screen, so a new plan costs nothing on a large model."""

    badge: Callable[[Item], Badge | None] = lambda _item: None
    warning: Callable[[Item], str | None] = lambda _item: None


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


Overlay = PrecisionOverlay | NumericOverlay


@dataclass(frozen=True, slots=True)
class Choice:
    """An entry of a card's precision menu."""

    text: str
    value: object  # handed back by `GraphView.precision_chosen`
    checked: bool = False
    refusal: str = ""  # disables the entry, and says why


Choices = Callable[[Item], Sequence[Choice]]
