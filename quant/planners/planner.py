"""From a recipe to a plan: applies the mode's steps to a draft."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from quantscope.quant.analysis.cost import stored_constant
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base.progress import SILENT, Progress
from quantscope.quant.plan.constants import Constant
from quantscope.quant.plan.draft import Draft
from quantscope.quant.plan.plan import Plan
from quantscope.quant.plan.qat import needs_own_range
from quantscope.quant.planners.ignored_rules import ignored_rules
from quantscope.quant.planners.steps import apply_step
from quantscope.quant.planners.unshrunk import bulk_left_float, why_nothing
from quantscope.quant.recipe.modes import MODES
from quantscope.quant.recipe.recipe import Recipe, RecipeError, mode_of
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Model, Operator, Tensor

if TYPE_CHECKING:
    from quantscope.quant.calibrate.calibration import Calibration

_ONLY_WEIGHT_ONLY = (
    "A frozen graph can only have the weight-only mode: the others rely on TFLite's operators. "
    "For those, convert it first with tf.compat.v1.lite.TFLiteConverter.from_frozen_graph."
)


def mode_obstacle(model: Model, mode: str) -> str | None:
    """Why a model of this format cannot have `mode`."""
    return None if model.format in MODES[mode].steps else _ONLY_WEIGHT_ONLY


def make_plan(
    statistics: Statistics,
    recipe: Recipe,
    progress: Progress = SILENT,
    calibration: Calibration | None = None,
    refitted: dict[Tensor, Constant] | None = None,
    *,
    is_quick: bool = False,
) -> Plan:
    """Raises RecipeError if the recipe does not fit the model."""
    model = statistics.model
    if obstacle := mode_obstacle(model, recipe.mode):
        raise RecipeError(obstacle)
    if recipe.weight_type not in mode_of(recipe).weight_types:
        raise RecipeError("uint8 weights run only behind DEQUANTIZE. Use them with the weight-only mode.")
    draft = Draft(statistics, recipe, progress, calibration, is_quick, refitted=refitted or {})
    for step in draft.steps:
        apply_step(step, draft)
    _show_annotations(draft)
    if model.format == "tflite":  # the other planner reports on its own
        draft.warnings += ignored_rules(draft)
    if mode_of(recipe).is_integer or model.format == "graphdef":
        draft.warnings += draft.qat.messages
    if draft.finish().changes_nothing:
        draft.warnings.append(f"Nothing to quantize: {why_nothing(draft)}.")
    elif said := bulk_left_float(draft):
        draft.warnings.append(f"The file hardly shrinks: {said}.")
    return draft.finish()


def refitted_plan(
    statistics: Statistics, recipe: Recipe, progress: Progress, calibration: Calibration | None
) -> Plan:
    """As `make_plan`, which by itself only applies GPTQ to the weights whose rounding is `refitted`."""
    plan = make_plan(statistics, recipe, progress, calibration)
    if calibration is None:
        return plan
    from quantscope.quant.algorithms.refit import refit  # runs without data start sooner

    replan = partial(make_plan, statistics, recipe, progress.quiet(), calibration)
    return refit(statistics, plan, replan, progress, calibration)


def _show_annotations(draft: Draft) -> None:
    annotations, plan = draft.qat, draft.finish()
    # QUANTIZE and DEQUANTIZE at the edges of an integer model are no sign of training.
    if not any(
        operator.kind not in ("QUANTIZE", "DEQUANTIZE") or _is_paired(operator)
        for operator in annotations.operators
    ):
        return
    for tensor in draft.model.tensors():
        mark = annotations.marks.get(tensor)
        is_activation = tensor.dtype is DType.FLOAT32 and not stored_constant(tensor)
        if mark or (is_activation and needs_own_range(tensor)):
            words = mark.text if mark else ""
            if lacks := is_activation and not (mark and mark.range) and needs_own_range(tensor):
                words = f"Missing: {words or 'nothing gives its width or range'}"
            width = mark.width if mark else 0
            draft.tensors[tensor] = replace(
                plan.of_tensor(tensor), annotation=words, annotated_width=width, lacks_annotation=lacks
            )


def _is_paired(operator: Operator) -> bool:
    return operator.kind == "QUANTIZE" and any(
        op.kind == "DEQUANTIZE" for op in operator.outputs[0].consumers
    )
