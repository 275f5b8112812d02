"""A class or a probability for each pixel."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from quantscope.quant.base import text
from quantscope.quant.base.reasons import Reason
from quantscope.quant.metrics.figure import figure_text
from quantscope.quant.metrics.metric import Batch, Metric, bound, noise_share, ratio
from quantscope.quant.metrics.observed import Observed, Pixels
from quantscope.quant.metrics.softening import class_noise, logit, sigmoid, soft_decisions, squares
from quantscope.quant.metrics.values import guard
from quantscope.schema.dtypes import Array

_SAMPLES, _PIXELS, _MIXED, _SIGNAL, _NOISE, _BY_CLASS = range(6)
_MOST_CLASSES = 256
_FEWEST_WITH_MANY_CLASSES, _ALL_BUT_EXACT = 32, 0.995
_SPECK = 0.001  # of one picture: a class that covers less in all samples together does not occur
_PIXELS_FOR_THE_LOSS = 8192


@dataclass(frozen=True, kw_only=True, eq=False)
class Mask(Metric):
    kind = "mask"
    figure = "miou"
    label = "mean IoU"
    good, poor, needs_repair = 0.95, 0.6, 0.03
    case = "mask"
    fewest = 8
    is_counted = False

    pixels: Pixels
    is_ids: bool
    are_logits: bool
    names: tuple[str, ...] = ()

    @classmethod
    def recognise(cls, outputs: Sequence[Observed], is_asked: bool) -> Iterator[Metric]:
        for output in outputs:
            pixels = output.pixels
            if is_asked and output.size:
                pixels = pixels or Pixels(output.width if len(output.dims) > 1 and not output.is_ids else 1)
            if pixels is None:
                continue
            why = "it was asked for" if is_asked else _certain(output, pixels)
            if why or _looks_like_logits(output, pixels):
                yield cls(
                    **bound(why or "its values look like logits for each pixel", output),
                    pixels=pixels,
                    is_ids=output.is_ids and pixels.channels == 1,
                    are_logits=not output.is_probability,
                    names=output.facts.class_names,
                )
                if not why:
                    yield guard(output)

    @property
    def count(self) -> int:
        return _MOST_CLASSES if self.is_ids else max(2, self.pixels.channels)

    def predict(self, values: Array) -> Array:
        """Samples × height × width."""
        scores = self.pixels.of(values)
        if self.is_ids:
            return np.asarray(scores[..., 0].astype(np.int64) % _MOST_CLASSES)
        if self.pixels.channels > 1:
            return np.asarray(scores.argmax(axis=3))
        return np.asarray(
            scores[..., 0] >= (logit(self.threshold) if self.are_logits else self.threshold), np.int64
        )

    def tally(self, before: Batch, after: Batch) -> Array:
        ours, theirs = self.predict(before[0]), self.predict(after[0])
        rows = np.zeros((len(ours), _BY_CLASS + 3 * self.count))
        for row, given, found in zip(rows, ours, theirs, strict=True):
            counts = [
                np.bincount(x.ravel(), minlength=self.count) for x in (given[given == found], given, found)
            ]
            row[_BY_CLASS:] = np.concatenate(counts)
            is_mixed = min(counts[1].max(), counts[2].max()) < (1 - _SPECK) * given.size
            row[[_SAMPLES, _PIXELS, _MIXED]] = 1, given.size, is_mixed or counts[0].sum() < given.size / 2
        if self.is_ids:
            rows[:, _SIGNAL], rows[:, _NOISE] = ours[0].size, (ours != theirs).sum(axis=(1, 2))
        else:
            rows[:, _SIGNAL], rows[:, _NOISE] = self._noise(before[0], after[0])
        return rows

    def _noise(self, before: Array, after: Array) -> tuple[Array, Array]:
        old, new = (self.pixels.of(x).reshape(len(x), -1, self.pixels.channels) for x in (before, after))
        step = old.shape[1] // _PIXELS_FOR_THE_LOSS | 1
        old, new = old[:, ::step], new[:, ::step]
        if self.pixels.channels > 1:
            return class_noise(old, new, self.are_logits)
        old, new = (soft_decisions(sigmoid(x) if self.are_logits else x, self.threshold) for x in (old, new))
        return squares(old), squares(new - old)

    def ious(self, totals: Array) -> Array:
        """For each class; NaN for one that does not occur."""
        both, given, found = np.split(totals[..., _BY_CLASS:], 3, axis=-1)
        union = given + found - both
        speck = _SPECK * totals[..., _PIXELS, None] / totals[..., _SAMPLES, None].clip(1)
        return ratio(both, np.where(union > speck, union, 0))

    def value(self, totals: Array) -> Array:
        ious = self.ious(totals)
        return ratio(np.nansum(ious, axis=-1), (~np.isnan(ious)).sum(axis=-1))

    def loss(self, totals: Array) -> float:
        return noise_share(totals[_NOISE], totals[_SIGNAL] + 1)

    def cases(self, totals: Array) -> float:
        return float(totals[_MIXED])

    def needed(self, value: float | None) -> int:
        """Rare classes pull the mean down, and a few pictures hold none of them."""
        return self.fewest if self.count == 2 or (value or 0) >= _ALL_BUT_EXACT else _FEWEST_WITH_MANY_CLASSES

    def phrase(self, value: float) -> str:
        return f"has a mean IoU of {figure_text(value)}"

    def class_name(self, index: int) -> str:
        return f'"{text.elided(self.names[index], 30)}"' if index < len(self.names) else str(index)

    def details(self, totals: Array) -> str:
        agreed = totals[_BY_CLASS : _BY_CLASS + self.count].sum() / max(1, totals[_PIXELS])
        return (
            f"{text.share(1 - agreed)} of the pixels change; {np.isfinite(self.ious(totals)).sum()} "
            "classes occur"
        )

    def findings(self, totals: Array) -> Iterator[Reason]:
        ious = self.ious(totals)
        if lost := [f"{self.class_name(n)} (IoU {ious[n]:.2f})" for n in np.argsort(ious) if ious[n] < 0.5]:
            yield Reason("class-lost", f"It gets most of class {text.listed(lost, 3)} wrong.")

    def symptom(self, totals: Array, samples: int) -> Reason | None:
        given = totals[_BY_CLASS + self.count : _BY_CLASS + 2 * self.count]
        if samples >= 8 and given.max() > (1 - _SPECK / samples) * totals[_PIXELS]:
            return Reason(
                "one-class", f"it gives class {self.class_name(int(given.argmax()))} for every pixel"
            )
        return None

    def confidence(self, totals: Array, samples: int) -> float | None:
        return float(totals[_MIXED] / samples)

    def with_logits(self, place: int) -> Metric:
        return replace(self, places=(place,), are_logits=True)

    def logit_places(self) -> tuple[int, ...]:
        return self.places if self.are_logits and self.pixels.channels == 1 and not self.is_ids else ()


def _certain(output: Observed, pixels: Pixels) -> str:
    last = output.facts.last
    if output.is_ids:  # Many different integers are a picture's own values.
        is_few = last == "ARG_MAX" or len(np.unique(output.values[0])) <= 32
        return "it holds an id for each pixel" if pixels.channels == 1 and is_few else ""
    if pixels.channels == 1:
        is_mask = output.is_decisive and (last == "LOGISTIC" or output.is_called("mask", "segment"))
        return "it holds a probability for each pixel, mostly near 0 or 1" if is_mask else ""
    if output.facts.class_names:
        return "the file names a class for each of its channels"
    if last == "SOFTMAX" or output.sums_to_one(1 if pixels.channels_first else -1):
        return "each pixel's values add up to 1"
    return ""


def _looks_like_logits(output: Observed, pixels: Pixels) -> bool:
    """Rival classes rise and fall against each other, where a picture's colours rise and fall together."""
    given, scores = output.input_picture, pixels.of(output.values[:4])
    if output.is_ids or scores.min() >= 0 or not given or 64 * scores[0, ..., 0].size < given[0] * given[1]:
        return False
    flat = scores.reshape(-1, pixels.channels).astype(np.float64)
    if pixels.channels == 1:
        return bool(np.mean(flat < -3) > 0.25 and flat.max() > 0 and np.mean(np.abs(flat) > 2) > 0.8)
    top = np.sort(flat, axis=1)
    winners = scores.argmax(axis=3)
    is_sure = np.median(top[:, -1] - top[:, -2]) > 1 and np.mean(winners[:, 1:] == winners[:, :-1]) > 0.7
    are_rivals = pixels.channels > 4 or flat.sum(axis=1).var() < flat.var(axis=0).sum()
    return bool(pixels.channels <= _MOST_CLASSES and is_sure and are_rivals and output.facts.parts is None)
