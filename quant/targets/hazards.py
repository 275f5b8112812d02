"""Well-formed uses of operators that a runtime refuses or, worse, gets wrong without a word."""

from collections.abc import Callable

import numpy as np

from quantscope.quant.operators.runtimes import first_runtime, is_unknown_version, release_text
from quantscope.quant.operators.table import COMPARISONS, facts_of, is_grouped
from quantscope.quant.operators.use import Use
from quantscope.quant.operators.versions import operator_version
from quantscope.quant.targets.micro import TYPES as MICRO_TYPES
from quantscope.quant.targets.objections import (
    Hazard,
    Hazards,
    Objection,
    before,
    but,
    doubt,
    everywhere,
    litert,
    micro,
    refusal,
    tflite,
)
from quantscope.quant.targets.target import Target
from quantscope.schema.dtypes import DType
from quantscope.schema.sources import read_elements

# The kernels compare in steps of 1/256, and cannot multiply by 1 or more.
_COMPARABLE_SCALES = (1 / 512, 1)


def _int4(activation: DType | None = None) -> Callable[[Use], bool]:
    return lambda use: use.weight_type is DType.INT4 and activation in (None, use.activation)


def _in(*dtypes: DType) -> Callable[[Use], bool]:
    return lambda use: use.activation in dtypes


def _result_shape(use: Use) -> tuple[int, ...]:
    return use.operator.outputs[0].shape if use.operator.outputs else ()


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


def _pads_batches(use: Use) -> bool:
    data, results = use.operator.input(0), use.operator.outputs
    return use.activation is DType.INT8 and data is not None and any(t.size > data.size for t in results)


def _has_odd_packed_rows(use: Use) -> bool:
    table, weight = use.operator.input(1), use.weight
    if not table or not weight or not 0 < weight.dtype.bits < 8 or not table.shape or not table.shape[0]:
        return False
    return table.size // table.shape[0] * weight.dtype.bits % 8 != 0


def _has_int32_bias(use: Use) -> bool:
    bias = use.input(facts_of(use.operator).bias or 0)
    return use.activation is DType.INT16 and bias is not None and bias.dtype is DType.INT32


def _has_stale_shape(use: Use) -> bool:
    data = use.operator.input(0)
    return data is not None and any(0 <= result.size != data.size for result in use.operator.outputs)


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


def _rescales(use: Use) -> bool:
    return list(use.inputs[:1]) != list(use.outputs)


_CONVS = "CONV_2D DEPTHWISE_CONV_2D"
_RECURRENT = (
    "RNN UNIDIRECTIONAL_SEQUENCE_RNN BIDIRECTIONAL_SEQUENCE_RNN "
    "LSTM UNIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_LSTM SVDF"
)

