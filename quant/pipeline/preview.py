"""What a recipe would give, worked out without writing anything. Exporting writes exactly this."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING

from quantscope.quant.analysis.size import model_size
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base import text
from quantscope.quant.base.progress import SILENT, Progress
from quantscope.quant.base.reasons import Reason
from quantscope.quant.metrics.request import INFERRED, TaskRequest
from quantscope.quant.plan.plan import Plan
from quantscope.quant.plan.pruning import pruning_note
from quantscope.quant.planners.planner import make_plan, refitted_plan
from quantscope.quant.planners.risks import find_risks
from quantscope.quant.recipe.recipe import Recipe
from quantscope.quant.rewrite.rewrite import Rewritten, rewrite
from quantscope.quant.targets.check import Finding, check_target, summarized
from quantscope.quant.targets.oldest import oldest_runtime
from quantscope.quant.targets.registry import parse_target
from quantscope.schema.dtypes import DType
from quantscope.schema.files import as_file, lay_out
from quantscope.schema.model import MODEL_METADATA
from quantscope.schema.sources import Source, total_size

if TYPE_CHECKING:
    from quantscope.quant.calibrate.calibration import Calibration

_NOTICEABLY_SMALLER = 0.99
_MOST_CAUSES = 3


@dataclass(frozen=True, eq=False)
class Preview:
    statistics: Statistics
    recipe: Recipe  # as it was given; the plan's has what `auto` chose
    plan: Plan
    result: Rewritten
    pieces: list[Source]  # the model, lazily; a bundle's other parts are not among them
    original_size: int
    size: int  # exact, of the whole file
    runtime: str | None  # the oldest that computes it correctly; None for Micro, which has no releases
    warnings: tuple[str, ...]
    findings: tuple[Finding, ...] = ()  # what the target would still refuse or get wrong in the result
    notes: tuple[str, ...] = ()
    risks: tuple[Reason, ...] = ()  # seen in the weights and the graph, while there is no data

    @property
    def repaired_recipe(self) -> Recipe:
        """As it was given, unless `auto` added rules: those need the choices that they were made for."""
        given, settled = self.recipe, self.plan.recipe
        return given if (given.tensors, given.operators) == (settled.tensors, settled.operators) else settled

    @property
    def size_text(self) -> str:
        ratio = self.original_size / self.size
        return f"{text.size(self.original_size)} → {text.size(self.size)} ({text.number(ratio)}×)"

    @property
    def kept_text(self) -> str:
        """A sentence on what apps read besides the graph; empty if there is no such thing."""
        model = self.result.model
        kept = ["the model metadata"] if model.metadata_named(MODEL_METADATA) else []
        kept += [text.counted(len(model.packed_files), "packed file")] if model.packed_files else []
        kept += ["the rest of the bundle"] if model.bundle else []
        return f"Kept {' and '.join(kept)}." if kept else ""


def make_preview(
    statistics: Statistics,
    recipe: Recipe,
    progress: Progress = SILENT,
    calibration: Calibration | None = None,
    task: TaskRequest = INFERRED,
    *,
    is_quick: bool = False,
    on_better: Callable[[Preview], object] | None = None,
) -> Preview:
    """Raises QuantscopeError if the recipe does not fit the model, or the model cannot be written.

    `is_quick` allows a provisional plan, which is for showing and not for export. While `auto` searches,
    `on_better` gets such a preview of its best so far.
    """
    if calibration is None:
        plan = make_plan(statistics, recipe, progress.part(0, 0.9).steady(0.5), is_quick=is_quick)
        return _preview(statistics, recipe, plan, progress.part(0.9, 1), find_risks(statistics, plan))
    # Runs without data start sooner for not importing this.
    from quantscope.quant.tuning.automatic import needs_trials, plain_recipe, settle

    def provisional(so_far: Recipe, progress: Progress) -> Preview:
        plan = make_plan(statistics, so_far, progress, calibration)
        return _preview(statistics, recipe, replace(plan, is_provisional=True), progress)

    @cache  # A step that found nothing better tells of the same recipe again.
    def show(so_far: Recipe) -> None:
        if on_better:
            on_better(provisional(so_far, progress.quiet()))

    if (is_open := needs_trials(recipe, calibration, task)) and is_quick:
        return provisional(plain_recipe(recipe), progress.quiet())
    settled, notes, warnings = settle(statistics, recipe, calibration, progress.part(0, 0.95), task, show)
    progress = progress.part(0.95 * is_open, 1).steady(0.4)
    plan = refitted_plan(statistics, settled, progress, calibration)
    return _preview(statistics, recipe, plan, progress, notes=notes, warnings=warnings)


def _preview(
    statistics: Statistics,
    recipe: Recipe,
    plan: Plan,
    progress: Progress,
    risks: tuple[Reason, ...] = (),
    notes: tuple[str, ...] = (),
    warnings: tuple[str, ...] = (),
) -> Preview:
    notes += (pruning_note(plan.pruning),) if recipe.prune and plan.model.format == "tflite" else ()
    result = rewrite(plan, statistics, progress)
    pieces = lay_out(result.model, progress.check)
    before, after = model_size(plan.model), total_size(as_file(result.model, pieces))
    warnings += plan.warnings + result.warnings
    if after > before:
        warnings += (
            f"The file grows, from {before:,} to {after:,} bytes: too little of it can be quantized to pay "
            "for the scales and operators that are added.",
        )
    elif plan.changes_nothing and after < _NOTICEABLY_SMALLER * before:
        warnings += (
            f"The file still shrinks, from {text.size(before)} to {text.size(after)}: equal constants and "
            "scales are stored once, and what nothing reads is left out.",
        )
    is_tflite = result.model.format == "tflite"
    target = parse_target(recipe.target)
    findings = tuple(check_target(result.model, target, progress)) if is_tflite else ()
    warnings += tuple(_target_warnings(findings, result, recipe))
    if result.model.metadata_named(MODEL_METADATA):
        from quantscope.quant.targets.mediapipe import mediapipe_warnings  # other models start sooner

        warnings += tuple(mediapipe_warnings(result.model))
    progress.check()
    runtime = oldest_runtime(result.model) if target.kernels is None else None
    return Preview(
        statistics, recipe, plan, result, pieces, before, after, runtime, warnings, findings, notes, risks
    )


def _target_warnings(findings: Sequence[Finding], result: Rewritten, recipe: Recipe) -> Iterator[str]:
    faults = [finding for finding in findings if finding.nature != "cpu"]
    for cause in summarized(as_in_the_original(faults, result)):
        yield f"The result is not fit for its target: {cause}."
    if not (left := [finding for finding in findings if finding.nature == "cpu"]):
        return
    advice = ""
    has_float = any(tensor.dtype is DType.FLOAT32 for tensor in result.model.tensors())
    if has_float and recipe.io_type == "float32" and parse_target(recipe.target).wants_integers:
        mode, ports = ("int16x8", "int16") if recipe.mode == "int16x8" else ("int8", "int8")
        advice = f" Use the {mode} mode with {ports} inputs and outputs (--mode {mode} --io-type {ports})."
    causes = list(dict.fromkeys(finding.text for finding in left))
    shown = "; ".join(causes[:_MOST_CAUSES]) + ("; and others" if len(causes) > _MOST_CAUSES else "")
    yield f"{text.counted(len(left), 'operator')} will run on the CPU: {shown}.{advice}"


def as_in_the_original(findings: Sequence[Finding], result: Rewritten) -> list[Finding]:
    """The user knows operators by their numbers in the opened file. One that was added keeps its own."""
    origins = {new: old for old, new in result.operators.items()} if findings else {}
    return [
        found._replace(operator=found.operator and origins.get(found.operator, found.operator))
        for found in findings
    ]
