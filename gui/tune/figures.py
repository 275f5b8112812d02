"""A search's points in numbers and words."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from quantscope.gui.state.options import OPTIONS
from quantscope.gui.widgets.headline import score_text
from quantscope.quant.analysis.cost import stored_constant
from quantscope.quant.base import text
from quantscope.quant.plan.plan import Plan
from quantscope.quant.tuning.goal import Goal
from quantscope.quant.tuning.result import Point, Tuning
from quantscope.schema.dtypes import DType

_ACTIVATIONS = {"int8": "int8", "int16": "int16", "hybrid": "int8 on the fly"}


class Mix(NamedTuple):
    """How many layers there are of each precision, the narrowest first."""

    weights: list[tuple[DType, int]]
    activations: list[tuple[str, int]]
    float_operators: int = 0


def mix_of(plan: Plan) -> Mix:
    weights: Counter[DType] = Counter()
    activations: Counter[str] = Counter()
    for operator in plan.model.operators():
        if operator.outputs and stored_constant(operator.outputs[0]):
            continue
        stored = (stored_constant(tensor) for tensor in operator.inputs if tensor)
        if own := [tensor for tensor in stored if tensor and plan.of_tensor(tensor).is_weight]:
            weights[plan.dtype_of(max(own, key=lambda tensor: tensor.size))] += 1
            activations[_ACTIVATIONS.get(plan.of_operator(operator).kernel, "float32")] += 1
    floats = sum(decision.kernel in ("float", "hybrid") for decision in plan.operators.values())
    return Mix(sorted(weights.items(), key=lambda pair: pair[0].bits), activations.most_common(), floats)


def quality(point: Point, goal: Goal) -> float:
    """What the plot's upright axis shows: the figure that the goal limits, or that the search optimises."""
    score = point.trial.score
    if goal.max_accuracy_drop is not None and score.accuracy:
        return 100 * score.accuracy.quantized
    if goal.min_fidelity is not None:
        return 100 * max(0.0, score.fidelity or 0.0)
    value = score.task_db if goal.min_sqnr is None else score.sqnr_db
    return -math.inf if math.isnan(value) else value


def quality_names(goal: Goal | None) -> tuple[str, str]:
    """For a column's heading, and for the axis."""
    if goal and goal.max_accuracy_drop is not None:
        return "Top-1", "Accuracy (%)"
    if goal and goal.min_fidelity is not None:
        return "Fidelity", "Fidelity to the original (%)"
    if goal and not goal.limits_quality:
        return "Task", "Signal to noise in the task (dB)"
    return "SQNR", "Signal to noise (dB)"


def quality_text(point: Point, goal: Goal) -> str:
    value = quality(point, goal)
    return f"{value:.1f}%" if goal.is_in_percent else text.decibels(value)


def least_quality(points: Sequence[Point], goal: Goal) -> float | None:
    """The limit, on that axis."""
    if goal.max_accuracy_drop is not None and points and (accuracy := points[0].trial.score.accuracy):
        return 100 * accuracy.original - goal.max_accuracy_drop
    return goal.min_sqnr if goal.min_fidelity is None else 100 * goal.min_fidelity


def by_size(points: Sequence[Point], goal: Goal) -> list[Point]:
    return sorted(points, key=lambda point: (point.trial.size, -quality(point, goal)))


def frontier(points: Sequence[Point], goal: Goal) -> list[Point]:
    """Those that no smaller file beats, among those that fit the RAM."""
    found: list[Point] = []
    for point in by_size(points, goal):
        is_better = not found or quality(point, goal) > quality(found[-1], goal)
        if is_better and not goal.excess_ram(point.trial):
            found.append(point)
    return found


def option_text(name: str, value: str) -> str:
    return (OPTIONS[name].choices or {}).get(value, value)


def headline(tuning: Tuning) -> tuple[str, str]:
    """A headline and its evidence, for a search that has a best point."""
    assert tuning.best
    goal, trial = tuning.goal, tuning.best.trial
    score, size = tuning.final or trial.score, text.size(trial.size)
    if tuning.was_cancelled:
        title = f"Cancelled. The best so far {'meets' if tuning.is_met else 'misses'} the limit, at {size}"
    elif tuning.is_met:
        title = f"Limit met, at {size}" + (f" and {text.size(trial.arena)} of RAM" if goal.max_ram else "")
    elif tuning.is_at_chance:
        title = "The original is at chance on these samples, so no limit can be called met"
    elif goal.excess_ram(trial):
        title = f"Limit not met. The smallest arena reached is {text.size(trial.arena)}"
    elif goal.max_size is not None:
        title = f"Limit not met. The smallest file reached is {size}"
    else:
        reached = score.text if goal.min_sqnr is None else text.decibels(score.sqnr_db)
        if goal.max_accuracy_drop is not None and score.accuracy:
            reached = f"a drop of {text.number(100 * score.accuracy.drop)} points"
        title = f"Limit not met. The nearest is {reached}, at {size}"
    whose = "that the search did not use" if tuning.final else "of the search, with no final check"
    evidence = (
        f"{score_text(score)}, on {text.counted(score.samples, 'sample')} {whose}. Asked for: {goal.text}."
    )
    if goal.max_accuracy_drop and (step := 100 / score.samples) > goal.max_accuracy_drop:
        evidence += f" One sample is worth {text.number(step)} points here: add evaluation data to be sure."
    return title, evidence
