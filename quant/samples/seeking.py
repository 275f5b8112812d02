"""Finds one sample among many. They can only be read in order, so each search starts from the first."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from quantscope.quant.base.progress import SILENT, Progress
from quantscope.quant.samples.sample import Sample, Samples, Subset

_MOST_BEHIND, _MOST_AHEAD, _MOST_BYTES = 32, 8, 2**25


@dataclass(frozen=True)
class OneSample(Subset):
    sample: Sample

    def __len__(self) -> int:
        return 1

    def __iter__(self) -> Iterator[Sample]:
        yield self.sample


def is_same(first: Sample, second: Sample) -> bool:
    """By content, since each reading makes new objects."""
    return (first.entry, first.name) == (second.entry, second.name) and all(
        np.array_equal(ours, theirs, equal_nan=ours.dtype.kind == "f")
        for ours, theirs in zip(first.inputs, second.inputs, strict=True)
    )


def position_of(samples: Samples, wanted: Sample, progress: Progress = SILENT) -> int | None:
    for position, sample in enumerate(samples):
        progress.check()
        if is_same(sample, wanted):
            return position
    return None


def with_lead_in(wanted: Sample, samples: Samples | None) -> Sample:
    """Fit to be run alone: a frame of a stream is led in by those before it, if it is among `samples`."""
    earlier: list[Sample] = []
    for sample in samples if samples and wanted.continues else ():
        earlier = earlier if sample.continues else []
        if is_same(sample, wanted):
            return wanted._replace(continues=False, lead_in=earlier)
        earlier.append(sample)
    return wanted


def samples_around(samples: Samples, position: int, progress: Progress = SILENT) -> dict[int, Sample]:
    """The sample at `position` and its neighbours, by position. Large samples have fewer of them."""
    found = {}
    for number, sample in enumerate(islice(samples, position + _MOST_AHEAD + 1)):
        progress.check()
        reach = _MOST_BYTES // max(1, sum(values.nbytes for values in sample.inputs))
        if number > position + reach:
            break
        if number >= position - min(reach, _MOST_BEHIND):
            found[number] = sample
    return found
