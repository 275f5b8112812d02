"""Reads the annotations that quantization-aware training leaves in a GraphDef."""

import numpy as np

from quantscope.quant.numerics.values import real_values
from quantscope.schema.dtypes import Array, DType
from quantscope.schema.model import Operator, Tensor

FAKE_QUANT_KINDS = (
    "FakeQuantWithMinMaxArgs",
    "FakeQuantWithMinMaxVars",
    "FakeQuantWithMinMaxVarsPerChannel",
)
_PASSING_KINDS = ("Identity", "StopGradient", "Enter", "Dequantize")


def read_fake_quant(operator: Operator) -> tuple[Array, Array, int, bool] | None:
    """The minimum, maximum, bits and narrow range of a FakeQuant node, as stored: not nudged, not validated.

    The ends are flat float32 arrays, of one value or of one for each index of the last axis. The result is
    None for another operator, and for a FakeQuant whose range is not constant.
    """
    if operator.kind not in FAKE_QUANT_KINDS:
        return None
    if operator.kind.endswith("Args"):
        minimum, maximum = _single(operator.option("min", -6.0)), _single(operator.option("max", 6.0))
    else:
        minimum, maximum = _constant(operator.input(1)), _constant(operator.input(2))
    bits = operator.option("num_bits", 8)
    if minimum is None or maximum is None or len(minimum) != len(maximum) or not isinstance(bits, int):
        return None
    return minimum, maximum, bits, bool(operator.option("narrow_range", False))


def _single(value: object) -> Array | None:
    return np.array([value], np.float32) if isinstance(value, float) else None


def _constant(tensor: Tensor | None) -> Array | None:
    seen: set[Tensor] = set()
    while tensor and tensor.producer and tensor.producer.kind in _PASSING_KINDS and tensor not in seen:
        seen.add(tensor)
        tensor = tensor.producer.input(0)
    if not tensor or not tensor.stored_size or not (tensor.dtype is DType.FLOAT32 or tensor.is_quantized):
        return None
    return real_values(tensor)
