"""What a project holds. The fields are the keys of its file, so renaming one needs a new version."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Literal, Self

from quantscope.quant.base import text
from quantscope.quant.metrics.request import INFERRED, TaskRequest
from quantscope.quant.metrics.verdict import Grade
from quantscope.quant.project.searches import KeptSearch
from quantscope.quant.recipe.recipe import Recipe
from quantscope.quant.samples.request import DataRequest
from quantscope.quant.tuning.goal import Goal
from quantscope.schema.errors import QuantscopeError

Use = Literal["calibration", "evaluation"]
USES: tuple[Use, ...] = ("calibration", "evaluation")


class ProjectError(QuantscopeError):
    """A project is malformed, or names something that is not there."""


@dataclass(frozen=True)
class ModelFile:
    path: Path
    part: str | None = None
    sha256: str | None = None  # of a bundle's model, only its own bytes
    structure: str | None = None


@dataclass(frozen=True, slots=True)
class DataSet(DataRequest):
    sha256: str | None = None  # of what its files hold

    @classmethod
    def of(cls, request: DataRequest, sha256: str | None) -> Self:
        return cls(**{each.name: getattr(request, each.name) for each in fields(DataRequest)}, sha256=sha256)

    @property
    def request(self) -> DataRequest:
        return DataRequest(**{each.name: getattr(self, each.name) for each in fields(DataRequest)})


@dataclass(frozen=True)
class Basis:
    """Digests of what figures were measured on."""

    model: str
    data: str
    task: str

    def changes(self, now: "Basis") -> list[str]:
        return [name for name, digest in vars(self).items() if digest != getattr(now, name)]


@dataclass(frozen=True, kw_only=True)
class Figures:
    size: int
    grade: Grade
    verdict: str
    metric: str | None = None
    value: float | None = None
    interval: tuple[float, float] | None = None
    sqnr_db: float | None = None
    samples: int = 0
    synthetic: bool = False
    latency_ms: tuple[float, float] | None = None  # the median and the spread
    original_latency_ms: tuple[float, float] | None = None  # timed in turns with it
    arena: int | None = None
    runtime: str | None = None
    source: str  # the digest of the recipe or the file
    basis: Basis


@dataclass(frozen=True)
class UnfitRule:
    """A rule for an earlier model. It is tried again whenever the model changes."""

    why: str
    recipe: Recipe  # with this rule alone
    structure: str | None = None  # of the model that it was for


@dataclass(frozen=True)
class Candidate:
    """A recipe, or else a finished file."""

    name: str
    recipe: Recipe | None = None
    file: Path | None = None
    figures: Figures | None = None
    unfit: tuple[UnfitRule, ...] = ()
    digest: str | None = field(default=None, compare=False)  # of the source as it is now; never saved

    def __post_init__(self) -> None:
        if not self.name.strip():
            raise ProjectError("A candidate needs a name.")
        if (self.recipe is None) == (self.file is None):
            raise ProjectError(f'The candidate "{text.elided(self.name)}" needs a "recipe" or else a "file".')

    @property
    def source(self) -> Recipe | Path:
        source = self.recipe or self.file
        assert source is not None
        return source


@dataclass(frozen=True)
class Selection:
    kind: Literal["tensor", "operator"]
    index: int
    subgraph: int = 0


@dataclass(frozen=True)
class DeviceSizes:
    """As they were typed."""

    flash: str = ""
    ram: str = ""


@dataclass(frozen=True)
class Tune:
    goal: Goal
    picks_mode: bool = True
    basis: Basis | None = None  # of the search
    search: KeptSearch | None = None


@dataclass(frozen=True)
class Project:
    model: ModelFile
    calibration: DataSet | None = None
    evaluation: DataSet | None = None
    task: TaskRequest = INFERRED
    chosen: str | None = None  # a candidate's name
    recipe: Recipe | None = None  # the one being worked on, if it is no candidate's
    selection: Selection | None = None
    candidates: tuple[Candidate, ...] = ()
    tune: Tune | None = None
    device: DeviceSizes | None = None
    recovery_of: Path | None = None  # Only a copy of unsaved work has it: the project that it belongs in.

    def __post_init__(self) -> None:
        names = [candidate.name for candidate in self.candidates]
        if len(set(names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise ProjectError(f'Two candidates are named "{text.elided(twice)}". Rename one.')
        if self.chosen is not None and self.recipe is not None:
            raise ProjectError('Give "chosen" or "recipe", not both: each says what to export.')
        self.recipe_of(self.chosen)

    def recipe_of(self, name: str | None = None) -> Recipe | None:
        """By default the one that was in use. None stands for the model's default."""
        if (name := self.chosen if name is None else name) is None:
            return self.recipe
        known = {candidate.name: candidate for candidate in self.candidates}
        if name not in known:
            hint = text.suggestion(name, known) or f" There are: {text.listed(list(known), 10) or 'none'}."
            raise ProjectError(f'No candidate is named "{text.elided(name)}".{hint}')
        if (recipe := known[name].recipe) is None:
            raise ProjectError(f'"{text.elided(name)}" is a finished file, so it has no recipe to export.')
        return recipe

    def data(self, use: Use) -> DataSet | None:
        return self.calibration if use == "calibration" else self.evaluation

    def files(self) -> list[Path]:
        """What it refers to, and so what no output may replace."""
        read = [path for use in USES if (data := self.data(use)) for path in data.files()]
        return [self.model.path, *read, *(each.file for each in self.candidates if each.file)]
