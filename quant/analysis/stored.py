"""A tensor's values before and after quantization, read a stretch at a time."""

from typing import NamedTuple

import numpy as np

from quantscope.quant.numerics.encoding import Encoding, stored_encoding
from quantscope.quant.numerics.values import real_tiles, real_values, stored_values
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Tensor
from quantscope.schema.sources import Source, read_elements


class Stored(NamedTuple):
    """Real values, and how they will be stored."""

    values: Tensor
    encoding: Encoding | None = None  # None: as they are
    codes: Source | None = None  # if not rounded to nearest
    measured: Tensor | None = None  # an activation in the quantized model, with earlier layers' errors

    @property
    def changes(self) -> bool:
        return bool(self.encoding or self.measured)

    def after(self, start: int, stop: int) -> Array:
        """The real values that flat elements `start` to `stop` become."""
        return real_values(self.measured, start, stop) if self.measured else self._coded(start, stop)[1]

    def steps(self, start: int, stop: int) -> Array:
        """The distance between levels at each of those elements; 0 if there are no levels."""
        if not self.encoding or not self.encoding.is_quantized:
            return np.zeros(stop - start, np.float32)
        tiles = self.encoding.layout(self.values.shape).tiles(start, stop)
        scale = self.encoding.scale
        return np.concatenate([np.broadcast_to(scale[t.channels, None], t.shape) for t in tiles], axis=None)

    def columns(self, tensor: Tensor, start: int, stop: int) -> dict[str, Array]:
        """Those elements for a table, by column title. `tensor` is what the file holds."""
        real, own = real_values(self.values, start, stop), stored_encoding(tensor)
        columns = {"Value": real}
        if self.values is tensor and not own.is_quantized:
            columns["Value"] = stored_values(tensor, start, stop)  # a large integer does not survive float32
        if self.changes:
            after = self.after(start, stop)
            with np.errstate(invalid="ignore"):
                columns |= {"After": after, "Error": after - real}
            if self.encoding and self.encoding.is_quantized:
                columns |= _parameters(self._coded(start, stop)[0], self.encoding, self.values.shape, start)
        elif own.is_quantized and not tensor.sparsity:
            columns |= _parameters(stored_values(tensor, start, stop), own, tensor.shape, start)
        return columns

    def _coded(self, start: int, stop: int) -> tuple[Array, Array]:
        """Flat codes, and the real values that they stand for."""
        tensor, encoding = self.measured or self.values, self.encoding
        assert encoding is not None
        codes, values = [], []
        for tile, real in real_tiles(tensor, encoding.layout(tensor.shape), start, stop):
            if self.codes:
                coded = read_elements(self.codes, encoding.dtype, tile.start, tile.stop).reshape(tile.shape)
            else:
                coded = encoding.encode(real, tile.channels)
            codes.append(coded.ravel())
            values.append(encoding.decode(coded, tile.channels).ravel())
        return np.concatenate(codes), np.concatenate(values)


def _parameters(codes: Array, encoding: Encoding, shape: tuple[int, ...], start: int) -> dict[str, Array]:
    channels, run = encoding.layout(shape)
    channel = np.arange(start, start + len(codes)) // run % channels
    return {"Code": codes, "Scale": encoding.scale[channel], "Zero point": encoding.zero_point[channel]}
