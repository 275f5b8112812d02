"""From 2,000 to 20,000 operators. Linear time is 10x, once starting the program is taken off."""

from benchmarks.models import residual_blocks
from benchmarks.quantizing import costs, quantize
from benchmarks.timing import print_heading, print_row

_MODES = ("dynamic", "weight-only", "float16", "int4", "int8", "int16x8")
_SIZES = (5, 2000, 20000)


def run(rounds):
    models = [residual_blocks(operators) for operators in _SIZES]
    print_heading("Mode", *(f"{size:,} operators" for size in _SIZES), "Growth", "Without the start")
    for mode in _MODES:
        start, small, large = found = costs([quantize(model, mode) for model in models], rounds)
        net = (large.seconds - start.seconds) / (small.seconds - start.seconds)
        print_row(mode, *found, f"{large.seconds / small.seconds:.1f}x", f"{net:.1f}x")
