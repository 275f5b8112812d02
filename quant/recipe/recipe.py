"""The recipe and its rules. An instance is always valid: bad values are refused when it is made."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from quantscope.quant.base import text
from quantscope.quant.recipe.modes import MODES, Mode
from quantscope.quant.targets.registry import parse_target
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.model import Model, Operator, Tensor

if TYPE_CHECKING:
    import regex

RANGE_METHODS = ("auto", "minmax", "percentile", "mse", "entropy")
ROUNDINGS_WITH_DATA = ("compensated", "refitted")
ROUNDINGS = ("auto", "nearest", *ROUNDINGS_WITH_DATA)
# The first of each is the default.
CHOICES: dict[str, tuple[str, ...]] = {
    "mode": tuple(MODES),
    "hybrid_scheme": ("updated", "previous"),
    "weight_type": ("int8", "uint8", "int4"),
    "weight_range": RANGE_METHODS,
    "activation_range": RANGE_METHODS,
    "rounding": ROUNDINGS,
    "io_type": ("float32", "int8", "uint8", "int16"),
}
TENSOR_TYPES = ("float32", "float16", "int8", "uint8", "int4", "int2")
FLOAT_PRECISIONS = ("float32", "float16")
PRECISIONS = (*FLOAT_PRECISIONS, "hybrid", "int16", "int8", "int4", "int2")
TREATMENTS = ("type", "range", "rounding", "granularity")  # what a rule can ask for a tensor
AUTHORS = ("user", "auto", "tune")  # A rule that names none is the user's.
BLOCK_MULTIPLE = 32  # XNNPACK takes no other block size
_LARGEST_FLOAT32 = 3.4e38


class RecipeError(QuantscopeError):
    """A recipe is malformed, or does not fit the model."""


class NeedsSamples(RecipeError):
    """The recipe would do, given samples to calibrate on."""


@dataclass(frozen=True)
class TensorRule:
    """Another treatment for one tensor, found by `subgraph` and `index`, or by `name` if that is unique.

    With an index, `name` and `shape` only check that the recipe still fits the model.
    """

    subgraph: int | None = None
    index: int | None = None
    name: str | None = None
    shape: tuple[int, ...] | None = None
    type: str | None = None
    range: str | tuple[float, float] | None = None
    rounding: str | None = None
    granularity: str | int | None = None  # "tensor", "channel", or a block size
    reason: str | None = field(default=None, compare=False)
    author: str | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        _make_plain(self)
        _check_count("subgraph", self.subgraph)
        _check_count("index", self.index)
        if not isinstance(self.name, str) and (self.name is not None or self.index is None):
            raise RecipeError('A tensor rule needs an "index", or a "name" in quotes.')
        if self.shape is not None and not (
            isinstance(self.shape, tuple) and set(map(type, self.shape)) <= {int}
        ):
            raise RecipeError(f'"shape" must be a list of whole numbers, not {self.shape!r}.')
        _check_origin(self)
        _check_choice("type", self.type, TENSOR_TYPES, optional=True)
        _check_choice("rounding", self.rounding, ROUNDINGS, optional=True)
        if isinstance(self.range, tuple):
            object.__setattr__(self, "range", _checked_range(self.range))
        else:
            _check_choice("range", self.range, RANGE_METHODS, optional=True)
        if isinstance(self.granularity, int):
            _check_block("granularity", self.granularity)
        else:
            _check_choice("granularity", self.granularity, ("tensor", "channel"), optional=True)

    @property
    def says_nothing(self) -> bool:
        return (self.type, self.range, self.rounding, self.granularity) == (None,) * 4

    def is_for(self, tensor: Tensor) -> bool:
        if self.index is None:
            return self.name == tensor.name and self.subgraph in (None, tensor.subgraph.index)
        return (self.subgraph or 0, self.index) == (tensor.subgraph.index, tensor.index)


@dataclass(frozen=True)
class OperatorRule:
    """Another precision for one layer. `kind` only checks that the recipe still fits the model."""

    index: int
    precision: str
    subgraph: int = 0
    kind: str | None = None
    reason: str | None = field(default=None, compare=False)
    author: str | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        _make_plain(self)
        _check_count("subgraph", self.subgraph, optional=False)
        _check_count("index", self.index, optional=False)
        _check_choice("precision", self.precision, PRECISIONS)
        _check_origin(self)
        if not isinstance(self.kind, str | None):
            raise RecipeError(f'"kind" must be an operator\'s name in quotes, not {self.kind!r}.')

    def is_for(self, operator: Operator) -> bool:
        return (self.subgraph, self.index) == (operator.subgraph.index, operator.index)


@dataclass(frozen=True, kw_only=True)
class PatternRule:
    """One treatment for all layers that meet its conditions. A layer gets only the last such rule."""

    name: str | None = None  # a regular expression, searched in the names of a layer's outputs and weights
    scope: str | None = None  # one searched in its outputs' names as a single text, each followed by `;`
    kind: str | None = None
    min_elements: int | None = None  # of its largest weight
    precision: str | None = None
    type: str | None = None  # This and the next three are for its weights, as in a tensor's rule.
    range: str | tuple[float, float] | None = None
    rounding: str | None = None
    granularity: str | int | None = None
    reason: str | None = field(default=None, compare=False)
    author: str | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        _make_plain(self)
        for name in ("name", "scope", "kind"):
            _check_text(name, getattr(self, name))
        for pattern in filter(None, (self.name, self.scope)):
            expression(pattern)
        _check_count("min_elements", self.min_elements)
        _check_choice("precision", self.precision, PRECISIONS, optional=True)
        _check_origin(self)
        object.__setattr__(self, "range", TensorRule(index=0, **self.for_weights).range)

    @property
    def for_weights(self) -> dict[str, Any]:
        return {name: value for name in TREATMENTS if (value := getattr(self, name)) is not None}

    @property
    def label(self) -> str:
        words = [f"{text.elided(self.kind)} layers" if self.kind is not None else "layers"]
        words += [f'matching "{text.elided(each)}"' for each in (self.name, self.scope) if each]
        words += [f"with {self.min_elements:,} weights or more"] if self.min_elements else []
        return " ".join(["all"] * (len(words) == 1) + words)


@dataclass(frozen=True)
class CustomOp:
    """Which inputs of a custom operator are weights, and whether its kernel reads them as int8."""

    name: str
    weights: tuple[int, ...]
    hybrid: bool = False

    def __post_init__(self) -> None:
        _make_plain(self)
        if not isinstance(self.name, str):
            raise RecipeError(f'A custom operator\'s "name" must be in quotes, not {self.name!r}.')
        if not isinstance(self.weights, tuple) or not self.weights:
            raise RecipeError(f'"weights" must list input positions, such as [1], not {self.weights!r}.')
        for slot in self.weights:
            _check_count("weights", slot, optional=False)
        _check_flag("hybrid", self.hybrid)


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How to quantize. The fields mirror the flags; a mode ignores those that it has no use for."""

    mode: str = "dynamic"
    hybrid_scheme: str = "updated"
    min_elements: int | None = None  # None is the mode's default
    weight_type: str = "int8"
    block_size: int | None = None
    weight_range: str = "auto"
    activation_range: str = "auto"
    rounding: str = "auto"
    equalize: bool = False  # an `auto` activation range tries it by itself
    smooth: bool = False  # and this too, where the task suffers
    row_scales: bool = False  # an `auto` weight range implies it
    io_type: str = "float32"
    integer_only: bool = False
    target: str = "litert"
    prune: bool = False
    strip_names: bool = False
    strip_provenance: bool = False  # which `strip_names` implies
    custom_ops: tuple[CustomOp, ...] = ()
    tensors: tuple[TensorRule, ...] = ()
    operators: tuple[OperatorRule, ...] = ()
    patterns: tuple[PatternRule, ...] = ()

    def __post_init__(self) -> None:
        _make_plain(self)
        for name, choices in CHOICES.items():
            _check_choice(name, getattr(self, name), choices)
        _check_count("min_elements", self.min_elements)
        _check_block("block_size", self.block_size)
        _check_flag("integer_only", self.integer_only)
        _check_flag("equalize", self.equalize)
        _check_flag("row_scales", self.row_scales)
        _check_flag("smooth", self.smooth)
        _check_flag("prune", self.prune)
        _check_flag("strip_names", self.strip_names)
        _check_flag("strip_provenance", self.strip_provenance)
        parse_target(str(self.target))
        for name, kind in RULE_KINDS.items():
            rules = getattr(self, name)
            if not isinstance(rules, tuple) or not all(isinstance(rule, kind) for rule in rules):
                raise RecipeError(f'"{name}" must be a list of {kind.__name__}.')


