"""Scores a candidate's outputs against the original's. Runs in the child."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from quantscope.quant.measure.difference import Difference
from quantscope.quant.measure.entries import Runnable
from quantscope.quant.measure.runtime import Runner
from quantscope.quant.numerics.error import decibels
from quantscope.quant.samples.classes import Classifier
from quantscope.quant.samples.sample import Samples
from quantscope.schema.dtypes import Array

_MOST_BYTES = 2**27  # of the original's outputs; a model with large ones needs few samples
_PROBABILITY_FLOOR = 0.01
_references: dict[bytes, list[list[Array]]] = {}


@dataclass(frozen=True)
class Score:
    samples: int
    sqnr_db: float  # of the worst output
    # Noise as a share of signal, summed over the outputs: what searches minimise. Probabilities enter by
    # their square roots, or a few undecided samples would outvote all the others.
    loss: float
    agreement: float | None
    accuracy: tuple[float, float] | None  # the original's and the candidate's
    changed_verdicts: int = 0  # samples that just one of the two gets right

    @property
    def accuracy_drop(self) -> float | None:
        """In percentage points."""
        return None if self.accuracy is None else 100 * (self.accuracy[0] - self.accuracy[1])

    def gain_over(self, other: "Score") -> float:
        """In decibels of loss."""
        return 0.0 if self.loss == other.loss else decibels(other.loss, self.loss)


@dataclass(frozen=True)
class Exam:
    key: bytes  # names these samples and this original, whose outputs the child keeps
    original: Runnable
    samples: Samples
    count: int
    classifiers: Sequence[Classifier | None]
    xnnpack: bool = True


def score(exam: Exam, candidate: Runnable) -> Score:
    expected = _references.get(exam.key) or _references.setdefault(exam.key, _reference(exam))
    runner = Runner(candidate, xnnpack=exam.xnnpack)
    outputs: dict[tuple[int, int], tuple[list[Array], list[Array]]] = {}
    agreed, verdicts = [], []
    for sample, before in zip(exam.samples, expected, strict=False):
        after = runner.run(sample.entry, sample.inputs)
        for place, (old, new) in enumerate(zip(before, after, strict=True)):
            olds, news = outputs.setdefault((sample.entry, place), ([], []))
            olds.append(old.ravel())
            news.append(new.ravel() if new.size == old.size else np.full(old.size, np.nan))
        if (classifier := exam.classifiers[sample.entry]) and before[classifier.output].shape == after[
            classifier.output
        ].shape:
            ours, theirs = (classifier.predict(found[classifier.output][None]) for found in (before, after))
            agreed.append(np.mean(ours == theirs))
            if sample.label is not None:
                verdicts.append((ours.flat[0] == sample.label, theirs.flat[0] == sample.label))
    figures = [
        _figures(np.concatenate(olds), np.concatenate(news), len(olds)) for olds, news in outputs.values()
    ]
    right = np.array(verdicts)
    return Score(
        len(expected),
        min((sqnr for sqnr, _ in figures), default=np.inf),
        sum(loss for _, loss in figures),
        float(np.mean(agreed)) if agreed else None,
        (float(right[:, 0].mean()), float(right[:, 1].mean())) if verdicts else None,
        sum(bool(first != second) for first, second in verdicts),
    )


def _reference(exam: Exam) -> list[list[Array]]:
    runner, outputs, held = Runner(exam.original, xnnpack=exam.xnnpack), [], 0
    for sample in islice(exam.samples, exam.count):
        outputs.append(runner.run(sample.entry, sample.inputs))
        if (held := held + sum(values.nbytes for values in outputs[-1])) > _MOST_BYTES:
            break
    return outputs


def _figures(before: Array, after: Array, count: int) -> tuple[float, float]:
    plain = steady = Difference()
    plain.add(before[None], after[None])
    if (
        before.dtype.kind == "f"
        and before.size
        and before.min() >= 0
        and before.max() <= 1
        and before.size > count
    ):
        steady = Difference()
        steady.add(
            *(
                np.sqrt(np.abs(v[None]) + _PROBABILITY_FLOOR) - _PROBABILITY_FLOOR**0.5
                for v in (before, after)
            )
        )
    loss = steady.noise / steady.signal if steady.signal else float(steady.noise > 0)
    return np.inf if plain.sqnr_db is None else plain.sqnr_db, loss
