"""Cuts a tall drawing into columns that stand side by side, so that the whole of it can be read in a view."""

from itertools import pairwise

import numpy as np

from quantscope.gui.graph.layout import Placement, Size
from quantscope.schema.dtypes import Array

_MOST_COLUMNS, _MOST_CROSSING = 8, 5
_MOST_BOXES = 400  # more could not be read in one view anyway
_LANE, _GUTTER, _CLEARANCE = 8, 14, 12
_LARGE_ENOUGH, _WORTHWHILE = 0.9, 1.08  # a zoom, and the gain in it that pays for another column
_CROSSING_COST = 40  # pixels of unevenness that are as bad as one more edge between two columns


def in_columns(placement: Placement, boxes: Array, room: Size) -> Placement:
    """`boxes` are those of the cards and the labels. The result is the one that `room` shows largest."""
    boxes = boxes[~np.isnan(boxes[:, 0])]
    if not placement.routes or len(boxes) > _MOST_BOXES:
        return placement
    starts = np.concatenate([route[:-1] for route in placement.routes])
    ends = np.concatenate([route[1:] for route in placement.routes])
    lines = np.hstack([np.minimum(starts, ends), np.maximum(starts, ends)])
    places, crossing = _gaps(boxes, lines)
    everything = np.vstack([boxes, lines])
    top, bottom = everything[:, 1].min(), everything[:, 3].max()

    best, largest = None, _zoom(np.ptp(everything[:, ::2]), bottom - top, room)
    for count in range(2, min(_MOST_COLUMNS, len(places) + 1) + 1):
        if largest >= _LARGE_ENOUGH:
            break
        aims = np.linspace(top, bottom, count + 1)[1:-1]
        chosen = sorted({int((np.abs(places - aim) + _CROSSING_COST * crossing).argmin()) for aim in aims})
        columns = _Columns(everything, [top, *places[chosen], bottom], crossing[chosen].tolist())
        if (zoom := _zoom(columns.width, columns.height, room)) > largest * _WORTHWHILE:
            best, largest = columns, zoom
    return best.moved(placement, lines) if best else placement


def _zoom(width: float, height: float, room: Size) -> float:
    return min(room[0] / max(width, 1), room[1] / max(height, 1))


def _gaps(boxes: Array, lines: Array) -> tuple[Array, Array]:
    """The heights, each just above a card or a label, at which only a few upright edges pass; how many."""
    solid = np.vstack([boxes, lines[lines[:, 0] != lines[:, 2]]])
    # Between whole pixels, so that no corner of a route lies on a cut.
    places = np.unique(solid[:, 1])[1:, None] - 0.5
    is_free = ~((solid[:, 1] < places) & (places < solid[:, 3])).any(axis=1)
    crossing = ((lines[:, 1] < places) & (places < lines[:, 3])).sum(axis=1)
    usable = is_free & (crossing <= _MOST_CROSSING)
    return places[usable, 0], crossing[usable]


class _Columns:
    """Edges that leave a column at its foot go up a gutter, and enter the next at its top."""

    def __init__(self, boxes: Array, bounds: list[float], crossing: list[int]) -> None:
        self._cuts = np.array(bounds[1:-1])
        self._feet: list[tuple[float, float]] = []  # each column's lower right corner
        shifts, left = [], 0.0
        for (top, bottom), lanes in zip(pairwise(bounds), [*crossing, 0], strict=True):
            inside = boxes[(boxes[:, 3] >= top) & (boxes[:, 1] <= bottom)]
            shifts.append((left - inside[:, 0].min(), -np.ceil(top)))
            ending = inside[inside[:, 3] <= bottom, 3]
            self._feet.append((left + np.ptp(inside[:, ::2]), ending.max(initial=top) + shifts[-1][1]))
            left = self._feet[-1][0] + 2 * _GUTTER + _LANE * max(0, lanes - 1)
        self._shifts = np.array(shifts)
        self.width = self._feet[-1][0]
        self.height = max(foot for _, foot in self._feet) + 2 * (_CLEARANCE + _LANE * max(crossing))

    def moved(self, placement: Placement, lines: Array) -> Placement:
        # The rightmost edge takes the innermost lane, and so none crosses another.
        lanes = [sorted(lines[(lines[:, 1] < y) & (y < lines[:, 3]), 0], reverse=True) for y in self._cuts]
        routes = [self._route(route, lanes) for route in placement.routes]
        return Placement(self._points(placement.centres), routes, self._points(placement.labels))

    def _points(self, points: Array) -> Array:
        moved: Array = points + self._shifts[self._cuts.searchsorted(points[:, 1])]
        return moved

    def _route(self, route: Array, lanes: list[list[float]]) -> Array:
        columns, moved = self._cuts.searchsorted(route[:, 1]).tolist(), self._points(route).tolist()
        points = moved[:1]
        for corner, (before, after) in enumerate(pairwise(columns), 1):
            x, detour = route[corner, 0], []
            for cut in range(min(before, after), max(before, after)):
                lane, (right, foot) = lanes[cut].index(x), self._feet[cut]
                low, gutter = foot + _CLEARANCE + _LANE * lane, right + _GUTTER + _LANE * lane
                high = -_CLEARANCE - _LANE * (len(lanes[cut]) - lane)
                leaves, enters = x + self._shifts[cut : cut + 2, 0]
                detour += [(leaves, low), (gutter, low), (gutter, high), (enters, high)]
            points += [*(detour if before < after else detour[::-1]), moved[corner]]
        return np.array(points)
