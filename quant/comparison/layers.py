"""The layer-by-layer part of a comparison."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from quantscope.quant.base import text
from quantscope.quant.comparison.comparison import LayerFigures
from quantscope.quant.comparison.isolation import probes
from quantscope.quant.comparison.layer_pass import LayerJob, LayerTotals, measure_layers
from quantscope.quant.comparison.matching import is_real, match_layers
from quantscope.quant.comparison.ports import Pair
from quantscope.quant.runtime import budget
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
    found = tuple(probes(original, quantized, matching, place))
    detail = LayerDetail()
    inner = original.decompositions()  # A composite operator counts as one layer.
    count = matching.layer_count - sum(
        layer.subgraph in inner and any(map(is_real, layer.outputs)) for layer in matching.operators
    )
    if len(found) < count:
        detail.notes.append(f"{len(found):,} of the original's {count:,} layers have a match.")
    if not found:
        return detail
    callers = {
        (theirs.subgraph.index, theirs.index): ours.index
        for ours, theirs in matching.operators.items()
        if ours.called_subgraphs
    }
    values = sum(tensor.size for tensor in matching.tensors)
    wanted = min(_MOST_SAMPLES, max(_FEWEST_SAMPLES, _ENOUGH_VALUES // max(values, 1))) * len(pair.shared)
    xnnpack = pair.original.needs_xnnpack or pair.quantized.needs_xnnpack
    job = LayerJob(pair, found, callers, samples, min(wanted, len(samples)), xnnpack, budget.SECONDS)
    try:
        totals, untraced, detail.samples = _measure(job, worker)
    except RuntimeFailure as error:
        detail.warnings.append(f"The layers could not be compared. {error}.")
        return detail
    if detail.samples < job.count:
        fewer = text.counted(detail.samples, "sample")
        detail.notes.append(f"For time, the layers were compared on {fewer} and not on {job.count:,}.")
    if untraced:
        names = text.listed([original.subgraphs[index].label for index in sorted(untraced)])
        detail.notes.append(f"Subgraphs that share state with their caller are not looked into: {names}.")
    by_layer = {
        original.subgraphs[p.subgraph].operators[p.operator]: t for p, t in zip(found, totals, strict=True)
    }
    roots = [pair.original.entries[number].subgraph for number in sorted(pair.shared)]
    detail.layers = [
        _figures(layer, matching.operators[layer], by_layer[layer])
        for layer in _execution_order(original, roots, set())
        if layer in by_layer and by_layer[layer].accumulated.compared
    ]
    return detail


def _measure(job: LayerJob, worker: Worker) -> tuple[list[LayerTotals], set[int], int]:
    """LiteRT's own kernels come first, unless they are too slow. Some operators exist only in XNNPACK."""

    def measure(xnnpack: bool) -> tuple[list[LayerTotals], set[int], int]:
        return worker.call(measure_layers, replace(job, xnnpack=xnnpack), seconds=job.pair.step_seconds)

    return measure(True) if job.xnnpack else with_best_kernels(measure, prefers_xnnpack=False)[0]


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
