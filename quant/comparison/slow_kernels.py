"""What can still be checked without XNNPACK of a model that would take minutes to run so."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from quantscope.quant.base import text
from quantscope.quant.base.scratch import scratch_folder, writing_scratch
from quantscope.quant.comparison.isolation import cut_out
from quantscope.quant.metrics.difference import Difference
from quantscope.quant.runtime import budget
from quantscope.quant.runtime.placing import placing
from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.runtime.runner import Runner
from quantscope.quant.runtime.worker import RuntimeFailure, Worker, tick
from quantscope.schema.files import read_model
from quantscope.schema.model import Model, Operator

_LEAST_DB = 20  # Each set of kernels rounds the input to 8 bits in its own way, which leaves about 40 dB.


def check_in_parts(result: Runnable, worker: Worker) -> str:
    """Prepares the whole model, and runs its blockwise layers alone on one row, with both sets of kernels.

    Returns what it did, in words. Raises RuntimeFailure.
    """
    with _as_written(result) as model, placing(worker.progress) as place:
        layers = list(
            {weight.data: op for op in budget.slow_layers(model) if (weight := op.input(1))}.values()
        )
        cuts = [
            (text.operator(layer), place(cut[0]), _one_row(layer))
            for layer in _affordable(layers)
            if (cut := cut_out(layer.outputs, [t for t in layer.inputs[:1] if t], {}))
        ]
        count = worker.call(_run_parts, result, cuts)
    some = "" if count == len(layers) else f"{count:,} of "
    every = text.counted(len(layers), "blockwise layer")
    return f"it loads, and {some}its {every} gave XNNPACK's result on one row"


@contextmanager
def _as_written(result: Runnable) -> Iterator[Model]:
    if isinstance(result.file, Path):
        yield read_model(result.file)
        return
    with scratch_folder() as folder:
        with writing_scratch():
            (path := Path(folder, "model.tflite")).write_bytes(result.file)
        yield read_model(path)


def _affordable(layers: Sequence[Operator]) -> Iterator[Operator]:
    """One of each shape comes first, since kernels fail by shape. The smaller ones go before the larger."""
    weights = {layer: weight for layer in layers if (weight := layer.input(1))}
    firsts = {weight.shape: layer for layer, weight in weights.items()}.values()
    room = budget.SECONDS * budget.SLOW_MACS_A_SECOND
    for number, layer in enumerate(
        sorted(weights, key=lambda each: (each not in firsts, weights[each].size))
    ):
        if (room := room - weights[layer].size) < 0 and number:
            return
        yield layer


def _one_row(layer: Operator) -> tuple[int, ...]:
    data, weight = layer.inputs[:2]
    assert data and weight
    return (*[1] * (len(data.shape) - 1), weight.shape[-1])


def _run_parts(result: Runnable, cuts: Sequence[tuple[str, Runnable, tuple[int, ...]]]) -> int:
    """Runs in the child."""
    Runner(result, xnnpack=False).allocate()
    random, count = np.random.default_rng(0), 0
    for number, (name, layer, shape) in enumerate(cuts):
        tick("Verifying", number / len(cuts))
        if len(layer.entries[0].inputs) != 1:
            continue
        row, difference = random.standard_normal(shape, np.float32), Difference()
        difference.add(*(Runner(layer, xnnpack=xnnpack).run(0, [row])[0][None] for xnnpack in (True, False)))
        if (found := difference.sqnr_db) is not None and found < _LEAST_DB:
            raise RuntimeFailure(f"{name} gives another result than with XNNPACK ({text.decibels(found)})")
        count += 1
    return count
