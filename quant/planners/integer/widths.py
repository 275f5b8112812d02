"""Whether each operator computes in 8 bits, in 16 or in float."""

from dataclasses import dataclass, field

from quantscope.quant.base import text
from quantscope.quant.operators.table import bias_of, facts_of, input_name, keeps_scale
from quantscope.quant.plan import storage
from quantscope.quant.plan.draft import Draft
from quantscope.quant.planners.integer.range_conflicts import find_range_conflicts
from quantscope.quant.planners.integer.ranges import ActivationRanges
from quantscope.quant.planners.integer.recurrent import recurrent_obstacle
from quantscope.quant.planners.integer.variables import ACCESSES, Variable
from quantscope.quant.recipe.recipe import FLOAT_PRECISIONS, NeedsSamples
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Operator, Tensor

_RULED_WIDTHS = {"int8": 8, "int16": 16}


@dataclass
class Widths:
    """Operators that touch no float activation are in neither."""

    integer: dict[Operator, int] = field(default_factory=dict)
    floats: dict[Operator, str] = field(default_factory=dict)  # with the reason

    def leave_float(self, operator: Operator, reason: str) -> None:
        self.integer.pop(operator, None)
        self.floats[operator] = reason


def weight_slot(operator: Operator) -> int | None:
    """The input that an integer kernel takes as symmetric int8, whatever the width of its activations."""
    facts = facts_of(operator)
    return facts.weights[0] if facts.bias is not None else None


def coded_operands(operator: Operator) -> list[Tensor]:
    """The inputs that an integer kernel would read as activations or weights."""
    integer = facts_of(operator).integer
    slots = [*integer.slots(operator), weight_slot(operator)] if integer else []
    return [tensor for slot in slots if slot is not None and (tensor := operator.input(slot))]


def decide_widths(draft: Draft, ranges: ActivationRanges) -> Widths:
    widths = Widths()
    conflicts = find_range_conflicts(draft, ranges)
    unpacking = {operator for constant in draft.constants.values() for operator in constant.through}
    unknown: dict[Tensor, None] = {}
    for operator in draft.model.operators():
        tensors = [tensor for tensor in (*operator.inputs, *operator.outputs) if tensor]
        if operator in unpacking or operator in draft.qat.operators:
            continue
        if not any(tensor.dtype is DType.FLOAT32 for tensor in tensors) or operator.kind == "DEQUANTIZE":
            continue
        width = _wanted_width(draft, operator)
        if reason := _without_kernel(draft, operator, width) or _unfit_constant(draft, operator):
            widths.leave_float(operator, reason)
            continue
        activations = [t for t in _coded_tensors(operator) if t not in draft.constants]
        missing = [tensor for tensor in activations if ranges.span(tensor) is None]
        is_forced = draft.rules.operators.get(operator) in _RULED_WIDTHS
        destroyed = [
            conflicts[t].reason for t in activations if t in conflicts and conflicts[t].steps > 2**width - 1
        ]
        broken = [t for t in activations if (h := ranges.histograms.get(t)) and (h.nan or h.infinite)]
        left = [t for t in activations if draft.rule(t).type in ("float32", "float16")]
        exact = [draft.exact[t] for t in _coded_tensors(operator) if t in draft.exact]
        if left:
            widths.leave_float(operator, f'a rule leaves "{text.elided(left[0].label)}" float')
        elif exact and not is_forced and not _only_feeds_indices(draft, operator):
            widths.leave_float(operator, f"one of its values has to be exact: {exact[0]}")
        elif missing:
            unknown |= dict.fromkeys(() if operator.kind in ACCESSES else missing)
            widths.leave_float(operator, "the samples never reached it")
        elif broken:
            widths.leave_float(operator, f'"{text.elided(broken[0].label)}" takes NaN or infinite values')
        elif operator in draft.kept_float and not is_forced:
            widths.leave_float(operator, draft.kept_float[operator])
        elif destroyed and not is_forced:
            widths.leave_float(operator, f"int{width} would destroy its values: {destroyed[0]}")
        else:
            widths.integer[operator] = width
    if unknown and draft.calibration is None:
        raise NeedsSamples(_needs_data(draft, list(unknown), bool(widths.integer or draft.qat.operators)))
    accesses = {op: widths.integer.pop(op) for op in list(widths.integer) if op.kind in ACCESSES}
    _leave_islands_float(draft, widths)
    widths.integer |= accesses
    return widths


def settle_variables(variables: list[Variable], widths: Widths) -> list[Variable]:
    """Returns those that hold integers. Beside a float operator, rounding the state would gain nothing."""
    for variable in variables:
        floats = [op for op in (*variable.users, *variable.neighbours) if op in widths.floats]
        if floats:
            reason = f"{variable.label} is float for {text.operator(floats[0])}"
        elif any(op.kind not in ACCESSES for op in variable.users):
            reason = f"{variable.label} is handed to another subgraph"
        elif len({widths.integer.get(op) for op in variable.users}) > 1:
            reason = f"{variable.label} would need two widths"
        else:
            continue
        if integers := [op for op in variable.users if op in widths.integer]:
            for operator in integers:
                widths.leave_float(operator, reason)
            return settle_variables(variables, widths)  # One variable may be assigned from another.
    settled = [v for v in variables if v.users and v.users[0] in widths.integer]
    known = {operator for variable in settled for operator in variable.users}
    for operator in [op for op in widths.integer if op.kind in ACCESSES and op not in known]:
        widths.leave_float(operator, "its variable comes from another subgraph")
    return settled


