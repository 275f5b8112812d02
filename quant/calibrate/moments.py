"""The mean and covariance of what each layer multiplies its weights with. Accumulated in the child."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from quantscope.quant.calibrate.activations import watch
from quantscope.quant.calibrate.layer import MatrixLayer
from quantscope.quant.numerics.gptq import Moments
from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.samples.sample import Samples
from quantscope.schema.dtypes import Array

# A layer wider than a band keeps only the covariances within each band of columns; bands narrow until
# the whole model's are no larger than its file.
_WIDEST_BAND, _NARROWEST_BAND = 2048, 16
_LEAST_BUDGET = 2**27
_LOUDEST_ROW, _FEWEST_TO_TAME = 3, 8
_ROWS_A_BATCH = 256
_FEWEST_ROWS, _ROWS_A_COLUMN = 8192, 32  # More hardly change a covariance.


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
                self._products.append(product)
        self._total += np.ones((1, rows.shape[1]), np.float32) @ rows
        self._count += rows.shape[1]

    def moments(self) -> Moments | None:
        if self._waiting:
            self._flush()
        if not self._count:
            return None
        offset = self._total / self._count
        bands = []
        for number, product in enumerate(self._products):
            part = offset[:, :, number * self._band : (number + 1) * self._band].astype(np.float32)
            bands.append(product / self._count - part.transpose(0, 2, 1) * part)
        is_sound = all(np.isfinite(band).all() for band in bands)
        return Moments(self._count, (self._origin + offset)[:, 0], tuple(bands)) if is_sound else None


@dataclass(frozen=True)
class _Stored:
    """Arrays that are read from a file whenever they are wanted."""

    path: Path
    count: int

    @staticmethod
    def of(arrays: Iterable[Array], folder: Path) -> _Stored:
        path, listed = folder / os.urandom(8).hex(), list(arrays)
        with path.open("wb") as stream:
            for array in listed:
                np.save(stream, array)
        return _Stored(path, len(listed))

    def __iter__(self) -> Iterator[Array]:
        with self.path.open("rb") as stream:
            yield from (np.load(stream) for _ in range(self.count))


def measure_moments(
    runnable: Runnable,
    samples: Samples,
    layers: Sequence[MatrixLayer],
    activity: str,
    folder: Path | None = None,
    has_covariances: bool = True,
    xnnpack: bool = False,
) -> dict[MatrixLayer, Moments]:
    """If they are large, they wait in `folder`, so that the caller holds one layer's at a time."""
    band, budget = _WIDEST_BAND if has_covariances else _NARROWEST_BAND, max(_LEAST_BUDGET, runnable.size)
    while band > _NARROWEST_BAND and _bytes(set(layers), band) > budget:
        band //= 2
    sums = {layer: Sums(band) for layer in layers}
    readers, watched = defaultdict(list), defaultdict(list)
    for layer in sums:
        readers[layer.source].append(layer)
    for subgraph, index in readers:
        watched[subgraph].append(index)
    with np.errstate(over="ignore", invalid="ignore"):
        for turn, (place, values) in enumerate(watch(runnable, samples, watched, activity, xnnpack=xnnpack)):
            for layer in readers[place]:
                enough = max(_FEWEST_ROWS // (4 if layer.is_depthwise else 1), _ROWS_A_COLUMN * layer.columns)
                rows = layer.rows(values, max(_FEWEST_TO_TAME, enough // len(samples)), turn)
                sums[layer].add(rows if layer.kernel else _tamed(rows))
        measured = ((layer, found) for layer in list(sums) if (found := sums.pop(layer).moments()))
        if folder and _bytes(set(layers), band) > _LEAST_BUDGET:
            return {layer: replace(m, bands=_Stored.of(m.bands, folder)) for layer, m in measured}
        return dict(measured)


def _tamed(rows: Array) -> Array:
    """A transformer's first token can be a thousand times as loud as the rest, and would hide them all."""
    if rows.shape[1] < _FEWEST_TO_TAME:
        return rows
    lengths = np.linalg.norm(rows, axis=2, keepdims=True)
    longest = _LOUDEST_ROW * np.median(lengths)
    return rows * (longest / np.maximum(lengths, longest)) if 0 < longest < lengths.max() else rows


def _bytes(layers: set[MatrixLayer], band: int) -> int:
    return sum(4 * layer.groups * layer.columns * min(layer.columns, band) for layer in layers)
