"""Removes the channels that provably cannot affect the outputs.

Tiny weights prove nothing, since such a channel still carries its bias. A channel is needed if it reaches an
output or an operator that we cannot see through, or if a needed filter reads it with a weight other than zero
where its interval is not zero. Channels that an operator ties together stay or go together.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from quantscope.quant.algorithms.intervals import Intervals, weight_rows
from quantscope.quant.analysis.cost import multiplies, stored_constant
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base.progress import SILENT, Progress
from quantscope.quant.numerics.encoding import Encoding, stored_encoding
from quantscope.quant.operators.channels import Wiring, wiring_of
from quantscope.quant.operators.table import facts_of
from quantscope.quant.plan.constants import constants_of
from quantscope.quant.plan.draft import Draft
from quantscope.quant.plan.pruning import Cuts, Pruning
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Operator, Tensor

_FEWEST_CHANNELS = 4  # One would read as a broadcast or as a single scale, and blockwise kernels need four.
_WORTHWHILE_SHARE = 0.01  # Less hardly pays for its record, and odd channel counts suit kernels less well.


class _Packing(NamedTuple):
    """What a weight's encoding asks of its last axis."""

    multiple: int  # Its rows have to end on a byte.
    block: int  # These many columns share a scale, and go together.


def prune(draft: Draft) -> None:
    """Comes last, since a weight's encoding limits which of its columns can go."""
    network = _network(draft.statistics, draft.progress)
    packings = {op: _packing(draft.planned_encoding(weight)) for op, weight in network.weights.items()}
    draft.pruning = pruning = network.pruning(draft.statistics, packings)
    if pruning is None:
        return
    plan = draft.finish()
    words = {t: f"{kept.sum():,} of its {len(kept):,} channels" for t, kept in pruning.kept.items()}
    words |= {t: f"{size:,} of its {t.size:,} values" for t, size in pruning.sizes.items()}
    for tensor, left in words.items():
        decision = plan.of_tensor(tensor)
        draft.tensors[tensor] = replace(decision, reason=f"{decision.reason}; pruned to {left}")


def worthwhile_pruning(statistics: Statistics, progress: Progress = SILENT) -> Pruning | None:
    """With the weights as they are stored. None unless enough can go to be worth proposing."""
    if statistics.model.format != "tflite":
        return None
    network = _network(statistics, progress)
    packings = {op: _packing(stored_encoding(weight)) for op, weight in network.weights.items()}
    found = network.pruning(statistics, packings)
    return found if found and found.share >= _WORTHWHILE_SHARE else None


def _network(statistics: Statistics, progress: Progress) -> "_Network":
    return statistics.keep(_Network, lambda: _Network(statistics, progress))


