"""Every planning step. A mode lists its own; one that the recipe does not ask for does nothing."""

from pkgutil import resolve_name

from quantscope.quant.plan.draft import Draft

# They are named rather than imported, so that a run loads only its own mode's.
STEPS = {
    "equalization": "algorithms.equalization:equalize",
    "smoothing": "algorithms.smoothing:smooth",
    "awq": "algorithms.awq:scale_channels",
    "weights": "planners.weights:plan_weight_mode",
    "integer": "planners.integer.planner:plan_integer_mode",
    "legacy-uint8": "planners.integer.legacy:plan_legacy_uint8",
    "frozen-graph": "planners.frozen_graph:plan_frozen_graph",
    "store-equalized": "algorithms.equalization:store_equalized",
    "gptq": "algorithms.gptq:apply_gptq",
    "data-free": "algorithms.data_free:round_without_data",
    "bias-correction": "algorithms.bias_correction:correct_biases",
    "pruning": "algorithms.pruning:prune",
}
_ONLY_WITH_OPTION = {"pruning": "prune"}


def apply_step(name: str, draft: Draft) -> None:
    if name not in _ONLY_WITH_OPTION or getattr(draft.recipe, _ONLY_WITH_OPTION[name]):
        resolve_name(f"quantscope.quant.{STEPS[name]}")(draft)
