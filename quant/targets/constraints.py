"""The one form of a rule about what a runtime refuses or, worse, gets wrong without a word."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

ANY = "*"
_VERBS = {
    "refused": "refuses",  # an error or a crash
    "wrong": "computes wrong numbers for",
    "doubted": "may compute wrong numbers for",  # it was not seen to work, or it depends on the kernel
}


class Violation(NamedTuple):
    is_silent: bool  # wrong numbers rather than an error
    text: str  # a clause: "TFLite Micro refuses hybrid kernels"


class Constraint(NamedTuple):
    effect: str
    kinds: str  # of operators, or ANY
    what: str
    applies: Callable[[Any], object] = bool  # given a Use or, for a rule about the whole file, a Model
    mended: tuple[int, ...] = (99,)  # the first release without it

    def violation(self, runtime: str) -> Violation:
        return Violation(self.effect != "refused", f"{runtime} {_VERBS[self.effect]} {self.what}")


refuses, miscomputes, doubts = (partial(Constraint, effect) for effect in _VERBS)
