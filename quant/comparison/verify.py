"""Runs a file beside its original with both sets of kernels: proves that it works at all, and grades it."""

from collections.abc import Iterator
from dataclasses import replace

from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base import text
from quantscope.quant.base.reasons import Reason
from quantscope.quant.calibrate.calibration import Calibration
from quantscope.quant.comparison.basis import Basis, find_basis, prefilled, unjudged_signatures
from quantscope.quant.comparison.output_pass import OutputJob, OutputTotals, measure_outputs, run_alone
from quantscope.quant.comparison.ports import Pair
from quantscope.quant.comparison.slow_kernels import check_in_parts
from quantscope.quant.comparison.verification import Verification, not_verified
from quantscope.quant.metrics.request import INFERRED, TaskRequest
from quantscope.quant.metrics.verdict import Grounds, Verdict, judge
from quantscope.quant.runtime import budget
from quantscope.quant.runtime.latency import duration
from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.runtime.worker import RuntimeFailure, RuntimeTimeout, Worker
from quantscope.quant.samples.sample import Samples
from quantscope.schema.errors import QuantscopeError

KERNELS = {True: "with XNNPACK", False: "without XNNPACK"}
_SPOT_CHECK = 32  # samples for each entry, in every way of running but the one that LiteRT takes by default
_SPOT_CHECK_OF_A_STREAM = (
    2048  # Over a few frames a slow signal hardly varies, and any noise looks like ruin.
)


class _TooSlow(Exception):
    """A whole run without XNNPACK does not fit the budget. The message says by how much."""


def verify(
    statistics: Statistics,
    result: Runnable,
    samples: Samples,
    worker: Worker,
    *,
    task: TaskRequest = INFERRED,
    calibration: Calibration | None = None,
    risks: tuple[Reason, ...] = (),
) -> Verification:
    """Raises QuantscopeError if the result will not run, changes a shape, or stops being finite."""
    original = Runnable.of(statistics.model)
    if _interface(original) != _interface(result):
        raise QuantscopeError("The result does not have the inputs and outputs of the original.")
    try:
        basis = find_basis(statistics, original, worker, samples, task, calibration)
    except RuntimeFailure as error:
        grounds = Grounds(is_synthetic=samples.is_synthetic, risks=risks)
        return not_verified(f"the original does not run: {str(error).rstrip('.')}", grounds, warns=True)
    found = _run_both(original, result, basis.with_grounds(risks=risks), worker)
    return replace(found, warnings=(*basis.warnings, *found.warnings), is_held_out=basis.rest is not None)


def _run_both(original: Runnable, result: Runnable, basis: Basis, worker: Worker) -> Verification:
    samples = basis.samples
    pair = Pair(original, result, frozenset(range(len(original.entries))) - prefilled(samples))
    passes: list[tuple[OutputJob, OutputTotals]] = []
    reason, skipped = "", []
    for xnnpack, how in KERNELS.items():
        try:
            if not xnnpack and pair.slow_seconds > budget.SECONDS:
                raise _TooSlow(f"would take about {duration(float(f'{pair.slow_seconds:.1g}'))} a sample")
            for carries in original.ways_to_run(samples.is_stream):
                most = _SPOT_CHECK_OF_A_STREAM if samples.is_stream or carries else _SPOT_CHECK
                limit, shown = (most, basis.rest or samples) if passes else (None, samples)
                job = OutputJob(pair, shown, basis.tasks, xnnpack, limit, carries, activity="Verifying")
                # The user's own samples all count towards the verdict, which must not depend on the machine.
                if passes or samples.is_synthetic or (pair.slow_seconds and not xnnpack):
                    job = replace(job, seconds=budget.SECONDS)
                passes.append((job, totals := _measure(job, worker)))
                if totals.unspent:
                    skipped.append(_cut_short(job, totals))
        except _TooSlow as why:
            skipped.append(_instead(result, str(why), worker))
        except RuntimeFailure as error:
            reason = f"the original does not run {how}: {str(error).rstrip('.')}"
            if isinstance(error, RuntimeTimeout):
                break
    ratios = [
        (found.sqnr_db, number)
        for _, totals in passes
        for number, differences in enumerate(totals.differences)
        for found in differences
        if found.sqnr_db is not None
    ]
    if not ratios:
        reason = "the original gives no finite output on these inputs" if passes else reason
        return replace(not_verified(reason, basis.grounds, warns=True), skipped=tuple(skipped))
    reached, warnings = {number for _, number in ratios}, []
    if missed := [original.entries[number].key or "" for number in sorted(pair.shared - reached)]:
        warnings.append(
            f"Not verified, for lack of samples that give a finite output: {text.listed(missed)}."
        )
        basis = basis.with_grounds(gaps=unjudged_signatures(missed))
    verdict = _verdict(passes, basis)
    kernels = tuple(dict.fromkeys(KERNELS[job.xnnpack] for job, _ in passes))
    count = sum(passes[0][1].counts)
    return Verification(
        True,
        verdict,
        reason,
        min(ratios)[0],
        (*verdict.warnings, *warnings),
        kernels,
        count,
        samples.is_synthetic,
        skipped=tuple(skipped),
    )


