"""The layer-by-layer part of a comparison."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from quantscope.quant.analysis.channel_gains import read_gains
from quantscope.quant.base import text
from quantscope.quant.comparison.comparison import LayerFigures
from quantscope.quant.comparison.isolation import probes
from quantscope.quant.comparison.layer_pass import LayerJob, LayerTotals, measure_layers
from quantscope.quant.comparison.matching import match_layers
from quantscope.quant.comparison.ports import Pair
from quantscope.quant.runtime.latency import with_best_kernels
from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.runtime.worker import RuntimeFailure, Worker
from quantscope.quant.samples.sample import Samples
from quantscope.schema.model import Model, Operator, Tensor

_FEWEST_SAMPLES, _MOST_SAMPLES = 4, 64
_ENOUGH_VALUES = 5 * 10**7  # a model with large activations needs few samples to measure them


@dataclass(slots=True)
class LayerDetail:
    layers: list[LayerFigures] = field(default_factory=list)
    samples: int = 0
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def compare_layers(
    original: Model,
    quantized: Model,
    pair: Pair,
    samples: Samples,
    known: Mapping[Tensor, Tensor],
    place: Callable[[Model], Runnable],
    worker: Worker,
) -> LayerDetail:
    worker.progress.report("Comparing layers", 0)
    matching = match_layers(original, quantized, pair, known)
    found = tuple(probes(matching, read_gains(original) | read_gains(quantized), place))
    detail = LayerDetail()
    if len(found) < matching.layer_count:
        detail.notes.append(f"{len(found):,} of the original's {matching.layer_count:,} layers have a match.")
    if not found:
        return detail
    callers = {
        (theirs.subgraph.index, theirs.index): ours.index
        for ours, theirs in matching.operators.items()
        if ours.called_subgraphs
    }
    values = sum(tensor.size for tensor in matching.tensors)
    wanted = min(_MOST_SAMPLES, max(_FEWEST_SAMPLES, _ENOUGH_VALUES // max(values, 1))) * len(pair.shared)
    job = LayerJob(pair, found, callers, samples, min(wanted, len(samples)), xnnpack=False)
    try:
        totals, untraced = _measure(job, worker)
    except RuntimeFailure as error:
        detail.warnings.append(f"The layers could not be compared. {error}.")
        return detail
    if untraced:
        names = text.listed([original.subgraphs[index].label for index in sorted(untraced)])
        detail.notes.append(f"Subgraphs that share state with their caller are not looked into: {names}.")
    by_layer = {
        original.subgraphs[p.subgraph].operators[p.operator]: t for p, t in zip(found, totals, strict=True)
    }
    roots = [pair.original.entries[number].subgraph for number in sorted(pair.shared)]
    detail.samples = job.count
    detail.layers = [
        _figures(layer, matching.operators[layer], by_layer[layer])
        for layer in _execution_order(original, roots, set())
        if layer in by_layer and by_layer[layer].accumulated.compared
    ]
    return detail


def _measure(job: LayerJob, worker: Worker) -> tuple[list[LayerTotals], set[int]]:
    """LiteRT's own kernels keep every activation. Some operators exist only in XNNPACK."""

    def measure(xnnpack: bool) -> tuple[list[LayerTotals], set[int]]:
        return worker.call(measure_layers, replace(job, xnnpack=xnnpack), seconds=job.pair.step_seconds)

    return with_best_kernels(measure, prefers_xnnpack=False)[0]


def _execution_order(model: Model, subgraphs: list[int], seen: set[int]) -> list[Operator]:
    order = []
    for index in subgraphs:
        if index not in seen:
            seen.add(index)
            for operator in model.subgraphs[index].operators:
                order += [*_execution_order(model, list(operator.called_subgraphs.values()), seen), operator]
    return order


def _figures(layer: Operator, partner: Operator, totals: LayerTotals) -> LayerFigures:
    return LayerFigures(
        str(layer.outputs[0].label),
        layer.label,
        (layer.subgraph.index, layer.index),
        (partner.subgraph.index, partner.index),
        totals.accumulated.sqnr_db,
        totals.own.sqnr_db if totals.own else None,
        totals.accumulated.largest,
        *(totals.histograms or (None, None)),
    )
