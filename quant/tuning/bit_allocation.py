"""Each layer's possible precisions with their measured size and noise, and the best mix for a budget."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from quantscope.quant.metrics.scoring import EvalSet
from quantscope.quant.numerics.encoding import FLOAT16, FLOAT32
from quantscope.quant.numerics.formats import INT4, INT8_ACTIVATION
from quantscope.quant.operators.use import Use
from quantscope.quant.plan.plan import Plan
from quantscope.quant.planners.planner import make_plan
from quantscope.quant.recipe.matching import match_rules
from quantscope.quant.recipe.recipe import BLOCK_MULTIPLE, Recipe, mode_of
from quantscope.quant.targets.registry import parse_target
from quantscope.quant.tuning.layers import Layer, alone, find_layers, with_rules
from quantscope.quant.tuning.trials import Trials
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Model, Operator, Tensor

_REASON = "of the precisions measured for this layer, it suits the size best"
_BUCKETS = 4096
_FEWEST_FOR_INT2 = 2**12  # On fewer weights it saves less than a kilobyte.
_CONVERSION_BYTES = 300  # roughly, a QUANTIZE and a DEQUANTIZE with their tensors
_CONVERSION_RECORDS = 256  # and theirs in Micro's arena
_WORTH_SLOWER_KERNELS = 10 ** (1 / 10)  # one decibel


class Precision(NamedTuple):
    weights: str
    granularity: str | int | None = None
    activations: str | None = None  # None is the mode's own


class Offer(NamedTuple):
    precision: Precision
    bytes: int  # relative to the layer in float32
    loss: float
    records: int = 0  # bytes of Micro's arena that it takes all the time, relative likewise


Choice = dict[Layer, Offer]


@dataclass(frozen=True)
class BitAllocation:
    """Noise from separate layers adds up, near enough to rank mixes; what is shown is then run whole."""

    model: Model
    base: Recipe
    offers: dict[Layer, list[Offer]]

    @property
    def span(self) -> int:
        """Bytes between the smallest mix and the largest."""
        return sum(
            max(o.bytes for o in offers) - min(o.bytes for o in offers) for offers in self.offers.values()
        )

    @property
    def least_bytes(self) -> int:
        return sum(min(offer.bytes for offer in offers) for offers in self.offers.values())

    def recipe(self, spare_bytes: float) -> Recipe:
        return self.recipe_of(self.choice(spare_bytes))

    def recipe_of(self, choice: Choice) -> Recipe:
        return _applied(self.model, self.base, {layer: o.precision for layer, o in choice.items()}, True)

    def choice(self, spare_bytes: float) -> Choice:
        """The mix with the least noise among those at most `spare_bytes` above the smallest."""
        loss, choice = self._best(spare_bytes, lambda offer: offer.precision.activations is None)
        wider_loss, wider = self._best(spare_bytes, lambda _offer: True)
        return wider if wider_loss * _WORTH_SLOWER_KERNELS < loss else choice

    def _best(self, spare_bytes: float, is_allowed: Callable[[Offer], bool]) -> tuple[float, Choice]:
        """A knapsack: `least[b]` is the least noise of the layers so far within `b` buckets of bytes."""
        bucket = max(spare_bytes, 1) / _BUCKETS
        least, steps = np.zeros(_BUCKETS + 1), []
        for layer, listed in self.offers.items():
            offers = sorted(filter(is_allowed, listed), key=lambda offer: offer.bytes) or listed
            costs = [math.ceil((offer.bytes - offers[0].bytes) / bucket) for offer in offers]
            table = np.full((len(offers), len(least)), np.inf)
            for row, offer, cost in zip(table, offers, costs, strict=True):
                if cost <= _BUCKETS:
                    row[cost:] = least[: len(least) - cost] + min(offer.loss, 1e30)
            least = table.min(axis=0)
            steps.append((layer, offers, costs, table.argmin(axis=0)))
        choice, room = {}, _BUCKETS
        for layer, offers, costs, picks in reversed(steps):
            choice[layer] = offers[picks[room]]
            room -= costs[picks[room]]
        return float(least[-1]), choice


def measure_allocation(
    trials: Trials, eval_set: EvalSet, base: Recipe, saves_ram: bool = False
) -> BitAllocation:
    """Runs each layer alone in each precision. What the user's own rules settle is left to them."""
    model = trials.model
    plan = make_plan(trials.statistics, base, trials.progress.quiet(), trials.calibration)
    rules = match_rules(model, base)
    layers = [
        layer
        for layer in find_layers(plan)
        if layer.weights
        and not any(weight in rules.tensors and rules.tensors[weight].type for weight in layer.weights)
        if layer.lead not in rules.operators
    ]
    asked = [
        (layer, precision) for layer in layers for precision in _integer_precisions(base, layer, saves_ram)
    ]
    in_float = trials.run(eval_set, alone(plan, None))
    recipes = [_applied(model, alone(plan, layer), {layer: precision}, False) for layer, precision in asked]
    offers: dict[Layer, list[Offer]] = {layer: [] for layer in layers}
    for (layer, precision), trial in zip(
        asked, trials.run_each(eval_set, recipes, "Measuring each layer"), strict=True
    ):
        if trial:
            extra = _CONVERSION_BYTES if precision.activations else 0
            loss = max(0, trial.score.loss - in_float.score.loss)
            records = trial.records - in_float.records + (_CONVERSION_RECORDS if extra else 0)
            offer = Offer(precision, trial.size - in_float.size + extra, loss, records)
            if all(offer[1:] != earlier[1:] for earlier in offers[layer]):  # or else it fell back on that one
                offers[layer].append(offer)
    for layer, listed in offers.items():
        listed += _float_offers(plan, layer, min((offer.loss for offer in listed), default=0))
    return BitAllocation(model, base, {layer: listed for layer, listed in offers.items() if listed})


