"""Scores a search's candidate against the original. Runs in the child."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from quantscope.quant.base import text
from quantscope.quant.metrics.accuracy import Accuracy
from quantscope.quant.metrics.behaviour import is_at_chance
from quantscope.quant.metrics.figure import Figure
from quantscope.quant.metrics.scorer import Run, Scorer, ShapeChanged, Tasks
from quantscope.quant.metrics.verdict import worst_figure
from quantscope.quant.numerics.error import decibels
from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.runtime.runner import Runner
from quantscope.quant.runtime.worker import RuntimeFailure
from quantscope.quant.samples.sample import Samples
from quantscope.schema.dtypes import Array
from quantscope.schema.errors import QuantscopeError

_MOST_BYTES = 2**27  # of the original's outputs; a model with large ones needs few samples
_BATCH_BYTES = 2**22
_CHANCE_DB_ON_ONE_SAMPLE = 4.0
_EARLY_SAMPLES, _FAR_BEHIND = 12, 2.0  # Three decibels are over twice the luck of so few.
_references: dict[tuple[bytes, int], tuple[list[list[Array]], int]] = {}


@dataclass(frozen=True)
class Score:
    samples: int
    sqnr_db: float  # of the worst output
    loss: float  # what searches minimise: the sum of the tasks' smooth stand-ins
    strain: float  # the greatest of those, as a multiple of what its task can bear
    agreement: float | None
    accuracy: Accuracy | None
    figures: tuple[Figure, ...] = field(default=(), compare=False)
    is_at_chance: bool = False  # of the original, by the labels
    typical_loss: float = math.inf  # the same sum, but of what most samples lose
    early_loss: float = 0  # and that on the first few

    @property
    def figure(self) -> Figure | None:
        return worst_figure(self.figures)

    @property
    def fidelity(self) -> float | None:
        return self.figure.value if self.figure else None

    @property
    def text(self) -> str:
        return self.figure.short_text if self.figure else text.decibels(self.sqnr_db)

    @property
    def task_db(self) -> float:
        """The loss, as a signal-to-noise ratio of what the task uses."""
        return decibels(1, self.loss)

    @property
    def chance_db(self) -> float:
        """About how far a figure moves with the luck of this many samples."""
        return float(_CHANCE_DB_ON_ONE_SAMPLE / self.samples**0.5)

    def gain_over(self, other: "Score") -> float:
        """In decibels of loss."""
        return _gain(self.loss, other.loss)

    def typical_gain_over(self, other: "Score") -> float:
        return _gain(self.typical_loss, other.typical_loss)


def _gain(loss: float, other: float) -> float:
    return 0.0 if loss == other else decibels(other, loss)


@dataclass(frozen=True)
class EvalSet:
    key: tuple[bytes, int]  # names a search, and these of its samples; the child keeps the original's outputs
    original: Runnable
    samples: Samples
    count: int
    tasks: Tasks
    logits: Sequence[Mapping[int, int]]  # for each entry, from a SOFTMAX's output to its added input


class FarBehind(QuantscopeError):
    """A candidate lost so much on its first samples that the rest are not worth running."""


def score(eval_set: EvalSet, candidate: Runnable, bar: float = math.inf) -> Score:
    """`bar` is the `early_loss` of the best candidate so far."""
    if any(search != eval_set.key[0] for search, _ in _references):  # A child may outlive a search.
        _references.clear()
    expected, size = _references.get(eval_set.key) or _references.setdefault(
        eval_set.key, _reference(eval_set)
    )
    metrics, logits = eval_set.tasks.metrics, eval_set.logits
    stand_ins = [
        metric.with_logits(logits[metric.entry][metric.places[0]])
        if metric.places[0] in logits[metric.entry]
        else metric
        for metric in metrics
    ]
    tasks = replace(eval_set.tasks, metrics=tuple(dict.fromkeys([*metrics, *stand_ins])))
    scorer = Scorer(eval_set.original.entries, tasks)
    runner = Runner(candidate, xnnpack=True, loops=eval_set.samples.loops)
    runs = (Run(s, before, runner.play(s)) for s, before in zip(eval_set.samples, expected, strict=False))
    room = max(1, _BATCH_BYTES // max(1, size))

    def typical_loss(count: int | None) -> float:
        """After so many more samples."""
        some = islice(runs, count)
        try:
            while batch := list(islice(some, min(room, 128))):
                scorer.add(batch)
        except ShapeChanged as error:
            raise RuntimeFailure(str(error)) from error
        return sum(figure.typical_loss for figure in scorer.figures() if figure.metric in stand_ins)

    # The errors of a stream may come late.
    is_worth_a_look = len(expected) >= 2 * _EARLY_SAMPLES and not eval_set.samples.is_stream
    early_loss = typical_loss(_EARLY_SAMPLES) if is_worth_a_look else 0
    if early_loss > _FAR_BEHIND * bar > 0:
        raise FarBehind
    typical = typical_loss(None)
    figures = scorer.figures()
    differences = [
        difference
        for entry, listed in enumerate(scorer.differences)
        for place, difference in enumerate(listed)
        if place not in logits[entry].values()
    ]
    is_broken = any(difference.broken for difference in differences)
    losses = [
        (math.inf if is_broken or np.isnan(figure.loss) else figure.loss, figure.metric.needs_repair)
        for figure in figures
        if figure.metric in stand_ins
    ]
    loss = sum(part for part, _ in losses)
    return Score(
        len(expected),
        min((found.sqnr_db for found in differences if found.sqnr_db is not None), default=math.inf),
        loss,
        max((part / bearable for part, bearable in losses), default=0),
        scorer.agreement,
        scorer.accuracy,
        tuple(figure for figure in figures if figure.metric in metrics),
        bool(scorer.accuracy and is_at_chance(scorer.accuracy.original, scorer.accuracy.samples, tasks)),
        typical if math.isfinite(loss) else loss,
        early_loss,
    )


def _reference(eval_set: EvalSet) -> tuple[list[list[Array]], int]:
    """What is kept of the original's outputs, and the bytes that those of one sample had."""
    runner, outputs = Runner(eval_set.original, xnnpack=True, loops=eval_set.samples.loops), []
    condensed, held, size = eval_set.tasks.condensed, 0, 0
    for sample in islice(eval_set.samples, eval_set.count):
        outputs.append(found := runner.play(sample))
        size = size or sum(values.nbytes for values in found)
        for (entry, place), metric in condensed.items():
            if entry == sample.entry:
                found[place] = metric.keep(sample, found[place])
        if (held := held + sum(values.nbytes for values in outputs[-1])) > _MOST_BYTES:
            break
    return outputs, size
