"""Infers each output's task, by running the original on a few samples."""

from collections.abc import Hashable, Mapping, Sequence
from functools import reduce
from itertools import islice
from typing import cast

import numpy as np

from quantscope.quant.analysis.classes import find_classifier
from quantscope.quant.analysis.cost import macs
from quantscope.quant.analysis.entries import entry_points
from quantscope.quant.analysis.outputs import OutputFacts, output_facts
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.metrics.metric import Metric
from quantscope.quant.metrics.observed import Observed
from quantscope.quant.metrics.registry import Asked, recognise, resolve
from quantscope.quant.metrics.request import TaskRequest
from quantscope.quant.metrics.scorer import Tasks, numeric, padded
from quantscope.quant.runtime.latency import with_best_kernels
from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.runtime.runner import Runner
from quantscope.quant.runtime.worker import Worker, tick
from quantscope.quant.samples.sample import Sample, Samples
from quantscope.quant.samples.text.finding import all_text_ports
from quantscope.quant.samples.text.ports import TextPorts
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Model

_MOST_SAMPLES, _FEWEST_SAMPLES, _SYNTHETIC_SAMPLES = 64, 8, 4
_FEWEST_WINDOWS = 2  # Each holds many cases.
_MACS = 4 * 10**9
_MOST_BYTES = 2**25


def affordable_samples(model: Model, most: int) -> int:
    """For a look at the original alone: the costlier the model, the fewer."""
    fewest = (
        _FEWEST_WINDOWS
        if any(ports.logits is not None for ports in all_text_ports(model))
        else _FEWEST_SAMPLES
    )
    return min(most, max(fewest, _MACS // max(1, sum(map(macs, model.operators())))))


def infer_tasks(
    statistics: Statistics, original: Runnable, sets: Sequence[Samples], request: TaskRequest, worker: Worker
) -> Tasks:
    """The first set of samples decides. Later ones may reach more signatures, or have labels.

    Raises RuntimeFailure if the original does not run.
    """
    return reduce(_covering, (_infer(statistics, original, samples, request, worker) for samples in sets))


def _covering(tasks: Tasks, others: Tasks) -> Tasks:
    reached = {metric.entry for metric in tasks.metrics}
    added = tuple(metric for metric in others.metrics if metric.entry not in reached)
    classifiers = tuple(
        theirs or ours for ours, theirs in zip(tasks.classifiers, others.classifiers, strict=True)
    )
    return (
        tasks if not added and classifiers == tasks.classifiers else Tasks(tasks.metrics + added, classifiers)
    )


def _infer(
    statistics: Statistics, original: Runnable, samples: Samples, request: TaskRequest, worker: Worker
) -> Tasks:
    model = statistics.model

    def measure() -> Tasks:
        facts = output_facts(model)
        count = _SYNTHETIC_SAMPLES if samples.is_synthetic else affordable_samples(model, _MOST_SAMPLES)
        texts = {ports.entry: ports for ports in all_text_ports(model)}
        arguments = original, samples, count, facts, texts, resolve(request, facts), request
        classifiers = tuple(find_classifier(model, e, samples.is_labelled) for e in entry_points(model))
        metrics, _ = with_best_kernels(
            lambda xnnpack: worker.call(_recognise, xnnpack, *arguments, seconds=original.step_seconds)
        )
        return Tasks(metrics, classifiers)

    if samples.is_synthetic:
        return measure()
    return statistics.remember((Tasks, cast(Hashable, samples), request), measure)


def _recognise(
    xnnpack: bool,
    original: Runnable,
    samples: Samples,
    count: int,
    facts: Sequence[OutputFacts],
    texts: Mapping[int, TextPorts],
    asked: Asked,
    request: TaskRequest,
) -> tuple[Metric, ...]:
    """Runs in the child."""
    runner, held = Runner(original, xnnpack=xnnpack, loops=samples.loops), 0
    runs: dict[int, list[tuple[Sample, list[Array]]]] = {}
    for number, sample in enumerate(islice(samples, count * len(original.entries))):
        tick("Looking at the outputs", number / count / len(original.entries))
        # One passage shows all there is to see of a model that gives only logits.
        if sample.entry not in runs or (
            held < _MOST_BYTES and not (sample.passage and sample.passage.decoder)
        ):
            runs.setdefault(sample.entry, []).append((sample, found := runner.play(sample)))
            held += sum(values.nbytes for values in found)

    def observed(fact: OutputFacts) -> Observed:
        own = [(sample, outputs[fact.place]) for sample, outputs in runs[fact.entry]]
        values, first = _stacked([found for _, found in own], fact), max(own, key=lambda run: run[1].size)[0]
        return Observed(fact, values, samples.is_labelled, samples.is_synthetic, texts.get(fact.entry), first)

    judged = [
        fact
        for fact in facts
        if fact.entry in runs and not _is_only_state(fact, samples, original, texts.get(fact.entry))
    ]
    with np.errstate(all="ignore"):
        return recognise(list(map(observed, judged)), asked, request)


def _is_only_state(fact: OutputFacts, samples: Samples, original: Runnable, ports: TextPorts | None) -> bool:
    """A state that is fed back counts through its effect on the other outputs, and so do keys and values."""
    caches = [cache.output for cache in ports.caches] if ports else []
    if (
        ports
        and ports.logits not in (None, fact.place)
        and (fact.place in caches or len(fact.port.shape) > 3)
    ):
        return True
    fed_back = {place for place, _ in samples.loops.get(fact.entry, ())}
    return fact.place in fed_back and len(fed_back) < len(original.entries[fact.entry].outputs)


def _stacked(found: list[Array], fact: OutputFacts) -> Array:
    largest = max(found, key=np.size)
    if fact.is_selected:
        found = [
            padded(values, np.maximum(values.shape, largest.shape))
            for values in found
            if values.ndim == largest.ndim > 0
        ] or found
    values = numeric(np.array([values for values in found if values.shape == largest.shape]))
    return np.nan_to_num(values, posinf=1e9, neginf=-1e9)
