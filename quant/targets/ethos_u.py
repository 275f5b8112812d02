"""Arm's Ethos-U55 and U65, as the Vela compiler serves them. TFLite Micro runs what Vela leaves."""

import math

import numpy as np

from quantscope.quant.operators.use import Use
from quantscope.quant.targets import common, forms, layout, malformed
from quantscope.quant.targets.accelerator import Accelerator
from quantscope.quant.targets.constraints import ANY, doubts, lacks, refuses, shuns
from quantscope.quant.targets.forms import all_of, computed, takes, typed
from quantscope.quant.targets.micro import MICRO
from quantscope.schema.dtypes import DType
from quantscope.schema.sources import read_elements

_KINDS_BY_TYPES = {
    "i8": "BATCH_MATMUL ELU",
    "i8 u8": "ARG_MAX GELU HARD_SWISH",
    "i8 i16": "LOG PRELU RSQRT UNIDIRECTIONAL_SEQUENCE_LSTM",
    "i8 u8 i16": "ABS AVERAGE_POOL_2D BATCH_TO_SPACE_ND CONCATENATION CONV_2D DEPTHWISE_CONV_2D EXP "
    "FULLY_CONNECTED LEAKY_RELU SPACE_TO_BATCH_ND "
    "LOGISTIC MAXIMUM MAX_POOL_2D MEAN MINIMUM PACK PAD PADV2 QUANTIZE REDUCE_MAX REDUCE_MIN RELU RELU6 "
    "RELU_0_TO_1 RELU_N1_TO_1 RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR SLICE SOFTMAX SPLIT SPLIT_V "
    "SQUARED_DIFFERENCE STRIDED_SLICE TANH TILE TRANSPOSE TRANSPOSE_CONV UNPACK",
    "i8 u8 i16 i32": "ADD EXPAND_DIMS MIRROR_PAD MUL NEG RESHAPE SQUEEZE SUB SUM",
}
_LSTM, _POOLS = "UNIDIRECTIONAL_SEQUENCE_LSTM", "AVERAGE_POOL_2D MAX_POOL_2D"
_BATCHING = "SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND"
_LONGEST_AXIS = 2**16
_LARGEST_WEIGHT_SUM = 127 * 2**16


def _has_a_boolean_port(use: Use) -> bool:
    ends = (tensor for tensor in (*use.operator.inputs, *use.operator.outputs) if tensor)
    flags = [tensor for tensor in ends if tensor.dtype is DType.BOOL and tensor.subgraph.index == 0]
    return any(tensor in (*tensor.subgraph.inputs, *tensor.subgraph.outputs) for tensor in flags)


def _has_no_fixed_shape(use: Use) -> bool:
    ends = (
        t
        for t in (use.operator.input(0), *use.operator.outputs)
        if t and not t.data and t.dtype is use.activation
    )
    is_fed_a_scalar = any(t and t.is_quantized and not t.shape and not t.data for t in use.operator.inputs)
    return is_fed_a_scalar or any(not t.shape or -1 in (t.shape_signature or ())[1:] for t in ends)


def _window(use: Use) -> tuple[int, ...]:
    if use.kind in _POOLS:
        return use.operator.option("filter_height", 1), use.operator.option("filter_width", 1)
    return forms.shape(use, 1)[1:3]


def _pads(use: Use) -> bool:
    sizes = forms.shape(use)[1:3], forms.result_shape(use)[1:3], _window(use), forms.pair(use, "stride_{}")
    return any(
        (count - 1) * stride + window > size for size, count, window, stride in zip(*sizes, strict=False)
    )


def _strides_far(use: Use) -> bool:
    return max(forms.pair(use, "stride_{}")) > 3


def _has_too_large_a_window(use: Use) -> bool:
    height, width = _window(use)
    if use.kind == "AVERAGE_POOL_2D" and _pads(use):
        return max(height, width) > 8
    return height > 256 or height * width > 256**2


