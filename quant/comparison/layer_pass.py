"""In the child: runs both models in step, and measures every matched layer wherever it ran."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from quantscope.quant.analysis.entries import rounded
from quantscope.quant.comparison.isolation import Excerpt, Probe
from quantscope.quant.comparison.ports import Pair
from quantscope.quant.metrics.difference import Difference
from quantscope.quant.numerics.histogram import Histogram
from quantscope.quant.runtime.budget import Budget
from quantscope.quant.runtime.runner import Frame, Runner
from quantscope.quant.runtime.worker import RuntimeFailure, tick
from quantscope.quant.samples.sample import Sample, Samples
from quantscope.schema.dtypes import Array

_BINS = 128
_DECODE_STEPS = 4  # Each costs as much here as a whole sample of another model.
_WORTH_KEEPING_SECONDS = 1e-3  # a slower layer holds much scratch memory, and loading it again adds little
_ACTIVITY = "Comparing layers"


@dataclass(frozen=True, slots=True)
class LayerJob:
    pair: Pair
    probes: tuple[Probe, ...]
    callers: dict[
        tuple[int, int], int
    ]  # for a subgraph and operator of the other file, the original's operator
    samples: Samples
    count: int
    xnnpack: bool
    seconds: float  # a budget, beyond one sample for each entry


@dataclass(slots=True)
class LayerTotals:
    accumulated: Difference = field(default_factory=Difference)
    own: Difference | None = field(default_factory=Difference)  # None if it cannot be run alone
    low: float = np.inf
    high: float = -np.inf
    histograms: tuple[Histogram, Histogram] | None = None


def measure_layers(job: LayerJob) -> tuple[list[LayerTotals], set[int], int]:
    """Totals for each probe, the original's subgraphs that could not be looked into, and the samples run."""
    first, second = (
        Runner(r.with_whole_composites(), xnnpack=job.xnnpack, keep_tensors=True, loops=job.samples.loops)
        for r in (job.pair.original, job.pair.quantized)
    )
    totals = [LayerTotals() for _ in job.probes]
    excerpts: dict[int, Runner] = {}

    def run(excerpt: Excerpt, inputs: list[Array]) -> list[Array]:
        runner = excerpts.pop(id(excerpt), None) or Runner(excerpt.runnable, xnnpack=job.xnnpack)
        gains, entry = excerpt.runnable.gains.get(0, {}), excerpt.runnable.entries[0]
        fed = [
            v * gains[port.index] if port.index in gains else v
            for v, port in zip(inputs, entry.inputs, strict=True)
        ]
        found = zip(runner.run(0, fed), entry.outputs, strict=True)
        outputs = [values / gains[port.index] if port.index in gains else values for values, port in found]
        if runner.seconds < _WORTH_KEEPING_SECONDS:
            excerpts[id(excerpt)] = runner
        return outputs

    count = 0

    def affordable() -> Iterator[Sample]:
        nonlocal count
        budget, reached = Budget(job.seconds), set()
        for sample in _shared(job, job.count, 0.0, 0.7):
            yield sample
            count += 1
            reached |= {sample.entry, *(sample.passage.entries if sample.passage else ())}
            if budget.is_spent() and (count >= len(job.pair.shared) or reached >= job.pair.shared):
                return

    for number, frame, before, after in _visits(job, first, second, affordable()):
        probe, total = job.probes[number], totals[number]
        total.accumulated.add(before[None], after[None])
        for values in (before, after):
            finite = np.isfinite(values)
            finite_values = values if finite.all() else values[finite]
            total.low = float(finite_values.min(initial=total.low))
            total.high = float(finite_values.max(initial=total.high))
        if probe.alone is None or total.own is None:
            total.own = None
            continue
        try:
            found = _joined(
                run(probe.alone, [_shared_part(probe, n, frame.tensor(n)) for n in probe.alone.inputs])
            )
            if probe.reference:
                wanted = zip(probe.outputs, run(probe.reference, _rounded_inputs(probe, frame)), strict=True)
                before = _joined([_shared_part(probe, index, values) for (index, _), values in wanted])
        except RuntimeFailure:
            total.own = None
            continue
        if found.size == before.size:
            total.own.add(before[None], found[None])
    excerpts.clear()
    # A second pass, now that the range of each histogram is known.
    for number, _, before, after in _visits(job, first, second, _shared(job, count, 0.7, 1.0)):
        total = totals[number]
        if total.low <= total.high:
            ours, theirs = total.histograms or (Histogram.empty(total.low, total.high, _BINS),) * 2
            total.histograms = ours.including(before), theirs.including(after)
    return totals, first.untraced, count


