"""Whether our findings about a file are what its target's real runtime does with it."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from peers.runtimes import CMSIS_NN, RUNTIMES, run_on
from quantscope.quant.base.scratch import scratch_folder
from quantscope.quant.targets import cmsis_nn
from quantscope.quant.targets.check import check_fully
from quantscope.quant.targets.registry import parse_target
from quantscope.schema.dtypes import DType
from quantscope.schema.errors import ModelError
from quantscope.schema.files import read_model
from support.operator_results import is_close

# What a runtime may do with a file, given a finding of each nature.
_ALLOWED = {"refused": {"refused"}, "wrong": {"wrong"}, "doubted": {"wrong", "refused"}}
_LEAST_IN_FLOAT16 = 1e-6
# The program that is built from Micro's source stops on these. The wheel runs some of them.
_ONLY_FROM_SOURCE = ("more than six axes", "a cast to this type", "with CMSIS-NN")


class _AnyHost:
    def judge(self, _use):
        return None


@cache
def _alone(name):
    """Without the rules that its runtimes here say nothing of, such as how the CPU fares beside the NPU."""
    target = parse_target(name)
    if name == "micro" and not CMSIS_NN:
        return replace(
            target, constraints=tuple(row for row in target.constraints if row not in cmsis_nn.CONSTRAINTS)
        )
    return replace(target, host=_AnyHost()) if name == "ethos-u" else target


def disagreements(trials, target, folder):
    """By trial. Files run many to a process, and those in doubt again in one of their own."""
    found = {}
    for jobs_a_process in (50, 1):
        files = {trial.path: trial.samples for trial in trials}
        runs = [run_on(name, files, folder, 60, jobs_a_process=jobs_a_process) for name in RUNTIMES[target]]
        found = {trial: disagreement(trial, target, [run[trial.path] for run in runs]) for trial in trials}
        trials = [trial for trial in trials if found[trial]]
    return {trial.name: found[trial] for trial in trials}


def effect(trial, model, outcome):
    """It is "unknown" if the runtime ran a file of which nothing says what is right."""
    if outcome.outputs is None:
        return "refused"
    if trial.expected is None or not outcome.outputs:
        return "unknown"
    fits = [found.size for found in outcome.outputs] == [wanted.size for wanted in trial.expected]
    is_stuck = (
        np.ptp(outcome.outputs[0]) == 0 < np.ptp(trial.expected[0])
    )  # It saturated, near the right value.
    least_decibels = 20 if trial.needs_samples else 27  # Several layers each add their noise.
    return (
        "right"
        if fits and not is_stuck and is_close(model, trial.expected, outcome.outputs, least_decibels)
        else "wrong"
    )


def disagreement(trial, target, outcomes):
    """Words it, or returns None. `outcomes` are those of the target's runtimes, in their order."""
    model = read_model(trial.path)
    findings, caveats = check_fully(model, _alone(target))
    said = "; ".join(dict.fromkeys(finding.text for finding in findings or caveats)) or "nothing"
    if target == "ethos-u":
        seen = _left_by_vela(outcomes[0])
        is_fatal = any(finding.nature != "cpu" for finding in findings)
        agrees = seen == (None if is_fatal else Counter(finding.operator.label for finding in findings))
    else:
        if target == "gpu" and trial.expected and np.abs(trial.expected[0]).max() < _LEAST_IN_FLOAT16:
            trial = replace(trial, expected=None)  # A float file does not tell how small its values are.
        seen = [effect(trial, model, outcome) for outcome in outcomes]
        faults = set(seen) - {"right", "unknown"}
        natures = Counter(finding.nature for finding in findings)
        del natures["cpu"]
        if target == "micro" and not CMSIS_NN and not faults and said.endswith(_ONLY_FROM_SOURCE):
            return None
        if (
            target == "gpu"
            and seen != ["refused"]
            and not _is_left(model, outcomes[0], sum(finding.is_left for finding in findings))
        ):
            return f"its share of the CPU was another ({seen}), and we said {said}"
        if natures:
            possible = faults | ({"wrong"} if "unknown" in seen else set())
            possible |= {"refused"} if outcomes[0].outputs == [] else set()  # It was loaded, but never run.
            agrees = any(possible & _ALLOWED[nature] for nature in natures)
        else:
            agrees = seen[0] == "refused" and seen[1] in ("right", "unknown") if caveats else not faults
    return None if agrees else f"it was {seen}, and we said {said}"


def _is_left(model, outcome, count):
    """Whether the GPU left `count` operators to the CPU."""
    if "Not wholly on the GPU" not in outcome.log:
        return not count
    counted = re.search(r"(\d+) operations will run on the CPU", outcome.log)
    # It counts by subgraph, and includes the widening of float16 weights.
    if counted and len(model.subgraphs) == 1 and all(t.dtype is not DType.FLOAT16 for t in model.tensors()):
        return count == int(counted[1])
    return count > 0


def _left_by_vela(outcome):
    """The operators that stay on the CPU, by kind. None if Vela failed."""
    if outcome.outputs is None:
        return None
    with scratch_folder() as folder:
        path = Path(folder, "compiled.tflite")
        path.write_bytes(outcome.outputs[0].astype("u1").tobytes())
        with suppress(ModelError):
            return Counter(op.label for op in read_model(path).operators() if op.label != "ethos-u")
    return None