def _is_unfit_mean(use: Use) -> bool:
    shape, axes = forms.shape(use), forms.axes(use)
    lengths = [length for axis, length in enumerate(shape) if axis in axes]
    reduces_depth = len(shape) - 1 in axes and len(shape) > 2 and 1 not in shape[-3:]
    most = {DType.INT16: 2**16, DType.UINT8: 2**23}.get(use.activation or DType.INT8, 2**24)
    return (
        math.prod(shape[:-3]) > 1
        or reduces_depth
        or max(lengths, default=0) > 4096
        or math.prod(lengths) > most
    )


def _is_unfit_resize(use: Use) -> bool:
    before, after = forms.shape(use)[1:3], forms.result_shape(use)[1:3]
    if before in ((1, 1), after):
        return False
    ends = 1 if use.operator.option("align_corners") else 0
    factors = {(b - ends) / max(a - ends, 1) for a, b in zip(before, after, strict=False) if (a, b) != (1, 1)}
    only_doubles = use.kind == "RESIZE_BILINEAR" and use.operator.option("half_pixel_centers")
    return len(factors) > 1 or not factors <= ({2} if only_doubles else {2, 4, 8})


def _is_unfit_transposed_convolution(use: Use) -> bool:
    data, window, strides = forms.shape(use, 2)[1:3], _window(use), forms.pair(use, "stride_{}")
    axes = list(zip(data, window, strides, forms.result_shape(use)[1:3], strict=False))
    is_flat = any(size == length == stride == 1 for size, length, stride, _ in axes)
    if strides not in ((1, 1), (2, 2)) and not (is_flat and max(strides) == 2):
        return True
    spill = not forms.is_padded(use)
    return any(
        result != size * stride + spill * max(length - stride, 0) for size, length, stride, result in axes
    )


def _is_unfit_slice(use: Use) -> bool:
    strides = forms.setting(use, 3)
    height = len(forms.shape(use)) - 3
    return any(n < 1 or (n > 1 and axis not in (height, height + 1)) for axis, n in enumerate(strides))


def _is_too_large_to_transpose(use: Use) -> bool:
    shape = forms.shape(use)
    if forms.setting(use, 1) == list(range(len(shape))):
        return False
    return math.prod(sorted(shape)[2:] if math.prod(shape[:-3]) > 1 else sorted(shape)[-1:]) > _LONGEST_AXIS


def _dilates(use: Use) -> bool:
    """Vela makes one dilated convolution of these three operators."""
    if use.kind == "SPACE_TO_BATCH_ND":
        layers = [reader for tensor in use.operator.outputs for reader in tensor.consumers]
    else:
        layers = [tensor.producer for tensor in use.operator.inputs[:1] if tensor and tensor.producer]
    if len(layers) != 1 or layers[0].kind not in common.CONVS.split() or not (data := layers[0].input(0)):
        return False
    around = [data.producer, *(reader for tensor in layers[0].outputs for reader in tensor.consumers)]
    return [operator and operator.kind for operator in around] == _BATCHING.split()


def _has_too_large_a_weight_sum(use: Use) -> bool:
    weight = use.operator.input(1)
    if (
        not weight
        or not weight.data
        or weight.dtype is not DType.INT8
        or not weight.shape
        or not weight.stored_size
    ):
        return False
    length = weight.size // weight.shape[0]
    starts = range(0, weight.size, length) if 128 * length > _LARGEST_WEIGHT_SUM else ()
    rows = (read_elements(weight.data, DType.INT8, start, start + length) for start in starts)
    return any(np.abs(row.astype(np.int32)).sum() > _LARGEST_WEIGHT_SUM for row in rows)


