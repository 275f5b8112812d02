"""The version that an operator needs for the encodings that it is given."""

from collections.abc import Iterator

from quantscope.quant.operators.table import facts_of, is_grouped
from quantscope.quant.operators.use import Use
from quantscope.schema.dtypes import DType

# Their versions only ever name a data type, so the one for the old type means nothing afterwards.
_VERSIONED_BY_TYPE = ("SPLIT", "SPLIT_V", "UNPACK", "PACK", "CONCATENATION")
_DEQUANTIZE = {DType.UINT8: 1, DType.INT8: 2, DType.INT16: 3, DType.FLOAT16: 3, DType.INT4: 6, DType.INT2: 7}


def operator_version(use: Use) -> int:
    """The largest of the operator's own version and all that apply. Runtimes do not notice a low one."""
    own = (
        1
        if use.kind in _VERSIONED_BY_TYPE and use.activation in (DType.INT8, DType.INT16)
        else use.operator.version
    )
    return max(own, *_applicable(use))


def _applicable(use: Use) -> Iterator[int]:
    facts, weight, activation = facts_of(use.operator), use.weight, use.activation
    yield 1
    if use.kind == "DEQUANTIZE" and (source := use.input(0)):
        yield max(_DEQUANTIZE.get(source.dtype, 1), 5 if len(source.scale) > 1 else 1)
    elif use.kind == "QUANTIZE":
        yield 2 if use.result is DType.INT16 else 1
    elif use.is_hybrid and facts.hybrid and weight:
        is_updated = weight.axis is not None if facts.hybrid.per_channel else use.asymmetric_inputs
        yield facts.hybrid.updated if is_updated else facts.hybrid.previous or facts.hybrid.updated
    elif facts.integer and activation is DType.INT8:
        yield facts.integer.int8 or 1
    elif facts.integer and activation is DType.INT16:
        yield facts.integer.int16 or 1

    is_int4 = weight is not None and weight.dtype is DType.INT4
    match use.kind:
        case "FULLY_CONNECTED":
            yield 6 if len(use.inputs) == 2 else 5 if use.operator.option("keep_num_dims") else 1
            yield 14 if use.weight_type is DType.INT2 else 1
            # No version is defined for hybrid int4; 12 makes the runtimes that would get it wrong refuse it.
            if use.is_hybrid and weight and (len(weight.scale) > 1 or is_int4):
                yield 12
            elif is_int4:
                yield 13 if activation is DType.INT16 else 10
        case "CONV_2D" | "DEPTHWISE_CONV_2D":
            yield 7 if is_int4 else 6 if is_grouped(use.operator) else 1
        case "TRANSPOSE_CONV" if use.input(3):
            yield 3
        case "EMBEDDING_LOOKUP" if weight and weight.is_quantized:
            is_newest = weight.block or weight.dtype is DType.INT2
            yield 5 if is_newest else 4 if is_int4 or len(weight.scale) > 1 else 1
        case "MUL" if activation is DType.INT8:
            scales = [float(e.scale[0]) for e in (*use.inputs[:2], *use.outputs[:1]) if e and e.is_quantized]
            yield 3 if len(scales) == 3 and scales[0] * scales[1] >= scales[2] else 2
