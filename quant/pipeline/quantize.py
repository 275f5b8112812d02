"""Quantizing from start to finish, and its outcome."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base.progress import SILENT, Progress
from quantscope.quant.comparison.verification import Verification
from quantscope.quant.metrics.verdict import Verdict
from quantscope.quant.operators.runtimes import needed_runtime
from quantscope.quant.pipeline.destinations import Destination, check_output
from quantscope.quant.pipeline.evidence import Evidence, EvidenceRequest
from quantscope.quant.pipeline.export import export
from quantscope.quant.pipeline.preview import Preview, make_preview
from quantscope.quant.plan.plan import Plan
from quantscope.quant.recipe.file import recipe_to_json, write_recipe
from quantscope.quant.recipe.provenance import is_recorded
from quantscope.quant.recipe.recipe import Recipe, mode_of
from quantscope.quant.report.bundle import choice_note
from quantscope.quant.report.ports import describe_ports
from quantscope.quant.targets.c_array import write_c_array
from quantscope.quant.targets.registry import parse_target
from quantscope.schema.digests import hashing_meanwhile
from quantscope.schema.model import Model, Tensor

# How reading, planning, and writing with verification usually share the time: without samples, and with.
_STAGES = {False: ((0, 0.05), (0.05, 0.5), (0.5, 1)), True: ((0, 0.08), (0.08, 0.85), (0.85, 1))}


@dataclass(frozen=True, eq=False)
class Outcome:
    preview: Preview
    path: Path | None  # None if nothing was written
    verification: Verification
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    is_dry_run: bool = False
    is_withheld: bool = False  # for lack of the grade that was required

    @property
    def verdict(self) -> Verdict:
        return self.verification.verdict

    def to_json(self) -> dict[str, Any]:
        from quantscope.quant.report.model import describe_target  # Other runs start sooner.

        preview, plan = self.preview, self.preview.plan
        quantized, weights = plan.weight_counts
        return {
            **self.verdict.to_json(),
            "output": str(self.path) if self.path else None,
            "part": plan.model.bundle and plan.model.bundle.opened.name,
            "mode": plan.recipe.mode,
            "original_size": preview.original_size,
            "size": preview.size,
            "weights": weights,
            "quantized_weights": quantized,
            "min_runtime_version": needed_runtime(preview.result.model),
            "target": describe_target(
                preview.result.model, parse_target(plan.recipe.target), preview.findings
            ),
            "ports": describe_ports(preview.result.model),
            "verification": None if self.is_dry_run else self.verification.to_json(),
            "notes": list(self.notes),
            "warnings": list(self.warnings),
            "recipe": recipe_to_json(plan.recipe),
            "tensors": [_tensor(plan, tensor) for tensor in decided_tensors(plan)],
            "operators": [
                {
                    "subgraph": operator.subgraph.index,
                    "index": operator.index,
                    "kind": operator.code,
                    "kernel": decision.kernel,
                    "reason": decision.reason,
                }
                for operator in plan.model.operators()
                if (decision := plan.operators.get(operator))
            ],
        }


def quantize_file(
    model: Model, recipe: Recipe, request: EvidenceRequest, to: Destination, progress: Progress = SILENT
) -> Outcome:
    to.check(model, recipe.mode, request.files())
    statistics = Statistics(model)
    is_hashed = is_recorded(model, recipe) and not to.dry_run
    reading, planning, writing = (progress.part(*span) for span in _STAGES[bool(request.data)])
    with ExitStack() as stack:
        stack.enter_context(hashing_meanwhile(model.stored if is_hashed else None))
        if request.data or (to.verify and not to.dry_run and model.format == "tflite"):
            from quantscope.quant.runtime.worker import sharing_children  # Other runs start sooner.

            stack.enter_context(sharing_children(ready=1))
        evidence = request.open(statistics, reading.steady(0.7))
        preview = make_preview(statistics, recipe, planning, evidence.calibration, evidence.task)
        outcome = deliver(preview, evidence, to, writing.steady(0.4))
        if to.html:
            from quantscope.quant.pipeline.reports import export_dossier, write_report  # slow to import

            write_report(export_dossier(outcome, evidence, progress), to.html, replace=to.force)
    return outcome


def deliver(preview: Preview, evidence: Evidence, to: Destination, progress: Progress = SILENT) -> Outcome:
    """Writes the model, and whatever else is asked for."""
    recipe, model = preview.recipe, preview.plan.model
    if (path := to.output(model, recipe.mode)) and to.protected:
        check_output(model, path, to.force, to.protected)
    done = export(
        preview, path, evidence, force=to.force, verified=to.verify, require=to.require, progress=progress
    )
    warnings = [*model.warnings, *evidence.warnings, *done.warnings]
    if not mode_of(recipe).is_integer and (recipe.integer_only or recipe.io_type != "float32"):
        warnings.append(f'"integer_only" and "io_type" have no effect in {recipe.mode} mode.')
    verdict = done.verification.verdict
    if is_withheld := not verdict.meets(to.require):
        warnings.append(
            f"Nothing was written, since the verdict is {verdict.grade} and {to.require} is required."
        )
    if done.path and to.c_array:
        write_c_array(preview.result.model, preview.pieces, to.c_array, replace=to.force, progress=progress)
    if to.save_recipe and not is_withheld:
        write_recipe(preview.repaired_recipe, to.save_recipe, replace=to.force)
    if to.litert_recipe and not is_withheld:
        from quantscope.quant.report.litert_recipe import write_litert_recipe  # Other runs start sooner.

        warnings += write_litert_recipe(preview.plan, to.litert_recipe, replace=to.force)
    notes, said = choice_note(model.bundle) + evidence.notes + preview.notes, tuple(dict.fromkeys(warnings))
    return Outcome(preview, done.path, done.verification, notes, said, to.dry_run, is_withheld)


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
