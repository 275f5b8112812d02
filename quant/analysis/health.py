"""What is odd about a model's constants, whatever the recipe: dead and outlier channels, extreme values."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from quantscope.quant.analysis.cost import FROZEN_LAYERS, holds_reals, multiplies, stored_constant
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base import text
from quantscope.quant.base.progress import SILENT, Progress
from quantscope.quant.numerics.encoding import FLOAT16_LARGEST, FLOAT16_SMALLEST
from quantscope.quant.numerics.sparse import dense_values
from quantscope.quant.numerics.values import float_constant
from quantscope.quant.operators.table import facts_of, weight_axis
from quantscope.schema.dtypes import Array, DType
from quantscope.schema.model import Model, Operator, Tensor
from quantscope.schema.sources import Source

OUTLIER_RATIO = 6
_NEGLIGIBLE = 1e-7  # Beside the widest channel, this is about float32's own rounding error.
_FEWEST_CHANNELS = 4  # Fewer have no typical one.
_LEAST_DUPLICATE_BYTES = 1024


class Symptom(NamedTuple):
    code: str
    tensor: Tensor
    text: str
    extent: float  # how bad it is among those of its code: elements, a ratio or bytes


class Checkup(NamedTuple):
    symptoms: tuple[Symptom, ...]
    weights: int  # elements of the convolutions, dense and recurrent layers


class _Weight(NamedTuple):
    values: Tensor
    axis: int  # of its output channels
    input_axis: int | None


def check_constants(statistics: Statistics, progress: Progress = SILENT) -> Checkup:
    """Reads every constant once for each model."""
    return statistics.keep(Checkup, lambda: _check(statistics, progress))


def _check(statistics: Statistics, progress: Progress) -> Checkup:
    weights = dict(_weights(statistics.model))
    constants = [tensor for tensor in statistics.model.tensors() if holds_reals(tensor)]
    views = [weights[t][:2] if t in weights else (t, None) for t in constants]
    statistics.measure_extents(views, progress)
    symptoms: list[Symptom] = []
    widths: dict[Tensor, Array] = {}
    for tensor, (values, axis) in zip(constants, views, strict=True):
        progress.check()
        extent = statistics.extent(values, axis)
        symptoms += _extremes(tensor, extent.reach, extent.non_finite, tensor in weights)
        if tensor in weights and not extent.non_finite:
            widths[tensor] = np.maximum(-extent.low, extent.high)
            symptoms += _outliers(tensor, widths[tensor])
    # Only a model with dead filters is worth a second pass, for the weights that would have read them.
    if any(_is_dead(found).any() for found in widths.values()):
        for tensor, found in widths.items():
            progress.check()
            symptoms += _dead(statistics, tensor, weights[tensor], found)
    symptoms += _duplicates(statistics)
    return Checkup(tuple(symptoms), sum(tensor.size for tensor in weights))


def _weights(model: Model) -> Iterator[tuple[Tensor, _Weight]]:
    for operator in filter(multiplies, model.operators()):
        for slot in facts_of(operator).weights or (1,):
            tensor = _constant(operator.input(slot))
            if not tensor or not holds_reals(tensor) or len(tensor.shape) < 2:
                continue
            if not tensor.sparsity:
                yield tensor, _Weight(tensor, *_axes(operator, len(tensor.shape)))
            elif (dense := dense_values(tensor)) is not None:
                yield tensor, _Weight(float_constant(tensor.name, dense), *_axes(operator, dense.ndim))


def _constant(tensor: Tensor | None) -> Tensor | None:
    """A frozen graph's layer reads its weight through an Identity."""
    if tensor and tensor.producer and tensor.producer.kind == "Identity":
        tensor = tensor.producer.input(0)
    return tensor and stored_constant(tensor)


def _axes(operator: Operator, rank: int) -> tuple[int, int | None]:
    """Where a weight has its output channels, and its input channels if it mixes them."""
    last = rank - 1
    if operator.kind == "DepthwiseConv2dNative":
        return last - 1, None
    if operator.kind == "CONV_3D_TRANSPOSE" or operator.option("transpose_b") or operator.option("adj_y"):
        return last - 1, last
    if operator.kind in (*FROZEN_LAYERS, "BATCH_MATMUL", "CONV_3D"):
        return last, last - 1
    axis = min(weight_axis(operator, rank), last)
    return axis, None if axis == last else last


def _is_dead(widths: Array) -> Array:
    # Without the cap at 1, a single huge weight would make all ordinary channels look dead.
    return widths <= _NEGLIGIBLE * min(1.0, float(widths.max()))


def _dead(statistics: Statistics, tensor: Tensor, weight: _Weight, widths: Array) -> Iterator[Symptom]:
    sides = {"output": _is_dead(widths)}
    if weight.input_axis is not None:
        low, high, _ = statistics.extent(weight.values, weight.input_axis)
        sides["input"] = _is_dead(np.maximum(-low, high))
    counts = [
        f"{dead.sum():,} of {len(dead):,} {side} channels" for side, dead in sides.items() if dead.any()
    ]
    if counts:
        share = 1 - float(np.prod([1 - dead.mean() for dead in sides.values()]))
        said = f"Dead in {' and '.join(counts)}, which is {text.share(share)} of its weights."
        yield Symptom("dead-channels", tensor, said, round(share * tensor.size))


def _outliers(tensor: Tensor, widths: Array) -> Iterator[Symptom]:
    live = widths[~_is_dead(widths)].astype(np.float64)
    if len(live) >= _FEWEST_CHANNELS and (ratio := float(live.max() / np.median(live))) >= OUTLIER_RATIO:
        said = f"Channel {int(widths.argmax())} is {text.number(ratio)} times as wide as the typical one."
        yield Symptom("outlier-channels", tensor, said, ratio)


def _extremes(tensor: Tensor, reach: float, non_finite: int, is_weight: bool) -> Iterator[Symptom]:
    if non_finite:
        said = f"It has {text.counted(non_finite, 'NaN or infinite value')}."
        yield Symptom("non-finite", tensor, said, non_finite)
    if tensor.dtype is not DType.FLOAT32:
        return
    if reach > FLOAT16_LARGEST:
        said = f"Its values reach {text.number(reach)}, and float16 ends at 65,504."
        yield Symptom("beyond-float16", tensor, said, reach / FLOAT16_LARGEST)
    elif is_weight and 0 < reach < FLOAT16_SMALLEST:  # A lone epsilon is meant to be that small.
        said = f"Its values are at most {text.number(reach)}, too small for float16."
        yield Symptom("beyond-float16", tensor, said, FLOAT16_SMALLEST / reach)


def _duplicates(statistics: Statistics) -> Iterator[Symptom]:
    repeats = statistics.duplicates()
    owners: dict[Source, Tensor] = {}
    for tensor in statistics.model.tensors():
        if tensor.data:
            owners.setdefault(tensor.data, tensor)
    for source, first in repeats.items():
        if source.nbytes >= _LEAST_DUPLICATE_BYTES:
            said = f'It repeats the {text.size(source.nbytes)} of "{text.elided(owners[first].label)}".'
            yield Symptom("duplicate-constant", owners[source], said, source.nbytes)
