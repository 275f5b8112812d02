"""From two models' scores over a vocabulary to a few numbers for each position.

A window's logits can be 50 MB, so they are read once, in tiles that stay in the processor's cache.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from quantscope.schema.dtypes import Array

# SURPRISE is at the target, in nats; without one, it is the mean over what the original would write.
# DIVERGENCE is the KL from the original's prediction.
TOP, TOP_PROBABILITY, SURPRISE, DIVERGENCE = range(4)
COLUMNS = 4
_TILE = 2**16
_FLOOR = -80.0  # Anything less likely counts as this, which keeps infinities and slow subnormals out.
_KEPT = 256  # of each position's likeliest tokens


class Predictions(NamedTuple):
    before: Array  # positions × COLUMNS
    after: Array
    scores_before: Array  # all of them, or an even spread
    scores_after: Array


class _Softmax(NamedTuple):
    shifted: Array  # logits less their greatest
    weights: Array
    total: Array
    summary: Array

    @staticmethod
    def of(scores: Array, targets: Array, are_logits: bool) -> "_Softmax":
        scores, rows = scores.astype(np.float32, copy=False), np.arange(len(scores))
        logits = scores if are_logits else np.log(np.maximum(scores, np.float32(1e-35)))
        top = logits.argmax(axis=1)
        shifted = logits - logits[rows, top, None]
        np.fmax(shifted, _FLOOR, out=shifted)
        weights = np.exp(shifted)
        total = weights.sum(axis=1).astype(np.float64)
        surprise = np.log(total) - shifted[rows, targets]
        return _Softmax(shifted, weights, total, np.column_stack([top, 1 / total, surprise, 0 * total]))

    def mean(self, values: Array) -> Array:
        return np.asarray(np.vecdot(self.weights, values) / self.total)

    def with_entropy(self, targets: Array) -> "_Softmax":
        if (unknown := targets < 0).any():
            self.summary[unknown, SURPRISE] = (np.log(self.total) - self.mean(self.shifted))[unknown]
        return self


def _tiles(scores: Array) -> Iterator[slice]:
    step = max(1, _TILE // scores.shape[1])
    return (slice(start, start + step) for start in range(0, len(scores), step))


def _finished(before: Array, after: Array, targets: Array, *scores: Array) -> Predictions:
    after[:, DIVERGENCE] = after[:, DIVERGENCE].clip(0)
    after[:, SURPRISE] = np.where(targets < 0, before[:, SURPRISE] + after[:, DIVERGENCE], after[:, SURPRISE])
    return Predictions(before, after, *scores)


def side_by_side(ours: Array, theirs: Array, targets: Array, are_logits: bool) -> Predictions:
    """Both are positions × vocabulary. `targets` has the token that followed each position, or -1."""
    before, after = np.zeros((2, len(ours), COLUMNS))
    with np.errstate(all="ignore"):
        for tile in _tiles(ours):
            old = _Softmax.of(ours[tile], targets[tile], are_logits).with_entropy(targets[tile])
            new = _Softmax.of(theirs[tile], targets[tile], are_logits)
            before[tile], after[tile] = old.summary, new.summary
            after[tile, DIVERGENCE] = old.mean(old.shifted - new.shifted) + np.log(new.total / old.total)
    return _finished(before, after, targets, ours, theirs)


def keep(scores: Array, targets: Array, are_logits: bool) -> Array:
    """As much of the original's scores as `against_kept` needs: about 3 kB for each position."""
    count, spread = min(_KEPT, scores.shape[1]), _spread(scores)
    fields = [("summary", "f8", (COLUMNS,)), ("ids", "i4", (count,)), ("logs", "f4", (count,))]
    kept = np.zeros(len(scores), [*fields, ("spread", "f4", spread.shape[1:])])
    kept["spread"] = spread
    with np.errstate(all="ignore"):
        for tile in _tiles(scores):
            found = _Softmax.of(scores[tile], targets[tile], are_logits).with_entropy(targets[tile])
            ids = np.argpartition(found.shifted, -count, axis=1)[:, -count:]
            kept["summary"][tile], kept["ids"][tile], kept["logs"][tile] = (
                found.summary,
                ids,
                _logs(found, ids),
            )
    return kept


def against_kept(kept: Array, theirs: Array, targets: Array, are_logits: bool) -> Predictions:
    """The unlikely tokens are taken to move among themselves as the kept ones do."""
    after, logs = np.zeros((len(theirs), COLUMNS)), np.zeros(kept["logs"].shape, np.float32)
    with np.errstate(all="ignore"):
        for tile in _tiles(theirs):
            found = _Softmax.of(theirs[tile], targets[tile], are_logits)
            after[tile], logs[tile] = found.summary, _logs(found, kept["ids"][tile])
        old, new = (np.exp(side, dtype=np.float64) for side in (kept["logs"], logs))
        old, new = (np.c_[side, (1 - side.sum(axis=1)).clip(1e-6)] for side in (old, new))
        # No term of this form is negative, so float32's rounding cannot pass for a divergence.
        after[:, DIVERGENCE] = (old * np.log(old / new) - old + new).sum(axis=1)
        moves = (new / old)[:, :-1]
        after[:, DIVERGENCE] += old[:, -1] * (np.log(moves.mean(axis=1)) - np.log(moves).mean(axis=1))
    return _finished(kept["summary"], after, targets, kept["spread"], _spread(theirs))


def _logs(found: _Softmax, ids: Array) -> Array:
    return np.asarray(np.take_along_axis(found.shifted, ids, axis=1) - np.log(found.total)[:, None])


def _spread(scores: Array) -> Array:
    """Enough columns for a signal-to-noise ratio."""
    return scores[:, :: -(-scores.shape[1] // _KEPT)]
