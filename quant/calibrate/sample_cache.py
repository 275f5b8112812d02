"""Samples copied to a scratch file and sorted by content, so that no result depends on their order."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, groupby, zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from quantscope.quant.base import text
from quantscope.quant.runtime.worker import tick
from quantscope.quant.samples.sample import Sample, Samples

_SET_ASIDE_EVERY = 4
_FEWEST_TO_SPLIT = 8


class _Record(NamedTuple):
    entry: int
    digest: bytes
    label: int  # -1 for none
    offset: int
    arrays: tuple[tuple[str, tuple[int, ...]], ...]  # each input's type and shape


@dataclass(frozen=True)
class SampleCache:
    path: Path
    records: tuple[_Record, ...]
    is_synthetic: bool
    is_labelled: bool

    notes = warnings = ()
    is_stream = False

    @property
    def loops(self) -> dict[int, tuple[tuple[int, int], ...]]:
        return {}

    @property
    def description(self) -> str:
        return text.counted(len(self), "sample")

    def __len__(self) -> int:
        return len(self.records)

    def __iter__(self) -> Iterator[Sample]:
        with self.path.open("rb") as stream:
            for record in self.records:
                stream.seek(record.offset)
                inputs = tuple(
                    np.fromfile(stream, dtype, int(np.prod(shape))).reshape(shape)
                    for dtype, shape in record.arrays
                )
                yield Sample(record.entry, inputs, None if record.label < 0 else record.label, "")

    def __add__(self, other: SampleCache) -> SampleCache:
        return replace(self, records=self.records + other.records)

    def first(self, count: int) -> SampleCache:
        return replace(self, records=self.records[: max(0, count)])

    def split(
        self, every: int = _SET_ASIDE_EVERY, fewest: int = _FEWEST_TO_SPLIT
    ) -> tuple[SampleCache, SampleCache]:
        """Most samples, and every `every`th of each entry. Equal samples stay together."""
        aside: set[tuple[int, bytes]] = set()
        for entry in {record.entry for record in self.records}:
            distinct = sorted({record.digest for record in self.records if record.entry == entry})
            if len(distinct) >= fewest:
                aside.update((entry, digest) for digest in distinct[every - 1 :: every])
        return (
            replace(self, records=tuple(r for r in self.records if (r.entry, r.digest) not in aside)),
            replace(self, records=tuple(r for r in self.records if (r.entry, r.digest) in aside)),
        )


def digest(sample: Sample) -> bytes:
    return hashlib.sha256(b"".join(values.tobytes() for values in sample.inputs)).digest()


def cache_samples(samples: Samples, path: Path) -> SampleCache:
    """Runs in the child. Entries take turns in the result, so that any first few cover them all.

    A sample with NaN is left out: it would make NaN of every range after it.
    """
    records = []
    with path.open("wb") as stream:
        for number, sample in enumerate(samples):
            tick("Reading samples", number / len(samples))
            if any(values.dtype.kind == "f" and np.isnan(values).any() for values in sample.inputs):
                continue
            offset, label = stream.tell(), -1 if sample.label is None else sample.label
            stream.writelines(values.tobytes() for values in sample.inputs)
            arrays = tuple((values.dtype.str, values.shape) for values in sample.inputs)
            records.append(_Record(sample.entry, digest(sample), label, offset, arrays))
    by_entry = [list(group) for _, group in groupby(sorted(records), lambda record: record.entry)]
    in_turn = tuple(filter(None, chain.from_iterable(zip_longest(*by_entry))))
    return SampleCache(path, in_turn, samples.is_synthetic, samples.is_labelled)
