"""Every target, by name. A new runtime is a new file, and a place here."""

import re

from quantscope.quant.base import text
from quantscope.quant.targets.litert import LITERT
from quantscope.quant.targets.micro import MICRO
from quantscope.quant.targets.target import Target
from quantscope.quant.targets.tflite import LAST_MINOR, tflite
from quantscope.schema.errors import QuantscopeError

TARGETS = {t.name: t for t in (LITERT, MICRO, *(tflite(2, minor) for minor in range(LAST_MINOR, -1, -1)))}


def parse_target(name: str) -> Target:
    if match := re.fullmatch(r"tflite-2\.([0-9]{1,2})", name):
        return tflite(2, int(match[1]))
    if name in TARGETS:
        return TARGETS[name]
    hint = text.suggestion(name.lower(), ("litert", "micro", "tflite-2.14"))
    raise QuantscopeError(f"The target cannot be {name!r}; it is litert, micro or tflite-2.N.{hint}")
