"""A vector that is compared with others by distance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from quantscope.quant.base.reasons import Reason
from quantscope.quant.metrics.metric import Batch, Metric, PooledMetric, bound, noise_share, percent, ratio
from quantscope.quant.metrics.observed import Observed
from quantscope.quant.metrics.softening import squares
from quantscope.quant.metrics.values import guard
from quantscope.schema.dtypes import Array

_KEPT, _COUNT, _SIGNAL, _NOISE = range(4)
_NEIGHBOURS = 10
_NARROWEST, _NARROWEST_GUESSED, _WIDEST = 4, 32, 8192
_TIE = 1e-6


@dataclass(frozen=True, kw_only=True, eq=False)
class Embedding(PooledMetric):
    kind = "embedding"
    figure = "neighbours"
    label = "neighbours kept"
    good, poor, needs_repair = 0.95, 0.7, 0.02
    most_samples = 2000

    width: int

    @classmethod
    def recognise(cls, outputs: Sequence[Observed], is_asked: bool) -> Iterator[Metric]:
        for output in outputs:
            is_vector = len(output.dims) == 1 and _NARROWEST <= output.size <= _WIDEST and not output.is_ids
            why = "it was asked for" if is_asked else _certain(output) if is_vector else ""
            is_guess = not why and is_vector and output.size >= _NARROWEST_GUESSED and output.has_like_columns
            if output.size > 1 and (why or is_guess):
                width = output.size if output.size <= _WIDEST else output.width
                yield cls(**bound(why or "it is a wide vector of like values", output), width=width)
                if is_guess:
                    yield guard(output)

    def vectors(self, values: Array) -> Array:
        """Of unit length. A sequence's vectors are averaged, as its users do."""
        flat = values.reshape(len(values), -1).astype(np.float64)
        means = (
            np.pad(flat, [(0, 0), (0, -flat.shape[1] % self.width)])
            .reshape(len(flat), -1, self.width)
            .mean(1)
        )
        return np.asarray(means / np.linalg.norm(means, axis=1, keepdims=True).clip(1e-30))

    def tally(self, before: Batch, after: Batch) -> Array:
        return np.hstack([self.vectors(before[0]), self.vectors(after[0])])

    def pooled(self, rows: Array) -> Array:
        before, after = np.hsplit(rows, 2)
        ours, theirs = similarities(before), similarities(after)
        count = neighbour_count(len(rows))
        kept = np.zeros(len(rows))
        if count:
            # Among equally near ones, such as copies of a sample, any will do.
            farthest = np.partition(ours, -count, axis=1)[:, -count, None]
            found = np.argpartition(theirs, -count, axis=1)[:, -count:]
            kept = (np.take_along_axis(ours, found, axis=1) >= farthest - _TIE).mean(axis=1)
        signal = squares(before - before.mean(axis=0))
        return np.column_stack([kept, np.full(len(rows), count > 0), signal, squares(after - before)])

    def value(self, totals: Array) -> Array:
        return ratio(totals[..., _KEPT], totals[..., _COUNT])

    def loss(self, totals: Array) -> float:
        return noise_share(totals[_NOISE], totals[_SIGNAL] or 1)

    def cases(self, totals: Array) -> float:
        return float(totals[_COUNT])

    def changes(self, rows: Array) -> Array:
        return squares(np.subtract(*np.hsplit(rows, 2)))

    def phrase(self, value: float) -> str:
        return f"keeps {percent(value)} of the nearest neighbours"

    def details(self, totals: Array) -> str:
        return f"mean cosine {1 - totals[_NOISE] / 2 / totals[_COUNT]:.4f}" if totals[_COUNT] else ""

    def findings(self, totals: Array) -> Iterator[Reason]:
        if self.loss(totals) > 0.1:
            yield Reason("vectors-moved", "Its vectors no longer match those that the original has stored.")

    def symptom(self, totals: Array, samples: int) -> Reason | None:
        is_flat = samples >= 8 and totals[_SIGNAL] < 1e-8 * samples
        return Reason("flat", "its output is the same for all") if is_flat else None


def similarities(vectors: Array) -> Array:
    """Of each unit vector with every other. None is its own neighbour."""
    found = vectors @ vectors.T
    np.fill_diagonal(found, -np.inf)
    return np.asarray(found)


def neighbour_count(samples: int) -> int:
    """Few enough that chance would keep only a tenth of them."""
    return 0 if samples < 3 else min(_NEIGHBOURS, max(1, samples // 10))


def _certain(output: Observed) -> str:
    if output.facts.last == "L2_NORMALIZATION":
        return "it comes from L2_NORMALIZATION"
    lengths = np.linalg.norm(output.values.reshape(-1, output.size), axis=1)
    if output.size > _NARROWEST and np.allclose(lengths, 1, atol=0.02) and not output.is_probability:
        return "its vectors have length 1"
    return "it is called an embedding" if output.is_called("embed") else ""
