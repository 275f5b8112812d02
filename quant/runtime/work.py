"""A model's multiply-accumulates, at the shapes that LiteRT works out where the file has placeholders."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from quantscope.quant.analysis.cost import Shapes, macs, multiplies
from quantscope.quant.analysis.entries import shape_text
from quantscope.quant.base import text
from quantscope.quant.base.progress import SILENT, Progress
from quantscope.quant.operators.table import Scale, facts_of
from quantscope.quant.runtime.fitting import fit_samples
from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.runtime.runner import Runner
from quantscope.quant.runtime.worker import Worker
from quantscope.quant.samples.sample import Sample
from quantscope.quant.samples.synthetic import synthetic_samples
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.model import Model, Operator, Tensor

_Place = tuple[int, int]  # a subgraph and a tensor
_KEEPS_THE_BATCH = (
    *("AVERAGE_POOL_2D", "MAX_POOL_2D", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "PAD"),
    *("QUANTIZE", "DEQUANTIZE"),
)


@dataclass(frozen=True, eq=False)
class Work:
    """A loop's body counts once. With `unknown`, some counts rest on placeholders and are too low."""

    macs: Mapping[Operator, int]
    basis: Literal["file", "litert", "unknown"] = "file"  # where the shapes come from
    note: str = ""

    @property
    def total(self) -> int:
        return sum(self.macs.values())

    @property
    def text(self) -> str:
        if self.basis != "unknown":
            return text.amount(self.total)
        return f"at least {text.amount(self.total)}" if self.total else "unknown"


def macs_in(work: Work | None, operator: Operator) -> int:
    """At the stored shapes, while the work has not been counted."""
    return work.macs.get(operator, 0) if work else macs(operator)


def count_work(model: Model, progress: Progress = SILENT, *, may_run: bool = True) -> Work:
    """Runs the model once, and only if the file's own shapes do not settle the count."""
    layers = list(filter(multiplies, model.operators()))
    stored = {layer: macs(layer) for layer in layers}
    if model.format != "tflite":
        lacking = sum(not count for count in stored.values())
        note = f"The graph does not give the shapes of {text.counted(lacking, 'layer')}."
        return Work(stored, "unknown", note) if lacking else Work(stored)
    doubtful = _placeholders(model)
    wanted = [t for layer in layers for t in (*layer.inputs, *layer.outputs) if t and t in doubtful]
    if not wanted:
        return Work(stored)
    if not may_run:
        return Work(stored, "unknown", "Some shapes are dynamic, and the model is too large to run unasked.")
    try:
        shapes, note = _run_for_shapes(model, wanted, progress)
    except QuantscopeError as error:
        why = text.plain(str(error)).rstrip(".")
        return Work(stored, "unknown", f"Some shapes are dynamic, and the model does not run. {why}.")
    counts = {layer: macs(layer, shapes) for layer in layers}
    if any(tensor not in shapes for tensor in wanted):
        return Work(
            counts, "unknown", "Some shapes are dynamic, in a part of the model that was not reached."
        )
    return Work(counts, "litert", note)


def _placeholders(model: Model) -> set[Tensor]:
    """Tensors whose stored shape may not be the one that they have for a batch of one."""
    doubtful: set[Tensor] = set()
    entries = model.outermost_subgraphs()
    for subgraph in model.subgraphs:
        first = int(subgraph in entries)  # What a caller passes first need not be a batch.
        doubtful.update(t for t in subgraph.inputs if -1 in (t.shape_signature or ())[first:])
        for operator in subgraph.operators:
            for result in operator.outputs:
                signature = result.shape_signature or ()
                if -1 in signature:
                    is_sure = -1 not in signature[1:] and _keeps_the_batch(operator, result)
                    if not is_sure or not doubtful.isdisjoint(operator.inputs):
                        doubtful.add(result)
                elif not result.shape and not result.has_rank:  # Old converters left shapes out.
                    doubtful.add(result)
    return doubtful


def _keeps_the_batch(operator: Operator, result: Tensor) -> bool:
    data, weight, integer = operator.input(0), operator.input(1), facts_of(operator).integer
    if data and operator.kind == "RESHAPE":
        return data.size == result.size
    if data and weight and operator.kind == "FULLY_CONNECTED":  # It folds leading dimensions into rows.
        return data.size * sum(weight.shape[:1]) == result.size * sum(weight.shape[-1:])
    if operator.kind == "CONCATENATION":
        return bool(operator.option("axis", 0) % len(result.shape or (1,)))
    computes = integer is not None and integer.scale in (Scale.CALIBRATED, Scale.FIXED)
    return (computes and operator.kind != "TRANSPOSE_CONV") or operator.kind in _KEEPS_THE_BATCH


def _run_for_shapes(model: Model, wanted: list[Tensor], progress: Progress) -> tuple[Shapes, str]:
    runnable, places = Runnable.of(model), {(t.subgraph.index, t.index): t for t in wanted}
    with Worker(progress) as worker:
        samples = list(fit_samples(synthetic_samples(model, 1), runnable, worker))
        found = worker.call(_shapes, runnable, samples, list(places), seconds=runnable.step_seconds)
    chosen = [
        shape_text(values.shape)
        for sample in samples
        for port, values in zip(runnable.entries[sample.entry].inputs, sample.inputs, strict=True)
        if -1 in port.shape_signature[1:]
    ]
    note = f"For an input of {text.listed(chosen)}; the model takes other sizes too." if chosen else ""
    return {places[place]: shape for place, shape in found.items()}, note


def _shapes(runnable: Runnable, samples: list[Sample], places: list[_Place]) -> dict[_Place, tuple[int, ...]]:
    """Runs in the child. Only following a call into its subgraph needs the activations to be kept."""
    follows = any(outline.calls for outline in runnable.outlines)
    runner = Runner(runnable, xnnpack=False, keep_tensors=follows)
    found: dict[_Place, tuple[int, ...]] = {}
    for sample in samples:
        graphs = (f.graph for f in runner.trace(sample)) if follows else [runner.invoke(sample)]
        seen = set()
        for graph in graphs:
            if graph.subgraph not in seen:
                seen.add(graph.subgraph)
                found |= {place: graph.shape(place[1]) for place in places if place[0] == graph.subgraph}
    return found
