"""Which channels a plan removes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from quantscope.quant.base import text
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Operator, Tensor

LARGEST_INPUT = 1e12  # Without any bound, a weight of 1e-30 could still outweigh its bias.
Masks = Mapping[int, Array]  # by axis, whether each index stays


class Cuts(NamedTuple):
    """What changes in one operator's constant operands."""

    constants: Mapping[int, Masks]  # by slot
    shape_slot: int | None  # the one that spells out its output's shape


@dataclass(frozen=True, eq=False)
class Pruning:
    kept: Mapping[Tensor, Array]  # for each activation that loses channels, whether each one stays
    cuts: Mapping[Operator, Cuts]
    sizes: Mapping[Tensor, int]  # the elements left of each weight that loses some, as it is stored
    weights: int  # elements of all layers' weights, before

    @property
    def share(self) -> float:
        """Of the weights, that is removed."""
        return sum(tensor.size - size for tensor, size in self.sizes.items()) / max(self.weights, 1)

    @property
    def text(self) -> str:
        return f"{text.share(self.share)} of the weights, in {text.counted(len(self.sizes), 'layer')}"


def pruning_note(pruning: Pruning | None) -> str:
    if pruning is None:
        return "Nothing was pruned: no channel can be shown to have no effect on the outputs."
    return f"Pruned {pruning.text}. They cannot affect the outputs for any input within ±{LARGEST_INPUT:.0e}."
