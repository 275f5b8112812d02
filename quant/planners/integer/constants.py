"""The weights, biases and other constants of integer operators."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from quantscope.quant.analysis.candidates import Grid
from quantscope.quant.numerics.encoding import FLOAT32, Encoding, stored_encoding
from quantscope.quant.numerics.formats import INT4, INT8, INT16, SMALLEST_SCALE, bias_encoding
from quantscope.quant.numerics.values import float_constant, real_values
from quantscope.quant.operators.table import bias_of, facts_of, input_name
from quantscope.quant.operators.use import Use
from quantscope.quant.plan import storage
from quantscope.quant.plan.constants import Constant
from quantscope.quant.plan.draft import Draft
from quantscope.quant.plan.plan import TensorDecision
from quantscope.quant.planners.integer.widths import Widths, weight_slot
from quantscope.schema.dtypes import Array, DType
from quantscope.schema.model import Operator

_BYTES_PER_CHANNEL = 16  # the weight's scale, the bias's, and their zero point
_EVEN_ROWS = 4  # one scale then costs no row more than two bits
_LARGEST_BIAS = 2**31 - 1
_BIAS_TYPES = {8: DType.INT32, 16: DType.INT64}  # depthwise and transposed kernels mishandle int32 in 16x8


def plan_integer_constants(draft: Draft, widths: Widths) -> list[Constant]:
    """Returns the constants that no integer operator reads."""
    weights: dict[Constant, TensorDecision] = {}
    for constant in draft.constants.values():
        draft.progress.check()
        layers = [op for op, slot in constant.uses if op in widths.integer and slot == weight_slot(op)]
        for axis in dict.fromkeys(facts_of(layer).axis for layer in layers):
            alike = [layer for layer in layers if facts_of(layer).axis == axis]
            decision = _weight(draft, widths, constant, alike)
            weights.setdefault(constant, decision)
            for layer in alike:
                _set_read(draft, layer, weight_slot(layer), decision.encoding)
    for operator, width in widths.integer.items():
        _plan_bias(draft, operator, _BIAS_TYPES[width])
    others = []
    buffers = {constant.stored.data for constant in weights}
    for constant in draft.constants.values():
        if any(operator in widths.integer for operator, _ in constant.uses):
            _store(draft, widths, constant, weights.get(constant), constant.stored.data in buffers)
        else:
            others.append(constant)
    return others


def _set_read(draft: Draft, operator: Operator, slot: int | None, encoding: Encoding | None) -> None:
    assert slot is not None
    assert encoding is not None
    decision = draft.operators[operator]
    draft.operators[operator] = replace(decision, reads={**decision.reads, slot: encoding})


def _data_scale(draft: Draft, operator: Operator) -> np.float32:
    integer = facts_of(operator).integer
    assert integer is not None
    return np.float32(draft.operators[operator].reads[integer.slots(operator)[0]].scale[0])


def _weight(draft: Draft, widths: Widths, constant: Constant, layers: list[Operator]) -> TensorDecision:
    has_float_readers = any(operator not in widths.integer for operator, _ in constant.uses)
    first_refusal = ""
    for grid in _grids(draft, constant, facts_of(layers[0]).axis):
        encoding = _fit(draft, constant, grid, layers)
        uses = [_use(draft, layer, encoding) for layer in layers]
        refusals = [
            draft.violation(use)
            for use in uses + [Use.conversion(encoding, FLOAT32, constant.read)] * has_float_readers
        ]
        if not (refusal := next(filter(None, refusals), None)):
            break
        first_refusal = first_refusal or refusal
    reason = encoding.label + (f", since {first_refusal}" if first_refusal and not refusal else "")
    method = storage.range_method(storage.range_choice(draft, constant))
    return TensorDecision(
        reason, encoding, grid=grid, range_method=method, is_weight=True, values=constant.values
    )


def _use(draft: Draft, layer: Operator, weight: Encoding, bias: Encoding | None = FLOAT32) -> Use:
    """With a bias that is yet to be encoded, since a layer that lacks one can be given one."""
    facts = facts_of(layer)
    reads = {**draft.operators[layer].reads, facts.weights[0]: weight}
    if bias and facts.bias is not None:
        reads[facts.bias] = bias
    return Use.of(layer, reads, [draft.planned_encoding(tensor) for tensor in layer.outputs])


def wants_int4(draft: Draft, constant: Constant) -> bool:
    if ruled := storage.ruled_type(draft, constant, True):
        return ruled in ("int4", "int2")
    return draft.recipe.weight_type == "int4" and not storage.below_threshold(draft, constant)


def _grids(draft: Draft, constant: Constant, axis: int | None) -> Iterator[Grid]:
    has_axis = axis is not None and axis < len(constant.stored.shape)
    asked = draft.constant_rule(constant).granularity
    axis = (
        axis if has_axis and asked != "tensor" and (asked or not _scales_outweigh(draft, constant)) else None
    )
    if wants_int4(draft, constant):
        yield Grid(INT4, axis)
    yield Grid(INT8, axis)
    yield Grid(INT8)


def _scales_outweigh(draft: Draft, constant: Constant) -> bool:
    """A float16 matrix with short, even rows gains little from a scale for each, and pays half its saving."""
    stored = constant.stored
    if (
        stored.dtype is not DType.FLOAT16
        or len(stored.shape) != 2
        or stored.shape[1] > 2 * _BYTES_PER_CHANNEL
    ):
        return False
    low, high, _ = draft.statistics.extent(constant.values, 0)
    reach = np.maximum(-low, high)
    return bool(reach.max() <= _EVEN_ROWS * reach.min())


def _fit(draft: Draft, constant: Constant, grid: Grid, layers: list[Operator]) -> Encoding:
    choice, top = storage.range_choice(draft, constant), grid.format.highest
    low, high = storage.limits(draft, constant, grid)
    reach = np.maximum(np.abs(low), np.abs(high)).astype(np.float64)
    if choice == "minmax" and constant.trained_grids:
        reach = _on_trained_grid(reach, constant.trained_grids[-1], grid)
    elif choice == "minmax" and constant.read.dtype is DType.UINT8:
        reach = _on_trained_grid(reach, stored_encoding(constant.stored), grid)
    # A dead channel gets a small normal scale: 0 does not load, and 1 overflows XNNPACK's rescaling.
    if (dead := reach < 255 * SMALLEST_SCALE).any():
        output_scale = draft.planned_encoding(layers[0].outputs[0]).scale[0]
        reach[dead] = output_scale / _data_scale(draft, layers[0]) if dead.all() else reach[~dead].min()
    for layer in layers:
        data_scale = _data_scale(draft, layer)
        reach = np.maximum(
            reach, 4 * SMALLEST_SCALE * top / float(data_scale)
        )  # the bias's scale is normal too
        if (bias := bias_of(layer)) and (values := draft.constants[bias].values).size:
            # Widen a channel whose bias would not fit 32 bits at its scale.
            size = np.abs(real_values(values)).astype(np.float64)
            size = size if len(size) == len(reach) else size.max()
            overflows = size >= 0.5 * data_scale * (reach / top) * _LARGEST_BIAS
            reach = np.where(overflows, 2 * size / _LARGEST_BIAS * float(np.float32(top) / data_scale), reach)
    return grid.format.fit(reach, reach, grid.axis)


def _on_trained_grid(reach: Array, trained: Encoding, grid: Grid) -> Array:
    """Where it fits, a step that divides the trained one, so that the weights are not rounded twice."""
    if len(trained.scale) > 1 and trained.axis != grid.axis:
        return reach
    steps = np.rint(reach / trained.scale)
    parts = np.floor(grid.format.highest / np.maximum(steps, 1))
    return np.where(
        (parts >= 1) & (steps > 0), grid.format.highest * trained.scale / np.maximum(parts, 1), reach
    )


def _needs_bias(draft: Draft, operator: Operator) -> bool:
    """A convolution's kernel always does. For other layers, one may be all that the target wants."""
    if operator.kind == "CONV_2D":
        return True
    weight = draft.operators[operator].reads[facts_of(operator).weights[0]]
    return bool(draft.violation(_use(draft, operator, weight, None))) and not draft.violation(
        _use(draft, operator, weight)
    )


