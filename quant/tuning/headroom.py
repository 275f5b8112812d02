"""Leaves room beyond the range of an activation of which calibration saw few independent values.

A regression's next sample may well be greater than the last hundred, and clipping it costs far more than
a coarser step does. No trial can show that gain, since the ranges cover the samples that trials run on.
"""

import math
from dataclasses import replace

from quantscope.quant.calibrate.calibration import Calibration
from quantscope.quant.metrics.scoring import EvalSet
from quantscope.quant.metrics.values import Values
from quantscope.quant.numerics.ranges import METHODS, Range
from quantscope.quant.plan.plan import Plan
from quantscope.quant.recipe.matching import match_rules
from quantscope.quant.recipe.recipe import Recipe
from quantscope.quant.tuning.layers import with_rules
from quantscope.quant.tuning.repair import AIM
from quantscope.quant.tuning.trials import Trial, Trials
from quantscope.schema.model import Tensor

_ENOUGH_VALUES = 20_000  # So many normal ones reach 3.9 deviations, which is the best range for eight bits.
_FRAMES_A_VALUE = 128  # A state changes slowly, so a stream's frames say far less than as many samples do.
_WORTH_A_RULE = 1.1
_AFFORDABLE = 1.25  # times the loss without it
_REASON = "few of its values were seen, so new samples will pass beyond their range"


def with_headroom(trials: Trials, eval_set: EvalSet, best: Trial, may_unequalize: bool) -> Trial:
    """Only as far as the task can spare the precision."""
    is_regression = any(m.kind == Values.kind and not m.is_guard for m in eval_set.tasks.metrics)
    if not (is_regression or eval_set.samples.is_stream):
        return best
    calibration, plans = trials.calibration, [trials.plan(best.recipe)]
    assert calibration is not None
    # Equalizing fits a range to each channel, and so to fewer values still.
    if may_unequalize and any(_growth(calibration, t, t.shape[-1]) > _WORTH_A_RULE for t in plans[0].gains):
        plans.insert(0, trials.plan(replace(best.recipe, equalize=False)))
    bearable = max(AIM, _AFFORDABLE * best.score.strain)
    found = (next(trials.run_each(eval_set, [_padded(plan, calibration)])) for plan in plans)
    return next((trial for trial in found if trial and trial.score.strain <= bearable), best)


def _padded(plan: Plan, calibration: Calibration) -> Recipe:
    ruled, extremes = match_rules(plan.model, plan.recipe).tensors, calibration.extremes()
    ranges = {
        tensor: {"range": _grown(seen, growth)}
        for tensor, decision in plan.tensors.items()
        if decision.range_method in METHODS and tensor in extremes
        if tensor not in ruled and tensor not in plan.gains
        if (seen := extremes[tensor].seen) and seen[0] < seen[1]
        if (growth := _growth(calibration, tensor)) > _WORTH_A_RULE
    }
    return with_rules(plan.model, plan.recipe, ranges, reason=_REASON)


def _growth(calibration: Calibration, tensor: Tensor, channels: int = 1) -> float:
    """The extremes of normal values grow with the root of their count's logarithm."""
    count = calibration.histograms[tensor].total / channels
    count /= _FRAMES_A_VALUE if calibration.samples.is_stream else 1
    return math.sqrt(math.log(_ENOUGH_VALUES) / math.log(max(count, 16)))


def _grown(seen: Range, growth: float) -> Range:
    """Values that never crossed zero are taken to be bounded there, as a ReLU's are."""
    low, high = seen
    room = (growth - 1) * (high - low) / (1 if 0 in seen else 2)
    return low - room if low < 0 else low, high + room if high > 0 else high
