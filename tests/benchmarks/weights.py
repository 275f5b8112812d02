"""The default without data, beside upstream's weights and litert-quantizer's, judged by each model's task.

Upstream's column is our file with min-max ranges and rounding to nearest, whose weights and scales
`make test-peers` shows to be upstream's, bit for bit.
"""

import subprocess

import numpy as np

from benchmarks import verdicts
from benchmarks.timing import QUANTSCOPE, ROOT, goal_text, print_heading, print_row, timed
from benchmarks.verdicts import Case, inputs_of, outputs_of, picked
from peers.environments import LITERT_QUANTIZER
from support import litert
from support import task_measures as measures
from support.shared import SHARED

_SCRIPT = ROOT / "tests" / "peers" / "scripts" / "litert_quantizer_dynamic.py"
UPSTREAM = ("--weight-range", "minmax", "--rounding", "nearest")


def _classifier(name, data, std=1):
    splits = (f"{data}_calib.npz",), (f"{data}_test.npz",)
    return Case(f"corpus/models/{name}", measures.agreement, *splits, 0, std, 1000)


_REAL = {name: case for name, case in verdicts.CASES.items() if case.model.startswith("corpus")}
CASES = {
    "vww_mobilenet_96": _classifier("vww_mobilenet_96", "vww", 255),
    "kws_dscnn": _classifier("kws_dscnn", "kws_mfcc"),
    "mnist_cnn": _classifier("mnist_cnn", "mnist", 255),
    "mnist_lstm": _classifier("mnist_lstm", "mnist", 255),
    "kws_gru_while": _classifier("kws_gru_while", "speech_mfcc25"),
    "keyword_transformer_kwt1": _classifier("keyword_transformer_kwt1", "speech_wav", 32768),
    "ad01_autoencoder": Case("corpus/models/ad01_autoencoder", measures.pooled_r2, (), ("toycar_calib.npz",)),
    "hand_recrop": Case("corpus/models/hand_recrop", measures.worst_r2, (), ("imagenet_test",), 0, 255),
    **{
        name: case for name, case in _REAL.items() if name != "esrgan_small"
    },  # whose weights stay as they are
}


class _Bench:
    def __init__(self, case, folder):
        self.case, self.model, self.result = case, SHARED / f"{case.model}.tflite", folder / "result.tflite"
        self.inputs = inputs_of(case, self.model, "test")
        self.expected = outputs_of(case, self.model, self.inputs)

    def ours(self, *flags):
        """The figures, and the seconds that the whole command took."""
        seconds = timed([QUANTSCOPE, "quantize", self.model, "-o", self.result, "--force", *flags]).seconds
        return self._figures(), seconds

    def theirs(self):
        """None if litert-quantizer fails, or its file does not run."""
        command = [LITERT_QUANTIZER.python(), _SCRIPT, self.model, self.result]
        self.result.unlink(missing_ok=True)
        try:
            subprocess.run(command, capture_output=True, check=True)
            return self._figures()
        except (subprocess.CalledProcessError, RuntimeError, ValueError):
            return None

    def _figures(self):
        outputs = outputs_of(self.case, self.result, self.inputs)
        decibels = min(map(litert.decibels, self.expected, outputs))
        return self.result.stat().st_size, decibels, self.case.measure(self.expected, outputs)


def _cell(figures):
    if figures and figures[1] == np.inf:
        return "leaves it float"
    return "{:,} B, {:.1f} dB, {:.3f}".format(*figures) if figures else "fails"


def without_data(folder):
    print_heading("Model", "Quantscope", "Upstream", "litert-quantizer", "Gain", "Time")
    gains, growth = [], []
    for name, case in picked(CASES, "CASES"):
        bench = _Bench(case, folder)
        (ours, seconds), (upstream, _) = bench.ours(), bench.ours(*UPSTREAM, "--no-verify")
        gains.append(ours[1] - upstream[1])
        growth.append(ours[0] / upstream[0] - 1)
        cells = map(_cell, (ours, upstream, bench.theirs()))
        print_row(f"`{name}`", *cells, f"{gains[-1]:+.1f} dB", f"{seconds:.1f} s")
    print(
        f"\nMean gain {np.mean(gains):.1f} dB, median {np.median(gains):.1f}; "
        f"{goal_text('3 dB', np.mean(gains) >= 3)}"
    )
    print(f"Least gain {min(gains):.1f} dB; {goal_text('−0.3 dB', min(gains) >= -0.3)}")
    print(f"Most growth {max(growth):.1%}; {goal_text('3%', max(growth) <= 0.03)}")
