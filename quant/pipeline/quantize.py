"""Quantizing from start to finish, and its outcome: what the command line and the Python API share."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base.progress import Progress
from quantscope.quant.operators.runtimes import needed_runtime
from quantscope.quant.pipeline.export import Export, export
from quantscope.quant.pipeline.preview import Preview, make_preview
from quantscope.quant.plan.plan import Plan
from quantscope.quant.recipe.file import recipe_to_json
from quantscope.quant.recipe.recipe import INTEGER_MODES, Recipe
from quantscope.quant.report.model import describe_target
from quantscope.quant.targets.target import parse_target
from quantscope.schema.model import Tensor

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


def quantize_model(
    statistics: Statistics,
    recipe: Recipe,
    calibration: Calibration | None,
    output: Path | None,
    progress: Progress,
    *,
    force: bool,
    verified: bool,
) -> Outcome:
    """Without `output` it is a dry run."""
    preview = make_preview(statistics, recipe, progress, calibration)
    samples = calibration.for_checking if calibration else None
    done = None
    if output:
        done = export(preview, output, force=force, verified=verified, samples=samples, progress=progress)
    notes, warnings = (calibration.notes, calibration.warnings) if calibration else ((), ())
    warnings = (*statistics.model.warnings, *warnings, *(done or preview).warnings)
    if recipe.mode not in INTEGER_MODES and (recipe.integer_only or recipe.io_type != "float32"):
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
