"""The mean and covariance of what each layer multiplies its weights with. Accumulated in the child."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from quantscope.quant.calibrate.activations import Place, watch
from quantscope.quant.measure.entries import Runnable
from quantscope.quant.numerics.compensated import Moments
from quantscope.quant.samples.sample import Samples
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Operator

# A layer wider than a band keeps only the covariances within each band of columns; bands narrow until
# the whole model's fit the budget.
_WIDEST_BAND, _NARROWEST_BAND = 1024, 8
_BUDGET_BYTES = 2**28
_MOST_ROWS_A_RUN = 512
_ROWS_A_BATCH = 64
_SAME_PADDING = 0


@dataclass(frozen=True)
class Layer:
    """A convolution, depthwise convolution or dense layer, seen as `groups` matrix products."""

    source: Place
    channels: int
    groups: int = 1
    kernel: tuple[int, int] | None = None  # None for a dense layer
    stride: tuple[int, int] = (1, 1)
    dilation: tuple[int, int] = (1, 1)
    is_padded: bool = False
    is_depthwise: bool = False

    @staticmethod
    def of(operator: Operator) -> Layer | None:
        data, weight = operator.input(0), operator.input(1)
        if not data or not weight or data.data or not weight.size:
            return None
        source = (data.subgraph.index, data.index)
        if operator.kind == "FULLY_CONNECTED" and len(weight.shape) == 2:
            return Layer(source, weight.shape[1])
        is_depthwise = operator.kind == "DEPTHWISE_CONV_2D"
        if not (is_depthwise or operator.kind == "CONV_2D") or not len(data.shape) == len(weight.shape) == 4:
            return None
        channels = data.shape[3]
        groups = channels if is_depthwise else channels // weight.shape[3]
        if groups < 1 or channels % groups or weight.shape[3 if is_depthwise else 0] % groups:
            return None
        return Layer(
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

    def rows(self, values: Array) -> Array:
        """One run's inputs as (groups, rows, columns); a convolution's rows are its patches."""
        if self.kernel is None:
            rows = values.reshape(-1, self.channels)
            return rows[None, :: len(rows) // _MOST_ROWS_A_RUN | 1]
        spans = [(size - 1) * gap + 1 for size, gap in zip(self.kernel, self.dilation, strict=True)]
        if self.is_padded and spans != [1, 1]:
            sides = zip(values.shape[1:3], self.stride, spans, strict=True)
            totals = [max(0, (-(-size // step) - 1) * step + span - size) for size, step, span in sides]
            values = np.pad(values, [(0, 0), *((total // 2, total - total // 2) for total in totals), (0, 0)])
        windows = sliding_window_view(values, spans, axis=(1, 2))  # type: ignore[call-overload]
        windows = windows[
            :, :: self.stride[0], :: self.stride[1], :, :: self.dilation[0], :: self.dilation[1]
        ]
        count = math.prod(windows.shape[:3])
        chosen = np.unravel_index(np.arange(0, count, count // _MOST_ROWS_A_RUN | 1), windows.shape[:3])
        patches: Array = windows[chosen].reshape(
            len(chosen[0]), self.groups, self.channels // self.groups, -1
        )
        return patches.transpose(1, 0, 3, 2).reshape(self.groups, -1, self.columns)


class _Sums:
    def __init__(self, band: int) -> None:
        self._band = band
        self._waiting: list[Array] = []
        self._count = 0
        self._origin = self._total = np.zeros(0)
        self._products: list[Array] = []

    def add(self, rows: Array) -> None:
        if np.isfinite(rows.sum()):
            self._waiting.append(rows)
        if sum(rows.shape[1] for rows in self._waiting) >= _ROWS_A_BATCH:
            self._flush()

    def _flush(self) -> None:
        rows, self._waiting = np.concatenate(self._waiting, axis=1), []
        if not self._count:  # measured from near the mean, float32 products keep their precision
            self._origin = rows.mean(axis=1, keepdims=True)
            self._total = np.zeros(self._origin.shape)
        rows -= self._origin
        for number, start in enumerate(range(0, rows.shape[2], self._band)):
            band = rows[:, :, start : start + self._band]
            product = band.transpose(0, 2, 1) @ band
            if self._count:
                self._products[number] += product
            else:
                self._products.append(product.astype(np.float64))
        self._total += rows.sum(axis=1, keepdims=True, dtype=np.float64)
        self._count += rows.shape[1]

    def moments(self) -> Moments | None:
        if self._waiting:
            self._flush()
        if not self._count:
            return None
        offset = self._total / self._count
        bands = []
        for number, product in enumerate(self._products):
            part = offset[:, :, number * self._band : (number + 1) * self._band]
            bands.append((product / self._count - part.transpose(0, 2, 1) * part).astype(np.float32))
        is_sound = all(np.isfinite(band).all() for band in bands)
        return Moments(self._count, (self._origin + offset)[:, 0], tuple(bands)) if is_sound else None


def measure_moments(runnable: Runnable, samples: Samples, layers: Sequence[Layer]) -> dict[Layer, Moments]:
    band = _WIDEST_BAND
    while band > _NARROWEST_BAND and _bytes(layers, band) > _BUDGET_BYTES:
        band //= 2
    sums = {layer: _Sums(band) for layer in layers}
    readers, watched = defaultdict(list), defaultdict(list)
    for layer in sums:
        readers[layer.source].append(layer)
    for subgraph, index in readers:
        watched[subgraph].append(index)
    with np.errstate(over="ignore", invalid="ignore"):
        for place, values in watch(runnable, samples, watched, "Calibrating: layer inputs"):
            for layer in readers[place]:
                sums[layer].add(layer.rows(values))
        return {layer: found for layer in list(sums) if (found := sums.pop(layer).moments())}


def _bytes(layers: Sequence[Layer], band: int) -> int:
    return sum(8 * layer.groups * layer.columns * min(layer.columns, band) for layer in layers)
