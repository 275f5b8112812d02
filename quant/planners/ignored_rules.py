"""Compares what a recipe asked for with what was decided, so that no request fails in silence."""

from collections.abc import Iterator

from quantscope.quant.base import text
from quantscope.quant.numerics.encoding import FLOAT32, stored_encoding
from quantscope.quant.operators.table import facts_of
from quantscope.quant.plan import storage
from quantscope.quant.plan.draft import Draft
from quantscope.quant.plan.plan import TensorDecision
from quantscope.quant.recipe.recipe import TensorRule
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Tensor

_MOST_NAMED = 5


def ignored_rules(draft: Draft) -> list[str]:
    plan, recipe = draft.finish(), draft.recipe
    warnings = []
    for tensor, rule in draft.rules.tensors.items():
        tensor = draft.constants[tensor].stored if tensor in draft.constants else tensor
        decision = plan.of_tensor(tensor)
        if missed := " or ".join(_missed(tensor, rule, decision)):
            name = text.elided(tensor.label)
            warnings.append(f'"{name}" cannot be {missed} as its rule asks: {decision.reason}.')
    if len(warnings) > _MOST_NAMED:
        warnings[_MOST_NAMED:] = [
            f"Nor can {text.counted(len(warnings) - _MOST_NAMED, 'more rule')} be followed."
        ]
    if not draft.mode.is_integer and "int16" in draft.rules.operators.values():
        warnings.append(f"Rules for int16 layers have no effect in {recipe.mode} mode.")
    hybrids = (operator for operator, ruled in draft.rules.operators.items() if ruled == "hybrid")
    if missing := [op for op in hybrids if facts_of(op).hybrid and plan.of_operator(op).kernel != "hybrid"]:
        names = text.listed(list(map(text.operator, missing)))
        warnings.append(f"{names} cannot be hybrid as a rule asks: {plan.of_operator(missing[0]).reason}.")
    if (
        recipe.block_size
        and recipe.weight_type == "int4"
        and not any(d.grid and d.grid.block for d in plan.tensors.values())
    ):
        warnings.append(
            "No weight is in blocks: that takes a hybrid int4 dense layer whose rows they divide."
        )
    if draft.mode.is_integer and recipe.io_type != "float32" and (ports := _other_ports(draft)):
        warnings.append(
            f"These cannot be {recipe.io_type}, since they are quantized already or an operator calls their "
            f"subgraph: {text.listed(ports)}."
        )
    return warnings


def _missed(tensor: Tensor, rule: TensorRule, decision: TensorDecision) -> Iterator[str]:
    encoding = decision.encoding or decision.read_as or stored_encoding(tensor)
    if rule.type == "float32" or (rule.type == "float16" and not tensor.data):
        return  # all that these ask is to be left alone
    if rule.type and encoding.dtype.label != rule.type:
        yield rule.type
    if rule.range and decision.range_method != storage.range_method(rule.range):
        yield "in that range"
    if rule.rounding not in (None, "auto", decision.rounding or "nearest"):
        yield f"rounded the {rule.rounding} way"
    granularity = encoding.block or ("tensor" if encoding.axis is None else "channel")
    if rule.granularity and (rule.granularity != granularity or not encoding.is_quantized):
        yield (
            f"in blocks of {rule.granularity}"
            if isinstance(rule.granularity, int)
            else f"per {rule.granularity}"
        )


def _other_ports(draft: Draft) -> list[str]:
    model = draft.model
    subgraphs = [signature.subgraph for signature in model.signatures] or model.subgraphs[:1]
    ports = [(tensor, draft.planned_encoding(tensor)) for subgraph in subgraphs for tensor in subgraph.inputs]
    ports += [
        (t, draft.outputs.get(t) or stored_encoding(t)) for subgraph in subgraphs for t in subgraph.outputs
    ]
    wanted = DType[draft.recipe.io_type.upper()]
    return [t.label for t, e in ports if (e == FLOAT32 or e.is_quantized) and e.dtype is not wanted]
