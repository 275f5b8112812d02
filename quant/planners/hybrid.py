"""Whether an operator with float activations reads its quantized weights directly or behind DEQUANTIZE."""

from collections.abc import Mapping

from quantscope.quant.analysis.filter_banks import find_filter_banks
from quantscope.quant.base import text
from quantscope.quant.numerics.encoding import FLOAT32, Encoding
from quantscope.quant.operators.table import bias_of, facts_of, input_name
from quantscope.quant.operators.use import Use
from quantscope.quant.operators.versions import operator_version
from quantscope.quant.plan.draft import Draft
from quantscope.quant.plan.plan import OperatorDecision, TensorDecision
from quantscope.quant.planners.lookups import lookup_obstacle, plan_lookup
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Operator

_ASYMMETRIC = "asymmetric_quantize_inputs"
_FULL_LSTM_KERNEL = 0
# XNNPACK claims a hybrid layer whose bias is behind DEQUANTIZE, and then fails to load it.
HYBRID_BIAS = "the bias of a hybrid layer, which has to be plain float32"


def weight_slots(draft: Draft, operator: Operator) -> tuple[int, ...]:
    if operator.kind == "CUSTOM" and (custom := draft.rules.custom.get(operator.custom_code)):
        return custom.weights
    return facts_of(operator).weights


def plan_kernel(draft: Draft, operator: Operator) -> None:
    slots = [slot for slot in weight_slots(draft, operator) if operator.input(slot)]
    reads = {slot: encoding for slot in slots if (encoding := _planned(draft, operator, slot))}
    if not reads:
        return
    facts, use = facts_of(operator), _use(draft, operator, reads)
    if why_not := _direct_obstacle(draft, use, reads):
        earlier = draft.operators.get(operator)
        why_not = earlier.reason if earlier else why_not
        draft.operators[operator] = OperatorDecision(f"behind DEQUANTIZE: {why_not}", "float")
    elif facts.is_lookup:
        plan_lookup(draft, operator, *next(iter(reads.items())))
    else:
        has_flag = facts.hybrid is not None and not facts.hybrid.per_channel
        options = {_ASYMMETRIC: _is_updated(draft)} if has_flag else {}
        version = operator_version(use)
        reason = f"hybrid: float activations, {next(iter(reads.values())).label} weights"
        draft.operators[operator] = OperatorDecision(reason, "hybrid", reads, version, options)
        _unpack_bias(draft, operator)


def _unpack_bias(draft: Draft, operator: Operator) -> None:
    bias = bias_of(operator)
    if bias and (constant := draft.constants.get(bias)):
        encoding = FLOAT32 if constant.through else None
        draft.store(constant, TensorDecision(HYBRID_BIAS, encoding, values=constant.values))


def direct_obstacle(draft: Draft, operator: Operator, reads: Mapping[int, Encoding]) -> str | None:
    """Why the operator cannot read weights in these encodings as they are stored."""
    return _direct_obstacle(draft, _use(draft, operator, reads), reads)


def _direct_obstacle(draft: Draft, use: Use, reads: Mapping[int, Encoding]) -> str | None:
    operator = use.operator
    facts, mode, name = facts_of(operator), draft.mode, text.elided(operator.label)
    slots = [slot for slot in weight_slots(draft, operator) if operator.input(slot)]
    if not reads.keys() <= set(slots):
        return f"{name} does not take a quantized weight there"
    if not (mode.has_hybrid_kernels or facts.is_lookup):  # A lookup gives just what DEQUANTIZE would.
        return f"{mode.name} mode computes in float"
    # What sends a layer back from integers to float, such as unlike ranges, may harm a hybrid kernel too.
    ruled = draft.rules.operators.get(operator)
    fell_back = mode.is_integer and facts.integer and not facts.states
    if not facts.is_lookup and (ruled == "float32" or (fell_back and ruled != "hybrid")):
        return "the layer is meant to compute in float"
    is_free = draft.recipe.weight_range == "auto" and operator not in draft.rules.operators
    if is_free and operator in draft.statistics.keep(
        find_filter_banks, lambda: find_filter_banks(draft.model)
    ):
        return "it leads to a logarithm, which needs the quiet values that int8 inputs would lose"
    if any(encoding.dtype is DType.UINT8 for encoding in reads.values()):
        return "hybrid kernels take only signed weights"
    if floats := [slot for slot in slots if slot not in reads]:
        left = input_name(operator, floats[0])
        return f"a hybrid {name} needs all of its weights quantized, and its {left} is not"
    if facts.is_lookup:
        return lookup_obstacle(draft, operator, *reads.values())
    if operator.kind == "CUSTOM":
        is_plain = all(e.dtype is DType.INT8 and e.axis is None for e in reads.values())
        return (
            None if draft.rules.custom[operator.custom_code].hybrid and is_plain else f"{name} is not hybrid"
        )
    if not facts.hybrid or operator.option("kernel_type", _FULL_LSTM_KERNEL) != _FULL_LSTM_KERNEL:
        return f"{name} has no hybrid kernel"
    if not _is_updated(draft) and facts.hybrid.previous is None:
        return f"the previous scheme has no hybrid {name}"
    if len({encoding.dtype for encoding in reads.values()}) > 1:
        return f"a hybrid {name} needs all of its weights in one type"
    if (bias := bias_of(operator)) and not bias.data and bias not in draft.constants:
        return "its bias is computed at run time"
    if use.activation is not DType.FLOAT32 or use.result is not DType.FLOAT32:
        return "its activations are not float32"
    return draft.violation(use)


def _planned(draft: Draft, operator: Operator, slot: int) -> Encoding | None:
    tensor = operator.input(slot)
    constant = draft.constants.get(tensor) if tensor else None
    decision = draft.tensors.get(constant.stored) if constant else None
    return decision.encoding if decision and decision.encoding and decision.encoding.is_quantized else None


def _is_updated(draft: Draft) -> bool:
    return draft.recipe.hybrid_scheme == "updated"


def _use(draft: Draft, operator: Operator, reads: Mapping[int, Encoding]) -> Use:
    return Use.of(operator, reads, asymmetric_inputs=_is_updated(draft))
