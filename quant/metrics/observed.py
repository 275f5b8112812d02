"""An output with the values that the original gave on a few samples: all that a task is inferred from."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from quantscope.quant.analysis.outputs import OutputFacts
from quantscope.quant.samples.sample import Sample
from quantscope.quant.samples.shapes import picture_axes
from quantscope.quant.samples.text.ports import TextPorts
from quantscope.schema.dtypes import Array

_LEAST_SIDE = 8
_UNLIKE = 8  # times the spread of another column


@dataclass(frozen=True)
class Pixels:
    """How to read an output as a picture."""

    channels: int
    channels_first: bool = False
    size: tuple[int, int] | None = None  # the height and width of one that is stored flat

    def of(self, values: Array) -> Array:
        """From samples as they are stored to samples × height × width × channels."""
        sides = [length for length in values.shape[1:] if length > 1]
        if self.channels > 1:
            del sides[0 if self.channels_first else -1]
        width = self.size[1] if self.size else sides[-1] if sides else 1
        if self.channels_first:
            return np.moveaxis(values.reshape(len(values), self.channels, -1, width), 1, -1)
        return values.reshape(len(values), -1, width, self.channels)


@dataclass(frozen=True, eq=False)
class Observed:
    facts: OutputFacts
    values: Array  # finite, with samples along the first axis
    is_labelled: bool
    is_synthetic: bool = False
    text: TextPorts | None = None  # if its entry takes tokens
    sample: Sample | None = None  # the one that gave the first values

    @property
    def size(self) -> int:
        return math.prod(self.values.shape[1:])

    @property
    def dims(self) -> tuple[int, ...]:
        return tuple(length for length in self.values.shape[1:] if length != 1)

    @property
    def width(self) -> int:
        return self.dims[-1] if self.dims else 1

    @property
    def is_ids(self) -> bool:
        return self.values.dtype.kind != "f" or self.facts.last in ("ARG_MAX", "ARG_MIN")

    @cached_property
    def is_whole(self) -> bool:
        return self.is_ids or bool((self.values == np.rint(self.values)).all())

    @cached_property
    def is_probability(self) -> bool:
        return bool(self.values.min(initial=0) >= 0 and self.values.max(initial=0) <= 1)

    @property
    def is_decisive(self) -> bool:
        """Probabilities that mostly keep clear of the middle, as coordinates and pixels do not."""
        return self.is_probability and bool(np.mean(np.abs(self.values - 0.5) > 0.3) > 0.6)

    def sums_to_one(self, axis: int = -1) -> bool:
        sums = self.values.reshape(len(self.values), *self.dims).sum(axis)
        return self.width > 1 and self.is_probability and bool(np.allclose(sums, 1, atol=0.02))

    @property
    def has_like_columns(self) -> bool:
        columns = self.values.reshape(-1, self.width)
        spreads = columns.std(axis=0)
        # A feature that seldom fires spreads little too, but is no smaller in kind.
        least = spreads[(spreads > 0) & columns.all(axis=0)].min(initial=np.inf)
        spreads = spreads[spreads > 0]
        if len(columns) < 2 or not len(spreads):
            return False
        offset = np.ptp(columns.mean(axis=0)) / np.median(spreads)
        small = min(np.quantile(spreads, 0.1), 3 * least)
        return bool(spreads.max() < _UNLIKE * small and offset < _UNLIKE)

    @property
    def input_picture(self) -> tuple[int, int] | None:
        """The height and width of the picture that the model takes."""
        for port in self.facts.inputs:
            if axes := picture_axes(port.shape_signature):
                return port.shape[axes[0]], port.shape[axes[1]]
        return None

    @property
    def pixels(self) -> Pixels | None:
        dims, given = self.dims, self.input_picture
        if len(dims) == 3:
            is_first = dims[1:] == given or (dims[:2] != given and dims[0] < min(dims[1:]) and dims[0] < 8)
            is_first |= dims[1] == dims[2] != dims[0]
            sides = dims[1:] if is_first else dims[:2]
            return Pixels(dims[0 if is_first else 2], is_first) if min(sides) >= _LEAST_SIDE else None
        if given and min(given) >= _LEAST_SIDE and dims[:1] == (math.prod(given),):
            return Pixels(math.prod(dims[1:]), size=given)
        is_shaped_like_input = (
            given and len(dims) == 2 and 0.8 < dims[0] * given[1] / (dims[1] * given[0] or 1) < 1.25
        )
        if len(dims) == 2 and min(dims) >= _LEAST_SIDE and (is_shaped_like_input or self.values.ndim == 5):
            return Pixels(1)
        return None

    @property
    def is_of_each_token(self) -> bool:
        """Whether it has a row for each token of one text, as a tagger's has."""
        shape, ports = self.facts.port.shape_signature, self.text
        if not (ports and ports.is_transformer and len(shape) == 3 and shape[0] in (1, -1)):
            return False
        return shape[1] == (-1 if ports.is_dynamic else ports.length) != 1

    def is_called(self, *words: str) -> bool:
        return any(word in self.facts.words for word in words)
