"""Keeps Tune's mixes within a limit on Micro's arena.

The arena is a peak plus a sum, so no knapsack holds it. Each mix is built, and the precisions that take it
over the limit are struck out until one fits.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from quantscope.quant.recipe.recipe import Recipe, RecipeError, mode_of
from quantscope.quant.rewrite.rewrite import Rewritten
from quantscope.quant.targets.arena import Arena, estimate_arena, memory_profile
from quantscope.quant.targets.peak import peak_text
from quantscope.quant.tuning.bit_allocation import BitAllocation, Choice, Offer
from quantscope.quant.tuning.layers import Layer
from quantscope.quant.tuning.trials import Trials
from quantscope.schema.model import Operator, Tensor

_NOTICEABLY_LESS = 0.9


@dataclass(frozen=True)
class WithinRam(BitAllocation):
    """Where no mix fits, every recipe is the one that needs least."""

    trials: Trials
    limit: int

    @staticmethod
    def of(allocation: BitAllocation, trials: Trials, limit: int) -> "WithinRam":
        """Without what even the smallest mix cannot afford, so that spare bytes count from one that fits."""
        return WithinRam(allocation.model, allocation.base, allocation.offers, trials, limit)._fitting(0)[0]

    def recipe(self, spare_bytes: float) -> Recipe:
        return self.recipe_of(self._fitting(spare_bytes)[1])

    def _fitting(self, spare_bytes: float) -> tuple["WithinRam", Choice]:
        lean = {
            layer: min(offers, key=lambda offer: (not self._is_light(offer), offer.records))
            for layer, offers in self.offers.items()
        }
        least, left = self.trials.arena(self.recipe_of(lean)), self
        while least.total <= self.limit:
            choice = left.choice(max(0, spare_bytes + self.least_bytes - left.least_bytes))
            with self.trials.build(self.recipe_of(choice)) as built:
                if (arena := estimate_arena(built.model)).total <= self.limit:
                    return left, choice
                movable = {layer: offer for layer, offer in choice.items() if offer != lean[layer]}
                if not (struck := left._culprits(movable, built, arena, least)):
                    break
            offers = {
                layer: [o for o in listed if o != struck.get(layer)] for layer, listed in left.offers.items()
            }
            left = replace(left, offers=offers)
        return left, lean

    def _is_light(self, offer: Offer) -> bool:
        """Whether its activations are the mode's own, and its weights are read where they lie in flash."""
        in_place = "int8" if mode_of(self.base).is_integer else "float32"
        return offer.precision.activations is None and offer.precision.weights == in_place

    def _culprits(self, choice: Choice, built: Rewritten, arena: Arena, least: Arena) -> Choice:
        """First the peaks that no saving on records could make up for, then records, and then the peak."""
        return (
            self._at_peaks(choice, built, self.limit - least.persistent)
            or self._with_dear_records(choice, arena.total - self.limit)
            or self._at_peaks(choice, built, None)
        )

    def _at_peaks(self, choice: Choice, built: Rewritten, room: int | None) -> Choice:
        """The heavy layers wherever more than `room` is alive, or else at the highest step that has any."""
        heavy = {
            built.operators[operator]: layer
            for layer, offer in choice.items()
            if not self._is_light(offer)
            for operator in layer.operators
            if operator in built.operators
        }
        own, profile = set(built.operators.values()), memory_profile(built.model)
        found: Choice = {}
        for moment in sorted(profile.moments, key=lambda moment: -moment.live):
            if found if room is None else moment.live <= room:
                break
            makers = (b.owner.producer for b in profile.alive(moment) if isinstance(b.owner, Tensor))
            near = [heavy[op] for op in _served([moment.operator, *makers], own) if op in heavy]
            here = [heavy[op] for op in _served([moment.operator], own) if op in heavy]
            # Wider activations are a luxury, whereas narrow weights may be what meets a limit on size.
            widened = [layer for layer in near if choice[layer].precision.activations]
            found |= {layer: choice[layer] for layer in widened[:1] or here}
        return found

    def _with_dear_records(self, choice: Choice, excess: int) -> Choice:
        """Enough layers to save `excess` by fewer scales or conversions, with the least added noise."""
        swaps: list[tuple[float, int, Layer]] = []
        for layer, chosen in choice.items():
            prices = [
                ((offer.loss - chosen.loss) / saving, saving)
                for offer in self.offers[layer]
                if offer.precision.activations is None and (saving := chosen.records - offer.records) > 0
                if self._is_light(offer) or offer.precision.weights == chosen.precision.weights
            ]
            swaps += [(*min(prices), layer)] if prices else []
        found: Choice = {}
        for _, saving, layer in sorted(swaps, key=lambda swap: swap[0]):
            if excess > 0:
                found[layer], excess = choice[layer], excess - saving
        return found


def _served(operators: Iterable[Operator | None], own: set[Operator]) -> Iterator[Operator]:
    """Each operator itself, or for an added conversion those on both sides of it."""
    for operator in filter(None, operators):
        if operator in own:
            yield operator
        else:
            yield from (reader for tensor in operator.outputs for reader in tensor.consumers)
            yield from (tensor.producer for tensor in operator.inputs if tensor and tensor.producer)


def why_too_large(trials: Trials, recipe: Recipe, limit: int) -> str:
    """Names the operator at the peak, and what the user could still change."""
    with trials.build(recipe) as built:
        arena = estimate_arena(built.model)
        peak = peak_text(memory_profile(built.model), built.operators)
    said = f"{peak} Records and state take {arena.total - arena.activations:,} bytes more."
    mode = mode_of(recipe)
    if mode.is_integer and recipe.io_type == "float32":
        io_type = mode.io_types[1]
        try:
            smaller = trials.arena(replace(recipe, io_type=io_type)).total
        except RecipeError:
            return said
        if smaller <= max(limit, _NOTICEABLY_LESS * arena.total):
            said += (
                f" With {io_type} inputs and outputs (--io-type {io_type}) it would need {smaller:,} bytes."
            )
    return said