_NOT_CONSTANT = "a shape, an axis or bounds that are not constant"
_8_BITS = (DType.INT8, DType.UINT8)
# With any of these, Vela compiles nothing at all.
_FATAL = (
    refuses(
        ANY, "weights of fewer than 8 bits", lambda use: any(e and 0 < e.dtype.bits < 8 for e in use.inputs)
    ),
    refuses(ANY, "a model with a boolean input or output", _has_a_boolean_port),
    refuses(
        "ARG_MAX HARD_SWISH",
        "this operator unless it is in 8 bits",
        lambda use: use.activation not in _8_BITS,
    ),
    refuses(_LSTM, "an LSTM that is not all integer", takes(DType.FLOAT32)),
    refuses("PRELU", "its uint8 form", takes(DType.UINT8)),
    refuses(*common.STRAY_MULTIPLIER),
    refuses("SPLIT", _NOT_CONSTANT, computed(0)),
    refuses("MEAN PAD REDUCE_MAX REDUCE_MIN SPLIT_V SUM", _NOT_CONSTANT, computed(1, 2)),
    refuses("ARG_MAX REVERSE_V2 TILE", _NOT_CONSTANT, all_of(computed(1), takes(*_8_BITS, DType.INT16))),
)
_LEFT = (
    lacks("QUANTIZE", "a conversion from float", takes(DType.FLOAT32)),
    lacks(ANY, "float32", takes(DType.FLOAT32)),
    lacks(
        ANY,
        "8 or 16 bits without a scale",
        lambda use: any(e.dtype in (*_8_BITS, DType.INT16) and not e.is_quantized for e in use.outputs),
    ),
    lacks(ANY, "a scalar, or a shape that varies beyond its batch", _has_no_fixed_shape),
    lacks("MIRROR_PAD PADV2 SLICE STRIDED_SLICE TRANSPOSE", _NOT_CONSTANT, computed(1, 2, 3)),
    lacks(f"{common.CONVS} FULLY_CONNECTED", "a bias that is not constant", computed(2)),
    lacks("EXPAND_DIMS", "an int64 axis", typed(1, DType.INT64)),
    lacks("DEPTHWISE_CONV_2D", "a stride above 3", _strides_far),
    lacks(
        f"CONV_2D {_POOLS}",
        "a stride above 3 with padding or dilation",
        all_of(_strides_far, lambda use: _pads(use) or max(forms.pair(use, "dilation_{}_factor")) > 1),
    ),
    lacks(_POOLS, "so large a window", _has_too_large_a_window),
    lacks(
        "TRANSPOSE_CONV",
        "a transposed convolution unless it keeps or doubles the size",
        _is_unfit_transposed_convolution,
    ),
    lacks("CONV_2D FULLY_CONNECTED", "weights with so large a sum", _has_too_large_a_weight_sum),
    lacks("MEAN", "a mean with a batch, over a picture's channels, or of so many values", _is_unfit_mean),
    lacks(
        "ARG_MAX",
        "ARG_MAX unless it is over a last axis of at most 127",
        lambda use: forms.axes(use) != {len(forms.shape(use)) - 1} or forms.shape(use)[-1:] > (127,),
    ),
    lacks("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", "resizing by this factor", _is_unfit_resize),
    lacks("STRIDED_SLICE", "a stride that is negative, or over batches or channels", _is_unfit_slice),
    lacks("TRANSPOSE", "so large a transposition", _is_too_large_to_transpose),
    lacks("SOFTMAX", "so many rows", lambda use: math.prod(forms.shape(use)[-3:-1]) > _LONGEST_AXIS),
    lacks(_BATCHING, "moving space to batches, except around a convolution", lambda use: not _dilates(use)),
    lacks(_LSTM, *common.ELABORATE_LSTM),
    shuns(
        "FULLY_CONNECTED",
        "weights that are not constant, with int16 input",
        all_of(computed(1), takes(DType.INT16)),
    ),
    shuns("MAXIMUM MINIMUM", "inputs and outputs of different scales here", malformed.breaks_same_scale),
    shuns(*common.PER_CHANNEL_PRODUCT),
)
ETHOS_U = Accelerator(
    name="ethos-u",
    label="Ethos-U",
    kernels=forms.types_by_kind(_KINDS_BY_TYPES),
    release=None,
    custom_kernels=("ethos-u",),  # what Vela has already compiled
    constraints=(*_FATAL, *_LEFT),
    malformed=(refuses(*malformed.EXTERNAL_BUFFER), refuses(*malformed.SHORT_BUFFER)),
    layout=(doubts(*layout.OFFSET_BUFFERS),),
    keeps_scale=(),
    tuned_modes=("int8",),
    has_arena=False,  # Vela plans the memory, and its output needs other kernels
    processor="NPU",
    host=MICRO,
    last_versions={},
    takes_one_part=False,
    fixes_shapes=True,
    has_float=False,
)
