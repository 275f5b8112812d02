"""TFLite rounds halves away from zero; numpy rounds them to even."""

import numpy as np

from quantscope.schema.dtypes import Array

_SIGN_BIT = np.uint32(0x8000_0000)
# Adding a whole 0.5 would carry the largest float below one half up to 1.
_ALMOST_HALF = np.nextafter(np.float32(0.5), np.float32(0)).view(np.uint32)


def round_away(values: Array) -> Array:
    whole: Array = np.trunc(values)
    rounded: Array = whole + np.trunc(2 * (values - whole))
    return rounded


def round_away_to(values: Array, dtype: np.dtype[np.generic]) -> Array:
    """The fast form, for float32 values that fit `dtype`. Overwrites `values`."""
    half = values.view(np.uint32) & _SIGN_BIT
    half |= _ALMOST_HALF
    values += half.view(np.float32)
    return values.astype(dtype)
