"""Tune: searches each layer's precision for the best file within a limit."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from quantscope.quant.algorithms.pruning import worthwhile_pruning
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base import text
from quantscope.quant.base.progress import SILENT, Cancelled, Progress
from quantscope.quant.calibrate.calibration import Calibration
from quantscope.quant.calibrate.sample_cache import SampleCache
from quantscope.quant.metrics.request import INFERRED, TaskRequest
from quantscope.quant.recipe.matching import match_rules
from quantscope.quant.recipe.modes import MODES
from quantscope.quant.recipe.recipe import Recipe
from quantscope.quant.samples.sample import Samples
from quantscope.quant.targets.registry import parse_target
from quantscope.quant.tuning.automatic import choose, has_int4, open_choices, plain_recipe
from quantscope.quant.tuning.bit_allocation import BitAllocation, measure_allocation
from quantscope.quant.tuning.goal import Goal
from quantscope.quant.tuning.layers import with_rules
from quantscope.quant.tuning.ram import WithinRam, why_too_large
from quantscope.quant.tuning.result import Point, Tuning
from quantscope.quant.tuning.selection import check_best, pick_best
from quantscope.quant.tuning.trials import Trial, Trials
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.model import Model

_SAMPLES_A_LAYER, _SAMPLES_A_POINT, _SAMPLES_FOR_ACCURACY = 48, 96, 1000
_SURVEY = (0, 0.01, 0.025, 0.05, 0.09, 0.15, 0.45)  # shares of the way from the smallest mix to the largest
_NOISY_HYBRID_DB = 3
_HALVINGS = 4
_FITTING_TRIES = 8
_NOTICEABLY_MORE = 1.1


def tune(
    statistics: Statistics,
    calibration: Calibration,
    goal: Goal,
    base: Recipe,
    picks_mode: bool = True,
    evaluation: Samples | None = None,
    progress: Progress = SILENT,
    on_point: Callable[[Point], None] = lambda _point: None,
    task: TaskRequest = INFERRED,
) -> Tuning:
    """`base` gives the target and everything else that is not searched. Cancelling returns the best so far.

    The final figure comes from `evaluation`, or else from the samples that calibration held out.
    """
    if goal.max_accuracy_drop is not None and not calibration.samples.is_labelled:
        raise QuantscopeError(
            "An accuracy limit needs labelled samples. Add labels, or limit size or noise instead."
        )
    if goal.max_ram is not None and not (target := parse_target(base.target)).has_arena:
        raise QuantscopeError(
            f"A limit on RAM is for TFLite Micro's arena, but the target is {target.label}. "
            "Choose Micro (--target micro)."
        )
    if not calibration.set_aside:
        raise QuantscopeError("Tune needs at least 8 different samples, and does better with a few hundred.")
    if not evaluation or (goal.max_accuracy_drop is not None and not evaluation.is_labelled):
        evaluation = calibration.held_out
    with Trials(statistics, calibration, progress, task) as trials:
        search = _Search(trials, goal, calibration.seen, _modes(base, picks_mode), picks_mode, on_point)
        try:
            search.run(base, calibration.set_aside)
            check_best(search.tuning, search.eligible, trials, trials.eval_set(evaluation, len(evaluation)))
            if goal.max_ram is not None and (best := search.tuning.best) and goal.excess_ram(best.trial):
                search.tuning.warnings.append(why_too_large(trials, best.trial.recipe, goal.max_ram))
        except Cancelled:
            search.tuning.was_cancelled = True
            pick_best(search.tuning, search.eligible)
    tuning = search.tuning
    _doubt_at_chance(tuning)
    if parse_target(base.target).has_arena and goal.max_ram is None:
        tuning.notes += _arena_notes(tuning, search.eligible)
    if base.weight_type != "int8" or base.block_size:
        tuning.notes.append("The weight type and block size are searched, so those given were not used.")
    if tuning.best and tuning.best.trial.recipe.strip_names and not base.strip_names:
        tuning.notes.append("The inner tensors' names are stripped, since nothing fits with them.")
    elif tuning.best and tuning.best.trial.recipe.strip_provenance and not base.strip_provenance:
        tuning.notes.append("The file holds no record of its recipe, since that would break the limit.")
    return tuning


def _doubt_at_chance(tuning: Tuning) -> None:
    """An original that guesses loses nothing by being ruined. A limit on size holds all the same."""
    score = tuning.final or (tuning.best.trial.score if tuning.best else None)
    if score and score.is_at_chance and tuning.goal.limits_quality:
        tuning.is_met, tuning.is_at_chance = False, True
        tuning.warnings.append(
            "The original's own accuracy on these samples is about chance. Check their scaling and labels."
        )


def _arena_notes(tuning: Tuning, points: list[Point]) -> list[str]:
    """The limit is on flash. What a file costs in RAM must not come as a surprise."""
    plain = next((point.trial for point in points if point.is_reference), None)
    if not plain or not tuning.best or tuning.best.trial.arena <= _NOTICEABLY_MORE * plain.arena:
        return []
    return [
        f"It needs an arena of about {text.size(tuning.best.trial.arena)}, against {text.size(plain.arena)} "
        f"for plain {plain.recipe.mode}: wider activations and unpacking int4 weights take memory. "
        "A limit on RAM (--max-ram) prevents that."
    ]


def _modes(base: Recipe, picks_mode: bool) -> list[str]:
    target = parse_target(base.target)
    if not picks_mode:
        return [base.mode]
    if base.integer_only or base.io_type != "float32":
        return ["int16x8" if base.io_type == "int16" else "int8"]
    return list(target.tuned_modes)


def _without_widening(model: Model, settled: Recipe, given: Recipe) -> Recipe:
    """Of `auto`'s repairs only those that cost no RAM. The search then widens what it can afford."""
    mended, own = (match_rules(model, recipe).tensors for recipe in (settled, given))
    ranges = {
        tensor: {"range": rule.range} for tensor, rule in mended.items() if rule.range and tensor not in own
    }
    bare = replace(settled, tensors=given.tensors, operators=given.operators, smooth=given.smooth)
    return (
        with_rules(model, bare, ranges, reason="its range is cut to what the task needs") if ranges else bare
    )


