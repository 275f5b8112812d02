"""Each mode, and the cost of verification."""

from benchmarks.models import dense_stack
from benchmarks.quantizing import STACKS, costs, quantize, warmed
from benchmarks.timing import print_heading, print_row

_MODES = ("dynamic", "float16", "int4", "int4 in blocks", "int8")


def run(rounds):
    print_heading("Stack of dense layers", *_MODES, "dynamic, verified")
    for label, stack in {**STACKS, "1 of 16384 x 16384 (1 GiB)": (1, 16384)}.items():
        model = warmed(dense_stack(*stack))
        commands = [*(quantize(model, mode) for mode in _MODES), quantize(model, verified=True)]
        print_row(label, *costs(commands, rounds))
