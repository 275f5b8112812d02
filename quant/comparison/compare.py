"""Compares two models on the real runtime."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from quantscope.quant.analysis.entries import entry_points
from quantscope.quant.analysis.size import bytes_by_kind, model_size
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base import text
from quantscope.quant.calibrate.calibration import Calibration
from quantscope.quant.comparison.basis import find_basis, prefilled, unjudged_signatures
from quantscope.quant.comparison.comparison import ChangedSample, Comparison, FileFigures, OutputFigures
from quantscope.quant.comparison.layers import LayerDetail, compare_layers
from quantscope.quant.comparison.output_pass import (
    Change,
    OutputJob,
    OutputTotals,
    measure_outputs,
    run_alone,
)
from quantscope.quant.comparison.ports import Pair, pair_models
from quantscope.quant.metrics.request import INFERRED, TaskRequest
from quantscope.quant.metrics.verdict import judge
from quantscope.quant.runtime import budget
from quantscope.quant.runtime.latency import Latency
from quantscope.quant.runtime.placing import placing
from quantscope.quant.runtime.worker import RuntimeFailure, RuntimeTimeout, Worker
from quantscope.quant.samples.preview import class_names_for, class_text
from quantscope.quant.samples.sample import Samples
from quantscope.quant.samples.text.finding import all_text_ports
from quantscope.schema.errors import ModelError, QuantscopeError
from quantscope.schema.model import Model, Tensor


def compare(
    statistics: Statistics,
    quantized: Model,
    given: Samples,
    worker: Worker,
    *,
    layers: bool = True,
    tensor_map: Mapping[Tensor, Tensor] | None = None,
    task: TaskRequest = INFERRED,
    calibration: Calibration | None = None,
    most: int | None = None,
) -> Comparison:
    """Either model may be a file or built in memory. Without `layers` it costs little more than running both.

    `tensor_map` leads from the original's tensors to the other model's, where they are known. Samples that
    `calibration` learnt from are left out, and `most` limits the others, for each signature.
    """
    original, warnings = statistics.model, list(given.warnings)
    with placing(worker.progress) as place:
        pair = pair_models(place(original), place(quantized), warnings)
        try:
            basis = find_basis(statistics, pair.original, worker, given, task, calibration)
        except RuntimeFailure as error:
            raise _nothing_to_compare("The original", error) from error
        samples = basis.samples
        notes = list(samples.notes if samples.is_synthetic else given.notes)
        seconds = budget.SECONDS if samples.is_synthetic and not most else None
        indirect = prefilled(samples) & pair.shared
        if prefilled(samples) - indirect:
            raise QuantscopeError("The other file lacks a prefill signature, so text cannot go through both.")
        direct = replace(pair, shared=pair.shared - indirect)
        job = OutputJob(direct, samples, basis.tasks, xnnpack=True, most=most, is_timed=True, seconds=seconds)
        totals, xnnpack = _outputs(job, worker, warnings)
        count = sum(totals.counts)
        if not count:
            raise QuantscopeError("There are no samples for a signature that both files have.")
        if totals.unspent:
            notes.append(
                f"For time, {totals.unspent:,} of the {count + totals.unspent:,} samples were skipped."
            )
        detail = LayerDetail()
        if layers:
            detail = compare_layers(original, quantized, pair, samples, tensor_map or {}, place, worker)
    for file in (original.file, quantized.file):
        if file and not file.is_still_at_path():
            raise ModelError(f"{file.path} changed on disk during the comparison. Open it again.")
    missed = [
        e.key or "" for n, e in enumerate(pair.original.entries) if not (totals.counts[n] or n in indirect)
    ]
    verdict = judge(totals.findings, basis.with_grounds(gaps=unjudged_signatures(missed)).grounds)
    classes = {entry: class_names_for(original, given, entry) for entry in totals.latencies}
    outputs = tuple(_output_figures(original, pair, totals, warnings))
    return Comparison(
        *_file_figures(original, quantized, totals),
        count,
        f"{samples.description} held out from calibration" if basis.rest else samples.description,
        samples.is_synthetic,
        xnnpack,
        verdict,
        outputs,
        totals.agreement,
        totals.findings.accuracy,
        tuple(_changed(change, classes[change.sample.entry]) for change in totals.changes),
        tuple(detail.layers),
        detail.samples,
        (*notes, *detail.notes),
        tuple(dict.fromkeys([*basis.warnings, *warnings, *verdict.warnings, *detail.warnings])),
    )


def _outputs(job: OutputJob, worker: Worker, warnings: list[str]) -> tuple[OutputTotals, bool]:
    """With XNNPACK, as LiteRT runs by default; without it only if that fails."""
    pair = job.pair
    try:
        return worker.call(measure_outputs, job, seconds=pair.step_seconds), True
    except RuntimeFailure as error:
        failure = error
    try:
        worker.call(run_alone, pair.original, job, seconds=pair.original.step_seconds)
        culprit = "The quantized model"
    except RuntimeFailure as error:
        culprit, failure = "The original", error
    if not isinstance(failure, RuntimeTimeout):
        job = replace(job, xnnpack=False, seconds=budget.SECONDS if pair.slow_seconds else job.seconds)
        with suppress(RuntimeFailure):
            totals = worker.call(measure_outputs, job, seconds=pair.step_seconds)
            warnings.append(f"{culprit} does not run with XNNPACK, so both ran without it. {failure}.")
            return totals, False
    raise _nothing_to_compare(culprit, failure)


def _nothing_to_compare(culprit: str, failure: RuntimeFailure) -> RuntimeFailure:
    return type(failure)(f"{culprit} does not run, so there is nothing to compare. {failure}.")


def _file_figures(original: Model, quantized: Model, totals: OutputTotals) -> tuple[FileFigures, FileFigures]:
    sizes = bytes_by_kind(original), bytes_by_kind(quantized)
    kinds = max(sizes, key=len)  # Only one of the two may be a bundle.

    def figures(side: int, model: Model, unnamed: str) -> FileFigures:
        name = model.file.path.name if model.file else unnamed
        if model.file and model.bundle and len(model.bundle.models) > 1:
            name += f" ({model.bundle.opened.name})"
        latency = Latency.total(pair[side] for pair in totals.latencies.values())
        return FileFigures(name, model_size(model), tuple((k, sizes[side].get(k, 0)) for k in kinds), latency)

    return figures(0, original, "original"), figures(1, quantized, "quantized")


def _output_figures(
    original: Model, pair: Pair, totals: OutputTotals, warnings: list[str]
) -> Iterator[OutputFigures]:
    """Text goes through a model's caches, which count only through the logits."""
    entries = entry_points(original)
    caches = {entries[p.entry].outputs[cache.output] for p in all_text_ports(original) for cache in p.caches}
    for entry, differences, count in zip(
        pair.original.entries, totals.differences, totals.counts, strict=True
    ):
        for port, difference in zip(entry.outputs, differences, strict=True) if count else ():
            if port in caches and not difference.compared:
                continue
            name = f'Output "{text.elided(port.name)}"'
            if difference.broken:
                warnings.append(
                    f"{name} of the quantized model holds NaN or infinity where the original is finite."
                )
            elif not difference.compared:
                warnings.append(f"{name} of the original holds no finite value, so it is not compared.")
            yield OutputFigures(port.name, entry.key, difference.sqnr_db, difference.largest)


def _changed(change: Change, names: tuple[str, ...]) -> ChangedSample:
    sample = change.sample
    label, ours, theirs = (
        None if index is None else class_text(index, names)
        for index in (sample.label, *(change.predictions or (None, None)))
    )
    return ChangedSample(sample.name, change.sqnr_db, label, ours, theirs)
