"""What the weight and integer planners share in storing a constant: its type, its range, its obstacles."""

from quantscope.quant.analysis.candidates import Grid, weight_limits
from quantscope.quant.base import text
from quantscope.quant.base.reasons import Reason
from quantscope.quant.numerics.encoding import FLOAT16_LARGEST, FLOAT16_SMALLEST, Encoding
from quantscope.quant.numerics.formats import SMALLEST_SCALE
from quantscope.quant.numerics.ranges import Range
from quantscope.quant.plan.constants import Constant
from quantscope.quant.plan.consumers import Consumers
from quantscope.quant.plan.draft import Draft
from quantscope.quant.recipe.recipe import threshold
from quantscope.schema.dtypes import Array, DType
from quantscope.schema.model import Operator

_WIDEST_FIRST = ("float32", "float16", "int8", "int4", "int2")
# Unpacking loses the sparse kernels, so it has to save more than a little.
_MOST_OF_SPARSE_SIZE = 0.75


def ruled_type(draft: Draft, constant: Constant, is_weight: bool) -> str | None:
    """The type that a rule asks for: the tensor's own, or else the widest among its layers'."""
    if own := draft.constant_rule(constant).type:
        return own
    if not draft.rules.operators:
        return None
    asked = {draft.rules.operators.get(operator) for operator, _ in _uses_across_signatures(draft, constant)}
    return next((t for t in _WIDEST_FIRST[: None if is_weight else 2] if t in asked), None)


def _uses_across_signatures(draft: Draft, constant: Constant) -> list[tuple[Operator, int]]:
    elsewhere = [use for use in draft.uses(constant) if use[0].subgraph is not constant.read.subgraph]
    return constant.uses + elsewhere


def asked_range(draft: Draft, constant: Constant) -> str | Range:
    return draft.constant_rule(constant).range or draft.recipe.weight_range


def range_choice(draft: Draft, constant: Constant, grid: Grid | None = None) -> str | Range:
    """`auto` is min-max, but for blocks and for int2, which gain much from a search."""
    if (choice := asked_range(draft, constant)) != "auto":
        return choice
    if grid is None or not (grid.block or grid.format.dtype.bits < 4):
        return "minmax"
    draft.is_provisional |= draft.is_quick
    return "minmax" if draft.is_quick else "mse"


def range_method(choice: str | Range) -> str:
    return choice if isinstance(choice, str) else "custom"


def limits(draft: Draft, constant: Constant, grid: Grid) -> tuple[Array, Array]:
    choice = range_choice(draft, constant, grid)
    # At four bits, the least error in the weights is well short of the least in the layer's output.
    consumers = Consumers.of(draft, constant) if choice == "mse" and grid.format.dtype.bits <= 4 else None
    found = weight_limits(
        draft.statistics, constant.values, grid, "minmax" if consumers else choice, draft.progress
    )
    return consumers.best_limits(grid, *found) if consumers else found


def fit_constant(draft: Draft, constant: Constant, grid: Grid) -> Encoding:
    return grid.format.fit(*limits(draft, constant, grid), grid.axis, grid.block)


def below_threshold(draft: Draft, constant: Constant) -> Reason | None:
    size, least = constant.stored.size, threshold(draft.recipe)
    if size >= least:
        return None
    return Reason("below-threshold", f"{text.counted(size, 'element')}, below the threshold of {least:,}")


def form_obstacle(constant: Constant, dtype: DType) -> str | None:
    """Why the way that it is stored or used forbids a change."""
    if constant.is_output:
        return "it is also an output, which callers read as floats"
    if constant.stored.is_variable:
        return "it is a variable, which the runtime writes to"
    return sparse_obstacle(constant, dtype)


def sparse_obstacle(constant: Constant, dtype: DType) -> str | None:
    if constant.stored.sparsity:
        if dtype.nbytes(constant.stored.size) > _MOST_OF_SPARSE_SIZE * constant.stored_bytes:
            return f"it is sparse, and dense {dtype.label} would save little or nothing"
        if constant.values.sparsity:
            return "it is sparse, and its operator reads it that way"
    return None


def value_obstacle(draft: Draft, constant: Constant, dtype: DType, axis: int | None = None) -> str | None:
    """Why `dtype` would destroy its values. `axis` only lets the figures be shared with the range's."""
    extent = draft.statistics.extent(constant.values, axis)
    reach = extent.reach
    if dtype is DType.FLOAT16:
        if reach > FLOAT16_LARGEST:
            return f"its values reach {text.number(reach)}, beyond the 65,504 that float16 holds"
        if 0 < reach < FLOAT16_SMALLEST:
            return f"its values are at most {text.number(reach)}, too small for float16"
    elif extent.non_finite:
        return f"it has {text.counted(extent.non_finite, 'NaN or infinite value')}"
    elif 0 < reach < 255 * SMALLEST_SCALE:
        return f"its values are at most {text.number(reach)}, too small for a scale"
    return None
