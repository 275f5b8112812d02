"""A recipe's twin whose min-max ranges know nothing of the samples that were held out."""

from quantscope.quant.calibrate.calibration import Calibration
from quantscope.quant.plan.plan import Plan
from quantscope.quant.recipe.recipe import Recipe
from quantscope.quant.tuning.layers import with_rules

_NOTICEABLY_NARROWER = 0.95


def with_blind_ranges(plan: Plan, calibration: Calibration) -> Recipe | None:
    """None if the held-out samples made no difference to any range."""
    chosen = [
        tensor
        for tensor, decision in plan.tensors.items()
        if decision.range_method == "minmax" and not tensor.data and tensor not in plan.gains
    ]
    extremes = calibration.extremes() if chosen else {}
    ranges = {
        tensor: {"range": found.seen}
        for tensor in chosen
        if (found := extremes.get(tensor)) and found.seen
        if 0 < found.seen[1] - found.seen[0] < _NOTICEABLY_NARROWER * (found.high - found.low)
    }
    return with_rules(plan.model, plan.recipe, ranges) if ranges else None
