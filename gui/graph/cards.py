"""The cards of a graph and the links between them, measured but not yet placed. Free of Qt."""

import math
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from quantscope.gui.graph import families
from quantscope.gui.graph.marks import Part
from quantscope.quant.analysis.blocks import Block
from quantscope.quant.base import text
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Model, Operator, Subgraph, Tensor
from quantscope.schema.sources import read_elements
from quantscope.schema.tflite.options import option_text

HEADER, ROW, FOOTER, ROW_MARGIN, LABEL_HEIGHT = 26, 19, 20, 3, 16
PADDING, GAP = 9, 7
CHEVRON = 22  # the width at the left of a block's title in which a click expands or collapses it
BADGE_ROOM, LABEL_BADGE_ROOM = 62, 30  # kept free, so that a new plan needs no new layout

_MOST_ROWS = 48  # a bidirectional LSTM's inputs just fit
_MOST_VALUES = 6
_NAME_LENGTH = 32
_FOOT = 6
# Room is kept for a block's figures, which come after the layout.
_WIDEST_FIGURES, _WIDEST_VALUE = "000 MB → 000 MB  00.0 M MACs", "00.0 dB"


@dataclass(frozen=True)
class Ruler:
    """The width of a text in each of the cards' two fonts."""

    title: Callable[[str], float]
    body: Callable[[str], float]


class Role(Enum):
    OPERATOR = auto()
    INPUT = auto()
    OUTPUT = auto()
    FROM_AFAR = auto()  # the two stubs that stand for a link too long to draw
    TO_AFAR = auto()
    BLOCK = auto()  # a collapsed one
    HEAD = auto()  # the bars at the top and the bottom of an expanded block's frame
    FOOT = auto()


@dataclass(frozen=True, slots=True)
class Row:
    name: str
    detail: str
    target: Tensor | Subgraph | None
    folded: tuple[Operator, ...] = ()  # decode the stored tensor for this card, and have no card of their own

    def shows(self, item: Part | None) -> bool:
        if item is None:
            return False
        return item is self.target or any(item is step or item is step.outputs[0] for step in self.folded)


@dataclass(frozen=True, slots=True, eq=False)
class Card:
    role: Role
    item: Part
    title: str
    width: int
    height: int
    rows: tuple[Row, ...] = ()
    footer: str = ""
    column: int = 0  # the width of the rows' names
    hidden: tuple["Link", ...] = ()  # the links that a stub stands for
    is_compact: bool = False  # only its header is drawn

    def row_top(self, number: int) -> int:
        return HEADER + ROW_MARGIN + number * ROW


@dataclass(frozen=True, slots=True, eq=False)
class Link:
    tensor: Tensor
    source: int
    target: int
    label: str = ""


def block_card(role: Role, block: Block, ruler: Ruler) -> Card:
    title, figures = text.elided(block.name, _NAME_LENGTH), ruler.body(_WIDEST_FIGURES)
    header = CHEVRON + ruler.title(title) + GAP + ruler.body(_WIDEST_VALUE) + PADDING
    if role is Role.BLOCK:
        return Card(role, block, title, _stepped(max(header, figures + 2 * PADDING)), _even(HEADER + ROW))
    return Card(role, block, title, _stepped(header + figures + GAP), HEADER if role is Role.HEAD else _FOOT)


def stub(role: Role, hidden: Sequence[Link], ruler: Ruler) -> Card:
    tensors = len({link.tensor for link in hidden})
    title = text.elided(hidden[0].tensor.label, 22) if tensors == 1 else text.counted(tensors, "tensor")
    if role is Role.TO_AFAR and tensors == 1 and len(hidden) > 1:
        title += f" ({len(hidden):,})"
    width = _even(ruler.body(title) + 2 * PADDING + 14)
    return Card(role, hidden[0].tensor, title, width, 20, hidden=tuple(hidden))


