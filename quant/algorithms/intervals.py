"""Interval arithmetic: for each channel of each activation, bounds that hold for every input.

They allow for rounding, but never across zero, which every kernel and encoding keeps exact.
"""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from quantscope.quant.base.progress import Progress
from quantscope.quant.numerics.encoding import Encoding, stored_encoding
from quantscope.quant.numerics.fake_quant import fake_quant_encoding
from quantscope.quant.numerics.tiles import TILE_ELEMENTS
from quantscope.quant.numerics.values import real_values
from quantscope.quant.operators.activations import NONE, RELU, RELU6, RELU_N1_TO_1
from quantscope.quant.operators.channels import ConstantOf, Wiring, channel_count
from quantscope.quant.operators.table import bias_of
from quantscope.quant.plan.pruning import LARGEST_INPUT
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Model, Operator, Tensor

_LARGEST = float(np.finfo(np.float32).max)
_ROUNDING = 2.0**-22  # of one step in float32, and to spare
_STEP_ERROR = 1e-3  # of a kernel without weights, such as a mean over many values
_HYBRID_STEPS = 100  # from zero to an input's largest value, at least
_VALID = 1
_FUSED = {NONE: (-np.inf, np.inf), RELU: (0, np.inf), RELU_N1_TO_1: (-1, 1), RELU6: (0, 6)}
_CLIPS = {"RELU": _FUSED[RELU], "RELU6": _FUSED[RELU6], "RELU_N1_TO_1": (-1, 1), "RELU_0_TO_1": (0, 1)}
_TOWARDS_ZERO = ("HARD_SWISH", "GELU", "ELU", "TANH")  # f(x) lies between 0 and x


