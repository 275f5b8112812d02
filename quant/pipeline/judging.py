"""Runs a preview's file beside its original, and grades it."""

from dataclasses import replace
from pathlib import Path

from quantscope.quant.base.reasons import Reason
from quantscope.quant.comparison.basis import prefilled
from quantscope.quant.comparison.verification import Verification, not_verified
from quantscope.quant.comparison.verify import verify
from quantscope.quant.metrics.verdict import Grounds
from quantscope.quant.pipeline.evidence import Evidence
from quantscope.quant.pipeline.preview import Preview
from quantscope.quant.planners.planner import refitted_plan
from quantscope.quant.rewrite.rewrite import rewrite
from quantscope.quant.runtime.narrow_range import narrow_operators
from quantscope.quant.runtime.placing import placing
from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.runtime.worker import ChildLost, Worker
from quantscope.quant.samples.synthetic import synthetic_samples
from quantscope.quant.tuning.blind_ranges import with_blind_ranges

_RANGES_FALL_SHORT = Reason(
    "ranges-fall-short",
    "That is with min-max ranges that leave those samples out, as the file's will leave out new ones. "
    "Calibrate on more samples.",
)


def judge_preview(preview: Preview, path: Path | None, evidence: Evidence, worker: Worker) -> Verification:
    """`path` holds the file, if it is written. Raises QuantscopeError if it fails where the original runs."""
    try:
        return _judged(preview, path, evidence, worker)
    except ChildLost as error:
        raise ChildLost(
            f"Nothing was written, since the result could not be checked. {error} "
            "Try again, or write it unchecked (--no-verify)."
        ) from error


def _judged(preview: Preview, path: Path | None, evidence: Evidence, worker: Worker) -> Verification:
    model, built = preview.plan.model, preview.result.model
    if narrow_operators(built):
        why = "LiteRT refuses narrow-range FAKE_QUANT, which an integer mode removes"
        return not_verified(why, Grounds(is_synthetic=not evidence.samples, risks=preview.risks), warns=True)
    with placing(worker.progress) as place:
        result = Runnable.of(built, path) if path else place(built)
        # A signature without samples must still run. Every passage goes through a lone prefill.
        if evidence.samples and len(result.entries) > 1 + (len(prefilled(evidence.samples)) == 1):
            verify(
                preview.statistics, result, replace(synthetic_samples(model, 1), may_be_written=False), worker
            )
        found = _verified(preview, result, evidence, worker)
    if found.is_held_out and found.verdict.grade == "good":
        return _with_blind_ranges(found, preview, evidence, worker)
    return found


def _verified(preview: Preview, result: Runnable, evidence: Evidence, worker: Worker) -> Verification:
    samples = evidence.samples or synthetic_samples(preview.plan.model)
    task, calibration = evidence.task, evidence.calibration
    return verify(
        preview.statistics, result, samples, worker, task=task, calibration=calibration, risks=preview.risks
    )


def _with_blind_ranges(
    found: Verification, preview: Preview, evidence: Evidence, worker: Worker
) -> Verification:
    """Min-max ranges cover the held-out samples too, so a twin whose ranges do not must pass as well."""
    statistics, calibration, quiet = preview.statistics, evidence.calibration, worker.progress.quiet()
    if not (calibration and (recipe := with_blind_ranges(preview.plan, calibration))):
        return found
    plan = refitted_plan(statistics, recipe, quiet, calibration)
    with rewrite(plan, statistics, quiet) as twin, placing(worker.progress) as place:
        verdict = _verified(preview, place(twin.model), evidence, worker).verdict
    if verdict.grade not in ("doubtful", "poor"):
        return found
    # The file itself did well, so its twin can only raise a doubt.
    reasons = (verdict.reasons[0], _RANGES_FALL_SHORT, *verdict.reasons[1:])
    return replace(found, verdict=replace(verdict, grade="doubtful", reasons=reasons, warnings=()))
