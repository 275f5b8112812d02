"""Turns the minimum and maximum that accompany a quantized constant into a scale and a zero point."""

import numpy as np

from quantscope.schema.dtypes import Array, DType
from quantscope.schema.model import Operator, Quantization, Tensor
from quantscope.schema.sources import read_elements

# The inputs that hold a quantized constant, its minimum and its maximum.
_SLOTS = {
    "Dequantize": (0, 1, 2),
    **dict.fromkeys(("QuantizedConv2D", "QuantizedMatMul", "QuantizedBiasAdd"), (1, 4, 5)),
}
_INTEGERS = (DType.UINT8, DType.INT8, DType.UINT16, DType.INT16, DType.INT32)
_MOST_CHANNELS = 2**20


def min_first(minimum: Array, maximum: Array, lowest: int = 0, highest: int = 255) -> Quantization:
    """As TensorFlow's MIN_FIRST kernel decodes: it rounds the minimum to a whole number of steps."""
    step = (maximum - minimum) / np.float32(highest - lowest)
    steps = (minimum / step).astype(np.float64)
    offset = np.trunc(steps + np.copysign(0.5, steps))
    return Quantization(step, (lowest - offset).astype(np.int64), 0, minimum, maximum)


def float_constant(tensor: Tensor | None) -> Array | None:
    if not tensor or not tensor.data or tensor.dtype is not DType.FLOAT32:
        return None
    return (
        read_elements(tensor.data, tensor.dtype, 0, tensor.size)
        if 0 < tensor.size <= _MOST_CHANNELS
        else None
    )


def attach_quantization(operator: Operator) -> None:
    """Gives the constant that `operator` decodes its parameters, so that its real values can be shown."""
    if operator.kind not in _SLOTS:
        return
    stored, *ends = (operator.input(slot) for slot in _SLOTS[operator.kind])
    minimum, maximum = map(float_constant, ends)
    if not stored or not stored.data or stored.dtype not in _INTEGERS or minimum is None or maximum is None:
        return
    axis = operator.option("axis", -1)
    per_channel = isinstance(axis, int) and 0 <= axis < len(stored.shape)
    if not len(minimum) == len(maximum) == (stored.shape[axis] if per_channel else 1):
        return
    mode = operator.option("mode", "MIN_COMBINED") if operator.kind == "Dequantize" else "MIN_FIRST"
    info = np.iinfo(stored.dtype.label)
    with np.errstate(all="ignore"):  # an empty or infinite range is caught below
        parameters = min_first(minimum, maximum, info.min, info.max)
        scale, zero_point = parameters.scale, parameters.zero_point
        assert scale is not None
        # MIN_COMBINED does not round its minimum, so MIN_FIRST's parameters show it to within half a step.
        if mode == "SCALED":
            scale, zero_point = maximum / np.float32(info.max), np.zeros(len(minimum), np.int64)
            if info.min:
                scale = np.maximum(
                    scale, minimum / np.float32(info.min + bool(operator.option("narrow_range")))
                )
    if np.all(np.isfinite(scale) & (scale > 0)):
        stored.quantization = Quantization(scale, zero_point, axis if per_channel else 0, minimum, maximum)
