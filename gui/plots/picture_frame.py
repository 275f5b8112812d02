"""One finished drawing of the Picture plot, made off the interface thread, and the words that go with it."""

from typing import NamedTuple

import numpy as np

from quantscope.gui.plots.colour_scale import ColourScale
from quantscope.gui.widgets.theme import Theme
from quantscope.quant.analysis.arrangement import Arrangement
from quantscope.quant.analysis.distribution import Distribution
from quantscope.quant.analysis.picture import Picture, View, reduce_to_view
from quantscope.quant.analysis.stored import Stored
from quantscope.quant.base import text
from quantscope.quant.base.progress import Progress
from quantscope.schema.dtypes import Array

TITLES = "before", "after", "error"
_BAR_SHADES, _MOST_NUMERALS = 96, 300
_NEGLIGIBLE = 1e-4  # of the largest value; the exponents of smaller ones would crowd their cells
_NEARLY, _MOST_PEERS = 0.9, 4


class Numeral(NamedTuple):
    box: tuple[int, int, int, int]  # its cell's left, top, width and height
    text: str
    is_on_dark: bool


class Panel(NamedTuple):
    pixels: Array  # red, green, blue and opacity
    scale: ColourScale
    bar: Array  # one row of pixels, from the scale's low end to its high one
    peak: tuple[float, float] | None  # where the value farthest from zero lies, if it could be overlooked
    numerals: list[Numeral]  # one for each cell, if they are few


class Frame(NamedTuple):
    picture: Picture
    panels: list[Panel]
    blank: tuple[int, int] | None  # the pixel from which, rightwards and down, a short last row has no values

    def cell_at(self, x: int, y: int) -> tuple[int, int] | None:
        """The row and column of the cell under a pixel."""
        picture = self.picture
        if not (0 <= x < picture.across.room and 0 <= y < picture.down.room):
            return None
        row, column = int(picture.rows.of_pixel[y]), int(picture.columns.of_pixel[x])
        return (row, column) if min(row, column) >= 0 and picture.is_filled[row, column] else None

    def describe(self, row: int, column: int) -> list[str]:
        picture, arrangement = self.picture, self.picture.arrangement
        tile, y, x = picture.place(row, column)
        index = [str(number) for number in arrangement.position(tile, y, x)]
        if arrangement.depth > 1:
            index[arrangement.order[-1]] = ":"
        count = np.diff(picture.rows.edges)[row] * np.diff(picture.columns.edges)[column]
        where = f"[{', '.join(index)}]"
        lines = [f"{arrangement.noun.capitalize()} {tile:,}"] if arrangement.tiles > 1 else []
        lines.append(where if count == 1 else f"The largest of {count:,} values from {where}")
        for title, plane in zip(TITLES, picture.planes, strict=False):
            numbers = ", ".join(text.number(float(value)) for value in plane[row, column])
            lines.append(f"{title}  {numbers}" if len(picture.planes) > 1 else numbers)
        return lines


def draw_frame(
    stored: Stored,
    found: Distribution,
    arrangement: Arrangement,
    view: View,
    least_cell: int,
    colours: Theme,
    progress: Progress,
) -> Frame:
    picture = reduce_to_view(stored, arrangement, view, least_cell, progress)
    typical = float(np.hypot(found.mean, found.deviation))
    values = ColourScale.fitted(*found.extent, typical)
    noise = typical * 10 ** (-max(found.sqnr_db or 0, -300) / 20)
    # The sign of a rounding error is chance, and would drown its size in speckle.
    errors = ColourScale.fitted(0, found.largest_error, noise, is_signed=False)
    rows, columns = picture.rows.of_pixel, picture.columns.of_pixel
    panels = []
    for plane, scale in zip(picture.planes, (values, values, errors), strict=False):
        progress.check()
        # One more row and column, both clear, for the pixels that are in no cell.
        cells = np.zeros((plane.shape[0] + 1, plane.shape[1] + 1, 4), np.uint8)
        cells[:-1, :-1, :3], cells[:-1, :-1, 3] = scale.colours(plane, colours), 255
        ramp = np.linspace(scale.low, scale.high, _BAR_SHADES)[None, :, None].repeat(arrangement.depth, 2)
        bar = np.pad(scale.colours(ramp, colours), ((0, 0), (0, 0), (0, 1)), constant_values=255)
        pixels = cells.take(rows, axis=0).take(columns, axis=1)
        panels.append(Panel(pixels, scale, bar, _peak(picture, plane), _numerals(picture, plane, cells)))
    empty = np.argwhere(~picture.is_filled)
    blank = (
        (int(np.argmax(columns == empty[0, 1])), int(np.argmax(rows == empty[0, 0]))) if len(empty) else None
    )
    return Frame(picture, panels, blank)


def _numerals(picture: Picture, plane: Array, cells: Array) -> list[Numeral]:
    if picture.most_in_a_cell > 1 or picture.arrangement.depth > 1 or plane.size > _MOST_NUMERALS:
        return []
    found, negligible = [], _NEGLIGIBLE * float(np.abs(plane).max(where=np.isfinite(plane), initial=0))
    for row, column in np.argwhere(picture.is_filled):
        x, y = (
            np.flatnonzero(picture.columns.of_pixel == column),
            np.flatnonzero(picture.rows.of_pixel == row),
        )
        is_on_dark = bool(cells[row, column, :3] @ (0.3, 0.59, 0.11) < 128)
        box = int(x[0]), int(y[0]), len(x), len(y)
        value = float(plane[row, column, 0])
        found.append(Numeral(box, "≈0" if 0 < abs(value) < negligible else text.number(value), is_on_dark))
    return found


def _peak(picture: Picture, plane: Array) -> tuple[float, float] | None:
    sizes = np.nan_to_num(np.abs(plane).max(axis=2), nan=np.inf, posinf=np.inf)
    if picture.most_in_a_cell == 1 or not sizes.any():
        return None
    row, column = np.unravel_index(sizes.argmax(), sizes.shape)
    largest = sizes[row, column]
    if np.isfinite(largest) and np.count_nonzero(sizes > _NEARLY * largest) > _MOST_PEERS:
        return None  # as where ReLU6 saturates: no one of them is the outlier
    x, y = np.flatnonzero(picture.columns.of_pixel == column), np.flatnonzero(picture.rows.of_pixel == row)
    return float(x.mean()) + 0.5, float(y.mean()) + 0.5
