"""Quantizing from start to finish, and its outcome."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base.progress import SILENT, Progress
from quantscope.quant.operators.runtimes import needed_runtime
from quantscope.quant.pipeline.destinations import Destination
from quantscope.quant.pipeline.export import Export, export
from quantscope.quant.pipeline.preview import Preview, make_preview
from quantscope.quant.plan.plan import Plan
from quantscope.quant.recipe.file import recipe_to_json, write_recipe
from quantscope.quant.recipe.recipe import Recipe, mode_of
from quantscope.quant.report.model import describe_target
from quantscope.quant.samples.request import DataRequest
from quantscope.quant.samples.sample import Samples
from quantscope.quant.targets.c_array import write_c_array
from quantscope.quant.targets.registry import parse_target
from quantscope.schema.model import Model, Tensor

if TYPE_CHECKING:
    from quantscope.quant.calibrate.calibration import Calibration


@dataclass(frozen=True, eq=False)
class Outcome:
    preview: Preview
    export: Export | None  # None after a dry run
    notes: tuple[str, ...]
    warnings: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        preview, plan = self.preview, self.preview.plan
        quantized, weights = plan.weight_counts
        return {
            "output": str(self.export.path) if self.export else None,
            "mode": plan.recipe.mode,
            "original_size": preview.original_size,
            "size": preview.size,
            "weights": weights,
            "quantized_weights": quantized,
            "min_runtime_version": needed_runtime(preview.result.model),
            "target": describe_target(
                preview.result.model, parse_target(plan.recipe.target), preview.findings
            ),
            "verification": self.export.verification.to_json() if self.export else None,
            "notes": list(self.notes),
            "warnings": list(self.warnings),
            "recipe": recipe_to_json(plan.recipe),
            "tensors": [_tensor(plan, tensor) for tensor in decided_tensors(plan)],
            "operators": [
                {
                    "subgraph": operator.subgraph.index,
                    "index": operator.index,
                    "kind": operator.label,
                    "kernel": decision.kernel,
                    "reason": decision.reason,
                }
                for operator in plan.model.operators()
                if (decision := plan.operators.get(operator))
            ],
        }


def quantize_file(
    model: Model, recipe: Recipe, data: DataRequest | None, to: Destination, progress: Progress = SILENT
) -> Outcome:
    to.check(model, recipe.mode, data.files() if data else ())
    statistics = Statistics(model)
    calibration = open_calibration(statistics, data, progress) if data else None
    return deliver(make_preview(statistics, recipe, progress, calibration), calibration, to, progress)


def open_calibration(statistics: Statistics, data: DataRequest, progress: Progress) -> Calibration:
    # Most runs have no data, and start sooner.
    from quantscope.quant.calibrate.calibration import Calibration
    from quantscope.quant.samples.loader import open_samples

    return Calibration(statistics, open_samples(statistics.model, data, progress), progress)


def deliver(
    preview: Preview, calibration: Calibration | None, to: Destination, progress: Progress
) -> Outcome:
    """Writes the model, and whatever else is asked for."""
    path = to.output(preview.plan.model, preview.recipe.mode)
    outcome = export_preview(
        preview, calibration, path, force=to.force, verified=to.verify, progress=progress
    )
    if path and to.c_array:
        write_c_array(preview.result.model, preview.pieces, to.c_array, replace=to.force, progress=progress)
    if to.save_recipe:
        write_recipe(preview.recipe, to.save_recipe, replace=to.force)
    return outcome


def export_preview(
    preview: Preview,
    calibration: Calibration | None,
    path: Path | None,
    *,
    evaluation: Samples | None = None,
    force: bool = False,
    verified: bool = True,
    progress: Progress = SILENT,
) -> Outcome:
    """Without `path` it is a dry run."""
    recipe, samples = preview.recipe, calibration.for_checking if calibration else evaluation
    done = None
    if path:
        done = export(preview, path, force=force, verified=verified, samples=samples, progress=progress)
    notes, warnings = (calibration.notes, calibration.warnings) if calibration else ((), ())
    warnings = (*preview.plan.model.warnings, *warnings, *(done or preview).warnings)
    if not mode_of(recipe).is_integer and (recipe.integer_only or recipe.io_type != "float32"):
        warnings += (f'"integer_only" and "io_type" have no effect in {recipe.mode} mode.',)
    return Outcome(preview, done, notes + preview.notes, warnings)


def decided_tensors(plan: Plan) -> list[Tensor]:
    """The constants, and the activations that the plan has something to say about."""
    return [tensor for tensor in plan.model.tensors() if tensor.data or tensor in plan.tensors]


def _tensor(plan: Plan, tensor: Tensor) -> dict[str, Any]:
    decision = plan.of_tensor(tensor)
    return {
        "subgraph": tensor.subgraph.index,
        "index": tensor.index,
        "name": tensor.name,
        "shape": list(tensor.shape),
        "original_type": tensor.dtype.label,
        "type": plan.dtype_of(tensor).label,
        "reason": decision.reason,
        "annotation": decision.annotation,
    }
