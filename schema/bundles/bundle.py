"""Opens one model of a bundle, and lays the bundle out again around a changed one."""

import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from quantscope.schema.bundles import litertlm, task
from quantscope.schema.bundles.parts import check_intact
from quantscope.schema.errors import ModelError, damaged
from quantscope.schema.identify import describe_zip
from quantscope.schema.model import MODEL_PART, Bundle, Model, Part
from quantscope.schema.sources import FileSpan, OpenFile, Source, read_all
from quantscope.schema.tflite.reader import read_tflite
from quantscope.schema.tflite.tables import IDENTIFIER

_MAIN_MODEL = "tf_lite_prefill_decode"
_CHECKED_AT_ONCE = 2**25  # bytes. A larger model's checksum waits for the export.


def read_bundle(file: OpenFile, wanted: str | None) -> Model | None:
    """None if the file is no bundle."""
    whole = FileSpan(file, 0, file.size)
    head = read_all(whole.within(0, task.HEAD_BYTES))
    if is_litertlm := head.startswith(litertlm.MAGIC):
        parts = litertlm.read_parts(whole)
    elif task.first_entry(head) is not None:
        parts = task.read_parts(whole)
    else:
        return None
    parts = _named_apart(parts, set())
    every = [each for part in parts for each in part.walk()]
    if not (models := [part for part in every if part.kind == MODEL_PART]):
        names = [part.name for part in every]
        raise ModelError(
            "it is a LiteRT-LM bundle with no model in it" if is_litertlm else describe_zip(names)
        )
    opened = _main(models) if wanted is None else _named(models, wanted)
    model = _read_part(opened)
    model.bundle = Bundle("litertlm" if is_litertlm else "task", whole, parts, opened)
    if sum(part.data.nbytes for part in parts) <= _CHECKED_AT_ONCE:
        for part in reversed(every):  # The innermost part names the damage best.
            check_intact(part)
    return model


def around(bundle: Bundle, pieces: list[Source]) -> list[Source]:
    """The whole file, with `pieces` in place of the model that was opened."""
    if bundle.format == "litertlm":
        return litertlm.replaced(bundle.whole, bundle.opened, pieces)
    way = [part for part in bundle.walk() if bundle.opened in part.walk()]
    holders = [bundle.whole, *(part.data for part in way[:-1])]
    for holder, part in zip(reversed(holders), reversed(way), strict=True):
        pieces = task.replaced(holder, part, pieces)
    return pieces


def _named_apart(parts: Sequence[Part], taken: set[str]) -> tuple[Part, ...]:
    named = []
    for part in parts:
        name, number = part.name, 1
        while name in taken:
            number += 1
            name = f"{part.name}#{number}"
        taken.add(name)
        named.append(replace(part, name=name, parts=_named_apart(part.parts, taken)))
    return tuple(named)


def _main(models: list[Part]) -> Part:
    """The language model itself, whose embedder may be larger; otherwise the largest."""
    return max(models, key=lambda part: (part.name.lower() == _MAIN_MODEL, part.data.nbytes))


def _named(models: list[Part], wanted: str) -> Part:
    """By its name, by as much of that as tells it apart, or by its position from 0."""

    def short_names(part: Part) -> set[str]:
        path = PurePosixPath(part.name.lower())
        return {str(path), path.name, path.stem, path.name.removeprefix("tf_lite_")}

    found = (
        [part for part in models if part.name == wanted]
        or [part for part in models if wanted.lower() in short_names(part)]
        or [part for position, part in enumerate(models) if wanted == str(position)]
    )
    if len(found) == 1:
        return found[0]
    listed = ", ".join(part.name for part in found or models)
    raise ModelError(
        f'it has {"several models" if found else "no model"} called "{wanted}". Choose from: {listed}'
    )


def _read_part(part: Part) -> Model:
    if part.compression != zipfile.ZIP_STORED:
        raise ModelError(
            f"it is a zip archive in which {part.name} is compressed or encrypted, so it is no MediaPipe "
            "bundle. Unzip it and open the model"
        )
    if read_all(part.data.within(4, 8)) != IDENTIFIER:
        raise damaged(f"its part {part.name} is not a TFLite model")
    try:
        return read_tflite(part.data)
    except ModelError as error:
        raise ModelError(f"in its part {part.name}, {error}") from error
