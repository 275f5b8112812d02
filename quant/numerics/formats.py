"""Integer formats, and the scale and zero point that a range gives in each, to the bit as TFLite has them."""

from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from quantscope.quant.numerics.encoding import FLOAT16_SMALLEST, Encoding
from quantscope.quant.numerics.rounding import round_away
from quantscope.schema.dtypes import Array, DType

SMALLEST_SCALE = float(np.finfo(np.float32).tiny)  # XNNPACK refuses a scale that is zero or subnormal
LARGEST_BLOCK_SCALE = 255.0 * 256


@dataclass(frozen=True)
class Format:
    dtype: DType
    lowest: int
    highest: int
    symmetric: bool

    @property
    def steps(self) -> int:
        return self.highest - self.lowest

    def fit(
        self, low: npt.ArrayLike, high: npt.ArrayLike, axis: int | None = None, block: int = 0
    ) -> Encoding:
        """The encoding that covers each channel's range, widened to hold zero. All zeros get scale 1."""
        lows, highs = np.array(low, np.float32, ndmin=1), np.array(high, np.float32, ndmin=1)
        codes = (self.lowest, self.highest)
        if not self.symmetric:
            return Encoding(self.dtype, *self._nudged(lows, highs), axis, block, codes)
        top = np.float32(self.highest)
        reach = self.reach(lows, highs)
        scale: Array
        multiplier: Array
        if block:
            scale = block_scales(reach / top)
            multiplier = 1 / scale
        else:
            reach[reach < SMALLEST_SCALE * self.highest] = top
            scale, multiplier = reach / top, top / reach
        # A language model has millions of blocks, so their zeros take no room.
        zeros = np.broadcast_to(np.int64(0), len(scale)) if block else np.zeros(len(scale), np.int64)
        return Encoding(self.dtype, scale, zeros, axis, block, codes, multiplier)

    def reach(self, low: Array, high: Array) -> Array:
        """What the highest code of a symmetric format has to stand for, so that the range fits."""
        if self.lowest == -self.highest:
            return np.asarray(np.maximum(np.abs(low), np.abs(high)))
        return np.asarray(np.maximum(np.maximum(high, 0), low * np.float32(self.highest / self.lowest)))

    def exactly(self, scale: float, zero_point: int = 0) -> Encoding:
        scales, zero_points = np.array([scale], np.float32), np.array([zero_point], np.int64)
        return Encoding(self.dtype, scales, zero_points, codes=(self.lowest, self.highest))

    def _nudged(self, low: Array, high: Array) -> tuple[Array, Array]:
        low, high = np.minimum(low, 0), np.maximum(high, 0)
        with np.errstate(over="ignore"):
            scale = (high - low) / np.float32(self.steps)
        scale = np.where(np.isinf(scale), high / self.steps - low / self.steps, scale)
        scale[scale < SMALLEST_SCALE] = 1
        zero_point = round_away(np.float32(self.lowest) - low / scale).clip(self.lowest, self.highest)
        return scale, zero_point.astype(np.int64)


INT4 = Format(DType.INT4, -7, 7, symmetric=True)  # older runtimes mishandle -8
# These two are for dense layers and tables with float activations, which only newer runtimes have.
INT4_FULL = Format(DType.INT4, -8, 7, symmetric=True)
INT2 = Format(DType.INT2, -2, 1, symmetric=True)
INT8 = Format(DType.INT8, -127, 127, symmetric=True)
UINT8 = Format(DType.UINT8, 0, 255, symmetric=False)
INT8_ACTIVATION = Format(DType.INT8, -128, 127, symmetric=False)
INT16 = Format(DType.INT16, -32767, 32767, symmetric=True)

WEIGHT_FORMATS = {"int2": INT2, "int4": INT4, "int8": INT8, "uint8": UINT8}


def block_scales(wanted: Array) -> Array:
    """The nearest that every kernel takes as they are.

    The file holds float16, and XNNPACK keeps only bfloat16's eight bits of that. A zero fails to load.
    """
    bits = wanted.astype(np.float32).clip(2.0**-24, LARGEST_BLOCK_SCALE).view(np.uint32)
    short: Array = ((bits + 0x8000) & 0xFFFF0000).view(np.float32)
    tiny = short < FLOAT16_SMALLEST
    short[tiny] = short[tiny].astype(np.float16)
    return short


def bias_encoding(dtype: DType, scale: Array) -> Encoding:
    # The largest int64 is not a float64, so that type saturates a little earlier.
    top = 2**31 - 1 if dtype is DType.INT32 else 2**62
    axis = 0 if len(scale) > 1 else None
    multiplier = (1 / scale.astype(np.float64)).astype(np.float32)
    return Encoding(dtype, scale, np.zeros(len(scale), np.int64), axis, 0, (-top, top), multiplier)
