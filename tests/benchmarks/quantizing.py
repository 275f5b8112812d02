"""What the sections on quantizing share: the command, its modes, and where results go."""

import os
from pathlib import Path

from benchmarks.models import CACHE, samples_for
from benchmarks.timing import QUANTSCOPE, turn_about

RESULT = CACHE / "result.tflite"
MOST_MEBIBYTES = 200
STACKS = {
    "24 of 1024 x 1024 (100 MB)": (24, 1024),
    "64 of 2048 x 2048 (1 GiB)": (64, 2048),
    "5,000 of 40 x 40": (5000, 40),
}
_FLAGS = {
    "dynamic": (),
    "weight-only": ("--mode", "weight-only"),
    "float16": ("--mode", "float16"),
    "int4": ("--weight-type", "int4"),
    "int4 in blocks": ("--recipe", Path(__file__).with_name("blocks_of_32.json")),
    "int8": ("--mode", "int8"),
    "int16x8": ("--mode", "int16x8"),
}
# With samples, `auto` would run whole trial models to choose among these.
_PLAIN = ("--weight-range", "minmax", "--activation-range", "minmax", "--rounding", "nearest")


def quantize(model, mode="dynamic", verified=False):
    data = ("--data", samples_for(model), *_PLAIN) if mode in ("int8", "int16x8") else ()
    flags = (*_FLAGS[mode], *data, *(() if verified else ("--no-verify",)))
    return [QUANTSCOPE, "quantize", model, "-o", RESULT, *flags]


def clear_result():
    """So that no run pays for freeing or flushing the file of the one before."""
    RESULT.unlink(missing_ok=True)
    os.sync()


def costs(commands, rounds):
    try:
        return turn_about(commands, rounds, clear_result)
    finally:
        clear_result()


def warmed(model):
    """Puts the file in the page cache, so that the first to run does not pay for the others."""
    with model.open("rb", buffering=0) as stream:
        while stream.read(2**22):
            pass
    return model
