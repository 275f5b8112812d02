"""What an operator costs: multiply-accumulates for one run, and bytes of weights."""

import math
from collections.abc import Mapping

from quantscope.quant.operators.table import facts_of
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Model, Operator, Tensor

Shapes = Mapping[Tensor, tuple[int, ...]]
UNPACKING = ("DEQUANTIZE", "DENSIFY", "FAKE_QUANT", "QUANTIZE", "Dequantize")
FROZEN_LAYERS = ("Conv2D", "Conv3D", "DepthwiseConv2dNative", "MatMul", "BatchMatMul", "BatchMatMulV2")
_FLOATS = (DType.FLOAT64, DType.FLOAT32, DType.FLOAT16, DType.BFLOAT16)
_AS_STORED: Shapes = {}


def multiplies(operator: Operator) -> bool:
    """Whether it is a convolution, a dense layer, a matrix product or a recurrent layer."""
    facts = facts_of(operator)
    return operator.kind in FROZEN_LAYERS or (bool(facts.weights) and not facts.is_lookup)


def macs(operator: Operator, shapes: Shapes = _AS_STORED) -> int:
    """0 unless it `multiplies`. `shapes` overrides the stored ones, which have 1 for a dynamic dimension."""
    if operator.kind in FROZEN_LAYERS:
        return _frozen_macs(operator)
    if not multiplies(operator) or not operator.input(0) or not operator.input(1) or not operator.outputs:
        return 0

    def shape(tensor: Tensor | None) -> tuple[int, ...]:
        return shapes.get(tensor, tensor.shape) if tensor else (0, 0)

    data, weight = shape(operator.input(0)), shape(operator.input(1))
    results = math.prod(shape(operator.outputs[0]))
    match operator.kind:
        case "CONV_2D" | "FULLY_CONNECTED":
            return results * math.prod(weight[1:])
        case "DEPTHWISE_CONV_2D" | "CONV_3D":
            return results * math.prod(weight[:-1])
        case "TRANSPOSE_CONV" | "CONV_3D_TRANSPOSE":
            return math.prod(shape(operator.input(2))[:-1]) * math.prod(weight)
        case "BATCH_MATMUL":
            return results * math.prod(data[-2:-1] if operator.option("adj_x") else data[-1:])
    weights = sum(math.prod(shape(operator.input(slot))) for slot in facts_of(operator).weights)
    return math.prod(data[:-1]) * weights


def _frozen_macs(operator: Operator) -> int:
    """0 where more than the batch is unknown. TensorFlow's filters end with their output channels."""
    weight, result = operator.input(1), next(iter(operator.outputs), None)
    if not weight or not result or not result.has_rank or len(weight.shape) < 2:
        return 0
    if -1 in (*(weight.shape_signature or ())[-2:], *(result.shape_signature or ())[1:]):
        return 0
    if "MatMul" in operator.kind:
        return (
            result.size
            * weight.shape[-1 if operator.option("transpose_b") or operator.option("adj_y") else -2]
        )
    return result.size * math.prod(weight.shape[: 2 if operator.kind == "DepthwiseConv2dNative" else -1])


def stored_constant(tensor: Tensor) -> Tensor | None:
    """The constant that `tensor` is, or that operators such as DEQUANTIZE unpack into it."""
    for _ in UNPACKING:
        producer = tensor.producer
        if tensor.data or not producer or producer.kind not in UNPACKING or not (source := producer.input(0)):
            break
        tensor = source
    return tensor if tensor.data else None


def constants_read(operator: Operator) -> list[Tensor]:
    """An operator that only unpacks a constant leaves it to its reader."""
    if operator.kind in UNPACKING:
        return []
    return list(dict.fromkeys(c for tensor in operator.inputs if tensor and (c := stored_constant(tensor))))


def weight_bytes(operator: Operator) -> int:
    return sum(tensor.data.nbytes for tensor in constants_read(operator) if tensor.data)


def holds_reals(tensor: Tensor) -> bool:
    """Whether it is a constant of real numbers, unlike a shape or a list of indices."""
    return bool(tensor.stored_size) and (tensor.dtype in _FLOATS or tensor.is_quantized)


def parameter_count(model: Model) -> int:
    """The real numbers that operators read as constants. Those of a shared buffer count once."""
    return sum({t.data: t.size for t in model.tensors() if t.consumers and holds_reals(t)}.values())
