"""Which layer hurts, why, and what would help: all of it measured at the model's output."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from quantscope.quant.analysis.cost import stored_constant
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base import text
from quantscope.quant.base.progress import SILENT, Progress
from quantscope.quant.calibrate.calibration import Calibration
from quantscope.quant.metrics.request import INFERRED, TaskRequest
from quantscope.quant.metrics.scoring import Score
from quantscope.quant.numerics import ranges
from quantscope.quant.numerics.encoding import Encoding
from quantscope.quant.plan.plan import Plan
from quantscope.quant.recipe.recipe import Recipe, mode_of
from quantscope.quant.samples.sample import Samples
from quantscope.quant.tuning.layers import Layer, alone, find_layers, with_rules
from quantscope.quant.tuning.outliers import OUTLIER_RATIO, spread, weight_spread
from quantscope.quant.tuning.trials import Trial, Trials
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Operator, Tensor

Cause = Literal[
    "weight rounding", "a clipped weight", "an outlier channel", "a clipped activation", "a coarse activation"
]
_SAMPLES = 64
_LAYERS_TO_FIX = 8
_NOTICEABLE_DB = 0.1
_WIDER = {
    DType.INT2: "int4",
    DType.INT4: "int8",
    DType.INT8: "float16",
    DType.UINT8: "float16",
    DType.FLOAT16: "float32",
}


@dataclass(frozen=True)
class Fix:
    label: str
    recipe: Recipe
    gain_db: float  # in the task's loss, with everything else as it is
    cost_bytes: int


@dataclass(frozen=True)
class Sensitivity:
    layer: Layer
    score: Score  # when only this layer is quantized
    share: float  # of all layers' harm to the task
    saved_bytes: int
    cause: Cause
    detail: str
    tensor: Tensor | None  # where the cause shows
    fix: Fix | None = None


@dataclass(frozen=True)
class Diagnosis:
    whole: Trial
    sensitivities: list[Sensitivity]  # the most noise for each byte saved first


def diagnose(
    statistics: Statistics,
    plan: Plan,
    calibration: Calibration | None,
    samples: Samples,
    progress: Progress = SILENT,
    task: TaskRequest = INFERRED,
) -> Diagnosis:
    """Fixes are tried for the worst few layers, on the plan's own recipe."""
    layers = [layer for layer in find_layers(plan) if _is_changed(plan, layer)]
    with Trials(statistics, calibration, progress, task) as trials:
        eval_set = trials.eval_set(samples, _SAMPLES)
        whole = trials.run(eval_set, plan.recipe)
        recipes = [alone(plan, layer, activations=on) for layer in layers for on in (True, False)]
        results = list(
            trials.run_each(trials.layer_eval_set(samples, _SAMPLES), recipes, "Measuring each layer")
        )
        measured = [
            (layer, a, b) for layer, a, b in zip(layers, results[::2], results[1::2], strict=True) if a and b
        ]
        total = sum(both.score.loss for _, both, _ in measured)
        sensitivities = []
        for layer, both, weights_only in measured:
            explain = _weight_cause if 2 * weights_only.score.loss >= both.score.loss else _activation_cause
            share = both.score.loss / total if 0 < total < np.inf else float(both.score.loss > 0)
            cause = explain(statistics, plan, calibration, layer)
            sensitivities.append(Sensitivity(layer, both.score, share, _saved_bytes(plan, layer), *cause))
        sensitivities.sort(key=lambda sensitivity: -sensitivity.share / max(sensitivity.saved_bytes, 1))
        # A large layer can be low on that list and still make most of the noise.
        loudest = sorted(sensitivities, key=lambda sensitivity: -sensitivity.share)[: _LAYERS_TO_FIX // 2]
        ideas = [
            (sensitivity, label, recipe)
            for sensitivity in dict.fromkeys(sensitivities[:_LAYERS_TO_FIX] + loudest)
            for label, recipe in _ideas(plan, calibration, sensitivity)
            if recipe != plan.recipe
        ]
        fixes: dict[Sensitivity, list[Fix]] = {}
        tried = trials.run_each(eval_set, [recipe for _, _, recipe in ideas], "Trying fixes")
        for (sensitivity, label, recipe), trial in zip(ideas, tried, strict=True):
            gain = trial.score.gain_over(whole.score) if trial else 0
            if trial and gain >= _NOTICEABLE_DB:
                fixes.setdefault(sensitivity, []).append(Fix(label, recipe, gain, trial.size - whole.size))
    return Diagnosis(
        whole, [replace(sensitivity, fix=_pick(fixes.get(sensitivity, []))) for sensitivity in sensitivities]
    )


def _pick(fixes: list[Fix]) -> Fix | None:
    """Ideas come mildest first, and a mild one that gets most of the gain is the one to offer."""
    most = max((fix.gain_db for fix in fixes), default=0)
    return next((fix for fix in fixes if fix.gain_db >= 0.7 * most), None)


def _saved_bytes(plan: Plan, layer: Layer) -> int:
    return sum(w.dtype.nbytes(w.size) - plan.dtype_of(w).nbytes(w.size) for w in layer.weights)


def _is_changed(plan: Plan, layer: Layer) -> bool:
    is_integer = any(plan.of_operator(operator).kernel in ("int8", "int16") for operator in layer.operators)
    return is_integer or any(plan.of_tensor(weight).encoding for weight in layer.weights)


def _weight_cause(
    statistics: Statistics, plan: Plan, _calibration: Calibration | None, layer: Layer
) -> tuple[Cause, str, Tensor | None]:
    weight = max(layer.weights, key=lambda tensor: tensor.size, default=None)
    decision = plan.of_tensor(weight) if weight else None
    if not weight or not decision or not decision.encoding:
        return "weight rounding", "", weight
    if decision.encoding.is_quantized and decision.range_method not in (None, "minmax", "mse"):
        histogram, (lows, highs) = statistics.histogram(decision.values or weight), decision.encoding.limits
        # Where channels have their own ranges, this is only what even the widest of them would clip.
        (clipping,), (clipped,) = ranges.clipping(
            histogram, lows.min(keepdims=True), highs.max(keepdims=True)
        )
        if clipping > 2 * np.mean(decision.encoding.scale**2) / 12 * histogram.total:
            detail = f"{text.share(clipped / histogram.total)} of its weights lie beyond their range"
            return "a clipped weight", detail, weight
    if (ratio := weight_spread(statistics, plan, weight)) > OUTLIER_RATIO:
        detail = f"its weights share one scale, and a channel is {text.number(ratio)} times the typical"
        return "an outlier channel", detail, weight
    return (
        "weight rounding",
        f"its weights are {decision.encoding.label}, rounded {_rounded(decision.rounding)}",
        weight,
    )


def _rounded(rounding: str | None) -> str:
    return "to nearest" if not rounding else "in balance" if rounding == "balanced" else "with compensation"


def _activation_cause(
    _statistics: Statistics, plan: Plan, calibration: Calibration | None, layer: Layer
) -> tuple[Cause, str, Tensor | None]:
    worst: tuple[float, Cause, str, Tensor | None] = (
        0,
        "a coarse activation",
        "its input is rounded to int8 as it runs",
        layer.lead.input(0),
    )
    for tensor, encoding in _activations(plan, layer) if calibration else ():
        histogram = calibration and calibration.histograms.get(tensor)
        if (
            not calibration
            or not histogram
            or not (signal := float(histogram.nonzero_counts @ histogram.centres**2))
        ):
            continue
        (clipping,), (clipped,) = ranges.clipping(histogram, *encoding.limits)
        rounding = float(encoding.scale[0]) ** 2 / 12 * (histogram.total - histogram.zeros)
        name = f'"{text.elided(tensor.label, 40)}"'
        channels = None if tensor in plan.gains else calibration.extremes()[tensor].by_channel
        ratio = spread(channels[1] - channels[0]) if channels else 1
        found: tuple[Cause, str]
        if clipping > 2 * rounding:
            found = (
                "a clipped activation",
                f"{text.share(clipped / histogram.total)} of {name} lies beyond its range",
            )
        elif ratio > OUTLIER_RATIO:
            found = (
                "an outlier channel",
                f"one channel of {name} spans {text.number(ratio)} times the typical one",
            )
        else:
            steps = (signal / max(1, histogram.total - histogram.zeros)) ** 0.5 / float(encoding.scale[0])
            found = (
                "a coarse activation",
                f"{name} is rounded to 1 part in {steps:,.0f}, and later layers magnify the error",
            )
        if (noise := float(clipping + rounding) / signal) > worst[0]:
            worst = (noise, found[0], found[1], tensor)
    return worst[1:]


def _activations(plan: Plan, layer: Layer) -> Iterator[tuple[Tensor, Encoding]]:
    tensors = (
        tensor for op in layer.operators for tensor in (*op.inputs, *op.outputs) if tensor and not tensor.data
    )
    for tensor in dict.fromkeys(tensors):
        decision = plan.of_tensor(tensor)
        if (encoding := decision.encoding or decision.read_as) and len(encoding.scale) == 1:
            yield tensor, encoding


def _ideas(
    plan: Plan, calibration: Calibration | None, sensitivity: Sensitivity
) -> Iterator[tuple[str, Recipe]]:
    model, recipe, layer = plan.model, plan.recipe, sensitivity.layer

    def for_weights(**changes: object) -> Recipe:
        return with_rules(model, recipe, dict.fromkeys(layer.weights, changes))

    if sensitivity.tensor and sensitivity.tensor in layer.weights:
        if sensitivity.cause == "a clipped weight":
            yield f"Use the {ranges.METHOD_LABELS['minmax']} range", for_weights(range="minmax")
        if sensitivity.cause == "an outlier channel":
            yield "Give each channel its own scale", for_weights(granularity="channel")
        if calibration and not plan.of_tensor(sensitivity.tensor).rounding:
            yield "Round with compensation", for_weights(rounding="compensated")
        if wider := _WIDER.get(plan.dtype_of(sensitivity.tensor)):
            yield f"Store its weights as {wider}", for_weights(type=wider)
    elif not mode_of(recipe).is_integer:
        yield "Compute in float, with float16 weights", for_weights(type="float16")
    else:
        if sensitivity.tensor and calibration:
            method = "minmax" if sensitivity.cause == "a clipped activation" else "mse"
            yield (
                f"Use the {ranges.METHOD_LABELS[method]} range",
                with_rules(model, recipe, {sensitivity.tensor: {"range": method}}),
            )
        if sensitivity.cause == "an outlier channel" and calibration:
            yield "Equalize channels", replace(recipe, equalize=True)
            if not recipe.integer_only:
                yield "Smooth outliers", replace(recipe, smooth=True)
        for precision in ("int16", "float32"):
            for whom, operators in (
                ("it", layer.operators),
                ("it and its neighbours", _with_neighbours(plan, layer)),
            ):
                weights = (stored_constant(t) for op in operators for t in op.inputs if t)
                kept = {
                    w: {"type": plan.dtype_of(w).label} for w in weights if w and plan.of_tensor(w).is_weight
                }
                rules = dict.fromkeys(operators, precision)
                yield f"Give {whom} {precision} activations", with_rules(model, recipe, kept, rules)


def _with_neighbours(plan: Plan, layer: Layer) -> tuple[Operator, ...]:
    """A tensor stays coarse for as long as the operator on its other side is int8."""
    tensors = [tensor for tensor, _ in _activations(plan, layer)]
    touching = (op for tensor in tensors for op in (tensor.producer, *tensor.consumers) if op)
    return tuple(
        dict.fromkeys((*layer.operators, *(op for op in touching if plan.of_operator(op).kernel == "int8")))
    )
