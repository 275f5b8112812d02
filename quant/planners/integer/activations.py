"""Gives every activation of the integer operators an encoding that their kernels accept."""

from dataclasses import replace

import numpy as np

from quantscope.quant.analysis.candidates import Grid
from quantscope.quant.analysis.cost import stored_constant
from quantscope.quant.base import text
from quantscope.quant.numerics.encoding import Encoding
from quantscope.quant.numerics.formats import INT8, INT8_ACTIVATION, INT16, Format
from quantscope.quant.numerics.values import float_constant
from quantscope.quant.operators.table import COMPARISONS, Integer, Scale, facts_of
from quantscope.quant.plan import storage
from quantscope.quant.plan.draft import Draft
from quantscope.quant.plan.plan import OperatorDecision, TensorDecision
from quantscope.quant.plan.qat import QatNode
from quantscope.quant.planners.integer.constants import wants_int4
from quantscope.quant.planners.integer.divisors import dividend_encoding
from quantscope.quant.planners.integer.qat import plan_qat_node, qat_encoding
from quantscope.quant.planners.integer.ranges import ActivationRanges
from quantscope.quant.planners.integer.recurrent import plan_recurrent
from quantscope.quant.planners.integer.variables import Variable
from quantscope.quant.planners.integer.widths import Widths, weight_slot
from quantscope.schema.model import Operator, Tensor

FORMATS = {8: INT8_ACTIVATION, 16: INT16}
# These keep every value, so whatever encoding their output is wanted in suits their input too.
_REARRANGING = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "TRANSPOSE")
# XNNPACK fails once a kernel has to multiply by 256 or more to reach its output's scale.
_MOST_GAIN = 128
_BELOW_ONE = 1.01  # Some kernels shift their inputs left, and can then only multiply by less than 1.


