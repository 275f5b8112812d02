"""LiteRT, with and without XNNPACK."""

from quantscope.quant.analysis.cost import stored_constant
from quantscope.quant.operators.table import bias_of
from quantscope.quant.operators.use import Use
from quantscope.quant.targets import common, interpreter, layout, malformed
from quantscope.quant.targets.constraints import miscomputes, needs_xnnpack, refuses
from quantscope.quant.targets.forms import all_of, beyond, missing_types, takes
from quantscope.quant.targets.target import Target
from quantscope.schema.dtypes import DType


def _has_odd_packed_rows(use: Use) -> bool:
    table, weight = use.operator.input(1), use.weight
    if not table or not weight or not 0 < weight.dtype.bits < 8 or not table.shape or not table.shape[0]:
        return False
    return table.size // table.shape[0] * weight.dtype.bits % 8 != 0


def _has_packed_hybrid_bias(use: Use) -> bool:
    bias = bias_of(use.operator)
    stored = bias and stored_constant(bias)
    return use.is_hybrid and stored is not None and stored.dtype is DType.FLOAT16


def _has_shapeless_hybrid_input(use: Use) -> bool:
    source = use.operator.input(0)
    return use.is_hybrid and source is not None and not source.shape


ODD_PACKED_ROWS = miscomputes("EMBEDDING_LOOKUP", "packed rows that end inside a byte", _has_odd_packed_rows)
LITERT = Target(
    name="litert",
    label="LiteRT",
    kernels=None,
    release=None,
    custom_kernels=common.STOCK_CUSTOM_KERNELS,
    constraints=(
        *interpreter.CONSTRAINTS,
        *missing_types({"i16": "EQUAL", "i8 i16 i64 bool": "SIGN"}),
        refuses(*common.GROUPED_WITH_ONE_SCALE),
        refuses(*common.HYBRID_ZERO_POINT),
        ODD_PACKED_ROWS,
        refuses(
            "CONV_2D FULLY_CONNECTED",
            "a hybrid layer whose input has no stored shape, under XNNPACK",
            _has_shapeless_hybrid_input,
        ),
        refuses(
            "CONCATENATION SPLIT",
            "more than six axes here, under XNNPACK",
            all_of(beyond(6), takes(DType.FLOAT32, DType.INT8, DType.UINT8)),
        ),
        refuses("PAD", "more than six axes here", beyond(6)),
        needs_xnnpack("PAD", "padding six axes", beyond(5)),
    ),
    malformed=(
        refuses(*malformed.UINT8_ZERO_POINT),
        *malformed.INTERPRETER,
        *malformed.REFERENCE_KERNELS,
        refuses(
            "FULLY_CONNECTED",
            "a channel whose scale is 0, under XNNPACK",
            lambda use: use.is_hybrid and use.scales > 1 and not use.weight.scale.all(),
        ),
        refuses(
            "CONV_2D FULLY_CONNECTED",
            "a hybrid layer with a float16 bias, under XNNPACK",
            _has_packed_hybrid_bias,
        ),
        refuses(*malformed.SHORT_BUFFER),
    ),
    layout=layout.INTERPRETER,
    keeps_scale=(),
    tuned_modes=("dynamic", "weight-only"),
    has_arena=False,
)
