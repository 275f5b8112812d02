"""Full int8 with every default, verification included, against litert-quantizer and upstream."""

import sys

from benchmarks.models import CACHE, cached
from benchmarks.quality import HEADLINE, INT8_SAMPLES, Task
from benchmarks.quantizing import RESULT, costs
from benchmarks.timing import QUANTSCOPE, ROOT, goal_text, print_heading, print_row
from peers.environments import LITERT_QUANTIZER
from quantscope.schema.files import read_model
from support.builder import signature
from support.shared import SHARED

_SCRIPTS = ROOT / "tests" / "peers" / "scripts"


def _signed(path):
    """litert-quantizer calibrates only through a signature, and leaves operators with old codes float."""

    def build():
        model = read_model(path)
        model.signatures = model.signatures or [signature("serving_default", model.subgraphs[0])]
        return model

    return cached(path.stem, build)


def run(rounds):
    if not (SHARED / "corpus").is_dir():
        return print("Skipped: this needs the public models and data; docs/quality.md lists their sources.")
    CACHE.mkdir(parents=True, exist_ok=True)
    python = LITERT_QUANTIZER.python()
    print_heading("Model", "Quantscope", "litert-quantizer", "Upstream", "Our time over theirs", "Goals")
    for name in HEADLINE:
        task = Task(name, CACHE, INT8_SAMPLES)
        model, samples = _signed(task.model), task.calibration
        commands = (
            [QUANTSCOPE, "quantize", model, "--mode", "int8", "--data", samples, "-o", RESULT],
            [python, _SCRIPTS / "litert_quantizer_static.py", model, samples, RESULT],
            [sys.executable, _SCRIPTS / "upstream_int8.py", model, samples, RESULT],
        )
        ours, *others = costs(commands, rounds)
        peer, upstream = (ours.seconds / theirs.seconds for theirs in others)
        goals = f"{goal_text('1x', peer <= 1)}; {goal_text('3x', upstream <= 3)}"
        print_row(f"`{name}`", ours, *others, f"{peer:.2f}x and {upstream:.1f}x", goals)
