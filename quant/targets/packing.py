"""Gives buffers offsets, so that no two that are alive together overlap."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from quantscope.quant.targets.lifetimes import Buffer
from quantscope.schema.dtypes import Array

_MOST_ROUNDS, _MOST_PLACINGS = 24, 4000  # for each starting order


def live_bytes(buffers: Sequence[Buffer], steps: int) -> list[int]:
    """At each step. No plan needs less than the largest."""
    changes = np.zeros(steps + 1, object)  # A damaged shape can exceed any integer type.
    for size, first, last, _ in buffers:
        changes[first] += size
        changes[last + 1] -= size
    return list(changes.cumsum()[:-1])


def extent(buffers: Sequence[Buffer], offsets: Array) -> int:
    return int((offsets + _columns(buffers)[0]).max(initial=0))


def micro_offsets(buffers: Sequence[Buffer], fixed: Mapping[int, int]) -> Array:
    """Micro's own plan around the `fixed` offsets: the largest first, and of equals the later one."""
    free = [number for number in range(len(buffers)) if number not in fixed]
    return _first_fit(_columns(buffers), sorted(free, key=lambda n: buffers[n].size)[::-1], fixed)


def tight_offsets(buffers: Sequence[Buffer], least: int) -> Array:
    """The best of many orders. It stops at the first that needs only `least` bytes.

    After each round, the buffers that ended above `least` move to the front, and so get the low offsets.
    """
    columns = sizes, firsts, lasts = _columns(buffers)
    best, lowest = np.zeros(0), np.inf
    for key in (-sizes, firsts, -lasts, -sizes * (lasts - firsts + 1)):
        order = np.argsort(key, kind="stable")
        for _ in range(max(1, min(_MOST_ROUNDS, _MOST_PLACINGS // len(buffers)))):
            offsets = _first_fit(columns, order, {})
            ends = offsets + sizes
            if ends.max() < lowest:
                best, lowest = offsets, ends.max()
            if lowest <= least:
                return best
            order = order[np.argsort(ends[order] <= least, kind="stable")]
    return best


def _columns(buffers: Sequence[Buffer]) -> Array:
    # Floats, since a damaged shape can exceed any integer type.
    return np.array([buffer[:3] for buffer in buffers], np.float64).reshape(-1, 3).T


def _first_fit(columns: Array, order: Iterable[int], fixed: Mapping[int, int]) -> Array:
    """Each in turn goes into the lowest gap that is free for its whole life."""
    sizes, firsts, lasts = columns
    offsets = np.full(len(sizes), -1.0)
    offsets[list(fixed)] = list(fixed.values())
    for number in order:
        alive = np.flatnonzero((offsets >= 0) & (firsts <= lasts[number]) & (lasts >= firsts[number]))
        alive = alive[np.argsort(offsets[alive], kind="stable")]
        free_from = np.maximum.accumulate(np.append(0, offsets[alive] + sizes[alive]))
        offsets[number] = free_from[np.argmax(np.append(offsets[alive], np.inf) - free_from >= sizes[number])]
    return offsets
