"""A candidate's figures, from the same judge as an export's."""

from pathlib import Path

from quantscope.quant.analysis.size import model_size
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base.progress import Progress
from quantscope.quant.comparison.comparison import Comparison
from quantscope.quant.comparison.verification import Verification, not_verified
from quantscope.quant.metrics.verdict import Grounds
from quantscope.quant.pipeline.compare import compare_models
from quantscope.quant.pipeline.evidence import Evidence
from quantscope.quant.pipeline.judging import judge_preview
from quantscope.quant.pipeline.preview import Preview, make_preview
from quantscope.quant.project import digests
from quantscope.quant.project.project import Figures
from quantscope.quant.recipe.recipe import Recipe
from quantscope.quant.runtime.latency import Latency
from quantscope.quant.runtime.worker import Worker
from quantscope.quant.targets.arena import estimate_arena
from quantscope.quant.targets.oldest import oldest_runtime
from quantscope.schema.files import read_counterpart
from quantscope.schema.model import Model

Source = Recipe | Preview | Path  # A preview saves making the recipe's again.
_SAMPLES_TO_TIME = 2


def realize(
    statistics: Statistics, source: Source, evidence: Evidence, progress: Progress
) -> Preview | Model:
    if isinstance(source, Path):
        return read_counterpart(source, statistics.model)
    if isinstance(source, Recipe):
        return make_preview(statistics, source, progress, evidence.calibration, evidence.task)
    return source


def measure(statistics: Statistics, source: Source, evidence: Evidence, progress: Progress) -> Figures:
    calibration = evidence.calibration.source if evidence.calibration else None
    basis = digests.basis_of(statistics.model, calibration, evidence.evaluation, evidence.task, progress)
    digest = digests.source_digest(source.recipe if isinstance(source, Preview) else source, progress)
    made = realize(statistics, source, evidence, progress)
    model = made.result.model if isinstance(made, Preview) else made
    found, timed = _run(statistics, made, model, evidence, progress)
    figure, is_tflite = found.verdict.figure, model.format == "tflite"
    return Figures(
        size=made.size if isinstance(made, Preview) else model_size(model),
        grade=found.verdict.grade,
        verdict=found.verdict.summary,
        metric=figure.metric.label if figure else None,
        value=figure.value if figure else None,
        interval=figure.interval if figure and figure.value is not None else None,
        sqnr_db=found.sqnr_db,
        samples=found.samples,
        synthetic=found.synthetic,
        latency_ms=_milliseconds(timed.quantized.latency) if timed else None,
        original_latency_ms=_milliseconds(timed.original.latency) if timed else None,
        arena=estimate_arena(model).total if is_tflite else None,
        runtime=oldest_runtime(model),
        source=digest or "",
        basis=basis,
    )


def _run(
    statistics: Statistics, made: Preview | Model, model: Model, evidence: Evidence, progress: Progress
) -> tuple[Verification | Comparison, Comparison | None]:
    """What judges it, and what times it."""
    if {statistics.model.format, model.format} != {"tflite"}:
        return not_verified("LiteRT does not run frozen graphs", Grounds(is_synthetic=True)), None
    with Worker(progress) as worker:
        if isinstance(made, Model):
            # The calibration did not make this file, but keeps it to the samples that judge the recipes.
            compared = compare_models(statistics, model, worker, evidence, layers=False)
            return compared, compared
        verification = judge_preview(made, None, evidence, worker)
        if not verification.verified:
            return verification, None
        return verification, compare_models(
            statistics, model, worker, evidence, layers=False, most=_SAMPLES_TO_TIME
        )


def _milliseconds(latency: Latency) -> tuple[float, float]:
    return round(1000 * latency.median, 5), round(1000 * latency.spread, 5)
