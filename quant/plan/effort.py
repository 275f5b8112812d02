"""How large a model may be for the work that `auto` does without samples.

The limits go by the model and not by its rules, so that no rule changes how another weight is rounded.
"""

from collections import Counter

from quantscope.quant.analysis.cost import macs
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.operators.table import facts_of
from quantscope.quant.plan.constants import Constant, constants_of
from quantscope.quant.plan.draft import Draft

# Beyond these the work would take longer than all the rest of an export. Large dense layers also gain least
# at eight bits: their inputs are mostly centred.
_MOST_WEIGHTS = {"FULLY_CONNECTED": 2**22, "CONV_2D": 2**26, "DEPTHWISE_CONV_2D": 2**26}
_MOST_WEIGHTS_TO_RUN, _MACS_TO_RUN, _FEWEST_RUNS = 2**24, 4 * 10**9, 4
_MOST_MACS_A_RUN = 5 * 10**9


def affordable_kinds(draft: Draft) -> set[str]:
    """The kinds of layer whose weights get more than rounding to nearest."""
    kinds = {kind for kind, size in _weights_by_kind(draft.statistics).items() if size <= _MOST_WEIGHTS[kind]}
    is_worth_a_wait = draft.recipe.weight_type == "int4" and is_text_transformer(draft.statistics)
    return kinds | {"FULLY_CONNECTED"} if is_worth_a_wait else kinds


def rounds_without_data(draft: Draft, constant: Constant) -> bool:
    if draft.rounding(constant) != "auto" or "data-free" not in draft.steps or constant.trained_grids:
        return False
    kinds = affordable_kinds(draft)
    return any(operator.kind in kinds for operator, _ in draft.uses(constant))


def affordable_runs(draft: Draft) -> int:
    """On how many synthetic pictures the model may be run."""
    sizes = _weights_by_kind(draft.statistics)
    if "CONV_2D" not in sizes or sizes.total() > _MOST_WEIGHTS_TO_RUN:
        return 0
    cost = sum(map(macs, draft.model.operators()))
    return max(_FEWEST_RUNS, _MACS_TO_RUN // max(cost, 1)) if cost <= _MOST_MACS_A_RUN else 0


def weight_count(statistics: Statistics) -> int:
    """Of convolutions and dense layers."""
    return _weights_by_kind(statistics).total()


def is_text_transformer(statistics: Statistics) -> bool:
    """Whether it has dense layers, and takes nothing but tokens and what goes with them."""

    def find() -> bool:
        has_table = any(facts_of(operator).is_lookup for operator in statistics.model.operators())
        if not has_table or "FULLY_CONNECTED" not in _weights_by_kind(statistics):
            return False
        from quantscope.quant.samples.text.finding import all_text_ports  # Other models start sooner.

        found = all_text_ports(statistics.model)
        return any(ports.is_transformer for ports in found) and not any(ports.unknown for ports in found)

    return statistics.keep(is_text_transformer, find)


def _weights_by_kind(statistics: Statistics) -> Counter[str]:
    def count() -> Counter[str]:
        buffers = {
            constant.stored.data: (operator.kind, constant.stored.size)
            for constant in constants_of(statistics).values()
            for operator, slot in constant.uses
            if slot == 1 and operator.kind in _MOST_WEIGHTS
        }
        sizes: Counter[str] = Counter()
        for kind, size in buffers.values():
            sizes[kind] += size
        return sizes

    return statistics.keep(_weights_by_kind, count)
