"""Writes an output as a file that other programs open."""

from pathlib import Path

from quantscope.quant.views.parts import Saveable
from quantscope.schema.output import staged


def suffix_of(saveable: Saveable) -> str:
    return ".wav" if saveable.rate else ".png"


def save(saveable: Saveable, path: Path) -> None:
    import soundfile
    from PIL import Image

    with staged(path) as draft, draft.open("wb") as stream:
        if saveable.rate:
            soundfile.write(stream, saveable.values, saveable.rate, "FLOAT", format="WAV")
        else:
            Image.fromarray(saveable.values).save(stream, "PNG")
