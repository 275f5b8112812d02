"""Where weights get more scales than the schemes give them: one for each row, or for each block."""

import math

import numpy as np

from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.numerics.formats import INT8
from quantscope.quant.operators.table import facts_of
from quantscope.quant.operators.use import Use
from quantscope.quant.plan.constants import Constant
from quantscope.quant.plan.draft import Draft
from quantscope.quant.plan.effort import is_text_transformer
from quantscope.quant.planners.lookups import is_row_lookup, lookup_use
from quantscope.quant.recipe.recipe import BLOCK_MULTIPLE, Recipe
from quantscope.schema.model import Operator

_DB_A_BIT, _MOST_GROWTH = 6.02, 0.028
_SCALE_BYTES, _ZERO_POINT_BYTES = 4, 8
_FEWEST_ELEMENTS, _DEAD = 2**12, 1e-6
_BY_ROW = INT8.fit([1, 1], [1, 2], 0)


def reads_rows(operator: Operator, slot: int) -> bool:
    """Whether it is a dense layer reading its weight, or a lookup of whole rows reading its table."""
    is_fit = operator.kind == "FULLY_CONNECTED" or is_row_lookup(operator)
    return is_fit and slot in facts_of(operator).weights


def block_size(statistics: Statistics, recipe: Recipe) -> int | None:
    """A transformer's rows have outliers, which at four bits would leave the other weights a step or two."""
    is_free = recipe.weight_range == "auto" and recipe.weight_type == "int4" and recipe.mode == "dynamic"
    return recipe.block_size or (BLOCK_MULTIPLE if is_free and is_text_transformer(statistics) else None)


def hurt_by_one_scale(draft: Draft) -> set[Constant]:
    """The dense weights and tables that should have a scale for each row.

    Such scales need a newer runtime, so some weight has to gain a whole bit. Then all take them that gain
    twice what their bytes would buy as precision, the neediest first. Once the file has grown by a few
    percent, a weight has to gain two bits.
    """
    if draft.recipe.hybrid_scheme == "previous":  # It promises one scale, for old runtimes.
        return set()
    able = [c for c in draft.constants.values() if c.stored.size >= _FEWEST_ELEMENTS and _is_able(draft, c)]
    draft.statistics.measure_extents(((constant.values, 0) for constant in able), draft.progress)
    margins = {constant: _margin(draft, constant) for constant in able}
    if max(margins.values(), default=0) < _DB_A_BIT:
        return set()
    chosen: set[Constant] = set()
    lengths: set[int] = set()  # Equal vectors of zero points are stored once.
    room = _MOST_GROWTH * sum({c.stored.data: c.stored.size for c in draft.constants.values()}.values())
    for constant, margin in sorted(margins.items(), key=lambda item: -item[1]):
        rows = constant.stored.shape[0]
        price = rows * (_SCALE_BYTES + _ZERO_POINT_BYTES * (rows not in lengths))
        if constant not in chosen and margin > (0 if price <= room else 2 * _DB_A_BIT):
            chosen.update(draft.twins(constant))
            lengths.add(rows)
            room -= price
    return chosen


def _is_able(draft: Draft, constant: Constant) -> bool:
    """No reader may lose its kernel over it."""
    if len(constant.stored.shape) != 2 or constant.stored.is_quantized or constant.stored.sparsity:
        return False
    for operator, slot in draft.uses(constant):
        if not reads_rows(operator, slot):
            return False
        is_lookup = facts_of(operator).is_lookup
        use = lookup_use(operator, _BY_ROW) if is_lookup else Use.of(operator, {slot: _BY_ROW})
        if (is_lookup or draft.mode.has_hybrid_kernels) and draft.violation(use):
            return False
    return True


def _margin(draft: Draft, constant: Constant) -> float:
    """In decibels: how much less noise its own scale leaves a typical row, less the price of that."""
    low, high, _ = draft.statistics.extent(constant.values, 0)
    reach = np.maximum(-low, high)
    live = np.sort(reach[reach > _DEAD * reach.max()])
    gain = 20 * math.log10(live[-1] / live[(len(live) - 1) // 2]) if len(live) else 0
    return gain - 2 * _DB_A_BIT * 8 * _SCALE_BYTES / constant.stored.shape[1]
