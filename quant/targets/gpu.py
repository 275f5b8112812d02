"""LiteRT's GPU accelerator. It computes in float16, whatever the file stores. LiteRT runs what it leaves."""

import math
from dataclasses import replace

from quantscope.quant.analysis.cost import stored_constant
from quantscope.quant.operators.table import COMPARISONS, is_grouped
from quantscope.quant.operators.use import Use
from quantscope.quant.targets import common, forms, malformed
from quantscope.quant.targets.accelerator import Accelerator
from quantscope.quant.targets.constraints import ANY, doubts, lacks, miscomputes, refuses, shuns
from quantscope.quant.targets.forms import all_of, beyond, computed, has_option, int4, takes, typed
from quantscope.quant.targets.litert import LITERT, ODD_PACKED_ROWS
from quantscope.schema.dtypes import DType
from quantscope.schema.model import COMPOSITE

_KINDS_BY_TYPES = {
    "bool": "REDUCE_ALL REDUCE_ANY",
    "bool i8 i16 i32": "BITWISE_XOR LOGICAL_AND LOGICAL_NOT LOGICAL_OR",
    "": "DEQUANTIZE ONE_HOT STABLEHLO_COMPOSITE",
    "f32 f16 i8 u8 i32 bool": "ARG_MAX",
    "f32 f16": "ATAN2 CEIL COS CUMSUM FLOOR POW ROUND SIN SQUARE",
    "f32 f16 i8 u8 i4 i2": "EMBEDDING_LOOKUP",
    "f32 f16 i8": "BATCH_MATMUL LOG RSQRT SQRT",
    "f32 f16 i8 i16 i32": "ABS REDUCE_PROD SIGN",
    "f32 f16 i8 u8": "ADD_N AVERAGE_POOL_2D CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE ELU "
    "EXP FULLY_CONNECTED GELU HARD_SWISH LEAKY_RELU LOGISTIC MAX_POOL_2D MEAN MIRROR_PAD PRELU QUANTIZE RELU "
    "RELU6 RELU_N1_TO_1 RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR SOFTMAX SPACE_TO_DEPTH SPLIT SPLIT_V "
    "SQUARED_DIFFERENCE TANH TOPK_V2 TRANSPOSE_CONV UNPACK",
    "f32 f16 i8 u8 i16 i32": "ADD DIV FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM MUL NEG PACK REDUCE_MAX REDUCE_MIN "
    "RIGHT_SHIFT SUB SUM TILE",
    "f32 f16 i8 u8 i16 i32 u32 bool": f"{COMPARISONS} BITCAST CAST CONCATENATION DYNAMIC_UPDATE_SLICE GATHER "
    "PAD PADV2 RESHAPE REVERSE_V2 SELECT SELECT_V2 SLICE STRIDED_SLICE TRANSPOSE",
}
_KINDS_BY_LAST_VERSION = {
    1: "CUMSUM ONE_HOT PRELU RESHAPE SELECT SELECT_V2 TOPK_V2",
    2: f"{COMPARISONS} ATAN2 AVERAGE_POOL_2D COS DIV EXP FLOOR_MOD LEAKY_RELU LOG LOGISTIC MAX_POOL_2D "
    "NEG QUANTIZE RELU RELU6 RSQRT SIGN SIN SPACE_TO_DEPTH SQRT SQUARED_DIFFERENCE STRIDED_SLICE SUB TANH",
    3: "FLOOR_DIV GELU RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR TRANSPOSE_CONV",
    4: "MAXIMUM MINIMUM SOFTMAX",
    5: "ABS MIRROR_PAD PAD PADV2",
    6: "ADD CONCATENATION CONV_2D DEPTHWISE_CONV_2D",
    8: "MUL SLICE",
    9: "TRANSPOSE",
    14: "FULLY_CONNECTED",
}
_COMPOSITES = ("odml.group_norm", "odml.rms_norm", "odml.scaled_dot_product_attention")
_REDUCERS = "MEAN REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM"
_PADS, _DENSE = "MIRROR_PAD PAD PADV2", "FULLY_CONNECTED"
_BINARY = (
    f"{COMPARISONS} ATAN2 DIV FLOOR_DIV FLOOR_MOD LOGICAL_AND LOGICAL_OR MAXIMUM MINIMUM POW "
    "SQUARED_DIFFERENCE SUB"
)
_NOT_CONSTANT = "a shape, an axis or bounds that are not constant"
_VARYING = "a model in which a shape is only worked out at run time"
_SHAPING_INPUTS = {
    "FILL SPLIT TRANSPOSE_CONV UNIQUE WHERE": (0,),
    f"{_PADS} {_REDUCERS} ARG_MAX ARG_MIN BROADCAST_TO EXPAND_DIMS RESHAPE RESIZE_BILINEAR "
    "RESIZE_NEAREST_NEIGHBOR TILE TOPK_V2 TRANSPOSE": (1,),
    "BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND SPLIT_V STRIDED_SLICE": (1, 2, 3),
    "RANGE": (0, 1, 2),
}
_RAW_CODES = "int16 activations, whose codes it takes for plain integers"
_FINEST_STEP = 2.0**-19  # Below it, float16 holds a step only to within several percent.


