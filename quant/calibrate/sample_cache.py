"""Samples copied to a scratch file and sorted by content, so that no result depends on their order.

The frames of a stream keep theirs.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, groupby, zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from quantscope.quant.base import text
from quantscope.quant.runtime.worker import tick
from quantscope.quant.samples.sample import Sample, Samples
from quantscope.quant.samples.streams import Loops
from quantscope.quant.samples.text.passage import Passage

FEWEST_TO_SPLIT = 8
_STRETCHES = 32  # Each part gets several, since a slow signal hardly varies within one.


class _Record(NamedTuple):
    entry: int
    unit: bytes  # what stays together in a split: equal samples, a stream, or a stretch of one
    digest: bytes
    label: int  # -1 for none
    number: int  # in the order of reading
    start: int  # the number of its stream's first frame
    name: str
    offset: int
    arrays: tuple[tuple[str, tuple[int, ...]], ...]  # each input's type and shape
    passage: Passage | None


@dataclass(frozen=True, eq=False)
class SampleCache:
    path: Path
    records: tuple[_Record, ...]
    is_synthetic: bool
    is_labelled: bool
    is_stream: bool
    loops: Mapping[int, Loops]
    frames: tuple[_Record, ...] = field(repr=False)  # all of them, in order, if they are a stream's

    notes = warnings = ()

    @property
    def description(self) -> str:
        return text.counted(len(self), "frame" if self.is_stream else "sample")

    @property
    def identity(self) -> tuple[object, ...]:
        """Equal for the same samples in the same order."""
        return self.path, *(record.number for record in self.records)

    def __len__(self) -> int:
        return len(self.records)

    def __iter__(self) -> Iterator[Sample]:
        """Frames that were split off still run, as a lead-in, so that the state drifts as it would in use."""
        following = 0
        with self.path.open("rb") as stream:
            for record in self.records:
                stream.seek(record.offset)
                inputs = tuple(
                    np.fromfile(stream, dtype, int(np.prod(shape))).reshape(shape)
                    for dtype, shape in record.arrays
                )
                continues = record.start < following <= record.number
                skipped = self.frames[following if continues else record.start : record.number]
                lead_in = replace(self, records=skipped, frames=()) if skipped else ()
                label, following = None if record.label < 0 else record.label, record.number + 1
                yield Sample(record.entry, inputs, label, record.name, continues, lead_in, record.passage)

    def __add__(self, other: SampleCache) -> SampleCache:
        return replace(self, records=self.records + other.records)

    def first(self, count: int) -> SampleCache:
        return replace(self, records=self.records[: max(0, count)])

    def split(self, every: int, fewest: int, in_runs: bool = False) -> tuple[SampleCache, SampleCache]:
        """Most samples, and every `every`th of each entry that has `fewest` different ones.

        `in_runs` keeps neighbouring stretches of a stream together, so that they are unlike what is left.
        """
        has_stretches = 0 < len({frame.start for frame in self.frames}) < FEWEST_TO_SPLIT
        aside: set[tuple[int, bytes]] = set()
        for entry in {record.entry for record in self.records}:
            distinct = sorted({record.unit for record in self.records if record.entry == entry})
            if len(distinct) >= fewest:
                run = min(len(distinct), _STRETCHES) // fewest if in_runs and has_stretches else 1
                aside.update(
                    (entry, unit) for n, unit in enumerate(distinct) if n // run % every == every - 1
                )
        return (
            replace(self, records=tuple(r for r in self.records if (r.entry, r.unit) not in aside)),
            replace(self, records=tuple(r for r in self.records if (r.entry, r.unit) in aside)),
        )


def digest(sample: Sample) -> bytes:
    """A passage that goes through a cache has only its last step in the inputs."""
    arrays = [sample.passage.ids] if sample.passage and sample.passage.decoder else sample.inputs
    return hashlib.sha256(b"".join(values.tobytes() for values in arrays)).digest()


def cache_samples(samples: Samples, path: Path) -> SampleCache:
    """Runs in the child. Entries take turns in the result, so that any first few cover them all.

    A sample with NaN is left out: it would make NaN of every range after it.
    """
    records: list[_Record] = []
    start = 0
    with path.open("wb") as stream:
        for position, sample in enumerate(samples):
            tick("Reading samples", position / len(samples))
            start = start if sample.continues else len(records)
            if any(values.dtype.kind == "f" and np.isnan(values).any() for values in sample.inputs):
                continue
            offset, label = stream.tell(), -1 if sample.label is None else sample.label
            stream.writelines(values.tobytes() for values in sample.inputs)
            arrays, key = tuple((values.dtype.str, values.shape) for values in sample.inputs), digest(sample)
            placed = len(records), start, sample.name, offset, arrays
            records.append(_Record(sample.entry, key, key, label, *placed, sample.passage))
    frames = tuple(_in_units(records)) if samples.is_stream else ()
    if frames:
        ordered = tuple(sorted(frames, key=lambda record: (record.entry, record.unit, record.number)))
    else:
        by_entry = [list(group) for _, group in groupby(sorted(records), lambda record: record.entry)]
        ordered = tuple(filter(None, chain.from_iterable(zip_longest(*by_entry))))
    return SampleCache(
        path,
        ordered,
        samples.is_synthetic,
        samples.is_labelled,
        samples.is_stream,
        dict(samples.loops),
        frames,
    )


def _in_units(records: list[_Record]) -> Iterator[_Record]:
    """Whole streams are split off where there are enough of them, and otherwise stretches of each."""
    streams = [list(group) for _, group in groupby(records, lambda record: record.start)]
    stretches = 1 if len(streams) >= FEWEST_TO_SPLIT else _STRETCHES
    for frames in streams:
        key = hashlib.sha256(b"".join(frame.digest for frame in frames)).digest()
        for position, frame in enumerate(frames):
            yield frame._replace(unit=key + bytes([position * stretches // len(frames)]))
