"""Adds rules for what ruins a model's task, when no choice of range or rounding can mend it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from quantscope.quant.base import text
from quantscope.quant.metrics.scoring import EvalSet
from quantscope.quant.recipe.matching import match_rules
from quantscope.quant.recipe.recipe import Recipe, mode_of
from quantscope.quant.tuning.layers import find_layers, with_rules
from quantscope.quant.tuning.logit_ranges import logit_ranges
from quantscope.quant.tuning.outliers import OUTLIER_RATIO, weight_spread
from quantscope.quant.tuning.trials import Trial, Trials
from quantscope.schema.dtypes import DType

AIM = 0.3  # the strain that a repair aims for, which leaves room for the luck of the samples
_SPARED_SHARE = 1 / 32  # of the weights, so that the file grows by at most 3%
WORTHWHILE_DB, CLEARLY_BETTER_DB = 1.0, 3.0


class Repair(NamedTuple):
    trial: Trial
    warnings: tuple[str, ...] = ()  # one, if rules were added


def clip_logits(trials: Trials, eval_set: EvalSet, best: Trial) -> Repair:
    """A long tail of certain rejections would take all the steps from where decisions are made."""
    plan = trials.plan(best.recipe)
    ruled = match_rules(plan.model, best.recipe).tensors
    assert trials.calibration is not None
    found = logit_ranges(plan.model, eval_set.tasks, trials.calibration)
    ranges = {tensor: {"range": limits} for tensor, limits in found.items() if tensor not in ruled}
    if not ranges:
        return Repair(best)
    reason = "a logit matters only near its threshold"
    trial = next(trials.run_each(eval_set, [with_rules(plan.model, best.recipe, ranges, reason=reason)]))
    # Other faults may hide the gain for now, and the cut costs the task nothing.
    if not trial or trial.score.gain_over(best.score) < -WORTHWHILE_DB:
        return Repair(best)
    names = text.listed([f'"{text.elided(tensor.label, 40)}"' for tensor in ranges], 3)
    warning = (
        f"auto added rules that cut the logits in {names} to the range where decisions are made, so values "
        "far from the threshold come out nearer to it. Choosing the activation range yourself turns that off."
    )
    return Repair(trial, (warning,))


def without_idle_ranges(trials: Trials, trial: Trial, given: Recipe) -> Trial:
    """A tensor whose range one repair cut may have been left in float by the next."""
    plan = trials.plan(trial.recipe)
    idle = {
        tensor: {"range": None}
        for tensor, rule in match_rules(plan.model, trial.recipe).tensors.items()
        if rule.range and plan.of_tensor(tensor).range_method is None
    }
    own = match_rules(plan.model, given).tensors
    idle = {tensor: change for tensor, change in idle.items() if tensor not in own}
    return replace(trial, recipe=with_rules(plan.model, trial.recipe, idle)) if idle else trial


def split_scales(trials: Trials, eval_set: EvalSet, best: Trial) -> Repair:
    """The schemes give a dense layer one scale, which a transformer's outlier channels swamp."""
    if best.recipe.hybrid_scheme == "previous":  # which promises one scale, for old runtimes
        return Repair(best)
    plan = trials.plan(best.recipe)
    ruled = match_rules(plan.model, best.recipe).tensors
    swamped = {
        weight: {"granularity": "channel"}
        for layer in find_layers(plan)
        for weight in layer.weights
        if weight not in ruled and weight_spread(trials.statistics, plan, weight) > OUTLIER_RATIO
    }
    if not swamped:
        return Repair(best)
    recipe = with_rules(plan.model, best.recipe, swamped, reason="an outlier channel swamps the others")
    trial = next(trials.run_each(eval_set, [recipe]))
    if not trial or trial.score.gain_over(best.score) < WORTHWHILE_DB:
        return Repair(best)
    warning = (
        f"auto added rules that give {text.counted(len(swamped), 'weight')} with outlier channels a scale "
        f"for each channel, since the result had only {best.score.text}. Choosing the weight range yourself "
        "turns that off."
    )
    return Repair(trial, (warning,))


def smooth_outliers(trials: Trials, eval_set: EvalSet, best: Trial) -> Repair:
    """Widening would mend the same harm by taking the dense layers themselves out of integers."""
    recipe = replace(best.recipe, smooth=True)
    if best.recipe.smooth or recipe.integer_only or not (smoothed := trials.plan(recipe).smoothed):
        return Repair(best)
    trial = next(trials.run_each(eval_set, [recipe], "Smoothing outlier channels"))
    if not trial or trial.score.gain_over(best.score) < CLEARLY_BETTER_DB:
        return Repair(best)
    warning = (
        f"auto smoothed outlier channels in {text.counted(len(smoothed), 'activation')}, since the result "
        f"had only {best.score.text}. Their dense layers compute in integers, and the steps between those in "
        "float. Choosing the activation range yourself turns that off."
    )
    return Repair(trial, (warning,))


def spare_small_weights(trials: Trials, eval_set: EvalSet, best: Trial) -> Trial:
    """Four bits save next to nothing on the smallest weights, such as depthwise filters, and often
    cost most.
    """
    plan, best = trials.plan(best.recipe), trials.run(eval_set, best.recipe)
    if mode_of(best.recipe).is_integer:  # There the activations' noise hid the gain when it was measured.
        return best
    ruled = match_rules(plan.model, best.recipe).tensors
    narrow = [
        weight for weight in plan.tensors if plan.dtype_of(weight) is DType.INT4 and weight not in ruled
    ]
    sizes = np.sort([weight.size for weight in narrow])
    too_large = sizes[np.cumsum(sizes) > _SPARED_SHARE * sizes.sum()].min(initial=2**62)
    spared = {weight: {"type": "int8"} for weight in narrow if weight.size < too_large}
    recipe = with_rules(
        plan.model, best.recipe, spared, reason="four bits would save little on so small a weight"
    )
    trial = next(trials.run_each(eval_set, [recipe]))
    return trial if trial and trial.score.gain_over(best.score) > best.score.chance_db else best
