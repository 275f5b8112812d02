"""Proves, by running both, that an exported file computes what its original does."""

import math

from quantscope.quant.analysis.entries import shape_text
from quantscope.quant.base import text
from quantscope.quant.comparison.verification import Verification
from quantscope.quant.metrics.difference import Difference
from quantscope.quant.runtime.fitting import fit_samples
from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.runtime.runner import Runner
from quantscope.quant.runtime.worker import RuntimeFailure, RuntimeTimeout, Worker, tick
from quantscope.quant.samples.sample import Samples
from quantscope.schema.dtypes import Array
from quantscope.schema.errors import QuantscopeError

WARNING_DB = 15.0
KERNELS = {False: "without XNNPACK", True: "with XNNPACK"}
_MOST_SAMPLES = 32  # for each entry
_MOST_BYTES = 2**26  # of outputs held


def verify(original: Runnable, result: Runnable, samples: Samples, worker: Worker) -> Verification:
    """Raises QuantscopeError if the result will not run, changes a shape, or stops being finite."""
    if _interface(original) != _interface(result):
        raise QuantscopeError("The result does not have the inputs and outputs of the original.")
    figures: list[tuple[float, str, int]] = []
    kernels: list[str] = []
    reason, count = "", 0
    try:
        samples = fit_samples(samples, original, worker)
    except QuantscopeError as error:
        return Verification(False, str(error).rstrip("."), synthetic=samples.is_synthetic)
    for xnnpack, how in KERNELS.items():
        try:
            expected = {
                carries: worker.call(
                    _outputs, original, samples, xnnpack, carries, seconds=original.step_seconds
                )
                for carries in original.ways_to_run
            }
        except QuantscopeError as error:
            if not isinstance(error, RuntimeFailure) and not samples.is_synthetic:
                raise
            cause = str(error).rstrip(".")
            ran_or_may = kernels or not (xnnpack or isinstance(error, RuntimeTimeout))
            reason = f"the original does not run {how if ran_or_may else 'here'}: {cause}"
            if ran_or_may:
                continue
            break
        try:
            # Float kernels are at times much the faster, so the result gets more time than the original.
            seconds = result.step_seconds and 4 * result.step_seconds
            for carries, outputs in expected.items():
                figures += worker.call(_check, result, samples, xnnpack, carries, outputs, seconds=seconds)
        except RuntimeFailure as error:
            raise QuantscopeError(
                f"The result does not run {how}, although the original does: {error}. "
                "Try another mode, or leave the operator at fault in float."
            ) from error
        kernels.append(how)
        count = len(expected[False])
    if not figures:
        reason = "the original gives no finite output on these inputs" if kernels else reason
        return Verification(False, reason, synthetic=samples.is_synthetic)
    worst, name, _ = min(figures)
    warnings = [] if worst >= WARNING_DB else [_warning(worst, name, samples.is_synthetic)]
    reached = {entry for _, _, entry in figures}
    if missed := [entry.key or "" for number, entry in enumerate(original.entries) if number not in reached]:
        warnings.append(
            f"Not verified, for lack of samples that give a finite output: {text.listed(missed)}."
        )
    return Verification(True, reason, worst, tuple(warnings), tuple(kernels), count, samples.is_synthetic)


def _interface(runnable: Runnable) -> list[tuple[int, int]]:
    return [(len(entry.inputs), len(entry.outputs)) for entry in runnable.entries]


def _warning(worst: float, name: str, synthetic: bool) -> str:
    level = f"a signal-to-noise ratio of only {text.decibels(worst)}" if worst > -math.inf else "only noise"
    advice = (
        "Synthetic inputs can mislead: compare the two files on real data before you use it."
        if synthetic
        else "Compare the two files to find the layer at fault."
    )
    return f'The result may compute the wrong thing: output "{text.elided(name)}" has {level}. {advice}'


def _outputs(
    runnable: Runnable, samples: Samples, xnnpack: bool, carries_state: bool
) -> dict[int, list[Array]]:
    """The outputs for the first samples of each entry, by the samples' positions."""
    runner = Runner(runnable, xnnpack=xnnpack, carries_state=carries_state)
    outputs, held = {}, 0
    taken = [0] * len(runnable.entries)
    for position, sample in enumerate(samples):
        most = _MOST_SAMPLES if held < _MOST_BYTES else 1
        if min(taken) >= most:
            break
        if taken[sample.entry] < most:
            outputs[position] = runner.run(sample.entry, sample.inputs)
            held += sum(values.nbytes for values in outputs[position])
            taken[sample.entry] += 1
        tick("Verifying", xnnpack / 2 + position / len(samples) / 4)
    return outputs


def _check(
    runnable: Runnable, samples: Samples, xnnpack: bool, carries_state: bool, expected: dict[int, list[Array]]
) -> list[tuple[float, str, int]]:
    runner = Runner(runnable, xnnpack=xnnpack, carries_state=carries_state)
    differences = [[Difference() for _ in entry.outputs] for entry in runnable.entries]
    for position, sample in zip(range(max(expected, default=-1) + 1), samples, strict=False):
        if position not in expected:
            continue
        found = runner.run(sample.entry, sample.inputs)
        ports = runnable.entries[sample.entry].outputs
        for port, total, before, after in zip(
            ports, differences[sample.entry], expected[position], found, strict=True
        ):
            where = f'Output "{text.elided(port.name)}" of the result, run {KERNELS[xnnpack]},'
            if before.shape != after.shape:
                raise QuantscopeError(
                    f"{where} has shape {shape_text(after.shape)}, not {shape_text(before.shape)}."
                )
            total.add(before[None], after[None])
            if total.broken:
                raise QuantscopeError(
                    f"{where} holds NaN or infinity where the original is finite. "
                    "Try another mode, or compare the layers and leave the one at fault in float."
                )
        tick("Verifying", xnnpack / 2 + 0.25 + position / len(samples) / 4)
    return [
        (total.sqnr_db, port.name, number)
        for number, entry in enumerate(runnable.entries)
        for port, total in zip(entry.outputs, differences[number], strict=True)
        if total.sqnr_db is not None
    ]
