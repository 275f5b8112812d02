"""What a runtime would refuse, silently get wrong or leave to the CPU, in any file."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from quantscope.quant.base import text
from quantscope.quant.base.progress import SILENT, Progress
from quantscope.quant.operators.use import Use
from quantscope.quant.targets.constraints import Effect, Violation
from quantscope.quant.targets.layout import unused_operators
from quantscope.quant.targets.target import Target
from quantscope.schema.model import Model, Operator


class Finding(NamedTuple):
    operator: Operator | None  # None for the file as a whole
    nature: Effect
    text: str  # a clause: "TFLite Micro refuses hybrid kernels"
    is_left: bool = False  # by an accelerator to the CPU

    @property
    def effect(self) -> str:
        """As users are told it. The text says where wrong numbers are only possible."""
        return "wrong" if self.nature == "doubted" else self.nature

    @property
    def place(self) -> str:
        return text.operator(self.operator) if self.operator else "the file"


class Check(NamedTuple):
    """Those about the whole file come first, then at most one for each operator, in execution order."""

    findings: list[Finding]
    caveats: list[Finding]  # no problem with the runtime's default settings


def check_fully(model: Model, target: Target, uses: Iterable[Use] = ()) -> Check:
    """`uses` are those of its operators, for a caller that checks several targets."""
    if model.format != "tflite":
        why = f"{target.label} does not run frozen graphs; convert it to .tflite"
        return Check([Finding(None, "refused", why)], [])
    found: list[tuple[Operator | None, Violation]] = [
        (None, row.violation(target.label)) for row in target.layout if row.applies(model)
    ]
    for kind, version in unused_operators(model):
        if unknown := target.version_violation(kind, version):
            found.append((None, unknown._replace(text=f"{unknown.text}, although the file only lists it")))
    judged = {
        use.operator: said for use in uses or map(Use.of, model.operators()) if (said := target.judge(use))
    }
    judged = target.with_neighbours(model, judged)
    found += [(operator, judged[operator]) for operator in model.operators() if operator in judged]
    every = [
        Finding(operator, violation.effect, violation.text, violation.is_left)
        for operator, violation in found
    ]
    return Check([f for f in every if f.nature != "caveat"], [f for f in every if f.nature == "caveat"])


def check_target(model: Model, target: Target, progress: Progress = SILENT) -> list[Finding]:
    def uses() -> Iterator[Use]:
        for operator in model.operators():
            progress.check()
            yield Use.of(operator)

    return check_fully(model, target, uses()).findings


def summarized(findings: Sequence[Finding]) -> list[str]:
    """One clause for each cause, naming the operators that it concerns."""
    places: dict[str, list[str]] = {}
    for finding in findings:
        places.setdefault(finding.text, []).extend([finding.place] if finding.operator else [])
    return [f"{cause} ({text.listed(names)})" if names else cause for cause, names in places.items()]
