"""A constant tensor's real values, whatever type it is stored in."""

from collections.abc import Iterator

import numpy as np

from quantscope.quant.numerics.encoding import FLOAT32, Encoding, stored_encoding
from quantscope.quant.numerics.tiles import Layout, Tile
from quantscope.schema.dtypes import Array, DType
from quantscope.schema.model import Tensor
from quantscope.schema.sources import InMemory, read_elements


def stored_values(tensor: Tensor, start: int, stop: int) -> Array:
    assert tensor.data is not None
    return read_elements(tensor.data, tensor.dtype, start, stop)


def real_values(tensor: Tensor, start: int = 0, stop: int | None = None) -> Array:
    """Flat float32 values, dequantized; a complex number gives its magnitude. By default all of them."""
    return _real_values(tensor, _encoding(tensor), start, tensor.stored_size if stop is None else stop)


def real_tiles(
    tensor: Tensor, layout: Layout | None = None, start: int = 0, stop: int | None = None
) -> Iterator[tuple[Tile, Array]]:
    """The real values a tile at a time, each shaped as its tile."""
    size = tensor.stored_size
    encoding = _encoding(tensor)
    for tile in (layout or Layout(1, max(1, size))).tiles(start, size if stop is None else stop):
        yield tile, _real_values(tensor, encoding, tile.start, tile.stop).reshape(tile.shape)


def values_key(tensor: Tensor) -> tuple[object, ...]:
    """Equal for tensors that hold the same flat real values because they share a buffer."""
    return tensor.data, tensor.dtype, tensor.stored_size, tensor.quantization if tensor.is_quantized else None


def float_constant(name: str, values: Array) -> Tensor:
    """A tensor that belongs to no graph, holding values that we computed."""
    return Tensor(name, DType.FLOAT32, values.shape, InMemory(values.astype(np.float32).tobytes()))


def _encoding(tensor: Tensor) -> Encoding:
    if tensor.quantization is None or tensor.dtype is DType.FLOAT32:
        return FLOAT32
    encoding = stored_encoding(tensor)
    # A sparse tensor's stored values do not line up with its channels.
    return FLOAT32 if tensor.sparsity and len(encoding.scale) > 1 else encoding


def _real_values(tensor: Tensor, encoding: Encoding, start: int, stop: int) -> Array:
    stored = stored_values(tensor, start, stop)
    if stored.dtype == np.float32:
        return stored
    with np.errstate(over="ignore", invalid="ignore"):
        if not encoding.is_quantized:
            return (np.abs(stored) if stored.dtype.kind == "c" else stored).astype(np.float32)
        values = np.empty(len(stored), np.float32)
        for tile in encoding.layout(tensor.shape).tiles(start, stop):
            part = slice(tile.start - start, tile.stop - start)
            values[part] = encoding.decode(stored[part].reshape(tile.shape), tile.channels).ravel()
    return values
