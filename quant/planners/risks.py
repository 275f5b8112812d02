"""Shapes of trouble that show in the weights and the graph, for when there are no samples to measure on."""

from collections.abc import Iterator

import numpy as np

from quantscope.quant.analysis.cost import stored_constant
from quantscope.quant.analysis.entries import entry_points
from quantscope.quant.analysis.outputs import origin
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base import text
from quantscope.quant.base.reasons import Reason
from quantscope.quant.operators.table import bias_of
from quantscope.quant.plan.plan import Plan
from quantscope.schema.dtypes import Array, DType
from quantscope.schema.model import Operator, Tensor

_UNLIKE = 100  # At this ratio, the smaller party is left with a step or two.
_MOST_COLUMNS = 512  # More are pixels or spectra, some of which training leaves near zero.
_MEASURE = "Give samples (--data), so that auto can measure it and mend it."


def find_risks(statistics: Statistics, plan: Plan) -> tuple[Reason, ...]:
    risks: list[Reason] = []
    for entry in entry_points(plan.model) if plan.model.format == "tflite" else ():
        tensors = plan.model.subgraphs[entry.subgraph].tensors
        for port in entry.inputs:
            risks += _of_input(statistics, plan, tensors[port.index])
        for port in entry.outputs:
            risks += _of_output(statistics, plan, tensors[port.index])
    return tuple(dict.fromkeys(risks))


def _of_input(statistics: Statistics, plan: Plan, tensor: Tensor) -> Iterator[Reason]:
    """Normalization that was folded into a layer, or stands before it, mirrors the sizes of the columns."""
    for operator in tensor.consumers:
        has_one_scale = _is_integer(plan, operator)
        if operator.kind in ("ADD", "SUB") and len(operator.outputs[0].consumers) == 1:
            operator = operator.outputs[0].consumers[0]
        ratio = _spread(_reaches(statistics, operator, axis=1))
        if ratio > _UNLIKE and (has_one_scale or _is_rounded(plan, operator)):
            yield Reason(
                "unlike-inputs",
                f'The columns of input "{text.elided(tensor.label, 40)}" seem to differ '
                f"{ratio:,.0f} times in "
                f"size, to judge by {text.operator(operator)}. One scale would lose the small "
                f"ones. {_MEASURE}",
            )


def _of_output(statistics: Statistics, plan: Plan, tensor: Tensor) -> Iterator[Reason]:
    source, name = origin(tensor), f'"{text.elided(tensor.label, 40)}"'
    if not (operator := source.producer):
        return
    decision = plan.of_tensor(source)
    encoding = decision.encoding or plan.of_tensor(tensor).read_as
    has_one_scale = bool(encoding and encoding.is_quantized)
    scaling = _scaling(operator)
    weight = stored_constant(given) if (given := scaling.input(1)) else None
    stored = plan.of_tensor(weight).encoding if weight else None
    shares_a_scale = has_one_scale or bool(stored and stored.is_quantized and len(stored.scale) == 1)
    if shares_a_scale and (ratio := _spread(_reaches(statistics, scaling, axis=0))) > _UNLIKE:
        said = f"The columns of output {name} seem to differ {ratio:,.0f} times in size."
        yield Reason("unlike-outputs", f"{said} One scale would lose the small ones. {_MEASURE}")
    if has_one_scale and (offset := _offset(statistics, operator)):
        said = (
            f"Output {name} seems to vary little about {text.number(offset)}, and its scale has to reach 0."
        )
        yield Reason("offset-output", f"{said} Few steps would be left for what varies. {_MEASURE}")
    kinds = (
        {origin(part).producer for part in operator.inputs if part}
        if operator.kind == "CONCATENATION"
        else ()
    )
    if has_one_scale and len({bool(op and op.kind in ("LOGISTIC", "SOFTMAX")) for op in kinds}) > 1:
        said = (
            f"Output {name} joins probabilities with other values under one scale, which may round "
            "them all to 0."
        )
        yield Reason("joined-output", f"{said} {_MEASURE}")


def _scaling(operator: Operator) -> Operator:
    """The one that gives the columns their sizes, before a constant shifts them."""
    sources = [tensor for tensor in operator.inputs if tensor and not stored_constant(tensor)]
    is_shift = operator.kind in ("ADD", "SUB") and len(sources) == 1
    return (sources[0].producer if is_shift else None) or operator


def _is_integer(plan: Plan, operator: Operator) -> bool:
    return plan.of_operator(operator).kernel == "int8"


def _is_rounded(plan: Plan, operator: Operator) -> bool:
    weights = (stored_constant(tensor) for tensor in operator.inputs if tensor)
    encodings = (plan.of_tensor(weight).encoding for weight in weights if weight)
    return any(encoding and encoding.is_quantized for encoding in encodings)


def _reaches(statistics: Statistics, operator: Operator, axis: int) -> Array:
    """The largest factor for each column that the operator takes (axis 1) or gives (axis 0)."""
    if operator.kind not in ("FULLY_CONNECTED", "MUL", "DIV"):
        return np.ones(1)
    constants = (stored_constant(tensor) for tensor in operator.inputs[:2] if tensor)
    factor = next(
        (c for c in constants if c and c.dtype is DType.FLOAT32 and c.shape and not c.sparsity), None
    )
    axis = axis if operator.kind == "FULLY_CONNECTED" else len(factor.shape) - 1 if factor else 0
    if factor is None or axis >= len(factor.shape) or not 0 < factor.shape[axis] <= _MOST_COLUMNS:
        return np.ones(1)
    low, high, _ = statistics.extent(factor, axis)
    return np.asarray(np.maximum(-low, high))


def _spread(reaches: Array) -> float:
    live = reaches[np.isfinite(reaches) & (reaches > reaches.max(initial=0) * 1e-9)]
    return float(live.max() / live.min()) if len(live) else 1.0


def _offset(statistics: Statistics, operator: Operator) -> float | None:
    """An added constant that dwarfs the factors before it."""
    added, scaling = bias_of(operator), _scaling(operator)
    if scaling is not operator:
        added = next((tensor for tensor in operator.inputs if tensor and stored_constant(tensor)), None)
    constant = stored_constant(added) if added else None
    if not constant or not constant.size or scaling.kind not in ("FULLY_CONNECTED", "MUL"):
        return None
    low, high, _ = statistics.extent(constant)
    offset = float(max(low[0], high[0], key=abs))
    return offset if abs(offset) > _UNLIKE * _reaches(statistics, scaling, axis=0).max() else None
