"""A plan as a recipe for litert-quantizer, which then gives the same weights the same types."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from quantscope.quant.base import text
from quantscope.quant.numerics.encoding import FLOAT16, FLOAT32, Encoding
from quantscope.quant.plan.plan import Plan, TensorDecision
from quantscope.quant.recipe.litert_quantizer.rules import (
    BLOCKS,
    FLOAT_CASTING,
    MIN_MAX,
    OPERATIONS,
    PORTS,
    RENAMED,
    WEIGHTED,
    Config,
    Rule,
    TensorConfig,
)
from quantscope.quant.recipe.patterns import float_weights, scope_of
from quantscope.quant.recipe.provenance import brief_json
from quantscope.quant.recipe.recipe import RULE_KINDS, mode_of
from quantscope.schema.model import Operator, Tensor
from quantscope.schema.output import write_text

_THEIRS = {RENAMED.get(operation, operation): operation for operation in OPERATIONS}
_ACTIVATIONS = {
    "int8": TensorConfig(8, False),
    "uint8": TensorConfig(8, False, dtype="UINT"),
    "int16": TensorConfig(16),
}
_PLAIN_WEIGHTS = TensorConfig(8, granularity="channel")
# Whatever these options do is in the plan's decisions, and is carried over or named with them.
_IN_THE_PLAN = {
    *("version", "mode", "min_elements", "weight_type", "block_size", "row_scales", "io_type"),
    *("weight_range", "activation_range", "rounding", "strip_provenance", *RULE_KINDS),
}


def write_litert_recipe(plan: Plan, path: Path, *, replace: bool) -> list[str]:
    """Returns a warning for each thing that has no counterpart there."""
    rules, warnings = litert_rules(plan)
    write_text(path, json.dumps([rule.to_json() for rule in rules], indent=2) + "\n", replace=replace)
    return warnings


def litert_rules(plan: Plan) -> tuple[list[Rule], list[str]]:
    """A rule for each kind of operator, and then one for each layer that differs from its kind."""
    translation = _Translation(plan)
    by_kind: dict[str, dict[Operator, Config]] = defaultdict(dict)
    for operator in plan.model.operators():
        config = translation.config_of(operator)
        if operator.kind in _THEIRS:
            by_kind[_THEIRS[operator.kind]][operator] = config
    translation.name_the_rest()
    general, special = [], []
    scopes = Counter(scope_of(op.outputs or op.inputs) for op in plan.model.operators())
    for operation, configs in by_kind.items():
        usual = Counter(configs.values()).most_common(1)[0][0]
        general += [Rule(".*", operation, usual)] * bool(usual.weights)
        for operator in (operator for operator, config in configs.items() if config != usual):
            scope = scope_of(operator.outputs or operator.inputs)
            if scopes[scope] > 1 or not scope.strip(";"):
                translation.lose("a rule for a layer without a name of its own", text.operator(operator))
            else:
                special.append(Rule(f"^{re.escape(scope)}$", operation, configs[operator]))
    if mode_of(plan.recipe).is_integer and (ports := _ACTIVATIONS.get(plan.recipe.io_type)):
        general += [Rule(".*", port, Config(MIN_MAX, _PLAIN_WEIGHTS, ports, True)) for port in PORTS]
    # It refuses an empty recipe.
    return general + special or [Rule(".*", "*", Config())], translation.warnings


class _Translation:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._lost: dict[str, dict[str, None]] = defaultdict(dict)
        self._covered: set[Tensor] = set()

    def lose(self, what: str, *where: str) -> None:
        self._lost[what] |= dict.fromkeys(where)

    @property
    def warnings(self) -> list[str]:
        return [
            f"litert-quantizer has no counterpart to {what}{': ' * bool(where)}{text.listed(list(where))}."
            for what, where in self._lost.items()
        ]

    def config_of(self, operator: Operator) -> Config:
        operation, place = _THEIRS.get(operator.kind, ""), text.operator(operator)
        weights = [
            (w, d)
            for w in float_weights(operator)
            if (d := self._plan.of_tensor(w)).encoding not in (None, FLOAT32)
        ]
        self._covered.update(weight for weight, _ in weights)
        wanted = self._wanted(operator, weights[0][1] if weights else None)
        if not wanted.weights:
            return wanted
        if operation not in WEIGHTED and not wanted.activations:
            operation = ""
        config = next((c for c in _nearest_first(wanted) if operation and c.supports(operation)), Config())
        if not config.weights:
            self.lose("quantizing these layers, which it leaves float", place)
        elif config != wanted:
            self.lose(
                "the type or the scales of these layers' weights, which get the nearest that it has", place
            )
        if config.weights and weights:
            self._covered.update(filter(None, operator.inputs) if config.activations else ())
            return self._with_algorithm(config, operation, *weights[0])
        self._covered.update(filter(None, operator.inputs))
        return config

    def name_the_rest(self) -> None:
        plan = self._plan
        for tensor, decision in plan.tensors.items():
            if tensor.data and decision.encoding == FLOAT16 and tensor not in self._covered:
                self.lose("float16 for constants other than weights, which stay float32", tensor.label)
            elif not tensor.data and decision.range_method not in (None, "minmax"):
                self.lose(f"{decision.range_method} ranges for activations", tensor.label)
        for name, value in brief_json(plan.recipe).items():
            if name not in _IN_THE_PLAN and name not in mode_of(plan.recipe).ignores:
                self.lose(f'"{name}": {json.dumps(value)}')

    def _wanted(self, operator: Operator, weight: TensorDecision | None) -> Config:
        kernel, mode = self._plan.of_operator(operator).kernel, mode_of(self._plan.recipe)
        encoding = weight.encoding if weight else None
        if encoding == FLOAT16:
            return Config(FLOAT_CASTING, TensorConfig(16, dtype="FLOAT"), dequantizes=True)
        weights = _tensor_config(encoding) if encoding else None
        is_lookup = weights and (operator.kind == "EMBEDDING_LOOKUP" or not mode.is_integer)
        if kernel in _ACTIVATIONS and not is_lookup:
            return Config(MIN_MAX, weights or _PLAIN_WEIGHTS, _ACTIVATIONS[kernel], True)
        is_direct = kernel != "float" and mode.has_hybrid_kernels
        return Config(MIN_MAX, weights, None, is_direct, not is_direct) if weights else Config()

    def _with_algorithm(
        self, config: Config, operation: str, weight: Tensor, decision: TensorDecision
    ) -> Config:
        if config.way == "float16":
            return config
        gptq = replace(config, algorithm="GPTQ")
        if decision.rounding == "compensated" and config.way == "dynamic" and gptq.supports(operation):
            config = gptq
        elif decision.rounding not in (None, "nearest"):
            self.lose(f"{decision.rounding} rounding", weight.label)
        if decision.range_method == "mse" and config.algorithm == MIN_MAX:
            self.lose("the range of least squared error, for which OCTAV stands", weight.label)
            return replace(config, algorithm="OCTAV")
        if decision.range_method not in (None, "minmax"):
            self.lose(f"{decision.range_method} ranges for weights", weight.label)
        return config


def _tensor_config(encoding: Encoding) -> TensorConfig:
    is_signed = not encoding.dtype.label.startswith("u")
    granularity = encoding.block or ("tensor" if encoding.axis is None else "channel")
    return TensorConfig(encoding.dtype.bits, is_signed, granularity, "INT" if is_signed else "UINT")


def _nearest_first(config: Config) -> Iterator[Config]:
    assert config.weights is not None
    weights = replace(config.weights, dtype=config.weights.dtype.removeprefix("U"))
    coarser = "channel" if isinstance(weights.granularity, int) else weights.granularity
    finest = weights.granularity if weights.granularity in BLOCKS else coarser
    for bits in dict.fromkeys([weights.bits, max(4, weights.bits), 8]):
        for granularity in (finest, coarser):
            yield replace(config, weights=replace(weights, bits=bits, granularity=granularity))
