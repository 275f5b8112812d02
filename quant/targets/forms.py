"""The words in which constraints describe an operator's form: its types, ranks and settings."""

import math
from collections.abc import Callable, Iterator, Mapping
from itertools import zip_longest

from quantscope.quant.analysis.cost import stored_constant
from quantscope.quant.operators.use import Use
from quantscope.quant.targets.constraints import Constraint, refuses
from quantscope.schema.dtypes import DType
from quantscope.schema.sources import read_elements

Test = Callable[[Use], object]
SAME_PADDING = 0
TANH = 4
_CLAMPS = {1: (0, math.inf), 2: (-1, 1), 3: (0, 6)}  # RELU, RELU_N1_TO_1 and RELU6
_BY_SHORT_LABEL = {dtype.short_label: dtype for dtype in DType}
_LONGEST_SETTING = 64


def types_by_kind(kinds_by_types: Mapping[str, str]) -> dict[str, frozenset[DType]]:
    """Turns a table such as `{"f32 i8": "ADD MUL"}` around."""
    return {
        kind: frozenset(_BY_SHORT_LABEL[label] for label in labels.split())
        for labels, kinds in kinds_by_types.items()
        for kind in kinds.split()
    }


def missing_types(kinds_by_types: Mapping[str, str], mended: tuple[int, ...] = (99,)) -> Iterator[Constraint]:
    for labels, kinds in kinds_by_types.items():
        for dtype in map(_BY_SHORT_LABEL.__getitem__, labels.split()):
            yield refuses(kinds, f"its {dtype.label} form", takes(dtype), mended=mended)


def all_of(*tests: Test) -> Test:
    return lambda use: all(test(use) for test in tests)


def takes(*dtypes: DType) -> Test:
    return lambda use: use.activation in dtypes


def int4(activation: DType | None = None) -> Test:
    return lambda use: use.weight_type is DType.INT4 and activation in (None, use.activation)


def shape(use: Use, slot: int = 0) -> tuple[int, ...]:
    return tensor.shape if (tensor := use.operator.input(slot)) else ()


def result_shape(use: Use) -> tuple[int, ...]:
    return use.operator.outputs[0].shape if use.operator.outputs else ()


def rank(use: Use) -> int:
    """The largest among its inputs and outputs."""
    return max((len(t.shape) for t in (*use.operator.inputs, *use.operator.outputs) if t), default=0)


def beyond(axes: int) -> Test:
    return lambda use: rank(use) > axes


def broadcasts(use: Use) -> bool:
    return len({tensor.shape for tensor in use.operator.inputs if tensor}) > 1


def broadcasts_freely(use: Use) -> bool:
    """In a way that the fast kernels cannot fold: they allow each input one run of axes to repeat along."""
    pairs = [p for p in zip_longest(shape(use)[::-1], shape(use, 1)[::-1], fillvalue=1) if p != (1, 1)]
    sides = [0 if left == right else 1 if left == 1 else 2 for left, right in pairs]
    runs = [side for side, before in zip(sides, [0, *sides], strict=False) if side and side != before]
    return len(runs) > len(set(runs))


def setting(use: Use, slot: int) -> list[int]:
    """The few integers of a constant input, such as axes or strides. Empty if it is anything else."""
    tensor = use.operator.input(slot)
    if not tensor or not tensor.data or tensor.dtype not in (DType.INT32, DType.INT64):
        return []
    count = min(tensor.stored_size, _LONGEST_SETTING)
    return [int(n) for n in read_elements(tensor.data, tensor.dtype, 0, count)] if count else []


def axes(use: Use) -> set[int]:
    """Those that input 1 names, counted from the first."""
    return {axis + len(shape(use)) * (axis < 0) for axis in setting(use, 1)}


def computed(*slots: int) -> Test:
    """One of these inputs is known only at run time."""
    return lambda use: any(t and not stored_constant(t) for t in map(use.operator.input, slots))


def typed(slot: int, *dtypes: DType) -> Test:
    return lambda use: (encoding := use.input(slot)) and encoding.dtype in dtypes


def has_option(*names: str) -> Test:
    return lambda use: any(map(use.operator.option, names))


def pair(use: Use, option: str) -> tuple[int, int]:
    """An option for the height and for the width, such as `stride_{}`."""
    height, width = (use.operator.option(option.format(axis), 1) for axis in "hw")
    return height, width


def is_padded(use: Use) -> bool:
    return bool(use.operator.option("padding", SAME_PADDING) == SAME_PADDING)


def rescales(use: Use) -> bool:
    return list(use.inputs[:1]) != list(use.outputs)


def clamps(use: Use) -> bool:
    """Whether its fused activation does more than the range of an 8-bit output does anyway."""
    activation, result = (
        use.operator.option("fused_activation_function"),
        use.outputs[0] if use.outputs else None,
    )
    if activation not in _CLAMPS or not result or not result.is_quantized or result.dtype.bits != 8:
        return bool(activation)
    (low, high), (least, most), step = _CLAMPS[activation], result.limits, float(result.scale[0])
    return bool(least.min() < low - step or most.max() > high + step)
