"""What `auto` rounding is without samples: GPTQ on synthetic inputs, or else balanced rounding."""

from dataclasses import replace

from quantscope.quant.algorithms.gptq import compensate
from quantscope.quant.numerics.balanced import Balanced
from quantscope.quant.plan.consumers import Consumers, reading_layers
from quantscope.quant.plan.draft import Draft
from quantscope.quant.plan.effort import affordable_kinds, rounds_without_data
from quantscope.quant.plan.guessing import guess

_WHY = "which leaves each weight a little less exact, so that their errors cancel in the layer's output"


def round_without_data(draft: Draft) -> None:
    wanted = {
        constant: next(iter(layers.values()))
        for constant in (draft.constants.values() if affordable_kinds(draft) else ())
        if (decision := draft.tensors.get(constant.stored)) and decision.grid and decision.is_weight
        if rounds_without_data(draft, constant) and (layers := reading_layers(draft, constant))
    }
    for number, (constant, layer) in enumerate(wanted.items()):
        decision = draft.tensors[constant.stored]
        if (consumers := Consumers.of(draft, constant)) and (guessed := guess(draft)):
            draft.progress.report("Rounding weights", number / len(wanted))
            words = f"rounding compensated on {guessed.basis}, {_WHY}"
            compensate(draft, constant, consumers, "compensated", words)
        elif decision.encoding and not decision.encoding.block:  # Unlike steps do not add up.
            codes = Balanced(constant.values, decision.encoding, layer.is_depthwise)
            reason = f"{decision.reason}; balanced rounding, {_WHY}"
            draft.tensors[constant.stored] = replace(
                decision, reason=reason, rounding="balanced", codes=codes
            )
