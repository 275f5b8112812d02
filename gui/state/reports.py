"""The report on what the window compares, from whatever has been measured already."""

from pathlib import Path
from typing import NamedTuple

from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base.progress import Progress
from quantscope.quant.comparison.comparison import Comparison
from quantscope.quant.pipeline.compare import compare_models
from quantscope.quant.pipeline.destinations import check_output
from quantscope.quant.pipeline.evidence import Evidence
from quantscope.quant.pipeline.preview import Preview
from quantscope.quant.pipeline.reports import comparison_dossier, preview_dossier, write_report
from quantscope.quant.runtime.worker import Worker
from quantscope.quant.targets.registry import parse_target
from quantscope.schema.model import Model


class ReportRequest(NamedTuple):
    statistics: Statistics
    against: Preview | Model
    evidence: Evidence
    comparison: Comparison | None  # if there is a fresh one
    target: str
    protected: tuple[Path, ...]


def save_report(request: ReportRequest, path: Path, progress: Progress) -> None:
    statistics, against, evidence, comparison, target, protected = request
    others = [against.file.path] if isinstance(against, Model) and against.file else []
    # The dialog has asked about replacing the file.
    check_output(statistics.model, path, force=True, other_inputs=[*others, *protected])
    with Worker(progress) as worker:
        if isinstance(against, Preview):
            dossier = preview_dossier(against, evidence, worker, comparison)
        else:
            comparison = comparison or compare_models(statistics, against, worker, evidence)
            dossier = comparison_dossier(
                statistics, against, comparison, evidence, worker, (), parse_target(target)
            )
    write_report(dossier, path, replace=True)
