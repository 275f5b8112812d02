"""A convolution or dense layer seen as a product of matrices. Planners need it even without data."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from quantscope.quant.analysis.cost import stored_constant
from quantscope.schema.dtypes import Array, DType
from quantscope.schema.model import Operator

MOST_ROWS_A_RUN = 512
_SAME_PADDING = 0
_GOLDEN = (5**0.5 - 1) / 2


def spread(count: int, most: int, turn: int) -> Array:
    """At most so many of `count` places, evenly apart, and others on each `turn`.

    Steps of the golden ratio fall in with no picture's width, so no column is favoured.
    """
    if count <= most:
        return np.arange(count)
    return (np.arange(turn * most, (turn + 1) * most) * _GOLDEN % 1 * count).astype(np.intp)


@dataclass(frozen=True)
class MatrixLayer:
    """A convolution, depthwise convolution or dense layer, seen as `groups` matrix products."""

    source: tuple[int, int]  # subgraph and tensor index
    channels: int
    groups: int = 1
    kernel: tuple[int, int] | None = None  # None for a dense layer
    stride: tuple[int, int] = (1, 1)
    dilation: tuple[int, int] = (1, 1)
    is_padded: bool = False
    is_depthwise: bool = False

    @staticmethod
    def of(operator: Operator) -> MatrixLayer | None:
        data, weight = operator.input(0), operator.input(1)
        if not data or not weight or data.data or not weight.size:
            return None
        source = (data.subgraph.index, data.index)
        if operator.kind == "FULLY_CONNECTED" and len(weight.shape) == 2:
            return MatrixLayer(source, weight.shape[1])
        is_depthwise = operator.kind == "DEPTHWISE_CONV_2D"
        if not (is_depthwise or operator.kind == "CONV_2D") or not len(data.shape) == len(weight.shape) == 4:
            return None
        channels = data.shape[3]
        groups = channels if is_depthwise else channels // weight.shape[3]
        if groups < 1 or channels % groups or weight.shape[3 if is_depthwise else 0] % groups:
            return None
        return MatrixLayer(
            source,
            channels,
            groups,
            (weight.shape[1], weight.shape[2]),
            (operator.option("stride_h", 1), operator.option("stride_w", 1)),
            (operator.option("dilation_h_factor", 1), operator.option("dilation_w_factor", 1)),
            operator.option("padding") == _SAME_PADDING,
            is_depthwise,
        )

    @property
    def columns(self) -> int:
        return math.prod(self.kernel or ()) * self.channels // self.groups

    def as_matrices(self, weights: Array) -> Array:
        """Weights, or anything in their shape, as (groups, output channels in a group, columns)."""
        if self.is_depthwise:
            return weights.reshape(self.columns, self.groups, -1).transpose(1, 2, 0)
        return weights.reshape(self.groups, -1, self.columns)

    def as_weights(self, matrices: Array) -> Array:
        """The reverse, flat."""
        return (matrices.transpose(2, 0, 1) if self.is_depthwise else matrices).ravel()

    def by_column(self, by_channel: Array) -> Array:
        """A value for each input channel, spread to (groups, columns)."""
        return np.tile(by_channel.reshape(self.groups, -1), math.prod(self.kernel or ()))

    def rows(self, values: Array, most: int = MOST_ROWS_A_RUN, turn: int = 0) -> Array:
        """One run's inputs as (groups, rows, columns); a convolution's rows are its patches."""
        if self.kernel is None:
            rows = values.reshape(-1, self.channels)
            return rows[None, spread(len(rows), most, turn)]
        spans = [(size - 1) * gap + 1 for size, gap in zip(self.kernel, self.dilation, strict=True)]
        if self.is_padded and spans != [1, 1]:
            sides = zip(values.shape[1:3], self.stride, spans, strict=True)
            totals = [max(0, (-(-size // step) - 1) * step + span - size) for size, step, span in sides]
            values = np.pad(values, [(0, 0), *((total // 2, total - total // 2) for total in totals), (0, 0)])
        windows = sliding_window_view(values, spans, axis=(1, 2))
        windows = windows[
            :, :: self.stride[0], :: self.stride[1], :, :: self.dilation[0], :: self.dilation[1]
        ]
        count = math.prod(windows.shape[:3])
        chosen = np.unravel_index(spread(count, most, turn), windows.shape[:3])
        patches: Array = windows[chosen].reshape(
            len(chosen[0]), self.groups, self.channels // self.groups, -1
        )
        return patches.transpose(1, 0, 3, 2).reshape(self.groups, -1, self.columns)


def weighted_layers(operators: Iterable[Operator]) -> dict[Operator, MatrixLayer]:
    """Those that multiply float activations by a constant."""
    return {
        operator: layer
        for operator in operators
        if (layer := MatrixLayer.of(operator))
        and (data := operator.input(0))
        and (weight := operator.input(1))
        if data.dtype is DType.FLOAT32 and not stored_constant(data) and stored_constant(weight)
    }
