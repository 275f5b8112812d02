"""Widens the layers that cost the task most, each in the mildest way that is enough."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate

from quantscope.quant.analysis.size import model_size
from quantscope.quant.base import text
from quantscope.quant.metrics.scoring import EvalSet, Score
from quantscope.quant.plan.plan import Plan
from quantscope.quant.recipe.matching import match_rules
from quantscope.quant.recipe.recipe import Recipe, mode_of
from quantscope.quant.tuning.layers import Layer, alone, find_layers, with_rules
from quantscope.quant.tuning.repair import AIM, CLEARLY_BETTER_DB, WORTHWHILE_DB, Repair
from quantscope.quant.tuning.trials import Trial, Trials
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Operator, Tensor

_SAMPLES_A_LAYER = 32
# Of the original's size: how far the file may grow for a layer that does harm, and for one that ruins it.
_LARGEST, _LARGEST_IF_RUINED = 0.5, 0.9
# Whoever asks for integers wants most layers to keep them. More are widened only while the harm is plain.
_SHARE_OF_OPERATORS, _FEW_LAYERS = 1 / 3, 8
_PLAIN_STRAIN, _PLAIN_FIGURE = 2.5, 0.92


@dataclass(frozen=True, eq=False)
class _Way:
    """One way of widening a layer."""

    words: str
    operators: dict[Operator, str]
    weights: dict[Tensor, dict[str, str]] = field(default_factory=dict)
    added_bytes: int = 0

    def applied(self, plan: Plan, recipe: Recipe, reason: str | None = None) -> Recipe:
        return with_rules(plan.model, recipe, self.weights, self.operators, reason)


@dataclass(eq=False)
class _Suspect:
    layer: Layer
    recipe: Recipe  # with this layer alone quantized
    score: Score  # of that recipe
    strain: float  # what is left of that score's with the way chosen
    way: _Way | None = None


def widen_layers(trials: Trials, eval_set: EvalSet, best: Trial, with_weights: bool) -> Repair:
    """Without `with_weights`, the weights neither count as a cause nor change."""
    plan = trials.plan(best.recipe)
    short = trials.layer_eval_set(eval_set.samples, _SAMPLES_A_LAYER)
    suspects = _suspects(trials, short, plan, with_weights)
    _choose_ways(trials, short, plan, suspects, best.size, with_weights)
    mended = [(suspect, suspect.way) for suspect in suspects if suspect.way]
    # Each step keeps those before it: among several bad layers, mending one alone hardly shows.
    recipes = [best.recipe]
    for suspect, way in mended:
        recipes.append(way.applied(plan, recipes[-1], _reason(suspect.score)))
    before, taken = best.score, 0
    allowed = _affordable(plan, [way for _, way in mended])
    for count in sorted({*_counts(len(mended)), min(allowed, len(mended))} - {0}):
        if count > allowed and not _is_plainly_harmed(best.score):
            break
        trials.progress.report("Widening those layers", count / len(recipes))
        trial = next(trials.run_each(eval_set, [recipes[count]]))
        needed = WORTHWHILE_DB / 2 if best.score.strain > 1 else CLEARLY_BETTER_DB
        if trial and trial.score.gain_over(best.score) >= needed:
            best, taken = trial, count
        if best.score.strain <= AIM or (best.score.strain <= 1 and count > 2 * taken):
            break
    if not taken:
        return Repair(best)
    changed = text.listed([f"{text.operator(s.layer.lead)} ({way.words})" for s, way in mended[:taken]], 6)
    setting = "activation" if _integer_operators(plan, list(plan.operators)) else "weight"
    warning = (
        f"auto added rules that widen {text.counted(taken, 'layer')}, since the result had only "
        f"{before.text}: "
        f"{changed}. Choosing the {setting} range yourself turns that off."
    )
    return Repair(best, (warning,))


def _affordable(plan: Plan, ways: list[_Way]) -> int:
    """How many of the first ones leave most operators in integers."""
    if not mode_of(plan.recipe).is_integer:
        return len(ways)
    most = _SHARE_OF_OPERATORS * sum(len(layer.operators) for layer in find_layers(plan))
    return max(_FEW_LAYERS, sum(total <= most for total in accumulate(len(way.operators) for way in ways)))


def _is_plainly_harmed(score: Score) -> bool:
    is_low = score.fidelity is not None and score.fidelity < _PLAIN_FIGURE
    return score.strain > (1 if is_low else _PLAIN_STRAIN)


def _reason(alone: Score) -> str:
    figure = alone.figure
    if figure and figure.value is not None and figure.value < figure.metric.good:
        return f"quantized alone, its layer leaves {alone.text}"
    return "its layer is among those whose noise adds up to harm the task"


def _counts(most: int) -> Iterator[int]:
    count = 0
    while count < most:
        yield (count := min(most, count + max(1, count // 3)))


def _suspects(trials: Trials, eval_set: EvalSet, plan: Plan, with_weights: bool) -> list[_Suspect]:
    """The worst first, until the harm of all the others together is bearable."""
    rules = match_rules(plan.model, plan.recipe)
    layers = [
        layer
        for layer in find_layers(plan)
        if not rules.operators.keys() & set(layer.operators)
        and not any(rule and (rule.type or rule.range) for rule in map(rules.tensors.get, layer.weights))
    ]
    recipes = [alone(plan, layer, weights=with_weights) for layer in layers]
    found = trials.run_each(eval_set, recipes, "Finding the layers that harm the task")
    measured = [
        _Suspect(layer, trial.recipe, trial.score, trial.score.strain)
        for layer, trial in zip(layers, found, strict=True)
        if trial
    ]
    measured.sort(key=lambda suspect: suspect.strain)
    sums = accumulate(suspect.strain for suspect in measured)
    return [suspect for suspect, total in zip(measured, sums, strict=True) if total > AIM / 2][::-1]


def _choose_ways(
    trials: Trials, eval_set: EvalSet, plan: Plan, suspects: list[_Suspect], size: int, with_weights: bool
) -> None:
    original, enough = model_size(plan.model), AIM / 2 / max(1, len(suspects))
    untried = {suspect: _ways(plan, suspect.layer, with_weights) for suspect in suspects}
    while pairs := [(s, way) for s in suspects if s.strain > enough and (way := next(untried[s], None))]:
        recipes = [_alone(plan, suspect, way, with_weights) for suspect, way in pairs]
        found = trials.run_each(eval_set, recipes, "Trying ways to widen them")
        for (suspect, way), trial in zip(pairs, found, strict=True):
            grown = size + way.added_bytes - (suspect.way.added_bytes if suspect.way else 0)
            limit = original * (_LARGEST_IF_RUINED if suspect.strain > 1 else _LARGEST)
            if trial and trial.score.strain < suspect.strain / 2 and grown <= max(limit, size):
                suspect.way, suspect.strain, size = way, trial.score.strain, grown


def _alone(plan: Plan, suspect: _Suspect, way: _Way, with_weights: bool) -> Recipe:
    return (way if with_weights else replace(way, weights={})).applied(plan, suspect.recipe)


def _integer_operators(plan: Plan, operators: list[Operator]) -> list[Operator]:
    return [op for op in operators if plan.of_operator(op).kernel in ("int8", "int16")]


def _ways(plan: Plan, layer: Layer, with_weights: bool) -> Iterator[_Way]:
    """The mildest first."""
    precision = "int16" if plan.recipe.integer_only else "float32"
    integers = _integer_operators(plan, list(layer.operators))
    hybrids = [op for op in layer.operators if plan.of_operator(op).kernel == "hybrid"]
    weights = [w for w in layer.weights if (found := plan.of_tensor(w).encoding) and found.is_quantized]
    kept = {weight: {"type": plan.dtype_of(weight).label} for weight in weights}
    around = [op for op in integers if op is not layer.lead]
    if around and around != integers:
        own = {w: rule for w, rule in kept.items() if w not in layer.lead.inputs and precision == "int16"}
        yield _Way(f"{precision} for the steps around it", dict.fromkeys(around, precision), own)
    operators = dict.fromkeys(integers or hybrids, precision)
    if operators:
        yield _Way(f"{precision} activations", operators, kept)
    if with_weights and weights and not plan.recipe.integer_only:
        for dtype in (DType.FLOAT16, DType.FLOAT32):
            added = sum(dtype.nbytes(w.size) - plan.dtype_of(w).nbytes(w.size) for w in weights)
            types = {weight: {"type": dtype.label} for weight in weights}
            yield _Way(f"{dtype.label} weights", dict.fromkeys(integers, "float32"), types, added)
