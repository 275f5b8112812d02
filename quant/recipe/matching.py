"""Finds what each rule is for. A rule that matches nothing is an error: it would fail in silence."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from quantscope.quant.analysis.cost import stored_constant
from quantscope.quant.base import text
from quantscope.quant.recipe.patterns import assign_patterns, float_weights
from quantscope.quant.recipe.recipe import (
    TENSOR_TYPES,
    TREATMENTS,
    CustomOp,
    OperatorRule,
    PatternRule,
    Recipe,
    RecipeError,
    TensorRule,
)
from quantscope.schema.model import Model, Operator, Tensor

_Item = TypeVar("_Item")


class Rules(NamedTuple):
    tensors: dict[Tensor, TensorRule]
    operators: dict[Operator, str]  # the precision
    custom: dict[str, CustomOp]
    reasons: dict[Operator, str]  # of the operators' rules that give one
    warnings: list[str]  # A pattern may be meant for many models, so one that matches nothing only warns.


def match_rules(model: Model, recipe: Recipe) -> Rules:
    """What holds for each tensor and operator: its own rule, over that of the last pattern that matches."""
    rules = own_rules(model, recipe)
    assigned, warnings = assign_patterns(model, recipe)
    rules.warnings.extend(warnings)
    inherited: dict[Tensor, TensorRule] = {}
    for operator, pattern in assigned.items():
        for weight in float_weights(operator) if pattern.for_weights else ():
            if rule := _inherited(rules, operator, weight, pattern):
                inherited[weight] = rule
        if pattern.precision and operator not in rules.operators:
            rules.operators[operator] = pattern.precision
            if pattern.reason:
                rules.reasons[operator] = pattern.reason
    rules.tensors.update(inherited)
    return rules


def own_rules(model: Model, recipe: Recipe) -> Rules:
    """Only the rules that name one tensor or operator."""
    rules = Rules({}, {}, {}, {}, [])
    named = defaultdict(list)
    for tensor in model.tensors() if recipe.tensors else ():
        named[tensor.name].append(tensor)
    for rule in recipe.tensors:
        tensor, rule = _tensor(model, rule, named), _without_auto(rule)
        if rules.tensors.setdefault(tensor, rule) != rule:
            raise RecipeError(f'Two rules are for tensor "{text.elided(tensor.label)}". Merge them into one.')
    for layer in recipe.operators:
        operator = _operator(model, layer)
        if rules.operators.setdefault(operator, layer.precision) != layer.precision:
            raise RecipeError(f"Two rules are for operator {layer.index}. Keep one.")
        if layer.reason:
            rules.reasons[operator] = layer.reason
    for custom in recipe.custom_ops:
        _check_custom(model, custom)
        if rules.custom.setdefault(custom.name, custom) != custom:
            raise RecipeError(f'The custom operator "{text.elided(custom.name)}" is listed twice. Keep one.')
    return rules


def _without_auto(rule: TensorRule) -> TensorRule:
    """In a rule, `auto` defers to the recipe."""
    deferred: dict[str, Any] = {name: None for name in ("range", "rounding") if getattr(rule, name) == "auto"}
    return replace(rule, **deferred) if deferred else rule


def _inherited(rules: Rules, operator: Operator, weight: Tensor, pattern: PatternRule) -> TensorRule | None:
    """The weight's own rule, with its gaps filled from the pattern."""
    read = [tensor for tensor in operator.inputs if tensor and stored_constant(tensor) is weight]
    own = next((rules.tensors[t] for t in (weight, *read) if t in rules.tensors), None)
    own = own or TensorRule(weight.subgraph.index, weight.index, reason=pattern.reason, author=pattern.author)
    own_type, meant = own.type or rules.operators.get(operator), pattern.type or pattern.precision
    # A block size or a range that was meant for one type need not suit another.
    if own_type in TENSOR_TYPES and meant in TENSOR_TYPES and own_type != meant:
        return None
    gaps: dict[str, Any] = {name: getattr(pattern, name) for name in TREATMENTS if getattr(own, name) is None}
    return _without_auto(replace(own, **gaps))


def _at(items: Sequence[_Item], index: int, what: str) -> _Item:
    if index >= len(items):
        raise RecipeError(
            f"A rule is for {what} {index}, but there are only {len(items)}, counted from 0. "
            "Was the recipe made for another model?"
        )
    return items[index]


def _tensor(model: Model, rule: TensorRule, named: dict[str, list[Tensor]]) -> Tensor:
    namesakes = [t for t in named.get(rule.name or "", ()) if rule.subgraph in (None, t.subgraph.index)]
    name = text.elided(rule.name or "", 120)
    if rule.index is not None:
        tensor = _at(_at(model.subgraphs, rule.subgraph or 0, "subgraph").tensors, rule.index, "tensor")
    elif len(namesakes) == 1:
        tensor = namesakes[0]
    elif namesakes:
        places = text.listed([f"index {t.index} of subgraph {t.subgraph.index}" for t in namesakes])
        raise RecipeError(f'Several tensors are named "{name}" ({places}). Give the rule an "index".')
    else:
        raise RecipeError(f'No tensor is named "{name}".{text.suggestion(rule.name or "", named)}')
    if rule.name not in (None, tensor.name) or rule.shape not in (None, tensor.shape):
        moved = [t.index for t in namesakes if t is not tensor]
        hint = f"Did you mean index {moved[0]}?" if moved else "Was the recipe made for another model?"
        shape = "" if rule.shape is None else f" of shape {list(rule.shape)}"
        raise RecipeError(
            f'A rule expects tensor {tensor.index} to be "{name}"{shape}, but it is '
            f'"{text.elided(tensor.name, 120)}" of shape {list(tensor.shape)}. {hint}'
        )
    return tensor


def _operator(model: Model, rule: OperatorRule) -> Operator:
    operators = _at(model.subgraphs, rule.subgraph, "subgraph").operators
    operator = _at(operators, rule.index, "operator")
    if rule.kind not in (None, operator.label, operator.code):
        alike = [other.index for other in operators if other.label == rule.kind]
        nearest = min(alike, key=lambda index: abs(index - rule.index), default=None)
        hint = (
            "Was the recipe made for another model?" if nearest is None else f"Did you mean index {nearest}?"
        )
        expected, found = text.elided(rule.kind or ""), text.elided(operator.label)
        raise RecipeError(f"A rule expects operator {rule.index} to be {expected}, but it is {found}. {hint}")
    return operator


def _check_custom(model: Model, custom: CustomOp) -> None:
    operators = [operator for operator in model.operators() if operator.kind == "CUSTOM"]
    counts = [len(operator.inputs) for operator in operators if operator.custom_code == custom.name]
    name = text.elided(custom.name)
    if not counts:
        known = sorted({operator.custom_code for operator in operators})
        hint = text.suggestion(custom.name, known) or f" It has: {text.listed(known) or 'none'}."
        raise RecipeError(f'The model has no custom operator "{name}".{hint}')
    if max(custom.weights) >= max(counts):
        inputs = text.counted(max(counts), "input")
        raise RecipeError(
            f'"{name}" has {inputs}, counted from 0, so there is no input {max(custom.weights)}.'
        )
