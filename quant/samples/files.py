"""Samples that are read from the user's files whenever they are iterated."""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import accumulate, chain, islice, zip_longest
from pathlib import Path

import numpy as np

from quantscope.quant.analysis.entries import Port
from quantscope.quant.base import text
from quantscope.quant.base.reasons import Reason
from quantscope.quant.samples.readers.reader import Rows
from quantscope.quant.samples.request import DataError, DataRequest
from quantscope.quant.samples.sample import Sample
from quantscope.quant.samples.scaling import Scaling
from quantscope.quant.samples.storage import Archive
from quantscope.quant.samples.streams import Loops
from quantscope.quant.samples.text.passage import Passage
from quantscope.schema.dtypes import Array


def file_stamp(path: Path) -> tuple[int, ...]:
    """Changes when a file does. A folder has none, since its files are found by name."""
    found = path.stat()
    return () if path.is_dir() else (found.st_size, found.st_mtime_ns)


def _has_changed(path: Path, stamp: tuple[int, ...]) -> bool:
    try:
        return file_stamp(path) != stamp
    except OSError:
        return True


@dataclass(frozen=True, slots=True, eq=False)
class Part:
    """What one path gives to one entry."""

    path: Path
    stamp: tuple[int, ...]  # when it was opened
    entry: int
    rows: Rows
    scalings: tuple[Scaling, ...]  # as applied, for each input that takes data
    count: int
    labels: Array | None = None  # -1 for a frame that has none
    class_names: tuple[str, ...] = ()
    streams: tuple[int, ...] = ()  # the frames in each, if the samples are frames
    states: tuple[tuple[int, Port], ...] = ()  # the inputs that need no data, by place
    files: Mapping[str, int] = field(default_factory=dict)  # the samples in each, if files can have labels
    archive: Archive | None = None
    is_decoded: bool = False  # from pictures
    passages: tuple[Passage, ...] = ()  # for each sample, if they are text

    def __iter__(self) -> Iterator[Sample]:
        self._check_unchanged()
        with self.archive or nullcontext():
            yield from self._samples()
        self._check_unchanged()

    def _samples(self) -> Iterator[Sample]:
        starts = set(accumulate(self.streams, initial=0))
        zeros = [
            (place, Scaling(port).apply(np.zeros(port.shape, port.dtype.numpy or "S1"), port.name))
            for place, port in self.states
        ]
        for position, (inputs, name) in enumerate(islice(self.rows, self.count)):
            real = [scaling.apply(x, name) for scaling, x in zip(self.scalings, inputs, strict=True)]
            for place, state in zeros:
                real.insert(place, state)
            label = None if self.labels is None or self.labels[position] < 0 else int(self.labels[position])
            continues = bool(self.streams) and position not in starts
            passage = self.passages[position] if self.passages else None
            yield Sample(self.entry, tuple(real), label, name, continues, passage=passage)

    @property
    def entries(self) -> frozenset[int]:
        """Its own, and those that prefill the cache for it."""
        return frozenset([self.entry]).union(*(passage.entries for passage in self.passages[: self.count]))

    @property
    def is_outdated(self) -> bool:
        return _has_changed(self.path, self.stamp)

    def _check_unchanged(self) -> None:
        """Other samples would meet the labels, the count and the layout of the earlier ones."""
        if self.is_outdated:
            raise DataError(f"{self.path} changed on disk after it was opened. Add it again.")


@dataclass(frozen=True, slots=True, weakref_slot=True, eq=False)
class FileSamples:
    parts: tuple[Part, ...]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    doubts: tuple[Reason, ...]  # the warnings that make the figures untrustworthy
    request: DataRequest
    loops: Mapping[int, Loops]
    companions: Mapping[Path, tuple[int, ...]]  # the labels' and the tokenizer's files, with their stamps

    is_synthetic = False

    @property
    def is_outdated(self) -> bool:
        """Whether a file has changed since it was opened. It does not look into folders."""
        return any(part.is_outdated for part in self.parts) or any(
            _has_changed(path, stamp) for path, stamp in self.companions.items()
        )

    @property
    def is_stream(self) -> bool:
        return self.request.is_stream

    @property
    def is_labelled(self) -> bool:
        return any(part.labels is not None for part in self.parts)

    @property
    def entries(self) -> frozenset[int]:
        """The entry points that have samples."""
        return frozenset(entry for part in self.parts for entry in part.entries)

    @property
    def description(self) -> str:
        names = list(dict.fromkeys(part.path.name for part in self.parts))
        noun = "labelled sample" if self.is_labelled else "sample"
        return f"{text.counted(len(self), noun)} from {text.listed(names)}"

    @property
    def sample_rate(self) -> int | None:
        """Of sound clips, as the model receives them."""
        return getattr(self.parts[0].rows, "rate", None)

    def class_names(self, entry: int) -> tuple[str, ...]:
        return next((part.class_names for part in self.parts if part.entry == entry and part.class_names), ())

    def __len__(self) -> int:
        return sum(part.count for part in self.parts)

    def __iter__(self) -> Iterator[Sample]:
        """One from each part in turn, so that the first few stand for all. Frames stay together."""
        if self.is_stream:
            return chain.from_iterable(self.parts)
        return (sample for turn in zip_longest(*self.parts) for sample in turn if sample is not None)
