"""Runs files on the real runtime of each target."""

import json
import os
import pickle
import re
import subprocess
import sys
from typing import NamedTuple

import numpy as np

from peers.environments import MICRO, SCRIPTS, TFLITE, VELA, VULKAN, call
from quantscope.schema.files import read_model

# No package has Micro with CMSIS-NN. This names such a program, if there is one: it takes a model's path,
# reads the bytes of each sample's inputs from stdin, and writes those of its outputs to stdout.
CMSIS_NN = os.environ.get("QUANTSCOPE_CMSIS_NN")
# Each target, and the ways in which it can run a file.
RUNTIMES = {
    "litert": ("litert", "litert-xnnpack"),
    **{f"tflite-2.{minor}": (f"tflite-2.{minor}", f"tflite-2.{minor}-xnnpack") for minor in TFLITE},
    "micro": ("micro", "cmsis-nn") if CMSIS_NN else ("micro",),
    "gpu": ("gpu",),
    "ethos-u": ("vela",),
}
_PEERS = {"micro": MICRO, "vela": VELA} | {peer.name: peer for peer in TFLITE.values()}


class Outcome(NamedTuple):
    outputs: list | None  # stacked over the samples; None if the runtime refused the file or died
    log: str

    @property
    def arena(self):
        """Micro's head and tail, in bytes."""
        return tuple(int(re.search(rf"allocation {part} (\d+)", self.log)[1]) for part in ("head", "tail"))


def run_on(runtime, files, folder, seconds=300, *, arena_bytes=2**25, jobs_a_process=1):
    """`files` maps each model's path to its samples. Returns an Outcome for each path.

    Models that share a process run sooner, but one that writes out of bounds can spoil the next.
    """
    if runtime == "cmsis-nn":
        return {path: _run_program(CMSIS_NN, path, samples, seconds) for path, samples in files.items()}
    jobs = [
        (
            os.fspath(path),
            len(read_model(path).subgraphs[0].outputs) if runtime == "micro" else 0,
            [[*map(_packed, s)] for s in samples],
        )
        for path, samples in files.items()
    ]
    asked, answered = folder / f"{runtime}.jobs", folder / f"{runtime}.answers"
    asked.write_bytes(pickle.dumps(jobs))
    request = {"runtime": runtime, "jobs": asked, "answers": answered, "seconds": seconds}
    request |= {"arena_bytes": arena_bytes, "jobs_a_process": jobs_a_process}
    peer = _PEERS.get(runtime.removesuffix("-xnnpack"))
    command = [peer.python() if peer else sys.executable, SCRIPTS / "run_models.py"]
    call(command, json.dumps(request, default=os.fspath), env=_on_lavapipe() if runtime == "gpu" else None)
    return {
        path: Outcome(outputs and [_unpacked(*output) for output in outputs], log)
        for path, (outputs, log) in zip(files, pickle.loads(answered.read_bytes()), strict=True)
    }


def _on_lavapipe():
    """The variables that give the GPU accelerator a Vulkan driver in software."""
    prefix = VULKAN.prefix()
    (driver,) = prefix.glob("share/vulkan/icd.d/lvp_icd*.json")
    return os.environ | {"LD_LIBRARY_PATH": str(prefix / "lib"), "VK_ICD_FILENAMES": str(driver)}


def _packed(values):
    values = np.asarray(values)
    return values.tobytes(), values.dtype.str, values.shape


def _unpacked(data, dtype, shape):
    return np.frombuffer(data, dtype).reshape(shape).astype(np.float64)


def _run_program(program, path, samples, seconds):
    given = b"".join(np.asarray(values).tobytes() for sample in samples for values in sample)
    try:
        done = subprocess.run([program, path], input=given, capture_output=True, timeout=seconds, check=False)
    except subprocess.TimeoutExpired:
        return Outcome(None, "It did not end.")
    log = done.stderr.decode(errors="replace")
    if done.returncode:
        return Outcome(None, f"{log}The process ended with status {done.returncode}.")
    record = np.dtype([("", t.dtype.numpy, t.shape) for t in read_model(path).subgraphs[0].outputs])
    results = np.frombuffer(done.stdout, record)
    return Outcome([results[name].astype(np.float64) for name in record.names], log)
