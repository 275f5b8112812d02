"""The outline of an edge: a line with rounded corners, and its arrowhead."""

import math
from itertools import pairwise

from PySide6.QtCore import QPointF
from PySide6.QtGui import QPainterPath, QPolygonF

from quantscope.schema.dtypes import Array

_RADIUS = 14
_HEAD_LENGTH, _HEAD_HALF_WIDTH = 7.0, 3.4


def outline(route: Array) -> tuple[QPainterPath, QPolygonF]:
    points = _corners([complex(x, y) for x, y in route.tolist()])
    tip = points[-1]
    heading = _unit(tip - points[-2])
    points[-1] = base = tip - heading * _HEAD_LENGTH

    path = QPainterPath(_point(points[0]))
    for before, corner, after in zip(points, points[1:], points[2:], strict=False):
        radius = min(_RADIUS, abs(corner - before) / 2, abs(after - corner) / 2)
        path.lineTo(_point(corner - _unit(corner - before) * radius))
        path.quadTo(_point(corner), _point(corner + _unit(after - corner) * radius))
    path.lineTo(_point(base))
    wing = heading * 1j * _HEAD_HALF_WIDTH
    return path, QPolygonF([_point(tip), _point(base + wing), _point(base - wing)])


def side_of(route: Array, left: float, right: float, y: float) -> int:
    """Where the edge passes a label at height `y`: -1 on its left, 1 on its right, and otherwise 0."""
    for (x, top), (next_x, bottom) in pairwise(route.tolist()):
        if x == next_x and min(top, bottom) < y < max(top, bottom):
            return -1 if x < left else int(x > right)
    return 0


def _corners(points: list[complex]) -> list[complex]:
    """Without the points at which the route does not turn."""
    kept = points[:1]
    for point, after in pairwise(points[1:]):
        if not math.isclose(((point - kept[-1]).conjugate() * (after - point)).imag, 0, abs_tol=1e-6):
            kept.append(point)
    return [*kept, points[-1]]


def _unit(vector: complex) -> complex:
    return vector / abs(vector) if vector else 1j


def _point(point: complex) -> QPointF:
    return QPointF(point.real, point.imag)
