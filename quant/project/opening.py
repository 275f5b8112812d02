"""Finds what a project refers to, and says what is missing or has changed. It writes nothing."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

from quantscope.quant.base.progress import Progress
from quantscope.quant.project import digests
from quantscope.quant.project.carrying import carried_over
from quantscope.quant.project.project import USES, Basis, DataSet, Project, Use
from quantscope.quant.samples.loader import open_samples
from quantscope.quant.samples.readers.registry import DATA_SUFFIXES
from quantscope.quant.samples.request import DataError, DataRequest
from quantscope.quant.samples.sample import Samples
from quantscope.quant.samples.text.tokenizer_files import TOKENIZER_SUFFIXES
from quantscope.schema.errors import ModelError
from quantscope.schema.files import read_model
from quantscope.schema.model import Model


class Problem(NamedTuple):
    subject: Literal["model"] | Use
    code: Literal["missing", "unusable", "changed"]
    path: Path
    text: str

    @property
    def suffix(self) -> str:
        """Empty if the path was a folder's."""
        is_file = self.subject == "model" or self.path.suffix.lower() in (*DATA_SUFFIXES, *TOKENIZER_SUFFIXES)
        return self.path.suffix * is_file

    @property
    def is_folder(self) -> bool:
        return self.subject != "model" and not self.suffix


@dataclass(eq=False)
class Found:
    project: Project  # with today's digests, and its recipes fitted to today's model
    model: Model | None = None
    samples: dict[Use, Samples] = field(default_factory=dict)
    basis: Basis | None = None
    problems: list[Problem] = field(default_factory=list)
    remarks: dict[str | None, list[str]] = field(default_factory=dict)  # see `carried_over`


def find_all(project: Project, progress: Progress) -> Found:
    found = find_model(project, progress)
    if not (model := found.model):
        return found
    opened: dict[DataRequest, Samples] = {}
    for use in USES:
        if not (data := project.data(use)):
            continue
        if problem := next(missing_data(use, data), None):
            found.problems.append(problem)
            continue
        try:
            samples = opened.get(data.request) or open_samples(model, data.request, progress)
        except DataError as error:
            where = data.paths[0].path if data.paths else project.model.path
            found.problems.append(
                Problem(use, "unusable", where, f"The {use} samples cannot be used. {error}")
            )
            continue
        found.samples[use] = opened[data.request] = samples
        now = digests.data_set(samples, progress)
        found.problems += changed_data(use, data, now.sha256 if now else None)
    candidates = tuple(
        replace(each, digest=digests.source_digest(each.source, progress))
        for each in found.project.candidates
    )
    found.project = replace(found.project, candidates=candidates)
    sets = found.samples.get("calibration"), found.samples.get("evaluation")
    found.basis = digests.basis_of(model, *sets, project.task, progress)
    return found


def find_model(project: Project, progress: Progress) -> Found:
    saved = project.model
    if not os.path.lexists(saved.path):
        said = f"The model {saved.path} is missing."
        return Found(project, problems=[Problem("model", "missing", saved.path, said)])
    try:
        model = read_model(saved.path, saved.part)
    except ModelError as error:
        return Found(project, problems=[Problem("model", "unusable", saved.path, str(error))])
    found, now = Found(project, model), digests.model_file(model, progress)
    # A project that someone typed has no digests, and is taken at its word.
    if saved.sha256 != now.sha256 and (saved.sha256 or saved.structure):
        found.project, found.remarks = carried_over(project, model)
        how = "Its structure is the same" if saved.structure == now.structure else "Its structure differs too"
        said = f"The model {saved.path} has changed since the project was saved. {how}."
        found.problems.append(Problem("model", "changed", saved.path, said))
    found.project = replace(found.project, model=now)
    return found


def missing_data(use: Use, data: DataSet) -> Iterator[Problem]:
    named = [*(("samples", given.path) for given in data.paths), ("labels", data.labels)]
    for noun, path in (*named, ("tokenizer", data.tokenizer)):
        if path and not os.path.lexists(path):
            yield Problem(use, "missing", path, f"For the {use} {noun}, {path} is missing.")


def changed_data(use: Use, data: DataSet, digest: str | None) -> Iterator[Problem]:
    if data.sha256 not in (None, digest) and data.paths:
        path, others = data.paths[0].path, len(data.paths) > 1 or data.labels or data.tokenizer
        what = f"The {use} samples in {path}{', or the files that go with them,' if others else ''}"
        yield Problem(use, "changed", path, f"{what} have changed since the project was saved.")
