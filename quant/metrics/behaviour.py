"""How the original behaves on some samples. Wrongly scaled ones show in it, without any quantized file."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from quantscope.quant.analysis.cost import stored_constant
from quantscope.quant.base import text
from quantscope.quant.base.reasons import Reason
from quantscope.quant.metrics.figure import Figure, wilson
from quantscope.quant.metrics.scorer import Run, Scorer, Tasks
from quantscope.quant.metrics.signal import Signal
from quantscope.quant.numerics.values import real_values
from quantscope.quant.operators.activations import RELU6
from quantscope.quant.operators.table import bias_of
from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.runtime.runner import Runner
from quantscope.quant.runtime.worker import RuntimeFailure, tick
from quantscope.quant.samples.sample import Samples
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Model

FIRST_LAYER = "first-layer"
CHANCE = "chance"
_FEWEST_LABELS = 16
# Over the public models tried, rightly scaled pictures spread a first layer's output by 0.08 to 5.
_LEAST_SPREAD, _MOST_SPREAD, _FAR_FROM_THE_BIAS = 0.01, 15, 30
_MOST_CLIPPED = 0.25


class FirstLayer(NamedTuple):
    output: int  # tensor index in the first subgraph
    bias: float  # root mean square
    ceiling: float

    @staticmethod
    def of(model: Model) -> "FirstLayer | None":
        kinds = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
        layer = next((op for op in model.subgraphs[0].operators if op.kind in kinds and op.outputs), None)
        bias = layer and (tensor := bias_of(layer)) and stored_constant(tensor)
        if not layer or not bias or not bias.stored_size or layer.outputs[0].dtype is not DType.FLOAT32:
            return None
        size = float(np.sqrt(np.mean(np.square(real_values(bias), dtype=np.float64))))
        is_capped = layer.option("fused_activation_function") == RELU6
        return FirstLayer(layer.outputs[0].index, size, 6 if is_capped else np.inf)


@dataclass(frozen=True)
class Behaviour:
    samples: int
    symptoms: tuple[Reason, ...]
    right: tuple[int, int] | None  # of so many labelled samples
    confidence: float | None

    @property
    def accuracy(self) -> float | None:
        return self.right and self.right[0] / self.right[1]

    @property
    def text(self) -> str:
        accuracy = [] if self.accuracy is None else [f"its accuracy is {text.share(self.accuracy)}"]
        found = [symptom.text for symptom in self.symptoms]
        return " and ".join(found if any(s.code == CHANCE for s in self.symptoms) else accuracy + found)

    def is_clearly_more_accurate(self, other: "Behaviour") -> bool:
        if not self.right or not other.right:
            return False
        (low, _), (_, high) = (wilson(right / count, count) for right, count in (self.right, other.right))
        return low > (other.accuracy or 0) and (self.accuracy or 0) > high


def observe(
    original: Runnable, samples: Samples, count: int, tasks: Tasks, first: FirstLayer | None
) -> Behaviour:
    """Runs in the child."""
    runner, scorer = Runner(original, xnnpack=True, loops=samples.loops), Scorer(original.entries, tasks)
    runs: list[Run] = []
    has_scale = not tasks.condensed  # Token ids have none that could be wrong.
    for number, sample in enumerate(islice(samples, count)):
        tick("Checking the samples", number / count)
        has_scale &= not sample.passage
        runs.append(Run(sample, outputs := runner.play(sample), outputs))
        if sum(values.size for values in outputs) * len(runs) > 2**18:
            scorer.add(runs)
            runs = []
    scorer.add(runs)
    figures = [figure for figure in scorer.figures() if not figure.metric.is_guard]
    accuracy = scorer.accuracy
    right = (accuracy.both_right, accuracy.samples) if accuracy else None
    symptoms = _of_outputs(figures)
    if accuracy and is_at_chance(accuracy.original, accuracy.samples, tasks):
        symptoms.insert(0, Reason(CHANCE, f"its accuracy of {text.share(accuracy.original)} is about chance"))
    # A model from picture to picture may well keep the pixels' scale all the way through.
    if first and has_scale and not any(isinstance(figure.metric, Signal) for figure in figures):
        with suppress(RuntimeFailure):
            symptoms += _of_first_layer(original, samples, first)
    confidences = (figure.metric.confidence(figure.totals, figure.samples) for figure in figures)
    confidence = next((found for found in confidences if found is not None), None)
    return Behaviour(sum(scorer.counts), tuple(symptoms), right, confidence)


def is_at_chance(accuracy: float, samples: int, tasks: Tasks) -> bool:
    chance = 1 / next((found.count for found in tasks.classifiers if found and found.count), 10)
    is_better = accuracy > chance + 0.1 * (1 - chance) and wilson(accuracy, samples)[0] > chance
    return samples >= _FEWEST_LABELS and not is_better


def _of_outputs(figures: list[Figure]) -> list[Reason]:
    """One output may well be constant or silent, so all of them have to show something."""
    found = [figure.metric.symptom(figure.totals, figure.samples) for figure in figures]
    return list(filter(None, found))[:1] if all(found) else []


def _of_first_layer(original: Runnable, samples: Samples, first: FirstLayer) -> list[Reason]:
    runner = Runner(original, xnnpack=False, keep_tensors=True, loops=samples.loops)
    found = [
        runner.invoke(s).real(first.output)
        for s in islice(samples, 4)
        if not original.entries[s.entry].subgraph
    ]
    if not found or not found[0].ndim or not found[0].size:
        return []
    rows = np.nan_to_num(np.concatenate([values.reshape(-1, values.shape[-1]) for values in found]))
    spread = float(np.sqrt(rows.var(axis=0, dtype=np.float64).mean()))
    if (
        spread > max(_MOST_SPREAD, _FAR_FROM_THE_BIAS * first.bias)
        or np.mean(rows >= first.ceiling) > _MOST_CLIPPED
    ):
        return [Reason(FIRST_LAYER, "its first layer gets far larger values than its weights are made for")]
    if spread < min(_LEAST_SPREAD, first.bias / _FAR_FROM_THE_BIAS):
        return [Reason(FIRST_LAYER, "its first layer gets far smaller values than its weights are made for")]
    return []
