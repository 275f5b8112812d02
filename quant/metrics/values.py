"""Regression, coordinates and keypoints; and the strict reading of any output whose task is unknown."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from quantscope.quant.base.reasons import Reason
from quantscope.quant.metrics.figure import figure_text
from quantscope.quant.metrics.metric import Batch, Metric, bound
from quantscope.quant.metrics.observed import Observed
from quantscope.schema.dtypes import Array

_SMALL = 256  # Up to here, each element is a column of its own.
_MOST_COLUMNS = 4096
_CONSTANT = 1e-13  # a variance, as a share of the mean square, that rounding alone can give
_COUNT, _SUM, _SQUARES, _NOISE = range(4)


@dataclass(frozen=True, eq=False)
class Columns:
    """Sorts an output's elements into groups that are centred and judged apart."""

    count: int
    axis: int | None = -1  # None for elements in the order in which they are stored
    groups: Array | None = None  # for each element, where joined tensors split the columns further

    @staticmethod
    def of(output: Observed, axis: int | None) -> Columns:
        """`axis` is that of the channels; None keeps them together."""
        shape, parts = output.values.shape[1:], output.facts.parts
        count = 1 if axis is None else shape[axis]
        if parts is None or parts.shape != shape:
            return Columns(count, axis)
        channels = 0 if axis is None else np.indices(shape, sparse=True)[axis]
        labels, groups = np.unique(parts.astype(np.int64) * count + channels, return_inverse=True)
        if len(labels) == count or len(labels) > _MOST_COLUMNS:
            return Columns(count, axis)
        return Columns(len(labels), None, groups.ravel())

    def table(self, values: Array) -> Array:
        """Samples × rows × columns, where no groups split them."""
        if self.axis is not None and values.ndim > 1:
            values = np.moveaxis(values, self.axis, -1)
        count = self.count if self.groups is None and values[:1].size % self.count == 0 else 1
        return values.reshape(len(values), values[:1].size // count, count)

    def sums(self, values: Array) -> Array:
        """Samples × columns."""
        if self.groups is not None and values[:1].size == len(self.groups):
            return np.array([np.bincount(self.groups, sample.ravel(), self.count) for sample in values])
        sums = np.einsum("ijk->ik", self.table(values).astype(np.float64, copy=False))
        return np.asarray(np.pad(sums, [(0, 0), (0, self.count - sums.shape[1])]))

    def extremes(self, values: Array) -> tuple[Array, Array]:
        """Each column's least and greatest value."""
        if self.groups is None:
            table = self.table(values)
            return table.min(axis=(0, 1)), table.max(axis=(0, 1))
        flat, (low, high) = values.reshape(len(values), -1), np.full((self.count, 2), [np.inf, -np.inf]).T
        np.minimum.at(low, self.groups, flat.min(axis=0))
        np.maximum.at(high, self.groups, flat.max(axis=0))
        return low, high

    def picked(self, values: Array, chosen: Array) -> Array:
        """Each sample's values in the chosen columns. Of a shape that has no such columns, none."""
        if self.groups is not None and values[:1].size == len(self.groups):
            return np.asarray(values.reshape(len(values), -1)[:, chosen[self.groups]])
        table = self.table(values)
        return np.asarray(table[..., chosen] if table.shape[2] == len(chosen) else table[..., :0])


@dataclass(frozen=True, kw_only=True, eq=False)
class Values(Metric):
    kind = "values"
    figure = "r2"
    label = "R²"
    good, poor, needs_repair = 0.98, 0.8, 0.01
    is_counted, variances = False, 2

    columns: Columns
    is_pooled: bool = False  # the columns are alike, so they count together
    usual: Array | float = 1.0  # each column's variance in the first few samples

    @classmethod
    def recognise(cls, outputs: Sequence[Observed], is_asked: bool) -> Iterator[Metric]:
        for output in outputs:
            why = (
                "it was asked for" if is_asked else "nothing shows another task, so each column must be kept"
            )
            columns = _columns(output)
            yield cls(**bound(why, output), columns=columns, usual=usual_variances(columns, output))

    def tally(self, before: Batch, after: Batch) -> Array:
        moments = _moments(self.columns, before[0], after[0])
        return np.column_stack(
            [np.full(len(moments), before[0][:1].size > 0), moments.reshape(len(moments), -1)]
        )

    def moments(self, totals: Array) -> Array:
        return totals[..., 1:].reshape(*totals.shape[:-1], 4, self.columns.count)

    def shares(self, totals: Array) -> Array:
        """Each column's noise over its variance. A constant column is held to its own size instead."""
        moments = self.moments(totals)
        squares, noise = moments[..., _SQUARES, :], moments[..., _NOISE, :]
        variance = _variances(moments)
        if self.is_pooled:
            squares, noise, variance = (x.sum(axis=-1, keepdims=True) for x in (squares, noise, variance))
        scale = np.where(variance > 0, variance, squares)
        scale = np.where(scale > 0, scale, scale.mean(axis=-1, keepdims=True))
        with np.errstate(all="ignore"):
            return np.where(scale > 0, noise / scale, noise > 0)

    def value(self, totals: Array) -> Array:
        return np.where(
            self.moments(totals)[..., _COUNT, :].any(axis=-1), 1 - self.shares(totals).max(axis=-1), np.nan
        )

    def loss(self, totals: Array) -> float:
        """Between the mean, which adds up over layers, and the worst, which the figure takes."""
        return float(np.sqrt(np.mean(self.shares(totals).clip(0, 1e100) ** 2)))

    def cases(self, totals: Array) -> float:
        return float(totals[0])

    def changes(self, rows: Array) -> Array:
        moments = self.moments(rows)
        return np.asarray((moments[:, _NOISE] / moments[:, _COUNT].clip(1) / self.usual).max(axis=1))

    def phrase(self, value: float) -> str:
        where = " in its worst column" if self.columns.count > 1 and not self.is_pooled else ""
        return f"has an R² of {figure_text(value)}{where}"

    def details(self, totals: Array) -> str:
        shares = self.shares(totals)
        return f"column {shares.argmax()} is the worst of {len(shares):,}" if len(shares) > 1 else ""

    def symptom(self, totals: Array, samples: int) -> Reason | None:
        moments = self.moments(totals)
        if samples >= 8 and moments[_COUNT].any() and not _variances(moments).any():
            return Reason("flat", "its output is the same for all")
        return None


def guard(output: Observed) -> Values:
    """For a task that is only a guess: if the guess is wrong, the values themselves still count."""
    columns = _columns(output)
    return Values(
        **bound("its task is only a guess", output),
        columns=columns,
        usual=usual_variances(columns, output),
        is_pooled=True,
        is_guard=True,
    )


def usual_variances(columns: Columns, output: Observed) -> Array:
    moments = _moments(columns, output.values, output.values).sum(axis=0)
    variances = _variances(moments) / moments[_COUNT].clip(1)
    return np.where(variances > 0, variances, variances.max(initial=0) or 1)


def _moments(columns: Columns, before: Array, after: Array) -> Array:
    """Samples × 4 × columns. Places where the original is not finite are left out."""
    wide, usable = before.astype(np.float64), np.isfinite(before)
    error = after - wide
    if not usable.all():
        wide, error = np.where(usable, wide, 0), np.where(usable, error, 0)
    return np.stack([columns.sums(terms) for terms in (usable, wide, wide * wide, error * error)], axis=1)


def _variances(moments: Array) -> Array:
    """As sums of squares."""
    squares = moments[..., _SQUARES, :]
    variance = squares - moments[..., _SUM, :] ** 2 / moments[..., _COUNT, :].clip(1)
    return np.where(variance > _CONSTANT * squares, variance, 0)


def _columns(output: Observed) -> Columns:
    shape = output.values.shape[1:]
    is_fixed = -1 not in output.facts.port.shape_signature[1:] and not output.facts.is_selected
    if output.size == 0 or (
        len(output.dims) < 2 and not is_fixed and -1 in output.facts.port.shape_signature[-1:]
    ):
        return Columns(1, None)
    if output.size <= _SMALL and is_fixed:
        return Columns(output.size, None)
    axes = [axis - len(shape) for axis, length in enumerate(shape) if 1 < length <= _MOST_COLUMNS]
    if not axes:
        return Columns.of(output, None)
    first, last = (_unlikeness(output.values, axis) for axis in (axes[0], axes[-1]))
    is_first = first > 4 * last or (output.pixels is not None and output.pixels.channels_first)
    return Columns.of(output, axes[0] if is_first else axes[-1])


def _unlikeness(values: Array, axis: int) -> float:
    """How far the range differs along an axis."""
    rows = np.moveaxis(values, axis, 0).reshape(values.shape[axis], -1).astype(np.float64)
    spreads = rows.std(axis=1)
    return float(rows.std() / spreads[spreads > 0].min(initial=np.inf))
