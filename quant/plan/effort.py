"""How large a model may be for the work that `auto` does without samples.

The limits go by the model and not by the recipe, so that no rule changes how another weight is rounded.
"""

from collections import Counter

from quantscope.quant.analysis.cost import macs
from quantscope.quant.plan.draft import Draft

# Beyond these the work would take longer than all the rest of an export. Large dense layers, as in language
# models, also gain least: their inputs are mostly centred.
_MOST_WEIGHTS = {"FULLY_CONNECTED": 2**22, "CONV_2D": 2**26, "DEPTHWISE_CONV_2D": 2**26}
_MOST_WEIGHTS_TO_RUN, _MACS_TO_RUN, _FEWEST_RUNS = 2**24, 4 * 10**9, 4
_MOST_MACS_A_RUN = 5 * 10**9


def affordable_kinds(draft: Draft) -> set[str]:
    """The kinds of layer whose weights get more than rounding to nearest."""
    return {kind for kind, size in _weights_by_kind(draft).items() if size <= _MOST_WEIGHTS[kind]}


def affordable_runs(draft: Draft) -> int:
    """On how many synthetic pictures the model may be run."""
    sizes = _weights_by_kind(draft)
    if "CONV_2D" not in sizes or sizes.total() > _MOST_WEIGHTS_TO_RUN:
        return 0
    cost = sum(map(macs, draft.model.operators()))
    return max(_FEWEST_RUNS, _MACS_TO_RUN // max(cost, 1)) if cost <= _MOST_MACS_A_RUN else 0


def _weights_by_kind(draft: Draft) -> Counter[str]:
    def count() -> Counter[str]:
        sizes: Counter[str] = Counter()
        for constant in draft.constants.values():
            for operator, slot in constant.uses[:1]:
                if slot == 1 and operator.kind in _MOST_WEIGHTS:
                    sizes[operator.kind] += constant.stored.size
        return sizes

    return draft.statistics.keep(_weights_by_kind, count)
