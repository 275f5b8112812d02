"""Scores a candidate's outputs against the original's. Runs in the child."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from quantscope.quant.analysis.classes import Classifier
from quantscope.quant.metrics.difference import Difference
from quantscope.quant.numerics.error import decibels
from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.runtime.runner import Runner
from quantscope.quant.samples.sample import Samples
from quantscope.schema.dtypes import Array

_MOST_BYTES = 2**27  # of the original's outputs; a model with large ones needs few samples
_CHANCE_DB_ON_ONE_SAMPLE = 4.0
_TEMPERATURE = 3
_references: dict[bytes, list[list[Array]]] = {}


@dataclass(frozen=True)
class Score:
    samples: int
    sqnr_db: float  # of the worst output
    # Noise as a share of signal, summed over the outputs: what searches minimise. A SOFTMAX is judged on
    # softened probabilities, or the few undecided samples would outvote all the others.
    loss: float
    agreement: float | None
    accuracy: tuple[float, float] | None  # the original's and the candidate's
    changed_verdicts: int = 0  # samples that just one of the two gets right

    @property
    def accuracy_drop(self) -> float | None:
        """In percentage points."""
        return None if self.accuracy is None else 100 * (self.accuracy[0] - self.accuracy[1])

    @property
    def chance_db(self) -> float:
        """About how far a figure moves with the luck of this many samples."""
        return float(_CHANCE_DB_ON_ONE_SAMPLE / self.samples**0.5)

    def gain_over(self, other: "Score") -> float:
        """In decibels of loss."""
        return 0.0 if self.loss == other.loss else decibels(other.loss, self.loss)


@dataclass(frozen=True)
class EvalSet:
    key: bytes  # names these samples and this original, whose outputs the child keeps
    original: Runnable
    samples: Samples
    count: int
    classifiers: Sequence[Classifier | None]
    logits: Sequence[
        Mapping[int, int]
    ]  # for each entry, from a SOFTMAX output to the added one with its input


def score(eval_set: EvalSet, candidate: Runnable) -> Score:
    expected = _references.get(eval_set.key) or _references.setdefault(eval_set.key, _reference(eval_set))
    runner = Runner(candidate, xnnpack=True)
    outputs: dict[tuple[int, int], list[tuple[Array, Array]]] = {}
    agreed, verdicts = [], []
    for sample, before in zip(eval_set.samples, expected, strict=False):
        found = zip(before, runner.run(sample.entry, sample.inputs), strict=True)
        pairs = [(old, new if new.shape == old.shape else np.full(old.shape, np.nan)) for old, new in found]
        for place, pair in enumerate(pairs):
            outputs.setdefault((sample.entry, place), []).append(pair)
        if classifier := eval_set.classifiers[sample.entry]:
            ours, theirs = (classifier.predict(values[None]) for values in pairs[classifier.output])
            agreed.append(np.mean(ours == theirs))
            if sample.label is not None:
                verdicts.append((ours.flat[0] == sample.label, theirs.flat[0] == sample.label))
    worst, loss = np.inf, 0.0
    for (entry, place), pairs in outputs.items():
        if place not in eval_set.logits[entry].values():
            difference = _difference(pairs)
            worst = min(worst, np.inf if difference.sqnr_db is None else difference.sqnr_db)
            if place in eval_set.logits[entry]:
                difference = _difference(
                    [_tempered(*pair) for pair in outputs[entry, eval_set.logits[entry][place]]]
                )
            loss += difference.noise / difference.signal if difference.signal else float(difference.noise > 0)
    right = np.array(verdicts)
    return Score(
        len(expected),
        worst,
        loss,
        float(np.mean(agreed)) if agreed else None,
        (float(right[:, 0].mean()), float(right[:, 1].mean())) if verdicts else None,
        sum(bool(first != second) for first, second in verdicts),
    )


def _reference(eval_set: EvalSet) -> list[list[Array]]:
    runner, outputs, held = Runner(eval_set.original, xnnpack=True), [], 0
    for sample in islice(eval_set.samples, eval_set.count):
        outputs.append(runner.run(sample.entry, sample.inputs))
        if (held := held + sum(values.nbytes for values in outputs[-1])) > _MOST_BYTES:
            break
    return outputs


def _difference(pairs: list[tuple[Array, Array]]) -> Difference:
    before, after = (np.concatenate(side, axis=None)[None] for side in zip(*pairs, strict=True))
    difference = Difference()
    difference.add(before, after)
    return difference


def _tempered(before: Array, after: Array) -> tuple[Array, Array]:
    """Logits, weighted so that their squared error is the divergence of softened probabilities."""
    with np.errstate(all="ignore"):
        weights = np.exp((before - before.max(axis=-1, keepdims=True)) / _TEMPERATURE)
        weights /= weights.sum(axis=-1, keepdims=True)
        old, new = (
            np.sqrt(weights) * (z - (weights * z).sum(axis=-1, keepdims=True)) for z in (before, after)
        )
    return old, new
