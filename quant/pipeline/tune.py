"""Tuning from start to finish."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base.progress import SILENT, Progress
from quantscope.quant.calibrate.calibration import Calibration
from quantscope.quant.metrics.scoring import Score
from quantscope.quant.numerics.error import json_decibels
from quantscope.quant.pipeline.destinations import Destination
from quantscope.quant.pipeline.preview import make_preview
from quantscope.quant.pipeline.quantize import Outcome, deliver, open_calibration
from quantscope.quant.recipe.file import recipe_to_json
from quantscope.quant.recipe.modes import MODES
from quantscope.quant.recipe.recipe import Recipe
from quantscope.quant.samples.request import DataRequest
from quantscope.quant.samples.sample import Samples
from quantscope.quant.tuning.goal import Goal
from quantscope.quant.tuning.result import Point, Tuning
from quantscope.quant.tuning.search import tune
from quantscope.schema.model import Model


@dataclass(frozen=True)
class Tuned:
    tuning: Tuning
    outcome: Outcome | None  # of exporting the best point; None if the goal was not met

    @property
    def warnings(self) -> list[str]:
        unmet = f"Nothing was written, since no file has {self.tuning.goal.text}."
        return list(
            dict.fromkeys([*self.tuning.warnings, *(self.outcome.warnings if self.outcome else [unmet])])
        )

    def to_json(self) -> dict[str, Any]:
        tuning, outcome = self.tuning, self.outcome
        best = tuning.best.trial if tuning.best else None
        return {
            "met": tuning.is_met,
            "output": str(outcome.export.path) if outcome and outcome.export else None,
            "mode": best.recipe.mode if best else None,
            "size": best.size if best else None,
            "final": _score_json(tuning.final) if tuning.final else None,
            "verification": outcome.export.verification.to_json() if outcome and outcome.export else None,
            "recipe": recipe_to_json(best.recipe) if best else None,
            "points": [
                {"mode": p.trial.recipe.mode, "reference": p.is_reference, "size": p.trial.size}
                | _score_json(p.trial.score)
                for p in tuning.points
            ],
            "notes": [*tuning.notes, *(outcome.notes if outcome else ())],
            "warnings": self.warnings,
        }


def _score_json(score: Score) -> dict[str, Any]:
    original, quantized = score.accuracy or (None, None)
    return {
        "samples": score.samples,
        "sqnr_db": json_decibels(score.sqnr_db),
        "agreement": score.agreement,
        "accuracy": {"original": original, "quantized": quantized},
    }


def tune_file(
    model: Model,
    base: Recipe,
    data: DataRequest,
    goal: Goal,
    to: Destination,
    picks_mode: bool,
    progress: Progress = SILENT,
) -> Tuned:
    for mode in MODES if picks_mode else [base.mode]:  # before the search, whichever it picks
        to.check(model, mode, data.files())
    statistics = Statistics(model)
    calibration = open_calibration(statistics, data, progress)
    tuning = tune_model(statistics, calibration, goal, base, picks_mode=picks_mode, progress=progress)
    if not (tuning.is_met and tuning.best):
        return Tuned(tuning, None)
    preview = make_preview(statistics, tuning.best.trial.recipe, progress, calibration)
    return Tuned(tuning, deliver(preview, calibration, to, progress))


def tune_model(
    statistics: Statistics,
    calibration: Calibration,
    goal: Goal,
    base: Recipe,
    *,
    picks_mode: bool = True,
    evaluation: Samples | None = None,
    progress: Progress = SILENT,
    on_point: Callable[[Point], None] = lambda _point: None,
) -> Tuning:
    unseen, overlap = calibration.unseen(evaluation, progress) if evaluation else (None, ())
    tuning = tune(statistics, calibration, goal, base, picks_mode, unseen, progress, on_point)
    tuning.warnings[:0] = (*calibration.warnings, *overlap)
    return tuning
