"""Channels so much wider than the others that one scale for all leaves those few steps."""

import numpy as np

from quantscope.quant.analysis.distribution import channel_axis
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.plan.plan import Plan
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Tensor

OUTLIER_RATIO = 6


def spread(widths: Array) -> float:
    """The widest channel over the typical one."""
    live = widths[widths > 0]
    return float(live.max() / np.median(live)) if len(live) else 1.0


def weight_spread(statistics: Statistics, plan: Plan, weight: Tensor) -> float:
    """1 unless the plan gives the weight a single scale."""
    decision = plan.of_tensor(weight)
    if not decision.encoding or len(decision.encoding.scale) != 1 or len(weight.shape) < 2:
        return 1.0
    low, high, _ = statistics.extent(decision.values or weight, channel_axis(weight, decision.encoding))
    return spread(np.maximum(-low, high))
