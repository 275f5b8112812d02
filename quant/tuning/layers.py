"""The parts of a model that are measured one by one, and recipes that quantize one part alone."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from quantscope.quant.analysis.cost import stored_constant
from quantscope.quant.base import text
from quantscope.quant.operators.table import facts_of
from quantscope.quant.plan.plan import Plan
from quantscope.quant.recipe.matching import own_rules
from quantscope.quant.recipe.recipe import OperatorRule, Recipe, TensorRule, mode_of
from quantscope.schema.model import Model, Operator, Tensor

_MOST_LAYERS = 96  # each costs a run, so beyond this many, neighbours are measured together


@dataclass(frozen=True, eq=False)
class Layer:
    """An operator with weights, and the operators without any that follow it."""

    lead: Operator
    operators: tuple[Operator, ...]
    weights: tuple[Tensor, ...]  # as stored; one that layers or signatures share belongs to the first

    @property
    def label(self) -> str:
        name = self.lead.outputs[0].label if self.lead.outputs else ""
        return f"{text.operator(self.lead)} ({text.elided(name, 40)})"


def find_layers(plan: Plan) -> list[Layer]:
    """The weights are those that the plan counts as such."""
    layers: list[Layer] = []
    owned: set[Tensor] = set()
    sharers = defaultdict(list)
    for tensor, decision in plan.tensors.items():
        if decision.is_weight:
            sharers[tensor.data, tensor.shape].append(tensor)
    for subgraph in plan.model.subgraphs:
        runs: list[tuple[list[Operator], list[Tensor]]] = []
        for operator in subgraph.operators:
            if operator.outputs and stored_constant(operator.outputs[0]):
                continue
            stored = dict.fromkeys(stored_constant(tensor) for tensor in operator.inputs if tensor)
            weights = [t for t in stored if t and t not in owned and plan.of_tensor(t).is_weight]
            weights += [
                twin for t in weights for twin in sharers[t.data, t.shape] if twin.subgraph is not subgraph
            ]
            owned.update(weights)
            if not runs or (weights and runs[-1][1] and facts_of(operator).weights):
                runs.append(([], []))
            runs[-1][0].append(operator)
            runs[-1][1].extend(weights)
        for operators, weights in runs:
            lead = next(
                (op for op in operators if facts_of(op).weights and not facts_of(op).is_lookup), operators[0]
            )
            layers.append(Layer(lead, tuple(operators), tuple(weights)))
    stride = -(-len(layers) // _MOST_LAYERS) or 1
    return [_merged(layers[start : start + stride]) for start in range(0, len(layers), stride)]


def _merged(layers: list[Layer]) -> Layer:
    operators = tuple(operator for layer in layers for operator in layer.operators)
    return Layer(layers[0].lead, operators, tuple(weight for layer in layers for weight in layer.weights))


def with_rules(
    model: Model,
    recipe: Recipe,
    tensors: Mapping[Tensor, Mapping[str, Any]],
    operators: Mapping[Operator, str] | None = None,
    reason: str | None = None,
    author: str = "auto",
) -> Recipe:
    """Changes many rules at once. They come out in the model's order, so equal choices give equal recipes."""
    rules = own_rules(model, recipe)
    origin: dict[str, Any] = {"reason": reason, "author": author if reason else None}
    for tensor, changes in tensors.items():
        blank = TensorRule(tensor.subgraph.index, tensor.index, str(tensor.name), tensor.shape)
        before = rules.tensors.get(tensor, blank)
        if (after := replace(before, **origin, **changes)) != before:
            rules.tensors[tensor] = after
    layers = {model.subgraphs[rule.subgraph].operators[rule.index]: rule for rule in recipe.operators}
    for op, precision in (operators or {}).items():
        layers[op] = OperatorRule(op.index, precision, op.subgraph.index, **origin)
    return replace(
        recipe,
        tensors=tuple(r for t in _in_order(rules.tensors) if not (r := rules.tensors[t]).says_nothing),
        operators=tuple(replace(layers[op], kind=op.label) for op in _in_order(layers)),
    )


def _in_order(items: Iterable[Any]) -> list[Any]:
    return sorted(items, key=lambda item: (item.subgraph.index, item.index))


def alone(plan: Plan, layer: Layer | None, *, weights: bool = True, activations: bool = True) -> Recipe:
    """The plan's recipe with everything but `layer` in float, so that the output's error is that layer's."""
    own = set(layer.weights) if layer and weights else set()
    types = {
        tensor: {"type": plan.dtype_of(tensor).label if tensor in own and decision.encoding else "float32"}
        for tensor, decision in plan.tensors.items()
        if decision.is_weight
    }
    recipe = replace(plan.recipe, integer_only=False, io_type="float32")
    if recipe.rounding == "refitted":  # alone, a layer has no earlier error to make up for
        recipe = replace(recipe, rounding="compensated")
    if not mode_of(recipe).is_integer:
        is_hybrid = recipe.mode == "dynamic" and not activations
        return with_rules(plan.model, replace(recipe, mode="weight-only") if is_hybrid else recipe, types)
    kept = set(layer.operators) if layer and activations else set()
    floats = {operator: "float32" for operator in plan.operators if operator not in kept}
    return with_rules(plan.model, recipe, types, floats)
