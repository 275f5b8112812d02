"""Files against every target at once."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from quantscope.quant.base.progress import SILENT, Progress
from quantscope.quant.operators.use import Use
from quantscope.quant.targets.accelerator import Accelerator
from quantscope.quant.targets.check import Finding, check_fully
from quantscope.quant.targets.mediapipe import MEDIAPIPE, is_for_mediapipe
from quantscope.quant.targets.placement import Placement
from quantscope.quant.targets.registry import TARGETS, parse_target
from quantscope.quant.targets.target import Target
from quantscope.schema.model import Model


class Fitness(NamedTuple):
    effect: str  # the worst: "wrong", "refused", "cpu", or "" if there is no finding
    text: str  # a word or two
    findings: list[Finding]


class Standing(NamedTuple):
    """How each file fares on one target, or on a run of TFLite releases on which they fare alike."""

    targets: list[Target]  # the newest first
    files: list[Fitness]  # on the first

    @property
    def label(self) -> str:
        newest, oldest = self.targets[0], self.targets[-1]
        return newest.label if newest is oldest else f"{oldest.label}–{newest.label.split()[-1]}"


def fitness_everywhere(model: Model, progress: Progress = SILENT) -> dict[Target, Fitness]:
    targets = [*map(parse_target, TARGETS)]
    targets[1:1] = [MEDIAPIPE] * is_for_mediapipe(model)
    uses = [Use.of(operator) for operator in model.operators()]
    found = {}
    for target in targets:
        progress.check()
        found[target] = _fitness(model, target, check_fully(model, target, uses).findings)
    return found


def standings(files: Sequence[dict[Target, Fitness]]) -> list[Standing]:
    def likeness(target: Target) -> object:
        return [file[target].effect for file in files] if target.release else target

    runs = ([*run] for _, run in groupby((t for t in files[0] if all(t in file for file in files)), likeness))
    return [Standing(run, [file[run[0]] for file in files]) for run in runs]


def _fitness(model: Model, target: Target, findings: list[Finding]) -> Fitness:
    counts = Counter(finding.effect for finding in findings)
    if worst := next((effect for effect in ("refused", "wrong") if counts[effect]), None):
        return Fitness(worst, worst.capitalize(), findings)
    if not isinstance(target, Accelerator):
        return Fitness("", "Runs", findings)
    if not findings:
        return Fitness("", f"On {target.processor}", findings)
    is_idle = not Placement(model, target, findings).parts
    return Fitness("cpu", "On CPU" if is_idle else f"{counts['cpu']:,} on CPU", findings)
