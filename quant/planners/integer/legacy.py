"""Turns the uint8 operators of an old quantized model into int8 ones. It needs no samples.

An activation keeps its scale and its values, 128 codes lower. A weight is encoded anew, since int8 kernels
take no zero point; a scale for each channel then holds most channels exactly.
"""

from quantscope.quant.base import text
from quantscope.quant.numerics.encoding import FLOAT32, Encoding, stored_encoding
from quantscope.quant.numerics.formats import INT8_ACTIVATION
from quantscope.quant.operators.table import Scale, bias_of, facts_of
from quantscope.quant.operators.use import Use
from quantscope.quant.operators.versions import operator_version
from quantscope.quant.plan.constants import Constant, find_uses
from quantscope.quant.plan.draft import Draft
from quantscope.quant.plan.plan import OperatorDecision, TensorDecision
from quantscope.quant.planners.integer.constants import plan_integer_constants
from quantscope.quant.planners.integer.variables import ACCESSES
from quantscope.quant.planners.integer.widths import Widths, coded_operands, weight_slot
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Operator, Tensor

_CONVERSIONS = ("QUANTIZE", "DEQUANTIZE")


def plan_legacy_uint8(draft: Draft) -> None:
    legacy = [
        operator
        for operator in draft.model.operators()
        if operator.kind not in _CONVERSIONS and operator not in draft.operators
        if Use.of(operator).activation is DType.UINT8 and any(map(_is_legacy, operator.inputs))
    ]
    left = {operator: reason for operator in legacy if (reason := _obstacle(draft, operator))}
    if converted := [operator for operator in legacy if operator not in left]:
        _convert(draft, converted)
    for operator, reason in left.items():
        draft.operators[operator] = OperatorDecision(f"it stays uint8: {reason}")
    if left:
        names = text.listed([f"{text.operator(operator)} ({reason})" for operator, reason in left.items()], 3)
        draft.warnings.append(f"{text.counted(len(left), 'operator')} left in uint8: {names}.")


def _convert(draft: Draft, operators: list[Operator]) -> None:
    widths, uses = Widths(dict.fromkeys(operators, 8)), find_uses(draft.model)
    for operator in operators:
        draft.operators[operator] = OperatorDecision("int8, in place of uint8", "int8", _reads(operator))
        for tensor in filter(_is_legacy, operator.outputs):
            draft.tensors[tensor] = _shifted_decision(tensor)
        for tensor in filter(None, (*coded_operands(operator), bias_of(operator))):
            if tensor.data:
                is_output = tensor in tensor.subgraph.outputs
                draft.constants.setdefault(tensor, Constant(tensor, tensor, (), is_output, uses[tensor]))
            elif (maker := tensor.producer) and maker.kind == "QUANTIZE" and _is_from_float(draft, maker):
                draft.tensors[tensor] = _shifted_decision(tensor)
    plan_integer_constants(draft, widths)
    _plan_ports(draft)
    for operator in draft.model.operators():
        source = operator.input(0)
        if operator in widths.integer:
            decision = draft.operators[operator]
            results = [draft.planned_encoding(tensor) for tensor in operator.outputs]
            decision.version = operator_version(Use.of(operator, decision.reads, results))
        elif operator.kind == "DEQUANTIZE" and source and _is_converted(draft, source):
            held = draft.planned_encoding(source)
            version = operator_version(Use.conversion(held, FLOAT32))
            draft.operators[operator] = OperatorDecision(
                "it reads int8 in place of uint8", "int8", {0: held}, version
            )


def _plan_ports(draft: Draft) -> None:
    """They stay uint8, as the application expects them, unless int8 is asked for."""
    for subgraph in draft.model.outermost_subgraphs() if draft.recipe.io_type == "int8" else ():
        for tensor in filter(_is_legacy, subgraph.inputs):
            draft.tensors[tensor] = _shifted_decision(tensor)
        draft.outputs |= {tensor: _shifted(tensor) for tensor in subgraph.outputs if _is_legacy(tensor)}


def _obstacle(draft: Draft, operator: Operator) -> str | None:
    facts = facts_of(operator)
    if (
        facts.integer is None
        or facts.integer.int8 is None
        or facts.states
        or facts.integer.becomes
        or operator.kind in ACCESSES
    ):
        return f"{text.elided(operator.label)} has no int8 kernel"
    if (ruled := draft.rules.operators.get(operator, "int8")) not in ("int8", "int4"):
        return f"a rule asks for {ruled}, which only a float operator can become"
    results = facts.integer.results(operator)
    if not all(map(_is_legacy, (*coded_operands(operator), *results))) or operator.option("weights_format"):
        return "not all of its values are plain uint8"
    slot, bias = weight_slot(operator), bias_of(operator)
    if slot and not ((weight := operator.input(slot)) and weight.stored_size and not weight.sparsity):
        return "its weights are not constant"
    if bias and not (bias.stored_size and bias.is_quantized):
        return "its bias is not a constant with a scale"
    # Any symmetric encoding stands for the weights, whose own is chosen later to suit the target.
    reads = _reads(operator) | ({slot: INT8_ACTIVATION.exactly(1)} if slot else {})
    writes = [_shifted(t) if _is_legacy(t) else stored_encoding(t) for t in operator.outputs]
    return draft.violation(Use.of(operator, reads, writes))


def _reads(operator: Operator) -> dict[int, Encoding]:
    integer = facts_of(operator).integer
    assert integer is not None
    # The uint8 concatenation rescales its inputs, and the int8 one does not.
    if integer.scale is Scale.SHARED:
        return dict.fromkeys(integer.slots(operator), _shifted(operator.outputs[0]))
    return {slot: _shifted(tensor) for slot in integer.slots(operator) if (tensor := operator.inputs[slot])}


def _is_legacy(tensor: Tensor | None) -> bool:
    if tensor is None or tensor.dtype is not DType.UINT8:
        return False
    scale = stored_encoding(tensor).scale
    return len(scale) == 1 and bool(scale[0] > 0)


def _is_converted(draft: Draft, tensor: Tensor) -> bool:
    return not tensor.data and _is_legacy(tensor) and draft.planned_encoding(tensor).dtype is DType.INT8


def _is_from_float(draft: Draft, quantize: Operator) -> bool:
    source = quantize.input(0)
    is_untouched = quantize not in draft.operators
    return is_untouched and source is not None and source.dtype is DType.FLOAT32


def _shifted(tensor: Tensor) -> Encoding:
    old = stored_encoding(tensor)
    return INT8_ACTIVATION.exactly(float(old.scale[0]), int(old.zero_point[0]) - 128)


def _shifted_decision(tensor: Tensor) -> TensorDecision:
    return TensorDecision("int8, with the scale that it had in uint8", _shifted(tensor))
