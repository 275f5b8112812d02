"""Constraints of the kernels that all of today's runtimes descend from. Each runtime names those it has."""

import numpy as np

from quantscope.quant.operators.table import COMPARISONS, facts_of, is_grouped
from quantscope.quant.operators.use import Use
from quantscope.quant.targets.constraints import doubts, miscomputes, refuses
from quantscope.quant.targets.forms import TANH, beyond, has_option, int4, result_shape, setting, shape
from quantscope.schema.dtypes import DType
from quantscope.schema.sources import read_elements

# The kernels compare in steps of 1/256, and cannot multiply by 1 or more.
_COMPARABLE_SCALES = (1 / 512, 1)


def _has_wrong_axis(use: Use) -> bool:
    return use.weight is not None and use.weight.axis not in (None, facts_of(use.operator).axis)


def _is_unfit_for_blocks(use: Use) -> bool:
    weight, tensor = use.weight, use.operator.input(1)
    if not weight or not weight.block or not tensor:
        return False
    return not use.is_hybrid or weight.dtype not in (DType.INT4, DType.UINT4) or tensor.shape[:1] < (4,)


def _is_beyond_comparing(use: Use) -> bool:
    scales = [float(e.scale[0]) for e in use.inputs if e and e.is_quantized and e.dtype.bits == 8]
    return bool(scales) and not _COMPARABLE_SCALES[0] <= max(scales) < _COMPARABLE_SCALES[1]


def _scatters_badly(use: Use) -> bool:
    """The kernel adds codes onto code 0, and lets them wrap around."""
    indices, updates = use.operator.input(0), use.input(1)
    if not updates or not updates.is_quantized:
        return False
    if updates.zero_point.any() or not indices or not indices.data or not indices.stored_size:
        return True
    places = read_elements(indices.data, indices.dtype, 0, indices.stored_size)
    places = places.reshape(-1, *indices.shape[-1:])
    return len(np.unique(places, axis=0)) < len(places)


def _has_int32_bias(use: Use) -> bool:
    bias = use.input(facts_of(use.operator).bias or 0)
    return use.activation is DType.INT16 and bias is not None and bias.dtype is DType.INT32


def _has_several_batch_axes(use: Use) -> bool:
    """Only the built-in kernel gets these wrong, but any user may run without XNNPACK."""
    shapes = (tensor.shape_signature or tensor.shape for tensor in use.operator.inputs if tensor)
    return use.is_hybrid and any(sum(n != 1 for n in shape[:-2]) > 1 for shape in shapes)


def _sums_too_many(use: Use) -> bool:
    operator, data = use.operator, use.operator.input(0)
    if use.activation is not DType.INT16 or data is None or not operator.outputs:
        return False
    if operator.kind == "AVERAGE_POOL_2D":
        return bool(operator.option("filter_width", 1) * operator.option("filter_height", 1) > 2**16)
    return data.size > 2**16 * operator.outputs[0].size


def _has_stray_multiplier(use: Use) -> bool:
    multiplier = use.operator.option("depth_multiplier", 0)
    return [n * multiplier for n in shape(use)[-1:]] != list(result_shape(use)[-1:])


