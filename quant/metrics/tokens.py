"""Logits over a vocabulary at each position of a text."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from quantscope.quant.base import text
from quantscope.quant.base.reasons import Reason
from quantscope.quant.metrics import predictions
from quantscope.quant.metrics.figure import Z
from quantscope.quant.metrics.metric import Batch, Condensed, CondensedMetric, Metric, bound, percent, ratio
from quantscope.quant.metrics.observed import Observed
from quantscope.quant.metrics.predictions import DIVERGENCE, SURPRISE, TOP
from quantscope.quant.samples.sample import Sample
from quantscope.quant.samples.text.ports import TextPorts
from quantscope.quant.samples.text.reading import token_ids
from quantscope.schema.dtypes import Array

# After the columns of a prediction: the token that it is about, or -1, and whether it counts.
TOKEN, COUNTS = predictions.COLUMNS, predictions.COLUMNS + 1
_COUNT, _SURPRISE, _RISE, _SQUARED_RISE, _DIVERGENCE, _AGREED = range(6)
_NOTICEABLE_KL = 0.06
_MOST_ECHOED = 0.6
_AS_GOOD_AS_GUESSING = 0.75  # of the surprise that a uniform guess has


@dataclass(frozen=True, kw_only=True, eq=False)
class Tokens(CondensedMetric):
    kind = "tokens"
    figure = "perplexity_ratio"
    label = "perplexity ratio"
    good, poor, needs_repair = 0.97, 0.7, 0.05
    case, fewest, is_counted = "token", 128, False

    width: int
    ports: TextPorts | None = None
    # Otherwise it is judged on the text that the original itself would write, whose rise is the KL.
    predicts_next: bool = False
    is_masked: bool = False  # It scores the token at each position, as BERT does.
    are_logits: bool = True

    @classmethod
    def recognise(cls, outputs: Sequence[Observed], is_asked: bool) -> Iterator[Metric]:
        for output in outputs:
            ports = output.text if output.text and output.text.logits == output.facts.place else None
            if ports or (is_asked and output.values.ndim > 1 and output.width > 1 and not output.is_ids):
                why = "it scores the whole vocabulary at each position" if ports else "it was asked for"
                is_masked = not (ports and ports.is_causal) or _echoes(output)
                yield cls(
                    **bound(why, output),
                    width=output.width,
                    ports=ports,
                    predicts_next=not (output.is_synthetic or is_masked),
                    is_masked=is_masked,
                    are_logits=not output.is_probability,
                    holds_on_synthetic=not is_masked,  # Only the others write their own samples.
                )

    def keep(self, sample: Sample, output: Array) -> Array:
        scores = self._rows(output)
        return predictions.keep(scores, self._targets(sample, len(scores))[1], self.are_logits)

    def condense(self, sample: Sample, before: Array, after: Array) -> Condensed:
        theirs = self._rows(after)
        tokens, targets, counts = self._targets(sample, len(theirs))
        if before.dtype.names:
            found = predictions.against_kept(before, theirs, targets, self.are_logits)
        else:
            found = predictions.side_by_side(self._rows(before), theirs, targets, self.are_logits)
        ours, others = (np.column_stack([side, tokens, counts]) for side in found[:2])
        return Condensed(ours, others, *found[2:])

    def _rows(self, output: Array) -> Array:
        return output.reshape(-1, self.width)

    def _targets(self, sample: Sample, rows: int) -> tuple[Array, Array, Array]:
        """For each row: the token that it is about, the one to be predicted, and whether it counts."""
        (ids, first), none = _ids_of(sample, self.ports), np.full(rows, -1)
        if not self.ports or not (sample.passage or ids.size == rows):
            return none, none, np.ones(rows, bool)
        own, following = (
            _fitted(part.ravel()[first:], rows) for part in (ids, np.c_[ids[:, 1:], -np.ones(len(ids))])
        )
        following[(own < 0) | (following >= self.width)] = -1
        if self.predicts_next and (following >= 0).any():
            return following, following, following >= 0
        return own if self.is_masked else following, none, own >= 0

    def tally(self, before: Batch, after: Batch) -> Array:
        ours, theirs = before[0], after[0]
        rise = theirs[..., SURPRISE] - ours[..., SURPRISE]
        agreed = ours[..., TOP] == theirs[..., TOP]
        columns = np.stack(
            [np.ones_like(rise), ours[..., SURPRISE], rise, rise**2, theirs[..., DIVERGENCE], agreed], -1
        )
        return np.asarray((columns * ours[..., COUNTS, None]).sum(axis=1))

    def value(self, totals: Array) -> Array:
        return np.asarray(np.exp(-ratio(totals[..., _RISE], totals[..., _COUNT])))

    def least_interval(self, totals: Array) -> tuple[float, float]:
        """From the spread over tokens, since a few windows cannot show the spread over windows."""
        mean, count = totals[_RISE] / totals[_COUNT], totals[_COUNT]
        half = Z * math.sqrt(max(0, totals[_SQUARED_RISE] / count - mean**2) / count)
        return math.exp(-mean - half), math.exp(half - mean)

    def loss(self, totals: Array) -> float:
        return self._mean(totals, _DIVERGENCE)

    def changes(self, rows: Array) -> Array:
        return np.asarray(np.nan_to_num(ratio(rows[..., _DIVERGENCE], rows[..., _COUNT])))

    def cases(self, totals: Array) -> float:
        return float(totals[_COUNT])

    def phrase(self, value: float) -> str:
        if value > 0.9995:
            return "does not raise the perplexity"
        if value < 0.5:
            return f"has {text.number(1 / max(value, 1e-30))} times the perplexity"
        return f"raises the perplexity by {100 * (1 / value - 1):.1f}%"

    def extras(self, totals: Array) -> dict[str, Any]:
        surprise = self._mean(totals, _SURPRISE)
        return {
            "original_perplexity": math.exp(surprise),
            "perplexity": math.exp(surprise + self._mean(totals, _RISE)),
            "kl": self.loss(totals),
            "agreement": self._mean(totals, _AGREED),
            "tokens": int(totals[_COUNT]),
        }

    def details(self, totals: Array) -> str:
        before, after, divergence, agreement, count = self.extras(totals).values()
        return (
            f"{'' if self.predicts_next else 'expected '}perplexity {before:,.2f} to {after:,.2f}, "
            f"KL {text.number(divergence)}, top-1 agreement {percent(agreement)}, "
            f"over {text.counted(count, 'token')}"
        )

    def findings(self, totals: Array) -> Iterator[Reason]:
        """On a text that it predicts badly, a model gains by being less sure."""
        if self.loss(totals) > _NOTICEABLE_KL and self.value(totals) >= self.good:
            moved = text.number(self.loss(totals))
            yield Reason("predictions-moved", f"Its perplexity holds, but its predictions move (KL {moved}).")

    def symptom(self, totals: Array, samples: int) -> Reason | None:
        surprise = self._mean(totals, _SURPRISE)
        if self.predicts_next and surprise > _AS_GOOD_AS_GUESSING * math.log(self.width):
            return Reason(
                "chance", f"its perplexity of {text.number(math.exp(surprise))} is close to guessing"
            )
        return None

    def _mean(self, totals: Array, column: int) -> float:
        return float(totals[column] / max(1, totals[_COUNT]))


def _ids_of(sample: Sample, ports: TextPorts | None) -> tuple[Array, int]:
    """Also the position that the first scores are for."""
    return token_ids(sample, ports), sample.passage.prompt if sample.passage else 0


def _fitted(ids: Array, rows: int) -> Array:
    return np.pad(ids[:rows].astype(np.int64), (0, max(0, rows - len(ids))), constant_values=-1)


def _echoes(output: Observed) -> bool:
    """Whether its likeliest token is mostly the one that it was given there."""
    if output.sample is None or not output.values.size:
        return False
    ids, first = _ids_of(output.sample, output.text)
    best = output.values[0].reshape(-1, output.width).argmax(axis=1)
    own = _fitted(ids.ravel()[first:], len(best))
    is_new = (own >= 0) & (own != np.roll(own, -1))  # Any model expects more padding after padding.
    return bool(is_new.sum() > 1 and np.mean((best == own)[is_new]) > _MOST_ECHOED)
