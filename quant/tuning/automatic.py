"""Settles a recipe's `auto` choices by measuring the model's output on samples set aside from calibration."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

from quantscope.quant import text
from quantscope.quant.calibrate.calibration import Calibration
from quantscope.quant.measure.verify import WARNING_DB
from quantscope.quant.numerics.ranges import METHOD_LABELS
from quantscope.quant.plan.planner import make_plan
from quantscope.quant.progress import Progress
from quantscope.quant.recipe.matching import match_rules
from quantscope.quant.recipe.recipe import INTEGER_MODES, Recipe
from quantscope.quant.statistics import Statistics
from quantscope.quant.tuning.layers import alone, find_layers, with_rules
from quantscope.quant.tuning.scoring import Exam
from quantscope.quant.tuning.trials import Trial, Trials
from quantscope.schema.errors import QuantscopeError

MOST_SAMPLES = 256
_ACTIVITY = "Choosing ranges and rounding"
_PLAIN = {"rounding": "nearest", "weight_range": "minmax", "activation_range": "minmax"}
# The first of each usually wins, so another has to beat it by more than chance does on this few samples.
_OPTIONS: dict[str, tuple[Any, ...]] = {
    "rounding": ("compensated", "nearest"),
    "activation_range": ("mse", "minmax", "percentile"),
    "equalize": (True, False),
    "weight_range": ("minmax", "mse"),
}
_CHANCE_DB_ON_ONE_SAMPLE = 4.0
_SAMPLES_A_LAYER = 16
_HEALTHY_DB = 25.0
_WORTHWHILE_DB = 1.0


class Settled(NamedTuple):
    recipe: Recipe  # no `auto` in it is left open
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def plain_recipe(recipe: Recipe) -> Recipe:
    """What `auto` means without data."""
    changes: dict[str, Any] = {
        name: value for name, value in _PLAIN.items() if getattr(recipe, name) == "auto"
    }
    return replace(recipe, **changes)


def open_choices(recipe: Recipe) -> list[str]:
    names = (
        []
        if recipe.mode == "float16"
        else [n for n in ("rounding", "weight_range") if getattr(recipe, n) == "auto"]
    )
    if recipe.mode in INTEGER_MODES and recipe.activation_range == "auto":
        names += ["activation_range"] + ["equalize"] * (not recipe.equalize)
    return [name for name in _OPTIONS if name in names]


def settle(
    statistics: Statistics, recipe: Recipe, calibration: Calibration | None, progress: Progress
) -> Settled:
    if calibration is None or not open_choices(recipe):
        return Settled(recipe)
    if not calibration.set_aside:
        note = "With fewer than 8 different samples none can be set aside to judge on, so auto is min-max and nearest."
        return Settled(plain_recipe(recipe), (note,))

    def measure() -> Settled:
        # A recipe that does not fit the model is the caller's error, and must not pass for a failed trial.
        if make_plan(statistics, plain_recipe(recipe), progress, calibration).changes_nothing:
            return Settled(plain_recipe(recipe))
        try:
            with Trials(statistics, calibration, progress) as trials:
                return choose(trials, trials.exam(calibration.set_aside, MOST_SAMPLES), recipe)
        except QuantscopeError as error:
            return Settled(
                plain_recipe(recipe), warnings=(f"auto fell back on min-max and nearest. {error}",)
            )

    return calibration.remember((Settled, recipe), measure)


def choose(trials: Trials, exam: Exam, recipe: Recipe) -> Settled:
    names = open_choices(recipe)
    plain = trials.run(exam, plain_recipe(recipe))
    usual = replace(plain.recipe, **{name: _OPTIONS[name][0] for name in names})
    make_plan(
        trials.statistics, usual, trials.progress, trials.calibration
    )  # its passes report their progress
    best = next(trials.run_each(exam, [usual])) or plain
    chance = _CHANCE_DB_ON_ONE_SAMPLE / math.sqrt(plain.score.samples)
    tried: list[Trial | None] = []
    for number, name in enumerate(names):
        trials.progress.report(_ACTIVITY, number / len(names))
        for trial in trials.run_each(
            exam, [replace(best.recipe, **{name: value}) for value in _OPTIONS[name]]
        ):
            tried.append(trial)
            if (
                trial
                and trial.score.gain_over(best.score) > chance
                and trial.score.sqnr_db > best.score.sqnr_db
            ):
                best = trial
    if best.score.sqnr_db <= plain.score.sqnr_db:
        # The next best that does beat plain min-max at the output, or else that.
        beating = [trial for trial in tried if trial and trial.score.sqnr_db > plain.score.sqnr_db]
        best = min([plain, *beating], key=lambda trial: trial.score.loss)
    warnings: tuple[str, ...] = ()
    if "activation_range" in names and best.score.sqnr_db < WARNING_DB + 3:
        best, warnings = _rescue(trials, exam, best)
    figures = f"{text.decibels(best.score.sqnr_db)} against {text.decibels(plain.score.sqnr_db)} for min-max and nearest"
    samples = text.counted(best.score.samples, "sample")
    return Settled(
        best.recipe,
        (f"auto chose {_described(best.recipe, names)}: {figures}, on {samples} set aside.",),
        warnings,
    )


def _described(recipe: Recipe, names: list[str]) -> str:
    words = {
        "rounding": f"{recipe.rounding} rounding",
        "activation_range": f"{METHOD_LABELS.get(recipe.activation_range)} activation ranges",
        "equalize": "equalized channels" if recipe.equalize else "",
        "weight_range": f"{METHOD_LABELS.get(recipe.weight_range)} weight ranges",
    }
    return ", ".join(filter(None, (words[name] for name in names)))


def _rescue(trials: Trials, exam: Exam, best: Trial) -> tuple[Trial, tuple[str, ...]]:
    """Widens the worst layers, but only if one of them ruins the output by its activations alone."""
    plan = make_plan(trials.statistics, best.recipe, trials.progress.quiet(), trials.calibration)
    ruled = match_rules(plan.model, best.recipe).operators
    layers = [layer for layer in find_layers(plan) if not ruled.keys() & set(layer.operators)]
    short = trials.exam(exam.samples, _SAMPLES_A_LAYER)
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
    widened = []
    for sqnr, layer in worst_first:
        if sqnr >= _HEALTHY_DB:
            break
        integers = [op for op in layer.operators if plan.of_operator(op).kernel in ("int8", "int16")]
        types = {weight: {"type": plan.dtype_of(weight).label} for weight in layer.weights}
        recipe = with_rules(plan.model, best.recipe, types, dict.fromkeys(integers, precision))
        trial = next(trials.run_each(exam, [recipe]))
        if trial and trial.score.gain_over(best.score) >= _WORTHWHILE_DB:
            best = trial
            widened.append(f"{layer.lead.label} {layer.lead.index} ({text.decibels(sqnr)})")
    warning = (
        f"auto added rules that give these layers {precision} activations, since each alone brought the output "
        f"down to the figure shown: {text.listed(widened, 8)}. Another --activation-range turns that off."
    )
    return best, (warning,) if widened else ()