def _integer_precisions(base: Recipe, layer: Layer, saves_ram: bool) -> list[Precision]:
    found = [Precision("int8"), Precision("int4")]
    is_dense = layer.lead.kind == "FULLY_CONNECTED"
    if mode_of(base).is_integer:
        coded, by_channel = INT8_ACTIVATION.fit(-1, 1), INT4.fit([1, 1], [1, 2], 0)
        if is_dense and parse_target(base.target).violation(Use(layer.lead, [coded, by_channel], [coded])):
            found.append(Precision("int4", "tensor"))
        if is_dense and saves_ram:  # Micro keeps a multiplier and a shift for each scale.
            found.append(Precision("int8", "tensor"))
        if base.mode == "int8":
            found += [Precision("int8", None, "int16"), Precision("int4", None, "int16")]
    elif is_dense:
        found.append(Precision("int8", "channel"))
        if base.mode == "dynamic" and all(weight.shape[-1] % BLOCK_MULTIPLE == 0 for weight in layer.weights):
            found.append(Precision("int4", BLOCK_MULTIPLE))
        if base.mode == "dynamic" and sum(weight.size for weight in layer.weights) >= _FEWEST_FOR_INT2:
            found.append(Precision("int2"))
    return found


def _float_offers(plan: Plan, layer: Layer, least_integer_loss: float) -> list[Offer]:
    base, pruned = plan.recipe, plan.pruning.sizes if plan.pruning else {}
    """These need no run: their noise is too far below any integer's to change the ranking."""
    is_integer = mode_of(base).is_integer
    if is_integer and (base.integer_only or parse_target(base.target).wants_integers):
        return []
    # An integer layer measured alone had conversions around it; among its like it is the float one that has.
    activations, extra = ("float32", 2 * _CONVERSION_BYTES) if is_integer else (None, 0)
    offers = [Offer(Precision("float32", None, activations), extra, 0, 2 * _CONVERSION_RECORDS * is_integer)]
    if not parse_target(base.target).violation(Use.conversion(FLOAT16, FLOAT32)):
        halved = sum(
            _CONVERSION_BYTES // 2 - 2 * pruned.get(w, w.size)
            for w in layer.weights
            if w.dtype is DType.FLOAT32
        )
        offers.append(
            Offer(Precision("float16", None, activations), extra + halved, least_integer_loss / 1000)
        )
    return offers


def _applied(model: Model, recipe: Recipe, choice: dict[Layer, Precision], is_brief: bool) -> Recipe:
    """`is_brief` leaves out the rules that only repeat the recipe's own weight type."""
    tensors: dict[Tensor, Mapping[str, object]] = {}
    operators: dict[Operator, str] = {}
    for layer, (weights, granularity, activations) in choice.items():
        says_nothing = is_brief and weights == ("float16" if recipe.mode == "float16" else recipe.weight_type)
        changes = {"type": None if says_nothing else weights} | (
            {"granularity": granularity} if granularity else {}
        )
        tensors |= dict.fromkeys(layer.weights, changes)
        if activations:
            operators |= dict.fromkeys(layer.operators, activations)
    return with_rules(model, recipe, tensors, operators, _REASON, "tune")
