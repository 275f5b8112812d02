"""Activations that one scale would destroy, because the values that matter fall into a few steps."""

from typing import NamedTuple

from quantscope.quant.base import text
from quantscope.quant.operators.table import bias_of, facts_of, keeps_scale
from quantscope.quant.plan.draft import Draft
from quantscope.quant.planners.integer.ranges import ActivationRanges
from quantscope.schema.model import Operator, Tensor

# How many steps the smaller party needs to stay legible: 32 give it about 25 dB.
_STEPS_SIDE_BY_SIDE = 32
_STEPS_UNDER_A_MASK = 16
_JOINING = ("CONCATENATION", "PACK", "PADV2", "DYNAMIC_UPDATE_SLICE", "STABLEHLO_PAD")
_MASKING = ("ADD", "SUB", "SELECT", "SELECT_V2")
_PARTING = ("SPLIT", "SPLIT_V", "UNPACK", "SLICE", "STRIDED_SLICE")
_PROPORTIONAL = ("ADD", "SUB", "MUL", "SQRT", "ABS", "SUM", "MEAN", "FULLY_CONNECTED", "BATCH_MATMUL")
_MOST_UNDER_ONE_STEP = 0.1


class RangeConflict(NamedTuple):
    steps: float  # how many the whole range needs
    reason: str


def find_range_conflicts(draft: Draft, ranges: ActivationRanges) -> dict[Tensor, RangeConflict]:
    found: dict[Tensor, RangeConflict] = {}

    def width(tensor: Tensor | None) -> float:
        low, high = (tensor and ranges.span(tensor)) or (0, 0)
        return max(high, 0) - min(low, 0)

    def note(tensor: Tensor, conflict: RangeConflict | None) -> None:
        is_settled = isinstance(draft.rule(tensor).range, tuple) or (
            (mark := draft.qat.marks.get(tensor)) and mark.range
        )
        if conflict and not is_settled and tensor not in draft.constants:
            found[tensor] = max(conflict, found.get(tensor, conflict))

    def is_masked(whole: Tensor, part: Tensor) -> bool:
        """A small term of a sum may well be lost; what a mask leaves, it leaves at the top of the range."""
        return (ranges.span(whole) or (0, 0))[1] <= 4 * width(part)

    def swamped(whole: Tensor, part: Tensor, steps: int, operator: Operator) -> RangeConflict | None:
        if not width(part) or (ratio := width(whole) / width(part)) * steps <= 255:
            return None
        return RangeConflict(
            ratio * steps,
            f'in {text.operator(operator)}, "{text.elided(part.label, 40)}" shares a scale with '
            f"values {text.number(ratio)} times its range",
        )

    operators = [(op, _data_inputs(op)) for op in draft.model.operators() if op.outputs]
    for operator, inputs in operators:
        result = operator.outputs[0]
        for source in inputs:
            if operator.kind in _JOINING and source not in draft.constants:
                note(result, swamped(result, source, _STEPS_SIDE_BY_SIDE, operator))
            elif operator.kind in _MASKING and source not in draft.constants and is_masked(result, source):
                note(result, swamped(result, source, _STEPS_UNDER_A_MASK, operator))
            for part in operator.outputs if operator.kind in _PARTING else ():
                if part.consumers or part in part.subgraph.outputs:
                    note(source, swamped(source, part, _STEPS_SIDE_BY_SIDE, operator))
            if source in found and (keeps_scale(operator) or operator.kind in ("ADD", "SUB", "MUL")):
                for tensor in operator.outputs:
                    if operator.kind not in _PARTING and (
                        operator.kind == "MUL" or 4 * width(tensor) > width(source)
                    ):
                        note(tensor, found[source])

    for tensor, conflict in _before_steep_functions(ranges, operators).items():
        note(tensor, conflict)
    return found


def _before_steep_functions(
    ranges: ActivationRanges, operators: list[tuple[Operator, list[Tensor]]]
) -> dict[Tensor, RangeConflict]:
    """To LOG and RSQRT a small value matters as much as a large one, and it comes from small values."""
    found: dict[Tensor, RangeConflict] = {}
    variances: set[Tensor] = set()
    for operator, inputs in reversed(operators):
        result = operator.outputs[0]
        if (
            operator.kind in ("LOG", "RSQRT")
            and inputs
            and (conflict := _too_small(ranges, operator, inputs[0]))
        ):
            found[inputs[0]] = conflict
            variances.update(inputs if operator.kind == "RSQRT" else ())
        is_proportional = (keeps_scale(operator) or operator.kind in _PROPORTIONAL) and not bias_of(operator)
        # A normalization squares values that int8 holds well enough; only the squares are too far apart.
        is_square = operator.kind == "MUL" and len(set(inputs)) == 1
        if result in found and is_proportional and not (is_square and result in variances):
            found |= dict.fromkeys(inputs, found[result])
            variances.update(inputs if result in variances else ())
    return found


def _data_inputs(operator: Operator) -> list[Tensor]:
    integer = facts_of(operator).integer
    return [
        tensor for slot in (integer.slots(operator) if integer else ()) if (tensor := operator.inputs[slot])
    ]


def _too_small(ranges: ActivationRanges, operator: Operator, source: Tensor) -> RangeConflict | None:
    histogram = ranges.histograms.get(source)
    if histogram is None or not histogram.total:
        return None
    share = histogram.counts[histogram.centres < histogram.high / 255].sum() / histogram.total
    if share <= _MOST_UNDER_ONE_STEP:
        return None
    reason = f"it leads to {text.operator(operator)}, {text.share(share)} of whose input is under a step"
    return RangeConflict(float("inf"), reason)