def _plan_bias(draft: Draft, operator: Operator, dtype: DType) -> None:
    slot, weights = facts_of(operator).bias, weight_slot(operator)
    if slot is None or weights is None:
        return
    if bias_of(operator) is None:
        if not _needs_bias(draft, operator) or not (filters := operator.input(weights)):
            return
        zeros = float_constant(f"{filters.name}_bias", np.zeros(filters.shape[facts_of(operator).axis or 0]))
        draft.operators[operator] = replace(draft.operators[operator], constants={slot: zeros})
    scale = _data_scale(draft, operator) * draft.operators[operator].reads[weights].scale
    _set_read(draft, operator, slot, bias_encoding(dtype, np.maximum(scale, np.float32(SMALLEST_SCALE))))
    if operator.option("quantized_bias_type"):
        draft.operators[operator] = replace(
            draft.operators[operator], options={"quantized_bias_type": int(dtype)}
        )


def _store(
    draft: Draft, widths: Widths, constant: Constant, weight: TensorDecision | None, is_on_weight_buffer: bool
) -> None:
    """It is stored as its first reader wants it; the rewrite encodes a copy for any that wants another."""
    reads = [
        (operator, slot, encoding)
        for operator, slot in constant.uses
        if operator in widths.integer and (encoding := draft.operators[operator].reads.get(slot))
    ]
    if not reads:
        return
    operator, slot, encoding = reads[0]
    is_weight = weight is not None or any(slot in facts_of(op).weights for op, slot, _ in reads)
    float_readers = [op for op, _ in constant.uses if op not in widths.integer]
    can_share = weight is not None and all(op.kind != "CUSTOM" for op in float_readers)
    if constant.is_output or (float_readers and not can_share):
        why = "it is also an output" if constant.is_output else f"{float_readers[0].label} reads it as floats"
        reason = f"{why}, so it stays; integer operators get a copy"
        draft.store(constant, TensorDecision(reason, read_as=encoding, is_weight=is_weight))
        for operator, slot, _ in reads:
            decision = draft.operators[operator]
            draft.operators[operator] = replace(
                decision, constants={**decision.constants, slot: constant.values}
            )
        return
    copies = "; each layer gets a copy in its own scale" if len({e for _, _, e in reads}) > 1 else ""
    if weight is None and is_on_weight_buffer and encoding.dtype is DType.INT16:
        # It cost nothing in the original, so a 16-bit copy would eat most of what the weight saves.
        narrow = storage.fit_constant(draft, constant, Grid(INT8))
        reason = "int8, like the weight whose buffer it shares; widened at run time"
        weight = TensorDecision(reason, narrow, is_weight=True, values=constant.values, is_only_copy=True)
    elif weight is None:
        is_free = encoding.multiplier is not None and encoding.dtype.bits <= 16
        grid = Grid(INT8 if encoding.dtype is DType.INT8 else INT16) if is_free else None
        method = storage.range_method(storage.range_choice(draft, constant)) if grid else None
        reason = f"{encoding.label}: {input_name(operator, slot)} of an integer {operator.kind}"
        weight = TensorDecision(
            reason, encoding, None, grid, method, is_weight=is_weight, values=constant.values
        )
    draft.store(constant, replace(weight, reason=weight.reason + copies))
