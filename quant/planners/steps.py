"""Every planning step. A mode lists its own; one that the recipe does not ask for does nothing."""

from collections.abc import Callable

from quantscope.quant.algorithms.awq import scale_channels
from quantscope.quant.algorithms.bias_correction import correct_biases
from quantscope.quant.algorithms.data_free import round_without_data
from quantscope.quant.algorithms.equalization import equalize, store_equalized
from quantscope.quant.algorithms.gptq import apply_gptq
from quantscope.quant.algorithms.smoothing import smooth
from quantscope.quant.plan.draft import Draft
from quantscope.quant.planners.frozen_graph import plan_frozen_graph
from quantscope.quant.planners.integer.legacy import plan_legacy_uint8
from quantscope.quant.planners.integer.planner import plan_integer_mode
from quantscope.quant.planners.weights import plan_weight_mode

Step = Callable[[Draft], None]


def _prune(draft: Draft) -> None:
    if draft.recipe.prune:
        from quantscope.quant.algorithms.pruning import prune  # Other recipes start sooner.

        prune(draft)


STEPS: dict[str, Step] = {
    "equalization": equalize,
    "smoothing": smooth,
    "awq": scale_channels,
    "weights": plan_weight_mode,
    "integer": plan_integer_mode,
    "legacy-uint8": plan_legacy_uint8,
    "frozen-graph": plan_frozen_graph,
    "store-equalized": store_equalized,
    "gptq": apply_gptq,
    "data-free": round_without_data,
    "bias-correction": correct_biases,
    "pruning": _prune,
}
