"""Plans the constants of operators that go on computing in float: the three weight modes."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from quantscope.quant.analysis.candidates import Grid
from quantscope.quant.base import text
from quantscope.quant.base.reasons import Reason
from quantscope.quant.numerics.encoding import FLOAT16, FLOAT16_SMALLEST, FLOAT32, Encoding
from quantscope.quant.numerics.formats import (
    INT2,
    INT4,
    INT4_FULL,
    INT8,
    LARGEST_BLOCK_SCALE,
    WEIGHT_FORMATS,
    Format,
)
from quantscope.quant.operators.table import facts_of, input_name, weight_axis
from quantscope.quant.operators.use import Use
from quantscope.quant.plan import storage
from quantscope.quant.plan.constants import Constant
from quantscope.quant.plan.draft import Draft
from quantscope.quant.plan.plan import TensorDecision
from quantscope.quant.planners.granularity import block_size, hurt_by_one_scale, reads_rows
from quantscope.quant.planners.hybrid import HYBRID_BIAS, direct_obstacle, plan_kernel, weight_slots
from quantscope.quant.recipe.recipe import RecipeError
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Operator

_MATRIX_PRODUCTS = ("FULLY_CONNECTED", "BATCH_MATMUL")
_DTYPES = {dtype.label: dtype for dtype in DType}
_BYTES_PER_SCALE = 12  # with its zero point


class _Wish(NamedTuple):
    constant: Constant
    type: str
    is_weight: bool
    is_ruled: bool


def plan_weight_mode(draft: Draft) -> None:
    recipe = draft.recipe
    if recipe.mode == "float16" and (refusal := draft.violation(Use.conversion(FLOAT16, FLOAT32))):
        raise RecipeError(f"{refusal}. Use the weight-only or int8 mode for this target.")
    plan_float_constants(draft, list(draft.constants.values()))
    plan_float_kernels(draft, list(draft.model.operators()))


def plan_float_constants(draft: Draft, constants: list[Constant]) -> None:
    weights = {constant for constant in constants if _is_weight(draft, constant)}
    # A constant that shares a weight's buffer would otherwise keep all of the float bytes in the file.
    buffers = {constant.stored.data for constant in weights}
    wishes, by_row = [], _by_row(draft)
    for constant in constants:
        draft.progress.check()
        wish = _wish(draft, constant, constant in weights or constant.stored.data in buffers)
        if reason := _obstacle(draft, wish):
            _leave(draft, wish, reason.text, reason.code)
        else:
            wishes.append((wish, _all_grids(draft, wish, constant in by_row)))
    wanted = ((wish.constant.values, grids[0].axis if grids else None) for wish, grids in wishes)
    draft.statistics.measure_extents(wanted, draft.progress)
    for number, (wish, grids) in enumerate(wishes):
        if grids and grids[0].format.dtype.bits < 8:  # Their ranges may take a search.
            draft.progress.report("Choosing scales", number / len(wishes))
        draft.progress.check()
        _encode(draft, wish, grids)


def plan_float_kernels(draft: Draft, operators: list[Operator]) -> None:
    """Decides which operators read their weights directly, and says so in each weight's reason."""
    for operator in operators:
        plan_kernel(draft, operator)
    planned = set(operators)
    for constant in draft.constants.values():
        decision = draft.tensors.get(constant.stored)
        if decision and decision.encoding and decision.encoding.is_quantized:
            ways = [_way(draft, operator, slot) for operator, slot in constant.uses if operator in planned]
            decision.reason = "; ".join([decision.reason, *dict.fromkeys(ways)])


def _by_row(draft: Draft) -> set[Constant]:
    recipe = draft.recipe
    is_wanted = recipe.row_scales or recipe.weight_range == "auto"
    return hurt_by_one_scale(draft) if is_wanted and "row_scales" not in draft.mode.ignores else set()


