"""Gathers the evidence for a report, and writes it. Imported on use."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base import text
from quantscope.quant.base.progress import Progress
from quantscope.quant.comparison.comparison import Comparison
from quantscope.quant.metrics.verdict import Verdict, unjudged
from quantscope.quant.pipeline.compare import ComparisonFiles, compare_models
from quantscope.quant.pipeline.destinations import check_output
from quantscope.quant.pipeline.evidence import Evidence
from quantscope.quant.pipeline.preview import Preview, as_in_the_original
from quantscope.quant.pipeline.quantize import Outcome
from quantscope.quant.pipeline.viewing import open_viewing
from quantscope.quant.recipe.file import recipe_to_json, without_defaults
from quantscope.quant.recipe.provenance import Provenance, ProvenanceError, read_provenance
from quantscope.quant.recipe.recipe import Recipe
from quantscope.quant.report.dossier import DataFacts, Dossier, FileFacts, Gallery, data_facts
from quantscope.quant.report.health import default_health
from quantscope.quant.report.html import html_report
from quantscope.quant.report.node_data import write_node_data
from quantscope.quant.report.provenance import recipe_text
from quantscope.quant.runtime.worker import Worker
from quantscope.quant.targets.check import check_target
from quantscope.quant.targets.registry import parse_target
from quantscope.quant.targets.target import Target
from quantscope.quant.tuning.result import Tuning
from quantscope.quant.views.stored_samples import StoredSamples
from quantscope.quant.views.viewer import Scene, Survey
from quantscope.schema.digests import file_sha256, pieces_sha256, sha256
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.files import as_file, lay_out
from quantscope.schema.model import Model
from quantscope.schema.output import write_text
from quantscope.schema.sources import OpenFile, total_size

_MOST_OUTPUTS, _MOST_SAMPLES, _LEAST_SAMPLES = 4, 8, 3


def write_report(dossier: Dossier, path: Path, *, replace: bool) -> None:
    write_text(path, html_report(dossier), replace=replace)


def write_comparison(
    files: ComparisonFiles,
    statistics: Statistics,
    other: Model,
    comparison: Comparison,
    evidence: Evidence,
    worker: Worker,
    unmet_limits: Sequence[str],
) -> None:
    if files.node_data:
        write_node_data(comparison, files.node_data, replace=files.force)
    if files.html:
        dossier = comparison_dossier(statistics, other, comparison, evidence, worker, unmet_limits)
        write_report(dossier, files.html, replace=files.force)


def write_model_report(
    model: Model, target: Target | None, path: Path, force: bool, progress: Progress
) -> None:
    check_output(model, path, force)
    write_report(model_dossier(model, target, progress), path, replace=force)


def model_dossier(model: Model, target: Target | None, progress: Progress) -> Dossier:
    """One file, which is not run."""
    dossier = _of_a_file(model, "Model", target, progress)
    return replace(dossier, health=default_health(model, progress), warnings=model.warnings)


def comparison_dossier(
    statistics: Statistics,
    other: Model,
    comparison: Comparison,
    evidence: Evidence,
    worker: Worker,
    unmet_limits: Sequence[str] = (),
    target: Target | None = None,
) -> Dossier:
    """Two files. The recipe is the one that the second records, if it does."""
    original, progress = statistics.model, worker.progress
    dossier = _of_a_file(other, "Quantized", target, progress)
    warnings = list(unmet_limits)
    if (recorded := _provenance(other)) and original.stored:
        digests = [step.original_sha256 for step in recorded.steps()]
        if sha256(original.stored, progress.check) not in digests:
            warnings.append(f"{dossier.files[0].name} was made from another original than this one.")
    files = (_file_facts("Original", original, progress), *dossier.files)
    dossier = replace(dossier, files=files, warnings=warnings, data=_data(evidence, progress))
    return _with_comparison(dossier, statistics, comparison, evidence, worker)


def preview_dossier(
    preview: Preview,
    evidence: Evidence,
    worker: Worker,
    comparison: Comparison | None = None,
    written: Path | None = None,
) -> Dossier:
    """A recipe's result. Without `comparison` it makes one, or else says why it cannot."""
    statistics, result, progress = preview.statistics, preview.result, worker.progress
    if written:
        name, digest = written.name, file_sha256(OpenFile(written), progress.check)
    else:
        name = f"its {preview.plan.recipe.mode} result"
        digest = pieces_sha256(as_file(result.model, preview.pieces), progress.check)
    dossier = Dossier(
        files=(
            _file_facts("Original", statistics.model, progress),
            FileFacts("Quantized", name, preview.size, digest),
        ),
        model=result.model,
        target=parse_target(preview.plan.recipe.target),
        findings=as_in_the_original(preview.findings, result),
        recipe=recipe_to_json(preview.plan.recipe),
        recipe_summary=recipe_text(without_defaults(preview.plan.recipe)),
        recipe_source="With the original and the same calibration samples, it gives the same bytes.",
        data=_data(evidence, progress),
        notes=preview.notes,
        warnings=preview.warnings,
    )
    if result.model.format != "tflite":
        return replace(dossier, verdict=unjudged("not-run", "LiteRT does not run frozen graphs."))
    try:
        comparison = comparison or compare_models(
            statistics, result.model, worker, evidence, tensor_map=result.tensors
        )
    except QuantscopeError as error:
        said = f"The two could not be compared. {error}"
        return replace(dossier, verdict=unjudged("not-run", said), warnings=(*dossier.warnings, said))
    return _with_comparison(dossier, statistics, comparison, evidence, worker)


