"""What the user says about their data, and the ways it can be wrong."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from quantscope.quant.base.reasons import Reason
from quantscope.schema.errors import QuantscopeError


class DataError(QuantscopeError):
    """Samples or labels cannot be used."""


class NormalisationNeeded(DataError):
    """Images were given, and neither the model nor the user says how to scale their pixels."""


class TokenizerNeeded(DataError):
    """Text was given, and neither the model nor the user has a tokenizer for it."""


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
    stream: bool = False  # the samples are consecutive frames
    states: tuple[tuple[str, str], ...] = ()  # an output and the input that it feeds, as the user names them
    bgr: bool = False  # pictures have their colours reversed, before the mean and std
    tokenizer: Path | None = None  # a file or a folder; None takes the one that the model carries

    @property
    def is_stream(self) -> bool:
        return self.stream or bool(self.states)

    def files(self) -> list[Path]:
        """What it reads, and so what no output may replace."""
        paths = (*(given.path for given in self.paths), self.labels)
        # A tokenizer's folder is usually the model's, where the result belongs too.
        tokenizer = self.tokenizer if self.tokenizer and located(self.tokenizer).is_file() else None
        return [located(path) for path in (*paths, tokenizer) if path]

    def has_labels_in(self, path: Path) -> bool:
        """Whether the label file is the table of samples itself."""
        is_archive = path.suffix.lower() in (".npz", ".zip")
        return bool(self.labels and not is_archive and path.samefile(located(self.labels)))


def located(path: Path) -> Path:
    """The shell leaves a ~ after SIGNATURE=. Windows would take a file called ~old.npz for a home."""
    return Path(path if os.path.lexists(path) else os.path.expanduser(path)).absolute()  # noqa: PTH111


@dataclass(slots=True)
class Remarks:
    """What loading has to say: notes on what it decided, and warnings of what looks wrong."""

    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    doubts: list[Reason] = field(default_factory=list)

    def doubt(self, code: str, warning: str) -> None:
        """A warning that makes the figures untrustworthy."""
        self.warnings.append(warning)
        self.doubts.append(Reason(code, warning))

    def extend(self, other: "Remarks") -> None:
        self.notes += other.notes
        self.warnings += other.warnings
        self.doubts += other.doubts
