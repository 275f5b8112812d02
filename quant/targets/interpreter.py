"""Constraints of the full interpreter, which LiteRT and the TFLite releases before it share."""

from quantscope.quant.targets import common
from quantscope.quant.targets.constraints import doubts, refuses
from quantscope.quant.targets.forms import missing_types, takes
from quantscope.schema.dtypes import DType

# The types that a kernel lacks, of those that converters write.
_MISSING_TYPES = {
    "bool": "ADD FLOOR_MOD GREATER GREATER_EQUAL LESS LESS_EQUAL MAXIMUM MEAN MINIMUM MUL NEG PACK "
    "REDUCE_MAX REDUCE_MIN SUB SUM TOPK_V2",
    "u8": "ELU",
    "i8 bool": "REVERSE_SEQUENCE",
    "i16": "NOT_EQUAL",
    "i64": "RESIZE_NEAREST_NEIGHBOR",
    "i16 bool": "DEPTH_TO_SPACE SPACE_TO_DEPTH",
    "i16 i64": "ARG_MAX ARG_MIN",
    "i64 bool": "DIV FLOOR_DIV",
    "u8 bool": "REDUCE_PROD",
    "i8 i16 bool": "CUMSUM ZEROS_LIKE",
    "u8 i64 bool": "ABS",
    "i32 i64 bool": "AVERAGE_POOL_2D GELU LEAKY_RELU LOGISTIC MAX_POOL_2D RELU RELU6 RESIZE_BILINEAR "
    "SOFTMAX TANH",
    "i8 i16 i64 bool": "ADD_N POW",
    "u8 i16 i64 bool": "SQUARED_DIFFERENCE",
    "u8 i32 i64 bool": "BATCH_MATMUL EXP LOG RSQRT SQRT",
    "i16 i32 i64 bool": "ELU HARD_SWISH L2_NORMALIZATION LOG_SOFTMAX RELU_0_TO_1 RELU_N1_TO_1",
    "i8 i16 i32 i64 bool": "ATAN2 CEIL COS FLOOR L2_POOL_2D ROUND SIN SQUARE",
}
CONSTRAINTS = (
    *common.REFERENCE_KERNELS,
    *missing_types(_MISSING_TYPES),
    doubts("MATRIX_DIAG MATRIX_SET_DIAG", "its bool form", takes(DType.BOOL)),
    refuses("DEPTHWISE_CONV_2D", *common.INT32_BIAS),
)
