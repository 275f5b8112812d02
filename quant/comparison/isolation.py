"""Cuts each matched layer out of its file, so that it can be run alone on the original's activations."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from quantscope.quant.analysis.channel_gains import gains_metadata, read_gains
from quantscope.quant.analysis.entries import Port
from quantscope.quant.analysis.kept_channels import read_kept, shared_channels, spread
from quantscope.quant.comparison.matching import Matching, is_real, outputs_compared
from quantscope.quant.runtime.runnable import Runnable
from quantscope.schema.dtypes import Array, DType
from quantscope.schema.model import COMPOSITE, Model, Operator, ScaleTensors, Subgraph, Tensor

_MOST_OPERATORS = 100  # a recurrent layer has dozens of weights, each perhaps behind a DEQUANTIZE


@dataclass(frozen=True, slots=True)
class Excerpt:
    runnable: Runnable
    inputs: tuple[int, ...]  # the original's tensors that feed it


@dataclass(frozen=True, slots=True)
class Probe:
    """How to measure one layer. Its indices are the original's, and then the other file's."""

    subgraph: int
    operator: int
    outputs: tuple[tuple[int, int], ...]
    alone: Excerpt | None
    # Rounding a quantized input is the doing of the layer before. So the reference for this layer's own
    # error is the original's layer, run on inputs rounded in the same way.
    reference: Excerpt | None
    rounded: tuple[tuple[int, Port, Array | float], ...]  # with the gains that the other file applies first
    shared: Mapping[int, Array]  # of the tensors that the other file has pruned, the channels that it kept


def probes(
    original: Model, quantized: Model, matching: Matching, place: Callable[[Model], Runnable]
) -> Iterator[Probe]:
    """In execution order within each subgraph. `place` makes a model built in memory runnable."""
    gains, inner = read_gains(original) | read_gains(quantized), original.decompositions()
    backwards = {theirs: ours for ours, theirs in matching.tensors.items()}
    kept = read_kept(original) | read_kept(quantized)
    shared = {theirs: shared_channels(ours, theirs, kept) for theirs, ours in backwards.items()}
    for layer in sorted(matching.operators, key=lambda layer: (layer.subgraph.index, layer.index)):
        ours = [tensor for tensor in outputs_compared(layer) if is_real(tensor)]
        if not ours or layer.subgraph in inner:
            continue
        theirs = [matching.tensors[tensor] for tensor in ours]
        alone = reference = None
        rounded: list[tuple[int, Port, Array | float]] = []
        cut = cut_out(theirs, backwards, gains, quantized.subgraphs)
        ends = (*theirs, *(cut[1] if cut else ()))
        masks = {backwards[t].index: mask for t in ends if (mask := shared[t]) is not None}
        if cut:
            alone = Excerpt(place(cut[0]), tuple(backwards[tensor].index for tensor in cut[1]))
            rounded = [
                (backwards[t].index, Port.of(t), spread(gains[t], shared[t], 1) if t in gains else 1.0)
                for t in cut[1]
                if t.producer and Port.of(t).scale
            ]
            if rounded and (cut := cut_out(ours, matching.tensors, gains, original.subgraphs)):
                reference = Excerpt(place(cut[0]), tuple(tensor.index for tensor in cut[1]))
        outputs = tuple((a.index, b.index) for a, b in zip(ours, theirs, strict=True))
        yield Probe(layer.subgraph.index, layer.index, outputs, alone, reference, tuple(rounded), masks)


def cut_out(
    outputs: list[Tensor],
    matched: Container[Tensor],
    gains: Mapping[Tensor, Array],
    subgraphs: Sequence[Subgraph] = (),
) -> tuple[Model, list[Tensor]] | None:
    """A model of all that lies between `outputs` and the nearest matched tensors, and those tensors.

    A composite operator takes its decomposition along, from the `subgraphs` of its model.
    """
    operators: set[Operator] = set()
    inputs: list[Tensor] = []
    copies: dict[Tensor, Tensor] = {}
    waiting = list(outputs)
    while waiting:
        tensor = waiting.pop()
        if tensor in copies:
            continue
        if tensor.dtype in (DType.RESOURCE, DType.VARIANT) or tensor.external_buffer:
            return None
        copies[tensor] = replace(tensor)
        maker = tensor.producer
        if tensor.quantization and isinstance(details := tensor.quantization.details, ScaleTensors):
            waiting += filter(None, (details.scales, details.zero_points))
        if tensor in matched and tensor not in outputs and maker not in operators:
            inputs.append(tensor)
        elif maker and maker not in operators:
            calls_out = maker.called_subgraphs and not _decomposition(maker, subgraphs)
            if calls_out or len(operators) >= _MOST_OPERATORS:
                return None
            operators.add(maker)
            waiting += filter(None, (*maker.inputs, *maker.outputs, *maker.intermediates))
    graphs = [_copied("layer", copies, sorted(operators, key=lambda each: each.index), inputs, outputs)]
    for step in graphs[0].operators:
        if step.options and (inner := _decomposition(step, subgraphs)):
            step.options = step.options.replace(decomposition_subgraph_index=len(graphs))
            twins = {tensor: replace(tensor) for tensor in inner.tensors}
            graphs.append(_copied(inner.name, twins, inner.operators, inner.inputs, inner.outputs))
    model = Model(graphs)
    model.metadata = [gains_metadata({copy: gains[t] for t, copy in copies.items() if t in gains})]
    return model, inputs


def _decomposition(operator: Operator, subgraphs: Sequence[Subgraph]) -> Subgraph | None:
    """A composite's, unless that calls others in turn."""
    index = operator.called_subgraphs.get("decomposition", -1) if operator.kind == COMPOSITE else -1
    if 0 <= index < len(subgraphs) and not any(step.called_subgraphs for step in subgraphs[index].operators):
        return subgraphs[index]
    return None


def _copied(
    name: str,
    copies: Mapping[Tensor, Tensor],
    operators: Sequence[Operator],
    inputs: Sequence[Tensor],
    outputs: Sequence[Tensor],
) -> Subgraph:
    for copy in copies.values():
        if copy.quantization and isinstance(details := copy.quantization.details, ScaleTensors):
            scales, zero_points = (t and copies[t] for t in (details.scales, details.zero_points))
            copy.quantization = replace(
                copy.quantization, details=replace(details, scales=scales, zero_points=zero_points)
            )
    steps = [
        replace(
            operator,
            inputs=[tensor and copies[tensor] for tensor in operator.inputs],
            outputs=[copies[tensor] for tensor in operator.outputs],
            intermediates=tuple(copies[tensor] for tensor in operator.intermediates),
            debug_index=-1,
        )
        for operator in operators
    ]
    ends = [copies[tensor] for tensor in inputs], [copies[tensor] for tensor in outputs]
    return Subgraph(name, list(copies.values()), steps, *ends)
