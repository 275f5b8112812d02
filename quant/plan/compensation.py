"""Rounds the planned weights with compensation, and moves each layer's mean error into its bias."""

from dataclasses import replace

import numpy as np

from quantscope.quant.calibrate.moments import Layer
from quantscope.quant.numerics.compensated import Moments, pooled, round_compensated
from quantscope.quant.numerics.encoded import pack
from quantscope.quant.numerics.encoding import FLOAT32, Encoding
from quantscope.quant.numerics.values import float_constant, real_values, values_key
from quantscope.quant.operators.table import bias_of, facts_of
from quantscope.quant.plan.constants import Constant
from quantscope.quant.plan.draft import Draft
from quantscope.quant.plan.plan import OperatorDecision, TensorDecision
from quantscope.quant.recipe.recipe import RecipeError
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Operator, Tensor
from quantscope.schema.sources import InMemory

_ELEMENTS_A_SLICE = 2**21  # rows are independent, so a large weight goes through a slice at a time


def compensate_weights(draft: Draft) -> None:
    # Tensors on one buffer go together, or they would no longer be stored once.
    families: dict[tuple[object, ...], list[Constant]] = {}
    for constant in draft.constants.values():
        decision = draft.tensors.get(constant.stored)
        rounding = draft.constant_rule(constant).rounding or draft.recipe.rounding
        if (
            rounding == "compensated"
            and decision
            and decision.grid
            and decision.encoding
            and decision.is_weight
        ):
            key = (values_key(constant.values), constant.stored.shape, decision.encoding)
            families.setdefault(key, []).append(constant)
    if families and draft.calibration is None:
        raise RecipeError("Compensated rounding needs samples. Add data (--data), or round to nearest.")
    for number, family in enumerate(families.values()):
        draft.progress.report("Rounding weights", number / len(families))
        _compensate(draft, family)


def _compensate(draft: Draft, family: list[Constant]) -> None:
    uses = [use for constant in family for use in constant.uses]
    layers = {operator: layer for operator, slot in uses if slot == 1 and (layer := Layer.of(operator))}
    moments = {operator: found for operator in layers if (found := draft.moments(operator))}
    shapes = {(layer.groups, layer.columns, layer.is_depthwise) for layer in layers.values()}
    if len(layers) < len(uses) or len(moments) < len(layers) or len(shapes) != 1:
        return
    layer, values = next(iter(layers.values())), family[0].values
    encoding = draft.tensors[family[0].stored].encoding
    assert encoding is not None
    assert draft.calibration is not None
    has_bias = {operator: bias_of(operator) in draft.constants for operator in layers}

    def measure() -> tuple[InMemory, list[Array]]:
        shared = pooled([m if has_bias[operator] else m.about_zero() for operator, m in moments.items()])
        return _round(values, encoding, layer, shared, [m.mean for m in moments.values()])

    key = ("codes", values_key(values), encoding, *moments.values())
    codes, mean_errors = draft.calibration.remember(key, measure)
    for constant in family:
        decision = draft.tensors[constant.stored]
        reason = f"{decision.reason}; compensated rounding"
        draft.tensors[constant.stored] = replace(decision, reason=reason, rounding="compensated", codes=codes)
    for operator, mean_error in zip(moments, mean_errors, strict=True):
        if has_bias[operator]:
            _correct_bias(draft, operator, mean_error)


def _round(
    values: Tensor, encoding: Encoding, layer: Layer, moments: Moments, means: list[Array]
) -> tuple[InMemory, list[Array]]:
    """The stored codes, and for each mean input how much lower each output channel now comes out."""
    channels, run = encoding.layout(values.shape)
    shape = (values.size // (channels * run), channels, run)
    weights = layer.as_matrices(real_values(values))
    steps, zero_points = (
        layer.as_matrices(np.broadcast_to(parameter[:, None], shape))
        for parameter in (encoding.scale, encoding.zero_point.astype(np.int16))
    )
    codes = np.empty(weights.shape, encoding.dtype.numpy)
    errors = [np.empty(weights.shape[:2]) for _ in means]
    height = max(1, _ELEMENTS_A_SLICE // (layer.groups * layer.columns))
    for start in range(0, weights.shape[1], height):
        rows = np.s_[:, start : start + height]
        # A zero stays zero: pruning survives, and a filter bank does not leak loud bands into quiet ones.
        lowest, highest = ((limit - zero_points[rows]) * (weights[rows] != 0) for limit in encoding.codes)
        whole = round_compensated(weights[rows], steps[rows], lowest, highest, moments)
        codes[rows] = whole + zero_points[rows]
        for error, mean in zip(errors, means, strict=True):
            error[rows] = np.einsum("grc,gc->gr", weights[rows] - whole * steps[rows], mean)
    return InMemory(pack(layer.as_weights(codes), encoding.dtype).tobytes()), [
        error.ravel() for error in errors
    ]


def _correct_bias(draft: Draft, operator: Operator, mean_error: Array) -> None:
    slot, bias = facts_of(operator).bias, bias_of(operator)
    assert slot is not None
    assert bias is not None
    constant = draft.constants[bias]
    if constant.values.size != len(mean_error):
        return
    corrected = float_constant(constant.stored.name, real_values(constant.values) + mean_error)
    if len(constant.uses) > 1 or constant.is_output:
        decision = draft.operators.get(operator) or OperatorDecision("")
        draft.operators[operator] = replace(decision, constants={**decision.constants, slot: corrected})
        return
    stored = draft.tensors.get(constant.stored) or TensorDecision("")
    reason = f"{stored.reason}; corrected for the weights' mean error"
    encoding = stored.encoding or FLOAT32
    draft.store(constant, replace(stored, reason=reason, encoding=encoding, values=corrected))
