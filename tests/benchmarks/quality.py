"""`make bench-quality`: our files beside upstream's and litert-quantizer's, on the public models.

Every tool calibrates and searches on the calibration split alone; files are scored on the test split.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import transformers, verdicts, weights
from benchmarks.timing import (
    QUANTSCOPE,
    ROOT,
    compile_bytecode,
    goal_text,
    hardware,
    print_heading,
    print_row,
    timed,
)
from peers.environments import LITERT_QUANTIZER
from peers.runtimes import run_on
from quantscope.quant.samples.loader import open_samples
from quantscope.quant.samples.request import DataPath, DataRequest
from quantscope.schema.files import read_model
from support import litert
from support.shared import SHARED

_SCRIPTS = ROOT / "tests" / "peers" / "scripts"
_DATA = SHARED / "corpus" / "data"
INT8_SAMPLES = 200
_UNLABELLED_TESTS = 32


class Source(NamedTuple):
    data: str  # "photos" has no labels: it calibrates on photos/ and tests on some of imagenet_test/
    mean: float = 0
    std: float = 1


SOURCES = {
    "resnet8_cifar10": Source("cifar10"),
    "vww_mobilenet_96": Source("vww", 0, 255),
    "kws_dscnn": Source("kws_mfcc"),
    "mobilenet_v1_025_224": Source("imagenet", 127.5, 127.5),
    "mnist_cnn": Source("mnist", 0, 255),
    "deeplabv3_257": Source("photos", 127.5, 127.5),
    "ultraface_rfb_320": Source("photos", 127, 128),
    "hand_recrop": Source("photos", 0, 255),
    "keyword_transformer_kwt1": Source("speech_wav", 0, 32768),
    "kws_gru_while": Source("speech_mfcc25"),
    "mnist_lstm": Source("mnist", 0, 255),
}
HEADLINE = list(SOURCES)[:4]
TUNED = (
    ("resnet8_cifar10", 60_000, "litert"),
    ("resnet8_cifar10", 60_000, "micro"),
    ("kws_gru_while", 60_000, "litert"),
    ("keyword_transformer_kwt1", 800_000, "litert"),
)


class Figures(NamedTuple):
    size: int
    decibels: float
    accuracy: float | None

    def __str__(self):
        top_1 = "" if self.accuracy is None else f", {self.accuracy:.2%}"
        return f"{self.size:,} B, {self.decibels:.1f} dB{top_1}"


class Task:
    def __init__(self, name, folder, calibration_samples=None):
        self.name, self.folder = name, folder
        self.model = SHARED / "corpus" / "models" / f"{name}.tflite"
        self.calibration = folder / "calibration.npy"
        np.save(self.calibration, [sample.inputs[0] for sample in self._split("calib", calibration_samples)])
        tests = self._split("test", None)
        self.inputs = [sample.inputs for sample in tests]
        self.labels = None if tests[0].label is None else np.array([sample.label for sample in tests])
        self.expected = litert.run(self.model, self.inputs)
        self.original = self.figures(self.model, self.expected)

    def _split(self, split, limit):
        data, mean, std = SOURCES[self.name]
        path, labels = _DATA / f"{data}_{split}.npz", None
        if data == "imagenet":
            path, labels = path.with_suffix(""), _DATA / f"imagenet_{split}_labels.csv"
        elif data == "photos":
            path, limit = (
                (_DATA / "photos", limit)
                if split == "calib"
                else (_DATA / "imagenet_test", _UNLABELLED_TESTS)
            )
        request = DataRequest((DataPath(path),), labels, labels and "class_1001", (mean,), (std,), limit)
        return list(open_samples(read_model(self.model), request))

    def figures(self, path, outputs=None):
        outputs = outputs or litert.run(path, self.inputs)
        decibels = min(map(litert.decibels, self.expected, outputs))
        guesses = outputs[0].reshape(len(self.inputs), -1).argmax(axis=1)
        return Figures(
            path.stat().st_size, decibels, None if self.labels is None else np.mean(guesses == self.labels)
        )

    def ours(self, verb, *flags, with_data=True):
        """The file, and the seconds that the whole command took."""
        path = self.folder / "ours.tflite"
        return path, timed(
            [
                QUANTSCOPE,
                verb,
                self.model,
                *["--data", self.calibration] * with_data,
                "-o",
                path,
                "--force",
                *flags,
            ]
        ).seconds

    def theirs(self, python, script, argument):
        """None if the peer fails, or its file does not run."""
        path = self.folder / "theirs.tflite"
        command = [python, _SCRIPTS / script, self.model, argument, path]
        if subprocess.run(command, capture_output=True, check=False).returncode:
            return None
        try:
            return self.figures(path)
        except (RuntimeError, ValueError):
            return None

    def their_int4(self):
        """litert-quantizer's, with the better of its two kinds of range."""
        python, ranges = LITERT_QUANTIZER.python(), ("MIN_MAX_UNIFORM_QUANT", "OCTAV")
        tries = filter(None, (self.theirs(python, "litert_quantizer_int4.py", kind) for kind in ranges))
        best = max(tries, key=lambda figures: figures.accuracy, default=None)
        return "fails" if not best else "leaves it float" if best.decibels == np.inf else best

    def float_pass(self):
        """Seconds for a bare interpreter to run the calibration samples once, at its fastest of five."""
        interpreter, samples, seconds = litert.interpreter(self.model), np.load(self.calibration), []
        source, result = (
            interpreter.get_input_details()[0]["index"],
            interpreter.get_output_details()[0]["index"],
        )
        for _ in range(5):
            started = time.perf_counter()
            for sample in samples:
                interpreter.set_tensor(source, sample)
                interpreter.invoke()
                interpreter.get_tensor(result)
            seconds.append(time.perf_counter() - started)
        return min(seconds)


