"""How a tensor is laid out as a picture: one heat map, or a tile for each filter or feature map."""

import math
from typing import NamedTuple

import numpy as np

from quantscope.quant.analysis.distribution import channel_axis
from quantscope.schema.model import Operator, Tensor

# The axes of each operator's filter, in the order output, height, width, input.
_FILTER_AXES = {
    "CONV_2D": (0, 1, 2, 3),
    "TRANSPOSE_CONV": (0, 1, 2, 3),
    "DEPTHWISE_CONV_2D": (3, 1, 2, 0),
    "Conv2D": (3, 0, 1, 2),
    "DepthwiseConv2dNative": (2, 0, 1, 3),
}
_COLOURS = 3
_LONGEST_ROW = 4  # of a vector that is not wrapped; squarer cells have room for their numbers
_MOST_FILTER_ELEMENTS = 2**22  # tiles are rearranged in memory, whereas a heat map is read in stretches


class Arrangement(NamedTuple):
    """The elements, with their axes put in `order`, fill each tile row by row."""

    shape: tuple[int, ...]
    order: tuple[int, ...]
    tiles: int
    height: int
    width: int
    depth: int = 1  # 3 for red, green and blue
    noun: str = ""  # for a tile that is an image, and so keeps its proportions; empty for a heat map

    @property
    def size(self) -> int:
        """Elements. The last row of a wrapped vector may have fewer than the others."""
        return math.prod(self.shape)

    def position(self, tile: int, row: int, column: int) -> tuple[int, ...]:
        """In the tensor. For a colour image, that of the red element."""
        flat = ((tile * self.height + row) * self.width + column) * self.depth
        place = np.unravel_index(flat, [self.shape[axis] for axis in self.order])
        return tuple(int(place[self.order.index(axis)]) for axis in range(len(self.shape)))


def weight_arrangement(tensor: Tensor) -> Arrangement:
    shape, readers = tensor.shape, _readers(tensor)
    order = _FILTER_AXES.get(readers[0].kind) if readers and len(shape) == 4 else None
    if order and tensor.size <= _MOST_FILTER_ELEMENTS:
        count, height, width, depth = (shape[axis] for axis in order)
        if min(height, width) > 1 and depth in (1, _COLOURS):
            return Arrangement(shape, order, count, height, width, depth, "filter")
    if len(shape) > 1 and 1 < shape[0] < tensor.size and channel_axis(tensor, None) == 0:
        return _heat_map(shape, tensor.size // shape[0])
    return _heat_map(shape)


def activation_arrangement(tensor: Tensor, shape: tuple[int, ...]) -> Arrangement:
    """`shape` is what it had when it ran."""
    axes, size = tuple(range(len(shape))), math.prod(shape)
    if len(shape) >= 4 and min(shape[-3:-1]) > 1 and not _holds_matrices(tensor, shape):
        height, width, channels = shape[-3:]
        if channels == _COLOURS and tensor in (*tensor.subgraph.inputs, *tensor.subgraph.outputs):
            return Arrangement(shape, axes, size // (height * width * channels), height, width, 3, "picture")
        order = (*axes[:-3], axes[-1], *axes[-3:-1])
        return Arrangement(shape, order, size // (height * width), height, width, noun="feature map")
    if len(sides := [side for side in shape if side > 1]) > 2:
        return Arrangement(shape, axes, math.prod(sides[:-2]), sides[-2], sides[-1], noun="slice")
    return _heat_map(shape)


def activation_axis(tensor: Tensor) -> int:
    """That of its channels, with 1 for the last: counted from the end, since a loop's passes come first."""
    shape = tensor.shape_signature or tensor.shape
    if len(shape) >= 4 and 1 not in shape[-3:-1]:
        return 1
    return next((back for back, side in enumerate(reversed(shape[1:]), 1) if side != 1), 1)


def _heat_map(shape: tuple[int, ...], width: int = 0) -> Arrangement:
    size = math.prod(shape)
    width = width or next((side for side in reversed(shape) if side > 1), 1)
    if width == size > _LONGEST_ROW:
        width = 2 ** math.ceil(math.log2(size) / 2)
    return Arrangement(shape, tuple(range(len(shape))), 1, -(-size // width), width)


def _holds_matrices(tensor: Tensor, shape: tuple[int, ...]) -> bool:
    """Attention keeps its heads before the last two axes, where an image keeps its channels after them."""
    kinds = [operator.kind for operator in (tensor.producer, *tensor.consumers) if operator]
    if any("CONV" in kind or "POOL" in kind for kind in kinds):
        return False
    return "BATCH_MATMUL" in kinds or shape[-1] == shape[-2] != shape[-3]


def _readers(tensor: Tensor) -> list[Operator]:
    """Beyond the operators that only unpack it or pass it on."""
    readers = tensor.consumers
    for _ in range(3):
        if readers and readers[0].kind in ("DEQUANTIZE", "DENSIFY", "Identity") and readers[0].outputs:
            readers = readers[0].outputs[0].consumers
    return readers