_HAZARDS = Hazards(
    Hazard(
        f"{_CONVS} FULLY_CONNECTED TRANSPOSE_CONV BATCH_MATMUL SVDF",
        "hybrid kernels",
        lambda use: use.is_hybrid,
        refused=micro,
    ),
    Hazard("UNIDIRECTIONAL_SEQUENCE_LSTM", "a hybrid LSTM", lambda use: use.is_hybrid, wrong=micro),
    Hazard(f"TRANSPOSE_CONV BATCH_MATMUL {_RECURRENT}", "int4 weights here", _int4(), refused=everywhere),
    Hazard("DEPTHWISE_CONV_2D", "int4 weights with float input", _int4(DType.FLOAT32), refused=everywhere),
    Hazard(
        f"{_CONVS} TRANSPOSE_CONV BATCH_MATMUL",
        "int2 weights here",
        lambda use: use.weight_type is DType.INT2,
        doubted=everywhere,
    ),
    Hazard("FULLY_CONNECTED", "int2 weights", lambda use: use.weight_type is DType.INT2, refused=micro),
    Hazard(
        f"{_CONVS} FULLY_CONNECTED TRANSPOSE_CONV",
        "scales along that axis",
        _has_wrong_axis,
        wrong=everywhere,
    ),
    Hazard(f"{_RECURRENT} GATHER", "per-channel weights here", lambda use: use.scales > 1, wrong=everywhere),
    Hazard(
        "DEPTHWISE_CONV_2D",
        "a hybrid depthwise convolution with one scale",
        lambda use: use.is_hybrid and use.scales == 1 and _result_shape(use)[-1:] != (1,),
        wrong=everywhere,
    ),
    Hazard(
        "CONV_2D",
        "a hybrid grouped convolution with one scale",
        # The kernel takes equal scales for a single one.
        lambda use: (
            use.is_hybrid and is_grouped(use.operator) and use.weight and len(set(use.weight.scale)) == 1
        ),
        refused=litert,
        doubted=tflite,
    ),
    Hazard(
        "FULLY_CONNECTED",
        "hybrid weights with a zero point",
        lambda use: (
            use.is_hybrid and use.weight_type is DType.INT8 and use.weight and use.weight.has_zero_point
        ),
        refused=litert,
        wrong=tflite,
    ),
    Hazard("FULLY_CONNECTED", "blockwise weights of this kind", _is_unfit_for_blocks, refused=everywhere),
    Hazard(
        "FULLY_CONNECTED", "blockwise weights", lambda use: use.weight and use.weight.block, refused=tflite
    ),
    Hazard(
        "FULLY_CONNECTED",
        "per-channel hybrid dense weights",
        lambda use: use.is_hybrid and use.scales > 1,
        wrong=before(2, 17),
    ),
    Hazard(
        "BATCH_MATMUL",
        "a hybrid matrix product over several batch axes",
        _has_several_batch_axes,
        wrong=everywhere,
    ),
    Hazard("MEAN SUM AVERAGE_POOL_2D", "int16 sums that overflow 32 bits", _sums_too_many, wrong=everywhere),
    Hazard("BATCH_MATMUL", "per-channel matrix products", lambda use: use.scales > 1, wrong=but(litert)),
    Hazard("TRANSPOSE_CONV", "a hybrid transposed convolution", lambda use: use.is_hybrid, refused=tflite),
    Hazard("CONV_2D FULLY_CONNECTED", "int4 weights with float input", _int4(DType.FLOAT32), wrong=tflite),
    Hazard(
        "CONV_2D FULLY_CONNECTED",
        "int4 weights with int16 input",
        _int4(DType.INT16),
        refused=micro,
        wrong=tflite,
    ),
    Hazard(
        "DEPTHWISE_CONV_2D",
        "int4 weights with int16 input",
        _int4(DType.INT16),
        refused=micro,
        wrong=everywhere,
    ),
    Hazard(
        "FULLY_CONNECTED",
        "per-channel int4 dense weights",
        lambda use: use.weight_type is DType.INT4 and use.scales > 1,
        refused=but(litert),
    ),
    Hazard("FULLY_CONNECTED", "per-channel dense weights", lambda use: use.scales > 1, doubted=before(2, 14)),
    Hazard(
        "FULLY_CONNECTED",
        "an int16 dense layer whose output has more than two axes",
        lambda use: use.activation is DType.INT16 and len(_result_shape(use)) > 2,
        wrong=tflite,
    ),
    Hazard(
        "FULLY_CONNECTED",
        "int8 input with int16 output",
        lambda use: use.activation is DType.INT8 and use.result is DType.INT16,
        doubted=everywhere,
    ),
    Hazard("DEPTHWISE_CONV_2D", "an int32 bias with int16 input", _has_int32_bias, but(micro), wrong=micro),
    Hazard("TRANSPOSE_CONV", "an int32 bias with int16 input", _has_int32_bias, wrong=micro),
    Hazard(
        "GATHER",
        "a lookup from integers straight to float",
        lambda use: use.is_hybrid and use.result is DType.FLOAT32,
        wrong=everywhere,
    ),
    Hazard("EMBEDDING_LOOKUP", "packed rows that end inside a byte", _has_odd_packed_rows, wrong=litert),
    Hazard(
        "EMBEDDING_LOOKUP",
        "a table with a scale for each row",
        lambda use: use.scales > 1,
        wrong=lambda target: micro(target) or before(2, 18)(target),
    ),
    Hazard("DEQUANTIZE", "float16", _in(DType.FLOAT16), refused=micro),
    Hazard("DEQUANTIZE", "int4 behind DEQUANTIZE", _in(DType.INT4), refused=micro),
    Hazard(
        "DEQUANTIZE",
        "blockwise weights behind DEQUANTIZE",
        lambda use: any(e and e.block for e in use.inputs),
        refused=everywhere,
    ),
    Hazard(
        "DEQUANTIZE",
        "per-channel weights behind DEQUANTIZE",
        lambda use: any(e and len(e.scale) > 1 for e in use.inputs),
        wrong=micro,
    ),
    Hazard(
        "QUANTIZE",
        "a conversion from int8 to int16",
        lambda use: use.activation is DType.INT8 and use.result is DType.INT16,
        refused=tflite,
    ),
    Hazard(
        "QUANTIZE",
        "a conversion between uint8 and int16",
        lambda use: {use.activation, use.result} == {DType.UINT8, DType.INT16},
        refused=everywhere,
    ),
    Hazard(
        "FAKE_QUANT", "a narrow range", lambda use: use.operator.option("narrow_range"), refused=everywhere
    ),
    Hazard("GELU TILE", "its int16 form", _in(DType.INT16), refused=tflite),
    Hazard(
        "SUM",
        "an int16 sum with a scale of its own",
        lambda use: use.activation is DType.INT16 and _rescales(use),
        refused=tflite,
    ),
    Hazard(
        "MUL",
        "broadcasting over more than four axes",
        lambda use: len(_result_shape(use)) > 4 and len({t.shape for t in use.operator.inputs if t}) > 1,
        refused=tflite,
    ),
    Hazard("ARG_MAX ARG_MIN", "int64 indices", lambda use: use.result is DType.INT64, refused=micro),
    Hazard(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        "an LSTM with peepholes, a projection, layer normalization or no input gate",
        lambda use: not use.input(1) or any(map(use.input, (9, 10, 11, 16, 17, 20, 21, 22, 23))),
        refused=micro,
    ),
    Hazard("BROADCAST_TO", "more than five axes", lambda use: len(_result_shape(use)) > 5, refused=micro),
    Hazard("RESHAPE", "shapes that are only worked out at run time", _has_stale_shape, refused=micro),
    Hazard("RELU6", "an output scale that differs from the input's", _rescales, wrong=micro),
    Hazard("SPACE_TO_BATCH_ND", "int8 padding here", _pads_batches, wrong=micro),
    Hazard(COMPARISONS, "8-bit comparisons at such a scale", _is_beyond_comparing, doubted=everywhere),
    Hazard(
        "SCATTER_ND",
        "an integer scatter with a zero point, or with indices that may repeat",
        _scatters_badly,
        wrong=everywhere,
    ),
)


