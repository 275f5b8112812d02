"""An operator together with the encodings that it reads and writes: what picks its kernel."""

from collections.abc import Mapping, Sequence

from quantscope.quant.numerics.encoding import Encoding, stored_encoding
from quantscope.quant.operators.table import facts_of
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Operator, Tensor

_NOTHING: Mapping[int, Encoding] = {}
_QUANTIZE, _DEQUANTIZE = Operator("QUANTIZE", [], []), Operator("DEQUANTIZE", [], [])


class Use:
    """Describes an operator in a file and one that a planner only considers, so both are judged alike."""

    def __init__(
        self,
        operator: Operator,
        inputs: Sequence[Encoding | None],
        outputs: Sequence[Encoding],
        asymmetric_inputs: bool = False,
    ) -> None:
        self.operator, self.kind = operator, operator.kind
        self.inputs, self.outputs = inputs, outputs
        self.asymmetric_inputs = asymmetric_inputs
        # Dozens of rules ask for these, so they are worked out once.
        facts = facts_of(operator)
        flowing = self.input(facts.integer.inputs[0] if facts.integer and facts.integer.inputs else 0)
        self.activation = flowing.dtype if flowing else None  # the type of the values that flow in
        self.result = outputs[0].dtype if outputs else None
        self.weight = weight = next(filter(None, map(self.input, facts.weights)), None)
        self.weight_type = weight.dtype if weight else None
        self.scales = len(weight.scale) if weight else 0
        self.is_hybrid = weight is not None and weight.is_quantized and self.activation is DType.FLOAT32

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
        inputs = [stored_encoding(tensor) if tensor else None for tensor in operator.inputs]
        for slot, encoding in reads.items():
            inputs += [None] * (slot + 1 - len(inputs))
            inputs[slot] = encoding
        return cls(operator, inputs, writes or [*map(stored_encoding, operator.outputs)], asymmetric_inputs)

    @classmethod
    def conversion(cls, source: Encoding, result: Encoding, tensor: Tensor | None = None) -> "Use":
        """`tensor` gives it a shape and readers, which some runtimes mind."""
        operator = _QUANTIZE if result.is_quantized else _DEQUANTIZE
        return cls(Operator(operator.kind, [tensor], [tensor]) if tensor else operator, [source], [result])

    def input(self, slot: int) -> Encoding | None:
        return self.inputs[slot] if slot < len(self.inputs) else None
