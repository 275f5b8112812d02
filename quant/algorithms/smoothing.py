"""Smoothing, after SmoothQuant: outlier channels move out of a dense layer's activations into its weights.

A transformer has a few channels that are a hundred times louder than the rest. Its normalizations, residual
sums and GELUs mix or bend the channels, so no gain passes through them as it does in equalization. They stay
float, and cost little. The dense layers beside them compute in integers on evened channels: a MUL amplifies
the quiet ones on the way in, or restores them on the way out, and the weights make up for it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from quantscope.quant.algorithms.gains import amplified_histograms, is_private, rescaled
from quantscope.quant.analysis.channel_gains import nearest_gains
from quantscope.quant.analysis.cost import multiplies, stored_constant
from quantscope.quant.base import text
from quantscope.quant.operators.activations import NONE, RELU
from quantscope.quant.operators.table import bias_of, keeps_scale
from quantscope.quant.plan.draft import Draft
from quantscope.quant.recipe.recipe import FLOAT_PRECISIONS, NeedsSamples
from quantscope.schema.dtypes import Array, DType
from quantscope.schema.model import Operator, Tensor
from quantscope.schema.sources import Source

if TYPE_CHECKING:
    from quantscope.quant.calibrate.calibration import Calibration

# The loudest channel over the typical one: from where it is an outlier, and from where a MUL pays.
_OUTLIER, _WORTH_A_MUL = 6, 2
# Powers of the room that a channel has. An input's burden is shared with the weights' columns, while an
# output's rows have a scale each. The rest is left for new samples, which reach further.
_OF_INPUTS, _OF_OUTPUTS = 0.6, 0.85


def smooth(draft: Draft) -> None:
    """Leaves the operators around outlier channels float, and gives the dense layers at their edge gains."""
    if not draft.recipe.smooth:
        return
    if (calibration := draft.calibration) is None:
        raise NeedsSamples('"smooth" needs samples. Add data (--data), or turn it off.')
    draft.kept_float, every = calibration.keep(smooth, lambda: _find(draft, calibration))
    counted = calibration.keep(
        (smooth, amplified_histograms), lambda: amplified_histograms(draft, calibration, every)
    )
    constants = dict(draft.constants)
    for tensor, gains in every.items():
        layers = [op for op in _products(tensor) if draft.rules.operators.get(op) not in FLOAT_PRECISIONS]
        if not layers or _is_ruled(draft, tensor):
            continue
        draft.gains[tensor], draft.smoothed[tensor] = gains, tuple(layers)
        draft.equalized_histograms[tensor] = counted[tensor]
        for layer in layers:
            changes = [(layer.inputs[1], 0, gains), (bias_of(layer), 0, gains)]
            for read, axis, factors in (
                changes if layer is tensor.producer else [(layer.inputs[1], 1, 1 / gains)]
            ):
                if read is not None:
                    constants[read] = rescaled(calibration, constants[read], tensor, axis, factors)
    changed = {constant.read for constant in draft.equalized}
    draft.equalized = [
        c for read, c in constants.items() if read in changed or c is not draft.constants[read]
    ]
    draft.constants = constants


def _is_ruled(draft: Draft, tensor: Tensor) -> bool:
    """A range that the user set is in the original's units, and so is another integer operator's."""
    weights = [draft.constants[read].stored for op in _products(tensor) if (read := op.inputs[1])]
    others = [op for op in _neighbours(tensor) if not multiplies(op)]
    return any(isinstance(draft.rule(t).range, tuple) for t in (tensor, *weights)) or any(
        draft.rules.operators.get(op) in ("int8", "int16") for op in others
    )


def _find(draft: Draft, calibration: Calibration) -> tuple[dict[Operator, str], dict[Tensor, Array]]:
    extremes = calibration.extremes(draft.progress)
    sharers = Counter(constant.stored.data for constant in draft.constants.values())
    floats: dict[Operator, str] = {}
    gains: dict[Tensor, Array] = {}
    for operators, tensors in _stretches(draft):
        rooms = {
            tensor: _room(*found.by_channel)
            for tensor in tensors
            if (found := extremes.get(tensor)) and found.by_channel and _takes_gains(draft, tensor, sharers)
        }
        worst = max(rooms, key=lambda tensor: rooms[tensor].max(), default=None)
        if worst is None or rooms[worst].max() < _OUTLIER or draft.qat.marks.keys() & set(tensors):
            continue
        # Moving values adds no noise. Float would only lead from one layer's scale to a product's.
        if all(map(keeps_scale, operators)) and any(t not in rooms for t in tensors if _products(t)):
            continue
        reason = (
            f'it lies beside outlier channels, such as one of "{text.elided(worst.label, 40)}" with '
            f"{rooms[worst].max():.0f} times the typical range"
        )
        floats |= dict.fromkeys([*operators, *_decomposed(draft, operators)], reason)
        for tensor, room in rooms.items():
            is_input = any(map(multiplies, tensor.consumers))
            if room.max() >= _WORTH_A_MUL:
                gains[tensor] = nearest_gains(room ** (_OF_INPUTS if is_input else _OF_OUTPUTS))
    return floats, gains


def _decomposed(draft: Draft, operators: list[Operator]) -> Iterator[Operator]:
    """The steps inside composite operators, such as an RMS norm."""
    subgraphs = draft.model.subgraphs
    for operator in operators:
        if 0 <= (index := operator.called_subgraphs.get("decomposition", -1)) < len(subgraphs):
            yield from (step for step in subgraphs[index].operators if not multiplies(step))


def _room(lows: Array, highs: Array) -> Array:
    """How far each channel is below the loudest. One quieter than most may only have been idle so far."""
    reach = np.maximum(-lows, highs).astype(np.float64)
    if not 0 < reach.max() < np.inf:
        return np.ones(len(reach))
    room: Array = reach.max() / np.maximum(reach, np.median(reach[reach > 0]))
    return room


def _stretches(draft: Draft) -> Iterator[tuple[list[Operator], list[Tensor]]]:
    """The connected runs of operators between matrix products, each with the activations that it touches."""
    seen: set[Operator] = set()
    for start in draft.model.operators():
        if start in seen or multiplies(start):
            continue
        seen.add(start)
        operators, tensors = [start], dict[Tensor, None]()
        for operator in operators:  # It grows.
            for tensor in (*operator.inputs, *operator.outputs):
                if not tensor or tensor in tensors or tensor.dtype is not DType.FLOAT32:
                    continue
                if not stored_constant(tensor):
                    tensors[tensor] = None
                    fresh = [op for op in _neighbours(tensor) if op not in seen and not multiplies(op)]
                    seen.update(fresh)
                    operators += fresh
        yield operators, list(tensors)


def _neighbours(tensor: Tensor) -> list[Operator]:
    return [operator for operator in (tensor.producer, *tensor.consumers) if operator]


def _products(tensor: Tensor) -> list[Operator]:
    return list(filter(multiplies, _neighbours(tensor)))


def _takes_gains(draft: Draft, tensor: Tensor, sharers: Counter[Source | None]) -> bool:
    """Whether all the products that make or read it are dense layers whose weights can undo them."""

    def can_undo(layer: Operator) -> bool:
        weight, bias = layer.input(1), bias_of(layer)
        if layer.kind != "FULLY_CONNECTED" or not weight or not is_private(draft, weight):
            return False
        if len(weight.shape) != 2 or sharers[draft.constants[weight].stored.data] > 1:
            return False
        if layer is not tensor.producer:
            return tensor.shape[-1:] == weight.shape[1:] and tensor not in layer.inputs[1:]
        return (
            tensor.shape[-1:] == weight.shape[:1]
            and layer.option("fused_activation_function", NONE) in (NONE, RELU)
            and (bias is None or (is_private(draft, bias) and bias.shape == weight.shape[:1]))
        )

    # An input or an output may have to be an integer in the original's units.
    is_port = tensor in tensor.subgraph.inputs or tensor in tensor.subgraph.outputs
    return not is_port and bool(layers := _products(tensor)) and all(map(can_undo, layers))
