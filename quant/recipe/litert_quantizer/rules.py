"""Its rules as records and as JSON, which operations each supports, and which rule wins."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from quantscope.quant.base import text
from quantscope.quant.recipe.recipe import RecipeError, expression

Way = Literal["float", "float16", "weight-only", "dynamic", "static"]

EVERY, PORTS = "*", ("INPUT", "OUTPUT")
NO_QUANTIZE, MIN_MAX, FLOAT_CASTING = "no_quantize", "min_max_uniform_quantize", "float_casting"
_DENSE, _CONV, _LOOKUP, _MATMUL = "FULLY_CONNECTED", "CONV_2D", "EMBEDDING_LOOKUP", "BATCH_MATMUL"
THRESHOLDED = (_DENSE, _CONV, "DEPTHWISE_CONV_2D", "CONV_2D_TRANSPOSE")  # by `min_weight_elements`
WEIGHTED = (*THRESHOLDED, _LOOKUP, _MATMUL)
_ONLY_8_BITS = ("HARD_SWISH", "SPACE_TO_DEPTH", "SQUARED_DIFFERENCE")
_WEIGHTLESS = """ADD AVERAGE_POOL_2D BROADCAST_TO CONCATENATION DIV DYNAMIC_UPDATE_SLICE EQUAL GATHER
GATHER_ND GELU LOGISTIC MAXIMUM MAX_POOL_2D MEAN MIRROR_PAD MUL NOT_EQUAL PACK PAD PADV2 REDUCE_MIN RELU
RESHAPE RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR RSQRT SELECT SELECT_V2 SLICE SOFTMAX SPLIT SQRT
STABLEHLO_COMPOSITE STRIDED_SLICE SUB SUM TANH TRANSPOSE UNPACK"""
OPERATIONS = (*WEIGHTED, *_WEIGHTLESS.split(), *_ONLY_8_BITS, *PORTS)
RENAMED = {"CONV_2D_TRANSPOSE": "TRANSPOSE_CONV"}  # to the schema's names
_ALGORITHMS: dict[str, Collection[str]] = {
    NO_QUANTIZE: OPERATIONS,
    MIN_MAX: OPERATIONS,
    "OCTAV": OPERATIONS,
    FLOAT_CASTING: (*THRESHOLDED, _LOOKUP),
    "MSE": (*THRESHOLDED, _LOOKUP),
    "dequantized_weight_recovery": (_DENSE, _CONV, _LOOKUP),
    "HADAMARD_ROTATION": (_DENSE, _LOOKUP),
    "DECOMPOSED_HADAMARD_ROTATION": (_DENSE, _LOOKUP),
    "GPTQ": (_DENSE,),
    "OSCAR": (_DENSE,),
}
# By the way of computing, the weights' bits, and whether they are in blocks.
_TAKERS: dict[tuple[Way | None, int, bool], Collection[str]] = {
    ("dynamic", 8, False): WEIGHTED,
    ("dynamic", 4, False): (_DENSE, _LOOKUP, _CONV),
    ("dynamic", 4, True): (_DENSE, _LOOKUP),
    ("dynamic", 2, False): (_DENSE, _LOOKUP, _CONV),
    ("dynamic", 2, True): (_DENSE,),
    ("weight-only", 8, False): WEIGHTED,
    ("weight-only", 4, False): (_DENSE, _LOOKUP, _CONV, _MATMUL),
    ("static", 8, False): (*THRESHOLDED, _MATMUL),
    ("static", 4, False): (_DENSE, _CONV),
}
BLOCKS = (32, 64, 128, 256)
GRANULARITIES: dict[str, str | int] = {"TENSORWISE": "tensor", "CHANNELWISE": "channel"}
GRANULARITIES |= {f"BLOCKWISE_{size}": size for size in BLOCKS}
_RULE_KEYS = ("regex", "operation", "algorithm_key", "op_config")
_CONFIG_KEYS = (
    *("activation_tensor_config", "weight_tensor_config", "compute_precision"),
    *("explicit_dequantize", "skip_checks", "min_weight_elements"),
)
_TENSOR_KEYS = ("num_bits", "symmetric", "granularity", "dtype", "block_size", "algorithm_params")
_NOUNS = {str: "text in quotes", int: "a whole number", bool: "true or false", dict: "an object, in braces"}


@dataclass(frozen=True)
class TensorConfig:
    bits: int
    symmetric: bool = True
    granularity: str | int = "tensor"
    dtype: str = "INT"
    parameters: tuple[str, ...] = ()  # the names of its algorithm's own

    def to_json(self) -> dict[str, Any]:
        granularity = next(name for name, ours in GRANULARITIES.items() if ours == self.granularity)
        return {
            "num_bits": self.bits,
            "symmetric": self.symmetric,
            "granularity": granularity,
            "dtype": self.dtype,
        }


@dataclass(frozen=True)
class Config:
    algorithm: str = NO_QUANTIZE
    weights: TensorConfig | None = None
    activations: TensorConfig | None = None
    is_integer: bool = False  # in what it computes
    dequantizes: bool = False
    skips_checks: bool = False
    min_elements: int = 0

    @property
    def way(self) -> Way | None:
        """None for a mixture that nothing supports."""
        if not self.weights:
            return "float"
        if self.is_integer == self.dequantizes or (self.activations and not self.is_integer):
            return None
        if self.algorithm == FLOAT_CASTING:
            is_half = (self.weights.bits, self.weights.dtype) == (16, "FLOAT")
            return "float16" if is_half and self.dequantizes else None
        return "static" if self.activations else "dynamic" if self.is_integer else "weight-only"

    def supports(self, operation: str) -> bool:
        way, weights, activations = self.way, self.weights, self.activations
        if not weights:
            return True
        if operation not in _ALGORITHMS[self.algorithm] or not way:
            return False
        if way == "float16" or (self.skips_checks and (activations or operation in WEIGHTED)):
            return True
        if activations and not _takes_activations(operation, activations):
            return False
        if operation not in WEIGHTED:
            return way == "static" and not isinstance(weights.granularity, int)
        takers = _TAKERS.get((way, weights.bits, isinstance(weights.granularity, int)), ())
        return operation in takers and weights.dtype == "INT" and (weights.symmetric or way == "weight-only")


def _takes_activations(operation: str, config: TensorConfig) -> bool:
    if config.granularity != "tensor":
        return False
    if config.dtype == "UINT":
        return operation in PORTS and (config.bits, config.symmetric) == (8, False)
    is_wide = (config.bits, config.symmetric) == (16, True) and operation not in _ONLY_8_BITS
    return config.dtype == "INT" and (config.bits == 8 or is_wide)


@dataclass(frozen=True)
class Rule:
    regex: str
    operation: str
    config: Config
    number: int = 0  # in its file, from 1

    @property
    def operations(self) -> list[str]:
        """Those that it is for and supports."""
        return [each for each in OPERATIONS if self.operation in (EVERY, each) and self.config.supports(each)]

    def to_json(self) -> dict[str, Any]:
        config = self.config
        content: dict[str, Any] = dict(
            zip(_RULE_KEYS, (self.regex, self.operation, config.algorithm), strict=False)
        )
        if config.weights:
            tensors = (each and each.to_json() for each in (config.activations, config.weights))
            precision = "INTEGER" if config.is_integer else "FLOAT"
            values = (*tensors, precision, config.dequantizes, config.skips_checks, config.min_elements)
            content["op_config"] = {k: v for k, v in zip(_CONFIG_KEYS, values, strict=True) if v is not None}
        return content


def by_precedence(rules: Iterable[Rule]) -> list[Rule]:
    """Those that stand, so ordered that the last one to match and support an operation wins it.

    Rules with one regex rank where the first of them stood. `*` erases the earlier ones among them.
    """
    groups: dict[str, dict[str, Rule]] = {}
    for rule in rules:
        group = groups.setdefault(rule.regex, {})
        if rule.operation == EVERY:
            group.clear()
        group[rule.operation] = rule
    return [rule for group in groups.values() for rule in group.values()]


def parse_rules(content: list[Any]) -> tuple[list[Rule], list[str]]:
    """Also a warning for each key that litert-quantizer passes over."""
    rules, warnings = [], []
    for number, entry in enumerate(content, 1):
        try:
            rules.append(_rule(entry, number))
        except RecipeError as error:
            raise RecipeError(f"In rule {number} of this litert-quantizer recipe: {error}") from error
        if unknown := [key for key in entry if key not in _RULE_KEYS]:
            warnings.append(f"Rule {number} has keys that mean nothing: {text.listed(unknown)}.")
    return rules, warnings


def _rule(entry: object, number: int) -> Rule:
    if not isinstance(entry, dict):
        raise RecipeError("it must be an object, in braces.")
    regex = _value(entry, "regex", str)
    expression(regex)
    operation = _choice(entry, "operation", (EVERY, *OPERATIONS, "CUSTOM_OP"))
    algorithm = _choice(entry, "algorithm_key", _ALGORITHMS)
    config = Config() if algorithm == NO_QUANTIZE else _config(algorithm, _value(entry, "op_config", dict))
    if operation != EVERY and not config.supports(operation):
        raise RecipeError(f"litert-quantizer itself refuses this configuration for {operation}.")
    return Rule(regex, operation, config, number)


def _config(algorithm: str, content: dict[str, Any]) -> Config:
    for key in content.keys() - set(_CONFIG_KEYS):
        raise RecipeError(
            f'"{text.elided(key)}" is not a key of "op_config".{text.suggestion(key, _CONFIG_KEYS)}'
        )
    activations, weights, precision, dequantizes, skips, least = _CONFIG_KEYS
    if _value(content, least, int, 0) < 0:
        raise RecipeError(f'"{least}" must be 0 or more.')
    return Config(
        algorithm,
        _tensor_config(_value(content, weights, dict)),
        _tensor_config(_value(content, activations, dict)) if activations in content else None,
        _choice(content, precision, ("FLOAT", "INTEGER"), "FLOAT") == "INTEGER",
        _value(content, dequantizes, bool, False),
        _value(content, skips, bool, False),
        _value(content, least, int, 0),
    )


def _tensor_config(content: dict[str, Any]) -> TensorConfig:
    if (block := _value(content, "block_size", int, 0)) > 0 and block not in BLOCKS:
        raise RecipeError(f'"block_size" cannot be {block}; it is one of {", ".join(map(str, BLOCKS))}.')
    return TensorConfig(
        _value(content, "num_bits", int),
        _value(content, "symmetric", bool, True),
        block if block > 0 else GRANULARITIES[_choice(content, "granularity", GRANULARITIES, "TENSORWISE")],
        _choice(content, "dtype", ("INT", "UINT", "FLOAT"), "INT"),
        (
            *_value(content, "algorithm_params", dict, {}),
            *(key for key in content if key not in _TENSOR_KEYS),
        ),
    )


def _value(content: dict[str, Any], key: str, kind: type, default: Any = None) -> Any:
    if key not in content and default is None:
        raise RecipeError(f'"{key}" is missing.')
    value = content.get(key, default)
    value = int(value) if isinstance(value, float) and value.is_integer() else value  # It takes 8.0 too.
    if type(value) is not kind:
        raise RecipeError(f'"{key}" must be {_NOUNS[kind]}, not {text.elided(repr(value))}.')
    return value


def _choice(content: dict[str, Any], key: str, choices: Collection[str], default: str | None = None) -> str:
    value: str = _value(content, key, str, default)
    if value not in choices:
        schemas = {ours: theirs for theirs, ours in RENAMED.items()}
        near = next((each for each in choices if each.lower() == schemas.get(value, value).lower()), value)
        hint = text.suggestion(near, choices) or f" It is one of {text.listed(list(choices), 10)}."
        raise RecipeError(f'"{key}" cannot be "{text.elided(value)}".{hint}')
    return value
