"""GPTQ: rounds the planned weights so that each layer's errors cancel. Recipes call it `compensated`."""

from dataclasses import replace

from quantscope.quant.plan.constants import Constant
from quantscope.quant.plan.consumers import Consumers
from quantscope.quant.plan.draft import Draft
from quantscope.quant.recipe.recipe import NeedsSamples


def apply_gptq(draft: Draft) -> None:
    """Of the weights that ask for refitting, only those in `draft.refitted` have had it."""
    wanted = [
        constant
        for constant in draft.constants.values()
        if (decision := draft.tensors.get(constant.stored)) and decision.grid and decision.encoding
        if decision.is_weight and draft.uses_gptq(constant)
    ]
    if wanted and draft.calibration is None:
        raise NeedsSamples("Compensated rounding needs samples. Add data (--data), or round to nearest.")
    for number, constant in enumerate(wanted):
        draft.progress.report("Rounding weights", number / len(wanted))
        if (consumers := Consumers.of(draft, constant)) is None:
            continue
        how = "refitted" if constant.read in draft.refitted else "compensated"
        compensate(draft, constant, consumers, draft.rounding(constant), f"{how} rounding")


def compensate(draft: Draft, constant: Constant, consumers: Consumers, rounding: str, words: str) -> None:
    decision = draft.tensors[constant.stored]
    assert decision.encoding is not None
    codes, mean_errors, _ = consumers.rounded(decision.encoding)
    reason = f"{decision.reason}; {words}"
    draft.tensors[constant.stored] = replace(decision, reason=reason, rounding=rounding, codes=codes)
    draft.mean_errors |= {op: mean_errors[op] for op in constant.read.consumers if op in mean_errors}
