"""An operator together with the encodings that it reads and writes: what picks its kernel."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from quantscope.quant.numerics.encoding import Encoding, stored_encoding
from quantscope.quant.operators.table import facts_of
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Operator

_NOTHING: Mapping[int, Encoding] = {}


class Use(NamedTuple):
    """Describes an operator in a file and one that a planner only considers, so both are judged alike."""

    operator: Operator
    inputs: Sequence[Encoding | None]
    outputs: Sequence[Encoding]
    asymmetric_inputs: bool = False

    @classmethod
    def of(
        cls,
        operator: Operator,
        reads: Mapping[int, Encoding] = _NOTHING,
        writes: Sequence[Encoding] = (),
        asymmetric_inputs: bool | None = None,
    ) -> "Use":
        """The operator as it stands, apart from the changes given."""
        if asymmetric_inputs is None:
            asymmetric_inputs = bool(operator.option("asymmetric_quantize_inputs"))
        slots = range(max(len(operator.inputs), max(reads, default=-1) + 1))
        return cls(
            operator,
            [
                reads.get(slot) or (stored_encoding(t) if (t := operator.input(slot)) else None)
                for slot in slots
            ],
            writes or [stored_encoding(tensor) for tensor in operator.outputs],
            asymmetric_inputs,
        )

    @classmethod
    def conversion(cls, source: Encoding, result: Encoding) -> "Use":
        kind = "QUANTIZE" if result.is_quantized else "DEQUANTIZE"
        return cls(Operator(kind, [], []), [source], [result])

    @property
    def kind(self) -> str:
        return self.operator.kind

    def input(self, slot: int) -> Encoding | None:
        return self.inputs[slot] if slot < len(self.inputs) else None

    @property
    def activation(self) -> DType | None:
        """The type of the values that flow in."""
        integer = facts_of(self.operator).integer
        encoding = self.input(integer.inputs[0] if integer and integer.inputs else 0)
        return encoding.dtype if encoding else None

    @property
    def result(self) -> DType | None:
        return self.outputs[0].dtype if self.outputs else None

    @property
    def weight(self) -> Encoding | None:
        return next(filter(None, map(self.input, facts_of(self.operator).weights)), None)

    @property
    def is_hybrid(self) -> bool:
        return (
            self.activation is DType.FLOAT32 and (weight := self.weight) is not None and weight.is_quantized
        )
