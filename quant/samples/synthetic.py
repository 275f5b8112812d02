"""Seeded inputs for a model that comes without data."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from quantscope.quant.analysis.entries import Entry, Port, entry_points
from quantscope.quant.base import text
from quantscope.quant.samples.indexing import smallest_table
from quantscope.quant.samples.ranges import stated_range
from quantscope.quant.samples.sample import Sample
from quantscope.quant.samples.text.finding import text_ports
from quantscope.quant.samples.text.ports import TextPorts
from quantscope.schema.dtypes import Array, DType
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.model import Model
from quantscope.schema.tflite.model_metadata import port_metadata

# For dimensions whose stored size is a placeholder, in the order to try them. 0 keeps the stored size.
FREE_SIZES = (32, 0, 64, 224, 16, 256, 8, 2)
_MOST_ELEMENTS = 2**28
_SMALL_INTEGERS = 63
_WORDS = ("the", "a", "good", "bad", "film", "day", "not", "very", "one", "2")


@dataclass(frozen=True, slots=True)
class _Draw:
    port: Port
    bounds: tuple[float, float] | None  # None draws from N(0, 1)
    whole: bool

    def values(self, random: np.random.Generator, free_size: int, number: int) -> Array:
        port = self.port
        shape = tuple(
            free_size if free_size and axis and wanted < 0 and stored <= 1 else max(stored, int(wanted < 0))
            for axis, (stored, wanted) in enumerate(zip(port.shape, port.shape_signature, strict=True))
        )
        if min(shape, default=0) < 0 or np.prod(shape, dtype=float) > _MOST_ELEMENTS:
            raise QuantscopeError(f"No values can be made for an input of shape {port.shape_text}.")
        if port.dtype is DType.STRING:
            phrases = [" ".join(words) for words in random.choice(_WORDS, (int(np.prod(shape)), 4))]
            return np.array(phrases, np.bytes_).reshape(shape)
        if port.dtype is DType.BOOL:  # a flag alternates, so that both of its branches run
            return np.asarray(
                random.random(shape) < 0.5 if np.prod(shape) > 1 else np.full(shape, number % 2 == 0)
            )
        if self.bounds is None:
            return np.asarray(random.standard_normal(shape, np.float32))
        low, high = self.bounds
        if self.whole:
            return np.asarray(random.integers(int(low), int(high), shape, endpoint=True))
        return np.asarray(random.random(shape, np.float32) * np.float32(high - low) + np.float32(low))


@dataclass(frozen=True, slots=True)
class SyntheticSamples:
    draws: tuple[tuple[_Draw, ...], ...]  # for each entry, for each input
    free_sizes: tuple[int, ...]  # for each entry; `fit_samples` finds those that the graph accepts
    count: int  # for each entry
    seed: int
    texts: tuple[TextPorts | None, ...]  # for each entry, if its inputs have to agree with one another
    may_be_written: bool = True  # by a language model itself, in their place

    is_synthetic = True
    is_labelled = is_stream = False
    notes = ("The inputs are synthetic, so real data may give quite other figures.",)
    warnings = ()

    @property
    def loops(self) -> dict[int, tuple[tuple[int, int], ...]]:
        return {}

    @property
    def description(self) -> str:
        return text.counted(len(self), "synthetic sample")

    def __len__(self) -> int:
        return self.count * len(self.draws)

    def __iter__(self) -> Iterator[Sample]:
        return (
            self.sample(entry, number) for number in range(self.count) for entry in range(len(self.draws))
        )

    def sample(self, entry: int, number: int) -> Sample:
        random = np.random.default_rng([self.seed, entry, number])
        ports, size = self.texts[entry], self.free_sizes[entry]
        given = ports.plausible(random, size or 1) if ports else {}
        inputs = tuple(
            given[place] if place in given else draw.values(random, size, number)
            for place, draw in enumerate(self.draws[entry])
        )
        return Sample(entry, inputs, None, f"synthetic {number * len(self.draws) + entry}")

    def has_free_size(self, entry: int) -> bool:
        return any(-1 in draw.port.shape_signature[1:] for draw in self.draws[entry])

    def with_free_size(self, entry: int, size: int) -> SyntheticSamples:
        return replace(self, free_sizes=(*self.free_sizes[:entry], size, *self.free_sizes[entry + 1 :]))


def synthetic_samples(model: Model, count: int = 8, seed: int = 0) -> SyntheticSamples:
    """`count` samples for each entry point."""
    entries = entry_points(model)
    draws = tuple(tuple(_draw(model, entry, port) for port in entry.inputs) for entry in entries)
    found = (text_ports(model, entry, number) for number, entry in enumerate(entries))
    texts = tuple(ports if ports and ports.is_transformer else None for ports in found)
    return SyntheticSamples(draws, (FREE_SIZES[0],) * len(entries), count, seed, texts)


def _draw(model: Model, entry: Entry, port: Port) -> _Draw:
    tensor = model.subgraphs[entry.subgraph].tensors[port.index]
    dtype = port.dtype.numpy
    is_whole = dtype is not None and dtype.kind in "iu" and not port.scale
    if rows := smallest_table(model, tensor):
        return _Draw(port, (0, min(rows - 1, np.iinfo(dtype).max) if dtype and is_whole else rows - 1), True)
    bounds = stated_range(tensor, port_metadata(model, tensor))
    if bounds is None and is_whole:
        assert dtype is not None
        if dtype.itemsize <= 2:  # pixels or audio
            bounds = (np.iinfo(dtype).min, np.iinfo(dtype).max)
        else:  # a few integers are likely a count or a shape
            bounds = (1, 4) if tensor.size <= 4 else (0, _SMALL_INTEGERS)
    if bounds is None and any(reader.kind in ("SQRT", "RSQRT", "LOG") for reader in tensor.consumers):
        bounds = (0.1, 2)
    return _Draw(port, bounds, is_whole)