Rule = TensorRule | OperatorRule | PatternRule | CustomOp
RULE_KINDS: dict[str, type] = {
    "custom_ops": CustomOp,
    "tensors": TensorRule,
    "operators": OperatorRule,
    "patterns": PatternRule,
}


def all_rules(recipe: Recipe) -> list[Rule]:
    """A later one wins over an earlier one."""
    return [*recipe.custom_ops, *recipe.patterns, *recipe.operators, *recipe.tensors]


def default_recipe(model: Model) -> Recipe:
    return Recipe(mode="weight-only") if model.format == "graphdef" else Recipe()


def mode_of(recipe: Recipe) -> Mode:
    return MODES[recipe.mode]


def threshold(recipe: Recipe) -> int:
    return mode_of(recipe).min_elements if recipe.min_elements is None else recipe.min_elements


def tensor_rule(recipe: Recipe, tensor: Tensor) -> TensorRule:
    """The tensor's rule, or one for it that says nothing."""
    blank = TensorRule(tensor.subgraph.index, tensor.index, str(tensor.name), tensor.shape)
    return next((rule for rule in recipe.tensors if rule.is_for(tensor)), blank)


def with_tensor_rule(recipe: Recipe, tensor: Tensor, **changes: Any) -> Recipe:
    """Changes fields of the tensor's rule; None clears one."""
    rule = replace(tensor_rule(recipe, tensor), reason=None, author=None, **changes)
    others = tuple(other for other in recipe.tensors if not other.is_for(tensor))
    return replace(recipe, tensors=others if rule.says_nothing else (*others, rule))


