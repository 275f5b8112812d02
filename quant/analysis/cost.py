"""What an operator costs: multiply-accumulates for one run at the stored shapes, and bytes of weights."""

import math

from quantscope.quant.operators.table import facts_of
from quantscope.schema.model import Operator, Tensor

_UNPACKING = ("DEQUANTIZE", "DENSIFY", "FAKE_QUANT", "QUANTIZE")
_FROZEN_LAYERS = ("Conv2D", "Conv3D", "DepthwiseConv2dNative", "MatMul", "BatchMatMul", "BatchMatMulV2")


def macs(operator: Operator) -> int:
    """Counted for convolutions, dense layers, matrix products and recurrent layers; 0 for the rest."""
    if operator.kind in _FROZEN_LAYERS:
        return _frozen_macs(operator)
    facts, data, weight = facts_of(operator), operator.input(0), operator.input(1)
    if not facts.weights or facts.is_lookup or not data or not weight or not operator.outputs:
        return 0
    results = operator.outputs[0].size
    match operator.kind:
        case "CONV_2D" | "FULLY_CONNECTED":
            return results * math.prod(weight.shape[1:])
        case "DEPTHWISE_CONV_2D" | "CONV_3D":
            return results * math.prod(weight.shape[:-1])
        case "TRANSPOSE_CONV" | "CONV_3D_TRANSPOSE":
            return _rows(operator.input(2)) * weight.size
        case "BATCH_MATMUL":
            return results * math.prod(data.shape[-2:-1] if operator.option("adj_x") else data.shape[-1:])
    return _rows(data) * sum(tensor.size for slot in facts.weights if (tensor := operator.input(slot)))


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


def _rows(tensor: Tensor | None) -> int:
    return math.prod(tensor.shape[:-1]) if tensor else 0


def stored_constant(tensor: Tensor) -> Tensor | None:
    """The constant that `tensor` is, or that operators such as DEQUANTIZE unpack into it."""
    for _ in _UNPACKING:
        producer = tensor.producer
        if (
            tensor.data
            or not producer
            or producer.kind not in _UNPACKING
            or not (source := producer.input(0))
        ):
            break
        tensor = source
    return tensor if tensor.data else None


def weight_bytes(operator: Operator) -> int:
    """Bytes of the constants that it reads. An operator that only unpacks one leaves them to its reader."""
    if operator.kind in _UNPACKING:
        return 0
    constants = {stored_constant(tensor) for tensor in operator.inputs if tensor}
    return sum(tensor.data.nbytes for tensor in constants if tensor and tensor.data)
