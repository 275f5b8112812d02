"""The runtime that a file is meant for."""

import re
from dataclasses import dataclass

from quantscope.quant.base import text
from quantscope.quant.operators.runtimes import Release
from quantscope.schema.errors import QuantscopeError


@dataclass(frozen=True)
class Target:
    name: str
    label: str
    release: Release | None = None  # of TFLite

    @property
    def is_micro(self) -> bool:
        return self.name == "micro"


LAST_TFLITE_MINOR = 20  # of the releases that the window offers
LITERT = Target("litert", "LiteRT")
MICRO = Target("micro", "TFLite Micro")


def parse_target(name: str) -> Target:
    if match := re.fullmatch(r"tflite-2\.([0-9]{1,2})", name):
        return Target(name, f"TFLite 2.{match[1]}", (2, int(match[1]), 99))
    for target in (LITERT, MICRO):
        if name == target.name:
            return target
    hint = text.suggestion(name.lower(), ("litert", "micro", "tflite-2.14"))
    raise QuantscopeError(f"The target cannot be {name!r}; it is litert, micro or tflite-2.N.{hint}")
