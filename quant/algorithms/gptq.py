"""Rounds the planned weights with compensation, and moves each layer's mean error into its bias."""

from collections.abc import Collection
from dataclasses import replace

from quantscope.quant.numerics.encoding import FLOAT32
from quantscope.quant.numerics.values import float_constant, real_values
from quantscope.quant.operators.table import bias_of, facts_of
from quantscope.quant.plan.consumers import Consumers
from quantscope.quant.plan.draft import Draft
from quantscope.quant.plan.plan import OperatorDecision, TensorDecision
from quantscope.quant.recipe.recipe import RecipeError
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Operator, Tensor


def apply_gptq(draft: Draft, refitted: Collection[Tensor]) -> None:
    """Of the weights that ask for refitting, only those in `refitted` have had it."""
    wanted = [
        (constant, decision, decision.encoding)
        for constant in draft.constants.values()
        if (decision := draft.tensors.get(constant.stored)) and decision.grid and decision.encoding
        if decision.is_weight and draft.is_compensated(constant)
    ]
    if wanted and draft.calibration is None:
        raise RecipeError("Compensated rounding needs samples. Add data (--data), or round to nearest.")
    for number, (constant, decision, encoding) in enumerate(wanted):
        draft.progress.report("Rounding weights", number / len(wanted))
        if (consumers := Consumers.of(draft, constant)) is None:
            continue
        codes, mean_errors = consumers.rounded(encoding)
        rounding = draft.rounding(constant)
        reason = f"{decision.reason}; {'refitted' if constant.read in refitted else 'compensated'} rounding"
        draft.tensors[constant.stored] = replace(decision, reason=reason, rounding=rounding, codes=codes)
        for operator in constant.read.consumers:
            if operator in mean_errors:
                _correct_bias(draft, operator, mean_errors[operator])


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
