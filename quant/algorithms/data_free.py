"""What `auto` rounding is without samples: GPTQ on synthetic pictures, or else balanced rounding."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from quantscope.quant.algorithms.gptq import compensate
from quantscope.quant.base import text
from quantscope.quant.calibrate.layer import MatrixLayer
from quantscope.quant.numerics.balanced import Balanced
from quantscope.quant.numerics.gptq import Moments
from quantscope.quant.numerics.values import real_values
from quantscope.quant.operators.table import bias_of
from quantscope.quant.plan.constants import Constant
from quantscope.quant.plan.consumers import Consumers, reading_layers
from quantscope.quant.plan.draft import Draft
from quantscope.quant.plan.effort import affordable_kinds, affordable_runs
from quantscope.schema.model import Operator

if TYPE_CHECKING:
    from quantscope.quant.calibrate.guess import Guess
    from quantscope.quant.samples.synthetic_pictures import SyntheticPictures

_WHY = "which leaves each weight a little less exact, so that their errors cancel in the layer's output"


def round_without_data(draft: Draft) -> None:
    wanted = _wanted(draft)
    guess = _guess(draft) if wanted else None

    def inputs(operator: Operator) -> Moments | None:
        layer = MatrixLayer.of(operator)
        return guess.moments.get(layer) if guess and layer else None

    for number, (constant, layer) in enumerate(wanted.items()):
        decision = draft.tensors[constant.stored]
        if guess and (consumers := Consumers.given(draft, constant, inputs, draft.statistics)):
            draft.progress.report("Rounding weights", number / len(wanted))
            pictures = "synthetic pictures from {} to {}".format(*map(text.number, guess.bounds))
            compensate(
                draft, constant, consumers, "compensated", f"rounding compensated on {pictures}, {_WHY}"
            )
        elif decision.encoding:
            codes = Balanced(constant.values, decision.encoding, layer.is_depthwise)
            reason = f"{decision.reason}; balanced rounding, {_WHY}"
            draft.tensors[constant.stored] = replace(
                decision, reason=reason, rounding="balanced", codes=codes
            )


def _wanted(draft: Draft) -> dict[Constant, MatrixLayer]:
    kinds = affordable_kinds(draft)
    return {
        constant: next(iter(layers.values()))
        for constant in (draft.constants.values() if kinds else ())
        if constant.uses and constant.uses[0][0].kind in kinds
        if (decision := draft.tensors.get(constant.stored)) and decision.grid and decision.is_weight
        if draft.rounding(constant) == "auto" and not constant.trained_grids
        if (layers := reading_layers(draft, constant))
    }


def _guess(draft: Draft) -> Guess | None:
    pictures = draft.statistics.keep(_pictures, lambda: _pictures(draft))
    if pictures and draft.is_quick:
        draft.is_provisional = True
    if not pictures or draft.is_quick:
        return None
    from quantscope.quant.calibrate.guess import FirstLayer, guess_inputs  # Other models start sooner.
    from quantscope.quant.runtime.worker import ChildLost

    def measure() -> Guess | None:
        constants = draft.constants
        layers = {op: layer for op in draft.model.subgraphs[0].operators if (layer := MatrixLayer.of(op))}
        lead = next(iter(layers), None)
        if lead is None or not (weight := constants.get(lead.inputs[1]) if lead.inputs[1] else None):
            return None
        bias = constants.get(tensor) if (tensor := bias_of(lead)) else None
        first = FirstLayer(
            layers[lead], real_values(weight.values), real_values(bias.values).ravel() if bias else 0.0
        )
        return guess_inputs(draft.model, pictures, first, list(layers.values()), draft.progress)

    try:
        return draft.statistics.keep(_guess, measure)
    except ChildLost as error:
        draft.warnings.append(f"Weights are rounded without synthetic pictures, and so less well. {error}")
        return None


def _pictures(draft: Draft) -> SyntheticPictures | None:
    if not (most := affordable_runs(draft)):
        return None
    from quantscope.quant.samples.synthetic_pictures import SyntheticPictures

    return SyntheticPictures.for_model(draft.model, most)