def int8(folder):
    print_heading("Model", "Float top-1", "Quantscope", "Upstream", "Gain", "Goal")
    gains = []
    for name in SOURCES:
        task = Task(name, folder, INT8_SAMPLES)
        ours = task.figures(task.ours("quantize", "--mode", "int8")[0])
        theirs = task.theirs(sys.executable, "upstream_int8.py", task.calibration)
        gain = theirs and ours.decibels - theirs.decibels
        if name in HEADLINE:
            gains.append(gain)
            goal = goal_text("+1 dB", gain >= 1 and ours.size <= 1.05 * theirs.size)
        elif name in list(SOURCES)[-3:]:
            is_met = ours.accuracy >= task.original.accuracy - 0.015 and ours.size < 0.45 * task.original.size
            goal = goal_text("1.5 points, 45% of the size", is_met)
        else:
            goal = goal_text("−0.5 dB", gain >= -0.5 and ours.size <= 1.05 * theirs.size) if theirs else ""
        top_1 = "" if task.labels is None else f"{task.original.accuracy:.2%}"
        print_row(f"`{name}`", top_1, ours, theirs or "fails", f"{gain:+.1f} dB" if theirs else "", goal)
    print(f"\nMean gain on the first four: {np.mean(gains):.1f} dB; {goal_text('3 dB', np.mean(gains) >= 3)}")


def int4(folder):
    print_heading(
        "Model",
        "Float top-1",
        "With data",
        "With data, int8 mode",
        "Without data",
        "To nearest",
        "litert-quantizer",
    )
    for name in HEADLINE:
        task, ways = Task(name, folder, INT8_SAMPLES), ((), ("--mode", "int8"), (), weights.UPSTREAM)
        ours = [
            task.figures(task.ours("quantize", "--weight-type", "int4", *flags, with_data=number < 2)[0])
            for number, flags in enumerate(ways)
        ]
        print_row(f"`{name}`", f"{task.original.accuracy:.2%}", *ours, task.their_int4())


def tune(folder):
    print_heading(
        "Model, limit, target", "Float top-1", "Quantscope", "litert-quantizer int4", "Time", "Goal"
    )
    for name, limit, target in TUNED:
        task = Task(name, folder)
        path, seconds = task.ours("tune", "--max-size", limit, "--target", target)
        passes = seconds / task.float_pass()
        if target == "micro":
            ours, theirs = (
                task.figures(path, run_on("micro", {path: task.inputs}, folder, 800)[path].outputs),
                "",
            )
        else:
            ours, theirs = task.figures(path), task.their_int4()
        goal = goal_text("1.0 point", ours.size <= limit and ours.accuracy >= task.original.accuracy - 0.01)
        spent = f"{seconds:.0f} s"
        if name == "resnet8_cifar10":
            spent, goal = (
                f"{spent}, {passes:.0f} float passes",
                f"{goal}; {goal_text('300 passes', passes <= 300)}",
            )
        print_row(
            f"`{name}`, {limit:,} B, {target}", f"{task.original.accuracy:.2%}", ours, theirs, spent, goal
        )


def main():
    sections = {
        "int8": int8,
        "tune": tune,
        "verdicts": verdicts.run,
        "no-data": weights.without_data,
        "int4": int4,
        "transformers": transformers.run,
    }
    parser = argparse.ArgumentParser("make bench-quality")
    parser.add_argument("section", nargs="?", choices=sections)
    chosen = parser.parse_args().section
    if not _DATA.is_dir():
        sys.exit(
            f"This needs the public models and data in {_DATA.parent}; docs/quality.md lists their sources."
        )
    compile_bytecode()
    print(hardware())
    for name in [chosen] if chosen else sections:
        print(f"\n## {name}\n", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            sections[name](Path(folder))


if __name__ == "__main__":
    main()
