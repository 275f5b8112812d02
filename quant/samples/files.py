"""Samples that are read from the user's files whenever they are iterated."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path

from quantscope.quant.base import text
from quantscope.quant.samples.readers.reader import Rows
from quantscope.quant.samples.request import DataError
from quantscope.quant.samples.sample import Sample
from quantscope.quant.samples.scaling import Scaling
from quantscope.schema.dtypes import Array


def file_stamp(path: Path) -> tuple[int, ...]:
    """Changes when a file does. A folder has none, since its files are found by name."""
    found = path.stat()
    return () if path.is_dir() else (found.st_size, found.st_mtime_ns)


@dataclass(frozen=True, slots=True, eq=False)
class Part:
    """What one path gives to one entry."""

    path: Path
    stamp: tuple[int, ...]  # when it was opened
    entry: int
    rows: Rows
    scalings: tuple[Scaling, ...]
    count: int
    labels: Array | None = None
    class_names: tuple[str, ...] = ()

    def __iter__(self) -> Iterator[Sample]:
        self._check_unchanged()
        for position, (inputs, name) in enumerate(islice(self.rows, self.count)):
            real = tuple(scaling.apply(x, name) for scaling, x in zip(self.scalings, inputs, strict=True))
            yield Sample(self.entry, real, None if self.labels is None else int(self.labels[position]), name)
        self._check_unchanged()

    def _check_unchanged(self) -> None:
        """Other samples would meet the labels, the count and the layout of the earlier ones."""
        if not self.path.exists() or file_stamp(self.path) != self.stamp:
            raise DataError(f"{self.path} changed on disk after it was opened. Add it again.")


@dataclass(frozen=True, slots=True, eq=False)
class FileSamples:
    parts: tuple[Part, ...]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]

    is_synthetic = False

    @property
    def is_labelled(self) -> bool:
        return any(part.labels is not None for part in self.parts)

    @property
    def entries(self) -> frozenset[int]:
        """The entry points that have samples."""
        return frozenset(part.entry for part in self.parts)

    @property
    def description(self) -> str:
        names = list(dict.fromkeys(part.path.name for part in self.parts))
        noun = "labelled sample" if self.is_labelled else "sample"
        return f"{text.counted(len(self), noun)} from {text.listed(names)}"

    def class_names(self, entry: int) -> tuple[str, ...]:
        return next((part.class_names for part in self.parts if part.entry == entry and part.class_names), ())

    def __len__(self) -> int:
        return sum(part.count for part in self.parts)

    def __iter__(self) -> Iterator[Sample]:
        """One from each part in turn, so that the first few stand for all."""
        return (sample for turn in zip_longest(*self.parts) for sample in turn if sample is not None)