def _cut_short(job: OutputJob, totals: OutputTotals) -> str:
    how = KERNELS[job.xnnpack] + " as one stream" * job.carries_state
    wanted = text.counted(sum(totals.counts) + totals.unspent, "sample")
    return f"Skipped for time: {totals.unspent:,} of {wanted} {how}."


def _instead(result: Runnable, why: str, worker: Worker) -> str:
    """Checks what can be checked without XNNPACK, and says so."""
    said = f"Skipped for time: a whole run without XNNPACK, which {why}"
    if not result.slow_seconds:
        return f"{said}."
    try:
        return f"{said}. On those kernels {check_in_parts(result, worker)}."
    except RuntimeFailure as error:
        raise _does_not_run(KERNELS[False], error) from error


def _does_not_run(how: str, error: RuntimeFailure) -> QuantscopeError:
    return QuantscopeError(
        f"The result does not run {how}, although the original does: {error}. "
        "Try another mode, or leave the operator at fault in float."
    )


def _interface(runnable: Runnable) -> list[tuple[int, int]]:
    return [(len(entry.inputs), len(entry.outputs)) for entry in runnable.entries]


def _measure(job: OutputJob, worker: Worker) -> OutputTotals:
    """A RuntimeFailure is the original's. Raises _TooSlow if it is only the kernels that keep it waiting."""
    how, pair, original = KERNELS[job.xnnpack], job.pair, job.pair.original
    may_be_slow = not job.xnnpack and (not pair.step_seconds or pair.slow_seconds > 0)
    # Float kernels are at times much the faster, so the result gets more time than the original.
    limit = 4 * pair.step_seconds if pair.step_seconds else worker.step_seconds if may_be_slow else None
    try:
        totals = worker.call(measure_outputs, job, seconds=limit)
    except RuntimeFailure as error:
        if may_be_slow and limit and isinstance(error, RuntimeTimeout):
            raise _TooSlow(f"takes over {duration(min(limit, worker.step_seconds))} a sample") from error
        worker.call(run_alone, original, job, seconds=original.step_seconds)
        raise _does_not_run(how, error) from error
    if broken := totals.findings.broken:
        raise QuantscopeError(
            f'Output "{text.elided(broken[0])}" of the result, run {how}, holds NaN or infinity where the '
            "original is finite. Try another mode, or compare the layers and leave the one at fault in float."
        )
    return totals


def _verdict(passes: list[tuple[OutputJob, OutputTotals]], basis: Basis) -> Verdict:
    """The first pass has all samples. The others have too few to do more than show a ruin."""
    first = judge(passes[0][1].findings, basis.grounds)
    grounds = basis.grounds._replace(qualifier="") if basis.rest else basis.grounds
    others = [judge(totals.findings, grounds) for _, totals in passes[1:]]
    for (job, _), other in zip(passes[1:], others, strict=True):
        is_alarm = other.grade == "poor" or len(other.warnings) > len(first.warnings)
        if is_alarm and first.grade != "poor":
            return replace(other, reasons=(other.reasons[0], *_conditions(job), *other.reasons[1:]))
    return first


def _conditions(job: OutputJob) -> Iterator[Reason]:
    if job.carries_state:
        yield Reason("stream", "That is with the samples run as one stream. Calibrate on them so (--stream).")
    elif not job.xnnpack:
        yield Reason("kernels", "That is without XNNPACK, on LiteRT's own kernels.")
