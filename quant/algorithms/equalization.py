"""Cross-layer equalization: a layer's quiet channels are amplified, and the next layer's weights undo it.

An activation has one scale for all channels, so a quiet channel gets few steps. The float function stays
the same, except that RELU6 clips an amplified channel sooner; no channel is amplified so far that this, or
the tensor's range, affects any value seen in calibration. Without samples, the rows of a dense weight are
evened out in the same way, since they too share one scale.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from quantscope.quant.algorithms.gains import amplified_histograms, is_private, rescaled
from quantscope.quant.analysis.channel_gains import nearest_gains
from quantscope.quant.base.memory import Memory
from quantscope.quant.calibrate.layer import MatrixLayer
from quantscope.quant.numerics.encoded import scaled
from quantscope.quant.numerics.encoding import FLOAT32
from quantscope.quant.numerics.histogram import Histogram
from quantscope.quant.numerics.tiles import Layout
from quantscope.quant.numerics.values import real_tiles
from quantscope.quant.operators.activations import NONE, RELU, RELU6
from quantscope.quant.operators.table import bias_of, facts_of
from quantscope.quant.plan.draft import Draft
from quantscope.quant.plan.effort import affordable_kinds
from quantscope.quant.plan.plan import TensorDecision
from quantscope.quant.plan.storage import below_threshold
from quantscope.quant.recipe.recipe import NeedsSamples
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Operator, Tensor

if TYPE_CHECKING:
    from quantscope.quant.calibrate.calibration import Calibration

_PROPORTIONAL_ACTIVATIONS = (NONE, RELU, RELU6)
_MOST_GAIN, _UNEVEN_ROWS = 32, 3
# Powers of the room that a channel has. Less than all of it is used, since new samples reach further.
_MOST_OF_ROOM, _BEFORE_DEPTHWISE = 0.85, 0.75


def equalize(draft: Draft) -> None:
    """Swaps the draft's constants and histograms for their equalized forms."""
    calibration, recipe = draft.calibration, draft.recipe
    memory: Memory = calibration or draft.statistics
    if "equalize" in draft.mode.ignores:
        return
    if recipe.equalize and calibration:
        every = calibration.keep(
            equalize, lambda: _find_gains(draft, partial(_measured_reach, draft, calibration))
        )
    elif recipe.equalize and draft.mode.is_integer:
        raise NeedsSamples('"equalize" needs samples. Add data (--data), or turn it off.')
    elif recipe.weight_range == "auto" and not (calibration or draft.mode.is_integer):
        every = _gains_for_weights(draft)
    else:
        return
    # A range that the user set is in the original's units.
    draft.gains = {
        tensor: gains
        for tensor, gains in every.items()
        if not any(isinstance(draft.rule(t).range, tuple) for t in (tensor, *_touched(draft, tensor)))
    }
    if calibration and draft.mode.is_integer:
        counted = calibration.keep(
            (equalize, Histogram), lambda: amplified_histograms(draft, calibration, every)
        )
        draft.equalized_histograms = {tensor: counted[tensor] for tensor in draft.gains}
    if not draft.gains:
        return
    originals, draft.constants = draft.constants, dict(draft.constants)
    for tensor, gains in draft.gains.items():
        assert tensor.producer is not None
        changes = [(tensor.producer.inputs[1], facts_of(tensor.producer).axis or 0, gains)]
        changes += [(bias_of(tensor.producer), 0, gains)]
        changes += [(reader.inputs[1], -1, 1 / gains) for reader in tensor.consumers]
        for read, axis, factors in changes:
            if read is not None:
                draft.constants[read] = rescaled(memory, draft.constants[read], tensor, axis, factors)
    draft.equalized = [
        draft.constants[read] for read in originals if draft.constants[read] is not originals[read]
    ]


def store_equalized(draft: Draft) -> None:
    """A constant that the planner left as it was still needs its new values."""
    for constant in draft.equalized:
        decision = draft.tensors.get(constant.stored) or TensorDecision("float32")
        decision = (
            decision if decision.encoding else replace(decision, encoding=FLOAT32, values=constant.values)
        )
        draft.store(constant, replace(decision, reason=f"{decision.reason}; channels equalized"))
    for tensor in draft.gains:
        decision = draft.tensors.get(tensor) or TensorDecision("float32")
        how = "smoothed" if tensor in draft.smoothed else "equalized"
        draft.tensors[tensor] = replace(decision, reason=f"{decision.reason}; channels {how}")


