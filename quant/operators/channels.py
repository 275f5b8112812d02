"""How an operator's channels, along the last axis of its activations, depend on one another."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from quantscope.quant.operators.activations import NONE, RELU6
from quantscope.quant.operators.table import facts_of
from quantscope.schema.dtypes import Array, DType
from quantscope.schema.model import Operator, Tensor
from quantscope.schema.sources import read_elements

ConstantOf = Callable[[Tensor | None], Tensor | None]  # the real values of an operand, if it is a constant
_UNARY = (
    "RELU RELU6 RELU_N1_TO_1 RELU_0_TO_1 LEAKY_RELU HARD_SWISH GELU ELU TANH LOGISTIC QUANTIZE DEQUANTIZE "
    "FAKE_QUANT"
)
_SPATIAL = "AVERAGE_POOL_2D MAX_POOL_2D RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR"


class Tie(NamedTuple):
    """Channel `n` of `tied` stays or goes with channel `places[n]` of `source`."""

    source: Tensor
    tied: Tensor
    places: Array


class Follower(NamedTuple):
    """An axis of a constant operand that runs along an activation's channels, once or several times over."""

    slot: int
    axis: int
    activation: Tensor


@dataclass
class Wiring:
    ties: list[Tie] = field(default_factory=list)
    followers: list[Follower] = field(default_factory=list)
    mixed: Tensor | None = None  # the input of which every output channel reads all channels
    shape_slot: int | None = None  # a constant that spells out the output's shape
    fixed: Array | None = None  # output channels that cannot go


def wiring_of(operator: Operator, constant_of: ConstantOf) -> Wiring | None:
    """None if it is of a kind or form from which no channel can be taken."""
    if operator.kind not in _WIRINGS or len(operator.outputs) != 1 or not channel_count(operator.outputs[0]):
        return None
    if not NONE <= operator.option("fused_activation_function", NONE) <= RELU6:
        return None
    return _WIRINGS[operator.kind](operator, operator.outputs[0], constant_of)


def channel_count(tensor: Tensor | None) -> int:
    """0 unless it holds real values on one scale, along a last axis of fixed length."""
    if tensor is None or not tensor.shape or min(tensor.shape) < 1 or tensor.sparsity:
        return 0
    scale = tensor.quantization.scale if tensor.quantization and tensor.is_quantized else None
    is_real = tensor.dtype is DType.FLOAT32 or (scale is not None and len(scale) == 1)
    return tensor.shape[-1] if is_real and (tensor.shape_signature or tensor.shape)[-1] > 0 else 0


def whole_numbers(tensor: Tensor | None) -> Array | None:
    """Of a constant such as a shape or a list of axes."""
    if not tensor or not tensor.data or not tensor.stored_size or tensor.sparsity:
        return None
    is_whole = tensor.dtype in (DType.INT32, DType.INT64)
    return read_elements(tensor.data, tensor.dtype, 0, tensor.size) if is_whole else None


def _activation(operator: Operator, slot: int, constant_of: ConstantOf) -> Tensor | None:
    tensor = operator.input(slot)
    return tensor if channel_count(tensor) and not constant_of(tensor) else None


