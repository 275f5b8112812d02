"""Full-integer LSTM and SVDF: int8 in and out, around a 16-bit state."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from quantscope.quant.analysis.candidates import Grid
from quantscope.quant.base import text
from quantscope.quant.calibrate.recurrent import Reaches, Recurrence
from quantscope.quant.numerics.encoding import Encoding
from quantscope.quant.numerics.formats import INT8, INT8_ACTIVATION, INT16, Format, bias_encoding
from quantscope.quant.numerics.values import float_constant, real_values
from quantscope.quant.operators import lstm
from quantscope.quant.operators.activations import NONE, RELU, RELU6, RELU_N1_TO_1, TANH
from quantscope.quant.operators.table import facts_of, input_name
from quantscope.quant.operators.use import Use
from quantscope.quant.plan import storage
from quantscope.quant.plan.draft import Draft
from quantscope.quant.plan.plan import OperatorDecision, TensorDecision
from quantscope.schema.dtypes import Array, DType
from quantscope.schema.model import Operator, Tensor

_HEADROOM = 1.5  # Sixteen bits can spare it, and new samples reach further.
_FINEST_CELL, _COARSEST_CELL = 2.0**-15, 2.0**-9  # The kernel's tanh knows only the powers of two between.
_GATE_SCALE = 2.0**-12  # without layer normalization
_NORMALIZED_SCALE = 2.0**-10
_HALF_OF_INT32 = 2.0**30  # A bias may take one half of the accumulator, and the products the other.
_SVDF_FEATURES, _SVDF_TIME, _SVDF_BIAS, _SVDF_STATE = 1, 2, 3, 4
# The integer SVDF applies no activation, so the output's range has to do the clipping.
_CLIPPING = {NONE: (-np.inf, np.inf), RELU: (0, np.inf), RELU_N1_TO_1: (-1, 1), RELU6: (0, 6)}
Natural = Callable[[Tensor, Format], TensorDecision]


def recurrent_obstacle(draft: Draft, operator: Operator) -> str | None:
    """Why the integer kernel cannot stand in for this one."""
    if obstacle := _form_obstacle(draft, operator):
        return obstacle
    reach = _reaches(draft, operator).get("cell state", 0)
    if not reach <= _COARSEST_CELL * 2**15:
        return f"its cell state reaches {text.number(reach)}, and the integer kernel holds only 64"
    return None


def _form_obstacle(draft: Draft, operator: Operator) -> str | None:
    states = facts_of(operator).states
    for slot in states:
        state = operator.input(slot)
        if not state or not state.is_variable or state.data or state.dtype is not DType.FLOAT32:
            return f"its {input_name(operator, slot)} is not a plain variable"
        if len(state.consumers) > 1 or state in state.subgraph.outputs:
            return f"something else reads its {input_name(operator, slot)}"
    for slot, tensor in enumerate(operator.inputs):
        if tensor and slot not in (0, *states) and tensor not in draft.constants:
            is_hybrid = tensor.is_quantized
            return (
                "it is already hybrid" if is_hybrid else f"its {input_name(operator, slot)} is not constant"
            )
    activation = operator.option("fused_activation_function", NONE)
    if operator.kind == "SVDF":
        return None if activation in _CLIPPING else "the integer SVDF can clip, but has no other activation"
    if activation != TANH:
        return "the integer LSTM has no activation but tanh"
    recurrent = [t for gate in lstm.GATES.values() if (t := operator.input(gate.recurrent))]
    if not recurrent or any(len(tensor.shape) != 2 for tensor in recurrent):
        return "the integer LSTM has no diagonal recurrent weights"
    if operator.input(lstm.GATES["output"].peephole or 0) and len(set(recurrent[0].shape)) > 1:
        return "the integer LSTM miscomputes peepholes beside a projection to another width"
    return None


def plan_recurrent(
    draft: Draft, operator: Operator, data: Encoding, natural: Natural
) -> tuple[OperatorDecision, TensorDecision]:
    """Decides its states too. Returns the decision for the operator, and that for its output."""
    planned = (_plan_svdf if operator.kind == "SVDF" else _plan_lstm)(draft, operator, data, natural)
    for slot in facts_of(operator).states:
        state, encoding = operator.inputs[slot], planned[0].reads[slot]
        assert state is not None
        reason = f"{encoding.label}: the {input_name(operator, slot)} of an integer {operator.kind}"
        draft.tensors[state] = TensorDecision(reason, encoding)
    return planned


def _plan_lstm(
    draft: Draft, operator: Operator, data: Encoding, natural: Natural
) -> tuple[OperatorDecision, TensorDecision]:
    reaches, is_projected = _reaches(draft, operator), operator.input(lstm.PROJECTION) is not None
    # The kernel clips a projection's codes, as if they had no zero point.
    is_clipped = is_projected and operator.option("proj_clip", 0) > 0
    result = natural(operator.outputs[0], INT8 if is_clipped else INT8_ACTIVATION)
    assert result.encoding is not None
    if draft.violation(Use.of(operator, {0: data}, [result.encoding])):  # Some releases mind a zero point.
        symmetric = natural(operator.outputs[0], INT8)
        assert symmetric.encoding is not None
        result = result if draft.violation(Use.of(operator, {0: data}, [symmetric.encoding])) else symmetric
    assert result.encoding is not None
    hidden = result.encoding
    cell = _cell_encoding(operator, reaches)
    reads, gates = {0: data, lstm.OUTPUT_STATE: hidden, lstm.CELL_STATE: cell}, []
    for name, gate in lstm.GATES.items():
        gates.append(INT16.exactly(_GATE_SCALE))
        if not operator.input(gate.weights):
            continue
        reads[gate.recurrent] = _fitted(draft, operator, gate.recurrent, INT8)
        if gate.peephole and operator.input(gate.peephole):
            reads[gate.peephole] = _fitted(draft, operator, gate.peephole, INT16)
        if operator.input(gate.norm):  # The bias then comes after the normalization.
            reads[gate.weights] = _fitted(draft, operator, gate.weights, INT8)
            reads |= _with_bias(draft, operator, gate.norm, gate.bias, INT16, _NORMALIZED_SCALE)
            terms = [(gate.weights, data), (gate.recurrent, hidden), (gate.peephole, cell)]
            reach = _HEADROOM * reaches.get(name, 0) or _bound(draft, operator, terms)
            gates[-1] = INT16.fit(reach, reach)
        else:
            reads |= _with_bias(draft, operator, gate.weights, gate.bias, INT8, float(data.scale[0]))
    if is_projected:
        reach = reaches.get("hidden state") or 1
        hidden = INT8.fit(reach, reach)
        reads |= _with_bias(
            draft, operator, lstm.PROJECTION, lstm.PROJECTION_BIAS, INT8, float(hidden.scale[0])
        )
    reason = "int8 activations, with a 16-bit cell state"
    return OperatorDecision(reason, "int8", reads, intermediates=(*gates, hidden)), result


def _cell_encoding(operator: Operator, reaches: Reaches) -> Encoding:
    """Without samples, only a clip says that the finer scales are safe."""
    reach = min(_HEADROOM * reaches.get("cell state", np.inf), operator.option("cell_clip", 0) or np.inf)
    scale = float(np.clip(reach / 2**15, _FINEST_CELL, _COARSEST_CELL))
    return INT16.exactly(2.0 ** math.ceil(math.log2(scale)))


def _plan_svdf(
    draft: Draft, operator: Operator, data: Encoding, natural: Natural
) -> tuple[OperatorDecision, TensorDecision]:
    reach = _HEADROOM * _reaches(draft, operator).get("state", 0)
    reach = reach or _bound(draft, operator, [(_SVDF_FEATURES, data)])
    state = INT16.fit(reach, reach)
    # The time weights get as many codes as leave the sum over memory and rank within 32 bits.
    weights = np.abs(_values(draft, operator, _SVDF_TIME))
    units = len(weights) // max(1, operator.option("rank", 1))
    load = weights.reshape(units, -1).sum(axis=1).max() / weights.max() if weights.any() else 1
    top = int(np.clip(_HALF_OF_INT32 / (2**15 * load), 1, INT16.highest))
    time_format = Format(DType.INT16, -top, top, symmetric=True)
    reads = {0: data, _SVDF_FEATURES: _fitted(draft, operator, _SVDF_FEATURES, INT8), _SVDF_STATE: state}
    reads |= _with_bias(draft, operator, _SVDF_TIME, _SVDF_BIAS, time_format, float(state.scale[0]))
    constants = {}
    if not operator.input(_SVDF_BIAS):  # Micro's kernel needs one.
        constants[_SVDF_BIAS] = float_constant(f"{operator.outputs[0].name}_bias", np.zeros(units))
        reads[_SVDF_BIAS] = bias_encoding(DType.INT32, state.scale * reads[_SVDF_TIME].scale)
    result = natural(operator.outputs[0], INT8_ACTIVATION)
    assert result.encoding is not None
    limits = np.ravel(result.encoding.limits)
    clipped = limits.clip(*_CLIPPING[operator.option("fused_activation_function", NONE)])
    if (clipped != limits).any():
        result = replace(result, encoding=INT8_ACTIVATION.fit(*clipped))
    # LiteRT refuses the integer kernel with any other activation, and then does not apply this one.
    options = {"fused_activation_function": RELU}
    reason = "int8 activations, with a 16-bit state"
    return OperatorDecision(reason, "int8", reads, options=options, constants=constants), result


def _reaches(draft: Draft, operator: Operator) -> Reaches:
    """Empty without samples."""
    if draft.calibration is None:
        return {}

    def layers() -> dict[Operator, Recurrence]:
        return {
            op: Recurrence.of(op, found) for op in draft.model.operators() if (found := _parts(draft, op))
        }

    return draft.calibration.inner_reaches(layers, draft.progress).get(operator, {})


def _parts(draft: Draft, operator: Operator) -> dict[int, Tensor]:
    """The constants of a recurrent operator by slot, if it is of a form that can be worked through."""
    if not facts_of(operator).states or _form_obstacle(draft, operator):
        return {}
    return {
        slot: draft.constants[tensor].values
        for slot, tensor in enumerate(operator.inputs)
        if slot and tensor in draft.constants
    }


def _values(draft: Draft, operator: Operator, slot: int | None) -> Array:
    """As a matrix; of one zero if the operator has no such input."""
    tensor = None if slot is None else operator.input(slot)
    if tensor is None:
        return np.zeros((1, 1))
    return real_values(draft.constants[tensor].values).reshape(tensor.shape[0], -1)


def _bound(draft: Draft, operator: Operator, terms: list[tuple[int | None, Encoding]]) -> float:
    """The most that a sum of products can reach. Without samples, sixteen bits hold it well enough."""
    return sum(
        float(np.abs(_values(draft, operator, slot)).sum(axis=1).max() * np.abs(encoding.limits).max())
        for slot, encoding in terms
    )


def _fitted(draft: Draft, operator: Operator, slot: int, number_format: Format, least: float = 0) -> Encoding:
    """One scale for the whole weight, over a range that reaches at least to `least`."""
    tensor = operator.inputs[slot]
    assert tensor is not None
    grid = Grid(INT8 if number_format is INT8 else INT16)
    reach = max(least, float(np.abs(storage.limits(draft, draft.constants[tensor], grid)).max()))
    return number_format.fit(reach, reach)


def _with_bias(
    draft: Draft, operator: Operator, slot: int, bias: int, number_format: Format, data_scale: float
) -> dict[int, Encoding]:
    """A weight and its int32 bias. The weight's range is widened where the bias would not fit."""
    least = np.abs(_values(draft, operator, bias)).max() / _HALF_OF_INT32 * number_format.highest / data_scale
    weight = _fitted(draft, operator, slot, number_format, float(least))
    if not operator.input(bias):
        return {slot: weight}
    return {slot: weight, bias: bias_encoding(DType.INT32, weight.scale * np.float32(data_scale))}
