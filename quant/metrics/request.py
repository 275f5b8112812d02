"""What the user says about the model's task."""

from dataclasses import dataclass
from typing import Literal

from quantscope.schema.errors import QuantscopeError


class TaskError(QuantscopeError):
    """A task is unknown, or does not fit the output that it was asked for."""


@dataclass(frozen=True, slots=True)
class BoxRequest:
    """What the user says of a detector's layout. None leaves it to inference."""

    coding: Literal["corners", "centres", "offsets"] | None = None
    is_y_first: bool = False
    boxes: int | None = None  # the places of two outputs
    scores: int | None = None


@dataclass(frozen=True, slots=True)
class TaskRequest:
    kinds: tuple[tuple[str | None, str], ...] = ()  # an output, or None for all that fit, and its task
    threshold: float | None = None  # a probability
    boxes: BoxRequest = BoxRequest()

    def __post_init__(self) -> None:
        if self.threshold is not None and not 0 < self.threshold < 1:
            raise TaskError(
                f"The threshold is a probability between 0 and 1, also for logits, so not {self.threshold:g}."
            )


INFERRED = TaskRequest()
