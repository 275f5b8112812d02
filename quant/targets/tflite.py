"""The releases of TensorFlow Lite before LiteRT."""

from functools import cache

from quantscope.quant.operators import lstm
from quantscope.quant.operators.table import COMPARISONS
from quantscope.quant.operators.use import Use
from quantscope.quant.targets import common, forms, interpreter, layout, malformed
from quantscope.quant.targets.constraints import doubts, miscomputes, needs_xnnpack, refuses
from quantscope.quant.targets.forms import (
    all_of,
    beyond,
    broadcasts,
    broadcasts_freely,
    has_option,
    int4,
    missing_types,
    takes,
    typed,
)
from quantscope.quant.targets.target import Target
from quantscope.schema.dtypes import DType

LAST_MINOR = 20
_DENSE = "FULLY_CONNECTED"
_F32, _I8, _I16 = DType.FLOAT32, DType.INT8, DType.INT16


def _ends_early(use: Use) -> bool:
    """The last window ends before the picture does, which makes XNNPACK's padding negative."""
    sizes = forms.shape(use)[1:3], forms.result_shape(use)[1:3], forms.shape(use, 1)[1:3]
    steps = forms.pair(use, "stride_{}"), forms.pair(use, "dilation_{}_factor")
    return (
        forms.is_padded(use)
        and sizes[2] != (1, 1)
        and any(
            (count - 1) * stride + (window - 1) * dilation + 1 < size
            for size, count, window, stride, dilation in zip(*sizes, *steps, strict=False)
        )
    )


def _shares_a_slope(use: Use) -> bool:
    """XNNPACK reads one for each channel all the same."""
    return use.activation is _F32 and set(forms.shape(use, 1)) == {1} and forms.shape(use)[-1:] != (1,)


def _shifts_hidden_state(use: Use) -> bool:
    return not use.input(lstm.PROJECTION) and any(e.is_quantized and e.has_zero_point for e in use.outputs)


