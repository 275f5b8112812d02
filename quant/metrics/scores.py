"""Independent probabilities or logits that are used with a threshold, and sets of ids."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from quantscope.quant.base.reasons import Reason
from quantscope.quant.metrics.metric import Batch, Metric, bound, noise_share, percent, ratio
from quantscope.quant.metrics.observed import Observed
from quantscope.quant.metrics.softening import sigmoid, soft_decisions, squares
from quantscope.schema.dtypes import Array

KEPT, GIVEN, FOUND, SIGNAL, NOISE = range(5)  # given by the original; found by the result


@dataclass(frozen=True, kw_only=True, eq=False)
class Decisions(Metric):
    """The figures of whatever either fires or does not."""

    figure = "f1"
    label = "F1"
    good, poor, needs_repair = 0.95, 0.7, 0.02

    def value(self, totals: Array) -> Array:
        return ratio(2 * totals[..., KEPT], totals[..., GIVEN] + totals[..., FOUND])

    def loss(self, totals: Array) -> float:
        return noise_share(totals[NOISE], totals[SIGNAL] + 0.1)

    def cases(self, totals: Array) -> float:
        return float(max(totals[GIVEN], totals[FOUND]))

    def changes(self, rows: Array) -> Array:
        wrong = rows[:, GIVEN] + rows[:, FOUND] - 2 * rows[:, KEPT]
        return np.asarray(wrong + rows[:, NOISE] / (1 + rows[:, NOISE]))

    def phrase(self, value: float) -> str:
        # F1 counts added ones too, so it is not the share that is kept.
        return f"agrees with the original in {percent(value)} of the {self.case}s"

    def details(self, totals: Array) -> str:
        kept, given, found = totals[[KEPT, GIVEN, FOUND]]
        return f"{kept:,.0f} of {given:,.0f} kept, {found - kept:,.0f} added"

    def confidence(self, totals: Array, samples: int) -> float | None:
        return float(totals[SIGNAL] / (totals[SIGNAL] + samples))


@dataclass(frozen=True, kw_only=True, eq=False)
class Scores(Decisions):
    kind = "scores"
    case = "decision"

    are_logits: bool
    names: tuple[str, ...] = ()

    @classmethod
    def recognise(cls, outputs: Sequence[Observed], is_asked: bool) -> Iterator[Metric]:
        sets = list(IdSets.recognise(outputs, is_asked))
        yield from sets
        for output in outputs:
            is_free = all(output.facts.place not in found.places for found in sets)
            if is_free and (why := "it was asked for" if is_asked else _why(output)):
                is_probability = output.is_probability and not output.is_called("logit")
                are_logits = not (is_probability or output.facts.last == "LOGISTIC")
                yield cls(**bound(why, output), are_logits=are_logits, names=output.facts.class_names)

    def probabilities(self, values: Array) -> Array:
        """Samples × scores."""
        flat = values.reshape(len(values), values[:1].size).astype(np.float64)
        return sigmoid(flat) if self.are_logits else flat

    def tally(self, before: Batch, after: Batch) -> Array:
        ours, theirs = self.probabilities(before[0]), self.probabilities(after[0])
        given, found = ours >= self.threshold, theirs >= self.threshold
        soft, other = soft_decisions(ours, self.threshold), soft_decisions(theirs, self.threshold)
        counts = [fired.sum(axis=1) for fired in (given & found, given, found)]
        extra = [((ours == 0) | (ours == 1)).mean(axis=1), given.all(axis=1)]
        return np.column_stack([*counts, squares(soft), squares(other - soft), *extra])

    def symptom(self, totals: Array, samples: int) -> Reason | None:
        if samples >= 12 and totals[-1] == samples:
            return Reason("one-class", "every score is above the threshold for all")
        return None

    def logit_places(self) -> tuple[int, ...]:
        return self.places if self.are_logits else ()


@dataclass(frozen=True, kw_only=True, eq=False)
class IdSets(Decisions):
    """Ids that were sorted or picked, perhaps with their scores in a second output."""

    kind = "scores"
    case = "pick"

    has_probabilities: bool = False

    @classmethod
    def recognise(cls, outputs: Sequence[Observed], is_asked: bool) -> Iterator[Metric]:
        ranked = [o for o in outputs if (o.facts.last, o.facts.slot) == ("TOPK_V2", 0)]
        for ids in outputs:
            is_index = (ids.facts.last, ids.facts.slot) == ("TOPK_V2", 1)
            if ids.facts.is_selected and (ids.is_ids or is_index) and (ids.size != 1 or is_index):
                scores = [other for other in ranked if other.size == ids.size][:1]
                ranked = [other for other in ranked if other not in scores]
                yield cls(
                    **bound("it holds ids that were sorted or picked by score", ids, *scores),
                    has_probabilities=any(other.is_probability for other in scores),
                )

    def members(self, outputs: Batch, sample: int) -> set[tuple[int, int]]:
        """Each row's ids. The order of improbable ones is chance, so of those only a first place counts."""
        ids = np.atleast_1d(outputs[0][sample])
        ids = ids.reshape(-1, ids.shape[-1] if len(outputs) > 1 else max(1, ids.size))
        counts = ids >= 0
        if self.has_probabilities:
            counts &= (outputs[1][sample].reshape(ids.shape) >= self.threshold) | (
                np.arange(ids.shape[1]) == 0
            )
        return set(zip(np.nonzero(counts)[0].tolist(), ids[counts].tolist(), strict=True))

    def tally(self, before: Batch, after: Batch) -> Array:
        pairs = [(self.members(before, n), self.members(after, n)) for n in range(len(before[0]))]
        counts = np.array([(len(ours & theirs), len(ours), len(theirs)) for ours, theirs in pairs])
        if len(before) > 1:
            return np.column_stack([counts, squares(before[1]), squares(after[1] - before[1])])
        return np.column_stack([counts, counts[:, GIVEN], (counts[:, GIVEN] - counts[:, KEPT]) / 10])


def _why(output: Observed) -> str:
    if output.is_ids or output.facts.is_selected:
        return ""
    if output.size == 1 and output.is_labelled and output.facts.place == 0:
        return "it is one score, and the samples have labels"
    if output.facts.last == "LOGISTIC" and (output.is_decisive or output.facts.class_names):
        return "it comes from LOGISTIC, and is mostly near 0 or 1"
    return "it is called a logit" if output.size == 1 and output.is_called("logit") else ""
