"""Finds the images or clips in a folder."""

import os
import re
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

from quantscope.quant.base import text
from quantscope.quant.samples.request import DataError, Remarks

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".ppm", ".pgm")
CLIP_SUFFIXES = (".wav",)
_SPLITS = ("train", "training", "test", "testing", "val", "valid", "validation", "dev", "eval")


def media_files(folder: Path, remarks: Remarks) -> list[str]:
    """Relative names of the images and clips, in natural order. Hidden files do not count."""
    names: list[str] = []
    visited = set()
    for place, subfolders, files in os.walk(folder, onerror=_refuse, followlinks=True):
        if (real := Path(place).resolve()) in visited:  # a link back up
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = [name for name in subfolders if not name.startswith((".", "__MACOSX"))]
        within = Path(place).relative_to(folder)
        names += [(within / file).as_posix() for file in files if not file.startswith(".")]
    media = [name for name in names if name.lower().endswith(IMAGE_SUFFIXES + CLIP_SUFFIXES)]
    others = set(names) - set(media)
    if not media:
        found = f"only {text.listed(sorted(others))}" if others else "nothing"
        raise DataError(
            f"{folder} has no images or WAV clips; it holds {found}. Name an array or CSV file itself."
        )
    if others:
        remarks.notes.append(f"Left out, as neither image nor WAV: {text.listed(sorted(others))}.")
    return sorted(media, key=natural_order)


def _refuse(error: OSError) -> None:
    raise error


def natural_order(name: str) -> list[str]:
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def _subfolder(name: str) -> str:
    return name.partition("/")[0] if "/" in name else ""


def subfolder_labels(folder: Path, names: Sequence[str], remarks: Remarks) -> list[str] | None:
    """Each file's subfolder, if there are several and they may be classes."""
    labels = list(map(_subfolder, names))
    distinct = sorted(set(labels) - {""})
    if len(distinct) > 1 and all(name.casefold() in _SPLITS for name in distinct):
        remarks.notes.append(
            f"The subfolders of {folder.name} are not taken as classes: {text.listed(distinct)}."
        )
        return None
    return labels if len(distinct) > 1 else None


def interleaved(names: list[str]) -> list[str]:
    """One from each subfolder in turn, so that the first few samples cover every class."""
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(_subfolder(name), []).append(name)
    return [name for turn in zip_longest(*groups.values()) for name in turn if name is not None]
