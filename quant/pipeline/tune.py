"""Tuning from start to finish."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base.progress import SILENT, Progress
from quantscope.quant.metrics.scoring import Score
from quantscope.quant.metrics.verdict import Verdict, unjudged
from quantscope.quant.numerics.error import json_decibels
from quantscope.quant.pipeline.destinations import Destination
from quantscope.quant.pipeline.evidence import Evidence, EvidenceRequest
from quantscope.quant.pipeline.preview import make_preview
from quantscope.quant.pipeline.quantize import Outcome, deliver
from quantscope.quant.recipe.file import recipe_to_json
from quantscope.quant.recipe.modes import MODES
from quantscope.quant.recipe.recipe import Recipe
from quantscope.quant.report.ports import describe_ports
from quantscope.quant.runtime.worker import sharing_children
from quantscope.quant.tuning.goal import Goal
from quantscope.quant.tuning.result import Point, Tuning
from quantscope.quant.tuning.search import tune
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.model import Model


@dataclass(frozen=True)
class Tuned:
    tuning: Tuning
    outcome: Outcome | None  # of exporting the best point; None if the goal was not met
    verdict: Verdict  # of the best point, written or not

    @property
    def warnings(self) -> list[str]:
        unmet = f"Nothing was written, since no file has {self.tuning.goal.text}."
        return list(
            dict.fromkeys([*self.tuning.warnings, *(self.outcome.warnings if self.outcome else [unmet])])
        )

    @property
    def is_met(self) -> bool:
        return self.outcome is not None and not self.outcome.is_withheld

    def to_json(self) -> dict[str, Any]:
        tuning, outcome = self.tuning, self.outcome
        best = tuning.best.trial if tuning.best else None
        return {
            **self.verdict.to_json(),
            "met": self.is_met,
            "output": str(outcome.path) if outcome and outcome.path else None,
            "mode": best.recipe.mode if best else None,
            "size": best.size if best else None,
            "arena_bytes": (best and best.arena) or None,
            "final": _score_json(tuning.final) if tuning.final else None,
            "verification": outcome.verification.to_json() if outcome and not outcome.is_dry_run else None,
            "ports": describe_ports(outcome.preview.result.model) if outcome else None,
            "recipe": recipe_to_json(best.recipe) if best else None,
            "points": [
                {"mode": p.trial.recipe.mode, "reference": p.is_reference, "size": p.trial.size}
                | {"arena_bytes": p.trial.arena or None}
                | _score_json(p.trial.score)
                for p in tuning.points
            ],
            "notes": [*tuning.notes, *(outcome.notes if outcome else ())],
            "warnings": self.warnings,
        }


def _score_json(score: Score) -> dict[str, Any]:
    accuracy = score.accuracy
    return {
        "samples": score.samples,
        "sqnr_db": json_decibels(score.sqnr_db),
        "agreement": score.agreement,
        "accuracy": {
            "original": accuracy and accuracy.original,
            "quantized": accuracy and accuracy.quantized,
        },
        "fidelity": score.fidelity,
    }


def tune_file(
    model: Model,
    base: Recipe,
    request: EvidenceRequest,
    goal: Goal,
    to: Destination,
    picks_mode: bool,
    progress: Progress = SILENT,
) -> Tuned:
    for mode in MODES if picks_mode else [base.mode]:  # before the search, whichever it picks
        to.check(model, mode, request.files())
    statistics = Statistics(model)
    with sharing_children(ready=1):
        evidence = request.open(statistics, progress)
        tuning = tune_model(statistics, evidence, goal, base, picks_mode=picks_mode, progress=progress)
        if not tuning.best:
            return Tuned(tuning, None, unjudged("not-run", "No file could be built and run."))
        preview = make_preview(
            statistics, tuning.best.trial.recipe, progress, evidence.calibration, evidence.task
        )
        outcome = deliver(preview, evidence, to if tuning.is_met else Destination(dry_run=True), progress)
        if to.html:
            from quantscope.quant.pipeline.reports import export_dossier, write_report  # slow to import

            write_report(export_dossier(outcome, evidence, progress, tuning), to.html, replace=to.force)
    return Tuned(tuning, outcome if tuning.is_met else None, outcome.verdict)


def tune_model(
    statistics: Statistics,
    evidence: Evidence,
    goal: Goal,
    base: Recipe,
    *,
    picks_mode: bool = True,
    progress: Progress = SILENT,
    on_point: Callable[[Point], None] = lambda _point: None,
) -> Tuning:
    calibration, evaluation = evidence.calibration, evidence.evaluation
    if calibration is None:
        raise QuantscopeError("Tune needs samples to search with (--data).")
    unseen, overlap = calibration.unseen(evaluation, progress) if evaluation else (None, ())
    tuning = tune(statistics, calibration, goal, base, picks_mode, unseen, progress, on_point, evidence.task)
    tuning.warnings[:0] = (*evidence.warnings, *overlap)
    return tuning