# A fault that 2.14 has is taken to last, unless a later operator version stands for its mending.
_ENCODINGS = (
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
    doubts(_DENSE, "per-channel dense weights", lambda use: use.scales > 1, mended=(2, 11)),
    doubts(
        _DENSE,
        "per-channel int16 dense layers whose output is not a matrix",
        lambda use: use.activation is _I16 and use.scales > 1 and len(forms.result_shape(use)) != 2,
        since=(2, 12),
    ),
    miscomputes(
        "LSTM UNIDIRECTIONAL_SEQUENCE_LSTM",
        "an integer LSTM whose hidden state has a zero point",
        _shifts_hidden_state,
        mended=(2, 12),
    ),
    miscomputes(*common.PER_ROW_TABLE, mended=(2, 18)),
    refuses(
        "QUANTIZE",
        "a conversion from int8 to int16",
        lambda use: use.activation is DType.INT8 and use.result is DType.INT16,
    ),
    refuses(
        "SUM",
        "an int16 sum with a scale of its own",
        lambda use: use.activation is DType.INT16 and forms.rescales(use),
    ),
)
_TYPES = (
    *missing_types(
        {
            "bool": "BATCH_TO_SPACE_ND GATHER_ND MIRROR_PAD PAD SPACE_TO_BATCH_ND",
            "i16": "DYNAMIC_UPDATE_SLICE GELU GREATER LESS_EQUAL TILE",
            "u8": "DYNAMIC_UPDATE_SLICE FILL",
            "i8 i16": "DIV NEG",
            "i32 bool": "RESIZE_NEAREST_NEIGHBOR",
        }
    ),
    *missing_types({"i16": "EQUAL GREATER_EQUAL LESS", "i8 i16": "FLOOR_DIV FLOOR_MOD"}, mended=(2, 13)),
    *missing_types({"i32": "ABS"}, mended=(2, 12)),
    miscomputes("SIGN", "this type", takes(_I8, _I16, DType.INT64, DType.BOOL)),
    miscomputes("SIGN", "its int32 form", takes(DType.INT32), mended=(2, 12)),
    refuses(
        "CAST", "float16 here", lambda use: DType.FLOAT16 in (use.activation, use.result), mended=(2, 13)
    ),
    miscomputes("PAD PADV2", "int64 paddings", typed(1, DType.INT64), mended=(2, 14)),
    refuses("GATHER", "int16 indices", typed(1, _I16), mended=(2, 13)),
    refuses("DYNAMIC_UPDATE_SLICE", "int64 indices", typed(2, DType.INT64), mended=(2, 17)),
)
_FIVE = "broadcasting over more than four axes"
_SIX = "broadcasting over more than five axes"
_over_four, _over_five = all_of(beyond(4), broadcasts), all_of(beyond(5), broadcasts)
_freely_over_four = all_of(beyond(4), broadcasts_freely)
_RANKS = (
    refuses(f"{COMPARISONS} FLOOR_DIV FLOOR_MOD LOGICAL_AND LOGICAL_OR POW PRELU", _FIVE, _over_four),
    refuses("MUL", _FIVE, _freely_over_four),
    refuses("MUL", _FIVE, all_of(_over_four, takes(_I16, DType.INT32, DType.INT64))),
    refuses("ADD", _FIVE, all_of(_over_four, takes(_I16, DType.INT32, DType.INT64)), mended=(2, 13)),
    # Of these releases, only 2.12 gives int8 to XNNPACK.
    refuses("ADD", _FIVE, all_of(_freely_over_four, takes(_I8, DType.UINT8)), mended=(2, 12)),
    needs_xnnpack("ADD", _FIVE, _freely_over_four, mended=(2, 13)),
    refuses("SQUARED_DIFFERENCE", _FIVE, all_of(_over_four, takes(_I8)), mended=(2, 13)),
    needs_xnnpack("SQUARED_DIFFERENCE", _FIVE, all_of(_over_four, takes(_F32))),
    needs_xnnpack("DIV MAXIMUM MINIMUM SUB", _SIX, all_of(_over_five, takes(_F32))),
    needs_xnnpack("SUB", _SIX, all_of(_over_five, takes(_I8)), since=(2, 12), mended=(2, 13)),
    refuses("DIV MAXIMUM MINIMUM SELECT_V2 SUB", _SIX, _over_five),
    refuses("L2_NORMALIZATION", "more than four axes here", beyond(4)),
    refuses("SOFTMAX", "more than four axes in int16", all_of(beyond(4), takes(_I16))),
    refuses("PAD SLICE STRIDED_SLICE", "more than five axes here", beyond(5)),
    refuses("TRANSPOSE", "more than five axes here", beyond(5), mended=(2, 12)),
    refuses(
        "MEAN",
        "an integer mean over more than four axes",
        all_of(takes(_I8, DType.UINT8, _I16), lambda use: len(forms.setting(use, 1)) > 4),
        mended=(2, 12),
    ),
)
_EARLY_END = "SAME padding with a stride wider than the filter, under XNNPACK"
_OPTIONS = (
    miscomputes(common.CONVS, _EARLY_END, all_of(takes(_F32), lambda use: not use.is_hybrid, _ends_early)),
    miscomputes(common.CONVS, _EARLY_END, all_of(takes(_I8), _ends_early), since=(2, 12), mended=(2, 13)),
    miscomputes(
        *common.STRAY_MULTIPLIER[:2],
        all_of(common.STRAY_MULTIPLIER[2], lambda use: use.is_hybrid or use.activation is _I16),
    ),
    miscomputes("PRELU", "one slope for all channels, under XNNPACK", _shares_a_slope),
    miscomputes("REVERSE_V2", "reversing several axes", lambda use: len(forms.axes(use)) > 1),
    miscomputes("STRIDED_SLICE", "ends that count from the start", has_option("offset"), mended=(2, 14)),
    miscomputes("TRANSPOSE_CONV", "a fused activation here", forms.clamps, mended=(2, 12)),
    refuses("TRANSPOSE", *common.NEGATIVE_AXES, mended=(2, 13)),
)
_CONSTRAINTS = (*_ENCODINGS, *_TYPES, *_RANKS, *_OPTIONS)
# The releases that brought a fault, and so may fail a file that an older one runs.
REGRESSIONS = sorted({row.since[1] for row in _CONSTRAINTS if row.since})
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
        constraints=(
            *interpreter.CONSTRAINTS,
            *(row for row in _CONSTRAINTS if row.since <= release < row.mended),
        ),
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
