"""A runtime that a file can be meant for, and how its own facts judge an operator."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from quantscope.quant.operators import runtimes
from quantscope.quant.operators.runtimes import Release, first_runtime
from quantscope.quant.operators.use import Use
from quantscope.quant.operators.versions import operator_version
from quantscope.quant.targets.constraints import ANY, Constraint, Violation, doubts, refuses
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Model, Operator


@dataclass(frozen=True, kw_only=True, eq=False)
class Target:
    """No fact has a default, so a new runtime inherits nothing that it does not name."""

    name: str
    label: str
    kernels: Mapping[str, frozenset[DType]] | None  # with their input types; None goes by operator versions
    release: Release | None  # the TFLite release whose versions it knows; None knows all
    custom_kernels: Collection[str]
    constraints: tuple[Constraint, ...]  # the first that applies speaks
    malformed: tuple[Constraint, ...]  # what our planners never make, but other tools do
    layout: tuple[Constraint, ...]  # about the file as a whole
    keeps_scale: tuple[str, ...]  # kernels that do not rescale here, although they do elsewhere
    tuned_modes: tuple[str, ...]  # those worth searching
    has_arena: bool  # the application sets aside its memory, and registers its kernels
    _by_kind: dict[tuple[str, bool], list[Constraint]] = field(default_factory=dict, init=False, repr=False)

    @property
    def wants_integers(self) -> bool:
        """A layer in float costs so much there that no search should choose one."""
        return False

    def judge(self, use: Use) -> Violation | None:
        """What it would do wrong with an operator in a file."""
        operator = use.operator
        if operator.kind == "CUSTOM" and operator.custom_code not in self.custom_kernels:
            what = "a custom operator unless the application registers its kernel"
            return refuses(ANY, what).violation(self.label)
        if operator.kind.startswith("BUILTIN_"):
            return refuses(ANY, "an operator that no known release has").violation(self.label)
        found = self.violation(use, operator.version)
        return (
            found if found and found.effect != "caveat" else self.first_broken(use, malformed=True) or found
        )

    def with_neighbours(self, model: Model, judged: dict[Operator, Violation]) -> dict[Operator, Violation]:
        """Corrects what was judged of each operator alone."""
        return judged

    def violation(self, use: Use, version: int | None = None) -> Violation | None:
        """Why it cannot be trusted with `use`. `version` is a file's; by default, what is due."""
        if self.kernels is not None:
            if use.kind != "CUSTOM" and use.kind not in self.kernels:
                return Violation("refused", f"{self.label} has no {use.kind}")
            found, types = self.first_broken(use), self.kernels.get(use.kind)
            if not found and types and use.activation is not None and use.activation not in types:
                return Violation("refused", f"{self.label} has no {use.activation.label} {use.kind}")
            return found
        due = operator_version(use) if self.release else version or use.operator.version
        if found := self.version_violation(use.kind, version or due) or self.first_broken(use):
            return found
        if self.release and (first := first_runtime(use.kind, due)) and first > self.release:
            what = f"a form that needs version {due}, although the file declares {version}"
            return doubts(use.kind, what).violation(self.label)
        return None

    def version_violation(self, kind: str, version: int) -> Violation | None:
        if self.kernels is not None:
            return None
        if runtimes.has_no_kernel(kind):
            return Violation("refused", f"{self.label} has no {kind}")
        if runtimes.is_unknown_version(kind, version):
            why = "no known release has"
        elif self.release and (first := first_runtime(kind, version)) and first > self.release:
            why = f"needs TFLite {runtimes.release_text(first[:2])}"
        else:
            return None
        return refuses(kind, f"{kind} version {version}, which {why}").violation(self.label)

    def first_broken(self, use: Use, *, malformed: bool = False) -> Violation | None:
        if (key := (use.kind, malformed)) not in self._by_kind:
            rows = self.malformed if malformed else self.constraints
            self._by_kind[key] = [row for row in rows if row.kinds == ANY or use.kind in row.kinds.split()]
        for row in self._by_kind[key]:
            if row.applies(use):
                return row.violation(self.label)
        return None