def _packing(encoding: Encoding) -> _Packing:
    return _Packing(max(1, 8 // encoding.dtype.bits), encoding.block or 1)


class _Network:
    """All that no recipe changes."""

    def __init__(self, statistics: Statistics, progress: Progress) -> None:
        self._model = model = statistics.model
        constants = constants_of(statistics)

        def constant_of(tensor: Tensor | None) -> Tensor | None:
            stored = tensor and stored_constant(tensor)
            if (
                not tensor
                or not stored
                or stored.sparsity
                or stored.is_variable
                or stored.shape != tensor.shape
            ):
                return None
            is_plain = not (stored.quantization and stored.quantization.details) and stored.stored_size
            values = constants[tensor].values if tensor in constants else tensor
            is_real = tensor in constants or (tensor is stored and stored_encoding(stored).is_quantized)
            return values if is_plain and is_real and not statistics.extent(values).non_finite else None

        self._wirings = {op: wiring for op in model.operators() if (wiring := wiring_of(op, constant_of))}
        self.weights = {op: _weights(op)[0] for op in self._wirings if multiplies(op)}
        intervals = Intervals(model, self._wirings, constant_of, progress)
        # For each filter of a layer, a bit for each column that can add something to it.
        self._reads: dict[Operator, Array] = {}
        for operator, wiring in self._wirings.items():
            if wiring.mixed and (weight := constant_of(operator.inputs[1])):
                progress.check()
                is_alive = np.resize(intervals.of(wiring.mixed).any(axis=0), weight.shape[-1])
                bits = [np.packbits(rows.any(axis=1) & is_alive, axis=1) for rows in weight_rows(weight)]
                self._reads[operator] = np.vstack(bits)
        self._fixed = self._find_fixed()

    def _find_fixed(self) -> dict[Tensor, Array]:
        """For each activation that some wiring touches, the channels that stay whatever their values."""
        sharers = Counter(weight.data for op in self._model.operators() for weight in _weights(op))
        # Each layer would need a copy of a weight that it shares.
        free = {
            op: wiring
            for op, wiring in self._wirings.items()
            if op not in self.weights or sharers[self.weights[op].data] == 1
        }
        touched = {op: _activations(op, wiring) for op, wiring in self._wirings.items()}
        fixed = {}
        for tensor in dict.fromkeys(t for tensors in touched.values() for t in tensors):
            is_free = tensor not in tensor.subgraph.inputs and tensor not in tensor.subgraph.outputs
            is_free &= all(
                op in free and tensor in touched[op] for op in (tensor.producer, *tensor.consumers) if op
            )
            fixed[tensor] = np.full(tensor.shape[-1], not (is_free and tensor.producer) or tensor.is_variable)
        for operator, wiring in self._wirings.items():
            if wiring.fixed is not None:
                fixed[operator.outputs[0]][wiring.fixed] = True
        return fixed

    def pruning(self, statistics: Statistics, packings: Mapping[Operator, _Packing]) -> Pruning | None:
        key = (Pruning, tuple(packings.values()))
        return statistics.remember(key, lambda: self._pruning(packings), sum(map(len, self._fixed.values())))

    def _pruning(self, packings: Mapping[Operator, _Packing]) -> Pruning | None:
        needed = {tensor: mask.copy() for tensor, mask in self._fixed.items()}
        self._spread(needed)
        # A channel that is kept only to round a count off is computed like any other, and so has needs too.
        while self._round_off(needed, packings):
            self._spread(needed)
        kept = {tensor: mask for tensor, mask in needed.items() if not mask.all()}
        cuts, sizes = {}, {}
        for operator, wiring in self._wirings.items():
            masks: dict[int, dict[int, Array]] = {}
            for slot, axis, activation in wiring.followers:
                if activation in kept:
                    operand = operator.input(slot)
                    length = operand.shape[axis] if operand else activation.shape[-1]
                    masks.setdefault(slot, {})[axis] = np.resize(kept[activation], length)
            if masks or operator.outputs[0] in kept:
                cuts[operator] = Cuts(masks, wiring.shape_slot if operator.outputs[0] in kept else None)
            if 1 in masks and (weight := self.weights.get(operator)):
                sizes[weight] = round(weight.size * np.prod([mask.mean() for mask in masks[1].values()]))
        return Pruning(kept, cuts, sizes, self._weight_count()) if sizes else None

    def _weight_count(self) -> int:
        layers = filter(multiplies, self._model.operators())
        return sum(weight.size for weight in {weight for layer in layers for weight in _weights(layer)})

    def _spread(self, needed: dict[Tensor, Array]) -> None:
        """Backwards through filters, and both ways through ties, until nothing more is needed."""
        wirings, count = list(self._wirings.items()), -1
        while count < (count := sum(int(mask.sum()) for mask in needed.values())):
            for operator, wiring in (*wirings[::-1], *wirings):
                for source, tied, index in wiring.ties:
                    needed[source][index[needed[tied]]] = True
                    needed[tied] |= needed[source][index]
                if data := wiring.mixed:
                    bits = np.bitwise_or.reduce(self._reads[operator][needed[operator.outputs[0]]], axis=0)
                    needed[data][np.flatnonzero(np.unpackbits(bits)) % data.shape[-1]] = True

    def _round_off(self, needed: dict[Tensor, Array], packings: Mapping[Operator, _Packing]) -> bool:
        """Keeps a few more channels of one tensor, if its kernels ask for that. Returns whether it did."""
        for operator, (multiple, block) in packings.items():
            mask = needed[self._wirings[operator].mixed or operator.outputs[0]]
            columns = np.resize(mask, self.weights[operator].shape[-1])
            lacking = np.flatnonzero(columns.reshape(-1, block).any(axis=1).repeat(block) & ~columns)
            if len(lacking):
                mask[lacking % len(mask)] = True
                return True
            if columns.sum() % multiple and not mask.all():
                mask[mask.argmin()] = True
                return True
        for mask in needed.values():
            if (short := min(_FEWEST_CHANNELS, len(mask)) - mask.sum()) > 0:
                mask[np.flatnonzero(~mask)[:short]] = True
                return True
        return False


def _weights(operator: Operator) -> list[Tensor]:
    """As they are stored."""
    operands = filter(None, map(operator.input, facts_of(operator).weights))
    return list(filter(None, map(stored_constant, operands)))


def _activations(operator: Operator, wiring: Wiring) -> list[Tensor]:
    tied = (tensor for source, other, _ in wiring.ties for tensor in (source, other))
    return [operator.outputs[0], *tied, *filter(None, [wiring.mixed])]
