"""TFLite Micro: what both its reference kernels and CMSIS-NN's compute correctly."""

from quantscope.quant.operators.use import Use
from quantscope.quant.targets import cmsis_nn, common, forms, layout, malformed
from quantscope.quant.targets.common import CONVS
from quantscope.quant.targets.constraints import ANY, doubts, miscomputes, refuses
from quantscope.quant.targets.forms import all_of, beyond, computed, has_option, int4, rescales, takes, typed
from quantscope.quant.targets.target import Target
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Model
from quantscope.schema.sources import read_elements

# The types of the values that flow in; "" is any type.
_KINDS_BY_TYPES = {
    "": "BROADCAST_ARGS BROADCAST_TO CALL_ONCE IF WHILE RESHAPE SHAPE SQUEEZE "
    "ASSIGN_VARIABLE READ_VARIABLE VAR_HANDLE",
    "bool": "LOGICAL_AND LOGICAL_NOT LOGICAL_OR REDUCE_ALL",
    "f32": "CEIL COS EXP FLOOR FLOOR_DIV FLOOR_MOD L2_POOL_2D LOG NEG ROUND SIN SQRT SQUARE",
    "f32 i8": "ADD_N ARG_MAX ARG_MIN BATCH_TO_SPACE_ND CUMSUM DEPTH_TO_SPACE ELU EMBEDDING_LOOKUP GATHER "
    "GATHER_ND HARD_SWISH L2_NORMALIZATION LOG_SOFTMAX MIRROR_PAD REDUCE_MAX REDUCE_MIN RESIZE_BILINEAR "
    "SPACE_TO_BATCH_ND SPACE_TO_DEPTH SVDF",
    "f32 i8 i16": "ABS AVERAGE_POOL_2D BATCH_MATMUL CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED LEAKY_RELU "
    "EXPAND_DIMS LOGISTIC MAX_POOL_2D MEAN PRELU RELU RELU6 RESIZE_NEAREST_NEIGHBOR RSQRT SELECT_V2 "
    "SOFTMAX SUM TANH TRANSPOSE TRANSPOSE_CONV UNIDIRECTIONAL_SEQUENCE_LSTM",
    "f32 i8 i32": "DIV FILL",
    "f32 i8 i16 i32": "ADD DYNAMIC_UPDATE_SLICE MUL PAD PADV2 SPLIT SPLIT_V SQUARED_DIFFERENCE SUB UNPACK",
    "f32 i8 i16 i32 bool": "SLICE STRIDED_SLICE",
    "f32 i8 i16 i32 i64": "MAXIMUM MINIMUM PACK",
    "f32 i8 i16 i32 i64 bool": "CONCATENATION",
    "f32 i8 i16 i32 i64 bool u8": "REVERSE_V2",
    "f32 i8 i16 i32 u32 bool": "CAST",
    "f32 i8 i16 i32 u8": "QUANTIZE",
    "f32 i8 i32 i64": "GREATER GREATER_EQUAL LESS LESS_EQUAL ZEROS_LIKE",
    "f32 i8 i32 i64 bool": "EQUAL NOT_EQUAL",
    "i8 i16 u8": "DEQUANTIZE",
}
TYPES = forms.types_by_kind(_KINDS_BY_TYPES)
_F32, _I8, _I16, _I32, _I64 = DType.FLOAT32, DType.INT8, DType.INT16, DType.INT32, DType.INT64
_CONVERSIONS: dict[DType | None, tuple[DType, ...]] = {
    _F32: (_I8, _I16),
    _I32: (_I8, _I16),
    _I16: (_I8, _I16, _I32),
    _I8: (_I8, _I16, _I32, DType.UINT8),
    DType.UINT8: (_I8,),
}
_ANY_RANK = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "SHAPE", "PACK", "UNPACK", "SPLIT", "SPLIT_V", "CUSTOM")
_SIGNAL = (
    "Delay Energy FftAutoScale FilterBank FilterBankLog FilterBankSpectralSubtraction FilterBankSquareRoot "
    "Framer Irfft OverlapAdd PCAN Rfft Stacker Window"
)
CUSTOM_METHODS = {
    "CIRCULAR_BUFFER": "CircularBuffer",
    "TFLM_DECODE": "Decode",
    "TFLite_Detection_PostProcess": "DetectionPostprocess",
    "ethos-u": "EthosU",
    **{f"Signal{name}": name for name in _SIGNAL.split()},
}


def _pads_batches(use: Use) -> bool:
    data, results = use.operator.input(0), use.operator.outputs
    return use.activation is DType.INT8 and data is not None and any(t.size > data.size for t in results)


def _has_stale_shape(use: Use) -> bool:
    data = use.operator.input(0)
    return data is not None and any(0 <= result.size != data.size for result in use.operator.outputs)


def _has_stale_plan(model: Model) -> bool:
    if not (plan := model.metadata_named("OfflineMemoryAllocation")):
        return False
    counts = read_elements(plan, DType.INT32, 2, 3).tolist() if plan.nbytes >= 12 else []
    return counts != [sum(len(subgraph.tensors) for subgraph in model.subgraphs)]


