"""Adds rules for the few layers that ruin a model, when no choice of range or rounding can mend it."""

from quantscope.quant.base import text
from quantscope.quant.comparison.verify import WARNING_DB
from quantscope.quant.metrics.scoring import EvalSet
from quantscope.quant.plan.plan import Plan
from quantscope.quant.planners.planner import make_plan
from quantscope.quant.recipe.matching import match_rules
from quantscope.quant.tuning.layers import alone, find_layers, with_rules
from quantscope.quant.tuning.outliers import OUTLIER_RATIO, weight_spread
from quantscope.quant.tuning.trials import Trial, Trials

RUINED_DB = WARNING_DB + 3
_SAMPLES_A_LAYER = 16
_HEALTHY_DB = 25.0
_WORTHWHILE_DB = 1.0
Fallback = tuple[Trial, tuple[str, ...]]  # with a warning, if rules were added


def split_scales(trials: Trials, eval_set: EvalSet, best: Trial) -> Fallback:
    """The schemes give a dense layer one scale, which a transformer's outlier channels swamp."""
    if best.recipe.hybrid_scheme == "previous":  # which promises one scale, for old runtimes
        return best, ()
    plan = _plan(trials, best)
    ruled = match_rules(plan.model, best.recipe).tensors
    swamped = [
        weight
        for layer in find_layers(plan)
        for weight in layer.weights
        if weight not in ruled and weight_spread(trials.statistics, plan, weight) > OUTLIER_RATIO
    ]
    if not swamped:
        return best, ()
    recipe = with_rules(plan.model, best.recipe, {weight: {"granularity": "channel"} for weight in swamped})
    trial = next(trials.run_each(eval_set, [recipe]))
    if not trial or trial.score.gain_over(best.score) < _WORTHWHILE_DB:
        return best, ()
    warning = (
        f"auto added rules that give {text.counted(len(swamped), 'weight')} with outlier channels a scale "
        f"for each channel, since the output had only {text.decibels(best.score.sqnr_db)}. Choosing the "
        "weight range yourself turns that off."
    )
    return trial, (warning,)


def widen_activations(trials: Trials, eval_set: EvalSet, best: Trial) -> Fallback:
    """Widens the worst layers, but only if one of them ruins the output by its activations alone."""
    plan = _plan(trials, best)
    ruled = match_rules(plan.model, best.recipe).operators
    layers = [layer for layer in find_layers(plan) if not ruled.keys() & set(layer.operators)]
    short = trials.layer_eval_set(eval_set.samples, _SAMPLES_A_LAYER)
    recipes = [alone(plan, layer, weights=False) for layer in layers]
    found = zip(
        trials.run_each(short, recipes, "Finding the layers that integers destroy"), layers, strict=True
    )
    worst_first = sorted(
        ((trial.score.sqnr_db, layer) for trial, layer in found if trial), key=lambda pair: pair[0]
    )
    if not worst_first or worst_first[0][0] >= WARNING_DB:
        return best, ()
    precision = "int16" if best.recipe.integer_only else "float32"
    suspects = [(sqnr, layer) for sqnr, layer in worst_first if sqnr < _HEALTHY_DB]
    # Each step keeps those before it: among several bad layers, mending one alone hardly shows.
    recipes = [best.recipe]
    for _, layer in suspects:
        integers = [op for op in layer.operators if plan.of_operator(op).kernel in ("int8", "int16")]
        types = {weight: {"type": plan.dtype_of(weight).label} for weight in layer.weights}
        recipes.append(with_rules(plan.model, recipes[-1], types, dict.fromkeys(integers, precision)))
    taken = 0
    for count, trial in enumerate(trials.run_each(eval_set, recipes[1:], "Widening those layers"), 1):
        if trial and trial.score.gain_over(best.score) >= _WORTHWHILE_DB:
            best, taken = trial, count
    widened = [f"{text.operator(layer.lead)} ({text.decibels(sqnr)})" for sqnr, layer in suspects[:taken]]
    warning = (
        f"auto added rules that give these layers {precision} activations, since each alone brought the "
        f"output down to the figure shown: {text.listed(widened, 8)}. Choosing the activation range "
        "yourself turns that off."
    )
    return best, (warning,) if widened else ()


def _plan(trials: Trials, trial: Trial) -> Plan:
    return make_plan(trials.statistics, trial.recipe, trials.progress.quiet(), trials.calibration)
