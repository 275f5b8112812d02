"""The layers that read one weight, with their input statistics: what compensated rounding works from."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from quantscope.quant.analysis.candidates import Grid
from quantscope.quant.base.memory import Memory
from quantscope.quant.calibrate.layer import MatrixLayer
from quantscope.quant.numerics.encoded import pack
from quantscope.quant.numerics.encoding import Encoding
from quantscope.quant.numerics.gptq import Moments, pooled, round_gptq
from quantscope.quant.numerics.values import real_values, values_key
from quantscope.quant.operators.table import bias_of
from quantscope.quant.plan.constants import Constant
from quantscope.quant.plan.draft import Draft
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Operator, Tensor
from quantscope.schema.sources import InMemory

_ELEMENTS_A_SLICE = 2**21  # rows are independent, so a large weight goes through a slice at a time
_KEPT_OF_RANGE = np.array([1, 0.9, 0.8, 0.7, 0.6, 0.5], np.float32)


def reading_layers(draft: Draft, constant: Constant) -> dict[Operator, MatrixLayer]:
    """Empty unless all of its readers are layers of one form that take it as their weight."""
    # Tensors on one buffer go together, or they would no longer be stored once.
    uses = [use for twin in draft.twins(constant) for use in twin.uses]
    layers = {operator: layer for operator, slot in uses if slot == 1 and (layer := MatrixLayer.of(operator))}
    forms = {(layer.groups, layer.columns, layer.is_depthwise) for layer in layers.values()}
    return layers if len(layers) == len(uses) and len(forms) == 1 else {}


@dataclass(frozen=True, eq=False)
class Consumers:
    values: Tensor
    layer: MatrixLayer
    moments: dict[Operator, Moments]
    with_bias: frozenset[Operator]
    memory: Memory

    @staticmethod
    def of(draft: Draft, constant: Constant) -> Consumers | None:
        """None unless it is to be compensated and every reader is a layer that the samples reached."""
        if draft.calibration is None or not draft.uses_gptq(constant):
            return None
        return Consumers.given(draft, constant, draft.moments, draft.calibration)

    @staticmethod
    def given(
        draft: Draft, constant: Constant, inputs: Callable[[Operator], Moments | None], memory: Memory
    ) -> Consumers | None:
        layers = reading_layers(draft, constant)
        moments = {operator: found for operator in layers if (found := inputs(operator))}
        if not moments:
            return None
        with_bias = frozenset(operator for operator in moments if bias_of(operator) in draft.constants)
        return Consumers(constant.values, next(iter(layers.values())), moments, with_bias, memory)

    def rounded(self, encoding: Encoding) -> tuple[InMemory, dict[Operator, Array]]:
        """The stored codes, and for each layer with a bias how much lower its channels now come out."""

        def measure() -> tuple[InMemory, dict[Operator, Array]]:
            codes, errors = [], []
            for part, error in self._slices(encoding):
                codes.append(part)
                errors.append([np.einsum("grc,gc->gr", error, m.mean) for m in self.moments.values()])
            stored = pack(self.layer.as_weights(np.concatenate(codes, axis=1)), encoding.dtype)
            means = zip(self.moments, np.concatenate(errors, axis=2), strict=True)
            return InMemory(stored.tobytes()), {
                op: mean.ravel() for op, mean in means if op in self.with_bias
            }

        return self.memory.remember(self._key(encoding), measure, self.values.size)

    def best_limits(self, grid: Grid, low: Array, high: Array) -> tuple[Array, Array]:
        """For each output channel, the narrowing of its range that leaves the least error in that output."""

        def measure() -> Array:
            noise = []
            for kept in _KEPT_OF_RANGE:
                encoding = grid.format.fit(low * kept, high * kept, grid.axis, grid.block)
                parts = [self._pooled.output_variance(error) for _, error in self._slices(encoding)]
                noise.append(np.concatenate(parts, axis=1).ravel())
            by_scale = np.sum(noise, axis=1, keepdims=True) if len(low) == 1 else np.array(noise)
            best = _KEPT_OF_RANGE[by_scale.argmin(axis=0)]
            return np.repeat(best, len(low) // len(best))

        kept = self.memory.remember(self._key(grid), measure)
        return low * kept, high * kept

    def _key(self, what: object) -> tuple[object, ...]:
        return Consumers, what, values_key(self.values), *self.moments.values()

    @cached_property
    def _pooled(self) -> Moments:
        return pooled([m if op in self.with_bias else m.about_zero() for op, m in self.moments.items()])

    def _slices(self, encoding: Encoding) -> Iterator[tuple[Array, Array]]:
        """Codes, and the weights' errors, a few output channels at a time."""
        layer, values = self.layer, self.values
        channels, run = encoding.layout(values.shape)
        shape = (values.size // (channels * run), channels, run)
        weights = layer.as_matrices(real_values(values))
        steps, zero_points = (
            layer.as_matrices(np.broadcast_to(parameter[:, None], shape))
            for parameter in (encoding.scale, encoding.zero_point.astype(np.int16))
        )
        height = max(1, _ELEMENTS_A_SLICE // (layer.groups * layer.columns))
        for start in range(0, weights.shape[1], height):
            rows = np.s_[:, start : start + height]
            # A zero stays zero: pruning survives, and a filter bank does not leak loud bands into quiet ones.
            lowest, highest = ((limit - zero_points[rows]) * (weights[rows] != 0) for limit in encoding.codes)
            whole = round_gptq(weights[rows], steps[rows], lowest, highest, self._pooled)
            yield (
                (whole + zero_points[rows]).astype(encoding.dtype.numpy),
                weights[rows] - whole * steps[rows],
            )
