"""Balanced rounding: the errors of each kernel, and of each filter, add up to about zero.

A layer's inputs are alike at neighbouring places, and after a ReLU they share a positive mean. Errors that
add up to zero cancel against both. It is the idea of SQuant (Guo et al., 2022), and needs only the weights.
"""

from dataclasses import dataclass, field

import numpy as np

from quantscope.quant.numerics.encoded import pack
from quantscope.quant.numerics.encoding import Encoding
from quantscope.quant.numerics.values import real_values, values_key
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Tensor


def round_balanced(exact: Array) -> Array:
    """For filters × input channels × places of the kernel, in steps.

    Each goes to a whole number beside it.
    """
    below = np.floor(exact)
    rests = exact - below
    owed = rests.sum(axis=2, dtype=np.float64)
    whole = np.floor(owed)
    left = owed - whole
    ups = whole + _largest(left, np.rint(left.sum(axis=1)))
    return np.asarray(below + (ups[..., None] if exact.shape[2] == 1 else _largest(rests, ups)))


def _largest(values: Array, counts: Array) -> Array:
    """Whether each is among that many largest along the last axis. Of equal ones, the first wins."""
    chosen = np.empty(values.shape, bool)
    order = np.argsort(-values, axis=-1, kind="stable")
    np.put_along_axis(chosen, order, np.arange(values.shape[-1]) < counts[..., None], axis=-1)
    return chosen


@dataclass(frozen=True)
class Balanced:
    """The bytes of a layer's weight in `encoding`, worked out as they are read."""

    tensor: Tensor = field(compare=False)
    encoding: Encoding
    is_depthwise: bool
    key: object = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "key", (values_key(self.tensor), self.tensor.shape, self.encoding.codes))

    @property
    def nbytes(self) -> int:
        return self.encoding.dtype.nbytes(self.tensor.size)

    def read(self, start: int, stop: int) -> Array:
        tensor, bits = self.tensor, self.encoding.dtype.bits
        # Four filters at a time, so that packed codes start at a byte. A depthwise one's are interleaved.
        unit = tensor.size if self.is_depthwise else 4 * tensor.size // tensor.shape[0]
        first, last = start * 8 // bits // unit * unit, min(tensor.size, -(-stop * 8 // bits // unit) * unit)
        skipped = start - first * bits // 8
        return pack(self._codes(first, last), self.encoding.dtype)[skipped : skipped + stop - start]

    def _codes(self, first: int, last: int) -> Array:
        encoding, shape = self.encoding, self.tensor.shape
        channels, run = encoding.layout(shape)
        owners = np.arange(first, last) // run % channels if channels > 1 else 0
        exact = real_values(self.tensor, first, last).ravel() / encoding.scale[owners] + encoding.zero_point[
            owners
        ].astype(np.float32)
        places = int(np.prod(shape[1:-1]))
        filters = exact.clip(*encoding.codes).reshape(-1, places, shape[-1])
        order = (2, 0, 1) if self.is_depthwise else (0, 2, 1)
        codes = round_balanced(filters.transpose(order)).transpose(np.argsort(order))
        return codes.astype(encoding.dtype.numpy).ravel()
