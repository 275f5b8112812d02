"""Runs models on a runtime, in child processes, since some forms crash it.

Request: {"runtime", "jobs", "answers", "seconds", "arena_bytes", "jobs_a_process"}. `jobs` names a pickled
list of (model path, output count, samples). For each, `answers` gets the outputs or None, and the log.
Arrays travel as (bytes, type, shape), which every NumPy can read.
"""

import importlib
import json
import os
import pickle
import signal
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

request = json.load(sys.stdin)


def micro(path, samples, output_count):
    loaded = runtime.Interpreter.from_file(path, arena_size=request["arena_bytes"])
    for sample in samples:
        loaded.reset()
        for index, values in enumerate(sample):
            loaded.set_input(values, index)
        loaded.invoke()
        yield [np.array(loaded.get_output(index)) for index in range(output_count)]
    loaded.print_allocations()


def interpreter(path, samples, _output_count):
    kinds = runtime.OpResolverType
    resolver = kinds.AUTO if "xnnpack" in request["runtime"] else kinds.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    loaded = runtime.Interpreter(model_path=path, experimental_op_resolver_type=resolver)
    loaded.allocate_tensors()
    inputs, outputs = loaded.get_input_details(), loaded.get_output_details()
    for sample in samples:
        loaded.reset_all_variables()
        for index, values in enumerate(sample):
            loaded.set_tensor(inputs[index]["index"], values)
        loaded.invoke()
        yield [loaded.get_tensor(detail["index"]) for detail in outputs]


def said_so_far():
    return os.pread(2, 2**20, 0).decode(errors="replace")


@cache
def gpu_environment():
    return runtime.Environment.create()


def gpu(path, samples, _output_count):
    """Gives no outputs if Python cannot fill or read a buffer of some type."""
    processors = runtime.HardwareAccelerator.GPU | runtime.HardwareAccelerator.CPU
    loaded = runtime.CompiledModel.from_file(path, processors, gpu_environment())
    if not loaded.is_fully_accelerated() or "will run on the CPU" in said_so_far():
        print("Not wholly on the GPU.")
    inputs, outputs = loaded.create_input_buffers(0), loaded.create_output_buffers(0)
    details = [buffer.get_tensor_details() for buffer in outputs]
    if any(
        np.dtype(buffer.get_tensor_details()["dtype"]) in (np.int16, np.uint32)
        for buffer in (*inputs, *outputs)
    ):
        return
    for sample in samples:
        for index, values in enumerate(sample):
            inputs[index].write(values)
        loaded.run_by_index(0, inputs, outputs)
        yield [
            outputs[index].read(int(np.prod(detail["shape"])), np.dtype(detail["dtype"]).type)
            for index, detail in enumerate(details)
        ]


def vela(path, _samples, _output_count):
    """Its one output is the compiled file."""
    with tempfile.TemporaryDirectory() as folder:
        runtime.main([path, "--accelerator-config", "ethos-u55-128", "--output-dir", folder])
        (compiled,) = Path(folder).glob("*.tflite")
        yield [np.fromfile(compiled, np.uint8)]


MODULE, RUN = {
    "litert": ("ai_edge_litert.interpreter", interpreter),
    "tflite": ("tflite_runtime.interpreter", interpreter),
    "micro": ("tflite_micro.python.tflite_micro.runtime", micro),
    "gpu": ("ai_edge_litert.compiled_model", gpu),
    "vela": ("ethosu.vela.vela", vela),
}[request["runtime"].split("-")[0]]
runtime = importlib.import_module(MODULE)


def outputs_of(path, output_count, packed):
    samples = [[np.frombuffer(data, kind).reshape(shape).copy() for data, kind, shape in s] for s in packed]
    try:
        results = list(RUN(path, samples, output_count))
    except Exception as error:
        print(repr(error))
        return None
    columns = (
        np.stack([result[index] for result in results]) for index in range(len(results[0]) if results else 0)
    )
    return [(column.tobytes(), column.dtype.str, column.shape) for column in columns]


def serve(jobs, log, pipe):
    os.dup2(log.fileno(), 1)
    os.dup2(log.fileno(), 2)
    for job in jobs:
        signal.alarm(request["seconds"])  # a loop may never end
        outputs = outputs_of(*job)
        sys.stdout.flush()
        pickle.dump((outputs, taken(log)), pipe)
        pipe.flush()


def taken(log):
    log.seek(0)
    said = log.read().decode(errors="replace")
    log.seek(0)
    log.truncate()
    return said


def until_death(jobs):
    """One child's answers. Its death counts only against its first model, which nothing has spoilt."""
    with tempfile.TemporaryFile(buffering=0) as log, tempfile.TemporaryFile() as pipe:
        if not (child := os.fork()):
            try:
                serve(jobs, log, pipe)
            finally:
                os._exit(0)
        status, answers = os.waitpid(child, 0)[1], []
        size = pipe.seek(0, os.SEEK_END)
        pipe.seek(0)
        while pipe.tell() < size:
            answers.append(pickle.load(pipe))
        return answers or [(None, f"{taken(log)}The process ended with status {status}.")]


jobs, answers = pickle.loads(Path(request["jobs"]).read_bytes()), []
while len(answers) < len(jobs):
    answers += until_death(jobs[len(answers) : len(answers) + request["jobs_a_process"]])
Path(request["answers"]).write_bytes(pickle.dumps(answers))
