"""A tensor's type, or a layer's or block's precision, as the inspector and the graph's menu offer it."""

from collections.abc import Iterator
from dataclasses import replace

from quantscope.gui.state.tensor_figures import FLOATS, plotted_tensor
from quantscope.quant.analysis.blocks import Block
from quantscope.quant.base import text
from quantscope.quant.recipe.patterns import takes_precision
from quantscope.quant.recipe.recipe import (
    OperatorRule,
    Recipe,
    mode_of,
    tensor_rule,
    with_precision,
    with_tensor_rule,
)
from quantscope.schema.model import Model, Operator, Tensor

Ruled = Tensor | Operator | Block
NO_RULE = (None, "Automatic")  # the first entry in a list of a rule's choices
MIXED = "mixed"  # the precision of a block whose layers have different rules


def is_float_constant(item: Ruled | None) -> bool:
    return isinstance(item, Tensor) and bool(item.data) and item.dtype in FLOATS


def ruled_precision(recipe: Recipe, item: Ruled) -> str | None:
    if isinstance(item, Tensor):
        return tensor_rule(recipe, item).type
    if isinstance(item, Operator):
        return next((rule.precision for rule in recipe.operators if rule.is_for(item)), None)
    ruled = {rule.index: rule.precision for rule in recipe.operators if rule.subgraph == item.subgraph.index}
    precisions = {ruled[each.index] for each in item.operators if each.index in ruled} if ruled else set()
    if len(precisions) != 1:
        return MIXED if precisions else None
    precision = precisions.pop()
    return precision if all(layer.index in ruled for layer in _layers(recipe, item, precision)) else MIXED


def precision_obstacle(model: Model, recipe: Recipe, item: Ruled, precision: str) -> str | None:
    """Only what no planner could grant. The plan gives its own reasons for the rest."""
    if model.format == "graphdef" and precision not in ("float32", "int8", "uint8"):
        return "A frozen graph's weights are either float32 or 8-bit."
    if isinstance(item, Tensor):
        return None
    is_integer = mode_of(recipe).is_integer
    if isinstance(item, Block) and not any(_layers(recipe, item, precision)):
        return "The block has no float weights."
    if isinstance(item, Operator) and not is_integer and not is_float_constant(plotted_tensor(item)):
        return "This mode changes only float weights, and the layer has none."
    if precision == "int16" and not is_integer:
        return "Only the full integer modes quantize activations."
    return None


def with_ruled_precision(recipe: Recipe, item: Ruled, precision: str | None) -> tuple[Recipe, str]:
    """The new recipe, and a name for the step. A block's rule is one for each of its layers."""
    name = text.elided(item.label, 30)
    step = f"Set {name} to {precision}" if precision else f"Reset {name}"
    if isinstance(item, Tensor):
        return with_tensor_rule(recipe, item, type=precision), step
    if isinstance(item, Operator):
        return with_precision(recipe, item, precision), step
    subgraph, inside = item.subgraph.index, {operator.index for operator in item.operators}
    rules = [rule for rule in recipe.operators if rule.subgraph != subgraph or rule.index not in inside]
    if precision:
        layers = _layers(recipe, item, precision)
        rules += [OperatorRule(layer.index, precision, subgraph, layer.label) for layer in layers]
    return replace(recipe, operators=tuple(rules)), step


def _layers(recipe: Recipe, block: Block, precision: str) -> Iterator[Operator]:
    return (operator for operator in block.operators if takes_precision(recipe, operator, precision))
