"""Which layers a rule by pattern reaches, and which of several such rules each layer gets."""

from collections.abc import Iterable, Iterator

from quantscope.quant.analysis.cost import constants_read, stored_constant
from quantscope.quant.base import text
from quantscope.quant.operators.table import TABLE, facts_of
from quantscope.quant.recipe.recipe import PatternRule, Recipe, RecipeError, expression, mode_of
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Model, Operator, Tensor

_FLOATS = (DType.FLOAT32, DType.FLOAT16)
_FOR_WEIGHTS_ONLY = ("float16", "int4", "int2")
_SECONDS_A_NAME = 1.0


def float_weights(operator: Operator) -> list[Tensor]:
    """As stored. The table knows neither custom operators nor a frozen graph's, where any matrix counts."""
    if operator.kind in TABLE:
        read = [operator.input(slot) for slot in facts_of(operator).weights]
    else:
        read = [tensor for tensor in operator.inputs if tensor and len(tensor.shape) > 1]
    stored = {stored_constant(tensor) for tensor in read if tensor}
    return [weight for weight in constants_read(operator) if weight in stored and weight.dtype in _FLOATS]


def takes_precision(recipe: Recipe, operator: Operator, precision: str) -> bool:
    """For a rule over many layers, which must not narrow a normalization's few constants as weights."""
    return bool(
        (mode_of(recipe).is_integer and precision not in _FOR_WEIGHTS_ONLY)
        or float_weights(operator)
        or (precision == "float32" and any(c.dtype in _FLOATS for c in constants_read(operator)))
    )


def matched_layers(model: Model, recipe: Recipe, rule: PatternRule) -> Iterator[Operator]:
    """Those that meet all of the rule's conditions, and that it has something to say to."""
    name, scope = (None if each is None else expression(each) for each in (rule.name, rule.scope))
    kinds = None if rule.kind is None else {rule.kind.casefold(), *rule.kind.casefold().split("|")}
    for operator in model.operators():
        if kinds is not None and kinds.isdisjoint(_kinds(operator)):
            continue
        weights = float_weights(operator)
        if rule.min_elements and not any(weight.size >= rule.min_elements for weight in weights):
            continue
        if rule.precision and not takes_precision(recipe, operator, rule.precision):
            continue
        if not rule.precision and rule.for_weights and not weights:
            continue
        try:
            names = (tensor.name for tensor in (*operator.outputs, *weights))
            if name and not any(name.search(each, timeout=_SECONDS_A_NAME) for each in names):
                continue
            if scope and not scope.search(
                scope_of(operator.outputs or operator.inputs), timeout=_SECONDS_A_NAME
            ):
                continue
        except TimeoutError as error:
            raise RecipeError(
                f"The rule for {rule.label} takes too long to match. Take the repeats out of its repeats."
            ) from error
        yield operator


def assign_patterns(model: Model, recipe: Recipe) -> tuple[dict[Operator, PatternRule], list[str]]:
    """Each layer's rule, those of later rules later; and a warning for each rule that matches nothing."""
    assigned: dict[Operator, PatternRule] = {}
    warnings = []
    for rule in recipe.patterns:
        layers = list(matched_layers(model, recipe, rule))
        for layer in layers:
            assigned.pop(layer, None)
            assigned[layer] = rule
        if not layers:
            warnings.append(f"The rule for {rule.label} matches no layer.{_hint(model.operators(), rule)}")
    return assigned, warnings


def _kinds(operator: Operator) -> tuple[str, str]:
    return operator.kind.casefold(), operator.label.casefold()


def scope_of(tensors: Iterable[Tensor | None]) -> str:
    return "".join(f"{tensor.name};" for tensor in tensors if tensor and tensor.name)


def scope_matches(pattern: str, tensors: Iterable[Tensor]) -> bool:
    try:
        return bool(expression(pattern).search(scope_of(tensors), timeout=_SECONDS_A_NAME))
    except TimeoutError as error:
        raise RecipeError(f'"{text.elided(pattern)}" takes too long to match.') from error


def _hint(operators: Iterable[Operator], rule: PatternRule) -> str:
    known = {operator.label for operator in operators}
    if rule.kind is None or rule.kind.casefold() in map(str.casefold, known):
        return ""
    return text.suggestion(rule.kind.upper(), sorted(known))