class _Search:
    def __init__(
        self,
        trials: Trials,
        goal: Goal,
        samples: Samples,
        modes: list[str],
        picks_mode: bool,
        on_point: Callable[[Point], None],
    ) -> None:
        self._trials, self._goal, self._modes, self._on_point = trials, goal, modes, on_point
        self._picks_mode, self._samples = picks_mode, samples
        self.tuning = Tuning(goal)

    def run(self, base: Recipe, judging: SampleCache) -> None:
        trials = self._trials
        self._eval_set = trials.eval_set(
            self._samples, _SAMPLES_FOR_ACCURACY if self._goal.is_in_percent else _SAMPLES_A_POINT
        )
        short = trials.layer_eval_set(self._samples, _SAMPLES_A_LAYER)
        refits = base.rounding in ("auto", "refitted")
        rounding = "compensated" if base.rounding == "refitted" else base.rounding
        base = replace(base, weight_type="int8", block_size=None, rounding=rounding)
        # A base that does not fit the model is an error, not a point that failed.
        trials.run(self._eval_set, plain_recipe(replace(base, mode=self._modes[0])))
        # int16x8 is slow to run, and no smaller than int8.
        plain = [
            plain_recipe(replace(base, mode=mode))
            for mode in MODES
            if mode != "int16x8" or mode in self._modes
        ]
        for trial in trials.run_each(self._eval_set, plain, "Running the plain modes"):
            self._add(trial, True)
        if worthwhile_pruning(trials.statistics, trials.progress):
            base = replace(base, prune=True)
        ram = self._goal.max_ram
        for mode in self._modes:
            if mode == "weight-only" and self._picks_mode and not self._hybrid_is_noisy():
                continue
            said = len(self.tuning.warnings)
            start = replace(base, mode=mode, min_elements=base.min_elements or 0)
            start = replace(self._mended(start, judging), weight_type="int4")
            if open_choices(start):
                settled = choose(trials, start, judging, may_refit=False)
                start = settled.recipe
                self.tuning.warnings += settled.warnings
            # A rule's own text in the file's record is no part of what a precision costs.
            start = replace(start, weight_type="int8")
            if ram is not None and trials.arena(start).total > ram:
                start = _without_widening(trials.model, start, base)
                del self.tuning.warnings[said:]
            allocation = measure_allocation(
                trials, short, replace(start, strip_provenance=True), ram is not None
            )
            allocation = replace(allocation, base=start)
            self._search(allocation if ram is None else WithinRam.of(allocation, trials, ram))
        if refits:
            self._refit_the_best()

    def _mended(self, start: Recipe, judging: SampleCache) -> Recipe:
        """With the repairs that eight bits need, since `auto` leaves four-bit weights as they are."""
        plain = next(self._trials.run_each(self._eval_set, [plain_recipe(start)]))
        if not plain or plain.score.strain <= 1 or not open_choices(start):
            return start
        settled = choose(self._trials, start, judging, may_refit=False)
        self.tuning.warnings += settled.warnings
        return replace(start, tensors=settled.recipe.tensors, operators=settled.recipe.operators)

    def _refit_the_best(self) -> None:
        """Too slow for every point. Under a quality limit, it may let the next smaller file pass."""
        pick_best(self.tuning, self.eligible)
        best = self.tuning.best
        smaller = [
            p for p in self.tuning.points if best and p.trial.size < best.trial.size and not p.is_reference
        ]
        if self.tuning.is_met and self._goal.limits_quality:
            best = max(smaller, key=lambda point: point.trial.size, default=None)
        if best and best.trial.recipe.rounding == "compensated" and has_int4(best.trial.recipe):
            self._run([replace(best.trial.recipe, rounding="refitted")])

    def _hybrid_is_noisy(self) -> bool:
        """Otherwise weight-only, which is slower to run, has nothing to add to the dynamic mode's search."""
        plain = {
            point.trial.recipe.mode: point.trial.score for point in self.tuning.points if point.is_reference
        }
        if not plain.keys() >= {"dynamic", "weight-only"}:
            return True
        dynamic, goal = plain["dynamic"], self._goal
        asks_for_more = (goal.min_sqnr or 0) > dynamic.sqnr_db or (goal.min_fidelity or 0) > (
            dynamic.fidelity or 0
        )
        return asks_for_more or plain["weight-only"].gain_over(plain["dynamic"]) > _NOISY_HYBRID_DB

    def _search(self, allocation: BitAllocation) -> None:
        limit, smallest = self._goal.max_size, self._least_size(allocation.recipe(0))
        if limit is not None and smallest > limit and not allocation.base.strip_names:
            stripped = replace(allocation, base=replace(allocation.base, strip_names=True))
            self._run([allocation.recipe(0)])
            allocation, smallest = stripped, self._trials.size(stripped.recipe(0))
        if limit is not None:
            self._fit_size(allocation, limit, smallest)
        elif not self._goal.limits_quality:
            usual = self._trials.size(allocation.base)
            self.tuning.usual_size = max(self.tuning.usual_size, usual)
            self._fit_size(allocation, usual, smallest)
            self._run([allocation.base, allocation.recipe(allocation.span * 1.01)])
        spares = [share * allocation.span for share in _SURVEY]
        found = self._run(map(allocation.recipe, spares))
        if self._goal.limits_quality:
            passing = [spare for spare, trial in zip(spares, found, strict=True) if self._passes(trial)]
            high = min(passing, default=allocation.span * 1.01)
            low = max((spare for spare in spares if spare < high), default=0)
            self._run([allocation.recipe(high)])
            for _ in range(_HALVINGS):
                (trial,) = self._run([allocation.recipe(middle := (low + high) / 2)])
                low, high = (low, middle) if self._passes(trial) else (middle, high)

    def _fit_size(self, allocation: BitAllocation, limit: int, smallest: int) -> None:
        """The allocation's sizes are near, not exact; the real one corrects the budget."""
        spare = min(float(limit - smallest), allocation.span * 1.01)
        for _ in range(_FITTING_TRIES if spare >= 0 else 0):
            if (excess := self._least_size(allocation.recipe(spare)) - limit) <= 0:
                break
            spare = max(0, spare - max(excess, spare / 50))
        self._run(allocation.recipe(max(0, spare) * share) for share in (1, 0.85))

    def _least_size(self, recipe: Recipe) -> int:
        """The weights have the first claim on a limit, before the record of how the file was made."""
        return self._trials.size(replace(recipe, strip_provenance=True))

    def _within_limit(self, trial: Trial) -> Trial:
        """Without that record, if nothing else is too much."""
        limit = self._goal.max_size
        if limit is None or trial.size <= limit or (size := self._least_size(trial.recipe)) > limit:
            return trial
        return replace(trial, recipe=replace(trial.recipe, strip_provenance=True), size=size)

    def _passes(self, trial: Trial | None) -> bool:
        return trial is not None and self._goal.is_met(trial, with_margin=True)

    def _run(self, recipes: Iterable[Recipe]) -> list[Trial | None]:
        found = []
        for trial in self._trials.run_each(self._eval_set, recipes, "Searching"):
            self._add(trial, False)
            found.append(trial)
        return found

    def _add(self, trial: Trial | None, is_reference: bool) -> None:
        trial = trial and self._within_limit(trial)
        if trial and all(point.trial.recipe != trial.recipe for point in self.tuning.points):
            self.tuning.points.append(point := Point(trial, is_reference))
            self._on_point(point)

    @property
    def eligible(self) -> list[Point]:
        """The plain points of other modes are only for reference, unless any mode will do."""
        any_mode = self._picks_mode and not all(MODES[mode].is_integer for mode in self._modes)
        return [point for point in self.tuning.points if any_mode or point.trial.recipe.mode in self._modes]