def _is_constant(use: Use, slot: int) -> bool:
    """To the accelerator, an integer weight behind DEQUANTIZE is a computed value."""
    tensor = use.operator.input(slot)
    stored = tensor and stored_constant(tensor)
    return bool(stored and (stored is tensor or not stored.is_quantized))


def _known_late(*slots: int) -> forms.Test:
    """The interpreter works out beforehand what follows from shapes and constants, except for a PACK."""

    def test(use: Use) -> bool:
        sources = [tensor for tensor in map(use.operator.input, slots) if tensor]
        for tensor in sources:
            if not tensor.data and (not tensor.producer or tensor.producer.kind == "PACK"):
                return True
            if tensor.producer and tensor.producer.kind not in ("SHAPE", "RANK"):
                sources += [source for source in tensor.producer.inputs if source and source not in sources]
        return False

    return test


def _unpacks(use: Use) -> bool:
    source = use.operator.input(0)
    return bool(source and stored_constant(source)) and use.activation is not DType.FLOAT16


def _readers(use: Use) -> list[Use]:
    return [Use.of(reader) for tensor in use.operator.outputs for reader in tensor.consumers]


def _multiplies_depth(use: Use) -> bool:
    return use.kind == "DEPTHWISE_CONV_2D" and forms.shape(use)[-1:] != forms.result_shape(use)[-1:]


def _is_unfit_product(use: Use) -> bool:
    left, right = forms.shape(use), forms.shape(use, 1)
    if _is_constant(use, 0):
        return True
    return not _is_constant(use, 1) and (1, 1, *left[:-2])[-2:] != (1, 1, *right[:-2])[-2:]


def _has_unfit_slopes(use: Use) -> bool:
    data, slopes = forms.shape(use), forms.shape(use, 1)
    is_linear = math.prod(slopes[:-1]) == 1 and slopes[-1:] == data[-1:]
    return not _is_constant(use, 1) or not (is_linear or slopes[-3:] == data[1:] == data[-3:])


def _has_unfit_branches(use: Use) -> bool:
    branches = (forms.shape(use, slot) for slot in (1, 2))
    return any(shape not in ((), (1,), forms.result_shape(use)) for shape in branches)


def _is_unfit_slice(use: Use) -> bool:
    strides = forms.setting(use, 3)
    return len(strides) < len(forms.shape(use)) - 1 or any(stride < 0 for stride in strides)