class Activations:
    """Fills in the draft's operators and activations; weights and biases follow later."""

    def __init__(
        self, draft: Draft, ranges: ActivationRanges, widths: Widths, variables: list[Variable]
    ) -> None:
        self._draft, self._ranges, self._widths = draft, ranges, widths
        self.held: dict[Tensor, Encoding] = {}  # the tensors that exist as integers
        self._natural: dict[tuple[Tensor, Format], TensorDecision] = {}
        self._wanted: dict[Tensor, TensorDecision] = {}
        self._outputs = {tensor for subgraph in draft.model.subgraphs for tensor in subgraph.outputs}
        self.always_zero: dict[Tensor, None] = {}
        self._tied: dict[Tensor, TensorDecision] = {}  # to a variable's scale
        self._accesses: dict[Operator, Encoding] = {}
        for variable in variables:
            self._tie(variable, FORMATS[widths.integer[variable.users[0]]])
        for operator in reversed(list(draft.model.operators())):
            self._pass_wishes_back(operator)

    def plan_operators(self) -> None:
        for operator in self._draft.model.operators():
            self._draft.progress.check()
            if operator in self._widths.integer and facts_of(operator).states:
                self._plan_recurrent(operator)
            elif width := self._widths.integer.get(operator):
                self._plan(operator, width)
            elif (annotation := self._annotation(operator)) and operator.outputs[0] not in self.held:
                self.held |= plan_qat_node(self._draft, annotation, self.held)

    def natural(self, tensor: Tensor, number_format: Format) -> TensorDecision:
        """The encoding that the tensor's own range gives."""
        if (tensor, number_format) not in self._natural:
            (low, high), method, origin = self._ranges.choose(tensor, number_format)
            if low == high == 0:
                low, high, origin = -1, 1, "a guess, since it was always zero"
                self.always_zero[tensor] = None
            producer = tensor.producer
            for pad in producer.inputs[2:] if producer and producer.kind == "PADV2" else ():
                least, greatest = (pad and self._ranges.span(pad)) or (0, 0)
                low, high = min(low, least), max(high, greatest)
            encoding = number_format.fit(low, high)
            reason = f"{encoding.label}, range {text.number(low)} to {text.number(high)}: {origin}"
            grid = Grid(number_format)
            self._natural[tensor, number_format] = TensorDecision(
                reason, encoding, grid=grid, range_method=method
            )
        return self._natural[tensor, number_format]

    def preferred(self, tensor: Tensor, number_format: Format) -> TensorDecision:
        """The encoding that its only reader needs, which saves a requantizing; or else its own."""
        wanted = self._tied.get(tensor) or self._wanted.get(tensor)
        if wanted and wanted.encoding and wanted.encoding.dtype is number_format.dtype:
            return wanted
        return self.natural(tensor, number_format)

    def hold(self, tensor: Tensor, decision: TensorDecision) -> Encoding:
        assert decision.encoding is not None
        self._draft.tensors[tensor] = decision
        self.held[tensor] = decision.encoding
        return decision.encoding

    def _tie(self, variable: Variable, number_format: Format) -> None:
        ranges, constants = self._ranges, self._draft.constants
        choices = {
            t: ranges.choose(t, number_format)
            for t in variable.tensors
            if t not in constants and ranges.span(t)
        }
        spans = [choice.range for choice in choices.values()]
        spans += [span for t in variable.assigned if t in constants and (span := ranges.span(t))]
        low, high = min(span[0] for span in spans), max(span[1] for span in spans)
        if low == high == 0:
            low, high = -1, 1
            self.always_zero |= dict.fromkeys(variable.reads)
        encoding = number_format.fit(low, high)
        limits = f"{text.number(low)} to {text.number(high)}"
        reason = f"{encoding.label}, range {limits}: all that {variable.label} holds"
        for tensor, choice in choices.items():
            self._tied.setdefault(tensor, TensorDecision(reason, encoding, range_method=choice.method))
        self._accesses |= dict.fromkeys(variable.users, encoding)

    def _annotation(self, operator: Operator) -> QatNode | None:
        annotation = self._draft.qat.operators.get(operator)
        return annotation if annotation and not stored_constant(operator.outputs[0]) else None

    def _pass_wishes_back(self, operator: Operator) -> None:
        width, integer = self._widths.integer.get(operator), facts_of(operator).integer
        reason = f"in the scale that {text.operator(operator)} needs"
        wishes: dict[int, Encoding | None] = {}
        if (annotation := self._annotation(operator)) and operator.kind != "DEQUANTIZE":
            wishes = {0: qat_encoding(annotation)}
        elif width and integer and integer.scale is Scale.SHARED:
            wishes = dict.fromkeys(integer.slots(operator), self._shared(operator, integer, width).encoding)
        elif width and operator.kind in _REARRANGING and (onward := self._wanted.get(operator.outputs[0])):
            wishes = {0: onward.encoding}
        elif width and (slot := weight_slot(operator)) and (weights := operator.input(slot)):
            wishes = {} if weights in self._draft.constants else {slot: self.natural(weights, INT8).encoding}
        elif width == 8 and operator.kind == "BATCH_MATMUL" and (right := operator.input(1)):
            # XNNPACK leaves a product to the far slower built-in kernel if this side has a zero point.
            wishes = {} if right in self._draft.constants else {1: self.natural(right, INT8).encoding}
        for slot, encoding in wishes.items():
            tensor = operator.input(slot)
            is_free = tensor and len(tensor.consumers) == 1 and tensor not in self._outputs
            if tensor and encoding and is_free and self._draft.rule(tensor).range is None:
                self._wanted[tensor] = TensorDecision(f"{encoding.label}, {reason}", encoding)

    def _shared(self, operator: Operator, integer: Integer, width: int) -> TensorDecision:
        if integer.is_symmetric and width == 8:
            return self.natural(operator.outputs[0], INT8)
        return self.preferred(operator.outputs[0], FORMATS[width])

    def _plan_recurrent(self, operator: Operator) -> None:
        """Its output is also its state, so no reader has a say in its range."""
        data = self._read(operator, 0, INT8_ACTIVATION)
        self._draft.operators[operator], result = plan_recurrent(self._draft, operator, data, self.natural)
        self.hold(operator.outputs[0], result)

    def _plan(self, operator: Operator, width: int) -> None:
        integer, number_format = facts_of(operator).integer, FORMATS[width]
        assert integer is not None
        slots = integer.slots(operator)
        if stored := self._accesses.get(operator):
            reads = {slot: self._note_read(operator, slot, stored) for slot in slots}
            for tensor in operator.outputs:
                self.hold(tensor, replace(self._tied[tensor], encoding=stored))
        elif integer.scale is Scale.SHARED:
            shared = self.hold(operator.outputs[0], self._shared(operator, integer, width))
            reads = {slot: self._note_read(operator, slot, shared) for slot in slots}
        else:
            reads = self._reads(operator, slots, number_format)
            weights = (slot := weight_slot(operator)) and operator.input(slot)
            if slot and weights and weights not in self._draft.constants:
                held = self.held.get(weights)
                is_fit = held is not None and held.dtype is INT8.dtype and not held.zero_point.any()
                reads[slot] = self._note_read(
                    operator, slot, held if is_fit else self.natural(weights, INT8).encoding
                )
            for tensor in integer.results(operator):
                self.hold(tensor, self._output(operator, integer, tensor, number_format, reads))
        if operator.kind == "DIV":
            reads[0] = dividend_encoding(number_format, reads[0], reads[1], self.held[operator.outputs[0]])
        options = dict(integer.options) if width == 16 else {}
        reason = f"int{width} activations"
        decision = OperatorDecision(reason, "int8" if width == 8 else "int16", reads, None, options)
        if integer.becomes:
            decision.kind, operand = integer.becomes
            reads[1] = number_format.exactly(abs(operand) / number_format.highest)
            decision.constants = {1: float_constant(f"{operator.outputs[0].name}_factor", np.array(operand))}
            decision.reason += f", as a {decision.kind} by {operand}"
        self._draft.operators[operator] = decision

    def _reads(self, operator: Operator, slots: list[int], number_format: Format) -> dict[int, Encoding]:
        """Any scale holds zeros. The usual 1 would round away a small value that is added to them."""
        reads = {slot: self._read(operator, slot, number_format) for slot in slots}
        zeros = [slot for slot in slots if self._is_zero(operator.inputs[slot])]
        if zeros and (others := [float(reads[slot].scale[0]) for slot in slots if slot not in zeros]):
            # The comparison kernels work in steps of 1/256.
            scale = 1 / 256 if operator.kind in COMPARISONS.split() else min(others)
            reads |= dict.fromkeys(zeros, number_format.exactly(scale, 0))
        return reads

    def _is_zero(self, tensor: Tensor | None) -> bool:
        constant = self._draft.constants.get(tensor) if tensor else None
        return constant is not None and not self._draft.statistics.extent(constant.values).reach

    def _read(self, operator: Operator, slot: int, number_format: Format) -> Encoding:
        tensor = operator.inputs[slot]
        assert tensor is not None
        if constant := self._draft.constants.get(tensor):
            return storage.fit_constant(
                self._draft, constant, Grid(INT8 if number_format.dtype.bits == 8 else INT16)
            )
        held = self.held.get(tensor)
        if (
            held
            and held.dtype is number_format.dtype
            and not (number_format is INT16 and held.zero_point.any())
        ):
            return held
        decision = self.preferred(tensor, number_format)
        if operator.kind in _REARRANGING and (onward := self._wanted.get(operator.outputs[0])):
            decision = (
                onward if onward.encoding and onward.encoding.dtype is number_format.dtype else decision
            )
        return self._note_read(operator, slot, decision.encoding, decision)

    def _note_read(
        self, operator: Operator, slot: int, encoding: Encoding | None, source: TensorDecision | None = None
    ) -> Encoding:
        """Records, for the user, how a tensor that stays float is read."""
        assert encoding is not None
        tensor = operator.inputs[slot]
        if tensor and tensor not in self.held and tensor not in self._draft.constants:
            source = source or TensorDecision(f"{encoding.label}, in the scale that {operator.kind} needs")
            decision = replace(
                source, reason=f"float32, read as {source.reason}", encoding=None, read_as=encoding
            )
            self._draft.tensors.setdefault(tensor, decision)
        return encoding

    def _output(
        self,
        operator: Operator,
        integer: Integer,
        tensor: Tensor,
        number_format: Format,
        reads: dict[int, Encoding],
    ) -> TensorDecision:
        label, first = number_format.dtype.label, next(iter(reads.values()))
        is_wide = number_format is INT16
        if integer.scale is Scale.FIXED:
            fixed = number_format.exactly(*((1 / 32768, 0) if is_wide else integer.fixed))
            return TensorDecision(f"{label}, in the scale that {operator.kind} dictates", fixed)
        if integer.scale is Scale.OF_INPUT or operator.kind in self._draft.target.keeps_scale:
            kept = number_format.exactly(float(first.scale[0]), int(first.zero_point[0]))
            return TensorDecision(f"{label}, in the scale of its operator's input", kept)
        decision = self.preferred(tensor, number_format)
        assert decision.encoding is not None
        finest = self._finest_output_scale(operator, reads, is_wide)
        if decision.encoding.scale[0] >= finest:
            return decision
        widened = number_format.exactly(finest, int(decision.encoding.zero_point[0]))
        return replace(
            decision, reason=f"{decision.reason}; widened to what {operator.kind} can reach", encoding=widened
        )

    def _finest_output_scale(self, operator: Operator, reads: dict[int, Encoding], is_wide: bool) -> float:
        scales = [float(encoding.scale[0]) for encoding in reads.values()]
        gain = _MOST_GAIN * (256 if is_wide else 1)
        weights = (slot := weight_slot(operator)) and operator.input(slot)
        if weights and (constant := self._draft.constants.get(weights)):
            steps = 7 if wants_int4(self._draft, constant) else 127
            scales.append(self._draft.statistics.extent(constant.values).reach / steps)
        if weights or operator.kind in ("MUL", "BATCH_MATMUL"):
            return scales[0] * scales[-1] / gain
        if operator.kind == "SQUARED_DIFFERENCE":
            return (2 * max(scales)) ** 2 / 2**14 * _BELOW_ONE
        if operator.kind == "HARD_SWISH":
            return scales[0] / 2**7 * _BELOW_ONE
        if operator.kind in ("ADD", "SUB") and is_wide:
            return 2 * max(scales) / 2**15 * _BELOW_ONE
        return max(scales) / gain if operator.kind in ("ADD", "SUB", "MEAN", "NEG") else 0