def _only_feeds_indices(draft: Draft, operator: Operator) -> bool:
    """A layer with weights gives an estimate in any case, as in a network that predicts positions."""
    return weight_slot(operator) is not None and not any(t in draft.exact for t in coded_operands(operator))


def _leave_islands_float(draft: Draft, widths: Widths) -> None:
    """Operators that only move values between float ones would lose precision for nothing."""
    seen: set[Operator] = set()
    for start in list(widths.integer) if widths.floats else ():
        island, neighbours = [start], set()
        if start in seen:
            continue
        seen.add(start)
        for operator in island:
            producers = (tensor.producer for tensor in coded_operands(operator))
            for other in (
                *producers,
                *(reader for tensor in operator.outputs for reader in tensor.consumers),
            ):
                if other in widths.integer and other not in seen:
                    seen.add(other)
                    island.append(other)
                neighbours.add(other)
        is_wanted = any(op in draft.rules.operators or _computes(draft, op) for op in island)
        if (
            not is_wanted
            and neighbours & widths.floats.keys()
            and not neighbours & draft.qat.operators.keys()
        ):
            for operator in island:
                widths.leave_float(operator, "it only moves values between float operators")


def _computes(draft: Draft, operator: Operator) -> bool:
    has_constant = any(tensor in draft.constants for tensor in coded_operands(operator))
    return has_constant or not keeps_scale(operator)


def _needs_data(draft: Draft, unknown: list[Tensor], some_are_known: bool) -> str:
    names = text.listed([tensor.label for tensor in unknown], 8 if some_are_known else 3)
    lack = "is only partly annotated: it has no range for" if some_are_known else "stores no range for"
    return (
        f"The {draft.recipe.mode} mode needs samples to calibrate on, since the model {lack} {names}. "
        "Add data (--data), or use the dynamic mode, which needs none."
    )


def _coded_tensors(operator: Operator) -> list[Tensor]:
    integer = facts_of(operator).integer
    return coded_operands(operator) + (integer.results(operator) if integer else [])


def _wanted_width(draft: Draft, operator: Operator) -> int:
    if ruled := _RULED_WIDTHS.get(draft.rules.operators.get(operator, "")):
        return ruled
    # The wider of the two sides: a kernel with int8 input and int16 output gives garbage.
    marks = (draft.qat.marks.get(t) for t in _coded_tensors(operator) if t not in draft.constants)
    return max((mark.width for mark in marks if mark), default=draft.mode.activation_bits or 8)


def _without_kernel(draft: Draft, operator: Operator, width: int) -> str | None:
    integer, name = facts_of(operator).integer, text.elided(operator.label)
    if (ruled := draft.rules.operators.get(operator)) in (*FLOAT_PRECISIONS, "hybrid"):
        reason = draft.rules.reasons.get(operator)
        return f"a rule makes it {ruled}" + (f": {reason}" if reason else "")
    if operator.called_subgraphs:
        return f"values pass through {name} in float; the operators inside it are quantized"
    if integer is None or (integer.int16 if width == 16 else integer.int8) is None:
        return f"{name} has no int{width} kernel{'' if integer else ' that Quantscope uses'}"
    tensors = _coded_tensors(operator)
    is_whole = operator.kind in ACCESSES or (operator.outputs and coded_operands(operator))
    if not is_whole or any(t.dtype is not DType.FLOAT32 for t in tensors):
        return "it is already hybrid" if any(t.is_quantized for t in tensors) else "it is not all float32"
    if any(tensor.is_variable for tensor in tensors):
        return "it works on a variable"
    if facts_of(operator).states:
        return recurrent_obstacle(draft, operator)
    slot, bias = weight_slot(operator), bias_of(operator)
    if (
        slot is not None
        and operator.input(slot) not in draft.constants
        and operator.kind != "FULLY_CONNECTED"
    ):
        return "its filter is computed at run time"
    if bias and bias not in draft.constants:
        return "its bias is computed at run time"
    return None


def _unfit_constant(draft: Draft, operator: Operator) -> str | None:
    for slot, tensor in enumerate(operator.inputs):
        if tensor is None or tensor.dtype is not DType.FLOAT32:
            continue
        role = f"its {input_name(operator, slot)}"
        if (constant := draft.constants.get(tensor)) is None:
            if tensor.data or tensor.external_buffer:
                return f"{role} cannot be read"
        elif (ruled := draft.constant_rule(constant).type) in ("float32", "float16"):
            return f"a rule makes {role} {ruled}"
        elif reason := storage.sparse_obstacle(constant, DType.INT8) or storage.value_obstacle(
            draft, constant, DType.INT8
        ):
            return f"{role} stays as it is: {reason}"
    return None
