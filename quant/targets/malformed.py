"""Operators that break a kernel's rules. Our planners never make these, but other tools do."""

import math
from collections.abc import Iterator

from quantscope.quant.analysis.cost import stored_constant
from quantscope.quant.numerics.encoding import Encoding
from quantscope.quant.operators.division import overshifts
from quantscope.quant.operators.table import TABLE, Scale, facts_of
from quantscope.quant.operators.use import Use
from quantscope.quant.targets.constraints import ANY, doubts, miscomputes, refuses
from quantscope.schema.dtypes import DType

_CODED = (DType.INT4, DType.INT8, DType.UINT8, DType.INT16)
_SCALE_TOLERANCE = 1e-3  # less than a quarter of a step over the whole int8 range


def _kinds(*rules: Scale) -> str:
    return " ".join(kind for kind, facts in TABLE.items() if facts.integer and facts.integer.scale in rules)


def _matches(encoding: Encoding, scale: float, zero_point: int) -> bool:
    is_close = math.isclose(encoding.scale[0], scale, rel_tol=_SCALE_TOLERANCE)
    return is_close and encoding.zero_point[0] == zero_point


def breaks_same_scale(use: Use) -> bool:
    integer = facts_of(use.operator).integer
    if not integer or (use.kind == "CONCATENATION" and use.result is DType.UINT8):  # that kernel rescales
        return False
    ends = (*map(use.input, integer.slots(use.operator)), *use.outputs)
    coded = [encoding for encoding in ends if encoding and encoding.is_quantized and encoding.dtype in _CODED]
    return not all(_matches(e, coded[0].scale[0], coded[0].zero_point[0]) for e in coded[1:])


def _breaks_fixed_scale(use: Use) -> bool:
    integer = facts_of(use.operator).integer
    if not integer or use.activation is not use.result or not use.outputs or not use.outputs[0].is_quantized:
        return False
    fixed = {DType.INT8: integer.fixed, DType.INT16: (1 / 32768, 0)}.get(use.outputs[0].dtype)
    return fixed is not None and not _matches(use.outputs[0], *fixed)


def _lacks_parameters(use: Use) -> bool:
    weights = (use.operator.input(slot) for slot in facts_of(use.operator).weights)
    return any(tensor and tensor.dtype in _CODED and not tensor.is_quantized for tensor in weights)


def _has_unreachable_sum(use: Use) -> bool:
    if use.result is not DType.INT8:
        return False
    largest = max((float(e.scale[0]) for e in use.inputs if e and e.is_quantized), default=0)
    return not use.outputs[0].is_quantized or use.outputs[0].scale[0] <= largest / 2**19


def _ends(use: Use) -> tuple[Encoding, Encoding] | None:
    """Its first input and output, if both have a scale."""
    source, result = use.input(0), use.outputs[0] if use.outputs else None
    return (source, result) if source and result and source.is_quantized and result.is_quantized else None


def _narrows_too_much(use: Use) -> bool:
    return bool((ends := _ends(use)) and ends[1].scale[0] <= ends[0].scale[0] / 128)


def _is_no_mirror(use: Use) -> bool:
    return bool((ends := _ends(use)) and not _matches(ends[1], ends[0].scale[0], -ends[0].zero_point[0]))


def _has_stray_bias_scale(use: Use) -> bool:
    scales = [float(e.scale[0]) for e in (*use.inputs[:3], *use.outputs[:1]) if e and len(e.scale) == 1]
    return len(scales) == 4 and abs(scales[0] * scales[1] - scales[2]) > 0.02 * scales[3]


def _unpacks_an_output(use: Use) -> bool:
    operator = use.operator
    return any(t in t.subgraph.outputs and t.consumers for t in operator.outputs if stored_constant(t))


def _is_listed_early(use: Use) -> bool:
    made = (t.producer for t in use.operator.inputs if t and not t.is_variable and t not in t.subgraph.inputs)
    return any(maker and maker.index >= use.operator.index for maker in made)


def _spare_bytes(use: Use) -> Iterator[int]:
    for tensor in use.operator.inputs:
        if tensor and tensor.data and not tensor.sparsity and tensor.dtype.bits:
            yield tensor.data.nbytes - tensor.dtype.nbytes(tensor.size)


_LAYERS = "CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED TRANSPOSE_CONV"
SHORT_BUFFER = (ANY, "a buffer shorter than its tensor", lambda use: any(n < 0 for n in _spare_bytes(use)))
LONG_BUFFER = (ANY, "a buffer longer than its tensor", lambda use: any(_spare_bytes(use)))
EXTERNAL_BUFFER = (
    ANY,
    "weights in another file",
    lambda use: any(t and t.external_buffer for t in use.operator.inputs),
)
UINT8_ZERO_POINT = (
    "FULLY_CONNECTED",
    "uint8 weights with a zero point and float input",
    lambda use: (
        use.is_hybrid and use.weight and use.weight.dtype is DType.UINT8 and use.weight.has_zero_point
    ),
)
_SCALES = (
    refuses("CONCATENATION", "inputs whose scales differ from the output's", breaks_same_scale),
    refuses("SOFTMAX", "an output scale other than the one that it dictates", _breaks_fixed_scale),
)
_NO_BIAS = refuses(
    "CONV_2D DEPTHWISE_CONV_2D", "a convolution without a bias", lambda use: use.input(2) is None
)
_PARAMETERS = (
    doubts(
        _kinds(Scale.FIXED),
        "an output scale other than the one that the kernel dictates",
        _breaks_fixed_scale,
    ),
    doubts(_LAYERS, "integer weights without a scale", _lacks_parameters),
)
_MULTIPLIERS = (
    refuses("ADD", "an output scale that is missing or tiny", _has_unreachable_sum),
    refuses("FULLY_CONNECTED", "a bias whose scale does not fit its layer", _has_stray_bias_scale),
    refuses("HARD_SWISH", "an output scale that is so much finer than the input's", _narrows_too_much),
)
# What stops a file even if a delegate takes the operator, since the CPU's kernels are prepared first.
BEFORE_DELEGATING = (
    *_SCALES,
    _NO_BIAS._replace(kinds="CONV_2D"),
    *_PARAMETERS,
    *_MULTIPLIERS,
    refuses(*SHORT_BUFFER),
)
# What the full interpreter checks as it prepares a graph, and Micro's does not.
INTERPRETER = (
    *_SCALES,
    refuses(
        "ADD FULLY_CONNECTED DEQUANTIZE",
        "int16 with a zero point",
        lambda use: any(
            e and e.dtype is DType.INT16 and e.has_zero_point for e in (*use.inputs, *use.outputs)
        ),
    ),
    _NO_BIAS,
    doubts("DEQUANTIZE", "a dequantized weight that is also an output, under XNNPACK", _unpacks_an_output),
)
REFERENCE_KERNELS = (
    doubts(
        _kinds(Scale.OF_INPUT, Scale.SHARED),
        "inputs and outputs of different scales, since the kernel only copies codes",
        breaks_same_scale,
    ),
    *_PARAMETERS,
    *_MULTIPLIERS,
    miscomputes("DIV", "so fine a dividend beside its divisor and its output", overshifts),
    miscomputes("NEG", "an output that does not mirror the input, since it negates codes", _is_no_mirror),
    doubts(*UINT8_ZERO_POINT),
    miscomputes(ANY, "an operator that is listed before the one that makes its input", _is_listed_early),
)
