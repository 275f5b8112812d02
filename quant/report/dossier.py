"""All that a report says, as plain data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from quantscope.quant.base import text
from quantscope.quant.base.progress import Progress
from quantscope.quant.comparison.comparison import Comparison
from quantscope.quant.metrics.verdict import Verdict
from quantscope.quant.report.health import Finding as Ailment
from quantscope.quant.samples.files import FileSamples
from quantscope.quant.samples.request import DataError
from quantscope.quant.samples.sample import Samples
from quantscope.quant.samples.scaling import Scaling
from quantscope.quant.samples.text.tokenizer_files import tokenizer_paths
from quantscope.quant.targets.check import Finding
from quantscope.quant.targets.target import Target
from quantscope.quant.tuning.result import Tuning
from quantscope.quant.views.parts import View
from quantscope.schema.digests import file_sha256
from quantscope.schema.model import Model
from quantscope.schema.sources import OpenFile

Fact = tuple[str, str]


class FileFacts(NamedTuple):
    role: str
    name: str
    size: int
    sha256: str  # of the whole file


class DataFacts(NamedTuple):
    use: str
    facts: list[Fact]


class Gallery(NamedTuple):
    """One output as its viewer shows it."""

    output: str
    overall: View
    worst: list[tuple[str, View]]  # under each sample's name


@dataclass(frozen=True, kw_only=True)
class Dossier:
    files: Sequence[FileFacts]
    model: Model  # the last of the files
    target: Target
    findings: Sequence[Finding]
    recipe: dict[str, Any] | None = None
    recipe_summary: str = ""
    recipe_source: str = ""  # a sentence
    verdict: Verdict | None = None  # None if there is only one file
    verification: str = ""
    comparison: Comparison | None = None
    data: Sequence[DataFacts] = ()
    galleries: Sequence[Gallery] = ()
    gallery_remark: str = ""
    tuning: Tuning | None = None
    health: Sequence[Ailment] | None = None
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()


def data_facts(use: str, samples: Samples, progress: Progress) -> DataFacts:
    facts = [("Samples", samples.description)]
    if isinstance(samples, FileSamples):
        if samples.is_outdated:  # The hashes would be those of other samples than were measured.
            raise DataError("The samples, or a file that goes with them, changed on disk. Add them again.")
        facts += dict.fromkeys(_file_facts(samples, progress))
    return DataFacts(use, facts)


def _file_facts(samples: FileSamples, progress: Progress) -> Iterator[Fact]:
    request = samples.request
    for path in (*(part.path for part in samples.parts), *samples.companions):
        if path.is_file():
            yield path.name, f"SHA-256 {file_sha256(OpenFile(path), progress.check)}"
    if request.labels:
        column = f", column {request.label_column}" if request.label_column else ""
        yield "Labels", f"{request.labels.name}{column}"
    if any(part.passages for part in samples.parts):
        files = tokenizer_paths(request.tokenizer) if request.tokenizer else []
        yield "Tokenizer", " and ".join(path.name for path in files) or "The model's own, if any is needed"
    for scaling in (scaling for part in samples.parts if not part.passages for scaling in part.scalings):
        yield f"Input {text.elided(scaling.port.name, 40)}", _scaling_text(scaling)
    if request.is_stream:
        fed = "".join(f"; output {output} is fed back to input {state}" for output, state in request.states)
        yield "Stream", f"The samples are consecutive frames{fed}"


def _scaling_text(scaling: Scaling) -> str:
    """As it was applied, whether the user or the model's metadata asked for it."""
    mean, std = (", ".join(f"{n:.7g}" for n in values) for values in (scaling.mean, scaling.std))
    said = "values as they are" if (mean, std) == ("0", "1") else f"(x − mean) / std; mean {mean}; std {std}"
    return "blue, green, red; " * scaling.bgr + said