_ENCODINGS = (
    refuses(
        f"{CONVS} FULLY_CONNECTED TRANSPOSE_CONV BATCH_MATMUL SVDF",
        "hybrid kernels",
        lambda use: use.is_hybrid,
    ),
    refuses("FULLY_CONNECTED", "int2 weights", lambda use: use.weight_type is DType.INT2),
    refuses(f"{CONVS} FULLY_CONNECTED", "int4 weights with int16 input", int4(DType.INT16)),
    refuses(*common.PER_CHANNEL_INT4),
    refuses("DEQUANTIZE", "float16", takes(DType.FLOAT16)),
    refuses("DEQUANTIZE", "int4 behind DEQUANTIZE", takes(DType.INT4)),
    *common.REFERENCE_KERNELS,
    miscomputes(*common.PER_CHANNEL_PRODUCT),
    miscomputes("DEPTHWISE_CONV_2D TRANSPOSE_CONV", *common.INT32_BIAS),
    miscomputes(*common.PER_ROW_TABLE),
    miscomputes(
        "DEQUANTIZE",
        "per-channel weights behind DEQUANTIZE",
        lambda use: any(e and len(e.scale) > 1 for e in use.inputs),
    ),
    refuses("UNIDIRECTIONAL_SEQUENCE_LSTM", *common.ELABORATE_LSTM),
    refuses(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        "an LSTM without all 24 input slots",
        lambda use: len(use.inputs) != 24,
    ),
    miscomputes("UNIDIRECTIONAL_SEQUENCE_LSTM", "a hybrid LSTM", lambda use: use.is_hybrid),
    miscomputes("GREATER", "its int16 form", takes(_I16)),
    miscomputes("RELU6", "an output scale that differs from the input's", rescales),
    miscomputes("SPACE_TO_BATCH_ND", "int8 padding here", _pads_batches),
    refuses(
        "QUANTIZE",
        "a conversion between these types",
        lambda use: use.activation in _CONVERSIONS and use.result not in _CONVERSIONS[use.activation],
    ),
    refuses(
        "CAST", "a cast to this type", lambda use: use.result not in (_F32, _I8, _I16, _I32, DType.UINT32)
    ),
)
_COUNTS_AND_RANKS = (
    refuses("CONCATENATION", "more than ten inputs", lambda use: len(use.inputs) > 10),
    refuses("STRIDED_SLICE L2_NORMALIZATION", "more than four axes here", beyond(4)),
    refuses("PRELU", "more than four axes in float", all_of(takes(_F32), beyond(4))),
    refuses("BROADCAST_TO PAD SLICE TRANSPOSE", "more than five axes here", beyond(5)),
    refuses(ANY, "more than six axes", lambda use: use.kind not in _ANY_RANK and forms.rank(use) > 6),
    refuses("GATHER_ND", "more than five coordinates", lambda use: forms.shape(use, 1)[-1:] > (5,)),
)
_NOT_CONSTANT = "a shape, an axis or bounds that are not constant"
_INDICES = (
    refuses("ARG_MAX ARG_MIN SHAPE", "int64 indices", lambda use: use.result is _I64),
    refuses(
        "ARG_MAX ARG_MIN EXPAND_DIMS GATHER GATHER_ND PAD PADV2",
        "indices that are not int32",
        typed(1, _I16, _I64),
    ),
    refuses("FILL SPLIT", _NOT_CONSTANT, computed(0)),
    refuses(
        "BROADCAST_TO EXPAND_DIMS PAD PADV2 RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR TRANSPOSE",
        _NOT_CONSTANT,
        computed(1),
    ),
    refuses("SPLIT_V", _NOT_CONSTANT, computed(2)),
    refuses("STRIDED_SLICE", _NOT_CONSTANT, computed(1, 2, 3)),
    refuses("RESHAPE", "shapes that are only worked out at run time", _has_stale_shape),
    refuses("TRANSPOSE", *common.NEGATIVE_AXES),
)
_OPTIONS = (
    refuses(
        "STRIDED_SLICE",
        "an ellipsis, a new axis or ends that count from the start",
        has_option("ellipsis_mask", "new_axis_mask", "offset"),
    ),
    refuses(
        "STRIDED_SLICE", "fewer bounds than axes", lambda use: forms.shape(use, 1) < (len(forms.shape(use)),)
    ),
    doubts(*common.STRAY_MULTIPLIER),
    refuses("SVDF", "an SVDF without a bias", lambda use: not use.input(3)),
)
MICRO = Target(
    name="micro",
    label="TFLite Micro",
    kernels=TYPES,
    release=None,
    custom_kernels=CUSTOM_METHODS,
    constraints=(*_ENCODINGS, *_COUNTS_AND_RANKS, *_INDICES, *_OPTIONS, *cmsis_nn.CONSTRAINTS),
    malformed=(
        *malformed.REFERENCE_KERNELS,
        refuses(*malformed.EXTERNAL_BUFFER),
        refuses(
            "DEPTHWISE_CONV_2D",
            "a float convolution without a bias, with CMSIS-NN",
            all_of(takes(_F32), lambda use: not use.input(2)),
        ),
        miscomputes(ANY, "sparse weights", lambda use: any(t and t.sparsity for t in use.operator.inputs)),
        miscomputes(*malformed.SHORT_BUFFER),
    ),
    layout=(
        refuses(ANY, "an offline memory plan for another number of tensors", _has_stale_plan),
        miscomputes(*layout.OFFSET_BUFFERS),
    ),
    keeps_scale=("RELU6",),
    tuned_modes=("int8",),
    has_arena=True,
)
