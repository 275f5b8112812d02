"""Files over 2 GB, whose buffers are stored by offset. Each result is run in LiteRT. Needs 11 GB of disk."""

import sys

from benchmarks.models import dense_stack
from benchmarks.quantizing import RESULT, clear_result, costs, quantize, warmed
from benchmarks.timing import print_heading, print_row, timed
from support import litert

_CASES = (((48, 4096), "dynamic"), ((72, 4096), "float16"))
_LEAST_DECIBELS = 15


def run(rounds):
    print_heading("Input", "Mode", "Result", "Without verification", "With it", "Output against the original")
    for stack, mode in _CASES:
        model = warmed(dense_stack(*stack))
        (unverified,) = costs([quantize(model, mode)], rounds)
        verified = timed(quantize(model, mode, verified=True))
        decibels = litert.worst_decibels(model, RESULT, litert.random_inputs(model, 2))
        before, after = (f"{path.stat().st_size / 1e9:.2f} GB" for path in (model, RESULT))
        print_row(before, mode, after, unverified, verified, f"{decibels:.1f} dB")
        clear_result()
        if not decibels >= _LEAST_DECIBELS:
            sys.exit("The result computes something else than the original.")