STOCK_CUSTOM_KERNELS = ("AudioSpectrogram", "Mfcc", "NumericVerify", "TFLite_Detection_PostProcess")
CONVS = "CONV_2D DEPTHWISE_CONV_2D"
_RECURRENT = (
    "RNN UNIDIRECTIONAL_SEQUENCE_RNN BIDIRECTIONAL_SEQUENCE_RNN "
    "LSTM UNIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_LSTM SVDF"
)
SEVERAL_BATCH_AXES = miscomputes(
    "BATCH_MATMUL", "a hybrid matrix product over several batch axes", _has_several_batch_axes
)
UNFIT_BLOCKS = ("FULLY_CONNECTED", "blockwise weights of this kind", _is_unfit_for_blocks)
REFERENCE_KERNELS = (
    refuses(f"TRANSPOSE_CONV BATCH_MATMUL {_RECURRENT}", "int4 weights here", int4()),
    refuses("DEPTHWISE_CONV_2D", "int4 weights with float input", int4(DType.FLOAT32)),
    doubts(
        f"{CONVS} TRANSPOSE_CONV BATCH_MATMUL", "int2 weights here", lambda use: use.weight_type is DType.INT2
    ),
    miscomputes(f"{CONVS} FULLY_CONNECTED TRANSPOSE_CONV", "scales along that axis", _has_wrong_axis),
    miscomputes(f"{_RECURRENT} GATHER", "per-channel weights here", lambda use: use.scales > 1),
    miscomputes(
        "DEPTHWISE_CONV_2D",
        "a hybrid depthwise convolution with one scale",
        lambda use: use.is_hybrid and use.scales == 1 and result_shape(use)[-1:] != (1,),
    ),
    refuses(*UNFIT_BLOCKS),
    SEVERAL_BATCH_AXES,
    miscomputes("MEAN SUM AVERAGE_POOL_2D", "int16 sums that overflow 32 bits", _sums_too_many),
    miscomputes("DEPTHWISE_CONV_2D", "int4 weights with int16 input", int4(DType.INT16)),
    doubts(
        "FULLY_CONNECTED",
        "int8 input with int16 output",
        lambda use: use.activation is DType.INT8 and use.result is DType.INT16,
    ),
    miscomputes(
        "GATHER",
        "a lookup from integers straight to float",
        lambda use: use.is_hybrid and use.result is DType.FLOAT32,
    ),
    refuses(
        "DEQUANTIZE",
        "blockwise weights behind DEQUANTIZE",
        lambda use: any(e and e.block for e in use.inputs),
    ),
    refuses(
        "QUANTIZE",
        "a conversion between uint8 and int16",
        lambda use: {use.activation, use.result} == {DType.UINT8, DType.INT16},
    ),
    refuses("CONCATENATION", "a fused activation here", has_option("fused_activation_function")),
    miscomputes(
        f"{CONVS} TRANSPOSE_CONV FULLY_CONNECTED ADD SUB MUL DIV AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D",
        "a fused TANH or SIGN_BIT, which the kernel ignores",
        lambda use: use.operator.option("fused_activation_function", 0) >= TANH,
    ),
    refuses("PADV2", "more than five axes here", beyond(5)),
    refuses("FAKE_QUANT", "a narrow range", lambda use: use.operator.option("narrow_range")),
    miscomputes(
        "MATRIX_DIAG HASHTABLE_LOOKUP",
        "a zero point here",
        lambda use: any(e.has_zero_point for e in use.outputs),
    ),
    doubts(COMPARISONS, "8-bit comparisons at such a scale", _is_beyond_comparing),
    miscomputes(
        "SCATTER_ND", "an integer scatter with a zero point, or with indices that may repeat", _scatters_badly
    ),
)
# Forms that several runtimes mind, each in its own way: kinds, words and test.
GROUPED_WITH_ONE_SCALE = (
    "CONV_2D",
    "a hybrid grouped convolution with one scale",
    # The kernel takes equal scales for a single one.
    lambda use: use.is_hybrid and is_grouped(use.operator) and use.weight and len(set(use.weight.scale)) == 1,
)
HYBRID_ZERO_POINT = (
    "FULLY_CONNECTED",
    "hybrid weights with a zero point",
    lambda use: use.is_hybrid and use.weight_type is DType.INT8 and use.weight and use.weight.has_zero_point,
)
PER_CHANNEL_PRODUCT = ("BATCH_MATMUL", "per-channel matrix products", lambda use: use.scales > 1)
PER_CHANNEL_INT4 = (
    "FULLY_CONNECTED",
    "per-channel int4 dense weights",
    lambda use: use.weight_type is DType.INT4 and use.scales > 1,
)
PER_ROW_TABLE = ("EMBEDDING_LOOKUP", "a table with a scale for each row", lambda use: use.scales > 1)
INT32_BIAS = ("an int32 bias with int16 input", _has_int32_bias)
STRAY_MULTIPLIER = (
    "DEPTHWISE_CONV_2D",
    "a depth multiplier that does not fit the shapes",
    _has_stray_multiplier,
)
NEGATIVE_AXES = ("axes counted from the end", lambda use: any(axis < 0 for axis in setting(use, 1)))
ELABORATE_LSTM = (
    "an LSTM with peepholes, a projection, layer normalization or no input gate",
    lambda use: not use.input(1) or any(map(use.input, (9, 10, 11, 16, 17, 20, 21, 22, 23))),
)
