"""Lazy sources that encode another tensor's values as they are read."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from quantscope.quant.numerics.encoding import Encoding
from quantscope.quant.numerics.tiles import TILE_ELEMENTS, Layout
from quantscope.quant.numerics.values import real_tiles, real_values, values_key
from quantscope.schema.dtypes import Array, DType
from quantscope.schema.model import Tensor


def pack(codes: Array, dtype: DType) -> Array:
    """Flat codes as bytes. Narrower codes share a byte, the first in the lowest bits."""
    if dtype.bits >= 8:
        return codes.view(np.uint8)
    packed, bits = codes.view(np.uint8), dtype.bits
    while bits < 8:
        even = np.append(packed, np.uint8(0)) if len(packed) % 2 else np.ascontiguousarray(packed)
        pairs = even.view(np.uint16) & ((2**bits - 1) * 0x0101)
        pairs |= pairs >> (8 - bits)
        packed, bits = pairs.astype(np.uint8), 2 * bits
    return packed


class Encoded:
    """The bytes of `tensor` in `encoding`."""

    __slots__ = ("_encoding", "_hash", "_key", "_layout", "_size", "_tensor", "nbytes")

    def __init__(self, tensor: Tensor, encoding: Encoding) -> None:
        self._tensor, self._encoding, self._size = tensor, encoding, tensor.size
        self._layout = encoding.layout(tensor.shape)
        self._key = (values_key(tensor), encoding, encoding.codes, self._layout)
        self._hash = hash(self._key)
        self.nbytes = encoding.dtype.nbytes(self._size)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Encoded) and self._key == other._key

    def __hash__(self) -> int:
        return self._hash

    def read(self, start: int, stop: int) -> Array:
        encoding = self._encoding
        bits = encoding.dtype.bits
        first, last = start * 8 // bits, min(self._size, -(-stop * 8 // bits))
        if 0 < last - first == self._size <= TILE_ELEMENTS:  # one tile, as most tensors are
            codes = encoding.encode(real_values(self._tensor, 0, last).reshape(-1, *self._layout)).ravel()
        else:
            codes = self._codes(first, last)
        skipped = start - first * bits // 8
        return pack(codes, encoding.dtype)[skipped : skipped + stop - start]

    def _codes(self, first: int, last: int) -> Array:
        tiles = real_tiles(self._tensor, self._layout, first, last)
        parts = [self._encoding.encode(values, tile.channels).ravel() for tile, values in tiles]
        return np.concatenate(parts or [np.empty(0, np.uint8)])


@dataclass(frozen=True, eq=False)
class _Mapped:
    tensor: Tensor
    layout: Layout
    change: Callable[[Array, slice], Array]  # given a tile and its channels

    @property
    def nbytes(self) -> int:
        return 4 * self.tensor.size

    def read(self, start: int, stop: int) -> Array:
        first, last = start // 4, -(-stop // 4)
        tiles = real_tiles(self.tensor, self.layout, first, last)
        values = np.concatenate([self.change(values, tile.channels).ravel() for tile, values in tiles])
        return values.view(np.uint8)[start - 4 * first : stop - 4 * first]


def rounded(tensor: Tensor, encoding: Encoding) -> Tensor:
    """A float32 tensor, in no graph, of the values that `tensor` has after a trip through `encoding`."""
    source = _Mapped(tensor, encoding.layout(tensor.shape), encoding.round_trip)
    return Tensor(tensor.name, DType.FLOAT32, tensor.shape, source)


def scaled(tensor: Tensor, axis: int, factors: Array) -> Tensor:
    """A float32 tensor, in no graph, with each index of `axis` multiplied by its factor."""
    column = factors.astype(np.float32)[:, None]
    source = _Mapped(
        tensor, Layout.of(tensor.shape, axis), lambda values, channels: values * column[channels]
    )
    return Tensor(tensor.name, DType.FLOAT32, tensor.shape, source)
