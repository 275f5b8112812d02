"""Settles a recipe's `auto` choices by measuring the model's output on samples set aside from calibration."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from quantscope.quant.analysis.size import model_size
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base import text
from quantscope.quant.base.progress import Progress, result_of
from quantscope.quant.calibrate.calibration import Calibration
from quantscope.quant.calibrate.sample_cache import SampleCache
from quantscope.quant.metrics.inference import infer_tasks
from quantscope.quant.metrics.request import INFERRED, TaskError, TaskRequest
from quantscope.quant.metrics.scoring import EvalSet
from quantscope.quant.numerics.ranges import METHOD_LABELS
from quantscope.quant.plan.effort import is_text_transformer, weight_count
from quantscope.quant.planners.granularity import block_size
from quantscope.quant.planners.planner import make_plan
from quantscope.quant.recipe.recipe import Recipe, mode_of
from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.runtime.threads import Threads
from quantscope.quant.runtime.worker import ChildLost, RuntimeFailure, Worker, sharing_children
from quantscope.quant.tuning.headroom import with_headroom
from quantscope.quant.tuning.hybrid_layers import with_hybrid_layers
from quantscope.quant.tuning.repair import (
    AIM,
    CLEARLY_BETTER_DB,
    WORTHWHILE_DB,
    Repair,
    clip_logits,
    smooth_outliers,
    spare_small_weights,
    split_scales,
    without_idle_ranges,
)
from quantscope.quant.tuning.trials import Trial, Trials
from quantscope.quant.tuning.widening import widen_layers
from quantscope.schema.errors import QuantscopeError

_ENOUGH_SAMPLES, _MOST_SAMPLES, _MOST_SAMPLES_IF_LARGE = 96, 256, 4
_MOST_WEIGHTS_TO_RANK = 2**26
_ACTIVITY = "Choosing ranges and rounding"
_PLAIN = {"rounding": "nearest", "weight_range": "minmax", "activation_range": "minmax"}
# The first of each usually wins, so another has to beat it by more than chance does on this few samples.
_OPTIONS: dict[str, tuple[Any, ...]] = {
    "rounding": ("compensated", "nearest"),
    "activation_range": ("mse", "minmax", "percentile"),
    "equalize": (True, False),
    "weight_range": ("minmax", "mse"),
}


class Settled(NamedTuple):
    recipe: Recipe  # no `auto` in it is left open
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def plain_recipe(recipe: Recipe) -> Recipe:
    """With upstream's ranges and rounding wherever it says `auto`."""
    changes: dict[str, Any] = {
        name: value for name, value in _PLAIN.items() if getattr(recipe, name) == "auto"
    }
    return replace(recipe, **changes)


def has_int4(recipe: Recipe) -> bool:
    return "int4" in (
        recipe.weight_type,
        *(r.type for r in recipe.tensors),
        *(r.precision for r in recipe.operators),
        *(asked for r in recipe.patterns for asked in (r.type, r.precision)),
    )


def open_choices(recipe: Recipe) -> list[str]:
    names = [name for name in _PLAIN if getattr(recipe, name) == "auto"]
    # Whoever chooses the ranges means those of the tensors as they are.
    ranges = "activation_range" if mode_of(recipe).is_integer else "weight_range"
    names += ["equalize"] * (ranges in names and not recipe.equalize)
    return [name for name in _OPTIONS if name in names and name not in mode_of(recipe).ignores]


def settle(
    statistics: Statistics,
    recipe: Recipe,
    calibration: Calibration | None,
    progress: Progress,
    task: TaskRequest = INFERRED,
    on_better: Callable[[Recipe], object] = lambda _recipe: None,
) -> Settled:
    """`on_better` is given the best recipe so far before each step that can take minutes."""
    if calibration is None or not open_choices(recipe):
        return Settled(recipe)
    if not calibration.set_aside:
        note = "With under 8 different samples none can be set aside, so auto does as it does without data."
        return Settled(recipe, (note,))
    key, recipe = (Settled, recipe, task), replace(recipe, block_size=block_size(statistics, recipe))

    def prepare(progress: Progress) -> None:
        """What the trials need besides ranges."""
        if recipe.rounding != "nearest":
            calibration.moments(progress)
        with suppress(RuntimeFailure), Worker(progress) as worker:  # The trials meet it again, and say so.
            infer_tasks(statistics, Runnable.of(statistics.model), [calibration.samples], task, worker)

    def measure() -> Settled:
        calibrating, choosing = (progress.part(*span).steady(0.4) for span in ((0, 0.45), (0.45, 1)))
        with Threads(model_size(statistics.model), progress) as threads:
            meanwhile = threads.start(prepare) if threads.count > 1 else None
            # A recipe that does not fit is the caller's error, and must not pass for a failed trial.
            if make_plan(statistics, plain_recipe(recipe), calibrating, calibration).changes_nothing:
                return Settled(plain_recipe(recipe))
            result_of(meanwhile) if meanwhile else prepare(calibrating)
        try:
            with Trials(statistics, calibration, choosing, task) as trials:
                return choose(trials, recipe, calibration.set_aside, on_better=on_better)
        except (ChildLost, TaskError):
            raise
        except QuantscopeError as error:
            return Settled(
                plain_recipe(recipe), warnings=(f"auto fell back on min-max and nearest. {error}",)
            )

    with sharing_children():
        return calibration.remember(key, measure)


