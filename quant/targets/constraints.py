"""The one form of a rule about what a runtime refuses or, worse, gets wrong without a word."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple

ANY = "*"
Effect = Literal[
    "refused",  # an error or a crash
    "wrong",  # wrong numbers without an error
    "doubted",  # either of those: it depends on the kernel, or on what lies in memory
    "cpu",  # an accelerator leaves it to the CPU
    "caveat",  # it runs under XNNPACK, which is on by default, and is refused without
]
_CLAUSES: dict[Effect, str] = {
    "refused": "{} refuses {}",
    "wrong": "{} computes wrong numbers for {}",
    "doubted": "{} may compute wrong numbers for {}",
    "cpu": "{} does not take {}",
    "caveat": "{} needs XNNPACK for {}",
}


class Violation(NamedTuple):
    effect: Effect
    text: str  # a clause: "TFLite Micro refuses hybrid kernels"
    is_avoidable: bool = True  # a planner does well to try another encoding
    is_left: bool = False  # to the CPU, which may have its own fault with it


class Constraint(NamedTuple):
    effect: Effect
    kinds: str  # of operators, or ANY
    what: str
    applies: Callable[[Any], object] = bool  # given a Use or, for a rule about the whole file, a Model
    since: tuple[int, ...] = ()  # the first release with it
    mended: tuple[int, ...] = (99,)  # the first release without it
    is_avoidable: bool = True

    def violation(self, runtime: str) -> Violation:
        said = _CLAUSES[self.effect].format(runtime, self.what)
        return Violation(self.effect, said, self.is_avoidable, self.effect == "cpu")


refuses = partial(Constraint, "refused")
miscomputes = partial(Constraint, "wrong")
doubts = partial(Constraint, "doubted")
needs_xnnpack = partial(Constraint, "caveat")
# An accelerator leaves these to the CPU: the first for their encoding, the second whatever we write.
shuns = partial(Constraint, "cpu")
lacks = partial(Constraint, "cpu", is_avoidable=False)
