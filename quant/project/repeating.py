"""What a project asks `quantize` to do."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from quantscope.quant.base.progress import SILENT, Progress
from quantscope.quant.metrics.request import INFERRED
from quantscope.quant.pipeline.destinations import Destination
from quantscope.quant.pipeline.evidence import EvidenceRequest
from quantscope.quant.pipeline.quantize import Outcome, quantize_file
from quantscope.quant.project import digests
from quantscope.quant.project.file import read_project
from quantscope.quant.project.opening import changed_data, find_model, missing_data
from quantscope.quant.project.project import Project, ProjectError, Use
from quantscope.quant.recipe.recipe import Recipe, default_recipe
from quantscope.quant.samples.request import DataRequest
from quantscope.schema.identify import is_project
from quantscope.schema.model import Model

_FIND_IT = "Open the project in the window to find it, or correct the path in {}"
_DESCRIBING = {"mean": "--mean", "std": "--std", "bgr": "--bgr", "is_stream": "--stream"}


@dataclass(frozen=True, eq=False)
class Repeat:
    path: Path
    project: Project
    model: Model
    recipe: Recipe
    warnings: tuple[str, ...]

    @staticmethod
    def of(path: Path, candidate: str | None, part: str | None, progress: Progress = SILENT) -> "Repeat":
        """By default with the recipe that was in use. A changed model only warns, since it is verified."""
        if not is_project(path):
            raise ProjectError(f"{path} is no project, so it has no candidates to choose from (--candidate).")
        project = read_project(path)
        project.recipe_of(candidate)
        project = replace(project, model=replace(project.model, part=part or project.model.part))
        found = find_model(project, progress)
        if not found.model:
            problem = found.problems[0]
            remedy = f" {_FIND_IT.format(path.name)}." * (problem.code == "missing")
            raise ProjectError(problem.text + remedy)
        recipe = found.project.recipe_of(candidate) or default_recipe(found.model)
        name = found.project.chosen if candidate is None else candidate
        earlier = [rule.why for each in found.project.candidates if each.name == name for rule in each.unfit]
        warnings = (*(problem.text for problem in found.problems), *found.remarks.get(name, earlier))
        return Repeat(path, found.project, found.model, recipe, warnings)

    def quantize(
        self,
        recipe: Recipe,
        given: EvidenceRequest,
        to: Destination,
        progress: Progress = SILENT,
        limit: int | None = None,
    ) -> Outcome:
        """Whatever is `given` takes the place of the project's own, and `limit` that of its calibration's."""
        warnings = [*self.warnings, *self._undescribed(given)]
        data = given.data or self._own("calibration", warnings, progress)
        data = replace(data, limit=limit) if data and limit else data
        is_shared = self.project.evaluation == self.project.calibration
        evaluation = given.evaluation or (None if is_shared else self._own("evaluation", warnings, progress))
        task = self.project.task
        if given.task != INFERRED:
            task = replace(
                task, kinds=given.task.kinds or task.kinds, threshold=given.task.threshold or task.threshold
            )
        to = replace(to, protected=(self.path, *self.project.files()))
        outcome = quantize_file(self.model, recipe, EvidenceRequest(data, evaluation, task), to, progress)
        return replace(outcome, warnings=tuple(dict.fromkeys([*warnings, *outcome.warnings])))

    def _undescribed(self, given: EvidenceRequest) -> Iterator[str]:
        """Samples that are read in another way than the project's would skew the file or its verdict."""
        project = self.project
        for use, other, own in (
            ("calibration", given.data, project.calibration or project.evaluation),
            ("evaluation", given.evaluation, project.evaluation or project.calibration),
        ):
            flags = [
                flag
                for name, flag in _DESCRIBING.items()
                if other and own and getattr(own, name) and not getattr(other, name)
            ]
            if flags:
                yield (
                    f"The {use} samples take nothing over from the project, and the project's were read "
                    f"with {' and '.join(flags)}. Give the same if these need it."
                )

    def _own(self, use: Use, warnings: list[str], progress: Progress) -> DataRequest | None:
        if not (data := self.project.data(use)):
            return None
        for problem in missing_data(use, data):
            flag = "--data" if use == "calibration" else "--eval"
            raise ProjectError(f"{problem.text} {_FIND_IT.format(self.path.name)}, or give others ({flag}).")
        if data.sha256:
            warnings += [each.text for each in changed_data(use, data, digests.contents(data, progress))]
        return data.request
