"""TFLite rounds halves away from zero; numpy rounds them to even."""

import numpy as np

from quantscope.schema.dtypes import Array

_LAST_BIT = np.uint32(1)


def round_away(values: Array) -> Array:
    whole: Array = np.trunc(values)
    rounded: Array = whole + np.trunc(2 * (values - whole))
    return rounded


def round_away_to(values: Array, dtype: np.dtype[np.generic]) -> Array:
    """The fast form, for float32 values that fit `dtype`, of at most 16 bits. Overwrites `values`."""
    # At this size a half has 0 for its last bit. Setting it moves halves outwards, and nothing across one.
    bits = values.view(np.uint32)
    bits |= _LAST_BIT
    return np.rint(values, out=values).astype(dtype)
