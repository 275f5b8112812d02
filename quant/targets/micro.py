"""TFLite Micro with its reference kernels."""

from quantscope.quant.operators.use import Use
from quantscope.quant.targets import common, layout, malformed
from quantscope.quant.targets.common import CONVS, int4, result_shape, takes
from quantscope.quant.targets.constraints import ANY, miscomputes, refuses
from quantscope.quant.targets.target import Target
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Model
from quantscope.schema.sources import read_elements

_BY_SHORT_LABEL = {dtype.short_label: dtype for dtype in DType}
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
    "f32 i8 i16 i32": "ADD MUL PAD PADV2 SPLIT SPLIT_V SQUARED_DIFFERENCE SUB UNPACK",
    "f32 i8 i16 i32 bool": "SLICE STRIDED_SLICE",
    "f32 i8 i16 i32 i64": "DYNAMIC_UPDATE_SLICE MAXIMUM MINIMUM PACK",
    "f32 i8 i16 i32 i64 bool": "CONCATENATION",
    "f32 i8 i16 i32 i64 bool u8": "REVERSE_V2",
    "f32 i8 i16 i32 u32 bool": "CAST",
    "f32 i8 i16 i32 u8": "QUANTIZE",
    "f32 i8 i32 i64": "GREATER GREATER_EQUAL LESS LESS_EQUAL ZEROS_LIKE",
    "f32 i8 i32 i64 bool": "EQUAL NOT_EQUAL",
    "i8 i16 u8": "DEQUANTIZE",
}
TYPES = {
    kind: frozenset(_BY_SHORT_LABEL[label] for label in labels.split())
    for labels, kinds in _KINDS_BY_TYPES.items()
    for kind in kinds.split()
}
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


_CONSTRAINTS = (
    refuses(
        f"{CONVS} FULLY_CONNECTED TRANSPOSE_CONV BATCH_MATMUL SVDF",
        "hybrid kernels",
        lambda use: use.is_hybrid,
    ),
    miscomputes("UNIDIRECTIONAL_SEQUENCE_LSTM", "a hybrid LSTM", lambda use: use.is_hybrid),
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
    refuses("ARG_MAX ARG_MIN", "int64 indices", lambda use: use.result is DType.INT64),
    refuses(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        "an LSTM with peepholes, a projection, layer normalization or no input gate",
        lambda use: not use.input(1) or any(map(use.input, (9, 10, 11, 16, 17, 20, 21, 22, 23))),
    ),
    refuses("BROADCAST_TO", "more than five axes", lambda use: len(result_shape(use)) > 5),
    refuses("RESHAPE", "shapes that are only worked out at run time", _has_stale_shape),
    miscomputes("RELU6", "an output scale that differs from the input's", common.rescales),
    miscomputes("SPACE_TO_BATCH_ND", "int8 padding here", _pads_batches),
)
MICRO = Target(
    name="micro",
    label="TFLite Micro",
    kernels=TYPES,
    release=None,
    custom_kernels=CUSTOM_METHODS,
    constraints=_CONSTRAINTS,
    malformed=(
        *malformed.REFERENCE_KERNELS,
        refuses(*malformed.EXTERNAL_BUFFER),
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
