"""What the user says about the model's task."""

from dataclasses import dataclass

from quantscope.schema.errors import QuantscopeError


class TaskError(QuantscopeError):
    """A task is unknown, or does not fit the output that it was asked for."""


@dataclass(frozen=True, slots=True)
class TaskRequest:
    kinds: tuple[tuple[str | None, str], ...] = ()  # an output, or None for all that fit, and its task
    threshold: float | None = None  # a probability

    def __post_init__(self) -> None:
        if self.threshold is not None and not 0 < self.threshold < 1:
            raise TaskError(
                f"The threshold is a probability between 0 and 1, also for logits, so not {self.threshold:g}."
            )


INFERRED = TaskRequest()
