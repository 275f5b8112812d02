"""The best scale for each block of weights."""

import numpy as np

from quantscope.quant.numerics.formats import Format, block_scales
from quantscope.schema.dtypes import Array

# Of the scale that just holds the block. A larger one can win too, when the values happen to suit its steps.
_TRIED = np.array([1, 0.79, 0.84, 0.88, 0.92, 0.96, 1.04, 1.09], np.float32)


def best_scales(values: Array, number_format: Format, importance: Array | None = None) -> Array:
    """Each column of `values` is a block. `importance` weighs the squared error at each place in a block."""
    importance = np.ones(len(values), np.float32) if importance is None else importance
    holding = number_format.reach(values.min(axis=0), values.max(axis=0)) / number_format.highest
    scales = block_scales(holding * _TRIED[:, None])
    costs = np.empty_like(scales)
    for scale, cost in zip(scales, costs, strict=True):
        error = values * (1 / scale)
        error -= np.rint(error).clip(number_format.lowest, number_format.highest)
        cost[:] = importance @ np.square(error, out=error)
    return np.asarray(scales[(costs * scales * scales).argmin(axis=0), np.arange(scales.shape[1])])
