"""The annotations of quantization-aware training, and how far each one's width and range reach."""

from dataclasses import dataclass, field

import numpy as np

from quantscope.quant.analysis.cost import stored_constant
from quantscope.quant.analysis.fake_quant import FAKE_QUANT_KINDS, read_fake_quant
from quantscope.quant.base import text
from quantscope.quant.numerics.encoding import Encoding, stored_encoding
from quantscope.quant.numerics.fake_quant import BITS, fake_quant_encoding
from quantscope.quant.numerics.ranges import Range
from quantscope.quant.operators.table import Scale, facts_of
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Model, Operator, Tensor

# These only move, pick or clip values, so their output's range serves for the data that they read.
_EVERY_INPUT = None
_BACKWARD: dict[str, tuple[int, ...] | None] = {
    **dict.fromkeys(("CONCATENATION", "Concat", "ConcatV2"), _EVERY_INPUT),
    **dict.fromkeys(
        ("DEQUANTIZE", "GATHER", "RESHAPE", "TRANSPOSE", "TILE", "RELU", "RELU6", "RELU_N1_TO_1"), (0,)
    ),
    **dict.fromkeys(
        ("Dequantize", "Gather", "GatherV2", "Reshape", "Transpose", "Tile", "Relu", "Relu6"), (0,)
    ),
    **dict.fromkeys(("SELECT", "Select"), (1, 2)),
    "Identity": (0,),
}


@dataclass(frozen=True)
class QatNode:
    """A FAKE_QUANT, a GraphDef's FakeQuant node, or a QUANTIZE or DEQUANTIZE: all put values on a grid."""

    operator: Operator
    bits: int
    grid: Encoding

    @property
    def width(self) -> int:
        return 8 if self.bits <= 8 else 16

    @property
    def range(self) -> Range:
        low, high = self.grid.limits
        return float(low.min()), float(high.max())

    @property
    def label(self) -> str:
        return text.operator(self.operator)


@dataclass(frozen=True)
class Mark:
    width: int
    range: Range | None
    source: QatNode
    is_upstream: bool = False  # its values reach the annotation, rather than come from it
    is_shared: bool = False  # something else reads them too, and does not expect them clipped

    @property
    def text(self) -> str:
        if self.range is None:
            return f"{self.width}-bit, following {self.source.label}"
        low, high = map(text.number, self.range)
        way = "propagated back from" if self.is_upstream else "from"
        return f"{self.width}-bit, range {low} to {high}, {way} {self.source.label}"


@dataclass
class Qat:
    operators: dict[Operator, QatNode] = field(default_factory=dict)
    marks: dict[Tensor, Mark] = field(default_factory=dict)
    messages: list[str] = field(default_factory=list)


def propagate_qat(model: Model) -> Qat:
    """Each tensor is settled once, from work lists: no recursion, and no loop that might not end."""
    found = Qat()
    for operator in model.operators():
        if annotation := _read(operator, found.messages):
            found.operators[operator] = annotation
            found.marks[operator.outputs[0]] = Mark(annotation.width, annotation.range, annotation)
    # Wide before narrow: where two meet, the one that loses nothing has the tensor.
    widest_first = sorted(found.operators.values(), key=lambda annotation: -annotation.width)
    for annotation in widest_first:
        if annotation.operator.kind != "DEQUANTIZE":
            _mark_backward(found, annotation)
    for annotation in widest_first:
        if not stored_constant(annotation.operator.outputs[0]):  # a weight's width is not its layer's
            _mark_forward(found, annotation)
    return found


def needs_own_range(tensor: Tensor) -> bool:
    """Whether it is an input or the result of arithmetic, so that no other range can stand in."""
    producer = tensor.producer
    if producer is None:
        return not tensor.is_variable
    integer = facts_of(producer).integer
    return integer.scale is Scale.CALIBRATED if integer else producer.kind not in _BACKWARD


def _read(operator: Operator, messages: list[str]) -> QatNode | None:
    source = operator.input(0)
    if source is None or len(operator.outputs) != 1:
        return None
    if operator.kind in ("QUANTIZE", "DEQUANTIZE"):
        real, coded = (source, operator.outputs[0])[:: 1 if operator.kind == "QUANTIZE" else -1]
        grid = stored_encoding(coded)
        is_sound = grid.is_quantized and grid.dtype.bits in BITS and bool(np.all(grid.scale > 0))
        return QatNode(operator, grid.dtype.bits, grid) if real.dtype is DType.FLOAT32 and is_sound else None
    if operator.kind == "FAKE_QUANT":
        fields = tuple(operator.option(name, 0) for name in ("min", "max", "num_bits", "narrow_range"))
    elif operator.kind in FAKE_QUANT_KINDS:
        fields = read_fake_quant(operator) or ()
    else:
        return None
    if fields and (encoding := fake_quant_encoding(*fields)):
        return QatNode(operator, fields[2], encoding)
    if fields and fields[2] not in BITS:
        why = f"it has {fields[2]} bits, and only 2 to 16 fit an integer type"
    else:
        why = "its range is empty or not constant"
    messages.append(f"{text.operator(operator)} is ignored: {why}.")
    return None


def _mark_backward(found: Qat, annotation: QatNode) -> None:
    waiting = [(annotation.operator.inputs[0], False)]
    seen = set()
    while waiting:
        tensor, is_shared = waiting.pop()
        if tensor is None or tensor in seen or not (tensor.dtype is DType.FLOAT32 or tensor.is_quantized):
            continue
        seen.add(tensor)
        readers = tensor.consumers
        is_shared |= tensor in tensor.subgraph.outputs or (
            len(readers) > 1 and not all(reader in found.operators for reader in readers)
        )
        mark = Mark(annotation.width, annotation.range, annotation, True, is_shared)
        if earlier := found.marks.get(tensor):
            mark = _resolve(found, tensor, earlier, mark)
        if mark == earlier:
            continue
        found.marks[tensor] = mark
        producer = tensor.producer
        if producer and producer.kind in _BACKWARD:
            slots = _BACKWARD[producer.kind] or range(len(producer.inputs))
            waiting += [(producer.input(slot), is_shared) for slot in slots]


def _resolve(found: Qat, tensor: Tensor, earlier: Mark, later: Mark) -> Mark:
    """One mark for a tensor that two annotations claim."""
    assert earlier.range is not None
    assert later.range is not None
    if earlier.source.operator.kind == "DEQUANTIZE" and not earlier.is_upstream:
        # Already quantized: it keeps its real range, and its parameters are derived anew for the new type.
        return (
            Mark(later.width, earlier.range, later.source, True) if later.width > earlier.width else earlier
        )
    if earlier.width != later.width:
        found.messages.append(
            f'"{text.elided(tensor.label)}" is {earlier.width}-bit for {earlier.source.label} and '
            f"{later.width}-bit for {later.source.label}. It is {earlier.width}-bit, and is "
            "requantized for the other."
        )
    if not earlier.is_upstream:
        return earlier
    covering = (min(earlier.range[0], later.range[0]), max(earlier.range[1], later.range[1]))
    return Mark(earlier.width, covering, earlier.source, True, earlier.is_shared or later.is_shared)


def _mark_forward(found: Qat, annotation: QatNode) -> None:
    waiting = [annotation.operator.outputs[0]]
    while waiting:
        for reader in waiting.pop().consumers:
            for tensor in () if reader in found.operators else reader.outputs:
                if tensor.dtype is DType.FLOAT32 and tensor not in found.marks:
                    found.marks[tensor] = Mark(annotation.width, None, annotation)
                    waiting.append(tensor)
