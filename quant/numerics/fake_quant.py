"""The grid that a FakeQuant operator rounds to."""

import numpy as np
import numpy.typing as npt

from quantscope.quant.numerics.encoding import Encoding
from quantscope.quant.numerics.rounding import round_away
from quantscope.schema.dtypes import DType

BITS = range(2, 17)


def fake_quant_encoding(low: npt.ArrayLike, high: npt.ArrayLike, bits: int, narrow: bool) -> Encoding | None:
    """None if the parameters make no sense. A range without zero is shifted to hold it, not widened."""
    lows, highs = np.array(low, np.float32, ndmin=1), np.array(high, np.float32, ndmin=1)
    if bits not in BITS or lows.shape != highs.shape:
        return None
    first, last = int(narrow), 2**bits - 1
    with np.errstate(over="ignore", invalid="ignore"):
        scale = (highs - lows) / np.float32(last - first)
    if not (np.isfinite(scale) & (scale >= np.finfo(np.float32).tiny)).all():
        return None
    zero_point = round_away(np.float32(first) - lows / scale).clip(first, last).astype(np.int64)
    return Encoding(DType.UINT16, scale, zero_point, codes=(first, last))
