"""Channels so much wider than the others that one scale for all leaves those few steps."""

import numpy as np

from quantscope.quant.operators.table import facts_of
from quantscope.quant.plan.plan import Plan
from quantscope.quant.statistics import Statistics
from quantscope.quant.tuning.layers import Layer
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Tensor

OUTLIER_RATIO = 6


def spread(widths: Array) -> float:
    """The widest channel over the typical one."""
    live = widths[widths > 0]
    return float(live.max() / np.median(live)) if len(live) else 1.0


def weight_spread(statistics: Statistics, plan: Plan, layer: Layer, weight: Tensor) -> float:
    """1 unless the plan gives the weight a single scale."""
    decision, axis = plan.of_tensor(weight), facts_of(layer.lead).axis or 0
    if not decision.encoding or len(decision.encoding.scale) != 1 or len(weight.shape) < 2:
        return 1.0
    low, high, _ = statistics.extent(decision.values or weight, axis if axis < len(weight.shape) else 0)
    return spread(np.maximum(-low, high))
