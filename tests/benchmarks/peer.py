"""Dynamic int8 without verification, against litert-quantizer."""

from benchmarks.models import dense_stack
from benchmarks.quantizing import MOST_MEBIBYTES, RESULT, STACKS, costs, quantize, warmed
from benchmarks.timing import ROOT, goal_text, print_heading, print_row
from peers.environments import LITERT_QUANTIZER

_SCRIPT = ROOT / "tests" / "peers" / "scripts" / "litert_quantizer_dynamic.py"
_GOALS = (4, 2, 4)


def run(rounds):
    python = LITERT_QUANTIZER.python()
    print_heading("Stack of dense layers", "Quantscope", "litert-quantizer", "Speed", "Goal", "Memory goal")
    for (label, stack), goal in zip(STACKS.items(), _GOALS, strict=True):
        model = warmed(dense_stack(*stack))
        ours, theirs = costs([quantize(model), [python, _SCRIPT, model, RESULT]], rounds)
        ratio = theirs.seconds / ours.seconds
        memory = goal_text(f"{MOST_MEBIBYTES} MiB", ours.mebibytes <= MOST_MEBIBYTES)
        print_row(label, ours, theirs, f"{ratio:.1f}x", goal_text(f"{goal}x", ratio >= goal), memory)
