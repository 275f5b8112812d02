"""Runs models on another runtime, each in a process of its own, since some forms crash it.

Request: {"runtime": "micro" | "tflite" | "tflite-xnnpack", "runs": [{"model", "inputs", "outputs"}]}, where
`inputs` and `outputs` are .npz files with one array for each port and samples along the first axis.
Prints, for each run, {"ran", "log"}: the log is what the runtime wrote, with Micro's arena use.
"""

import json
import os
import signal
import sys
import tempfile

import numpy as np

request = json.load(sys.stdin)
ARENA_BYTES = 2**25


def micro(path, samples, output_count):
    loaded = runtime.Interpreter.from_file(path, arena_size=ARENA_BYTES)
    for sample in samples:
        loaded.reset()
        for index, values in enumerate(sample):
            loaded.set_input(values, index)
        loaded.invoke()
        yield [np.array(loaded.get_output(index)) for index in range(output_count)]
    loaded.print_allocations()


def tflite(path, samples, _output_count):
    kinds = runtime.OpResolverType
    resolver = kinds.AUTO if "xnnpack" in request["runtime"] else kinds.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    loaded = runtime.Interpreter(model_path=path, experimental_op_resolver_type=resolver)
    loaded.allocate_tensors()
    for sample in samples:
        loaded.reset_all_variables()
        for detail, values in zip(loaded.get_input_details(), sample, strict=True):
            loaded.set_tensor(detail["index"], values)
        loaded.invoke()
        yield [loaded.get_tensor(detail["index"]) for detail in loaded.get_output_details()]


if request["runtime"] == "micro":
    from tflite_micro.python.tflite_micro import runtime
else:
    from tflite_runtime import interpreter as runtime


def run_one(run):
    columns = list(np.load(run["inputs"]).values())
    samples = [[column[index, ...] for column in columns] for index in range(len(columns[0]))]
    results = (micro if request["runtime"] == "micro" else tflite)(run["model"], samples, run["output_count"])
    np.savez(run["outputs"], *map(np.stack, zip(*results, strict=True)))


answers = []
for run in request["runs"]:
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        if not (child := os.fork()):
            signal.alarm(request.get("seconds", 300))  # a loop may never end
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
            try:
                run_one(run)
            except Exception as error:
                print(error, flush=True)
                os._exit(1)
            os._exit(0)
        status = os.waitpid(child, 0)[1]
        log.seek(0)
        answers.append({"ran": status == 0, "log": log.read()})
print(json.dumps(answers))
