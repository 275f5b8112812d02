"""A tensor reduced to the pixels of a view. A pixel shows the value under it that is farthest from zero.

An average, or every nth value, would hide the outliers that decide a tensor's range.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from quantscope.quant.analysis.arrangement import Arrangement
from quantscope.quant.analysis.stored import Stored
from quantscope.quant.base.progress import SILENT, Progress
from quantscope.quant.numerics.sparse import dense_values
from quantscope.quant.numerics.tiles import TILE_ELEMENTS
from quantscope.quant.numerics.values import float_constant, real_values
from quantscope.schema.dtypes import Array
from quantscope.schema.errors import QuantscopeError

_MOST_STRETCH = 4  # a tile's longer side over its shorter
_LARGEST_CELL = 64  # pixels for one value, beyond which zooming stops
_MOST_UNPACKED = 2**24


class Span(NamedTuple):
    """Across or down the view: where tiles of `size` values each lie, in pixels."""

    tiles: int
    size: int
    start: float  # negative once zoomed in
    length: float
    room: int  # the view's own length

    def cells(self, least: int = 1) -> "Cells":
        """Where values must share a cell, it is `least` pixels long, so that a lone outlier can be seen."""
        count, size = self.tiles, self.size
        gap = 0 if count == 1 else min(4, int(self.length / count / 14) + 1)
        if self.length < 4 * count:
            count, size, gap = 1, count * size, 0
        borders = np.rint(self.start + np.arange(count + 1) * (self.length + gap) / count).astype(np.int64)
        pixels = np.arange(self.room)
        tile = (np.searchsorted(borders, pixels, "right") - 1).clip(0, count - 1)
        within, length = pixels - borders[tile], np.maximum(borders[tile + 1] - borders[tile] - gap, 1)
        is_shown = (within >= 0) & (within < length)
        grain = np.where(size > length, least, 1)
        within -= within % grain
        starts, stops = (
            tile * size + np.minimum(at, length) * size // length for at in (within, within + grain)
        )
        firsts, inverse = np.unique(starts[is_shown], return_inverse=True)
        of_pixel = np.full(self.room, -1)
        of_pixel[is_shown] = inverse
        end = max(stops[is_shown].max(), firsts[-1] + 1) if len(firsts) else 0
        return Cells(np.append(firsts, end), of_pixel)


class Cells(NamedTuple):
    edges: Array  # in values, counted through all tiles: cell n covers from edge n to edge n + 1
    of_pixel: Array  # -1 for a gap or a margin


class View(NamedTuple):
    width: int  # pixels
    height: int
    zoom: float = 1.0
    centre: tuple[float, float] = (0.5, 0.5)  # as shares of the whole picture

    def spans(self, arrangement: Arrangement) -> tuple[Span, Span]:
        """Across, then down. The centre is held to where the picture fills the view."""
        tiles, rooms, sizes = arrangement.tiles, self[:2], (arrangement.width, arrangement.height)
        counts, lengths = (1, 1), (float(self.width), float(self.height))
        if arrangement.noun:
            aspect = min(max(sizes[0] / sizes[1], 1 / _MOST_STRETCH), _MOST_STRETCH)
            across = np.arange(1, tiles + 1)
            sides = np.minimum(self.width / across / aspect, self.height / -(-tiles // across))
            down = -(-tiles // int(across[sides.argmax()]))
            counts = -(-tiles // down), down
            lengths = counts[0] * aspect * float(sides.max()), counts[1] * float(sides.max())
        most = [
            max(1, n * size * _LARGEST_CELL / at) for n, size, at in zip(counts, sizes, lengths, strict=True)
        ]
        spans = []
        for axis in (0, 1):
            length = max(1, lengths[axis] * min(self.zoom, max(most) if arrangement.noun else most[axis]))
            spare = rooms[axis] - length
            start = (
                spare / 2 if spare > 0 else min(0, max(spare, rooms[axis] / 2 - self.centre[axis] * length))
            )
            spans.append(Span(counts[axis], sizes[axis], start, length, rooms[axis]))
        return spans[0], spans[1]


class Picture(NamedTuple):
    arrangement: Arrangement
    across: Span
    down: Span
    columns: Cells
    rows: Cells
    planes: tuple[Array, ...]  # before, and then after and error if it changes; by row, column and colour
    is_filled: Array  # by row and column: the last row of tiles, or of a wrapped vector, may be short

    @property
    def most_in_a_cell(self) -> int:
        return math.prod(int(np.diff(cells.edges).max(initial=1)) for cells in (self.rows, self.columns))

    def place(self, row: int, column: int) -> tuple[int, int, int]:
        """The tile of a cell's first value, and that value's row and column in the tile."""
        tile_row, y = divmod(int(self.rows.edges[row]), self.down.size)
        tile_column, x = divmod(int(self.columns.edges[column]), self.across.size)
        return tile_row * self.across.tiles + tile_column, y, x


def reduce_to_view(
    stored: Stored, arrangement: Arrangement, view: View, least_cell: int = 1, progress: Progress = SILENT
) -> Picture:
    """Reads only the rows that are in view, a few at a time."""
    stored = _unpacked(stored)
    across, down = view.spans(arrangement)
    columns, rows = across.cells(least_cell), down.cells(least_cell)
    shape = 3 if stored.changes else 1, len(rows.edges) - 1, len(columns.edges) - 1, arrangement.depth
    lows, highs = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    left, right = columns.edges[0], columns.edges[-1]
    for top, planes in _strips(stored, arrangement, across.tiles, int(rows.edges[0]), int(rows.edges[-1])):
        progress.check()
        first = np.searchsorted(rows.edges, top, "right") - 1
        last = np.searchsorted(rows.edges, top + len(planes[0]))
        planes = [plane[:, left:right] for plane in planes]
        with np.errstate(invalid="ignore", over="ignore"):
            planes += [planes[1] - planes[0]] if stored.changes else []
            for number, plane in enumerate(planes if right > left else ()):
                for extreme, found in ((np.minimum, lows), (np.maximum, highs)):
                    part = extreme.reduceat(plane, columns.edges[:-1] - left, axis=1)
                    part = extreme.reduceat(part, (rows.edges[first:last] - top).clip(0), axis=0)
                    extreme(found[number, first:last], part, out=found[number, first:last])
    tile_row, y = np.divmod(rows.edges[:-1, None], down.size)
    tile_column, x = np.divmod(columns.edges[:-1], across.size)
    flat = ((tile_row * across.tiles + tile_column) * down.size + y) * across.size + x
    peaks = tuple(np.where(-lows > highs, lows, highs))
    return Picture(
        arrangement, across, down, columns, rows, peaks, flat * arrangement.depth < arrangement.size
    )


def _strips(
    stored: Stored, arrangement: Arrangement, across: int, top: int, bottom: int
) -> Iterator[tuple[int, list[Array]]]:
    """Stretches of rows that run through `across` tiles: the first one's number, and before and after."""
    shape, order, tiles, height, width, depth, noun = arrangement
    readers: list[Callable[[int, int], Array]] = [lambda start, stop: real_values(stored.values, start, stop)]
    readers += [stored.after] if stored.changes else []
    if not noun:
        for row in range(top, bottom, at_once := max(1, TILE_ELEMENTS // width)):
            start, stop = row * width, min(row + at_once, bottom) * width
            parts = (read(start, min(stop, arrangement.size)) for read in readers)
            yield row, [_padded(part, stop - start).reshape(-1, width, 1) for part in parts]
        return
    wholes = [
        read(0, arrangement.size).reshape(shape).transpose(order).reshape(tiles, height, width, depth)
        for read in readers
    ]
    for tile_row in range(top // height, -(-bottom // height)):
        first, last = max(top - tile_row * height, 0), min(bottom - tile_row * height, height)
        parts = (_padded(whole[tile_row * across :][:across, first:last], across) for whole in wholes)
        yield tile_row * height + first, [p.swapaxes(0, 1).reshape(last - first, -1, depth) for p in parts]


def _padded(values: Array, length: int) -> Array:
    if len(values) == length:
        return values
    return np.concatenate([values, np.zeros((length - len(values), *values.shape[1:]), values.dtype)])


def _unpacked(stored: Stored) -> Stored:
    tensor = stored.values
    if not tensor.sparsity:
        return stored
    if tensor.size > _MOST_UNPACKED:
        raise QuantscopeError("This sparse tensor is too large to unpack.")
    if (dense := dense_values(tensor)) is None:
        raise QuantscopeError("This sparse tensor's indices do not fit its shape.")
    return Stored(float_constant(tensor.name, dense), None if stored.codes else stored.encoding)