def objection(target: Target, use: Use, version: int | None = None) -> Objection | None:
    """Why `target` cannot be trusted with `use`. `version` is a file's; by default, what is due."""
    if target.is_micro:
        if use.kind != "CUSTOM" and use.kind not in MICRO_TYPES:
            return Objection(False, f"{target.label} has no {use.kind}")
        return _HAZARDS.objection(target, use) or _missing_type(target, use)
    due = operator_version(use) if target.release else version or use.operator.version
    if found := version_objection(target, use.kind, version or due) or _HAZARDS.objection(target, use):
        return found
    if target.release and (first := first_runtime(use.kind, due)) and first > target.release:
        return doubt(target, f"a form that needs version {due}, although the file declares {version}")
    return None


def version_objection(target: Target, kind: str, version: int) -> Objection | None:
    if target.is_micro:  # it never looks
        return None
    if is_unknown_version(kind, version):
        return refusal(target, f"{kind} version {version}, which no known release has")
    if target.release and (first := first_runtime(kind, version)) and first > target.release:
        return refusal(target, f"{kind} version {version}, which needs TFLite {release_text(first[:2])}")
    return None


def _missing_type(target: Target, use: Use) -> Objection | None:
    types = MICRO_TYPES.get(use.kind)
    if types and use.activation is not None and use.activation not in types:
        return Objection(False, f"{target.label} has no {use.activation.label} {use.kind}")
    return None
