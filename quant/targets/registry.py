"""Every target, by name. A new runtime is a new file, and a place here."""

import re
from collections.abc import Callable
from functools import partial

from quantscope.quant.base import text
from quantscope.quant.targets.litert import LITERT
from quantscope.quant.targets.micro import MICRO
from quantscope.quant.targets.target import Target
from quantscope.quant.targets.tflite import LAST_MINOR, tflite
from quantscope.schema.errors import QuantscopeError


def _gpu() -> Target:
    from quantscope.quant.targets.gpu import GPU

    return GPU


def _ethos_u() -> Target:
    from quantscope.quant.targets.ethos_u import ETHOS_U

    return ETHOS_U


# With their labels. Most runs want one target, so the others are made only on demand.
TARGETS: dict[str, tuple[str, Callable[[], Target]]] = {
    "litert": (LITERT.label, lambda: LITERT),
    "gpu": ("LiteRT GPU", _gpu),
    "micro": (MICRO.label, lambda: MICRO),
    "ethos-u": ("Ethos-U", _ethos_u),
    **{f"tflite-2.{n}": (f"TFLite 2.{n}", partial(tflite, 2, n)) for n in range(LAST_MINOR, -1, -1)},
}
NAMES = "litert, gpu, micro, ethos-u or tflite-2.N"


def parse_target(name: str) -> Target:
    if match := re.fullmatch(r"tflite-2\.([0-9]{1,2})", name):
        return tflite(2, int(match[1]))
    if name in TARGETS:
        return TARGETS[name][1]()
    hint = text.suggestion(name.lower(), ("litert", "gpu", "micro", "ethos-u", "tflite-2.14"))
    raise QuantscopeError(f"The target cannot be {name!r}; it is {NAMES}.{hint}")
