"""Bias correction: the mean error that rounding left in a layer's output moves into its bias."""

from dataclasses import replace

from quantscope.quant.numerics.encoding import FLOAT32
from quantscope.quant.numerics.values import float_constant, real_values
from quantscope.quant.operators.table import bias_of, facts_of
from quantscope.quant.plan.draft import Draft
from quantscope.quant.plan.plan import OperatorDecision, TensorDecision
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Operator


def correct_biases(draft: Draft) -> None:
    for operator, mean_error in draft.mean_errors.items():
        _correct_bias(draft, operator, mean_error)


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