def _layer(operator: Operator, result: Tensor, constant_of: ConstantOf) -> Wiring | None:
    kind, slot, count = operator.kind, facts_of(operator).bias, result.shape[-1]
    assert slot is not None
    is_transposed = kind == "TRANSPOSE_CONV"
    data, weight = _activation(operator, 2 if is_transposed else 0, constant_of), operator.input(1)
    if not data or not weight or not constant_of(weight) or operator.option("weights_format"):
        return None
    if len(weight.shape) != (2 if kind == "FULLY_CONNECTED" else 4):
        return None
    if (bias := operator.input(slot)) and not (constant_of(bias) and bias.shape == (count,)):
        return None
    rows, columns, channels = weight.shape[0], weight.shape[-1], data.shape[-1]
    followers = [Follower(slot, 0, result)]
    if kind == "DEPTHWISE_CONV_2D":
        if (rows, columns) != (1, count) or count % channels:
            return None
        tie = Tie(data, result, np.arange(count) // (count // channels))
        return Wiring([tie], [*followers, Follower(1, 3, result)])
    # A dense layer may flatten its input. A convolution with fewer columns has groups.
    if rows != count or (columns % channels if kind == "FULLY_CONNECTED" else columns != channels):
        return None
    if is_transposed and whole_numbers(operator.input(0)) is None:
        return None
    followers += [Follower(1, 0, result), Follower(1, len(weight.shape) - 1, data)]
    return Wiring([], followers, data, 0 if is_transposed else None)


def _alike(operator: Operator, result: Tensor, constant_of: ConstantOf) -> Wiring | None:
    data = _activation(operator, 0, constant_of)
    if not data or data.shape[-1] != result.shape[-1]:
        return None
    return Wiring([Tie(data, result, np.arange(data.shape[-1]))])


def _elementwise(operator: Operator, result: Tensor, constant_of: ConstantOf) -> Wiring | None:
    """An operand of one channel serves all of them, and stays."""
    wiring, count = Wiring(), result.shape[-1]
    for slot, operand in enumerate(operator.inputs):
        width = (operand.shape or (1,))[-1] if operand and constant_of(operand) else channel_count(operand)
        if not operand or width not in (1, count):
            return None
        if width == count > 1 and constant_of(operand):
            wiring.followers.append(Follower(slot, len(operand.shape) - 1, result))
        elif width == count > 1:
            wiring.ties.append(Tie(operand, result, np.arange(count)))
    return wiring if len(operator.inputs) == 2 and wiring.ties else None


def _reduction(operator: Operator, result: Tensor, constant_of: ConstantOf) -> Wiring | None:
    axes, wiring = whole_numbers(operator.input(1)), _alike(operator, result, constant_of)
    if axes is None or wiring is None:
        return None
    return None if {-1, len(wiring.ties[0].source.shape) - 1} & set(axes.tolist()) else wiring


def _reshape(operator: Operator, result: Tensor, constant_of: ConstantOf) -> Wiring | None:
    """One that keeps the last axis, or flattens others into it."""
    data, shape = _activation(operator, 0, constant_of), operator.input(1)
    if not data or result.shape[-1] % data.shape[-1]:
        return None
    if whole_numbers(shape) is None if shape else not operator.option("new_shape"):
        return None
    tie = Tie(data, result, np.arange(result.shape[-1]) % data.shape[-1])
    return Wiring([tie], shape_slot=1 if shape else None)


def _padding(operator: Operator, result: Tensor, constant_of: ConstantOf) -> Wiring | None:
    data, paddings = _activation(operator, 0, constant_of), whole_numbers(operator.input(1))
    if not data or paddings is None or len(paddings) != 2 * len(data.shape) or len(operator.inputs) > 2:
        return None
    before, after = paddings[-2:].tolist()
    if min(before, after) < 0 or before + data.shape[-1] + after != result.shape[-1]:
        return None
    index = before + np.arange(data.shape[-1])
    return Wiring([Tie(result, data, index)], fixed=np.setdiff1d(np.arange(result.shape[-1]), index))


def _concatenation(operator: Operator, result: Tensor, constant_of: ConstantOf) -> Wiring | None:
    parts = [
        part for slot in range(len(operator.inputs)) if (part := _activation(operator, slot, constant_of))
    ]
    if not parts or len(parts) < len(operator.inputs) or operator.option("fused_activation_function"):
        return None
    widths = [part.shape[-1] for part in parts]
    is_by_channel = operator.option("axis", 0) in (-1, len(result.shape) - 1)
    if ({sum(widths)} if is_by_channel else set(widths)) != {result.shape[-1]}:
        return None
    starts = np.cumsum([0, *widths[:-1]]) * is_by_channel
    return Wiring([Tie(result, p, n + np.arange(p.shape[-1])) for p, n in zip(parts, starts, strict=True)])


_WIRINGS: dict[str, Callable[[Operator, Tensor, ConstantOf], Wiring | None]] = {
    kind: wiring
    for kinds, wiring in (
        ("CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED TRANSPOSE_CONV", _layer),
        (f"{_UNARY} {_SPATIAL} SQUEEZE EXPAND_DIMS", _alike),
        ("ADD SUB MUL MAXIMUM MINIMUM PRELU", _elementwise),
        ("MEAN REDUCE_MAX REDUCE_MIN", _reduction),
        ("RESHAPE", _reshape),
        ("PAD", _padding),
        ("CONCATENATION", _concatenation),
    )
    for kind in kinds.split()
}
