"""Which buffers TFLite Micro places in the shared part of its arena, and when each is needed."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from quantscope.schema.dtypes import DType
from quantscope.schema.model import Model, Operator, Subgraph, Tensor

ALIGNMENT = 16
_DEEPEST_CALL = 50
_REDUCTIONS = ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_ALL")
_DETECTION = "TFLite_Detection_PostProcess"


class Buffer(NamedTuple):
    size: int
    first: int  # the first and the last step that need it
    last: int
    owner: Tensor | Operator  # An operator owns its kernel's scratch space.


class Lifetimes:
    """A step is an operator or the start of a subgraph. A called subgraph runs while its caller does."""

    def __init__(self, model: Model) -> None:
        self._subgraphs = model.subgraphs
        self.steps: list[Operator | None] = []
        self._spans: dict[Tensor, list[int]] = {}
        self._scratch: list[Buffer] = []
        self._visited: set[Subgraph] = set()
        self._visit(model.subgraphs[0], 0)
        held = (t for t in model.tensors() if t in self._spans and not t.data and not t.is_variable)
        tensors = [Buffer(tensor_bytes(t), self._spans[t][0], self._spans[t][1], t) for t in held]
        # In the order in which Micro lists them.
        self.buffers = [buffer for buffer in (*tensors, *self._scratch) if buffer.size]

    def _touch(self, tensors: Iterable[Tensor | None]) -> None:
        step = len(self.steps) - 1
        for tensor in filter(None, tensors):
            self._spans.setdefault(tensor, [step, step])[1] = step

    def _visit(self, subgraph: Subgraph, depth: int) -> None:
        if subgraph in self._visited:  # Micro keeps its tensors from the first call to the last.
            return self._touch(tensor for tensor in subgraph.tensors if tensor in self._spans)
        self._visited.add(subgraph)
        self.steps.append(None)
        self._touch(subgraph.inputs)
        for operator in subgraph.operators:
            step = len(self.steps)
            self.steps.append(operator)
            self._touch(operator.outputs)
            self._scratch += [Buffer(aligned(size), step, step, operator) for size in _scratch(operator)]
            for index in operator.called_subgraphs.values() if depth < _DEEPEST_CALL else ():
                if 0 <= index < len(self._subgraphs):
                    self._visit(self._subgraphs[index], depth + 1)
            self._touch([*operator.inputs, *operator.outputs])
        self._touch(subgraph.outputs)


def aligned(count: int) -> int:
    return -(-max(count, 0) // ALIGNMENT) * ALIGNMENT


def tensor_bytes(tensor: Tensor) -> int:
    return aligned(tensor.dtype.nbytes(max(tensor.size, 0)))


def _scratch(operator: Operator) -> Iterator[int]:
    """What the reference kernels ask for."""
    kind, data, second = operator.kind, operator.input(0), operator.input(1)
    if not data or not second or not operator.outputs:
        return
    result = operator.outputs[0]
    if second.dtype is DType.INT4:
        yield second.size  # unpacked at every call
    if result.is_quantized and kind in ("MEAN", "SUM", "TRANSPOSE_CONV"):
        yield result.size * (8 if kind == "TRANSPOSE_CONV" and result.dtype is DType.INT16 else 4)
    if kind in (*_REDUCTIONS, "MIRROR_PAD"):
        yield from (4 * len(data.shape), 4 * (second.size if kind in _REDUCTIONS else len(data.shape)))
    elif kind == "ADD_N":
        yield 8 * len(operator.inputs)
    elif kind == "SVDF" and data.shape and second.shape:
        yield 4 * data.shape[0] * second.shape[0]
        yield 4 * result.size * result.is_quantized
    elif kind == "UNIDIRECTIONAL_SEQUENCE_LSTM" and (cell := operator.input(19)):
        yield from [tensor_bytes(cell)] * 4
    elif operator.code == _DETECTION and len(second.shape) == 3:
        _, boxes, classes = second.shape
        found = max(result.size // 4, 1)
        rows = (4, classes, 1, 1, found, found, 1, found, max(classes, found), min(boxes, found))
        yield from (boxes, *(4 * boxes * count for count in rows))
