"""Compensated rounding: each column's rounding error is passed on to the columns not yet rounded.

It is the method of GPTQ (Frantar, Ashkboos, Hoefler and Alistarh, 2022), which makes a layer's output,
rather than its weights, come out as close as it can.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from quantscope.schema.dtypes import Array

_DAMPING = 0.01
_COLUMNS_A_STEP = 64


@dataclass(frozen=True, eq=False)
class Moments:
    """Of a layer's inputs, for each group of channels."""

    count: int
    mean: Array  # (groups, columns)
    bands: tuple[Array, ...]  # covariances within consecutive bands of columns, each (groups, width, width)

    def spans(self) -> Iterator[tuple[slice, Array]]:
        start = 0
        for band in self.bands:
            yield slice(start, start := start + band.shape[1]), band

    def scaled(self, factors: Array) -> Moments:
        """Of the same inputs multiplied by `factors`, which is shaped as the mean."""
        bands = (band * factors[:, span, None] * factors[:, None, span] for span, band in self.spans())
        return Moments(self.count, self.mean * factors, tuple(bands))

    def output_variance(self, weights: Array) -> Array:
        """Of each row's product with the inputs."""
        parts = [
            ((weights[:, :, span] @ band) * weights[:, :, span]).sum(axis=2) for span, band in self.spans()
        ]
        variance: Array = np.sum(parts, axis=0)
        return variance

    def about_zero(self) -> Moments:
        """For a layer without a bias to take up the mean error."""
        mean = self.mean
        bands = (band + mean[:, span, None] * mean[:, None, span] for span, band in self.spans())
        return Moments(self.count, np.zeros_like(mean), tuple(bands))

    def hedged(self) -> Moments:
        """For a mean that is only a guess: rounding leaves little error along it, so little depends on it."""
        return replace(self.about_zero(), mean=self.mean)


def pooled(several: Sequence[Moments]) -> Moments:
    """For a weight that several layers share. Each corrects its own mean error, so the means stay apart."""
    count = sum(moments.count for moments in several)
    shares = [moments.count / count for moments in several]
    bands = zip(*(moments.bands for moments in several), strict=True)
    return Moments(count, several[0].mean, tuple(np.tensordot(shares, alike, 1) for alike in bands))


def round_gptq(weights: Array, steps: Array, lowest: Array, highest: Array, moments: Moments) -> Array:
    """Whole numbers of `steps`, between `lowest` and `highest`. All are shaped (groups, rows, columns)."""
    result = np.empty(weights.shape, np.float32)
    for span, covariance in moments.spans():
        variance = np.diagonal(covariance, axis1=1, axis2=2)
        order = np.argsort(-variance, axis=1, kind="stable")[:, None, :]  # the columns that matter most first
        ordered = [np.take_along_axis(a[:, :, span], order, 2) for a in (weights, steps, lowest, highest)]
        covariance = np.take_along_axis(np.take_along_axis(covariance, order, 2), order.transpose(0, 2, 1), 1)
        rounded = _round_band(*ordered, spread=_spread(covariance, moments.count))
        np.put_along_axis(result[:, :, span], order, rounded, 2)
    return result


def _spread(covariance: Array, count: int) -> Array:
    """Row i says how much of column i's error each later column should take up.

    With the covariance as `U D Uᵀ`, this is U. It gives GPTQ's codes without inverting the matrix.
    """
    width = covariance.shape[1]
    diagonal = np.arange(width)
    variance = np.maximum(covariance[:, diagonal, diagonal], 0).astype(np.float64)
    typical = variance.mean(axis=1, keepdims=True)
    typical[typical == 0] = 1
    # With few rows for the width, most of the measured correlation is chance.
    matrix = covariance.astype(np.float64) * (count / (count + width))
    matrix[:, diagonal, diagonal] = variance + _DAMPING * typical
    upper = np.linalg.cholesky(matrix[:, ::-1, ::-1] / typical[:, :, None])[:, ::-1, ::-1]
    spread: Array = (upper / upper[:, None, diagonal, diagonal]).astype(np.float32)
    return spread


def _round_band(weights: Array, steps: Array, lowest: Array, highest: Array, *, spread: Array) -> Array:
    # Columns first, so that each is contiguous.
    left, steps, lowest, highest = (
        a.transpose(0, 2, 1).astype(np.float32, order="C") for a in (weights, steps, lowest, highest)
    )
    codes, errors = np.empty_like(left), left.copy()
    width = left.shape[1]
    for start in range(0, width, _COLUMNS_A_STEP):
        stop = min(width, start + _COLUMNS_A_STEP)
        for column in range(start, stop):
            owed = spread[:, None, start:column, column] @ errors[:, start:column]
            wanted = left[:, column] + owed[:, 0]
            code = np.minimum(
                np.maximum(np.rint(wanted / steps[:, column]), lowest[:, column]), highest[:, column]
            )
            codes[:, column] = code
            errors[:, column] -= code * steps[:, column]
        left[:, stop:] += spread[:, start:stop, stop:].transpose(0, 2, 1) @ errors[:, start:stop]
    return codes.transpose(0, 2, 1)
