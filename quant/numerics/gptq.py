"""Compensated rounding: each column's rounding error is passed on to the columns not yet rounded.

It is the method of GPTQ (Frantar, Ashkboos, Hoefler and Alistarh, 2022), which makes a layer's output,
rather than its weights, come out as close as it can.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from quantscope.quant.numerics.blocks import best_scales
from quantscope.quant.numerics.formats import Format
from quantscope.schema.dtypes import Array

_DAMPING, _SHRINKAGE, _FLOOR = 0.01, 0.5, 0.1
_COLUMNS_A_STEP = 64


@dataclass(frozen=True, eq=False)
class Moments:
    """Of a layer's inputs, for each group of channels."""

    count: int
    mean: Array  # (groups, columns)
    bands: Iterable[Array]  # covariances within consecutive bands of columns, each (groups, width, width)
    factors: Array | None = None  # by which the inputs were multiplied after the bands were measured

    def spans(self) -> Iterator[tuple[slice, Array]]:
        start, factors = 0, self.factors
        for band in self.bands:
            span = slice(start, start := start + band.shape[1])
            yield span, band if factors is None else band * factors[:, span, None] * factors[:, None, span]

    def scaled(self, factors: Array) -> Moments:
        """Of the same inputs multiplied by `factors`, which is shaped as the mean."""
        whole = factors if self.factors is None else self.factors * factors
        return Moments(self.count, self.mean * factors, self.bands, whole)

    def mean_squares(self) -> Array:
        variances = [np.diagonal(band, axis1=1, axis2=2) for _, band in self.spans()]
        return np.asarray(np.concatenate(variances, axis=1).clip(0) + self.mean**2)

    def output_variance(self, weights: Array) -> Array:
        """Of each row's product with the inputs."""
        parts = [
            ((weights[:, :, span] @ band) * weights[:, :, span]).sum(axis=2) for span, band in self.spans()
        ]
        variance: Array = np.sum(parts, axis=0)
        return variance


def pooled(several: Sequence[tuple[Moments, bool]]) -> Moments:
    """What a weight is rounded for, from the inputs of the layers that share it.

    With each comes whether the error along its mean counts, as it does unless a bias takes that up.
    """
    count = sum(moments.count for moments, _ in several)
    means = np.stack([m.mean * np.sqrt(m.count / count) * counts for m, counts in several], axis=2)
    bands = []
    shares = [np.float32(moments.count / count) for moments, _ in several]
    for alike in zip(*(moments.spans() for moments, _ in several), strict=True):
        covariance = sum(band * share for (_, band), share in zip(alike, shares, strict=True))
        mean = means[:, alike[0][0]].astype(np.float32)
        bands.append(_shrunk(np.asarray(covariance), count) + mean @ mean.transpose(0, 2, 1))
    return Moments(count, several[0][0].mean, tuple(bands))


def _shrunk(covariance: Array, count: int) -> Array:
    """With few rows for the width, much of the correlation is chance, and so is a very quiet column."""
    width = covariance.shape[1]
    diagonal, doubt = np.arange(width), width / count
    variance = np.maximum(covariance[:, diagonal, diagonal], 0)
    shrunk = covariance / np.float32(1 + _SHRINKAGE * doubt)
    shrunk[:, diagonal, diagonal] = variance + _FLOOR * doubt * np.median(variance, axis=1, keepdims=True)
    return shrunk


def round_gptq(
    weights: Array,
    steps: Array,
    lowest: Array,
    highest: Array,
    moments: Moments,
    block: int = 0,
    rescale: Format | None = None,
) -> tuple[Array, Array]:
    """Whole numbers of steps, between `lowest` and `highest`, and those steps.

    All are shaped (groups, rows, columns). The columns of a `block` are rounded one after another. With
    `rescale`, its step is chosen only then, for the values as the errors so far have left them.
    """
    codes, chosen = np.empty(weights.shape, np.float32), np.empty(weights.shape, np.float32)
    groups = np.arange(len(weights))[:, None]
    for span, covariance in moments.spans():
        length = block if block and not (span.start % block or span.stop % block) else 0
        order = _loudest_first(np.diagonal(covariance, axis1=1, axis2=2), length or 1)
        factors = _factors(covariance[groups[:, :, None], order[:, :, None], order[:, None]])
        # Indexed so, columns come before rows, and each is contiguous.
        place = np.s_[groups, :, span.start + order]
        ordered = [
            a[place].astype(np.float32, order="C", copy=False) for a in (weights, steps, lowest, highest)
        ]
        codes[place] = _round_band(
            *ordered, factors=factors, block=length, rescale=rescale if length else None
        )
        chosen[place] = ordered[1]
    return codes, chosen


def _loudest_first(variance: Array, block: int) -> Array:
    """For each group, the order of its columns. Those of a block stay together."""
    blocks = variance.reshape(len(variance), -1, block)
    columns = np.argsort(-blocks, axis=2, kind="stable") + block * np.arange(blocks.shape[1])[:, None]
    order = np.argsort(-blocks.max(axis=2), axis=1, kind="stable")
    return np.take_along_axis(columns, order[:, :, None], 1).reshape(variance.shape)


def _factors(covariance: Array) -> tuple[Array, Array]:
    """With the covariance as `U D Uᵀ`, these are U and D. They give GPTQ's codes without an inverse.

    Row i of U says how much of column i's error each later column should take up, and D how much the rest
    of that error costs.
    """
    width = covariance.shape[1]
    diagonal = np.arange(width)
    variance = np.maximum(covariance[:, diagonal, diagonal], 0).astype(np.float64)
    typical = variance.mean(axis=1, keepdims=True)
    typical[typical == 0] = 1
    matrix = covariance.astype(np.float64)
    matrix[:, diagonal, diagonal] = variance + _DAMPING * typical
    upper = np.linalg.cholesky(matrix[:, ::-1, ::-1] / typical[:, :, None])[:, ::-1, ::-1]
    roots = upper[:, diagonal, diagonal]
    return (upper / roots[:, None]).astype(np.float32), np.square(roots).astype(np.float32)


def _round_band(
    weights: Array,
    steps: Array,
    lowest: Array,
    highest: Array,
    *,
    factors: tuple[Array, Array],
    block: int,
    rescale: Format | None,
) -> Array:
    """All are shaped (groups, columns, rows). With `rescale`, it overwrites `steps`."""
    spread, importance = factors
    codes, errors = np.empty_like(weights), weights.copy()
    for start in range(0, weights.shape[1], block or _COLUMNS_A_STEP):
        part = slice(start, start + (block or _COLUMNS_A_STEP))
        left = weights[:, part] + spread[:, :start, part].transpose(0, 2, 1) @ errors[:, :start]
        if rescale:  # Only dense layers have blocks, so there is one group.
            steps[0, part] = best_scales(left[0], rescale, importance[0, part])
        for column in range(start, start + left.shape[1]):
            owed = spread[:, None, start:column, column] @ errors[:, start:column]
            wanted = left[:, column - start] + owed[:, 0]
            code = np.minimum(
                np.maximum(np.rint(wanted / steps[:, column]), lowest[:, column]), highest[:, column]
            )
            codes[:, column] = code
            errors[:, column] -= code * steps[:, column]
    return codes