class Intervals:
    """Each is an array of two rows: the channels' lowest values, and their highest."""

    def __init__(
        self, model: Model, wirings: Mapping[Operator, Wiring], constant_of: ConstantOf, progress: Progress
    ) -> None:
        self._constant_of = constant_of
        self._found = {
            tensor: _everywhere(tensor, LARGEST_INPUT)
            for subgraph in model.outermost_subgraphs()
            for tensor in subgraph.inputs
            if channel_count(tensor) and not tensor.is_quantized
        }
        for operator, wiring in wirings.items():
            progress.check()
            found = self._result(operator, wiring)
            found = found + np.abs(found) * [[-_STEP_ERROR], [_STEP_ERROR]]
            found = found.clip(*_FUSED[operator.option("fused_activation_function", NONE)])
            self._found[operator.outputs[0]] = _stored(found, _grid(operator))

    def of(self, tensor: Tensor | None) -> Array:
        assert tensor is not None
        if constant := self._constant_of(tensor):
            values = real_values(constant).reshape(-1, *tensor.shape[-1:] or (1,))
            return np.array([values.min(axis=0), values.max(axis=0)], np.float64)
        if tensor in self._found:
            return self._found[tensor]
        return _stored(_everywhere(tensor, _LARGEST), stored_encoding(tensor))

    def _result(self, operator: Operator, wiring: Wiring) -> Array:
        kind = operator.kind
        if wiring.mixed or kind == "DEPTHWISE_CONV_2D":
            return self._layer(operator, wiring)
        if kind in ("PAD", "CONCATENATION"):
            return self._joined(operator, wiring)
        data = self.of(operator.inputs[0])
        if kind in _CLIPS:
            return data.clip(*_CLIPS[kind])
        if kind in _TOWARDS_ZERO:
            return np.where(data[1] > (-3 if kind == "HARD_SWISH" else -np.inf), _with_zero(data), 0)
        match kind:
            case "ADD":
                return np.asarray(data + self.of(operator.inputs[1]))
            case "SUB":
                return np.asarray(data - self.of(operator.inputs[1])[::-1])
            case "MUL":
                return _product(data, self.of(operator.inputs[1]))
            case "MAXIMUM" | "MINIMUM":
                pick = np.maximum if kind == "MAXIMUM" else np.minimum
                return np.asarray(pick(data, self.of(operator.inputs[1])))
            case "PRELU" | "LEAKY_RELU":
                alpha = np.full((2, 1), operator.option("alpha", 0.0))
                slope = self.of(operator.inputs[1]) if kind == "PRELU" else alpha
                return np.asarray(data.clip(0, None) + _product(data.clip(None, 0), slope))
            case "LOGISTIC":
                return _everywhere(operator.outputs[0], 1).clip(0, None)
        return data[:, wiring.ties[0].places]  # It moves values, picks among them or averages them.

    def _joined(self, operator: Operator, wiring: Wiring) -> Array:
        found = _everywhere(operator.outputs[0], 0 if operator.kind == "PAD" else -np.inf)
        for _, part, index in wiring.ties:
            low, high = self.of(part)
            found[:, index] = np.minimum(found[0, index], low), np.maximum(found[1, index], high)
        return found

    def _layer(self, operator: Operator, wiring: Wiring) -> Array:
        source, read = wiring.mixed or wiring.ties[0].source, operator.inputs[1]
        weight, data = self._constant_of(read), self.of(source)
        assert read is not None
        assert weight is not None
        if read.is_quantized and not source.is_quantized:
            data = _widened(data, np.abs(data).max() / _HYBRID_STEPS)
        is_padded = weight.shape[1:-1] not in ((), (1, 1)) and operator.option("padding") != _VALID
        if is_padded or operator.kind == "TRANSPOSE_CONV":
            data = _with_zero(data)
        if wiring.mixed:
            data = np.tile(data, weight.shape[-1] // data.shape[1])
            parts = map(_by_sign, weight_rows(weight))
            sums = np.hstack([_sums(data, above.T, below.T, np.matmul) for above, below in parts])
        else:
            sums = _sums(data[:, wiring.ties[0].places], *_by_sign(next(weight_rows(weight))), np.multiply)
        offset = self.of(bias).reshape(2, -1) if (bias := bias_of(operator)) else np.zeros((2, 1))
        error = (sums[2:] + np.abs(offset)) * _ROUNDING * (1 + weight.size // sums.shape[1])
        return np.asarray(sums[:2] + offset + error * [[-1], [1]])


def _by_sign(rows: Array) -> tuple[Array, Array]:
    """The sums over the taps of the positive weights, and of the negative ones."""
    return rows.clip(0, None).sum(axis=1, dtype=np.float64), rows.clip(None, 0).sum(axis=1, dtype=np.float64)


def _sums(data: Array, positive: Array, negative: Array, times: Callable[[Array, Array], Array]) -> Array:
    """Both bounds, and then the magnitude of each one's terms, which limits its rounding error."""
    bounds = times(data, positive) + times(data[::-1], negative)
    return np.vstack([bounds, times(np.abs(data), positive) - times(np.abs(data[::-1]), negative)])


def weight_rows(weight: Tensor) -> Iterator[Array]:
    """A few output channels at a time, as (rows, taps, columns)."""
    run = weight.size // weight.shape[0]
    step = max(1, TILE_ELEMENTS // run) * run
    for start in range(0, weight.size, step):
        values = real_values(weight, start, min(start + step, weight.size))
        yield values.reshape(-1, run // weight.shape[-1], weight.shape[-1])


def _everywhere(tensor: Tensor, reach: float) -> Array:
    return np.repeat(np.array([[-reach], [reach]], np.float64), tensor.shape[-1], axis=1)


def _with_zero(bounds: Array) -> Array:
    return np.array([np.minimum(bounds[0], 0), np.maximum(bounds[1], 0)])


def _product(first: Array, second: Array) -> Array:
    corners = first[:, None] * second[None]
    return np.array([corners.min(axis=(0, 1)), corners.max(axis=(0, 1))])


def _widened(bounds: Array, step: float) -> Array:
    low, high = bounds
    floor, ceiling = np.where(low < 0, -np.inf, 0), np.where(high > 0, np.inf, 0)
    return np.array([np.maximum(low - step, floor), np.minimum(high + step, ceiling)])


def _grid(operator: Operator) -> Encoding | None:
    if operator.kind == "FAKE_QUANT":
        return fake_quant_encoding(
            *(operator.option(name, 0) for name in ("min", "max", "num_bits", "narrow_range"))
        )
    return stored_encoding(operator.outputs[0])


def _stored(bounds: Array, encoding: Encoding | None) -> Array:
    if encoding is None or not encoding.is_quantized:
        return bounds.clip(-_LARGEST, _LARGEST)
    # Integer kernels round in several places.
    return np.asarray(_widened(bounds, 2 * float(encoding.scale[0])).clip(*np.ravel(encoding.limits)))
