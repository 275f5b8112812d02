"""What the methods share that amplify an activation's channels, and let weights make up for it."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from quantscope.quant.base.memory import Memory
from quantscope.quant.numerics.encoded import scaled
from quantscope.quant.numerics.histogram import Histogram
from quantscope.quant.plan.constants import Constant
from quantscope.quant.plan.draft import Draft
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Tensor

if TYPE_CHECKING:
    from quantscope.quant.calibrate.calibration import Calibration


def is_private(draft: Draft, tensor: Tensor | None) -> bool:
    """Whether it is a constant of one reader, whose values may be changed."""
    constant = draft.constants.get(tensor) if tensor else None
    if constant is None or constant.is_output or len(constant.uses) > 1 or constant.trained_grids:
        return False
    stored = constant.stored
    return not (stored.is_quantized or stored.sparsity or draft.statistics.extent(constant.values).non_finite)


def rescaled(memory: Memory, constant: Constant, cause: Tensor, axis: int, factors: Array) -> Constant:
    """The same object each time, so that what was measured of it is found again."""

    def build() -> Constant:
        values = constant.values
        # A depthwise filter may have several output channels for each input channel.
        spread = np.repeat(factors, values.shape[axis] // len(factors))
        return replace(constant, new_values=scaled(values, axis % len(values.shape), spread))

    return memory.remember((constant, cause), build)


def amplified_histograms(
    draft: Draft, calibration: Calibration, gains: dict[Tensor, Array]
) -> dict[Tensor, Histogram]:
    extremes = calibration.extremes(draft.progress)
    ranges = {}
    for tensor, factors in gains.items():
        lows, highs = extremes[tensor].by_channel or (factors, factors)
        ranges[tensor] = (float((lows * factors).min()), float((highs * factors).max()))
    return calibration.count(ranges, gains, draft.progress) if gains else {}
