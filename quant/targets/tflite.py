"""The releases of TensorFlow Lite before LiteRT."""

from functools import cache

from quantscope.quant.targets import common, layout, malformed
from quantscope.quant.targets.common import int4, result_shape, takes
from quantscope.quant.targets.constraints import doubts, miscomputes, refuses
from quantscope.quant.targets.target import Target
from quantscope.schema.dtypes import DType

LAST_MINOR = 20
_DENSE = "FULLY_CONNECTED"
_CONSTRAINTS = (
    doubts(*common.GROUPED_WITH_ONE_SCALE),
    miscomputes(*common.HYBRID_ZERO_POINT),
    refuses(_DENSE, "blockwise weights", lambda use: use.weight and use.weight.block),
    miscomputes(
        _DENSE,
        "per-channel hybrid dense weights",
        lambda use: use.is_hybrid and use.scales > 1,
        mended=(2, 17),
    ),
    miscomputes(*common.PER_CHANNEL_PRODUCT),
    refuses("TRANSPOSE_CONV", "a hybrid transposed convolution", lambda use: use.is_hybrid),
    miscomputes(f"CONV_2D {_DENSE}", "int4 weights with float input", int4(DType.FLOAT32)),
    miscomputes(f"CONV_2D {_DENSE}", "int4 weights with int16 input", int4(DType.INT16)),
    refuses(*common.PER_CHANNEL_INT4),
    doubts(_DENSE, "per-channel dense weights", lambda use: use.scales > 1, mended=(2, 14)),
    miscomputes(
        _DENSE,
        "an int16 dense layer whose output has more than two axes",
        lambda use: use.activation is DType.INT16 and len(result_shape(use)) > 2,
    ),
    refuses("DEPTHWISE_CONV_2D", *common.INT32_BIAS),
    miscomputes(*common.PER_ROW_TABLE, mended=(2, 18)),
    refuses(
        "QUANTIZE",
        "a conversion from int8 to int16",
        lambda use: use.activation is DType.INT8 and use.result is DType.INT16,
    ),
    refuses("GELU TILE", "its int16 form", takes(DType.INT16)),
    refuses(
        "SUM",
        "an int16 sum with a scale of its own",
        lambda use: use.activation is DType.INT16 and common.rescales(use),
    ),
    refuses(
        "MUL",
        "broadcasting over more than four axes",
        lambda use: len(result_shape(use)) > 4 and len({t.shape for t in use.operator.inputs if t}) > 1,
    ),
)
_BUFFERS = (malformed.EXTERNAL_BUFFER, malformed.SHORT_BUFFER, malformed.LONG_BUFFER)


@cache
def tflite(major: int, minor: int) -> Target:
    release = (major, minor, 99)
    return Target(
        name=f"tflite-{major}.{minor}",
        label=f"TFLite {major}.{minor}",
        kernels=None,
        release=release,
        custom_kernels=common.STOCK_CUSTOM_KERNELS,
        constraints=(*common.REFERENCE_KERNELS, *(row for row in _CONSTRAINTS if release < row.mended)),
        malformed=(
            *malformed.INTERPRETER,
            *malformed.REFERENCE_KERNELS,
            *(refuses(*form) for form in _BUFFERS),
        ),
        layout=(*layout.INTERPRETER, *[doubts(*layout.OFFSET_BUFFERS)] * (release < (2, 14))),
        keeps_scale=(),
        tuned_modes=("dynamic", "weight-only", "int8"),  # they have int4 only in their integer kernels
        has_arena=False,
    )
