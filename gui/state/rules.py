"""A single tensor's type or layer's precision, as the inspector and the graph's menu offer it."""

from quantscope.gui.state.tensor_figures import FLOATS, plotted_tensor
from quantscope.quant.base import text
from quantscope.quant.recipe.recipe import Recipe, mode_of, tensor_rule, with_precision, with_tensor_rule
from quantscope.schema.model import Model, Operator, Tensor

NO_RULE = (None, "Automatic")  # the first entry in a list of a rule's choices


def is_float_constant(item: Tensor | Operator | None) -> bool:
    return isinstance(item, Tensor) and bool(item.data) and item.dtype in FLOATS


def ruled_precision(recipe: Recipe, item: Tensor | Operator) -> str | None:
    if isinstance(item, Tensor):
        return tensor_rule(recipe, item).type
    return next((rule.precision for rule in recipe.operators if rule.is_for(item)), None)


def precision_obstacle(model: Model, recipe: Recipe, item: Tensor | Operator, precision: str) -> str | None:
    """Only what no planner could grant. The plan gives its own reasons for the rest."""
    if model.format == "graphdef" and precision not in ("float32", "int8", "uint8"):
        return "A frozen graph's weights are either float32 or 8-bit."
    if isinstance(item, Operator) and not mode_of(recipe).is_integer:
        if not is_float_constant(plotted_tensor(item)):
            return "This mode changes only float weights, and the layer has none."
        if precision == "int16":
            return "Only the full integer modes quantize activations."
    return None


def with_ruled_precision(
    recipe: Recipe, item: Tensor | Operator, precision: str | None
) -> tuple[Recipe, str]:
    """The new recipe, and a name for the step."""
    name = text.elided(item.label, 30)
    step = f"Set {name} to {precision}" if precision else f"Reset {name}"
    if isinstance(item, Tensor):
        return with_tensor_rule(recipe, item, type=precision), step
    return with_precision(recipe, item, precision), step
