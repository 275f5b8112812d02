"""A lazy source that holds only some rows and columns of another."""

import math
from collections.abc import Mapping

import numpy as np

from quantscope.quant.numerics.encoded import pack
from quantscope.schema.dtypes import Array, DType
from quantscope.schema.sources import Source, read_elements


class Sliced:
    """The elements of `source` whose index along each axis in `masks` is marked there."""

    def __init__(
        self, source: Source, dtype: DType, shape: tuple[int, ...], masks: Mapping[int, Array]
    ) -> None:
        self._source, self._dtype, self._shape = source, dtype, shape
        self._indices = [
            np.flatnonzero(masks[n]) if n in masks else np.arange(k) for n, k in enumerate(shape)
        ]
        self._key = (source, dtype, shape, tuple(indices.tobytes() for indices in self._indices))
        self._run = math.prod(map(len, self._indices[1:]))
        self.nbytes = dtype.nbytes(len(self._indices[0]) * self._run)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sliced) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def read(self, start: int, stop: int) -> Array:
        bits, (rows, *inner) = self._dtype.bits, self._indices
        if stop <= start:
            return np.empty(0, np.uint8)
        first, last = start * 8 // bits, -(-stop * 8 // bits)
        rows, run = rows[first // self._run : -(-last // self._run)], math.prod(self._shape[1:])
        held = read_elements(self._source, self._dtype, int(rows[0]) * run, (int(rows[-1]) + 1) * run)
        values = held.reshape(-1, *self._shape[1:])[np.ix_(rows - rows[0], *inner)].ravel()
        skipped = start - first * bits // 8
        return pack(values[first % self._run :][: last - first], self._dtype)[
            skipped : skipped + stop - start
        ]