def with_precision(recipe: Recipe, operator: Operator, precision: str | None) -> Recipe:
    """Sets the layer's precision; None clears its rule."""
    rules = tuple(other for other in recipe.operators if not other.is_for(operator))
    if precision:
        rules += (OperatorRule(operator.index, precision, operator.subgraph.index, operator.label),)
    return replace(recipe, operators=rules)


def expression(pattern: str) -> "regex.Pattern[str]":
    import regex  # Unlike `re`, it can give up on an expression that would run for ever.

    try:
        return regex.compile(pattern)
    except (regex.error, ValueError, OverflowError, RecursionError) as error:
        hint = ' For any text, write ".*" where a file name would have "*".' * pattern.startswith("*")
        raise RecipeError(f'"{text.elided(pattern)}" is not a regular expression: {error}.{hint}') from error


def _make_plain(record: object) -> None:
    """Lists become tuples, and numpy's values, which LiteRT's Python interface gives, become Python's."""
    for name, value in vars(record).items():
        if isinstance(value, list | tuple | np.ndarray | np.generic):
            object.__setattr__(record, name, _plain(value))


def _plain(value: Any) -> Any:
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    return tuple(map(_plain, value)) if isinstance(value, list | tuple) else value


def _check_choice(name: str, value: object, choices: Collection[str], optional: bool = False) -> None:
    if value not in choices and not (optional and value is None):
        nearest = text.suggestion(str(value).lower(), choices)
        raise RecipeError(f'"{name}" cannot be {value!r}; it is one of {", ".join(choices)}.{nearest}')


def _check_count(name: str, value: object, optional: bool = True) -> None:
    if not (type(value) is int and value >= 0) and not (optional and value is None):
        raise RecipeError(f'"{name}" must be a whole number, 0 or more, not {value!r}.')


def _check_text(name: str, value: object) -> None:
    if not isinstance(value, str | None):
        raise RecipeError(f'"{name}" must be text in quotes, not {value!r}.')


def _check_origin(rule: TensorRule | OperatorRule | PatternRule) -> None:
    _check_text("reason", rule.reason)
    _check_choice("author", rule.author, AUTHORS, optional=True)


def _check_flag(name: str, value: object) -> None:
    if not isinstance(value, bool):
        raise RecipeError(f'"{name}" must be true or false, not {value!r}.')


def _check_block(name: str, value: object) -> None:
    if value is not None and not (type(value) is int and value > 0 and value % BLOCK_MULTIPLE == 0):
        raise RecipeError(f'A block size ("{name}") must be a multiple of {BLOCK_MULTIPLE}, not {value!r}.')


def _checked_range(limits: tuple[Any, ...]) -> tuple[float, float]:
    numbers = [n for n in limits if isinstance(n, int | float) and not isinstance(n, bool)]
    if len(numbers) == len(limits) == 2 and -_LARGEST_FLOAT32 < numbers[0] < numbers[1] < _LARGEST_FLOAT32:
        return float(numbers[0]), float(numbers[1])
    raise RecipeError(f'"range" must be a method or two finite numbers, low then high, not {list(limits)!r}.')
