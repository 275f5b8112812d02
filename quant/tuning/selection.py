"""Picks the best of a search's points, and checks it on samples that the search did not use."""

import math

from quantscope.quant.base import text
from quantscope.quant.metrics.scoring import EvalSet
from quantscope.quant.tuning.repair import AIM
from quantscope.quant.tuning.result import Point, Tuning
from quantscope.quant.tuning.trials import Trials

_HYBRID_BONUS = 10 ** (0.5 / 10)  # weight-only saves no memory at run time, so it has to be clearly better
_ABOUT_AS_LARGE = 1.05


def pick_best(tuning: Tuning, points: list[Point]) -> list[Point]:
    """Sets `best` and `is_met` from the search's figures. Returns the points that pass, best first."""
    goal = tuning.goal
    by_quality = sorted(points, key=lambda point: (_judged_loss(point), point.trial.size))
    by_size = sorted(by_quality, key=lambda point: point.trial.size)
    if not goal.limits_quality:
        passing, nearest = [point for point in by_quality if goal.is_met(point.trial)], by_size
        passing = _without_excess(passing, tuning.usual_size) if goal.max_size is None else passing
    else:
        barely = [point for point in by_size if goal.is_met(point.trial)]
        passing, nearest = [p for p in barely if goal.is_met(p.trial, with_margin=True)] or barely, by_quality
    nearest = sorted(nearest, key=lambda point: goal.excess_ram(point.trial))
    tuning.best, tuning.is_met, tuning.final = next(iter(passing + nearest), None), bool(passing), None
    return passing


def check_best(tuning: Tuning, points: list[Point], trials: Trials, final: EvalSet) -> None:
    """A file that misses the limit here gives way to the next larger one that passed the search."""
    passing = pick_best(tuning, points)
    for number, point in enumerate(passing or filter(None, [tuning.best])):
        trials.progress.report("Checking on samples that the search did not use", 0.5)
        checked = trials.run(final, point.trial.recipe)
        tuning.best, tuning.final = point, checked.score
        tuning.is_met = bool(passing) and tuning.goal.is_met(checked)
        if tuning.is_met:
            if number:
                smaller = text.counted(number, "smaller file")
                tuning.notes.append(
                    f"The final samples ruled out {smaller}, so their figure flatters a little."
                )
            break
    drop, count = tuning.goal.max_accuracy_drop, tuning.final.samples if tuning.final else 0
    if drop is not None and count and 100 / count > drop:
        tuning.warnings.append(
            f"One of the {count:,} final samples is worth {text.number(100 / count)} points, which is more "
            "than the limit. Check the result on more labelled samples."
        )


def _without_excess(points: list[Point], usual_size: int) -> list[Point]:
    """With no limit on size, float would always win. A file grows only until the task no longer suffers."""
    enough = min((point.trial.size for point in points if point.trial.score.strain <= AIM), default=math.inf)
    return [point for point in points if point.trial.size <= max(enough, _ABOUT_AS_LARGE * usual_size)]


def _judged_loss(point: Point) -> float:
    loss = point.trial.score.loss
    return (
        math.inf
        if math.isnan(loss)
        else loss * (_HYBRID_BONUS if point.trial.recipe.mode == "weight-only" else 1)
    )
