"""Plans the `int8` and `int16x8` modes."""

from dataclasses import replace

from quantscope.quant.base import text
from quantscope.quant.numerics.encoding import FLOAT32, Encoding
from quantscope.quant.numerics.formats import INT8_ACTIVATION, INT16, UINT8
from quantscope.quant.operators.use import Use
from quantscope.quant.operators.versions import operator_version
from quantscope.quant.plan.draft import Draft
from quantscope.quant.plan.exact import IDS, WITH_IDS
from quantscope.quant.plan.plan import OperatorDecision, TensorDecision
from quantscope.quant.planners.integer.activations import Activations
from quantscope.quant.planners.integer.constants import plan_integer_constants
from quantscope.quant.planners.integer.divisors import divisor_obstacle
from quantscope.quant.planners.integer.ranges import ActivationRanges
from quantscope.quant.planners.integer.variables import find_variables
from quantscope.quant.planners.integer.widths import Widths, decide_widths, settle_variables
from quantscope.quant.planners.weights import plan_float_constants, plan_float_kernels
from quantscope.quant.recipe.recipe import NeedsSamples, RecipeError
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Operator, Tensor


def plan_integer_mode(draft: Draft) -> None:
    ranges = ActivationRanges(draft)
    widths = decide_widths(draft, ranges)
    variables = find_variables(draft.model)
    while True:
        # The target can judge an operator only once it has encodings, and leaving it float changes others'.
        for decided in (draft.tensors, draft.operators, draft.outputs):
            decided.clear()
        activations = Activations(draft, ranges, widths, settle_variables(variables, widths))
        _plan_inputs(draft, ranges, activations)
        activations.plan_operators()
        _plan_outputs(draft, ranges, activations)
        float_constants = plan_integer_constants(draft, widths)
        if not _leave_refused_in_float(draft, ranges, widths):
            break
    if draft.recipe.integer_only and widths.floats:
        raise RecipeError(
            f"It cannot be integer only (--integer-only). These would compute in float: {_named(widths)}."
        )
    for operator, reason in widths.floats.items():
        draft.operators[operator] = OperatorDecision(reason, "float")
    plan_float_constants(draft, float_constants)
    plan_float_kernels(draft, list(widths.floats))
    for operator, reason in widths.floats.items():
        if (decision := draft.operators[operator]).kernel == "hybrid":
            decision.reason += f"; {reason}"
    if widths.floats:
        count = len(widths.floats)
        draft.warnings.append(f"{text.counted(count, 'operator')} left in float: {_named(widths, 3)}.")
    if zeros := [tensor.label for tensor in activations.always_zero]:
        draft.warnings.append(
            f"Always zero in calibration, so given the range -1 to 1: {text.listed(zeros)}. "
            "If real inputs make them anything else, calibrate on samples that do."
        )


def _named(widths: Widths, most: int = 20) -> str:
    by_reason: dict[str, list[str]] = {}
    for operator, reason in widths.floats.items():
        by_reason.setdefault(reason, []).append(text.operator(operator))
    parts = [f"{text.listed(names, most)} ({reason})" for reason, names in by_reason.items()]
    return "; ".join(parts[:most]) + ("; and others" if len(parts) > most else "")


def _port(draft: Draft, ranges: ActivationRanges, activations: Activations, tensor: Tensor) -> TensorDecision:
    """An input or output in the signed form of the type asked for."""
    number_format = INT16 if draft.recipe.io_type == "int16" else INT8_ACTIVATION
    held = activations.held.get(tensor)
    if held and held.dtype is number_format.dtype:
        return TensorDecision("", held)
    exact, span = draft.exact.get(tensor), ranges.span(tensor)
    if exact == IDS and span:
        whole = number_format.exactly(1, 0 if number_format.symmetric else number_format.lowest)
        if whole.limits[0] <= span[0] and span[1] <= whole.limits[1]:
            return TensorDecision("", whole)
    if exact not in (None, IDS, WITH_IDS):  # The verdict tells what one scale does to those.
        raise RecipeError(
            f'"{text.elided(tensor.label)}" cannot be {draft.recipe.io_type}: {exact}, so '
            "it has to be exact. Keep float32 inputs and outputs."
        )
    if (constant := draft.constants.get(tensor)) or tensor.stored_size:
        extent = draft.statistics.extent(constant.values if constant else tensor)
        return TensorDecision("", number_format.fit(extent.low, extent.high))
    if span is None:
        raise NeedsSamples(
            f'"{text.elided(tensor.label)}" cannot be {draft.recipe.io_type}: nothing gives it a range. '
            "Add samples that reach it (--data), or keep float32 inputs and outputs."
        )
    is_annotated = tensor in draft.qat.marks and not held
    return (activations.preferred if is_annotated else activations.natural)(tensor, number_format)


