"""The seam for tasks. A metric knows one way of judging outputs, and holds no state."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from quantscope.quant.base import text
from quantscope.quant.base.reasons import Reason
from quantscope.quant.metrics.observed import Observed
from quantscope.quant.samples.sample import Sample
from quantscope.quant.samples.text.ports import TextPorts
from quantscope.schema.dtypes import Array

Batch = Sequence[Array]  # one array for each of a metric's places, with samples along the first axis


@dataclass(frozen=True, kw_only=True, eq=False)
class Metric(ABC):
    """A task, bound to some outputs of one entry.

    `tally` turns each sample into a row of numbers that add up over samples, and every figure is worked
    out from such sums. So figures accumulate as samples stream, and resampling gives their intervals.
    """

    kind: ClassVar[str]
    figure: ClassVar[str]  # the headline figure's name in JSON
    label: ClassVar[str]
    good: ClassVar[float]  # from here on a user would not notice
    poor: ClassVar[float]  # below this the model no longer does its job
    needs_repair: ClassVar[float]  # the loss beyond which `auto` gives up integers to mend it
    case: ClassVar[str] = "sample"
    fewest: ClassVar[int] = 16  # cases, for a verdict of good
    is_counted: ClassVar[bool] = True  # the figure is a share of the cases
    variances: ClassVar[int] = 1  # if it is not, how many estimated ones it rests on

    entry: int
    places: tuple[int, ...]
    output: str
    why: str
    is_selected: bool = False
    is_guard: bool = False  # it backs up a guess at the task, and shows only when it fails
    holds_on_synthetic: bool = False  # its figure says more there than the signal-to-noise ratio does
    threshold: float = 0.5
    tagged: TextPorts | None = None  # It judges each token of these, and so is given no rows for padding.

    @classmethod
    @abstractmethod
    def recognise(cls, outputs: Sequence[Observed], is_asked: bool) -> Iterator[Metric]:
        """Those of one entry's outputs that do this task. `is_asked` takes all that can be read so."""

    @abstractmethod
    def tally(self, before: Batch, after: Batch) -> Array:
        """A row for each sample."""

    @abstractmethod
    def value(self, totals: Array) -> Array:
        """The figure, for sums along the last axis. It is 1 if nothing changed, and NaN without cases."""

    @abstractmethod
    def loss(self, totals: Array) -> float:
        """A smooth stand-in for searches to minimise: noise as a share of the signal that the task uses."""

    @abstractmethod
    def cases(self, totals: Array) -> float: ...

    @abstractmethod
    def phrase(self, value: float) -> str:
        """What the result does, such as "keeps 97% of the top classes"."""

    def needed(self, value: float | None) -> int:
        """The cases that a verdict of good needs, at this figure."""
        return self.fewest

    def changes(self, rows: Array) -> Array:
        """For each sample, a number that is greater the more it changed."""
        return np.asarray(np.nan_to_num(1 - self.value(rows)))

    def details(self, totals: Array) -> str:
        """The figures that stand beside the headline."""
        return ""

    def extras(self, totals: Array) -> dict[str, Any]:
        """Those of them that JSON has too."""
        return {}

    def least_interval(self, totals: Array) -> tuple[float, float] | None:
        """If it knows better than the count of its cases how uncertain the figure is."""
        return None

    def findings(self, totals: Array) -> Iterator[Reason]:
        """Losses that the headline figure can hide."""
        return iter(())

    def symptom(self, totals: Array, samples: int) -> Reason | None:
        """What in the original's own outputs suggests that the samples are not what it expects."""
        return None

    def confidence(self, totals: Array, samples: int) -> float | None:
        """How sure the original is, from 0 to 1. It ranks scalings that show no symptom."""
        return None

    def with_logits(self, place: int) -> Metric:
        """The same task on the input of its SOFTMAX, which shows errors that probabilities round away."""
        return self

    def logit_places(self) -> tuple[int, ...]:
        """Outputs that are logits, and matter only near the threshold."""
        return ()


@dataclass(frozen=True, kw_only=True, eq=False)
class PooledMetric(Metric):
    """A figure that relates samples to one another, so that their rows add up only once all are known."""

    most_samples: ClassVar[int]

    @abstractmethod
    def pooled(self, rows: Array) -> Array: ...


class Condensed(NamedTuple):
    before: Array  # what `tally` takes, for one sample
    after: Array
    values_before: Array  # the output's own values, or an even spread of them
    values_after: Array


@dataclass(frozen=True, kw_only=True, eq=False)
class CondensedMetric(Metric):
    """A task whose one output is too large to keep, so that each sample's is summed up as it comes."""

    @abstractmethod
    def keep(self, sample: Sample, output: Array) -> Array:
        """A small structured array, which a search holds in place of the original's output."""

    @abstractmethod
    def condense(self, sample: Sample, before: Array, after: Array) -> Condensed:
        """`before` is the original's output, or what `keep` made of it."""


def bound(why: str, *outputs: Observed) -> dict[str, Any]:
    """The fields that tie a metric to its outputs. It is named after the first."""
    facts = [output.facts for output in outputs]
    return {
        "entry": facts[0].entry,
        "places": tuple(fact.place for fact in facts),
        "output": facts[0].port.name,
        "why": why,
        "is_selected": any(fact.is_selected for fact in facts),
    }


def ratio(part: Array, whole: Array) -> Array:
    """NaN where there is no whole."""
    with np.errstate(all="ignore"):
        return np.where(whole > 0, part / whole, np.nan)


def noise_share(noise: float, signal: float) -> float:
    return float(noise / signal) if signal > 0 else float(noise > 0)


def percent(share: float) -> str:
    """Never rounded up to 100%."""
    return text.share(share if share == 1 else min(share, 0.999))
