"""The integer DIV kernel's shift, which wraps around and gives garbage once it passes 31 bits."""

import numpy as np

from quantscope.quant.numerics.encoding import Encoding, code_range
from quantscope.quant.operators.use import Use


def finest_dividend_scale(divisor: Encoding, result: Encoding) -> float:
    """With a finer one, a dividend of one step over the largest divisor needs too long a shift."""
    largest = int(np.abs(np.subtract(code_range(divisor.dtype), divisor.zero_point[0])).max())
    return 2.0 ** (largest.bit_length() - 2) * float(divisor.scale[0]) * float(result.scale[0])


def overshifts(use: Use) -> bool:
    dividend, divisor = use.input(0), use.input(1)
    if not (dividend and divisor and all(e.is_quantized for e in (dividend, divisor, *use.outputs))):
        return False
    return any(dividend.scale[0] < finest_dividend_scale(divisor, result) for result in use.outputs)
