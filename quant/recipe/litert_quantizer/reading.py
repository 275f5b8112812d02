"""Turns its rules into ours, so that the same weights get the same types."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from quantscope.quant.base import text
from quantscope.quant.recipe.file import parse_json, reading_recipe
from quantscope.quant.recipe.litert_quantizer.rules import (
    FLOAT_CASTING,
    MIN_MAX,
    NO_QUANTIZE,
    PORTS,
    RENAMED,
    THRESHOLDED,
    WEIGHTED,
    Config,
    Rule,
    by_precedence,
    parse_rules,
)
from quantscope.quant.recipe.patterns import float_weights, matched_layers, scope_matches
from quantscope.quant.recipe.recipe import OperatorRule, PatternRule, Recipe, RecipeError, mode_of
from quantscope.schema.model import Model

# What we do in the place of each algorithm. The others become min-max.
_COUNTERPARTS: dict[str, dict[str, Any]] = {
    "MSE": {"range": "mse"},
    "OCTAV": {"range": "mse"},
    "GPTQ": {"rounding": "compensated"},
}
_EXACT = (NO_QUANTIZE, MIN_MAX, FLOAT_CASTING, "MSE", "GPTQ")
_OPEN_COMPOSITES = ("odml.npu_call", "odml.rms_norm", "odml.l2_norm")  # Static rules reach into these.
_MATCH_ALL = ("", ".*")


def from_litert_quantizer(content: Any, model: Model | None, folder: Path | None) -> tuple[Recipe, list[str]]:
    """Also a warning for whatever has no counterpart. `folder` holds the files that the recipe may name."""
    listed, warnings = (content, []) if isinstance(content, list) else _for_one_model(content, model, folder)
    given, unknown = parse_rules(listed)
    rules = by_precedence(given)
    warnings += unknown + [f"Rule {rule.number}: {lost}." for rule in rules for lost in _losses(rule)]
    recipe = Recipe(
        mode=_mode(rules),
        min_elements=0,
        weight_range="minmax",
        activation_range="minmax",
        rounding="nearest",
    )
    patterns = [PatternRule(precision="float32", reason="litert-quantizer leaves what no rule matches")]
    for rule in rules:
        own = list(_patterns(rule, recipe))
        # One rule of theirs may make several of ours, which need not all find a layer.
        matching = [p for p in own if model and any(matched_layers(model, recipe, p))]
        patterns += matching or own
    io_type, remark = _io_type(rules, recipe, model)
    closed = _in_closed_composites(model, recipe) if model else ()
    return replace(recipe, io_type=io_type, patterns=tuple(patterns), operators=closed), warnings + remark


def _for_one_model(
    content: dict[str, Any], model: Model | None, folder: Path | None
) -> tuple[list[Any], list[str]]:
    """A bundle's recipe has one for each type of model, or the name of a file with one."""
    part = model.bundle.opened.name if model and model.bundle else "default"
    if (key := part if part in content else "default") not in content:
        raise RecipeError(
            f'It has recipes for {text.listed(list(content))}, but none for "{text.elided(part)}". '
            "Choose that model of the bundle (--part)."
        )
    if isinstance(listed := content[key], str):
        if folder is None or Path(listed).name != listed:
            raise RecipeError(f'"{text.elided(listed)}" must be the name of a file beside the recipe.')
        with reading_recipe(folder / listed):
            listed = parse_json((folder / listed).read_bytes())
    if not isinstance(listed, list):
        raise RecipeError(f'"{text.elided(key)}" must be a list of rules, in square brackets.')
    others = [name for name in content if name != key]
    said = f"An export changes one model, so the recipes for {text.listed(others)} were not used (--part)."
    return listed, [said] if others else []


def _mode(rules: Sequence[Rule]) -> str:
    configs = [rule.config for rule in rules if set(rule.operations) - set(PORTS)]
    if widths := {config.activations.bits for config in configs if config.activations}:
        return "int8" if 8 in widths else "int16x8"
    ways = {config.way for config in configs}
    return next((mode for mode in ("dynamic", "weight-only", "float16") if mode in ways), "dynamic")


def _losses(rule: Rule) -> Iterator[str]:
    config, weights = rule.config, rule.config.weights
    if not rule.operations and weights:
        yield "litert-quantizer supports this configuration for no operation, so it has no effect"
    if not weights or not rule.operations:
        return
    if config.algorithm not in _EXACT:
        instead = "the range of least squared error" if config.algorithm in _COUNTERPARTS else "plain min-max"
        yield f"{config.algorithm} has no counterpart, so its weights get {instead}"
    if parameters := weights.parameters + (config.activations.parameters if config.activations else ()):
        yield f"there is no counterpart to {text.listed(parameters)}"
    if config.way != "float16" and not weights.symmetric:
        yield "asymmetric weights have no counterpart, so they become symmetric"
    if config.way != "float16" and (weights.dtype != "INT" or weights.bits not in (2, 4, 8)):
        yield f"{weights.dtype} weights of {weights.bits} bits have no counterpart, so they become int8"
    if (own := config.activations) and own.symmetric != (own.bits == 16):
        yield f"{'' if own.symmetric else 'a'}symmetric activations of {own.bits} bits have no counterpart"
    if config.skips_checks:
        yield '"skip_checks" has no counterpart: what the target cannot run is still avoided'


