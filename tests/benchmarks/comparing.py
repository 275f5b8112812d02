"""A comparison of 1,000 samples without layer detail, against a bare interpreter loop over both models."""

import statistics
import time
from functools import partial

import numpy as np

from benchmarks import window_models
from benchmarks.models import cached, dense_stack, samples_for
from benchmarks.quantizing import RESULT, clear_result, quantize
from benchmarks.timing import goal_text, print_heading, print_row, timed
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.comparison.compare import compare
from quantscope.quant.runtime.worker import Worker
from quantscope.quant.samples.loader import open_samples
from quantscope.quant.samples.request import DataPath, DataRequest
from quantscope.schema.files import read_model
from support import litert

_SAMPLES, _GOAL = 1000, 1.5


def _bare_loop(paths, data):
    """It measures nothing."""
    samples = np.load(data)
    for path in paths:
        interpreter = litert.interpreter(path)
        given, result = interpreter.get_input_details()[0], interpreter.get_output_details()[0]
        for sample in samples:
            interpreter.set_tensor(given["index"], sample)
            interpreter.invoke()
            interpreter.get_tensor(result["index"])


def _comparison(paths, data, worker):
    original, quantized = map(read_model, paths)
    compare(
        Statistics(original),
        quantized,
        open_samples(original, DataRequest((DataPath(data),))),
        worker,
        layers=False,
    )


def _with_new_child(paths, data):
    with Worker() as worker:
        _comparison(paths, data, worker)


def _seconds(case):
    started = time.perf_counter()
    case()
    return time.perf_counter() - started


def run(rounds):
    models = {
        "ResNet-8": cached("resnet8", window_models.resnet8),
        "24 dense layers of 1024 x 1024": dense_stack(24, 1024),
        "4 dense layers of 64 x 64": dense_stack(4, 64),
    }
    print_heading("Float against int8", "Bare loop", "Child running", "Starting the child too", "Goal")
    for name, model in models.items():
        clear_result()
        timed(quantize(model, "int8"))
        given = (model, RESULT), samples_for(model, _SAMPLES)
        with Worker() as worker:
            cases = (
                partial(_bare_loop, *given),
                partial(_comparison, *given, worker),
                partial(_with_new_child, *given),
            )
            turns = [[_seconds(case) for case in cases] for _ in range(rounds)]
        bare, warm, cold = map(statistics.median, zip(*turns, strict=True))
        ratios = (f"{seconds:.2f} s, {seconds / bare:.2f}x" for seconds in (warm, cold))
        print_row(name, f"{bare:.3f} s", *ratios, goal_text(f"{_GOAL}x", cold / bare <= _GOAL))
    clear_result()
