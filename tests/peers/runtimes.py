"""Runs files on TFLite 2.14 and on TFLite Micro."""

import json
import re
from typing import NamedTuple

import numpy as np

from peers.environments import MICRO, TFLITE_2_14
from quantscope.schema.files import read_model

# Each target, and the ways in which it can run a file.
RUNTIMES = {"micro": ("micro",), "tflite-2.14": ("tflite", "tflite-xnnpack")}


class Outcome(NamedTuple):
    outputs: list | None  # stacked over the samples; None if the runtime refused the file or died
    log: str

    @property
    def arena(self):
        """Micro's head and tail, in bytes."""
        return tuple(int(re.search(rf"allocation {part} (\d+)", self.log)[1]) for part in ("head", "tail"))


def run_on(runtime, files, folder, seconds=300):
    """`files` maps each model's path to its samples. Returns an Outcome for each path."""
    runs = []
    for number, (path, samples) in enumerate(files.items()):
        inputs, outputs = (folder / f"{runtime}-{number}-{end}.npz" for end in ("in", "out"))
        np.savez(inputs, *map(np.stack, zip(*samples, strict=True)))
        count = len(read_model(path).subgraphs[0].outputs)
        runs.append({"model": path, "inputs": inputs, "outputs": outputs, "output_count": count})
    peer = MICRO if runtime == "micro" else TFLITE_2_14
    answers = json.loads(peer.run("run_models.py", {"runtime": runtime, "runs": runs, "seconds": seconds}))
    return {
        run["model"]: Outcome(_arrays(run["outputs"]) if answer["ran"] else None, answer["log"])
        for run, answer in zip(runs, answers, strict=True)
    }


def _arrays(path):
    with np.load(path) as arrays:
        return [values.astype(np.float64) for values in arrays.values()]
