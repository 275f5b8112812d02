"""Gives the hybrid kernel to layers that an integer mode left in float, wherever that does no harm.

Behind DEQUANTIZE a layer runs at the original's speed and takes its memory. The hybrid kernel quantizes each
row of its input by that row's own range, which is often enough where one range for all samples was not.
"""

from quantscope.quant.analysis.cost import constants_read, macs
from quantscope.quant.analysis.filter_banks import find_filter_banks
from quantscope.quant.metrics.scoring import EvalSet
from quantscope.quant.operators.table import facts_of
from quantscope.quant.plan.exact import find_exact
from quantscope.quant.recipe.matching import match_rules
from quantscope.quant.recipe.recipe import Recipe
from quantscope.quant.tuning.layers import with_rules
from quantscope.quant.tuning.repair import AIM
from quantscope.quant.tuning.trials import Trials
from quantscope.schema.model import Operator

_FEWEST_WEIGHTS = 1024  # On fewer, quantizing the input costs what the kernel saves.
_MOST_TRIALS = 7
_AFFORDABLE = 1.1  # times the loss without it
_REASON = "it needs float activations, and bears the faster hybrid kernel"


def with_hybrid_layers(trials: Trials, eval_set: EvalSet, recipe: Recipe, given: Recipe) -> Recipe:
    """Tries all of them, and then halves of those that fail. The user's rules, in `given`, stay."""
    if not (layers := _candidates(trials, recipe, given)):
        return recipe
    bearable = max(AIM, _AFFORDABLE * trials.run(eval_set, recipe).score.strain)
    groups = [layers]
    for _ in range(_MOST_TRIALS):
        group = groups.pop(0)
        trial = next(trials.run_each(eval_set, [_hybrid(trials, recipe, group)], "Trying hybrid kernels"))
        if trial and trial.score.strain <= bearable:
            recipe = trial.recipe
        elif half := len(group) // 2:
            groups += [group[:half], group[half:]]
        if not groups:
            break
    return recipe


def _hybrid(trials: Trials, recipe: Recipe, layers: list[Operator]) -> Recipe:
    return with_rules(trials.model, recipe, {}, dict.fromkeys(layers, "hybrid"), _REASON)


def _candidates(trials: Trials, recipe: Recipe, given: Recipe) -> list[Operator]:
    """The costliest first. Quiet sounds and sizes need float even if these samples do not show it."""
    model, plan = trials.model, trials.plan(recipe)
    floats = [
        operator
        for operator in model.operators()
        if facts_of(operator).hybrid and plan.of_operator(operator).kernel == "float"
        if sum(tensor.size for tensor in constants_read(operator)) >= _FEWEST_WEIGHTS
    ]
    if not floats:
        return []
    spared, exact = {*match_rules(model, given).operators, *find_filter_banks(model)}, find_exact(model)
    free = [op for op in floats if op not in spared and exact.keys().isdisjoint(op.inputs)]
    plan = trials.plan(_hybrid(trials, recipe, free))
    return sorted((op for op in free if plan.of_operator(op).kernel == "hybrid"), key=macs, reverse=True)