def _misjudges_size(use: Use) -> bool:
    """It pads a transposed convolution as it would an ordinary one."""
    axes = (
        forms.shape(use, 2)[1:3],
        forms.shape(use, 1)[1:3],
        forms.pair(use, "stride_{}"),
        forms.result_shape(use)[1:3],
    )
    for size, window, stride, result in zip(*axes, strict=False):
        padding = max(window - 1 - (size - 1) % max(stride, 1), 0) if forms.is_padded(use) else 0
        if result != (size - 1) * stride + window - padding:
            return True
    return False


def _is_pointwise_in_integers(use: Use) -> bool:
    """It takes such a convolution for a dense layer."""
    return use.scales > 0 and forms.shape(use, 1)[1:3] == (1, 1)


def _reshapes_an_operand(use: Use) -> bool:
    ranks = {len(forms.shape(use, slot)) for slot in (0, 1)}
    return (
        len(ranks) > 1
        and not (_is_constant(use, 0) or _is_constant(use, 1))
        and any(e and e.is_quantized and e.dtype.bits == 8 for e in use.inputs)
    )


def _broadcasts_a_scalar(use: Use) -> bool:
    return forms.broadcasts(use) and any(not forms.shape(use, n) and not _is_constant(use, n) for n in (0, 1))


def _has_int16_codes(use: Use) -> bool:
    return any(e and e.dtype is DType.INT16 and e.is_quantized for e in (*use.inputs, *use.outputs))


def _int16_constants(use: Use) -> list[int]:
    """Their sizes."""
    pairs = zip(use.operator.inputs, use.inputs, strict=False)
    return [t.size for t, e in pairs if t and t.data and e and e.is_quantized and e.dtype is DType.INT16]


def _rescales_noticeably(use: Use) -> bool:
    scales = [float(e.scale[0]) for e in (*use.inputs[:1], *use.outputs) if e and e.is_quantized]
    return max(scales, default=0) > 1.01 * min(scales, default=0)


def _folds_rows(use: Use) -> bool:
    """Its output has other leading axes than its input, as the accelerator lays them out."""
    before, after = (
        (*shape[:1], *(1,) * (4 - len(shape)), *shape[1:-1])
        for shape in (forms.shape(use), forms.result_shape(use))
    )
    return before != after


def _has_too_fine_a_step(use: Use) -> bool:
    return any(e.is_quantized and e.scale[0] < _FINEST_STEP for e in use.outputs)


