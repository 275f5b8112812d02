"""Plans a frozen graph's one mode: each large float constant becomes quint8 behind a Dequantize node."""

from quantscope.quant.analysis.candidates import Grid
from quantscope.quant.analysis.fake_quant import FAKE_QUANT_KINDS
from quantscope.quant.base import text
from quantscope.quant.base.reasons import Reason
from quantscope.quant.numerics.min_first import LARGEST_END, QUINT8
from quantscope.quant.plan import storage
from quantscope.quant.plan.constants import Constant, find_uses
from quantscope.quant.plan.draft import Draft
from quantscope.quant.plan.plan import OperatorDecision, TensorDecision
from quantscope.quant.recipe.recipe import ROUNDINGS_WITH_DATA, Recipe, RecipeError
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Operator

_GRID = Grid(QUINT8)
_READER = OperatorDecision("computes in float, on a weight that Dequantize restores", "float")


def plan_frozen_graph(draft: Draft) -> None:
    _check_recipe(draft)
    wanted, uses = [], find_uses(draft.model)
    for tensor in draft.model.tensors():
        if tensor.dtype is DType.FLOAT32 and tensor.stored_size:
            # Dequantize takes over an output's name.
            constant = Constant(tensor, tensor, (), is_output=False, uses=uses[tensor])
            if any(_is_stored_range(*use) for use in constant.uses):
                _leave(draft, constant, "the range of a quantized tensor", is_weight=False)
            elif reason := _obstacle(draft, constant):
                _leave(draft, constant, reason.text, code=reason.code)
            else:
                wanted.append(constant)
    draft.statistics.measure_extents(((constant.stored, None) for constant in wanted), draft.progress)
    for constant in wanted:
        draft.progress.check()
        _encode(draft, constant)
    _warn_of_sensitive_constants(draft, [c for c in wanted if draft.tensors[c.stored].encoding])


def _check_recipe(draft: Draft) -> None:
    recipe, rules = draft.recipe, draft.rules
    if recipe.weight_type == "int4":
        raise RecipeError("A frozen graph's weights can only become quint8. Convert it to .tflite for int4.")
    idle = {
        "a target": recipe.target != Recipe().target,
        "pruning": recipe.prune,
        "stripping names": recipe.strip_names,
        "compensated rounding": bool(
            {recipe.rounding, *(r.rounding for r in rules.tensors.values())} & {*ROUNDINGS_WITH_DATA}
        ),
        "more than one scale for a tensor": any(
            r.granularity not in (None, "tensor") for r in rules.tensors.values()
        ),
        "a rule for an activation": any(not tensor.data for tensor in rules.tensors),
        "a rule for an int16 layer": "int16" in rules.operators.values(),
    }
    if asked := [what for what, is_asked in idle.items() if is_asked]:
        draft.warnings.append(f"This has no effect on a frozen graph: {', '.join(asked)}.")


def _is_stored_range(operator: Operator, slot: int) -> bool:
    return operator.kind == "Dequantize" or (
        operator.kind.startswith(("Quantize", "Requantize")) and slot > 0
    )


def _obstacle(draft: Draft, constant: Constant) -> Reason | None:
    ruled = storage.ruled_type(draft, constant, is_weight=True)
    if ruled is None:
        return storage.below_threshold(draft, constant)
    if ruled == "float32":
        return Reason("rule", "a rule leaves it float32")
    if ruled in ("int8", "uint8"):
        return None
    return Reason("form", "a frozen graph's weights can only be float32 or quint8")


def _leave(draft: Draft, constant: Constant, reason: str, is_weight: bool = True, code: str = "") -> None:
    draft.store(constant, TensorDecision(reason, is_weight=is_weight, code=code))
    if (ruled := storage.ruled_type(draft, constant, is_weight)) not in (None, "float32"):
        name = text.elided(constant.stored.label)
        draft.warnings.append(f'"{name}" cannot be {ruled} as its rule asks: {reason}.')


def _encode(draft: Draft, constant: Constant) -> None:
    if reason := storage.value_obstacle(draft, constant, DType.UINT8):
        return _leave(draft, constant, reason)
    if (reach := draft.statistics.extent(constant.stored).reach) > LARGEST_END:
        return _leave(draft, constant, f"its values reach {text.number(reach)}, where Dequantize overflows")
    decision = TensorDecision(
        "quint8, behind a MIN_FIRST Dequantize",
        storage.fit_constant(draft, constant, _GRID),
        grid=_GRID,
        range_method=storage.range_method(storage.range_choice(draft, constant)),
        is_weight=True,
    )
    draft.store(constant, decision)
    draft.operators.update(dict.fromkeys(constant.stored.consumers, _READER))


def _warn_of_sensitive_constants(draft: Draft, quantized: list[Constant]) -> None:
    if names := [c.stored.label for c in quantized if any(_is_sensitive(*use) for use in c.uses)]:
        draft.warnings.append(
            f"Batch-norm variances or FakeQuant ranges reach the threshold: {text.listed(names)}. Their "
            "small values may round to zero and spoil the result. A rule or a higher threshold avoids it."
        )


def _is_sensitive(operator: Operator, slot: int) -> bool:
    if operator.kind in ("Add", "AddV2"):  # an unfused batch norm: rsqrt(variance + epsilon)
        return any(reader.kind in ("Rsqrt", "Sqrt") for out in operator.outputs for reader in out.consumers)
    if operator.kind in FAKE_QUANT_KINDS:
        return slot > 0
    if operator.kind.startswith("FusedBatchNorm"):
        return slot == 4
    return (operator.kind, slot) == ("BatchNormWithGlobalNormalization", 2)
