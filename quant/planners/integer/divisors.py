"""When an integer DIV is safe. Its kernel stops the whole run if a divisor rounds to zero."""

import numpy as np

from quantscope.quant.base import text
from quantscope.quant.numerics.encoding import Encoding
from quantscope.quant.numerics.formats import Format
from quantscope.quant.numerics.values import real_values
from quantscope.quant.operators.division import finest_dividend_scale, overshifts
from quantscope.quant.operators.table import keeps_scale
from quantscope.quant.operators.use import Use
from quantscope.quant.plan.draft import Draft
from quantscope.quant.planners.integer.ranges import ActivationRanges
from quantscope.schema.model import Tensor

_FEWEST_STEPS = 16  # from zero: rounding then moves a quotient by at most 3%
_MOST_COARSENING = {8: 4, 16: 128}
_MARGIN = 1.001  # for rounding to float32


def dividend_encoding(
    number_format: Format, dividend: Encoding, divisor: Encoding, result: Encoding
) -> Encoding:
    """As coarse as the kernel needs it, if it can spare the bits."""
    finest = _MARGIN * finest_dividend_scale(divisor, result)
    if 1 < finest / dividend.scale[0] <= _MOST_COARSENING[number_format.dtype.bits]:
        return number_format.exactly(finest, int(dividend.zero_point[0]))
    return dividend


def divisor_obstacle(draft: Draft, ranges: ActivationRanges, use: Use) -> str | None:
    operator, read = use.operator, use.inputs[1]
    assert read is not None
    divisor, margin = operator.inputs[1], _FEWEST_STEPS * float(read.scale[0])
    assert divisor is not None
    if constant := draft.constants.get(divisor):
        least = float(np.abs(real_values(constant.values)).min(initial=np.inf))
    else:
        low, high = ranges.span(divisor) or (0, 0)
        least = max(low, -high, 0)
    if least < margin:
        return f"its divisor comes within {text.number(least)} of zero, too near for {read.dtype.label}"
    if overshifts(use):
        return f"its divisor varies too widely for the {read.dtype.label} kernel"
    is_forced = draft.recipe.integer_only or operator in draft.rules.operators
    if not is_forced and 0 < _epsilon(draft, ranges, divisor) < read.scale[0]:
        return f"{read.dtype.label} would lose the epsilon that keeps its divisor from zero"
    return None


def _epsilon(draft: Draft, ranges: ActivationRanges, tensor: Tensor | None) -> float:
    """The constant that was last added to it or set as its floor. Whoever put one there expects zeros."""
    while tensor and (maker := tensor.producer):
        if maker.kind in ("ADD", "MAXIMUM"):
            spans = (ranges.span(operand) for operand in maker.inputs if operand in draft.constants)
            return max((span[1] for span in spans if span), default=0)
        tensor = maker.input(0) if maker.kind == "SQRT" or keeps_scale(maker) else None
    return 0