_FATAL = (
    *(
        refuses(kinds, _VARYING, _known_late(*slots), is_avoidable=False)
        for kinds, slots in _SHAPING_INPUTS.items()
    ),
    refuses(*common.GROUPED_WITH_ONE_SCALE),
    refuses(
        ANY,
        "variable tensors",
        lambda use: any(t and t.is_variable for t in use.operator.inputs),
        is_avoidable=False,
    ),
    refuses(
        "DEQUANTIZE",
        "an integer matrix behind DEQUANTIZE",
        all_of(_unpacks, lambda use: len(forms.shape(use)) in (2, 3) and forms.shape(use)[0] > 1),
    ),
    refuses(
        "DEQUANTIZE",
        "depthwise weights with a multiplier behind DEQUANTIZE",
        all_of(_unpacks, lambda use: any(map(_multiplies_depth, _readers(use)))),
    ),
    refuses(
        "CONV_2D",
        "a bias that is not constant",
        lambda use: use.input(2) and not _is_constant(use, 2) and _is_constant(use, 1),
    ),
    refuses(
        COMPOSITE,
        "odml.rms_norm, on which it crashed over WebGPU",
        lambda use: use.operator.composite_name == "odml.rms_norm",
        is_avoidable=False,
    ),
    refuses("TRANSPOSE", *common.NEGATIVE_AXES, is_avoidable=False),
)
_LEFT = (
    lacks(ANY, "more than four axes", beyond(4)),
    shuns("QUANTIZE DEQUANTIZE", "int16 activations", _has_int16_codes),
    shuns(f"{_BINARY} ADD MUL PADV2", "an int16 scalar", lambda use: 1 in _int16_constants(use)),
    # The CPU's kernels are prepared first, and refuse the next three.
    shuns("BATCH_MATMUL TRANSPOSE_CONV", "int4 weights here", int4()),
    shuns(*common.UNFIT_BLOCKS),
    lacks("CONCATENATION", "a fused activation here", has_option("fused_activation_function")),
    lacks(
        "CONV_2D",
        "a filter and a bias that are both computed",
        lambda use: use.input(2) and not (_is_constant(use, 1) or _is_constant(use, 2)),
    ),
    lacks(f"{_BINARY} ADD MUL", "a computed scalar beside a tensor", _broadcasts_a_scalar),
    shuns(
        "DEQUANTIZE", "an integer vector behind DEQUANTIZE", all_of(_unpacks, lambda use: forms.rank(use) < 2)
    ),
    shuns(f"{_DENSE} EMBEDDING_LOOKUP", "uint8 weights here", lambda use: use.weight_type is DType.UINT8),
    lacks("SPLIT", _NOT_CONSTANT, computed(0)),
    lacks(
        f"{_PADS} {_REDUCERS} ARG_MAX CUMSUM REVERSE_V2 SLICE SPLIT_V STRIDED_SLICE TILE TOPK_V2 TRANSPOSE "
        "RESHAPE RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR",
        _NOT_CONSTANT,
        computed(1, 2, 3),
    ),
    lacks(f"{_PADS} ARG_MAX GATHER SLICE", "indices that are not int32", typed(1, DType.INT16, DType.INT64)),
    lacks("ARG_MAX CAST", "an int64 result", lambda use: use.result is DType.INT64),
    lacks(
        "GATHER EMBEDDING_LOOKUP",
        "a float16 table",
        lambda use: any(
            t and (c := stored_constant(t)) and c.dtype is DType.FLOAT16 for t in use.operator.inputs
        ),
    ),
    lacks("GATHER", "indices that are not a vector", lambda use: len(forms.shape(use, 1)) != 1),
    lacks(
        "DYNAMIC_UPDATE_SLICE",
        "a start that is constant or int64",
        lambda use: _is_constant(use, 2) or typed(2, DType.INT64)(use),
    ),
    lacks(_DENSE, "a dense layer whose data is constant", lambda use: _is_constant(use, 0)),
    lacks(*common.STRAY_MULTIPLIER),
    lacks("BATCH_MATMUL", "a product that broadcasts, or whose left side is constant", _is_unfit_product),
    lacks(COMPOSITE, "this composite", lambda use: use.operator.composite_name not in _COMPOSITES),
    lacks("ADD_N", "a sum of more than two inputs", lambda use: len(use.inputs) != 2),
    lacks(
        _BINARY, "the same tensor on both sides", lambda use: use.operator.input(0) is use.operator.input(1)
    ),
    lacks("PRELU", "slopes other than a constant for each channel or value", _has_unfit_slopes),
    lacks("SELECT SELECT_V2", "branches that broadcast", _has_unfit_branches),
    lacks("SOFTMAX", "a beta other than 1", lambda use: use.operator.option("beta", 1) != 1),
    lacks(_PADS, "padding fewer than three axes", lambda use: len(forms.shape(use)) < 3),
    lacks("MIRROR_PAD", "symmetric padding", has_option("mode")),
    lacks("TRANSPOSE", "transposing a vector", lambda use: len(forms.shape(use)) < 2),
    lacks(
        "STRIDED_SLICE",
        "an ellipsis, an offset, or axes that come or go",
        has_option("ellipsis_mask", "new_axis_mask", "shrink_axis_mask", "offset"),
    ),
    lacks("STRIDED_SLICE", "a negative stride, or fewer bounds than axes", _is_unfit_slice),
)
_WRONG = (
    miscomputes(
        "CONV_2D",
        "a strided or grouped 1×1 convolution that reads integer weights",
        all_of(
            _is_pointwise_in_integers,
            lambda use: forms.pair(use, "stride_{}") != (1, 1) or is_grouped(use.operator),
        ),
    ),
    miscomputes(
        _DENSE,
        "integer weights in a dense layer that folds its input into rows",
        lambda use: use.scales and _folds_rows(use),
    ),
    doubts(
        "ADD CONCATENATION DIV GATHER MAXIMUM MINIMUM MUL SELECT SELECT_V2",
        "int16 constants",
        _int16_constants,
    ),
    doubts("ADD DIV MUL PAD REDUCE_PROD", _RAW_CODES, _has_int16_codes),
    doubts("ABS SUM", _RAW_CODES, all_of(_has_int16_codes, _rescales_noticeably)),
    miscomputes(
        "DEQUANTIZE",
        "a grouped convolution's weights behind DEQUANTIZE",
        all_of(_unpacks, lambda use: any(is_grouped(reader.operator) for reader in _readers(use))),
    ),
    miscomputes(f"{_BINARY} ADD MUL", "quantized operands of different ranks", _reshapes_an_operand),
    miscomputes(
        "EMBEDDING_LOOKUP ONE_HOT",
        "a quantized output here",
        lambda use: any(e.is_quantized for e in use.outputs),
    ),
    miscomputes(
        "DEQUANTIZE",
        "the values of ONE_HOT behind DEQUANTIZE",
        lambda use: any(reader.kind == "ONE_HOT" for reader in _readers(use)),
    ),
    ODD_PACKED_ROWS,
    miscomputes("PAD PADV2", "this type", takes(DType.INT32, DType.BOOL)),
    miscomputes("ARG_MAX GREATER GREATER_EQUAL LESS LESS_EQUAL", "this type", takes(DType.BOOL)),
    doubts(ANY, "steps that are too fine for float16", _has_too_fine_a_step),
)
# No encoding mends these.
_ALWAYS_WRONG = (
    miscomputes(
        _DENSE,
        "a dense layer that flattens its input, or reads a vector",
        lambda use: len(forms.shape(use)) < 2 or forms.shape(use)[-1:] != forms.shape(use, 1)[-1:],
    ),
    miscomputes("TRANSPOSE_CONV", "a fused activation here", forms.clamps),
    miscomputes("TRANSPOSE_CONV", "a transposed convolution of these sizes", _misjudges_size),
    miscomputes(
        "LEAKY_RELU", "a slope below 0 or above 1", lambda use: not 0 <= use.operator.option("alpha", 0) <= 1
    ),
    miscomputes("CUMSUM", "an exclusive or reversed sum", has_option("exclusive", "reverse")),
    miscomputes("SOFTMAX", "a softmax of one axis", lambda use: len(forms.shape(use)) == 1),
    miscomputes(_PADS, "padding the first axis", lambda use: any(forms.setting(use, 1)[:2])),
)
# Here the CPU always has XNNPACK, but only once its built-in kernels are prepared.
_HOST = replace(
    LITERT,
    constraints=(
        refuses("PAD", "more than five axes here", beyond(5)),
        *(row for row in LITERT.constraints if row is not common.SEVERAL_BATCH_AXES),
    ),
)
GPU = Accelerator(
    name="gpu",
    label="LiteRT GPU",
    kernels=forms.types_by_kind(_KINDS_BY_TYPES),
    release=None,
    custom_kernels=("Convolution2DTransposeBias", "MaxPoolingWithArgmax2D", "MaxUnpooling2D", "Resampler"),
    constraints=(*_FATAL, *_LEFT, *_WRONG, *(row._replace(is_avoidable=False) for row in _ALWAYS_WRONG)),
    malformed=malformed.BEFORE_DELEGATING,
    layout=LITERT.layout,
    keeps_scale=(),
    tuned_modes=("dynamic",),
    has_arena=False,
    processor="GPU",
    host=_HOST,
    last_versions={kind: last for last, kinds in _KINDS_BY_LAST_VERSION.items() for kind in kinds.split()},
    takes_one_part=True,
    fixes_shapes=False,
    has_float=True,
)
