"""The mean and covariance of what each layer multiplies its weights with. Accumulated in the child."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from quantscope.quant.calibrate.activations import watch
from quantscope.quant.calibrate.layer import MatrixLayer
from quantscope.quant.numerics.gptq import Moments
from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.samples.sample import Samples
from quantscope.schema.dtypes import Array

# A layer wider than a band keeps only the covariances within each band of columns; bands narrow until
# the whole model's fit the budget.
_WIDEST_BAND, _NARROWEST_BAND = 1024, 8
_BUDGET_BYTES = 2**28
_ROWS_A_BATCH = 64


class Sums:
    """Moments in the making."""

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


def measure_moments(
    runnable: Runnable,
    samples: Samples,
    layers: Sequence[MatrixLayer],
    activity: str = "Calibrating: layer inputs",
) -> dict[MatrixLayer, Moments]:
    band = _WIDEST_BAND
    while band > _NARROWEST_BAND and _bytes(layers, band) > _BUDGET_BYTES:
        band //= 2
    sums = {layer: Sums(band) for layer in layers}
    readers, watched = defaultdict(list), defaultdict(list)
    for layer in sums:
        readers[layer.source].append(layer)
    for subgraph, index in readers:
        watched[subgraph].append(index)
    with np.errstate(over="ignore", invalid="ignore"):
        for place, values in watch(runnable, samples, watched, activity):
            for layer in readers[place]:
                sums[layer].add(layer.rows(values))
        return {layer: found for layer in list(sums) if (found := sums.pop(layer).moments())}


def _bytes(layers: Sequence[MatrixLayer], band: int) -> int:
    return sum(8 * layer.groups * layer.columns * min(layer.columns, band) for layer in layers)
