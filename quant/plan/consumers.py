"""The layers that read one weight, with their input statistics: what compensated rounding works from."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from quantscope.quant.analysis.candidates import Grid
from quantscope.quant.base.memory import Memory
from quantscope.quant.base.progress import Progress
from quantscope.quant.calibrate.layer import MatrixLayer
from quantscope.quant.numerics.encoded import pack
from quantscope.quant.numerics.encoding import Encoding
from quantscope.quant.numerics.formats import Format
from quantscope.quant.numerics.gptq import Moments, pooled, round_gptq
from quantscope.quant.numerics.values import real_values, values_key
from quantscope.quant.operators.table import bias_of, facts_of
from quantscope.quant.plan.constants import Constant
from quantscope.quant.plan.draft import Draft
from quantscope.quant.plan.effort import rounds_without_data
from quantscope.quant.plan.guessing import guessed_moments
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Operator, Tensor
from quantscope.schema.sources import InMemory

_ELEMENTS_A_SLICE = 2**21  # rows are independent, so a large weight goes through a slice at a time
# By the format's bits: the widest and the narrowest range worth trying, as shares of min-max.
_KEPT_OF_RANGE = {4: (1.05, 0.5), 2: (0.8, 0.17)}
# A short row gains much from a step that happens to suit its few values, so small weights try many.
_FEWEST_RANGES, _MOST_RANGES = 6, 48


class Rounded(NamedTuple):
    codes: InMemory  # as they are stored
    mean_errors: dict[Operator, Array]  # for each layer with a bias, how much lower its channels come out
    block_scales: Array  # empty without blocks


def reading_layers(draft: Draft, constant: Constant) -> dict[Operator, MatrixLayer]:
    """Empty unless all of its readers are layers of one form that take it as their weight, or lookups.

    A tied table is rounded for the output layer, which suffers far more from its errors than the lookup.
    """
    # Tensors on one buffer go together, or they would no longer be stored once.
    uses = [use for use in draft.uses(constant) if not facts_of(use[0]).is_lookup]
    layers = {operator: layer for operator, slot in uses if slot == 1 and (layer := MatrixLayer.of(operator))}
    forms = {(layer.groups, layer.columns, layer.is_depthwise) for layer in layers.values()}
    return layers if len(layers) == len(uses) and len(forms) == 1 else {}


@dataclass(frozen=True, eq=False)
class Consumers:
    values: Tensor
    layer: MatrixLayer
    moments: dict[Operator, Moments]
    with_bias: frozenset[Operator]
    is_guess: bool  # Rounding then leaves little error along the mean, so that little depends on it.
    memory: Memory
    progress: Progress

    @staticmethod
    def of(draft: Draft, constant: Constant) -> Consumers | None:
        """None unless it is to be compensated, and samples or a guess tell what some reader is given."""
        is_guess = not draft.uses_gptq(constant)
        if (is_guess and not rounds_without_data(draft, constant)) or not (
            layers := reading_layers(draft, constant)
        ):
            return None
        known = guessed_moments(draft) if is_guess else draft.measured_moments()
        moments = {operator: found for operator in layers if (found := draft.moments(operator, known))}
        if not moments:
            return None
        with_bias = frozenset(operator for operator in moments if bias_of(operator) in draft.constants)
        layer = next(iter(layers.values()))
        return Consumers(constant.values, layer, moments, with_bias, is_guess, draft.memory, draft.progress)

    def rounded(self, encoding: Encoding) -> Rounded:
        return self.memory.remember(self._key(encoding), partial(self._round, encoding), self.values.size)

    def best_limits(self, grid: Grid, low: Array, high: Array) -> tuple[Array, Array]:
        """For each scale, the narrowing of its range that leaves the least error in the layer's output."""
        search = self._search_blocks if grid.block else self._search_channels
        return self.memory.remember(self._key(grid), partial(search, grid, low, high), 2 * low.nbytes)

    def _search_channels(self, grid: Grid, low: Array, high: Array) -> tuple[Array, Array]:
        count = min(_MOST_RANGES, max(_FEWEST_RANGES, _ELEMENTS_A_SLICE // self.values.size))
        tried, parts = np.linspace(*_KEPT_OF_RANGE[grid.format.dtype.bits], count, dtype=np.float32), []
        encoding = grid.format.fit(low, high, grid.axis)
        for weights, steps, _ in self._slices(encoding, count):
            alike = np.tile(weights, (1, count, 1))
            steps = (steps[:, None] * tried[:, None, None]).reshape(alike.shape)
            codes, _ = round_gptq(alike, steps, *_code_limits(alike, encoding), self._pooled)
            parts.append(self._pooled.output_variance(alike - codes * steps).reshape(len(alike), count, -1))
        noise = np.concatenate(parts, axis=2).transpose(1, 0, 2).reshape(count, -1)
        by_scale = np.sum(noise, axis=1, keepdims=True) if len(low) == 1 else noise
        best = tried[by_scale.argmin(axis=0)]
        return low * best, high * best

    def _search_blocks(self, grid: Grid, low: Array, high: Array) -> tuple[Array, Array]:
        """Rounding finds these scales as it goes, so its codes are kept too."""
        found = self._round(grid.format.fit(low, high, block=grid.block), grid.format)
        limits = found.block_scales * grid.format.lowest, found.block_scales * grid.format.highest
        key = self._key(grid.format.fit(*limits, block=grid.block))
        self.memory.remember(key, lambda: found, self.values.size)
        return limits

    def _round(self, encoding: Encoding, rescale: Format | None = None) -> Rounded:
        codes, scales, errors = [], [], []
        for weights, given, zero_points in self._slices(encoding):
            limits = _code_limits(weights, encoding, zero_points)
            whole, steps = round_gptq(weights, given, *limits, self._pooled, encoding.block, rescale)
            codes.append((whole + zero_points).astype(encoding.dtype.numpy))
            error = weights - whole * steps
            scales.append(steps[:, :, :: encoding.block].ravel() if encoding.block else np.zeros(0))
            errors.append([np.einsum("grc,gc->gr", error, m.mean) for m in self.moments.values()])
        stored = pack(self.layer.as_weights(np.concatenate(codes, axis=1)), encoding.dtype)
        means = zip(self.moments, np.concatenate(errors, axis=2), strict=True)
        mean_errors = {operator: mean.ravel() for operator, mean in means if operator in self.with_bias}
        return Rounded(InMemory(stored.tobytes()), mean_errors, np.concatenate(scales))

    def _key(self, what: Grid | Encoding) -> tuple[object, ...]:
        codes = what.codes if isinstance(what, Encoding) else None
        return Consumers, what, codes, values_key(self.values), *self.moments.values()

    @cached_property
    def _pooled(self) -> Moments:
        return pooled([(m, self.is_guess or op not in self.with_bias) for op, m in self.moments.items()])

    def _slices(self, encoding: Encoding, copies: int = 1) -> Iterator[tuple[Array, Array, Array]]:
        """The weights with their steps and zero points, a few output channels at a time."""
        layer, values = self.layer, self.values
        channels, run = encoding.layout(values.shape)
        length = max(1, _ELEMENTS_A_SLICE // copies // layer.columns) * layer.columns
        if layer.groups > 1 or layer.is_depthwise:  # Their rows do not lie one after another.
            length = values.size
        for start in range(0, values.size, length):
            self.progress.check()
            stop = min(values.size, start + length)
            owners = np.arange(start // run, -(-stop // run)) % channels
            steps, zero_points = (
                layer.as_matrices(
                    np.repeat(parameter[owners].astype(np.float32), (stop - start) // len(owners))
                )
                for parameter in (encoding.scale, encoding.zero_point)
            )
            yield layer.as_matrices(real_values(values, start, stop)), steps, zero_points


def _code_limits(weights: Array, encoding: Encoding, zero_points: Array | int = 0) -> tuple[Array, Array]:
    """A zero stays zero: pruning survives, and a filter bank does not leak loud bands into quiet ones."""
    is_free = (weights != 0).astype(np.float32)
    lowest, highest = encoding.codes
    return (lowest - zero_points) * is_free, (highest - zero_points) * is_free
