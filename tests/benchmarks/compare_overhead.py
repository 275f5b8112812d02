"""Times a comparison without layer detail against a bare interpreter loop over both models.

    python tests/benchmarks/compare_overhead.py ORIGINAL QUANTIZED DATA.npz

The models have one input, and the array `x` holds its real values.
"""

import statistics
import sys
import time
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from quantscope.quant.measure.compare import compare
from quantscope.quant.measure.worker import Worker
from quantscope.quant.samples.loader import open_samples
from quantscope.quant.samples.request import DataPath, DataRequest
from quantscope.schema.files import read_model

SAMPLES = 1000
ROUNDS = 7


def bare_loop(paths, x):
    """Its samples are in memory already, and it measures nothing."""
    for path in paths:
        interpreter = Interpreter(model_path=str(path), num_threads=1)
        interpreter.allocate_tensors()
        (given,), result = interpreter.get_input_details(), interpreter.get_output_details()[0]
        scale, zero_point = given["quantization"]
        for sample in x:
            values = sample.reshape(given["shape"]).astype(np.float32)
            if scale:
                limits = np.iinfo(given["dtype"])
                values = np.clip(np.rint(values / scale) + zero_point, limits.min, limits.max)
            interpreter.set_tensor(given["index"], values.astype(given["dtype"], copy=False))
            interpreter.invoke()
            interpreter.get_tensor(result["index"])


def comparison(paths, data, worker):
    original, quantized = map(read_model, paths)
    samples = open_samples(original, DataRequest((DataPath(data),), limit=SAMPLES))
    compare(original, quantized, samples, worker, layers=False)


def with_new_child(paths, data):
    with Worker() as worker:
        comparison(paths, data, worker)


def main():
    *paths, data = map(Path, sys.argv[1:])
    x = np.load(data)["x"][:SAMPLES]
    with Worker() as worker:
        cases = {
            "bare loop": lambda: bare_loop(paths, x),
            "comparison, child running": lambda: comparison(paths, data, worker),
            "comparison, starting the child": lambda: with_new_child(paths, data),
        }
        seconds = {name: [] for name in cases}
        for _ in range(ROUNDS):
            for name, case in cases.items():
                started = time.perf_counter()
                case()
                seconds[name].append(time.perf_counter() - started)
    bare = statistics.median(seconds["bare loop"])
    for name, taken in seconds.items():
        print(f"{name:32}{statistics.median(taken):7.3f} s {statistics.median(taken) / bare:5.2f}×")


if __name__ == "__main__":
    main()
