"""The ranges inside recurrent operators, which LiteRT does not show. The child works through them again."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from quantscope.quant.numerics.values import real_values
from quantscope.quant.operators import lstm
from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.runtime.runner import Runner
from quantscope.quant.runtime.worker import tick
from quantscope.quant.samples.sample import Samples
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Operator, Tensor

# The greatest magnitude of each inner value: an SVDF's "state"; an LSTM's "cell state", its "hidden state"
# before any projection, and each gate before any normalization, under the gate's name.
Reaches = dict[str, float]
_States = tuple[Array, Array]
_VARIANCE_FLOOR = 1e-8


@dataclass(frozen=True)
class Recurrence:
    """An SVDF or LSTM as plain data."""

    source: tuple[int, int]  # the subgraph and index of its input
    constants: Mapping[int, Array]  # by input slot
    is_svdf: bool
    is_time_major: bool
    cell_clip: float
    projection_clip: float

    @staticmethod
    def of(operator: Operator, constants: Mapping[int, Tensor]) -> Recurrence:
        data = operator.inputs[0]
        assert data is not None
        return Recurrence(
            (data.subgraph.index, data.index),
            {slot: real_values(tensor).reshape(tensor.shape) for slot, tensor in constants.items()},
            operator.kind == "SVDF",
            *(operator.option(name, 0) for name in ("time_major", "cell_clip", "proj_clip")),
        )


def find_reaches(
    runnable: Runnable, samples: Samples, layers: Sequence[Recurrence], xnnpack: bool
) -> list[Reaches]:
    """Empty for a layer that the samples never reached."""
    found: list[Reaches] = [{} for _ in layers]
    for carries_state in runnable.ways_to_run(samples.is_stream):
        runner = Runner(
            runnable, xnnpack=xnnpack, keep_tensors=True, carries_state=carries_state, loops=samples.loops
        )
        states: dict[int, _States] = {}
        for number, sample in enumerate(samples):
            tick("Calibrating: recurrent states", number / len(samples))
            if not (carries_state or sample.continues):
                states = {}
            for place, step in enumerate((*sample.lead_in, sample)):
                for frame in runner.trace(step._replace(continues=sample.continues or place > 0, lead_in=())):
                    for index, layer in enumerate(layers):
                        if frame.subgraph == layer.source[0]:
                            for name, values in _inner(layer, frame.tensor(layer.source[1]), states, index):
                                reach = np.abs(values).max(initial=found[index].get(name, 0))
                                found[index][name] = float(reach)
    return found


def _inner(layer: Recurrence, x: Array, states: dict[int, _States], key: int) -> Iterator[tuple[str, Array]]:
    given = layer.constants
    if layer.is_svdf:
        yield "state", x @ given[1].T
        return
    steps = x[None] if x.ndim == 2 else x if layer.is_time_major else x.swapaxes(0, 1)
    cells, width = given[lstm.GATES["output"].recurrent].shape
    fresh = np.zeros((steps.shape[1], width), np.float32), np.zeros((steps.shape[1], cells), np.float32)
    output, cell = states[key] if key in states and states[key][1].shape == fresh[1].shape else fresh
    for step in steps:
        gates: dict[str, Array] = {}
        for name, gate in lstm.GATES.items():
            if name == "output":  # It sees the new cell state, and the others the old one.
                forget = _sigmoid(gates["forget"])
                admit = _sigmoid(gates["input"]) if "input" in gates else 1 - forget
                cell = _clipped(forget * cell + admit * np.tanh(gates["cell"]), layer.cell_clip)
            if gate.weights not in given:
                continue
            total = step @ given[gate.weights].T + output @ given[gate.recurrent].T
            if gate.peephole is not None and gate.peephole in given:
                total += given[gate.peephole] * cell
            if gate.norm in given:
                yield name, total
                total = total - total.mean(axis=1, keepdims=True)
                total *= given[gate.norm] / np.sqrt(total.var(axis=1, keepdims=True) + _VARIANCE_FLOOR)
            gates[name] = total + given[gate.bias]
        output = _sigmoid(gates["output"]) * np.tanh(cell)
        yield from (("cell state", cell), ("hidden state", output))
        if lstm.PROJECTION in given:
            output = output @ given[lstm.PROJECTION].T + given.get(lstm.PROJECTION_BIAS, 0)
            output = _clipped(output, layer.projection_clip)
    states[key] = output, cell


def _sigmoid(values: Array) -> Array:
    result: Array = (1 + np.tanh(values / 2)) / 2
    return result


def _clipped(values: Array, limit: float) -> Array:
    return values.clip(-limit, limit) if limit > 0 else values