def _touched(draft: Draft, tensor: Tensor) -> list[Tensor]:
    layers = [layer for layer in (tensor.producer, *tensor.consumers) if layer]
    return [draft.constants[read].stored for layer in layers if (read := layer.inputs[1])]


def _can_amplify(draft: Draft, operator: Operator) -> bool:
    if (
        not MatrixLayer.of(operator)
        or len(operator.outputs) != 1
        or not is_private(draft, operator.inputs[1])
    ):
        return False
    result, bias = operator.outputs[0], bias_of(operator)
    if operator.option("fused_activation_function", 0) not in _PROPORTIONAL_ACTIVATIONS or not result.shape:
        return False
    if bias and not (is_private(draft, bias) and bias.shape == result.shape[-1:]):
        return False
    if result in result.subgraph.outputs or not result.consumers:
        return False
    return all(
        (layer := MatrixLayer.of(reader))
        and layer.channels == result.shape[-1]
        and (layer.is_depthwise or layer.groups == 1)
        and result not in reader.inputs[1:]
        and is_private(draft, reader.inputs[1])
        for reader in result.consumers
    )


def _measured_reach(draft: Draft, calibration: Calibration, operator: Operator) -> Array | None:
    found = calibration.extremes(draft.progress).get(operator.outputs[0])
    return np.maximum(-found.by_channel[0], found.by_channel[1]) if found and found.by_channel else None


def _gains_for_weights(draft: Draft) -> dict[Tensor, Array]:
    """Without samples: for dense layers whose one scale is set by a few loud rows."""
    if draft.recipe.weight_type == "int4" or "FULLY_CONNECTED" not in affordable_kinds(draft):
        return {}
    every = draft.statistics.keep(equalize, lambda: _find_gains(draft, partial(_reach_of_rows, draft)))
    weights = {
        tensor: draft.constants[w] for tensor in every if tensor.producer and (w := tensor.producer.inputs[1])
    }
    return {tensor: every[tensor] for tensor, weight in weights.items() if not below_threshold(draft, weight)}


def _reach_of_rows(draft: Draft, operator: Operator) -> Array | None:
    """Only samples could tell how far a channel may be amplified before a RELU6 clips it."""
    weight = operator.inputs[1]
    if (
        not weight
        or operator.kind != "FULLY_CONNECTED"
        or operator.option("fused_activation_function") == RELU6
    ):
        return None
    low, high, _ = draft.statistics.extent(draft.constants[weight].values, 0)
    reach: Array = np.maximum(-low, high)
    return reach if reach.max() > _UNEVEN_ROWS * np.median(reach[reach > 0] if reach.any() else 1) else None


def _find_gains(draft: Draft, reach_of: Callable[[Operator], Array | None]) -> dict[Tensor, Array]:
    sharers = Counter(constant.stored.data for constant in draft.constants.values())
    found = {}
    for operator in draft.model.operators():
        if not _can_amplify(draft, operator) or (reach := reach_of(operator)) is None:
            continue
        result = operator.outputs[0]
        if not 0 < reach.max() < np.inf or any(sharers[t.data] > 1 for t in _touched(draft, result)):
            continue
        is_live = reach > 0
        room = np.divide(reach.max(), reach, out=np.ones(len(reach)), where=is_live, dtype=np.float64)
        mixing = [r.inputs[1] for r in result.consumers if r.kind != "DEPTHWISE_CONV_2D"]
        if mixing:
            # Their weights share a scale across these channels, so the burden is split between the two.
            weight = np.max([_column_weight(draft, draft.constants[w].values) for w in mixing if w], axis=0)
            wanted = np.sqrt(room * weight / max(np.median(weight[is_live]), 1e-12))
        else:
            wanted = room**_BEFORE_DEPTHWISE
        gains = nearest_gains(wanted.clip(1, np.minimum(_MOST_GAIN, room**_MOST_OF_ROOM)))
        if (gains > 1).any():
            found[result] = gains
    return found


def _column_weight(draft: Draft, weights: Tensor) -> Array:
    """For each input channel, the root mean square of its weights, each relative to its row's largest."""
    low, high, _ = draft.statistics.extent(weights, 0)
    relative = scaled(weights, 0, 1 / np.maximum(np.maximum(-low, high), np.float32(1e-30)))
    squares = np.zeros(weights.shape[-1])
    for tile, values in real_tiles(relative, Layout.of(weights.shape, len(weights.shape) - 1)):
        squares[tile.channels] += np.square(values).sum(axis=(0, 2))
    return np.sqrt(squares)
