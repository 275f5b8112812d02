"""Float constants as operators see them, through whatever unpacks or fake-quantizes them on the way."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.numerics.encoded import rounded
from quantscope.quant.numerics.encoding import Encoding, stored_encoding
from quantscope.quant.numerics.fake_quant import fake_quant_encoding
from quantscope.quant.numerics.sparse import dense_values, index_bytes
from quantscope.quant.numerics.values import float_constant
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Model, Operator, Tensor

_SEEN_THROUGH = ("DEQUANTIZE", "QUANTIZE", "FAKE_QUANT", "DENSIFY")
_Uses = defaultdict[Tensor | None, list[tuple[Operator, int]]]


@dataclass(eq=False)
class Constant:
    stored: Tensor  # what the file holds
    read: Tensor  # the float32 tensor that operators read; often the same one
    through: tuple[Operator, ...]  # the operators between the two
    is_output: bool
    uses: list[tuple[Operator, int]]  # each operator and input slot that reads it, in execution order
    new_values: Tensor | None = None  # after equalization or refitting

    @cached_property
    def trained_grids(self) -> list[Encoding]:
        """The grids that quantization-aware training put it on."""
        return [grid for operator in self.through if (grid := _grid(operator))]

    @property
    def values(self) -> Tensor:
        """A tensor with data whose real values are those that operators get."""
        return self.new_values or (self._unpacked if self.through else self.stored)

    @cached_property
    def _unpacked(self) -> Tensor:
        values = self.stored
        if values.sparsity and (dense := dense_values(values)) is not None:
            values = float_constant(values.name, dense)
        for grid in self.trained_grids:
            values = rounded(values, grid)
        return values

    @property
    def stored_bytes(self) -> int:
        return (self.stored.data.nbytes if self.stored.data else 0) + index_bytes(self.stored)


def constants_of(statistics: Statistics) -> dict[Tensor, Constant]:
    """By the tensor that operators read."""
    return statistics.keep(Constant, lambda: _find(statistics.model))


def find_twins(constants: dict[Tensor, Constant]) -> dict[Tensor, list[Tensor]]:
    """For each that shares its buffer and shape with others: all of them, by the tensors that are read."""
    alike = defaultdict(list)
    for read, constant in constants.items():
        alike[constant.values.data, constant.stored.shape].append(read)
    return {read: group for group in alike.values() if len(group) > 1 for read in group}


def find_uses(model: Model) -> _Uses:
    """In one pass: asking each tensor's consumers takes quadratic time where one operator reads thousands."""
    uses: _Uses = defaultdict(list)
    for operator in model.operators():
        for slot, tensor in enumerate(operator.inputs):
            uses[tensor].append((operator, slot))
    return uses


def _find(model: Model) -> dict[Tensor, Constant]:
    found, uses = {}, find_uses(model)
    for subgraph in model.subgraphs:
        outputs = set(subgraph.outputs)
        for tensor in subgraph.tensors:
            if tensor.consumers and tensor.stored_size and (constant := _follow(tensor, outputs, uses)):
                found[constant.read] = constant
    return found


def _follow(stored: Tensor, outputs: set[Tensor], uses: _Uses) -> Constant | None:
    tensor, constant = stored, None
    through: tuple[Operator, ...] = ()
    while True:
        if tensor.dtype is DType.FLOAT32:
            constant = Constant(stored, tensor, through, tensor in outputs, uses[tensor])
        if tensor in outputs or len(tensor.consumers) != 1:
            return constant
        operator = tensor.consumers[0]
        if operator.kind not in _SEEN_THROUGH or len(operator.outputs) != 1 or operator in through:
            return constant
        if operator.outputs[0].size != stored.size:
            return constant
        if operator.kind in ("QUANTIZE", "FAKE_QUANT") and not _grid(operator):
            return constant
        tensor, through = operator.outputs[0], (*through, operator)


def _grid(operator: Operator) -> Encoding | None:
    if operator.kind == "FAKE_QUANT":
        options = (operator.option(name, 0) for name in ("min", "max", "num_bits", "narrow_range"))
        return fake_quant_encoding(*options)
    if operator.kind == "QUANTIZE" and (encoding := stored_encoding(operator.outputs[0])).is_quantized:
        return encoding if (encoding.scale > 0).all() else None
    return None
