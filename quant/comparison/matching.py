"""Finds, for the layers of one file, the layers of another that compute the same thing.

Structure leads, since names may be missing, repeated or shifted: a layer's partner is an operator of its
kind that reads the partners of its inputs. Names and weights choose between twins, and names bridge the
places where the graphs differ.
"""

from collections import Counter
from collections.abc import Container, Hashable, Mapping
from dataclasses import dataclass, field

import numpy as np

from quantscope.quant.analysis.channel_gains import read_gains
from quantscope.quant.analysis.kept_channels import read_kept
from quantscope.quant.comparison.ports import Pair
from quantscope.quant.numerics.values import real_values
from quantscope.schema.dtypes import Array, DType
from quantscope.schema.model import Model, Operator, Subgraph, Tensor

_CONVERSIONS = ("QUANTIZE", "DEQUANTIZE", "FAKE_QUANT")
_PREPARES_CONSTANTS = (*_CONVERSIONS, "DENSIFY", "CAST", "RESHAPE", "TRANSPOSE")
_WEIGHTS_SAMPLED = 256
_MOST_TWINS = 64


@dataclass(slots=True)
class Matching:
    """From the original to the other file."""

    tensors: dict[Tensor, Tensor] = field(default_factory=dict)  # activations
    operators: dict[Operator, Operator] = field(default_factory=dict)
    layer_count: int = 0  # of the original, in the subgraphs that were reached


def is_real(tensor: Tensor) -> bool:
    return tensor.is_quantized or tensor.dtype in (DType.FLOAT32, DType.FLOAT16, DType.FLOAT64)


def match_layers(original: Model, quantized: Model, pair: Pair, known: Mapping[Tensor, Tensor]) -> Matching:
    """`known` holds pairs that are certain, from our own rewrite."""
    matching = Matching()
    waiting = []
    for number in sorted(pair.shared):
        ours, theirs = pair.original.entries[number], pair.quantized.entries[number]
        first, second = original.subgraphs[ours.subgraph], quantized.subgraphs[theirs.subgraph]
        inputs, outputs = (
            [(first.tensors[a.index], second.tensors[b.index]) for a, b in zip(*ports, strict=True)]
            for ports in ((ours.inputs, theirs.inputs), (ours.outputs, theirs.outputs))
        )
        waiting.append((first, second, inputs, outputs))
    done, rescalings = set(), _rescalings(original) | _rescalings(quantized)
    kept = read_kept(original) | read_kept(quantized)
    for first, second, inputs, outputs in waiting:  # it grows
        if first in done:
            continue
        done.add(first)
        matcher = _Matcher(first, second, known, rescalings, kept)
        matcher.match(inputs, outputs)
        matching.tensors |= {_settled(a): _settled(b) for a, b in matcher.tensors.items() if a.producer}
        matching.tensors |= dict(inputs)
        matching.operators |= matcher.operators
        matching.layer_count += sum(any(map(is_real, layer.outputs)) for layer in matcher.ours.layers)
        for caller, partner in matcher.operators.items():
            for role, index in caller.called_subgraphs.items() if caller.kind != "CALL_ONCE" else ():
                if role in partner.called_subgraphs:
                    first, second = (
                        original.subgraphs[index],
                        quantized.subgraphs[partner.called_subgraphs[role]],
                    )
                    if (len(first.inputs), len(first.outputs)) == (len(second.inputs), len(second.outputs)):
                        inputs = list(zip(first.inputs, second.inputs, strict=True))
                        waiting.append(
                            (first, second, inputs, list(zip(first.outputs, second.outputs, strict=True)))
                        )
    return matching


def outputs_compared(operator: Operator) -> list[Tensor]:
    return [_settled(tensor) for tensor in operator.outputs]


def _rescalings(model: Model) -> set[Operator]:
    """The MULs with which smoothing amplifies channels or restores them."""
    gains = read_gains(model)
    return {
        operator
        for operator in (model.operators() if gains else ())
        if operator.kind == "MUL" and operator.outputs and (data := operator.input(0))
        if operator.outputs[0] in gains or _source(data) in gains
    }


def _source(tensor: Tensor, rescalings: Container[Operator] = ()) -> Tensor:
    """The same values before any change of type."""
    while (maker := tensor.producer) and (maker.kind in _CONVERSIONS or maker in rescalings):
        if not (earlier := maker.input(0)) or (earlier.producer and earlier.producer.index >= maker.index):
            break
        tensor = earlier
    return tensor


def _settled(tensor: Tensor) -> Tensor:
    """The values after the simulated quantization that belongs to their layer, if there is any."""
    first = tensor.consumers[0] if len(tensor.consumers) == 1 else None
    if first and first.kind == "FAKE_QUANT":
        return first.outputs[0]
    if first and first.kind == "QUANTIZE" and [r.kind for r in first.outputs[0].consumers] == ["DEQUANTIZE"]:
        return first.outputs[0].consumers[0].outputs[0]
    return tensor


