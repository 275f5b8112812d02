"""What every source of samples offers."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from quantscope.quant.samples.text.passage import Passage
from quantscope.schema.dtypes import Array


class Sample(NamedTuple):
    entry: int  # index into the model's entry points
    inputs: tuple[Array, ...]  # real values, in the entry's input order and full shape; do not modify
    label: int | None
    name: str
    continues: bool = False  # it follows the sample before it in one stream, so the model keeps its state
    lead_in: Iterable["Sample"] = ()  # frames to run first, only so that the state is what it would be
    passage: Passage | None = None  # the text that the inputs were filled from


class Samples(Protocol):
    """Small and picklable: whoever iterates reads the files, one sample at a time, in a fixed order."""

    @property
    def description(self) -> str: ...

    @property
    def is_synthetic(self) -> bool: ...

    @property
    def is_labelled(self) -> bool: ...

    @property
    def is_stream(self) -> bool:
        """Whether the samples are consecutive frames, whose order counts."""

    @property
    def loops(self) -> Mapping[int, tuple[tuple[int, int], ...]]:
        """By entry, the places of each output that is fed back and of its input. Samples hold zeros there."""

    @property
    def notes(self) -> tuple[str, ...]:
        """What the loader decided."""

    @property
    def warnings(self) -> tuple[str, ...]:
        """What looks wrong."""

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Sample]: ...


@dataclass(frozen=True)
class Subset:
    """Some of the samples. They are described, and feed their states back, as the `whole` does."""

    whole: Samples

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "whole"), name)
