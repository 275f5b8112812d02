"""The time of each operator, before and after.

LiteRT's Python interface has no profiler. So each operator is cut out as a model of its own, and these run in
the graph's order on the activations of a real run.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from quantscope.quant.analysis.blocks import constant_decoders
from quantscope.quant.analysis.entries import encode
from quantscope.quant.comparison.basis import prefilled
from quantscope.quant.comparison.isolation import cut_out
from quantscope.quant.runtime.fitting import fit_samples
from quantscope.quant.runtime.latency import Latency, in_turns, time_models, with_best_kernels
from quantscope.quant.runtime.placing import placing
from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.runtime.runner import Runner
from quantscope.quant.runtime.worker import RuntimeFailure, Worker
from quantscope.quant.samples.sample import Sample, Samples
from quantscope.quant.samples.synthetic import synthetic_samples
from quantscope.schema.dtypes import Array, DType
from quantscope.schema.model import Model, Operator, Subgraph, Tensor

_AT_ONCE = 256  # operators of each model; every one holds an interpreter
_SECONDS = 1.5
_MOST_SEARCHED = 1000
_Place = tuple[int, int]  # a subgraph, and a tensor or an operator in it


@dataclass(frozen=True, eq=False)
class Profile:
    whole: Latency
    operators: Mapping[Operator, Latency]  # over all passes of a loop; one that cannot run alone is absent
    xnnpack: bool

    @property
    def by_kind(self) -> dict[str, Latency]:
        kinds = defaultdict(list)
        for operator, latency in self.operators.items():
            kinds[operator.label].append(latency)
        return {kind: Latency.total(parts) for kind, parts in kinds.items()}


class _Cut(NamedTuple):
    place: _Place
    runnable: Runnable
    inputs: tuple[int, ...]


def profile_models(models: Sequence[Model], samples: Samples | None, worker: Worker) -> list[Profile]:
    """The models take the same inputs. Without samples, they get synthetic ones."""
    with placing(worker.progress) as place:
        runnables = [place(model) for model in models]
        chosen = timing_samples(models[0], runnables[0], samples, worker)
        cuts = [list(_cuts(model, place)) for model in models]

        def measure(xnnpack: bool) -> list[tuple[Latency, dict[_Place, Latency]]]:
            wholes, limit = time_models(runnables, chosen, worker, xnnpack), runnables[0].step_seconds
            parts = worker.call(_time_cuts, runnables, cuts, chosen, xnnpack, seconds=limit)
            return list(zip(wholes, parts, strict=True))

        found, xnnpack = with_best_kernels(measure)
    return [
        Profile(whole, {model.subgraphs[s].operators[n]: time for (s, n), time in parts.items()}, xnnpack)
        for model, (whole, parts) in zip(models, found, strict=True)
    ]


def time_against(
    original: Model, results: Sequence[Model], samples: Samples | None, worker: Worker
) -> list[Latency]:
    """The latency of the original, and then of each result. They run in turns, with the same kernels."""
    with placing(worker.progress) as place:
        runnables = [place(model) for model in (original, *results)]
        chosen = timing_samples(original, runnables[0], samples, worker)
        return with_best_kernels(partial(time_models, runnables, chosen, worker))[0]


def timing_samples(model: Model, runnable: Runnable, samples: Samples | None, worker: Worker) -> list[Sample]:
    """The first sample of each signature. Text for a cache takes many runs, so synthetic ones stand in."""
    samples = None if samples and prefilled(samples) else samples
    first: dict[int, Sample] = {}
    for sample in islice(
        samples or fit_samples(synthetic_samples(model, 1), runnable, worker), _MOST_SEARCHED
    ):
        first.setdefault(sample.entry, sample._replace(passage=None))
        if len(first) == len(runnable.entries):
            break
    return list(first.values())


def _cuts(model: Model, place: Callable[[Model], Runnable]) -> Iterator[_Cut]:
    """An operator takes along those that decode its constants, which LiteRT runs once or folds away."""
    for subgraph in model.own_subgraphs():
        decoders = constant_decoders(subgraph)
        for operator in subgraph.operators:
            fed = {
                tensor
                for tensor in operator.inputs
                if tensor and not tensor.data and not tensor.is_variable and tensor.producer not in decoders
            }
            is_layer = operator not in decoders and operator.outputs
            if is_layer and (cut := cut_out(operator.outputs, fed, {}, model.subgraphs)):
                yield _Cut((subgraph.index, operator.index), place(cut[0]), tuple(t.index for t in cut[1]))


def _time_cuts(
    runnables: Sequence[Runnable], cuts: Sequence[list[_Cut]], samples: Sequence[Sample], xnnpack: bool
) -> list[dict[_Place, Latency]]:
    """Runs in the child."""
    traces = [_trace(runnable, some, samples) for runnable, some in zip(runnables, cuts, strict=True)]
    batches = max(1, -(-max(map(len, cuts)) // _AT_ONCE))
    found: list[dict[_Place, Latency]] = [{} for _ in runnables]
    for batch in range(batches):
        steps = {}
        for side, (some, (values, _)) in enumerate(zip(cuts, traces, strict=True)):
            for cut in some[len(some) * batch // batches : len(some) * (batch + 1) // batches]:
                with suppress(KeyError, RuntimeFailure):  # It was not reached, or does not run alone.
                    inputs = [values[cut.place[0], index] for index in cut.inputs]
                    steps[side, cut.place] = _step(cut.runnable, inputs, xnnpack)
        *times, call = in_turns([*steps.values(), _empty_step()], _SECONDS / batches, "Timing each operator")
        for (side, place), time in zip(steps, times, strict=True):
            if passes := traces[side][1][place[0]]:
                found[side][place] = Latency(max(0, time.median - call.median) * passes, time.spread * passes)
    return found


def _trace(
    runnable: Runnable, cuts: Sequence[_Cut], samples: Sequence[Sample]
) -> tuple[dict[_Place, Array], Counter[int]]:
    """The inputs of the cuts in the first pass of each subgraph, and the number of its passes."""
    wanted: dict[int, set[int]] = defaultdict(set)
    for cut in cuts:
        wanted[cut.place[0]].update(cut.inputs)
    runner = Runner(runnable.with_whole_composites(), xnnpack=runnable.needs_xnnpack, keep_tensors=True)
    values: dict[_Place, Array] = {}
    passes: Counter[int] = Counter()
    for sample in samples:
        for frame in runner.trace(sample):
            passes[frame.subgraph] += 1
            for index in wanted.pop(frame.subgraph, ()):
                with suppress(RuntimeFailure):
                    values[frame.subgraph, index] = frame.graph.real(index)
    return values, passes


def _step(runnable: Runnable, inputs: Sequence[Array], xnnpack: bool) -> Callable[[], float]:
    graph = Runner(runnable, xnnpack=xnnpack, carries_state=True).invoke(Sample(0, tuple(inputs), None, ""))
    ports = runnable.entries[0].inputs
    run = partial(graph.invoke, [port.index for port in ports], list(map(encode, inputs, ports)))

    def step() -> float:
        run()
        return graph.seconds

    return step


def _empty_step() -> Callable[[], float]:
    """A model without operators shows what the call itself costs, which is no operator's time."""
    tensor = Tensor("", DType.FLOAT32, (1,))
    return _step(Runnable.of(Model([Subgraph("", [tensor], [], [tensor], [tensor])])), [np.zeros(1)], False)
