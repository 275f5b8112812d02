"""Pairs the entry points, inputs and outputs of two files."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace

from quantscope.quant.analysis.entries import Entry, Port
from quantscope.quant.base import text
from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.samples.sample import Sample
from quantscope.quant.samples.shapes import with_batch_of_one
from quantscope.schema.errors import QuantscopeError

_CLUES: tuple[Callable[[Port], Hashable], ...] = (
    lambda port: port.name if port.tensor_name or port.name != f"tensor {port.index}" else None,
    lambda port: port.tensor_name or None,
    lambda _port: "in order",
)


@dataclass(frozen=True, slots=True)
class Pair:
    """Two models whose entries, and the ports of each, stand in the same order: the original's."""

    original: Runnable
    quantized: Runnable
    shared: frozenset[int]  # the entries that both have

    def fed(self, sample: Sample) -> Sample:
        """The original's inputs as the other file takes them: it may have other axes of length 1."""
        ours, theirs = (runnable.entries[sample.entry].inputs for runnable in (self.original, self.quantized))
        if all(len(first.shape) == len(second.shape) for first, second in zip(ours, theirs, strict=True)):
            return sample
        inputs = (
            values
            if values.ndim == len(port.shape)
            else values.reshape(with_batch_of_one(port.shape_signature))
            for values, port in zip(sample.inputs, theirs, strict=True)
        )
        return sample._replace(inputs=tuple(inputs), lead_in=map(self.fed, sample.lead_in))

    @property
    def step_seconds(self) -> float | None:
        return max(filter(None, (self.original.step_seconds, self.quantized.step_seconds)), default=None)

    @property
    def slow_seconds(self) -> float:
        return self.original.slow_seconds + self.quantized.slow_seconds


def pair_models(original: Runnable, quantized: Runnable, warnings: list[str]) -> Pair:
    by_key = {entry.key: entry for entry in quantized.entries}
    partners = [by_key.get(entry.key) for entry in original.entries]
    if not any(partners) and len(original.entries) == len(quantized.entries):
        partners = list(quantized.entries)
    if not any(partners):  # one file has lost its signatures, or gained some
        by_subgraph = {entry.subgraph: entry for entry in quantized.entries}
        partners = [by_subgraph.get(entry.subgraph) for entry in original.entries]
    if not any(partners):
        raise QuantscopeError("The two files have no signature in common, so they cannot be compared.")
    before, after = [], []
    for entry, partner in zip(original.entries, partners, strict=True):
        if partner is None:
            warnings.append(
                f'Signature "{text.elided(entry.key or "")}" is only in the original; it is left out.'
            )
        first, second = _pair_entries(entry, partner, warnings) if partner else (entry, entry)
        before.append(first)
        after.append(second)
    shared = frozenset(number for number, partner in enumerate(partners) if partner)
    return Pair(replace(original, entries=tuple(before)), replace(quantized, entries=tuple(after)), shared)


def _pair_entries(first: Entry, second: Entry, warnings: list[str]) -> tuple[Entry, Entry]:
    inputs, outputs = _pair_ports(first.inputs, second.inputs), _pair_ports(first.outputs, second.outputs)
    if not outputs and len(first.outputs) == len(second.outputs):  # stored shapes may be placeholders
        outputs = dict(enumerate(second.outputs))
    if not len(inputs) == len(first.inputs) == len(second.inputs):
        raise QuantscopeError(
            f"The files take different inputs, so they cannot be compared: the original takes "
            f"{_shapes(first.inputs)}, and the other {_shapes(second.inputs)}."
        )
    if lost := [port.name for place, port in enumerate(first.outputs) if place not in outputs]:
        if not outputs:
            raise QuantscopeError(
                f"The files give different outputs, so they cannot be compared: the original gives "
                f"{_shapes(first.outputs)}, and the other {_shapes(second.outputs)}."
            )
        warnings.append(f"Outputs that only the original has are left out: {text.listed(lost)}.")
    return (
        replace(first, outputs=tuple(first.outputs[place] for place in sorted(outputs))),
        replace(
            second,
            inputs=tuple(inputs[place] for place in sorted(inputs)),
            outputs=tuple(outputs[place] for place in sorted(outputs)),
        ),
    )


def _pair_ports(first: Sequence[Port], second: Sequence[Port]) -> dict[int, Port]:
    """By signature name, by tensor name, and then in order; always between ports of one shape."""
    found: dict[int, Port] = {}
    free = list(second)
    for clue in _CLUES:
        for place, port in enumerate(first):
            if place not in found and clue(port) is not None:
                fitting = (other for other in free if clue(other) == clue(port) and _same_shape(port, other))
                if partner := next(fitting, None):
                    found[place] = partner
                    free.remove(partner)
    return found


def _same_shape(first: Port, second: Port) -> bool:
    ours, theirs = first.shape_signature, second.shape_signature
    if len(ours) == len(theirs):
        return all(a == b or -1 in (a, b) for a, b in zip(ours, theirs, strict=True))
    ours, theirs = with_batch_of_one(ours), with_batch_of_one(theirs)
    return math.prod(ours) > 0 and [n for n in ours if n != 1] == [n for n in theirs if n != 1]


def _shapes(ports: Sequence[Port]) -> str:
    return text.listed([port.shape_text for port in ports]) or "none"