def _way(draft: Draft, operator: Operator, slot: int) -> str:
    decision = draft.operators.get(operator)
    if decision and slot in decision.reads:
        return f"{text.elided(operator.label)} reads it directly"
    return decision.reason if decision and decision.kernel == "float" else "behind DEQUANTIZE"


def _is_weight(draft: Draft, constant: Constant) -> bool:
    return any(_reads_weight(draft, operator, slot, ()) for operator, slot in constant.uses)


def _reads_weight(draft: Draft, operator: Operator, slot: int, callers: tuple[Operator, ...]) -> bool:
    if slot in weight_slots(draft, operator) or (slot == 0 and operator.kind in _MATRIX_PRODUCTS):
        return True
    if operator.kind not in ("WHILE", "IF") or operator in callers or len(callers) > 8:
        return False
    # Handed to a loop or a branch, it is a weight if it is one in there. IF keeps its first input to itself.
    place = slot - (operator.kind == "IF")
    subgraphs = draft.model.subgraphs
    called = [subgraphs[index] for index in operator.called_subgraphs.values() if 0 <= index < len(subgraphs)]
    return any(
        _reads_weight(draft, reader, reader.inputs.index(inner), (*callers, operator))
        for subgraph in called
        for inner in subgraph.inputs[place : place + 1]
        for reader in inner.consumers
    )


def _wish(draft: Draft, constant: Constant, is_weight: bool) -> _Wish:
    recipe = draft.recipe
    if ruled := storage.ruled_type(draft, constant, is_weight):
        return _Wish(constant, ruled, is_weight, True)
    if recipe.mode == "float16":
        return _Wish(constant, "float16", True, False)
    if draft.mode.is_integer and recipe.weight_type == "int4" and storage.below_threshold(draft, constant):
        return _Wish(constant, "int8", is_weight, False)
    return _Wish(constant, recipe.weight_type, is_weight, False)


def _obstacle(draft: Draft, wish: _Wish) -> Reason | None:
    constant, stored = wish.constant, wish.constant.stored
    if wish.type == "float32":
        return Reason("rule", f"a rule leaves it {stored.dtype.label}")
    if stored.is_quantized or (stored.dtype is DType.FLOAT16 and wish.type == "float16"):
        return Reason("already-quantized", f"already {stored.dtype.label}")
    for operator, slot in constant.uses:
        if operator.kind == "CUSTOM" and slot not in weight_slots(draft, operator):
            name = text.elided(operator.label)
            why = f"the custom operator {name} reads it, but not as a weight (--custom-op {name}={slot})"
            return Reason("custom-operator", why)
        if slot == facts_of(operator).bias and _was_hybrid(operator):
            return Reason("hybrid-bias", HYBRID_BIAS)
    if not wish.is_ruled:
        if constant.read in draft.exact:
            return Reason("exact", f"it has to be exact: {draft.exact[constant.read]}")
        if not wish.is_weight:
            roles = [f"{input_name(op, slot)} of {text.elided(op.label)}" for op, slot in constant.uses[:1]]
            return Reason("not-a-weight", f"{roles[0] if roles else 'an output'}, not a weight")
        if not draft.mode.is_integer and (reason := storage.below_threshold(draft, constant)):
            return reason
    form = storage.form_obstacle(constant, _DTYPES[wish.type])
    return Reason("form", form) if form else None


def _was_hybrid(operator: Operator) -> bool:
    return any(tensor and tensor.quantization for tensor in operator.inputs) and Use.of(operator).is_hybrid


def _leave(draft: Draft, wish: _Wish, reason: str, code: str = "") -> None:
    draft.store(wish.constant, TensorDecision(reason, is_weight=wish.is_weight, code=code))


def _all_grids(draft: Draft, wish: _Wish, by_row: bool) -> list[Grid]:
    """Those of the wanted type, and then of the wider ones. Float16 has none."""
    if wish.type == "float16":
        return []
    formats = dict.fromkeys([WEIGHT_FORMATS[wish.type], *[INT4] * (wish.type == "int2"), INT8])
    return [grid for wanted in formats for grid in _grids(draft, wish.constant, wanted, by_row)]


