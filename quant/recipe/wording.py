"""Rules in words, and how two recipes differ."""

from dataclasses import fields
from typing import NamedTuple

from quantscope.quant.base import text
from quantscope.quant.numerics.ranges import METHOD_LABELS
from quantscope.quant.recipe.recipe import (
    RULE_KINDS,
    CustomOp,
    OperatorRule,
    PatternRule,
    Recipe,
    Rule,
    TensorRule,
    all_rules,
    mode_of,
    threshold,
)

_NO_RULE = "no rule"


class Difference(NamedTuple):
    subject: str  # an option's key, or what a rule is for
    first: str
    second: str


def subject_text(rule: Rule) -> str:
    if isinstance(rule, PatternRule):
        return rule.label
    if isinstance(rule, OperatorRule):
        return text.numbered(rule.kind or "operator", rule.subgraph, rule.index)
    if isinstance(rule, CustomOp):
        return f"custom operator {text.elided(rule.name)}"
    if rule.name:
        return text.elided(rule.name, 120)
    return text.numbered("tensor", rule.subgraph or 0, rule.index or 0)


def effect_text(rule: Rule) -> str:
    if isinstance(rule, OperatorRule):
        return rule.precision
    if isinstance(rule, CustomOp):
        return f"{'hybrid ' * rule.hybrid}weights at {', '.join(map(str, rule.weights))}"
    is_pattern, scales, limits = isinstance(rule, PatternRule), rule.granularity, rule.range
    words = [
        rule.precision if isinstance(rule, PatternRule) else None,
        rule.type and rule.type + " weights" * is_pattern,
        f"blocks of {scales}" if isinstance(scales, int) else scales and f"per {scales}",
        " to ".join(map(text.number, limits)) if isinstance(limits, tuple) else None,
        f"{METHOD_LABELS.get(limits, limits)} range" if isinstance(limits, str) else None,
        rule.rounding and f"{rule.rounding} rounding",
    ]
    return ", ".join(filter(None, words)) or "as the mode decides"


def differences(first: Recipe, second: Recipe) -> list[Difference]:
    """The options that either mode heeds, and then the rules."""
    idle = mode_of(first).ignores.keys() & mode_of(second).ignores.keys()
    found = [
        Difference(name, _option_text(first, name), _option_text(second, name))
        for name in (field.name for field in fields(Recipe))
        if name not in RULE_KINDS and name not in idle and getattr(first, name) != getattr(second, name)
    ]
    found = [each for each in found if each.first != each.second]  # A default may also be spelled out.
    ours, theirs = ({rule_key(rule): rule for rule in all_rules(recipe)} for recipe in (first, second))
    for key, rule in (ours | theirs).items():
        if (one := ours.get(key)) != (other := theirs.get(key)):
            found.append(
                Difference(subject_text(rule), *(effect_text(r) if r else _NO_RULE for r in (one, other)))
            )
    orders = [
        [p for p in recipe.patterns if p in first.patterns and p in second.patterns]
        for recipe in (first, second)
    ]
    if orders[0] != orders[1]:
        found.append(Difference("order of the patterns", *(f"{order[-1].label} last" for order in orders)))
    return found


def rule_key(rule: Rule) -> tuple[object, ...]:
    if isinstance(rule, TensorRule) and rule.index is not None:
        return TensorRule, rule.subgraph or 0, rule.index
    if isinstance(rule, OperatorRule):
        return OperatorRule, rule.subgraph, rule.index
    if isinstance(rule, PatternRule):
        return PatternRule, rule.name, rule.scope, rule.kind, rule.min_elements
    return type(rule), rule.name


def _option_text(recipe: Recipe, name: str) -> str:
    value = threshold(recipe) if name == "min_elements" else getattr(recipe, name)
    return ("on" if value else "off") if isinstance(value, bool) else "none" if value is None else str(value)