def _rounded_inputs(probe: Probe, frame: Frame) -> list[Array]:
    assert probe.reference
    inputs = {index: frame.tensor(index) for index in probe.reference.inputs}
    for index, port, gains in probe.rounded:
        if index in inputs:
            inputs[index] = np.asarray(rounded(inputs[index] * gains, port) / gains)
    return list(inputs.values())


def _shared_part(probe: Probe, index: int, values: Array) -> Array:
    """One of the original's tensors without the channels that the other file has pruned."""
    mask = probe.shared.get(index)
    return values if mask is None or values.shape[-1:] != mask.shape else values[..., mask]


def _joined(parts: Sequence[Array]) -> Array:
    joined = parts[0].ravel() if len(parts) == 1 else np.concatenate(parts, axis=None)
    return joined if joined.dtype.kind == "f" else joined.astype(np.float32)


def _shared(job: LayerJob, count: int, start: float, stop: float) -> Iterator[Sample]:
    """The first samples that both models take. Progress goes from `start` to `stop`."""
    shared = (sample for sample in job.samples if sample.entry in job.pair.shared)
    for position, sample in enumerate(islice(shared, count)):
        tick(_ACTIVITY, start + (stop - start) * position / count)
        yield sample._replace(passage=sample.passage and sample.passage.shortened(_DECODE_STEPS))


def _visits(
    job: LayerJob, first: Runner, second: Runner, samples: Iterator[Sample]
) -> Iterator[tuple[int, Frame, Array, Array]]:
    """Each run of each probe's layer: its number, the original's frame, and its values in both models."""
    within: dict[int, list[int]] = {}
    for number, probe in enumerate(job.probes):
        within.setdefault(probe.subgraph, []).append(number)
    for sample in samples:
        ours = first.trace(sample)
        theirs = second.trace(job.pair.fed(sample))
        for frame, partner in _in_step(ours, theirs, job.callers):
            for number in within.get(frame.subgraph, ()):
                probe = job.probes[number]
                before = _joined([_shared_part(probe, n, frame.tensor(n)) for n, _ in probe.outputs])
                after = _joined([partner.tensor(index) for _, index in probe.outputs])
                if before.size == after.size:
                    yield number, frame, before, after


def _in_step(
    ours: Iterator[Frame], theirs: Iterator[Frame], callers: dict[tuple[int, int], int]
) -> Iterator[tuple[Frame, Frame]]:
    """Frames of the same pass of the same call. A pass or a branch that only one model took is skipped."""

    def translated() -> Iterator[tuple[tuple[int, tuple[tuple[int, int, int], ...]], Frame]]:
        enclosing: list[int] = []
        for frame in theirs:
            enclosing[len(frame.path) :] = [frame.subgraph]
            steps = zip(enclosing, frame.path, strict=False)
            path = tuple(
                (callers.get((within, op), -1), number, place) for within, (op, number, place) in steps
            )
            if all(op >= 0 for op, _, _ in path):
                yield (frame.step, path), frame

    partners = translated()
    partner = next(partners, None)
    for frame in ours:
        while partner and partner[0] < (frame.step, frame.path):
            partner = next(partners, None)
        if partner and partner[0] == (frame.step, frame.path):
            yield frame, partner[1]
