"""What each input of a text model is for, and how tokens fill them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from quantscope.quant.analysis.entries import Port
from quantscope.schema.dtypes import Array

Role = Literal["tokens", "mask", "types", "positions", "cache", "other"]
_HIDDEN = -3e4  # SOFTMAX gives it no share at all, and float16 can still hold it.
_RESERVED_SHARE = 15  # Vocabularies start with special and unused tokens, and go on by frequency.


class Cache(NamedTuple):
    name: str  # the same in every signature
    input: int
    output: int


@dataclass(frozen=True, slots=True, eq=False)
class TextPorts:
    entry: int
    inputs: tuple[Port, ...]
    roles: tuple[Role, ...]
    caches: tuple[Cache, ...]
    logits: int | None  # the place of the output that scores the vocabulary at each position
    vocabulary: int  # 0 if the graph does not show it
    length: int  # of the tokens in one run; the most, if any number will do
    is_dynamic: bool
    has_segments: bool = False  # Its types have a small table of their own, as BERT's do and GPT-2's do not.

    def place(self, role: Role) -> int | None:
        return self.roles.index(role) if role in self.roles else None

    @property
    def is_transformer(self) -> bool:
        """A lone input of ids may as well hold a recommender's items."""
        return self.logits is not None or len(set(self.roles) - {"other"}) > 1

    @property
    def is_causal(self) -> bool:
        return bool(self.caches) or (self.logits is not None and not self.has_segments)

    @property
    def unknown(self) -> list[str]:
        """The inputs that text cannot fill."""
        return [port.name for port, role in zip(self.inputs, self.roles, strict=True) if role == "other"]

    @property
    def context(self) -> int:
        """The positions that it can attend to."""
        if not self.caches:
            return self.length
        mask = self.place("mask")
        return max(self.inputs[self.caches[0].input].shape) if mask is None else self.inputs[mask].shape[-1]

    def fill(self, ids: Array, start: int = 0, second: int = 0, padding: int = 0) -> list[Array]:
        """Every input, for tokens that stand from position `start` on. Caches and unknown ones stay empty.

        `second` is where the second text of a pair begins.
        """
        length = len(ids) if self.is_dynamic else self.length
        places = np.arange(length)
        filled = []
        for port, role in zip(self.inputs, self.roles, strict=True):
            shape = _shape(port, length)
            values: Array = np.zeros(())
            if role == "tokens":
                values = np.pad(ids, (0, length - len(ids)), constant_values=padding)
            elif role == "types":
                values = (places >= (second or length)) & (places < len(ids))
            elif role == "positions":
                values = start + np.arange(math.prod(shape[-1:])).reshape(shape[-1:])
            elif role == "mask":
                values = self._mask(port, shape, start, len(ids))
            else:
                shape = (0, *shape[1:])
            dtype = np.float32 if port.scale else port.dtype.numpy
            filled.append(np.broadcast_to(values, shape).astype(dtype, order="C"))
        return filled

    def _mask(self, port: Port, shape: tuple[int, ...], start: int, count: int) -> Array:
        columns = np.arange(shape[-1])
        if len(shape) > 2 and shape[-2] > 1 and self.is_causal:
            shown = columns <= start + np.arange(shape[-2])[:, None]
        else:
            shown = columns < start + count
        is_added = len(shape) > 3 and (port.scale or "FLOAT" in port.dtype.name)
        return np.where(shown, 0, _HIDDEN) if is_added else shown

    def random_ids(self, random: np.random.Generator, count: int) -> Array:
        """About as rare as the tokens of a real text."""
        size = self.vocabulary or 2 * _RESERVED_SHARE
        first = size // _RESERVED_SHARE
        return (first - 1 + (size - first) ** random.random(count)).astype(np.int32)

    def plausible(self, random: np.random.Generator, free_size: int) -> dict[int, Array]:
        """By place: random tokens, with the mask, types and positions that go with them."""
        count = min(free_size, self.length) if self.is_dynamic else self.length
        if "mask" in self.roles and not (self.is_dynamic or self.is_causal):
            count = int(random.integers(-(-count // 3), count, endpoint=True))
        filled = self.fill(self.random_ids(random, count))
        return {place: filled[place] for place, role in enumerate(self.roles) if role != "other"}


def _shape(port: Port, length: int) -> tuple[int, ...]:
    """A dynamic axis is the batch if it leads others, and else it counts tokens."""
    wanted = port.shape_signature
    return tuple(n if n >= 0 else length if axis or len(wanted) == 1 else 1 for axis, n in enumerate(wanted))
