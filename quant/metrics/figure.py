"""Adds up a metric's tallies, and states the result with its interval."""

import math
from dataclasses import dataclass

import numpy as np

from quantscope.quant.base.reasons import Reason
from quantscope.quant.metrics.metric import Batch, Metric, PooledMetric
from quantscope.schema.dtypes import Array

Z = 1.959964  # Intervals are 95%.
_BLOCKS = 64
_RESAMPLES = 200
_GROUPS, _LEAST_SHARE = 16, 0.01  # A group may have no case, and so no loss.
_LEAST = -1e9  # JSON has no infinity.


@dataclass(frozen=True, eq=False)
class Figure:
    metric: Metric
    value: float | None  # None without a single case
    interval: tuple[float, float]
    loss: float
    cases: int
    samples: int
    totals: Array
    parts: Array | None = None  # the totals of a few groups of samples

    @property
    def typical_loss(self) -> float:
        """The geometric mean over groups of samples, which one wild sample hardly moves."""
        if self.parts is None or not 0 < self.loss < math.inf:
            return self.loss
        losses = np.array([self.metric.loss(part) for part in self.parts])
        return float(np.exp(np.log(np.fmax(losses, _LEAST_SHARE * self.loss)).mean()))

    @property
    def findings(self) -> tuple[Reason, ...]:
        return tuple(self.metric.findings(self.totals))

    @property
    def short_text(self) -> str:
        """Such as `F1 0.971`."""
        return self.text if self.value is None else f"{self.metric.label} {figure_text(self.value)}"

    @property
    def text(self) -> str:
        """Such as `F1 0.97 (0.93 to 0.99)`."""
        if self.value is None:
            return f"no {self.metric.case} to judge by"
        return "{} {} ({} to {})".format(self.metric.label, *map(figure_text, (self.value, *self.interval)))


def figure_text(value: float) -> str:
    return f"{value:,.0f}" if value <= -100 else f"{value if value >= 1 else min(value, 0.999):.3f}"


def wilson(share: float, count: float) -> tuple[float, float]:
    weight = Z**2 / count
    centre = share + weight / 2
    half = math.sqrt(weight * share * (1 - share) + weight**2 / 4)
    return max(0.0, (centre - half) / (1 + weight)), min(1.0, (centre + half) / (1 + weight))


class Accumulator:
    """Keeps sums for blocks of consecutive samples, which bounds memory and keeps frames together."""

    def __init__(self, metric: Metric) -> None:
        self.metric = metric
        self._blocks: Array | None = None
        self._count, self._width = 0, 1
        self._held: list[Array] = []

    def add(self, before: Batch, after: Batch) -> Array:
        """Takes all of an entry's outputs, and returns how much each sample changed."""
        metric = self.metric
        with np.errstate(all="ignore"):
            rows = metric.tally([before[n] for n in metric.places], [after[n] for n in metric.places])
            rows = np.nan_to_num(rows.astype(np.float64), posinf=1e100, neginf=-1e100)
            if not isinstance(metric, PooledMetric):
                self._sum(rows)
            elif sum(map(len, self._held)) < metric.most_samples:
                self._held.append(rows)
            return metric.changes(rows)

    def _sum(self, rows: Array) -> None:
        blocks = np.zeros((_BLOCKS, rows.shape[1])) if self._blocks is None else self._blocks
        while self._count + len(rows) > _BLOCKS * self._width:
            merged = blocks[0::2] + blocks[1::2]
            blocks, self._width = np.concatenate([merged, np.zeros_like(merged)]), 2 * self._width
        owners, starts = np.unique((self._count + np.arange(len(rows))) // self._width, return_index=True)
        blocks[owners] += np.add.reduceat(rows, starts)
        self._blocks, self._count = blocks, self._count + len(rows)

    def figure(self) -> Figure | None:
        """None if no sample reached its entry."""
        metric = self.metric
        if isinstance(metric, PooledMetric) and self._held:
            self._sum(metric.pooled(np.concatenate(self._held)))
            self._held = []
        if self._blocks is None:
            return None
        blocks = self._blocks[: math.ceil(self._count / self._width)]
        totals = blocks.sum(axis=0)
        value, cases = float(metric.value(totals)), round(metric.cases(totals))
        if math.isnan(value):
            return Figure(metric, None, (0, 1), metric.loss(totals), 0, self._count, totals)
        value = max(value, _LEAST)
        interval = _interval(metric, blocks, value, max(1, cases))
        parts = np.array([part.sum(axis=0) for part in np.array_split(blocks, min(_GROUPS, len(blocks)))])
        return Figure(metric, value, interval, metric.loss(totals), cases, self._count, totals, parts)


def _interval(metric: Metric, blocks: Array, value: float, cases: int) -> tuple[float, float]:
    """A bootstrap, widened to what so few cases allow: resampling eight successes gives only successes."""
    counts = np.random.default_rng(0).multinomial(len(blocks), [1 / len(blocks)] * len(blocks), _RESAMPLES)
    resampled = metric.value(counts @ blocks)
    low, high = np.quantile(np.append(resampled[~np.isnan(resampled)].clip(_LEAST), value), [0.025, 0.975])
    if own := metric.least_interval(blocks.sum(axis=0)):
        least, most = own
    elif metric.is_counted:
        least, most = wilson(value, cases)
    else:
        factor = math.exp(Z * math.sqrt(2 * metric.variances / cases))
        least, most = 1 - (1 - value) * factor, 1 - (1 - value) / factor
    return max(min(float(low), least, value), 0 if metric.poor <= value else _LEAST), max(
        float(high), most, value
    )
