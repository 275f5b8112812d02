"""Activation-aware channel scaling, after AWQ and SmoothQuant, for dense layers with float activations.

A hybrid kernel gives each row of its input one scale, and each row or block of its weights another. A few
loud channels then take the steps from all the others, and their weights' errors count most. So the quiet
channels are amplified, and the weights' columns make up for it. A normalization's gain does the amplifying
where there is one, and a MUL elsewhere.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from quantscope.quant.algorithms.gains import is_private
from quantscope.quant.analysis.channel_gains import nearest_gains
from quantscope.quant.calibrate.layer import MatrixLayer
from quantscope.quant.numerics.encoded import scaled
from quantscope.quant.numerics.gptq import Moments
from quantscope.quant.numerics.tiles import Layout
from quantscope.quant.numerics.values import real_tiles
from quantscope.quant.plan import storage
from quantscope.quant.plan.constants import Constant
from quantscope.quant.plan.draft import Draft
from quantscope.quant.plan.effort import is_text_transformer
from quantscope.quant.plan.guessing import guessed_moments
from quantscope.quant.recipe.recipe import NeedsSamples
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Operator, Tensor

# The papers' 0.5 suits eight bits a little better, and at four bits it undid the gain.
_POWER = 0.3
_LEAST_GAIN_DB, _LEAST_GAIN_DB_AT_FOUR_BITS, _FLOOR = 1.5, 10, 0.1


class _Group(NamedTuple):
    """Weights that take the same gains: those with one input, and their twins in other signatures."""

    sources: list[Tensor]
    weights: list[Constant]


class _Scaling(NamedTuple):
    gains: Array
    values: dict[object, Tensor]  # the weights' new ones, by buffer
    decibels: float  # less noise, as estimated


def scale_channels(draft: Draft) -> None:
    recipe = draft.recipe
    if "smooth" in draft.mode.ignores:
        return
    if recipe.smooth and draft.calibration:
        known = draft.measured_moments()
    elif (recipe.smooth or recipe.weight_range == "auto") and is_text_transformer(draft.statistics):
        known = guessed_moments(draft)
    elif recipe.smooth:
        raise NeedsSamples('"smooth" needs samples. Add data (--data), or turn it off.')
    else:
        return
    before, draft.constants = draft.constants, dict(draft.constants)
    for group in _groups(draft) if known else ():
        key = scale_channels, *(weight.values for weight in group.weights), *_moments(group, known)
        scaling = draft.memory.remember(key, partial(_scaling, group, known))
        if scaling and scaling.decibels >= _least_gain(draft, group):
            _apply(draft, group, scaling)
    changed = {constant.read for constant in draft.equalized}
    draft.equalized = [c for read, c in draft.constants.items() if read in changed or c is not before[read]]


def _groups(draft: Draft) -> list[_Group]:
    readers: dict[Tensor, list[Constant]] = defaultdict(list)
    for constant in draft.constants.values():
        for operator, slot in constant.uses:
            if operator.kind == "FULLY_CONNECTED" and slot == 1 and (source := operator.inputs[0]):
                readers[source].append(constant)
    groups: list[_Group] = []
    seen: set[Tensor] = set()
    for start in (source for source in readers if source not in seen):
        sources, weights = [start], dict[Constant, None]()
        seen.add(start)
        for source in sources:  # It grows.
            weights |= dict.fromkeys(twin for weight in readers[source] for twin in draft.twins(weight))
            for operator, _ in (use for weight in weights for use in weight.uses):
                if (other := operator.inputs[0]) and other in readers and other not in seen:
                    seen.add(other)
                    sources.append(other)
        if all(_can_undo(draft, weight) for weight in weights) and draft.gains.keys().isdisjoint(sources):
            groups.append(_Group(sources, [draft.constants[weight.read] for weight in weights]))
    return groups


def _can_undo(draft: Draft, weight: Constant) -> bool:
    """A range that the user set is in the original's units, and a tied table's rows are read as they are."""
    stored = weight.stored
    if weight.is_output or weight.trained_grids or stored.is_quantized or stored.sparsity:
        return False
    if storage.below_threshold(draft, weight) or isinstance(draft.constant_rule(weight).range, tuple):
        return False
    return all(
        operator.kind == "FULLY_CONNECTED"
        and slot == 1
        and MatrixLayer.of(operator)
        and (source := operator.inputs[0])
        and (source.shape_signature or source.shape)[-1:] == stored.shape[1:]
        for operator, slot in weight.uses
    )


def _layers(group: _Group) -> list[Operator]:
    return [operator for weight in group.weights for operator, _ in weight.uses]


def _moments(group: _Group, known: Mapping[MatrixLayer, Moments]) -> list[Moments]:
    layers = dict.fromkeys(map(MatrixLayer.of, _layers(group)))
    return [known[layer] for layer in layers if layer and layer in known]


def _scaling(group: _Group, known: Mapping[MatrixLayer, Moments]) -> _Scaling | None:
    if not (found := _moments(group, known)):
        return None
    matrices = {weight.values.data: weight.values for weight in group.weights}
    inputs = np.average([m.mean_squares()[0] for m in found], axis=0, weights=[m.count for m in found])
    columns = np.sum([_column_squares(values) for values in matrices.values()], axis=0)
    if not (
        0 < np.median(inputs) * np.median(columns) < np.inf and np.isfinite(inputs.sum() + columns.sum())
    ):
        return None
    # A channel that is far quieter than most may only have been idle so far.
    inputs, columns = (np.maximum(squares, _FLOOR**2 * np.median(squares)) for squares in (inputs, columns))
    room = (columns / inputs) ** (_POWER / 2)
    gains = nearest_gains(room / room.min())
    decibels = 10 * np.log10(_noise(inputs, columns) / _noise(inputs * gains**2, columns / gains**2))
    return _Scaling(
        gains, {data: scaled(values, 1, 1 / gains) for data, values in matrices.items()}, decibels
    )


def _noise(inputs: Array, columns: Array) -> float:
    """Each side's step follows its loudest channels, and its error meets all of the other side."""
    return float(np.linalg.norm(inputs, 3) * columns.sum() + np.linalg.norm(columns, 3) * inputs.sum())


