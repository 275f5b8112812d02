"""Fits the shape in which a sample was saved to the shape that an input takes."""

import math
from dataclasses import dataclass

from quantscope.quant.analysis.entries import Port
from quantscope.schema.dtypes import Array

Shape = tuple[int, ...]
_CHANNELS = (1, 3, 4)


@dataclass(frozen=True, slots=True)
class Fit:
    shape: Shape
    moved: tuple[int, int] | None = None  # the channel axis, from and to, counted from the end

    def apply(self, values: Array) -> Array:
        if self.moved:
            order = list(range(values.ndim))
            order.insert(values.ndim + self.moved[1], order.pop(self.moved[0]))
            values = values.transpose(order)
        return values.reshape(self.shape)


def fit_shape(found: Shape, port: Port) -> Fit | None:
    """Axes of length 1 may be missing or extra, and the channels may be at the other end."""
    if (shape := _with_unit_axes(found, port.shape_signature)) is not None:
        return Fit(shape)
    if len(found) >= 3 and len(port.shape) == 4:
        *batch, first, second, third = found
        for moved, order in (((-3, -1), (second, third, first)), ((-1, -3), (third, first, second))):
            shape = _with_unit_axes((*batch, *order), port.shape_signature)
            if shape is not None and found[moved[0]] in _CHANNELS:
                return Fit(shape, moved)
    return None


def _with_unit_axes(found: Shape, wanted: Shape) -> Shape | None:
    while len(found) > len(wanted) and found[0] == 1:
        found = found[1:]
    for shape in (found, (1, *found), (1, *found, 1)):
        if len(shape) == len(wanted) and all(w in (-1, n) for w, n in zip(wanted, shape, strict=True)):
            return shape
    single = with_batch_of_one(wanted)
    return single if [n for n in single if n != 1] == [n for n in found if n != 1] else None


def with_batch_of_one(shape: Shape) -> Shape:
    return (1, *shape[1:]) if len(shape) > 1 and shape[0] < 0 else shape


def shape_of_row(count: int, port: Port) -> Shape | None:
    """The input's shape when it holds `count` values; a single dynamic axis takes what is left."""
    shape = with_batch_of_one(port.shape_signature)
    known = math.prod(n for n in shape if n >= 0)
    if -1 not in shape:
        return shape if known == count else None
    if shape.count(-1) == 1 and known and count % known == 0:
        return tuple(count // known if n < 0 else n for n in shape)
    return None


def picture_axes(shape: Shape) -> tuple[int, int, int | None] | None:
    """The axes of height, width and channels, if the shape can be that of one picture."""
    shape = with_batch_of_one(shape) if len(shape) == 4 or shape[-1:] not in ((1,), (3,), (4,)) else shape
    if len(shape) == 4 and shape[0] == 1:
        return (1, 2, 3) if shape[3] in _CHANNELS else (2, 3, 1) if shape[1] in _CHANNELS else None
    if len(shape) == 3 and shape[0] == 1:
        return None if 1 in shape[1:] else (1, 2, None)
    return (0, 1, 2) if len(shape) == 3 and shape[2] in _CHANNELS else None
