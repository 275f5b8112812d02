"""What the user says about their data, and the ways it can be wrong."""

from dataclasses import dataclass, field
from pathlib import Path

from quantscope.schema.errors import QuantscopeError


class DataError(QuantscopeError):
    """Samples or labels cannot be used."""


class NormalisationNeeded(DataError):
    """Images were given, and neither the model nor the user says how to scale their pixels."""


class LabelColumnNeeded(DataError):
    """A label file has several columns that could hold the classes."""

    def __init__(self, message: str, columns: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.columns = columns


@dataclass(frozen=True, slots=True)
class DataPath:
    path: Path
    signature: str | None = None  # None: every signature that the data fits


@dataclass(frozen=True, slots=True)
class DataRequest:
    paths: tuple[DataPath, ...]
    labels: Path | None = None
    label_column: str | None = None  # a name in the header, or a number counted from 1
    mean: tuple[float, ...] | None = None  # one value, or one for each channel
    std: tuple[float, ...] | None = None
    limit: int | None = None  # for each signature


@dataclass(slots=True)
class Remarks:
    """What loading has to say: notes on what it decided, and warnings of what looks wrong."""

    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
