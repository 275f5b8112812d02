"""Samples that calibration has seen flatter the result. They are known by content, whatever their file."""

from collections.abc import Iterator
from dataclasses import dataclass

from quantscope.quant.base import text
from quantscope.quant.calibrate.sample_cache import digest
from quantscope.quant.runtime.worker import tick
from quantscope.quant.samples.sample import Sample, Samples, Subset


def find_seen(samples: Samples, seen: set[tuple[int, bytes]]) -> frozenset[int]:
    """Runs in the child. Returns positions."""
    found = set()
    for position, sample in enumerate(samples):
        tick("Checking the samples", position / len(samples))
        if (sample.entry, digest(sample)) in seen:
            found.add(position)
    return frozenset(found)


@dataclass(frozen=True)
class Unseen(Subset):
    """Samples without those at some positions."""

    left_out: frozenset[int]

    @property
    def description(self) -> str:
        return f"{text.counted(len(self), 'sample')} of the {self.whole.description}"

    def __len__(self) -> int:
        return len(self.whole) - len(self.left_out)

    def __iter__(self) -> Iterator[Sample]:
        return (sample for position, sample in enumerate(self.whole) if position not in self.left_out)