def needs_trials(recipe: Recipe, calibration: Calibration, task: TaskRequest) -> bool:
    """Whether `settle` would keep its caller waiting."""
    return bool(open_choices(recipe) and calibration.set_aside) and (Settled, recipe, task) not in calibration


def choose(
    trials: Trials,
    recipe: Recipe,
    set_aside: SampleCache,
    may_refit: bool = True,
    on_better: Callable[[Recipe], object] = lambda _recipe: None,
) -> Settled:
    """`set_aside` has a veto, but only where a choice loses there by more than the luck of so few samples."""
    assert trials.calibration is not None
    # A dozen samples rank close rivals by luck. Fitting samples flatter all of them about equally.
    is_large = _is_large(trials, recipe)
    top_up = trials.calibration.fitting.first(0 if is_large else _ENOUGH_SAMPLES - len(set_aside))
    judging = trials.eval_set(set_aside, _MOST_SAMPLES_IF_LARGE if is_large else _MOST_SAMPLES)
    ranking = trials.eval_set(set_aside + top_up, _MOST_SAMPLES) if top_up else judging

    def improved(base: Recipe, to_beat: Trial) -> Trial:
        bar, to_beat = trials.run(ranking, to_beat.recipe).score, trials.run(judging, to_beat.recipe)
        ranked = (trials.run(ranking, rival) for rival in _ranked(trials, ranking, base))
        rivals = [trial.recipe for trial in ranked if trial.score.typical_gain_over(bar) > 0]
        found = filter(None, (next(trials.run_each(judging, [rival])) for rival in rivals))
        return next((trial for trial in found if _holds_up(trial, to_beat)), to_beat)

    names = open_choices(recipe)
    plain = trials.run(judging, plain_recipe(recipe))
    if "weight_range" in names and not mode_of(recipe).is_integer:
        recipe = _with_outliers_tamed(trials, ranking, recipe)
    start = trials.run(judging, plain_recipe(recipe))
    best, warnings = _repaired(trials, ranking, recipe, improved(recipe, start), improved, on_better)
    if may_refit and "weight_range" in names and recipe.weight_type == "int4":
        best = spare_small_weights(trials, ranking, best)
        best = trials.run(judging, best.recipe)
    # Refitting is slow. It gained about a decibel at four bits on every network tried, and nothing at eight.
    # On a language model it gained nothing.
    may_refit &= not is_text_transformer(trials.statistics) and not is_large
    if may_refit and "rounding" in names and best.recipe.rounding == "compensated" and has_int4(best.recipe):
        on_better(best.recipe)
        trial = next(
            trials.run_each(judging, [replace(best.recipe, rounding="refitted")], "Refitting layers")
        )
        if trial and _holds_up(trial, best):
            best = trial
    if "activation_range" in names:
        best = trials.run(judging, with_hybrid_layers(trials, ranking, best.recipe, recipe))
        best = with_headroom(trials, judging, best, may_unequalize="equalize" in names)
    note = (
        f"auto chose {_described(best.recipe, names)}: it leaves the task "
        f"{text.decibels(best.score.task_db)} against "
        f"{text.decibels(plain.score.task_db)} for min-max and nearest, on "
        f"{text.counted(best.score.samples, 'sample')} set aside."
    )
    if best.score.loss > plain.score.loss and top_up and _holds_up(best, plain):
        note += " On so few that may be chance, so the other samples decided."
    return Settled(best.recipe, (note,), warnings)


def _holds_up(trial: Trial, against: Trial) -> bool:
    """Luck alone often moves a figure by `chance_db`, and seldom by twice that."""
    gain = max(trial.score.gain_over(against.score), trial.score.typical_gain_over(against.score))
    return gain > -2 * trial.score.chance_db


def _is_large(trials: Trials, recipe: Recipe) -> bool:
    """Rounding such a model takes a minute, so only the usual winner is tried against plain rounding."""
    return not mode_of(recipe).is_integer and weight_count(trials.statistics) > _MOST_WEIGHTS_TO_RANK


