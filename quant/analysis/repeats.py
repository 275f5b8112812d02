"""Cuts a sequence of layers into the units that repeat in it, for models whose names have no scopes."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

_SHORTEST_UNIT, _LONGEST_UNIT = 3, 600


class Step(NamedTuple):
    """A layer, and the cut just before it."""

    kind: Hashable
    crossing: int  # the tensors that are made before the cut and read after it
    after_fork: bool  # a skip connection starts here and passes a layer with weights
    has_weights: bool


def unit_bounds(steps: Sequence[Step]) -> list[int]:
    """Where to cut, from 0 to the length: around each repeated unit, and between residual blocks."""
    codes: dict[Hashable, int] = {}
    kinds = [codes.setdefault(step.kind, len(codes)) for step in steps]
    taken = bytearray(len(steps))
    bounds = {0, len(steps)}
    for start, stop, period in _periodic_stretches(kinds):
        for low, high in list(_free_spans(taken, start, stop)):
            if high - low >= 2 * period and _is_primitive(kinds[low : low + period]):
                cuts = _best_phase(steps, low, high, period)
                if len(cuts) > 2:
                    bounds.update(cuts)
                    taken[cuts[0] : cuts[-1]] = b"\1" * (cuts[-1] - cuts[0])
    bounds.update(
        n for n, step in enumerate(steps) if not taken[n] and step.after_fork and step.crossing == 1
    )
    return sorted(bounds)


def even_bounds(steps: Sequence[Step], length: int) -> list[int]:
    """Cuts about `length` apart, each where the fewest tensors cross."""
    bounds = [0]
    while len(steps) - bounds[-1] > length * 3 // 2:
        aim = bounds[-1] + length
        near = range(aim - length // 3, aim + length // 3 + 1)
        bounds.append(min((steps[n].crossing, abs(n - aim), n) for n in near)[2])
    return [*bounds, len(steps)]


def _periodic_stretches(kinds: Sequence[int]) -> list[tuple[int, int, int]]:
    """The start, stop and period of each stretch that repeats. Those that explain the most come first."""
    sequence, found = np.array(kinds, np.int32), []
    for period in range(_SHORTEST_UNIT, min(len(kinds) // 2, _LONGEST_UNIT) + 1):
        differing = np.flatnonzero(sequence[period:] != sequence[:-period])
        ends = np.concatenate([[-1], differing, [len(kinds) - period]])
        for run in np.flatnonzero(np.diff(ends) > period).tolist():
            found.append((int(ends[run]) + 1, int(ends[run + 1]) + period, period))
    return sorted(found, key=lambda each: (each[2] - (each[1] - each[0]), each[2]))


def _free_spans(taken: bytearray, start: int, stop: int) -> Iterator[tuple[int, int]]:
    while (low := taken.find(0, start, stop)) >= 0:
        start = high if (high := taken.find(1, low, stop)) >= 0 else stop
        yield low, start


def _is_primitive(unit: Sequence[int]) -> bool:
    """Whether it is not itself a shorter unit repeated."""
    return not any(len(unit) % n == 0 and unit[n:] == unit[:-n] for n in range(1, len(unit) // 2 + 1))


def _best_phase(steps: Sequence[Step], low: int, high: int, period: int) -> range:
    """A repeat can be cut at any of its layers. Its author's cut is where the least flows across."""

    def flaws(first: int) -> tuple[int, bool, int, bool]:
        step = steps[first + period]
        return step.crossing, not step.after_fork, -((high - first) // period), not step.has_weights

    return range(min(range(low, low + period), key=flaws), high + 1, period)


def spans(bounds: Sequence[int]) -> list[slice]:
    return [slice(start, stop) for start, stop in pairwise(bounds)]
