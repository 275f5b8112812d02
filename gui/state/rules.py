"""The type of tensors, or the precision of layers, as the inspector and the graph's menu offer it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from quantscope.gui.state.tensor_figures import FLOATS, plotted_tensor
from quantscope.quant.analysis.blocks import Block, operators_of
from quantscope.quant.base import text
from quantscope.quant.recipe.patterns import takes_precision
from quantscope.quant.recipe.recipe import (
    OperatorRule,
    Recipe,
    TensorRule,
    mode_of,
    tensor_rule,
    with_precision,
    with_tensor_rule,
)
from quantscope.schema.model import Model, Operator, Tensor


@dataclass(frozen=True, eq=False)
class Constants:
    """Several that are selected together."""

    tensors: Sequence[Tensor]
    label: str


@dataclass(frozen=True, eq=False)
class Layers:
    """Several that are selected together, and take a rule as a block does."""

    operators: Sequence[Operator]
    label: str


Part = Tensor | Operator | Block
Ruled = Part | Constants | Layers
NO_RULE = (None, "Automatic")  # the first entry in a list of a rule's choices
MIXED = "mixed"  # the precision of several that have different rules


def is_float_constant(item: Ruled | None) -> bool:
    return isinstance(item, Tensor) and bool(item.data) and item.dtype in FLOATS


def ruled_among(parts: Sequence[Part]) -> tuple[Tensor | Constants | None, Operator | Block | Layers | None]:
    """What can be given a type, and what a precision."""
    tensors = [part for part in parts if isinstance(part, Tensor) and is_float_constant(part)]
    others = [part for part in parts if not isinstance(part, Tensor)]
    if len(parts) < 2:
        return next(iter(tensors), None), next(iter(others), None)
    operators = list(dict.fromkeys(operator for part in others for operator in operators_of(part)))
    return (
        Constants(tensors, text.counted(len(tensors), "constant")) if tensors else None,
        Layers(operators, text.counted(len(operators), "layer")) if operators else None,
    )


def ruled_precision(recipe: Recipe, item: Ruled) -> str | None:
    if isinstance(item, Tensor):
        return tensor_rule(recipe, item).type
    if isinstance(item, Operator):
        return next((rule.precision for rule in recipe.operators if rule.is_for(item)), None)
    if isinstance(item, Constants):
        types = {rule.type if rule else None for rule in _rules_of(recipe, item.tensors)}
        return MIXED if len(types) > 1 else types.pop()
    ruled = {(rule.subgraph, rule.index): rule.precision for rule in recipe.operators}
    precisions = {ruled[at] for at in map(_place, item.operators) if at in ruled} if ruled else set()
    if len(precisions) != 1:
        return MIXED if precisions else None
    precision = precisions.pop()
    return precision if all(_place(layer) in ruled for layer in _layers(recipe, item, precision)) else MIXED


def precision_obstacle(model: Model, recipe: Recipe, item: Ruled, precision: str) -> str | None:
    """Only what no planner could grant. The plan gives its own reasons for the rest."""
    if model.format == "graphdef" and precision not in ("float32", "int8", "uint8"):
        return "A frozen graph's weights are either float32 or 8-bit."
    if isinstance(item, Tensor | Constants):
        return None
    is_integer = mode_of(recipe).is_integer
    if isinstance(item, Block | Layers) and not any(_layers(recipe, item, precision)):
        return "The block has no float weights." if isinstance(item, Block) else "None has float weights."
    if isinstance(item, Operator) and not is_integer and not is_float_constant(plotted_tensor(item)):
        return "This mode changes only float weights, and the layer has none."
    if precision == "int16" and not is_integer:
        return "Only the full integer modes quantize activations."
    return None


def with_ruled_precision(recipe: Recipe, item: Ruled, precision: str | None) -> tuple[Recipe, str]:
    """The new recipe, and a name for the step. A rule for several is one for each."""
    name = text.elided(item.label, 30)
    step = f"Set {name} to {precision}" if precision else f"Reset {name}"
    if isinstance(item, Tensor):
        return with_tensor_rule(recipe, item, type=precision), step
    if isinstance(item, Operator):
        return with_precision(recipe, item, precision), step
    if isinstance(item, Constants):
        return _with_types(recipe, item.tensors, precision), step
    inside = set(map(_place, item.operators))
    rules = [rule for rule in recipe.operators if (rule.subgraph, rule.index) not in inside]
    if precision:
        layers = _layers(recipe, item, precision)
        rules += [OperatorRule(layer.index, precision, layer.subgraph.index, layer.label) for layer in layers]
    return replace(recipe, operators=tuple(rules)), step


def _with_types(recipe: Recipe, tensors: Sequence[Tensor], wanted: str | None) -> Recipe:
    earlier = _rules_of(recipe, tensors)
    changed = [
        replace(rule, type=wanted, reason=None, author=None)
        if rule
        else TensorRule(tensor.subgraph.index, tensor.index, str(tensor.name), tensor.shape, wanted)
        for tensor, rule in zip(tensors, earlier, strict=True)
    ]
    replaced = set(earlier)
    rules = [*(rule for rule in recipe.tensors if rule not in replaced), *dict.fromkeys(changed)]
    return replace(recipe, tensors=tuple(rule for rule in rules if not rule.says_nothing))


def _rules_of(recipe: Recipe, tensors: Sequence[Tensor]) -> list[TensorRule | None]:
    placed = {(rule.subgraph or 0, rule.index): rule for rule in recipe.tensors}
    named = {rule.name: rule for rule in recipe.tensors if rule.index is None}
    found = (placed.get(_place(tensor)) or named.get(tensor.name) for tensor in tensors)
    return [
        rule if rule and rule.is_for(tensor) else None for tensor, rule in zip(tensors, found, strict=True)
    ]


def _place(item: Tensor | Operator) -> tuple[int, int]:
    return item.subgraph.index, item.index


def _layers(recipe: Recipe, several: Block | Layers, precision: str) -> Iterator[Operator]:
    return (operator for operator in several.operators if takes_precision(recipe, operator, precision))