def export_dossier(
    outcome: Outcome, evidence: Evidence, progress: Progress, tuning: Tuning | None = None
) -> Dossier:
    """The verdict is the export's own, so that the report and the command agree."""
    with Worker(progress) as worker:
        dossier = preview_dossier(outcome.preview, evidence, worker, written=outcome.path)
    is_judged = outcome.verification.verified or not dossier.comparison
    verdict = outcome.verdict if is_judged else dossier.verdict
    unmet = [tuning.summary] if tuning and not tuning.is_met else []
    warnings = [*unmet, *(tuning.warnings if tuning else ()), *dossier.warnings]
    warnings += outcome.warnings if is_judged else _beside(outcome.verdict, outcome.warnings)
    unwritten = (
        () if outcome.path else ("The result was not written. Its hash is the one that it would have.",)
    )
    return replace(
        dossier,
        verdict=verdict,
        verification=outcome.verification.summary if outcome.verification.verified else "",
        tuning=tuning,
        notes=list(
            dict.fromkeys([*unwritten, *outcome.notes, *dossier.notes, *(tuning.notes if tuning else ())])
        ),
        warnings=_beside(verdict, warnings),
    )


def _beside(verdict: Verdict | None, warnings: Iterable[str]) -> list[str]:
    """Without those that the verdict gives itself."""
    said = {*verdict.warnings, *(reason.text for reason in verdict.reasons)} if verdict else set()
    return [warning for warning in dict.fromkeys(warnings) if warning not in said]


def _file_facts(role: str, model: Model, progress: Progress) -> FileFacts:
    if not model.file:
        pieces = as_file(model, lay_out(model))
        return FileFacts(role, "a result", total_size(pieces), pieces_sha256(pieces, progress.check))
    return FileFacts(role, model.file.path.name, model.file.size, file_sha256(model.file, progress.check))


def _provenance(model: Model) -> Provenance | None:
    try:
        return read_provenance(model)
    except ProvenanceError:
        return None  # The report says why, where it lists what the file records.


def _of_a_file(model: Model, role: str, target: Target | None, progress: Progress) -> Dossier:
    """Without `target`, the file is checked against the one that it was made for."""
    recorded = _provenance(model)
    try:
        recipe = recorded.recipe if recorded else None
    except QuantscopeError:
        recipe = None  # It is a later release's, and is shown as it stands.
    target = target or parse_target((recipe or Recipe()).target)
    return Dossier(
        files=(_file_facts(role, model, progress),),
        model=model,
        target=target,
        findings=check_target(model, target),
        recipe=recipe_to_json(recipe) if recipe else recorded.recipe_json if recorded else None,
        recipe_summary=recipe_text(recorded.recipe_json) if recorded else "",
        recipe_source="As the file records it." if recorded else "The file does not record how it was made.",
    )


def _data(evidence: Evidence, progress: Progress) -> list[DataFacts]:
    calibration = evidence.calibration.source if evidence.calibration else None
    use = "Calibration" if evidence.evaluation else "Calibration, with some samples held out to judge"
    sets = ((use, calibration), ("Evaluation", evidence.evaluation))
    return [data_facts(use, samples, progress) for use, samples in sets if samples]


def _with_comparison(
    dossier: Dossier, statistics: Statistics, comparison: Comparison, evidence: Evidence, worker: Worker
) -> Dossier:
    notes, galleries = [*dossier.notes, *comparison.notes], []
    try:
        galleries = _galleries(statistics, dossier.model, evidence, worker) if evidence.samples else []
    except QuantscopeError as error:
        notes.append(f"The samples cannot be shown. {error}")
    has_seen = evidence.calibration and evidence.samples is evidence.calibration.source
    return replace(
        dossier,
        verdict=comparison.verdict,
        comparison=comparison,
        galleries=galleries,
        gallery_remark="These include the samples that calibrated the file." * bool(has_seen),
        notes=list(dict.fromkeys(notes)),
        warnings=_beside(comparison.verdict, [*dossier.warnings, *comparison.warnings]),
    )


def _galleries(statistics: Statistics, quantized: Model, evidence: Evidence, worker: Worker) -> list[Gallery]:
    """For the outputs that suffer most."""
    viewing = open_viewing(statistics, evidence, worker, None)
    stored, surveys = viewing.stored, zip(viewing.viewers, viewing.survey(quantized, worker), strict=True)
    found = [(viewer, survey) for viewer, survey in surveys if survey]
    found.sort(key=lambda pair: -sum(note.is_changed for note in pair[1].notes))
    galleries = []
    for viewer, survey in found[:_MOST_OUTPUTS]:
        positions = islice(_worst(survey, stored), max(_LEAST_SAMPLES, _MOST_SAMPLES // len(found)))
        scenes = [
            Scene(viewing.show(quantized, viewer, stored, n, worker), stored, survey) for n in positions
        ]
        worst = [(text.elided(scene.shown.sample.name), viewer.view(scene, False)) for scene in scenes]
        galleries.append(Gallery(viewer.metric.output, viewer.view(scenes[0], True), worst))
    return galleries


def _worst(survey: Survey, stored: StoredSamples) -> Iterator[int]:
    """A frame is drawn with its stream, so only the worst of each stream is taken."""
    streams = set()
    for row in survey.select("worst", None):
        position = int(survey.positions[row])
        if (start := stored.all.records[position].start) not in streams:
            streams.add(start)
            yield position