def _column_squares(weights: Tensor) -> Array:
    squares = np.zeros(weights.shape[1])
    for tile, values in real_tiles(weights, Layout.of(weights.shape, 1)):
        squares[tile.channels] += np.einsum("rcx,rcx->c", values, values)
    return squares


def _least_gain(draft: Draft, group: _Group) -> float:
    """At four bits GPTQ recovers most of a modest gain, so only a large one pays for more operators."""
    is_free = all(_norm_gain(draft, source, group) for source in group.sources)
    return _LEAST_GAIN_DB if is_free or draft.recipe.weight_type != "int4" else _LEAST_GAIN_DB_AT_FOUR_BITS


def _apply(draft: Draft, group: _Group, scaling: _Scaling) -> None:
    gains, values, _ = scaling
    for weight in group.weights:
        draft.constants[weight.read] = replace(weight, new_values=values[weight.values.data])
    layers = _layers(group)
    for source in group.sources:
        draft.gains[source] = gains
        if factor := _norm_gain(draft, source, group):
            draft.constants[factor.read] = replace(
                factor, new_values=scaled(factor.values, -1 % len(factor.stored.shape), gains)
            )
        else:
            draft.smoothed[source] = tuple(layer for layer in layers if layer.inputs[0] is source)


def _norm_gain(draft: Draft, source: Tensor, group: _Group) -> Constant | None:
    """The constant with a factor for each channel that `source` ends in, if nothing else reads it."""
    maker = source.producer
    is_own = set(source.consumers) <= set(_layers(group)) and source not in source.subgraph.outputs
    if not is_own or maker is None or len(maker.outputs) != 1:
        return None
    operands = maker.inputs
    if maker.kind == "STABLEHLO_COMPOSITE":  # Its decomposition shows what it does with its inputs.
        (index,) = maker.called_subgraphs.values()
        body = draft.model.subgraphs[index]
        if (maker := body.outputs[0].producer) is None:
            return None
        passed = zip(operands, body.inputs, strict=False)
        operands = [outer for outer, inner in passed if inner.consumers == [maker]]
    if maker.kind != "MUL" or maker.option("fused_activation_function") or maker.inputs[0] is maker.inputs[1]:
        return None
    factors = (draft.constants.get(operand) for operand in operands if operand and is_private(draft, operand))
    return next((f for f in factors if f and f.stored.shape[-1:] == source.shape[-1:]), None)
