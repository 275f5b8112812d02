"""From a recipe to a plan: picks the planner for the format and mode."""

from collections import Counter
from collections.abc import Callable

from quantscope.quant import text
from quantscope.quant.graphdef.planner import ONLY_WEIGHT_ONLY, plan_frozen_graph
from quantscope.quant.plan.draft import Draft
from quantscope.quant.plan.plan import Plan
from quantscope.quant.plan.weights import plan_weight_mode
from quantscope.quant.progress import SILENT, Progress
from quantscope.quant.recipe.recipe import Recipe, RecipeError, threshold
from quantscope.quant.statistics import Statistics
from quantscope.schema.model import Model

PLANNERS: dict[tuple[str, str], Callable[[Draft], None]] = {
    ("tflite", "dynamic"): plan_weight_mode,
    ("tflite", "weight-only"): plan_weight_mode,
    ("tflite", "float16"): plan_weight_mode,
    ("graphdef", "weight-only"): plan_frozen_graph,
}


def mode_obstacle(model: Model, mode: str) -> str | None:
    """Why a model of this format cannot have `mode`."""
    if (model.format, mode) in PLANNERS:
        return None
    if model.format == "graphdef":
        return ONLY_WEIGHT_ONLY
    modes = ", ".join(name for form, name in PLANNERS if form == model.format)
    return f"A {model.format} model cannot have the {mode} mode; it can have: {modes}."


def make_plan(statistics: Statistics, recipe: Recipe, progress: Progress = SILENT) -> Plan:
    """Raises RecipeError if the recipe does not fit the model."""
    model = statistics.model
    if obstacle := mode_obstacle(model, recipe.mode):
        raise RecipeError(obstacle)
    if recipe.weight_type == "uint8" and recipe.mode not in ("weight-only", "float16"):
        raise RecipeError("uint8 weights run only behind DEQUANTIZE. Use them with the weight-only mode.")
    draft = Draft(statistics, recipe, progress)
    PLANNERS[model.format, recipe.mode](draft)
    if draft.finish().changes_nothing:
        draft.warnings.append(f"Nothing to quantize: {_why_nothing(draft)}.")
    return draft.finish()


def _why_nothing(draft: Draft) -> str:
    weights = [tensor for tensor, decision in draft.tensors.items() if decision.is_weight]
    if not weights:
        if any(tensor.is_quantized for tensor in draft.model.tensors()):
            return "the model is already quantized"
        return "the model has no float weights"
    largest, least = max(weights, key=lambda tensor: tensor.size), threshold(draft.recipe)
    reason = draft.tensors[largest].reason
    if "threshold" in reason:
        elements = text.counted(largest.size, "element")
        return f"the largest weight has {elements}, below the threshold of {least:,} (--min-elements)"
    if Counter(draft.tensors[tensor].reason for tensor in weights)[reason] == len(weights) > 1:
        return f"for every weight, {reason}"
    return f'the largest weight, "{text.elided(largest.label)}", stays as it is ({reason})'
