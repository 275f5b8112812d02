"""How large an arena TFLite Micro needs for a model, with its reference kernels."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from quantscope.quant.base import text
from quantscope.quant.operators.table import facts_of
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Model, Operator, Subgraph, Tensor

_ALIGNMENT = 16
# The interpreter's records, as a 64-bit build has them; a 32-bit one needs less.
_FIXED_BYTES = 496
_TENSOR_BYTES = 24
_PORT_BYTES = 112
_OPERATOR_BYTES = 64
_KERNEL_BYTES = 48
_LARGER_KERNELS = {
    "ADD": 72,
    "CONV_2D": 120,
    "DEPTHWISE_CONV_2D": 120,
    "FULLY_CONNECTED": 96,
    "TRANSPOSE_CONV": 160,
    "BATCH_MATMUL": 200,
    "SOFTMAX": 88,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": 800,
}
_CHANNEL_BYTES = 8  # a multiplier and a shift
_INT16_TABLE_BYTES = 513 * 2
_DEEPEST_CALL = 50


class Arena(NamedTuple):
    activations: int  # with the kernels' scratch space; shared between tensors that are not alive together
    persistent: int  # the interpreter's records, and variables

    @property
    def total(self) -> int:
        return self.activations + self.persistent

    @property
    def text(self) -> str:
        parts = (
            f"{text.size(self.activations)} of activations, {text.size(self.persistent)} of records and state"
        )
        return f"about {self.total:,} bytes ({parts})"


def estimate_arena(model: Model) -> Arena:
    main, tensors = model.subgraphs[0], list(model.tensors())
    persistent = (
        _FIXED_BYTES
        + _TENSOR_BYTES * len(tensors)
        + _PORT_BYTES * (len(main.inputs) + len(main.outputs))
        + sum(_bytes(tensor) for tensor in tensors if tensor.is_variable)
        + sum(map(_kept_bytes, model.operators()))
    )
    return Arena(_packed_size(_Lifetimes(model).buffers()), _aligned(persistent))


def _aligned(count: int) -> int:
    return -(-count // _ALIGNMENT) * _ALIGNMENT


def _bytes(tensor: Tensor) -> int:
    return _aligned(tensor.dtype.nbytes(max(tensor.size, 0)))


def _kept_bytes(operator: Operator) -> int:
    count = _OPERATOR_BYTES + _LARGER_KERNELS.get(operator.kind, _KERNEL_BYTES)
    axis, data, weight = facts_of(operator).axis, operator.input(0), operator.input(1)
    if axis is not None and weight and axis < len(weight.shape):
        scale = weight.quantization.scale if weight.quantization else None
        if operator.kind != "FULLY_CONNECTED" or (scale is not None and len(scale) > 1):
            count += _CHANNEL_BYTES * weight.shape[axis]
    if data and data.dtype is DType.INT16:
        count += _INT16_TABLE_BYTES * {"SOFTMAX": 2, "RSQRT": 1}.get(operator.kind, 0)
    if operator.kind == "BATCH_MATMUL" and data and weight:  # it keeps transposed copies
        count += _bytes(data) * bool(operator.option("adj_x")) + _bytes(weight) * (
            not operator.option("adj_y")
        )
    if operator.kind == "ASSIGN_VARIABLE" and weight and operator.subgraph.index:  # its initial value
        count += _bytes(weight)
    return count


def _scratch(operator: Operator) -> Iterator[int]:
    weight, result = operator.input(1), next(iter(operator.outputs), None)
    if weight and weight.dtype is DType.INT4:
        yield weight.size  # unpacked at every call
    if result and result.is_quantized and operator.kind in ("MEAN", "SUM", "TRANSPOSE_CONV"):
        is_wide = operator.kind == "TRANSPOSE_CONV" and result.dtype is DType.INT16
        yield result.size * (8 if is_wide else 4)
    if operator.kind == "UNIDIRECTIONAL_SEQUENCE_LSTM" and (cell := operator.input(19)):
        yield from [_bytes(cell)] * 4


class _Lifetimes:
    """The first and last step that needs each buffer. A called subgraph runs while its caller does."""

    def __init__(self, model: Model) -> None:
        self._model, self._step = model, 0
        self._spans: dict[Tensor, list[int]] = {}
        self._scratch: list[tuple[int, int, int]] = []
        self._visited: set[Subgraph] = set()
        self._visit(model.subgraphs[0], 0)

    def buffers(self) -> list[tuple[int, int, int]]:
        """Size, first step and last step, in the order in which Micro lists them."""
        planned = (t for t in self._model.tensors() if t in self._spans and not t.data and not t.is_variable)
        return [(_bytes(t), self._spans[t][0], self._spans[t][1]) for t in planned] + self._scratch

    def _touch(self, tensors: list[Tensor] | list[Tensor | None]) -> None:
        for tensor in filter(None, tensors):
            self._spans.setdefault(tensor, [self._step, self._step])[1] = self._step

    def _visit(self, subgraph: Subgraph, depth: int) -> None:
        self._visited.add(subgraph)
        self._touch(subgraph.inputs)
        for operator in subgraph.operators:
            self._step += 1
            self._touch(operator.outputs)
            self._scratch += [(_aligned(max(size, 0)), self._step, self._step) for size in _scratch(operator)]
            for index in operator.called_subgraphs.values() if depth < _DEEPEST_CALL else ():
                if (
                    0 <= index < len(self._model.subgraphs)
                    and self._model.subgraphs[index] not in self._visited
                ):
                    self._step += 1
                    self._visit(self._model.subgraphs[index], depth + 1)
            self._touch([*operator.inputs, *operator.outputs])
        self._touch(subgraph.outputs)


def _packed_size(buffers: list[tuple[int, int, int]]) -> int:
    """Micro's plan: the largest first, each in the lowest gap that is free for its whole life."""
    ordered = sorted(buffers, key=lambda buffer: buffer[0])[::-1]  # of equals, the later one first
    # Floats, since a damaged shape can exceed any integer type.
    sizes, firsts, lasts = np.array(ordered, np.float64).reshape(-1, 3).T
    offsets = np.zeros(len(ordered))
    for index, (size, first, last) in enumerate(ordered):
        alive = np.flatnonzero((firsts[:index] <= last) & (lasts[:index] >= first))
        alive = alive[np.argsort(offsets[alive], kind="stable")]
        free_from = np.maximum.accumulate(np.append(0, offsets[alive] + sizes[alive]))
        offsets[index] = free_from[np.argmax(np.append(offsets[alive], np.inf) - free_from >= size)]
    return int((offsets + sizes).max(initial=0))
