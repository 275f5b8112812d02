"""The plan: one decision for each tensor and operator, each with its reason in words."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from quantscope.quant.analysis.candidates import Grid
from quantscope.quant.numerics.encoding import FLOAT32, Encoding
from quantscope.quant.plan.pruning import Pruning
from quantscope.quant.recipe.recipe import Recipe
from quantscope.schema.dtypes import Array, DType
from quantscope.schema.model import Model, Operator, Tensor
from quantscope.schema.sources import Source

# "bypassed" operators disappear, and their readers read their input instead.
Kernel = Literal["unchanged", "float", "hybrid", "int8", "int16", "bypassed"]


# A decision never changes once its plan is finished. Frozen, each would be four times as slow to build.
@dataclass(slots=True)
class TensorDecision:
    reason: str
    encoding: Encoding | None = None  # how it is stored or produced; None leaves it as it is
    read_as: Encoding | None = None  # it stays as it is, but integer operators read a copy in this encoding
    grid: Grid | None = None  # set where the user may choose another range
    range_method: str | None = None
    rounding: str | None = None
    is_weight: bool = False  # a float constant that the mode is meant for, whether or not it changes
    values: Tensor | None = None  # the real values to encode, if not its own
    codes: Source | None = None  # the stored bytes, if not its values rounded to nearest
    is_only_copy: bool = False  # a reader that wants another encoding gets a conversion, not a second copy
    annotation: str | None = None  # which training-time annotation gave it its width and range
    annotated_width: int = 0  # in bits
    lacks_annotation: bool = False
    code: str = ""  # of the reason, where it is left as it is: "rule", "below-threshold", "already-quantized"


@dataclass(slots=True)
class OperatorDecision:
    reason: str
    kernel: Kernel = "unchanged"
    # What it must be given, by input slot. Every other input comes in the type that it had.
    reads: Mapping[int, Encoding] = field(default_factory=dict)
    version: int | None = None
    options: Mapping[str, object] = field(default_factory=dict)  # those that change
    constants: Mapping[int, Tensor] = field(default_factory=dict)  # new real values for an input: a bias
    kind: str | None = None  # another operator takes its place
    intermediates: tuple[Encoding, ...] = ()  # of an integer LSTM, whose kernel reads only their scales


_COMPUTED = TensorDecision("computed at run time, in the type that it had")
_FED = TensorDecision("an input, in the type that it had")
_STATE = TensorDecision("state that the runtime keeps between calls")
_UNTOUCHED = OperatorDecision("nothing in it changes")


@dataclass(frozen=True, eq=False)
class Plan:
    model: Model
    recipe: Recipe
    tensors: Mapping[Tensor, TensorDecision]
    operators: Mapping[Operator, OperatorDecision]
    outputs: Mapping[Tensor, Encoding] = field(default_factory=dict)  # model outputs whose type changes
    warnings: tuple[str, ...] = ()
    gains: Mapping[Tensor, Array] = field(default_factory=dict)  # of equalized activations' channels
    is_provisional: bool = False  # It was made in a hurry, and the full one will round better.
    # Activations that only these layers make or read with their gains. For the others a MUL undoes them.
    smoothed: Mapping[Tensor, tuple[Operator, ...]] = field(default_factory=dict)
    pruning: Pruning | None = None  # The decisions above are for whole tensors, which are then cut.

    def has_gains(self, tensor: Tensor, operator: Operator | None) -> bool:
        """Whether the activation's channels are amplified where `operator` makes or reads it."""
        return operator in self.smoothed[tensor] if tensor in self.smoothed else tensor in self.gains

    def of_tensor(self, tensor: Tensor) -> TensorDecision:
        if decision := self.tensors.get(tensor):
            return decision
        if tensor.external_buffer:
            return TensorDecision("its values are in another file")
        if tensor.data and not tensor.stored_size and tensor.dtype.numpy is not None:
            return TensorDecision("its buffer does not fit its shape")
        if tensor.data and tensor.dtype is not DType.FLOAT32:
            if tensor.is_quantized or tensor.dtype is DType.FLOAT16:
                return TensorDecision(f"already {tensor.dtype.label}", code="already-quantized")
            return TensorDecision("not float32")
        if tensor.data:
            return TensorDecision("no operator reads it")
        return _STATE if tensor.is_variable else _COMPUTED if tensor.producer else _FED

    def of_operator(self, operator: Operator) -> OperatorDecision:
        return self.operators.get(operator, _UNTOUCHED)

    def dtype_of(self, tensor: Tensor) -> DType:
        decision = self.tensors.get(tensor)
        return decision.encoding.dtype if decision and decision.encoding else tensor.dtype

    @property
    def weight_counts(self) -> tuple[int, int]:
        """How many weights change, and how many there are."""
        weights = [decision for decision in self.tensors.values() if decision.is_weight]
        return sum(decision.encoding not in (None, FLOAT32) for decision in weights), len(weights)

    @property
    def changes_nothing(self) -> bool:
        return not self.pruning and not any(decision.encoding for decision in self.tensors.values())
