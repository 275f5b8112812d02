"""Refitting: each layer in turn is fitted, by least squares, to the inputs that the quantized layers before
it really give, and so makes up for part of their error."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import takewhile

import numpy as np

from quantscope.quant.analysis.cost import macs
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base.progress import Progress
from quantscope.quant.calibrate.calibration import Calibration
from quantscope.quant.calibrate.layer import MatrixLayer
from quantscope.quant.calibrate.moments import Sums
from quantscope.quant.numerics.gptq import Moments
from quantscope.quant.numerics.values import float_constant, real_values
from quantscope.quant.operators.table import bias_of
from quantscope.quant.plan.constants import Constant, constants_of
from quantscope.quant.plan.plan import Plan
from quantscope.quant.rewrite.rewrite import rewrite
from quantscope.quant.runtime.placing import placing
from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.runtime.runner import Runner
from quantscope.quant.runtime.worker import Worker
from quantscope.quant.samples.sample import Samples
from quantscope.schema.model import Operator, Tensor

# Each layer costs a run of both models, so a deep model has only some of its layers refitted.
_MOST_LAYERS, _WIDEST_LAYER = 32, 1024
_FEWEST_SAMPLES, _MOST_SAMPLES, _MACS_A_LAYER = 16, 96, 2 * 10**9
_RIDGE = 0.01
_Replan = Callable[[dict[Tensor, Constant]], Plan]


def refit(
    statistics: Statistics, plan: Plan, replan: _Replan, progress: Progress, calibration: Calibration
) -> Plan:
    """`replan` plans the same recipe again, with some constants replaced."""
    if not (layers := _refittable(plan, constants_of(statistics))):
        return plan
    work = partial(_refit, statistics, plan, replan, layers, progress, calibration)
    return calibration.remember((refit, plan.recipe), work, sum(w.size * 5 for w in plan.tensors if w.data))


def _refittable(plan: Plan, constants: dict[Tensor, Constant]) -> list[tuple[Operator, MatrixLayer]]:
    sharers = Counter(constant.stored.data for constant in constants.values())

    def own(tensor: Tensor | None) -> Constant | None:
        constant = constants.get(tensor) if tensor else None
        return constant if constant and len(constant.uses) == 1 and not constant.is_output else None

    found = []
    for operator in plan.model.operators():
        weight, bias = own(operator.input(1)), bias_of(operator)
        if (
            not weight
            or plan.of_tensor(weight.stored).rounding != "refitted"
            or not (layer := MatrixLayer.of(operator))
        ):
            continue
        if bias and not (own(bias) and bias.size * layer.columns == weight.stored.size):
            continue
        if layer.columns <= _WIDEST_LAYER and sharers[weight.stored.data] == 1 and not weight.trained_grids:
            found.append((operator, layer))
    return found[:: -(-len(found) // _MOST_LAYERS) or 1]


def _refit(
    statistics: Statistics,
    plan: Plan,
    replan: _Replan,
    layers: list[tuple[Operator, MatrixLayer]],
    progress: Progress,
    calibration: Calibration,
) -> Plan:
    originals, quiet = constants_of(statistics), progress.quiet()
    affordable = _MACS_A_LAYER // max(1, sum(map(macs, plan.model.operators())))
    samples = calibration.fitting.first(min(_MOST_SAMPLES, max(_FEWEST_SAMPLES, affordable)))
    changed: dict[Tensor, Constant] = {}
    with Worker(quiet) as worker:
        for number, (operator, layer) in enumerate(layers):
            progress.report("Refitting layers", number / len(layers))
            # Unpruned, it is as wide as the original.
            with rewrite(replace(plan, pruning=None), statistics, quiet) as built, placing(quiet) as place:
                source = built.tensors.get(operator.inputs[0]) if operator.inputs[0] else None
                if source is None or source.producer is None:
                    continue
                pair = place(plan.model), place(built.model)
                arguments = _measure, pair, samples, layer, source.index
                moments = calibration.watching(partial(worker.call, *arguments, seconds=pair[1].step_seconds))
            if moments:
                changed |= _fitted(operator, layer, originals, moments)
                plan = replan(changed)
    return plan


def _measure(
    pair: tuple[Runnable, Runnable], samples: Samples, layer: MatrixLayer, index: int, xnnpack: bool
) -> Moments | None:
    """In the child: the moments of the quantized model's input to the layer, beside what that input lacks."""
    original, quantized = (
        Runner(runnable, xnnpack=xnnpack, keep_tensors=True, loops=samples.loops) for runnable in pair
    )
    sums = Sums(2 * layer.columns)
    for sample in samples:
        frames = zip(*(runner.trace(sample) for runner in (original, quantized)), strict=False)
        for before, after in takewhile(lambda both: both[0].subgraph == both[1].subgraph, frames):
            if before.subgraph == layer.source[0]:
                wanted, given = before.tensor(layer.source[1]), after.tensor(index)
                if wanted.size and wanted.shape == given.shape:
                    sums.add(np.concatenate([layer.rows(given), layer.rows(wanted - given)], axis=2))
    return sums.moments()


def _fitted(
    operator: Operator, layer: MatrixLayer, constants: dict[Tensor, Constant], moments: Moments
) -> Iterator[tuple[Tensor, Constant]]:
    weight, bias = (
        constants[tensor] if tensor else None for tensor in (operator.inputs[1], bias_of(operator))
    )
    assert weight is not None
    width = layer.columns
    (covariance,) = moments.bands
    if not bias:  # Nothing else would take up the mean.
        covariance = covariance + moments.mean[:, :, None] * moments.mean[:, None]
    given, lacking = covariance[:, :width, :width].astype(np.float64), covariance[:, width:, :width]
    # The fewer rows for the width, the more of the fit would be chance.
    ridge = np.trace(given, axis1=1, axis2=2) / width * (_RIDGE + width / moments.count) + 1e-30
    old = layer.as_matrices(real_values(weight.values))
    change = old @ lacking @ np.linalg.inv(given + ridge[:, None, None] * np.eye(width)) * (old != 0)
    values = layer.as_weights(old + change).reshape(weight.stored.shape)
    yield weight.read, replace(weight, new_values=float_constant(weight.stored.name, values))
    if bias:
        mean_given, mean_lacking = moments.mean[:, :width, None], moments.mean[:, width:, None]
        shifted = real_values(bias.values) + (old @ mean_lacking - change @ mean_given).ravel()
        yield bias.read, replace(bias, new_values=float_constant(bias.stored.name, shifted))
