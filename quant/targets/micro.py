"""TFLite Micro's reference kernels: which operators exist, for which types, and how to register them."""

from quantscope.schema.dtypes import DType
from quantscope.schema.model import Model, Operator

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
_IRREGULAR_METHODS = {
    "BATCH_MATMUL": "BatchMatMul",
    "CUMSUM": "CumSum",
    "PADV2": "PadV2",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "UnidirectionalSequenceLSTM",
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


def resolver_method(operator: Operator) -> str | None:
    """The `MicroMutableOpResolver` method that registers its kernel; None if Micro has none."""
    if operator.kind == "CUSTOM":
        name = CUSTOM_METHODS.get(operator.custom_code)
    elif operator.kind in TYPES:
        name = _IRREGULAR_METHODS.get(operator.kind) or operator.kind.title().replace("_", "")
    else:
        name = None
    return name and f"Add{name}"


def resolver_lines(model: Model) -> list[str]:
    """C++ that registers just the kernels that the model needs."""
    kernels = {(operator.kind, operator.label): operator for operator in model.operators()}
    lines = []
    for operator in kernels.values():
        if method := resolver_method(operator):
            lines.append(f"resolver.{method}();")
        elif operator.kind == "CUSTOM":
            lines.append(f"resolver.AddCustom({c_string(operator.custom_code)}, /* your kernel */);")
        else:
            lines.append(f"// TFLite Micro has no {operator.kind}.")
    return [f"tflite::MicroMutableOpResolver<{len(lines)}> resolver;", *sorted(lines)]


def c_string(name: str) -> str:
    """A literal that can end neither itself nor a comment around it, and that holds no trigraph."""
    safe = (
        chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\?*' else f"\\{byte:03o}"
        for byte in name.encode(errors="surrogateescape")
    )
    return f'"{"".join(safe)}"'