def _as_asked(draft: Draft, encoding: Encoding | None) -> Encoding:
    assert encoding is not None
    if draft.recipe.io_type != "uint8":
        return encoding
    return UINT8.exactly(float(encoding.scale[0]), int(encoding.zero_point[0]) + 128)


def _plan_inputs(draft: Draft, ranges: ActivationRanges, activations: Activations) -> None:
    for subgraph in draft.model.outermost_subgraphs() if draft.recipe.io_type != "float32" else ():
        for tensor in subgraph.inputs:
            if tensor.dtype is DType.FLOAT32:
                decision = _port(draft, ranges, activations, tensor)
                encoding = _as_asked(draft, decision.encoding)
                reason = decision.reason.replace("int8", encoding.label, 1)
                activations.hold(tensor, replace(decision, reason=f"an input: {reason}", encoding=encoding))


def _plan_outputs(draft: Draft, ranges: ActivationRanges, activations: Activations) -> None:
    for subgraph in draft.model.outermost_subgraphs() if draft.recipe.io_type != "float32" else ():
        for tensor in subgraph.outputs:
            if tensor.dtype is DType.FLOAT32:
                outer = draft.outputs[tensor] = _as_asked(
                    draft, _port(draft, ranges, activations, tensor).encoding
                )
                if tensor not in draft.tensors and tensor not in draft.constants:
                    draft.tensors[tensor] = TensorDecision(
                        f"float32, given out as {outer.label}", read_as=outer
                    )


def _unconvertible(draft: Draft, widths: Widths, operator: Operator, use: Use) -> str | None:
    """The target may have the integer kernel, and still lack the conversion between it and float."""
    if draft.recipe.io_type != "float32":
        return None
    ends = (*zip(operator.inputs, use.inputs, strict=False), *zip(operator.outputs, use.outputs, strict=True))
    for tensor, encoding in ends:
        if (
            not (tensor and encoding and encoding.is_quantized)
            or tensor in draft.constants
            or tensor.is_variable
        ):
            continue
        is_inner = tensor.consumers and all(
            op in widths.integer for op in (tensor.producer, *tensor.consumers)
        )
        if not is_inner and (refusal := draft.violation(Use.conversion(encoding, FLOAT32, tensor))):
            return refusal
    return None


def _leave_refused_in_float(draft: Draft, ranges: ActivationRanges, widths: Widths) -> bool:
    """Sets the version of each integer operator that the target accepts. Returns whether it refused any."""
    refused: dict[Operator, str] = {}
    for operator in widths.integer:
        decision = draft.operators[operator]
        written = operator
        if decision.kind:
            written = Operator(
                decision.kind, [*operator.inputs, *decision.constants.values()], operator.outputs
            )
        elif decision.options and operator.options:
            written = replace(operator, options=operator.options.replace(**decision.options))
        use = Use.of(written, decision.reads, [draft.planned_encoding(tensor) for tensor in operator.outputs])
        violation = draft.violation(use) or _unconvertible(draft, widths, operator, use)
        if operator.kind == "DIV":
            violation = violation or divisor_obstacle(draft, ranges, use)
        if violation:
            refused[operator] = violation
        draft.operators[operator] = replace(decision, version=operator_version(use))
    for operator, violation in refused.items():
        widths.leave_float(operator, violation)
    return bool(refused)
