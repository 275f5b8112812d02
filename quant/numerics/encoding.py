"""How one tensor's real values become stored numbers and come back."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np

from quantscope.quant.numerics.rounding import round_away, round_away_to
from quantscope.quant.numerics.tiles import Layout
from quantscope.schema.dtypes import Array, DType
from quantscope.schema.model import ScaleTensors, Tensor
from quantscope.schema.sources import read_elements

FLOAT16_LARGEST = 65504.0
FLOAT16_SMALLEST = 2.0**-14  # below it precision fades, and then values become zero
_NO_SCALE = np.empty(0, np.float32)
_NO_ZERO_POINT = np.empty(0, np.int64)
_EVERY_CHANNEL = slice(None)


@dataclass(slots=True, eq=False)
class Encoding:
    """`real = scale * (code - zero_point)`. Without scales, values are stored as they are. Never changed."""

    dtype: DType
    scale: Array = field(default_factory=lambda: _NO_SCALE)
    zero_point: Array = field(default_factory=lambda: _NO_ZERO_POINT)
    axis: int | None = None  # one scale for each index of this axis
    block: int = 0  # or one for each run of this many elements along the last axis
    codes: tuple[int, int] = (0, 0)  # the lowest and highest code that we write
    # TFLite's symmetric quantizers multiply by a float32 reciprocal; dividing gives other bits.
    multiplier: Array | None = None
    is_quantized: bool = field(init=False, repr=False)
    has_zero_point: bool = field(init=False, repr=False)
    _key: tuple[object, ...] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self.is_quantized = len(self.scale) > 0
        self.has_zero_point = bool(np.count_nonzero(self.zero_point))
        # Blockwise weights have millions of zero points, all 0.
        zero_points = self.zero_point.tobytes() if self.has_zero_point else b""
        self._key = (self.dtype, self.axis, self.block, self.scale.tobytes(), zero_points)

    def __eq__(self, other: object) -> bool:
        """Whether the same codes mean the same real values."""
        return isinstance(other, Encoding) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    @property
    def label(self) -> str:
        if self.block:
            return f"{self.dtype.label} in blocks of {self.block}"
        return self.dtype.label + (" per channel" if self.axis is not None else "")

    @property
    def limits(self) -> tuple[Array, Array]:
        """The lowest and highest real value that each channel can hold."""
        low, high = self.codes
        return (low - self.zero_point) * self.scale, (high - self.zero_point) * self.scale

    def layout(self, shape: tuple[int, ...]) -> Layout:
        return Layout.of(shape, self.axis, self.block)

    def encode(self, tile: Array, channels: slice = _EVERY_CHANNEL) -> Array:
        """Unpacked codes for float32 values whose last axis but one runs over `channels`."""
        stored = self.dtype.numpy
        assert stored is not None
        if self.dtype is DType.FLOAT16:
            tile = tile.clip(-FLOAT16_LARGEST, FLOAT16_LARGEST)
        if not self.is_quantized:
            return tile.astype(stored)
        if self.multiplier is None:
            exact = self.zero_point[channels, None] + tile / self.scale[channels, None].astype(np.float64)
            return round_away(exact.clip(*self.codes)).astype(stored)
        with np.errstate(over="ignore"):
            scaled = tile * self.multiplier[channels, None]
        if self.dtype.bits > 16:  # float32 cannot hold these types' limits
            return round_away(scaled.astype(np.float64).clip(*self.codes)).astype(stored)
        return round_away_to(scaled.clip(*self.codes, out=scaled), stored)

    def decode(self, codes: Array, channels: slice = _EVERY_CHANNEL) -> Array:
        values: Array = codes.astype(np.float32)
        if self.is_quantized:
            values -= self.zero_point[channels, None].astype(np.float32)
            values *= self.scale[channels, None]
        return values

    def round_trip(self, tile: Array, channels: slice = _EVERY_CHANNEL) -> Array:
        return self.decode(self.encode(tile, channels), channels)


@cache
def plain(dtype: DType) -> Encoding:
    return Encoding(dtype)


FLOAT32 = plain(DType.FLOAT32)
FLOAT16 = plain(DType.FLOAT16)


@cache
def code_range(dtype: DType) -> tuple[int, int]:
    if dtype.name.startswith("U"):
        return 0, 2**dtype.bits - 1
    return -(2 ** (dtype.bits - 1)), 2 ** (dtype.bits - 1) - 1


def stored_encoding(tensor: Tensor) -> Encoding:
    """The encoding that a tensor already has. Parameters that do not fit its shape count as none."""
    parameters = tensor.quantization
    if parameters is None or not tensor.is_quantized or not tensor.dtype.bits:
        return plain(tensor.dtype)
    axis, block = None, 0
    scale, zero_point = parameters.scale, parameters.zero_point
    if isinstance(details := parameters.details, ScaleTensors):
        scale, zero_point = _whole(details.scales), _whole(details.zero_points)
        if scale is None or details.kind != "blockwise" or len(scale) * details.block_size != tensor.size:
            return plain(tensor.dtype)
        block = details.block_size
    elif details is not None or scale is None:
        return plain(tensor.dtype)
    elif len(scale) > 1:
        # Converters leave a depthwise filter's axis on its one-dimensional bias.
        axis = parameters.axis if len(tensor.shape) > 1 else 0
        if not 0 <= axis < len(tensor.shape) or tensor.shape[axis] != len(scale):
            return plain(tensor.dtype)
    if zero_point is None or len(zero_point) != len(scale):
        zero_point = np.full(len(scale), zero_point[0] if zero_point is not None and len(zero_point) else 0)
    return Encoding(
        tensor.dtype,
        scale.astype(np.float32, copy=False),
        zero_point.astype(np.int64, copy=False),
        axis,
        block,
        code_range(tensor.dtype),
    )


def _whole(tensor: Tensor | None) -> Array | None:
    if tensor is None or tensor.data is None or not tensor.stored_size:
        return None
    return read_elements(tensor.data, tensor.dtype, 0, tensor.stored_size)