class _Side:
    """A subgraph without the operators that only convert values or prepare constants."""

    def __init__(self, subgraph: Subgraph, rescalings: Container[Operator]) -> None:
        self._rescalings = rescalings
        self._constants = {tensor for tensor in subgraph.tensors if tensor.data or tensor.is_variable}
        self.layers: list[Operator] = []
        for operator in subgraph.operators:
            if operator.kind in _PREPARES_CONSTANTS and not self.reads(operator):
                self._constants.update(operator.outputs)
            elif operator.kind not in _CONVERSIONS and operator not in rescalings and operator.outputs:
                self.layers.append(operator)
        counts = Counter(tensor.name for tensor in subgraph.tensors)
        self.named = {t.name: t for t in subgraph.tensors if t.name and counts[t.name] == 1}

    def reads(self, operator: Operator) -> list[Tensor]:
        activations = (t for t in operator.inputs if t and t.size and t not in self._constants)
        return [_source(tensor, self._rescalings) for tensor in activations]

    def weights(self, operator: Operator) -> Array:
        stored = [_source(t) for t in operator.inputs if t in self._constants and t]
        largest = max(stored, key=lambda tensor: tensor.stored_size, default=None)
        if largest is None or not largest.stored_size:
            return np.zeros(0)
        values = real_values(largest, 0, min(largest.stored_size, _WEIGHTS_SAMPLED))
        return np.nan_to_num(values).astype(np.float64)


class _Matcher:
    def __init__(
        self,
        first: Subgraph,
        second: Subgraph,
        known: Mapping[Tensor, Tensor],
        rescalings: Container[Operator],
        kept: Mapping[Tensor, Array],
    ) -> None:
        self._kept = kept
        self.ours, self._theirs, self._known = _Side(first, rescalings), _Side(second, rescalings), known
        self.tensors: dict[Tensor, Tensor] = {}
        self.operators: dict[Operator, Operator] = {}
        self._free = set(self._theirs.layers)

    def match(self, inputs: list[tuple[Tensor, Tensor]], outputs: list[tuple[Tensor, Tensor]]) -> None:
        self.tensors.update(inputs)
        alike: dict[Hashable, list[Operator]] = {}
        for layer in self._theirs.layers:
            alike.setdefault((self._form(layer), *self._theirs.reads(layer)), []).append(layer)
        for layer in self.ours.layers:
            key = (self._form(layer), *map(self.tensors.get, self.ours.reads(layer)))
            twins = [twin for twin in alike.get(key, ()) if twin in self._free]
            certain = self._maker(layer, self._known.get(layer.outputs[0]))
            named = self._maker(layer, self._namesake(layer.outputs[0]))
            if partner := certain or (named if named in twins or not twins else self._nearest(layer, twins)):
                self._join(layer, partner)
        # Then back from the outputs, for what lies behind a difference that no name bridges.
        unmatched = set(self.ours.layers) - set(self.operators)
        waiting = [(_source(ours), _source(theirs)) for ours, theirs in outputs]
        visited = set()
        while waiting and unmatched:
            ours, theirs = waiting.pop()
            maker, partner = ours.producer, theirs.producer
            if maker is None or partner is None or maker in visited:
                continue
            visited.add(maker)
            if maker in unmatched and partner in self._free and self._form(maker) == self._form(partner):
                self._join(maker, partner)
            if self.operators.get(maker) is partner and self._form(maker) == self._form(partner):
                waiting += zip(self.ours.reads(maker), self._theirs.reads(partner), strict=False)

    def _sizes(self, operator: Operator) -> tuple[int, ...]:
        """Of its outputs, before any pruning."""
        kept = self._kept
        return tuple(t.size // t.shape[-1] * len(kept[t]) if t in kept else t.size for t in operator.outputs)

    def _form(self, operator: Operator) -> Hashable:
        return operator.label, operator.option("fused_activation_function", 0), self._sizes(operator)

    def _namesake(self, tensor: Tensor) -> Tensor | None:
        return self._theirs.named.get(tensor.name) if tensor.name in self.ours.named else None

    def _maker(self, layer: Operator, tensor: Tensor | None) -> Operator | None:
        maker = _source(tensor).producer if tensor else None
        if maker is None or maker not in self._free:
            return None
        return maker if self._sizes(maker) == self._sizes(layer) else None

    def _nearest(self, layer: Operator, twins: list[Operator]) -> Operator:
        # Pruned weights are no longer comparable, but pruning keeps the operators' order.
        if len(twins) == 1 or self._kept:
            return twins[0]
        ours = self.ours.weights(layer)

        def distance(twin: Operator) -> tuple[float, bool]:
            theirs = self._theirs.weights(twin)
            apart = float(np.abs(ours - theirs).sum()) if len(ours) == len(theirs) else np.inf
            return apart, twin.options != layer.options

        return min(twins[:_MOST_TWINS], key=distance)

    def _join(self, layer: Operator, partner: Operator) -> None:
        self.operators[layer] = partner
        self.tensors.update(zip(layer.outputs, partner.outputs, strict=True))
        self._free.remove(partner)