def _with_outliers_tamed(trials: Trials, eval_set: EvalSet, recipe: Recipe) -> Recipe:
    """Turns on scales for rows, and smoothing, where they help. Plain rounding shows that, and is quick."""
    best = trials.run(eval_set, plain_recipe(recipe))
    # A transformer gets both without samples too. In another model, smoothing has to earn its MULs.
    least_gain = 0 if is_text_transformer(trials.statistics) else WORTHWHILE_DB + best.score.chance_db
    for name, least in (("row_scales", -best.score.chance_db), ("smooth", least_gain)):
        change: dict[str, Any] = {name: True}
        rival = replace(best.recipe, **change)
        # Trials plan quietly, so a calibration pass that this needs is run here, where it shows progress.
        make_plan(trials.statistics, rival, trials.progress, trials.calibration)
        trial = trials.size(rival) != best.size and next(trials.run_each(eval_set, [rival], _ACTIVITY))
        if trial and trial.score.gain_over(best.score) > least:
            best, recipe = trial, replace(recipe, **change)
    return recipe


def _repaired(
    trials: Trials,
    eval_set: EvalSet,
    recipe: Recipe,
    chosen: Trial,
    improved: Callable[[Recipe, Trial], Trial],
    on_better: Callable[[Recipe], object],
) -> tuple[Trial, tuple[str, ...]]:
    """The mildest repair first.

    What suited a ruined model may not suit the mended one, so it chooses anew.
    """
    names, is_integer = open_choices(recipe), mode_of(recipe).is_integer
    # Whoever asks for four bits has chosen size over the weights' precision.
    widen = partial(widen_layers, with_weights="weight_range" in names and not has_int4(recipe))
    may_widen = (
        "activation_range" in names if is_integer else "weight_range" in names and not has_int4(recipe)
    )
    repairs: list[tuple[bool, float, Callable[[Trials, EvalSet, Trial], Repair]]] = [
        ("activation_range" in names, AIM, clip_logits),
        ("weight_range" in names, AIM, split_scales),
        ("activation_range" in names, 1, smooth_outliers),
        (may_widen, 1, widen),
    ]
    warnings: dict[object, tuple[str, ...]] = {}
    for is_allowed, bearable, repair in repairs:
        if is_allowed and (best := trials.run(eval_set, chosen.recipe)).score.strain > bearable:
            on_better(best.recipe)
            best, said = repair(trials, eval_set, best)
            if said:
                warnings[repair] = said
                mended = {name: getattr(best.recipe, name) for name in ("tensors", "operators", "smooth")}
                chosen = improved(replace(recipe, **mended), best)
    if clip_logits in warnings:
        chosen = without_idle_ranges(trials, chosen, recipe)
        if not any(rule.range for rule in set(chosen.recipe.tensors) - set(recipe.tensors)):
            del warnings[clip_logits]
    return chosen, sum(warnings.values(), ())


def _ranked(trials: Trials, eval_set: EvalSet, recipe: Recipe) -> list[Recipe]:
    """Changes one choice at a time from the usual winners. Returns all that it tried, the best first."""
    options = {name: _OPTIONS[name] for name in open_choices(recipe)}
    if recipe.weight_type == "int4" and "activation_range" in options:
        # The weights' noise would hide which range is best, until refitting removes much of it.
        quiet = replace(recipe, weight_type="int8", weight_range="minmax")
        options["activation_range"] = (_ranked(trials, eval_set, quiet)[0].activation_range,)
    usual = {name: values[0] for name, values in options.items()}
    if recipe.weight_type == "int4" and "weight_range" in usual:
        usual["weight_range"] = "mse"
    if _is_large(trials, recipe):
        usual, options = {name: value for name, value in usual.items() if name != "equalize"}, {}
    # A slow state takes few independent values, so the next stream's may lie where this one's were rare.
    margins = {"activation_range": CLEARLY_BETTER_DB} if eval_set.samples.is_stream else {}
    if len(options.get("activation_range", ())) > 1 and margins:
        usual["activation_range"] = "minmax"
    start = replace(plain_recipe(recipe), **usual)
    # Trials plan quietly, so the calibration passes that this needs are run here, where they show progress.
    make_plan(trials.statistics, start, trials.progress, trials.calibration)
    best = trials.run(eval_set, start)
    chance = best.score.chance_db
    tried: list[Trial] = []
    for number, (name, values) in enumerate(options.items()):
        trials.progress.report(_ACTIVITY, number / len(options))
        rivals = [replace(best.recipe, **{name: value}) for value in values]
        for trial in filter(None, trials.run_each(eval_set, rivals, rival=best.score)):
            tried.append(trial)
            if trial.score.typical_gain_over(best.score) > max(chance, margins.get(name, 0)):
                best = trial
    tried.sort(key=lambda trial: trial.score.typical_loss)
    return list(dict.fromkeys(trial.recipe for trial in [best, *tried]))


def _described(recipe: Recipe, names: list[str]) -> str:
    words = {
        "rounding": f"{recipe.rounding} rounding",
        "activation_range": f"{METHOD_LABELS.get(recipe.activation_range)} activation ranges",
        "equalize": "equalized channels" if recipe.equalize else "",
        "weight_range": f"{METHOD_LABELS.get(recipe.weight_range)} weight ranges",
    }
    added = ["scales for rows" * recipe.row_scales, "smoothed outliers" * recipe.smooth]
    return ", ".join(filter(None, [*(words[name] for name in names), *added]))
