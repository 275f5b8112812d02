"""Counts of values in equal bins."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from quantscope.schema.dtypes import Array

BINS = 2048


@dataclass(frozen=True, eq=False)
class Histogram:
    """Finite values from `low` to `high`; any beyond are in the end bins. Order of counting never matters."""

    low: float
    high: float
    counts: Array
    zeros: int = 0  # also among `counts`; every encoding holds zero exactly
    nan: int = 0
    infinite: int = 0

    @classmethod
    def empty(cls, low: float, high: float, bins: int = BINS) -> "Histogram":
        return cls(float(low), float(high), _no_counts(bins))

    @classmethod
    def of(cls, values: Array, bins: int = BINS) -> "Histogram":
        finite = values[np.isfinite(values)]
        low, high = (finite.min(), finite.max()) if finite.size else (0, 0)
        return cls.empty(low, high, bins).including(values)

    @property
    def total(self) -> int:
        return int(self.counts.sum())

    @property
    def width(self) -> float:
        return (self.high - self.low) / len(self.counts)

    @property
    def edges(self) -> Array:
        return np.linspace(self.low, self.high, len(self.counts) + 1)

    @property
    def centres(self) -> Array:
        return self.edges[:-1] + self.width / 2

    @property
    def nonzero_counts(self) -> Array:
        counts = self.counts.copy()
        counts[self._bins(np.zeros(1, np.float32))] -= self.zeros
        return counts

    def including(self, values: Array) -> "Histogram":
        """This histogram with `values` counted too."""
        values = values.ravel()
        nan = infinite = 0
        if not (finite := np.isfinite(values)).all():
            nan, infinite = int(np.isnan(values).sum()), int(np.isinf(values).sum())
            values = values[finite]
        counts = np.bincount(self._bins(values), minlength=len(self.counts))
        counts += self.counts
        zeros = self.zeros + int(np.count_nonzero(values == 0))
        return Histogram(self.low, self.high, counts, zeros, self.nan + nan, self.infinite + infinite)

    def coarser(self, bins: int) -> "Histogram":
        """`bins` must divide the present number."""
        return replace(self, counts=self.counts.reshape(bins, -1).sum(axis=1))

    def _bins(self, values: Array) -> Array:
        if self.high <= self.low:
            return np.zeros(len(values), np.intp)
        places = np.subtract(values, self.low, dtype=np.float64)
        places /= self.width
        bins: Array = places.clip(0, len(self.counts) - 1, out=places).astype(np.intp)
        return bins


@cache
def _no_counts(bins: int) -> Array:
    """Shared, since calibration sends the child an empty histogram for every activation."""
    counts = np.zeros(bins, np.int64)
    counts.flags.writeable = False
    return counts