def _tensor_row(name: str, tensor: Tensor, folded: set[Operator]) -> Row:
    steps = []
    while (step := tensor.producer) in folded and step and (stored := step.input(0)):
        steps.append(step)
        tensor = stored
    detail = _values(tensor) or text.shape(tensor)
    if tensor.sparsity:
        detail += " sparse"
    return Row(name, text.elided(detail, _NAME_LENGTH), tensor, tuple(steps))


def is_setting(tensor: Tensor) -> bool:
    """Whether it is an axis, a shape or the like rather than a weight: its type is then of no interest."""
    return tensor.dtype in (DType.INT32, DType.INT64, DType.BOOL) and not tensor.is_quantized


def _values(tensor: Tensor) -> str:
    """A shape, an axis or a single number says more by its value than by its own shape."""
    most = _MOST_VALUES if is_setting(tensor) and len(tensor.shape) < 2 else 1
    if tensor.data is None or tensor.is_quantized or tensor.sparsity or not 0 < tensor.stored_size <= most:
        return ""
    values = read_elements(tensor.data, tensor.dtype, 0, tensor.size).tolist()
    return "= " + ", ".join(text.number(v) if isinstance(v, float) else str(v) for v in values)


def operator_card(
    model: Model,
    operator: Operator,
    carried: Container[Tensor],
    folded: set[Operator],
    ruler: Ruler,
    is_compact: bool,
) -> Card:
    """Each input that is not `carried` by an edge is a row."""
    rows = [
        _tensor_row(families.input_name(operator, slot), tensor, folded)
        for slot, tensor in enumerate(operator.inputs)
        if tensor is not None and tensor not in carried
    ]
    if len(rows) > _MOST_ROWS:
        rows[_MOST_ROWS - 1 :] = [Row("", f"and {len(rows) - _MOST_ROWS + 1:,} more", None)]
    for role, index in operator.called_subgraphs.items():
        if 0 <= index < len(model.subgraphs):
            called = model.subgraphs[index]
            rows.append(Row(role.replace("_", " "), text.elided(called.label, 24), called))
    fused = operator.option("fused_activation_function")
    footer = families.camel(option_text("fused_activation_function", fused)) if fused else ""
    title = text.elided(families.title(operator), _NAME_LENGTH)

    width = ruler.title(title) + GAP + BADGE_ROOM
    if is_compact:
        width += 2 * PADDING + (ruler.body(footer) + GAP if footer else 0)
        return Card(
            Role.OPERATOR, operator, title, _stepped(width), HEADER, tuple(rows), footer, is_compact=True
        )
    column = math.ceil(max((ruler.body(row.name) for row in rows), default=0))
    for row in rows:
        has_badge = isinstance(row.target, Tensor) and not is_setting(row.target)
        room = BADGE_ROOM if has_badge else 10
        width = max(width, column + ruler.body(row.detail) + 2 * GAP + room)
    height = HEADER + (len(rows) * ROW + 2 * ROW_MARGIN if rows else 0) + (FOOTER if footer else 0)
    return Card(
        Role.OPERATOR,
        operator,
        title,
        _stepped(width + 2 * PADDING),
        _even(height),
        tuple(rows),
        footer,
        column,
    )


def terminal(role: Role, tensor: Tensor, names: dict[Tensor, str], ruler: Ruler) -> Card:
    title = text.elided(names.get(tensor) or tensor.label, _NAME_LENGTH)
    width = ruler.title(title) + GAP + ruler.body(tensor.dtype.short_label) + 4 * PADDING + 10
    return Card(role, tensor, title, _even(width), HEADER + 2)


def _stepped(width: float) -> int:
    """Widths in steps make neighbouring cards line up, and make more pieces of the layout alike."""
    return 16 * math.ceil(width / 16)


def _even(length: float) -> int:
    """Even, so that a centred card has its borders on whole pixels."""
    return 2 * math.ceil(length / 2)
