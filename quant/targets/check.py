"""What a runtime would refuse, or silently get wrong, in any file."""

from collections.abc import Sequence
from typing import NamedTuple

from quantscope.quant.base import text
from quantscope.quant.operators.use import Use
from quantscope.quant.targets.constraints import ANY, Violation, refuses
from quantscope.quant.targets.layout import unused_operators
from quantscope.quant.targets.target import Target
from quantscope.schema.model import Model, Operator


class Finding(NamedTuple):
    operator: Operator | None  # None for the file as a whole
    is_silent: bool  # wrong numbers rather than an error
    text: str  # a clause: "TFLite Micro refuses hybrid kernels"

    @property
    def effect(self) -> str:
        return "wrong" if self.is_silent else "refused"

    @property
    def place(self) -> str:
        return text.operator(self.operator) if self.operator else "the file"


def check_target(model: Model, target: Target) -> list[Finding]:
    """Those about the whole file, then at most one for each operator, in execution order."""
    if model.format != "tflite":
        return [Finding(None, False, f"{target.label} does not run frozen graphs; convert it to .tflite")]
    findings = [Finding(None, *row.violation(target.label)) for row in target.layout if row.applies(model)]
    for kind, version in unused_operators(model):
        if found := target.version_violation(kind, version):
            findings.append(Finding(None, False, f"{found.text}, although the file only lists it"))
    return findings + [Finding(op, *found) for op in model.operators() if (found := _violation(op, target))]


def summarized(findings: Sequence[Finding]) -> list[str]:
    """One clause for each cause, naming the operators that it concerns."""
    places: dict[str, list[str]] = {}
    for finding in findings:
        places.setdefault(finding.text, []).extend([finding.place] if finding.operator else [])
    return [f"{cause} ({text.listed(names)})" if names else cause for cause, names in places.items()]


def _violation(operator: Operator, target: Target) -> Violation | None:
    if operator.kind == "CUSTOM" and operator.custom_code not in target.custom_kernels:
        return refuses(ANY, "a custom operator unless the application registers its kernel").violation(
            target.label
        )
    if operator.kind.startswith("BUILTIN_"):
        return refuses(ANY, "an operator that no known release has").violation(target.label)
    use = Use.of(operator)
    return target.violation(use, operator.version) or target.first_broken(use, malformed=True)
