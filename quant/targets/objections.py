"""The form of a rule about an operator, and of the verdict that it gives."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from quantscope.quant.operators.use import Use
from quantscope.quant.targets.target import Target

Where = Callable[[Target], bool]


class Objection(NamedTuple):
    is_silent: bool  # wrong numbers rather than an error
    text: str  # a clause: "TFLite Micro refuses hybrid kernels"


def everywhere(_target: Target) -> bool:
    return True


def nowhere(_target: Target) -> bool:
    return False


def micro(target: Target) -> bool:
    return target.is_micro


def tflite(target: Target) -> bool:
    return target.release is not None


def litert(target: Target) -> bool:
    return not micro(target) and not tflite(target)


def but(where: Where) -> Where:
    return lambda target: not where(target)


def before(*release: int) -> Where:
    return lambda target: target.release is not None and target.release < release


def refusal(target: Target, what: str) -> Objection:
    return Objection(False, f"{target.label} refuses {what}")


def miscalculation(target: Target, what: str) -> Objection:
    return Objection(True, f"{target.label} computes wrong numbers for {what}")


def doubt(target: Target, what: str) -> Objection:
    return Objection(True, f"{target.label} may compute wrong numbers for {what}")


@dataclass(frozen=True)
class Hazard:
    kinds: str
    what: str
    applies: Callable[[Use], object]
    refused: Where = nowhere  # an error or a crash
    wrong: Where = nowhere
    doubted: Where = nowhere  # it was not seen to work there, or it depends on the kernel


class Hazards:
    """The first row that applies speaks."""

    def __init__(self, *rows: Hazard) -> None:
        self._rows = rows
        self._relevant: dict[tuple[str, str], list[tuple[Callable[[Use], object], Objection]]] = {}

    def objection(self, target: Target, use: Use) -> Objection | None:
        key = (target.name, use.kind)
        if key not in self._relevant:
            self._relevant[key] = [
                (row.applies, verdict(target, row.what))
                for row in self._rows
                if use.kind in row.kinds.split()
                for where, verdict in (
                    (row.refused, refusal),
                    (row.wrong, miscalculation),
                    (row.doubted, doubt),
                )
                if where(target)
            ]
        for applies, found in self._relevant[key]:
            if applies(use):
                return found
        return None
