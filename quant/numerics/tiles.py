"""Walks a flat tensor in cache-sized rectangles, so that memory does not follow its size."""

import math
from collections.abc import Iterator
from typing import NamedTuple

TILE_ELEMENTS = 2**17


class Tile(NamedTuple):
    start: int
    stop: int
    shape: tuple[int, int, int]  # (before the channel axis, channels, after it)
    channels: slice


class Layout(NamedTuple):
    """Element `i` belongs to channel `i // run % channels`; each channel has its own scale."""

    channels: int
    run: int

    @classmethod
    def of(cls, shape: tuple[int, ...], axis: int | None = None, block: int = 0) -> "Layout":
        if block:
            return cls(math.prod(shape) // block, block)
        if axis is None:
            return cls(1, max(1, math.prod(shape)))
        return cls(shape[axis], max(1, math.prod(shape[axis + 1 :])))

    def tiles(self, start: int, stop: int) -> Iterator[Tile]:
        channels, run = self
        while start < stop:
            room = min(TILE_ELEMENTS, stop - start)
            row, within = divmod(start, run)
            first = row % channels
            if within or room < run:
                shape = (1, 1, min(room, run - within))
            elif first or room < channels * run:
                shape = (1, min(room // run, channels - first), run)
            else:
                shape = (room // (channels * run), channels, run)
            end = start + shape[0] * shape[1] * shape[2]
            yield Tile(start, end, shape, slice(first, first + shape[1]))
            start = end