def _patterns(rule: Rule, recipe: Recipe) -> Iterator[PatternRule]:
    config, operations = rule.config, [each for each in rule.operations if each not in PORTS]
    scope, reason = None if rule.regex in _MATCH_ALL else rule.regex, f"litert-quantizer's rule {rule.number}"
    pattern = partial(PatternRule, scope=scope, reason=reason)
    if config.way == "float":
        if operations:
            yield pattern(kind=_kinds(operations) if len(operations) == 1 else None, precision="float32")
        return
    precision = _precision(config, recipe)
    if weightless := [each for each in operations if each not in WEIGHTED]:
        yield pattern(kind=_kinds(weightless), precision=precision)
    least = 0 if config.way == "float16" else config.min_elements
    limited = [each for each in operations if least and each in THRESHOLDED]
    treatment = {"precision": precision, **_for_weights(config)}
    if free := [each for each in operations if each in WEIGHTED and each not in limited]:
        # With two computed inputs it has no weight, and a rule for weights would pass over it.
        if config.way == "static" and not precision:
            yield pattern(kind=_kinds(free))
        yield pattern(kind=_kinds(free), **treatment)
    if limited:  # A small weight stays float. It does not fall to an earlier rule.
        yield pattern(kind=_kinds(limited), precision="float32")
        yield pattern(kind=_kinds(limited), min_elements=least, **treatment)


def _kinds(operations: Sequence[str]) -> str:
    return "|".join(RENAMED.get(operation, operation) for operation in operations)


def _precision(config: Config, recipe: Recipe) -> str | None:
    """None where the mode computes that way by itself."""
    if config.activations:
        bits = 16 if config.activations.bits == 16 else 8
        return None if bits == mode_of(recipe).activation_bits else f"int{bits}"
    if config.way == "float16":
        return "float16"
    return None if config.way == recipe.mode else "hybrid" if config.way == "dynamic" else "float32"


def _for_weights(config: Config) -> dict[str, Any]:
    if not (weights := config.weights) or config.way == "float16":
        return {}
    bits = weights.bits if weights.bits in (2, 4) and weights.dtype == "INT" else 8
    return {
        "type": f"int{bits}",
        "granularity": weights.granularity,
        **_COUNTERPARTS.get(config.algorithm, {}),
    }


def _io_type(rules: Sequence[Rule], recipe: Recipe, model: Model | None) -> tuple[str, list[str]]:
    """There, each subgraph's inputs and outputs are operations of their own."""
    graphs = model.outermost_subgraphs() if model else []
    ends = [(PORTS[0], graph.inputs) for graph in graphs] + [(PORTS[1], graph.outputs) for graph in graphs]
    types = set()
    for port, tensors in ends or [(port, []) for port in PORTS]:
        able = [rule for rule in rules if port in rule.operations and scope_matches(rule.regex, tensors)]
        config = able[-1].config.activations if able else None
        types.add(f"{config.dtype.lower()}{config.bits}" if config else "float32")
    unsure = [
        str(r.number) for r in rules if not model and r.operation in PORTS and r.regex not in _MATCH_ALL
    ]
    remarks = [
        f"Rule {number} names inputs or outputs, and cannot be followed without the model."
        for number in unsure
    ]
    if len(types) == 1 and types <= set(
        mode_of(recipe).io_types if mode_of(recipe).is_integer else ["float32"]
    ):
        return types.pop(), remarks
    return "float32", [
        *remarks,
        f"Inputs and outputs of {' and '.join(sorted(types))} have no counterpart in {recipe.mode} mode, "
        "so all stay float32.",
    ]


def _in_closed_composites(model: Model, recipe: Recipe) -> tuple[OperatorRule, ...]:
    """litert-quantizer leaves the decomposition of a composite that it does not quantize."""
    reason = "litert-quantizer leaves this composite as it is"
    return tuple(
        OperatorRule(operator.index, "float32", subgraph.index, operator.label, reason)
        for subgraph, composite in model.decompositions().items()
        if not (mode_of(recipe).is_integer and composite.composite_name in _OPEN_COMPOSITES)
        for operator in subgraph.operators
        if float_weights(operator)
    )
