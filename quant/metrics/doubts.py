"""Doubts about the samples, and the usual scaling that would suit the original better.

None is ever applied.
"""

from collections.abc import Hashable
from contextlib import suppress
from typing import NamedTuple, cast

from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base.reasons import Reason
from quantscope.quant.metrics.behaviour import FIRST_LAYER, Behaviour, FirstLayer, observe
from quantscope.quant.metrics.inference import affordable_samples
from quantscope.quant.metrics.scorer import Tasks
from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.runtime.worker import RuntimeFailure, Worker
from quantscope.quant.samples.files import FileSamples
from quantscope.quant.samples.sample import Samples
from quantscope.quant.samples.usual_scalings import UsualScaling, usual_scalings
from quantscope.schema.model import Model

_SAMPLES, _SAMPLES_A_SCALING = 256, 64
_MOST_SAMPLES = 4096
_CURED_BY_MORE = ("no-detections", "one-class", "flat")
_RARE = 0.8
_BEYOND_DOUBT = 0.9  # With such an accuracy, no other scaling is worth a try.


class Tried(NamedTuple):
    scaling: UsualScaling
    behaviour: Behaviour


def try_scalings(
    model: Model, original: Runnable, samples: FileSamples, tasks: Tasks, worker: Worker
) -> list[Tried]:
    """The one in use first, and all on the same samples."""
    count, scalings = affordable_samples(model, _SAMPLES_A_SCALING), usual_scalings(samples)
    if not scalings:
        return []
    given = _confirmed(model, original, samples, count, _SAMPLES_A_SCALING, tasks, worker)
    arguments = given.samples, tasks, FirstLayer.of(model)
    others = (
        Tried(
            usual,
            worker.call(observe, original, usual.of(samples), *arguments, seconds=original.step_seconds),
        )
        for usual in scalings[1:]
    )
    return [Tried(scalings[0], given), *others]


def _confirmed(
    model: Model, original: Runnable, samples: Samples, count: int, most: int, tasks: Tasks, worker: Worker
) -> Behaviour:
    """The first few samples may happen to show nothing, or be sorted by class."""
    first, most = FirstLayer.of(model), min(most, len(samples))
    while True:
        found = worker.call(observe, original, samples, count, tasks, first, seconds=original.step_seconds)
        if count >= most or not any(symptom.code in _CURED_BY_MORE for symptom in found.symptoms):
            return found
        count = min(4 * count, most)


def merit(found: Tried) -> tuple[float, ...]:
    behaviour = found.behaviour
    # Reversed colours are rare, and move the confidence about as much as chance does.
    confidence = (behaviour.confidence or 0) * (_RARE if found.scaling.bgr else 1)
    return -len(behaviour.symptoms), behaviour.accuracy or 0, confidence


def better_scaling(tried: list[Tried]) -> Tried | None:
    """The best of the others, if it clearly beats the one in use."""
    if len(tried) < 2:
        return None
    given, best = tried[0].behaviour, max(tried[1:], key=merit)
    found = best.behaviour
    # Saturated outputs are sure of everything, so their confidence sets no standard.
    is_less_sure = (found.confidence or 0) < 0.8 * (given.confidence or 0) and all(
        symptom.code == FIRST_LAYER for symptom in given.symptoms
    )
    is_cure = (
        given.symptoms
        and not found.symptoms
        and not is_less_sure
        and not given.is_clearly_more_accurate(found)
    )
    return best if is_cure or found.is_clearly_more_accurate(given) else None


def find_doubts(
    statistics: Statistics, original: Runnable, samples: Samples, tasks: Tasks, worker: Worker
) -> tuple[Reason, ...]:
    def measure() -> tuple[Reason, ...]:
        assert isinstance(samples, FileSamples)
        with suppress(RuntimeFailure):  # Verification says why a model does not run.
            return (*_of_behaviour(statistics.model, original, samples, tasks, worker), *samples.doubts)
        return samples.doubts

    if not isinstance(samples, FileSamples):
        return ()
    return statistics.remember((Behaviour, cast(Hashable, samples), tasks), measure)


def _of_behaviour(
    model: Model, original: Runnable, samples: FileSamples, tasks: Tasks, worker: Worker
) -> list[Reason]:
    most = max(_SAMPLES, affordable_samples(model, _MOST_SAMPLES))
    given = _confirmed(model, original, samples, affordable_samples(model, _SAMPLES), most, tasks, worker)
    if not given.symptoms and (given.accuracy is None or given.accuracy >= _BEYOND_DOUBT):
        return []
    better = better_scaling(try_scalings(model, original, samples, tasks, worker))
    # A first layer's values alone are too weak a sign: some models are trained on raw ones.
    codes = [symptom.code for symptom in given.symptoms if better or symptom.code != FIRST_LAYER]
    if not better and not codes:
        return []
    said = f"The samples may not be what the original expects: on them, {given.text}."
    if better:
        gain = f", where {better.behaviour.text}" if better.behaviour.text else ""
        said += (
            f" It behaves best with the scaling {better.scaling.label}{gain}. Try that "
            f"({better.scaling.flags})."
        )
    elif any(part.passages for part in samples.parts) or tasks.condensed:
        said += " Check that the tokenizer is the model's own, and that the text is like what it will read."
    else:
        said += (
            f" Check their scaling{' and labels' * samples.is_labelled}, and that they vary as real "
            "inputs do."
        )
    return [Reason(codes[0] if codes else "scaling", said)]