def _encode(draft: Draft, wish: _Wish, grids: list[Grid]) -> None:
    first_axis = grids[0].axis if grids else None
    constant = wish.constant
    if reason := storage.value_obstacle(draft, constant, _DTYPES[wish.type], first_axis):
        return _leave(draft, wish, reason)
    encoded = partial(TensorDecision, is_weight=True, values=constant.values)
    if wish.type == "float16":
        if reason := draft.violation(Use.conversion(FLOAT16, FLOAT32, constant.read)):
            return _leave(draft, wish, reason)
        return draft.store(constant, encoded("float16, behind DEQUANTIZE", FLOAT16))
    first_refusal = ""
    for grid in grids:
        encoding = storage.fit_constant(draft, constant, grid)
        if refusal := _refusal(draft, constant, encoding):
            first_refusal = first_refusal or refusal
            continue
        reason = encoding.label
        if first_refusal:
            reason += f"{'' if len(encoding.scale) > 1 else ' with one scale'}, since {first_refusal}"
        method = storage.range_method(storage.range_choice(draft, constant, grid))
        return draft.store(constant, encoded(reason, encoding, grid=grid, range_method=method))
    return _leave(draft, wish, first_refusal)


def _refusal(draft: Draft, constant: Constant, encoding: Encoding) -> str | None:
    """Why `encoding` is no use: chiefly, that some reader can have it neither directly nor dequantized."""
    if encoding.block and not FLOAT16_SMALLEST <= encoding.scale.max() < LARGEST_BLOCK_SCALE:
        return "block scales are float16, which cannot hold these"
    is_packed_matrix = (
        encoding.dtype.bits < 8 and encoding.axis is not None and len(constant.stored.shape) == 2
    )
    if is_packed_matrix and _BYTES_PER_SCALE * len(encoding.scale) >= constant.stored.size / 2:
        return f"the scales of such short rows would cost more than {encoding.dtype.label} saves"
    refusal = draft.violation(Use.conversion(encoding, FLOAT32, constant.read))
    if refusal and all(not direct_obstacle(draft, op, {slot: encoding}) for op, slot in draft.uses(constant)):
        return None
    return refusal


def _grids(draft: Draft, constant: Constant, number_format: Format, by_row: bool) -> Iterator[Grid]:
    """From the most wanted to the plainest. The first operator that reads it as a weight picks the axis."""
    shape, uses = constant.stored.shape, draft.uses(constant)
    reader = next((op for op, slot in uses if slot in facts_of(op).weights), None)
    asked, is_packed = draft.constant_rule(constant).granularity, number_format.dtype.bits < 8
    has_rows = is_packed and len(shape) == 2 and all(reads_rows(*use) for use in uses)
    if number_format is INT2 and not has_rows:  # No other kernel takes it.
        return
    # Min-max keeps upstream's codes, from -7 to 7.
    if number_format is INT4 and has_rows and storage.asked_range(draft, constant) != "minmax":
        number_format = INT4_FULL
    if reader and number_format.symmetric and asked != "tensor":
        if has_rows and number_format is not INT2 and asked != "channel":
            block = asked if isinstance(asked, int) else block_size(draft.statistics, draft.recipe)
            if block and shape[-1] % block == 0:
                yield Grid(number_format, block=block)
        hybrid = facts_of(reader).hybrid
        by_scheme = hybrid is not None and hybrid.per_channel and draft.recipe.hybrid_scheme == "updated"
        # A dense layer that an integer mode leaves in float keeps the scales that it would have had.
        by_mode = draft.mode.is_integer and reader.kind == "FULLY_CONNECTED"
        axis = weight_axis(reader, len(shape))
        if (by_scheme or by_mode or by_row or asked or is_packed) and 1 < len(shape) > axis:
            yield Grid(number_format, axis)
    # One such scale for a whole matrix of channels is too coarse to fall back on unasked.
    if not is_packed or not reader or asked == "tensor" or len(shape) < 2:
        yield Grid(number_format)
