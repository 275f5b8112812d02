"""One of N classes, for a sample or for each of its steps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from quantscope.quant.base import text
from quantscope.quant.base.reasons import Reason
from quantscope.quant.metrics.figure import wilson
from quantscope.quant.metrics.metric import Batch, Metric, bound, noise_share, percent, ratio
from quantscope.quant.metrics.observed import Observed
from quantscope.quant.metrics.softening import class_noise, softmax
from quantscope.quant.metrics.values import guard
from quantscope.schema.dtypes import Array

_AGREED, _PREDICTED, _SIGNAL, _NOISE, _CONFIDENCE, _SATURATED, _BY_CLASS = range(7)
_MOST_TALLIED = 2048  # Classes beyond these share the last tally.
_SATURATION = 1e-20  # No trained model is so sure of most of its samples.
_FEWEST_FOR_A_SYMPTOM = 12
_MOST_TAGS = 60  # A wider row for each token is a hidden state.


@dataclass(frozen=True, kw_only=True, eq=False)
class Classes(Metric):
    kind = "classes"
    figure = "agreement"
    label = "agreement"
    good, poor, needs_repair = 0.97, 0.7, 0.1

    count: int | None  # None if the output is the class's id
    are_logits: bool = False
    has_fine_steps: bool = True
    names: tuple[str, ...] = ()

    @classmethod
    def recognise(cls, outputs: Sequence[Observed], is_asked: bool) -> Iterator[Metric]:
        for output in outputs:
            why = "it was asked for" if is_asked else _certain(output)
            if why or (guess := _guess(output)):
                yield cls(
                    **bound(why or guess, output),
                    tagged=output.text if output.is_of_each_token else None,
                    count=None if output.is_ids else output.width,
                    are_logits=not output.is_probability,
                    has_fine_steps=not output.facts.is_quantized,
                    names=output.facts.class_names,
                )
                if not why:
                    yield guard(output)

    def scores(self, values: Array) -> Array:
        """Samples × positions × classes. A single score is that of the second of two classes."""
        scores = values.reshape(len(values), values[:1].size // (self.count or 1), self.count or 1)
        if self.count == 1:
            return np.concatenate([0 * scores if self.are_logits else 1 - scores, scores], axis=2)
        return scores

    def probabilities(self, values: Array) -> Array:
        return softmax(self.scores(values)) if self.are_logits else self.scores(values)

    def predict(self, values: Array) -> Array:
        """Samples × positions."""
        scores = self.scores(values)
        return scores[..., 0].astype(np.int64) if self.count is None else np.asarray(scores.argmax(axis=2))

    def tally(self, before: Batch, after: Batch) -> Array:
        ours, theirs = self.predict(before[0]), self.predict(after[0])
        tallied = min(max(2, self.count or _MOST_TALLIED), _MOST_TALLIED)
        rows = np.zeros((len(ours), _BY_CLASS + 2 * tallied))
        rows[:, _AGREED], rows[:, _PREDICTED] = (ours == theirs).sum(axis=1), ours.shape[1]
        if self.count is None:
            rows[:, _SIGNAL], rows[:, _NOISE] = ours.shape[1], (ours != theirs).sum(axis=1)
        else:
            scores = self.scores(before[0]), self.scores(after[0])
            rows[:, _SIGNAL], rows[:, _NOISE] = class_noise(*scores, self.are_logits)
            top = np.partition(self.probabilities(before[0].astype(np.float64)), -2, axis=2)
            rows[:, _CONFIDENCE] = top[..., -1].sum(axis=1)
            # A quantized SOFTMAX rounds small probabilities to zero by itself.
            is_fine = self.are_logits or self.has_fine_steps
            rows[:, _SATURATED] = (top[..., -2] < _SATURATION).sum(axis=1) * is_fine
        samples, columns = np.indices(ours.shape)[0], _BY_CLASS + 2 * (ours % tallied)
        np.add.at(rows, (samples, columns), 1)
        np.add.at(rows, (samples, columns + 1), ours == theirs)
        return rows

    def value(self, totals: Array) -> Array:
        return ratio(totals[..., _AGREED], totals[..., _PREDICTED])

    def loss(self, totals: Array) -> float:
        return noise_share(totals[_NOISE], totals[_SIGNAL])

    def cases(self, totals: Array) -> float:
        return float(totals[_PREDICTED])

    def phrase(self, value: float) -> str:
        return f"keeps {percent(value)} of the top classes"

    def class_name(self, index: int) -> str:
        return f'"{text.elided(self.names[index], 30)}"' if index < len(self.names) else str(index)

    def findings(self, totals: Array) -> Iterator[Reason]:
        given, kept = totals[_BY_CLASS::2], totals[_BY_CLASS + 1 :: 2]
        lost = [
            f"{self.class_name(int(n))} ({kept[n]:.0f} of {given[n]:.0f} kept)"
            for n in np.flatnonzero(2 * kept < given)
            if wilson(kept[n] / given[n], given[n])[1] < 0.5
        ]
        if lost:
            yield Reason("class-lost", f"It loses most of class {text.listed(lost, 3)}.")

    def symptom(self, totals: Array, samples: int) -> Reason | None:
        count, given = totals[_PREDICTED], totals[_BY_CLASS::2]
        if totals[_SATURATED] > 0.75 * count:
            return Reason("saturated", "its outputs are saturated")
        if samples >= _FEWEST_FOR_A_SYMPTOM and given.max() == count:
            return Reason("one-class", f"it gives class {self.class_name(int(given.argmax()))} for all")
        if self.count and totals[_CONFIDENCE] < 1.15 * count / max(2, self.count):
            return Reason("flat", "it prefers no class")
        return None

    def confidence(self, totals: Array, samples: int) -> float | None:
        return float(totals[_CONFIDENCE] / totals[_PREDICTED]) if self.count and totals[_PREDICTED] else None

    def with_logits(self, place: int) -> Metric:
        return replace(self, places=(place,), are_logits=True)


def _certain(output: Observed) -> str:
    is_vector = len(output.dims) == 1
    if output.is_ids:
        return "it holds ids"
    if output.facts.last in ("SOFTMAX", "LOG_SOFTMAX") and output.width > 1:
        return f"it comes from {output.facts.last}"
    if output.facts.class_names and output.width > 1:
        return "the file names its classes"
    if output.size and output.sums_to_one():
        return "its values add up to 1"
    if is_vector and output.is_labelled and output.facts.place == 0 and not output.facts.is_selected:
        return "the samples have labels"
    return "it is called logits" if output.width > 1 and output.is_called("logit") else ""


def _guess(output: Observed) -> str:
    if output.is_of_each_token and 1 < output.values.shape[-1] <= _MOST_TAGS:
        return "it has a few scores for each token"
    return "its values look like logits" if _looks_like_logits(output) else ""


def _looks_like_logits(output: Observed) -> bool:
    """One value stands out, and not always the same one."""
    if len(output.dims) != 1 or output.size < 2 or output.is_probability or not output.has_like_columns:
        return False
    if any(port.shape and port.shape[-1] == output.size for port in output.facts.inputs):
        return False
    logits = output.values.reshape(-1, output.size)
    lead = (logits.max(axis=1) - logits.mean(axis=1)) / (logits.mean(axis=1) - logits.min(axis=1) + 1e-30)
    is_sure = np.median(softmax(logits).max(axis=1)) > 0.4 + 0.5 / output.size
    return bool(is_sure and np.median(lead) > 1.2 and np.ptp(logits.argmax(axis=1)))
