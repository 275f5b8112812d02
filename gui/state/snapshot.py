"""From the document to a project and back. Only `Snapshot.of` and `restore` touch the document."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from quantscope.gui.state.footing import basis_of
from quantscope.gui.state.opening import Opened, prepared
from quantscope.gui.state.project import stamp_of
from quantscope.gui.state.request import MeasurementRequest
from quantscope.quant.base.progress import Progress
from quantscope.quant.pipeline.destinations import check_output
from quantscope.quant.project import digests
from quantscope.quant.project.file import write_project
from quantscope.quant.project.opening import Found, find_all
from quantscope.quant.project.project import (
    USES,
    Candidate,
    DataSet,
    DeviceSizes,
    Project,
    Selection,
    Tune,
    Use,
)
from quantscope.quant.project.searches import KeptSearch
from quantscope.quant.recipe.recipe import Recipe
from quantscope.quant.samples.request import DataRequest
from quantscope.quant.tuning.result import Tuning
from quantscope.schema.model import Model, Operator, Tensor

if TYPE_CHECKING:
    from quantscope.gui.state.document import Document


class Reopened(NamedTuple):
    found: Found
    opened: Opened | None


@dataclass(frozen=True, eq=False)
class Snapshot:
    now: MeasurementRequest
    described: dict[Use, DataRequest]
    candidates: tuple[Candidate, ...]
    chosen: str | None
    selection: Tensor | Operator | None
    device: DeviceSizes | None
    tune: Tune | None
    search: tuple[Tuning, Recipe, MeasurementRequest] | None  # one that has not been saved before

    @staticmethod
    def of(document: Document) -> Snapshot:
        now, searches, present = document.quality.request, document.searches, document.candidates.present
        assert now is not None
        tune, search = searches.kept or (searches.settings and Tune(*searches.settings)), None
        if not searches.kept and searches.result and searches.search and searches.answered:
            search = searches.result, searches.search.base, searches.answered
        typed = searches.device.typed
        device = DeviceSizes(typed["flash"], typed["ram"]) if any(typed.values()) else None
        described, items = dict(document.sample_sets.described), document.candidates.items
        return Snapshot(
            now, described, items, present.name if present else None, document.selection, device, tune, search
        )

    def project(self, progress: Progress) -> Project:
        now, tune, item = self.now, self.tune, self.selection
        if tune and self.search:
            tuning, base, request = self.search
            tune = replace(tune, basis=basis_of(request, progress), search=KeptSearch.of(tuning, base))
        kind: Literal["tensor", "operator"] = "tensor" if isinstance(item, Tensor) else "operator"
        selection = Selection(kind, item.index, item.subgraph.index) if item else None
        return Project(
            digests.model_file(now.model, progress),
            digests.data_set(now.calibration, progress) or self._absent("calibration"),
            digests.data_set(now.evaluation, progress) or self._absent("evaluation"),
            now.task,
            self.chosen,
            None if self.chosen else now.recipe,
            selection,
            self.candidates,
            tune,
            self.device,
        )

    def _absent(self, use: Use) -> DataSet | None:
        """A data set that is missing for now stays in the project."""
        request = self.described.get(use)
        return request if isinstance(request, DataSet | None) else DataSet.of(request, None)


def save(
    snapshot: Callable[[Progress], Project], model: Model, path: Path, progress: Progress
) -> tuple[int, ...] | None:
    project = snapshot(progress)
    check_output(model, path, force=True, other_inputs=project.files())
    progress.check()
    write_project(project, path)
    return stamp_of(path)


def reopen(project: Project, progress: Progress) -> Reopened:
    found = find_all(project, progress)
    return Reopened(found, prepared(found.model, progress) if found.model else None)


def restore(document: Document, reopened: Reopened) -> None:
    found, opened = reopened
    assert opened and found.model
    project = found.project
    document.take_model(*opened, project.recipe_of(), project.task)
    described = {use: data for use in USES if (data := project.data(use))}
    document.sample_sets.restore(described, found.samples)
    if project.candidates or project.tune:
        document.footing.follow(found.basis)
    document.candidates.restore(project.candidates)
    if project.tune:
        document.searches.restore(project.tune)
    if sizes := project.device:
        document.searches.device.type("flash", sizes.flash)
        document.searches.device.type("ram", sizes.ram)
    if at := project.selection:
        for subgraph in found.model.subgraphs[at.subgraph :][:1]:
            items: list[Tensor] | list[Operator] = (
                subgraph.tensors if at.kind == "tensor" else subgraph.operators
            )
            if at.index < len(items):
                document.select(items[at.index])
