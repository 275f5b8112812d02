"""Finds the files in a folder or a .zip, and the classes that their subfolders name."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path

from quantscope.quant.base import text
from quantscope.quant.samples.request import DataError, Remarks
from quantscope.quant.samples.storage import Archive, File, Folder

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".ppm", ".pgm")
CLIP_SUFFIXES = (".wav", ".rf64", ".w64", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".aif", ".aiff")
_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation", "dev", "eval"}
_HIDDEN = (".", "__MACOSX")


def is_folder(path: Path) -> bool:
    """A .zip counts as the folder that it holds."""
    return path.is_dir() or path.suffix.lower() == ".zip"


@contextmanager
def listing(path: Path) -> Iterator[tuple[Folder, list[str]]]:
    """The files that a path stands for, in natural order. Hidden files do not count."""
    if not is_folder(path):
        yield Folder(path.parent), [path.name]
    elif path.is_dir():
        yield Folder(path), sorted(_walk(path), key=natural_order)
    else:
        with Archive(File(path)) as archive:
            archive.check_limits()
            folder = Folder(path, archive)
            names = [
                name
                for name in archive.members
                if not any(part.startswith(_HIDDEN) for part in name.split("/") if part != ".")
            ]
            while len(tops := set(map(_subfolder, names))) == 1 and (top := tops.pop()):
                folder, names = folder.subfolder(top), [name.partition("/")[2] for name in names]
            yield folder, sorted(names, key=natural_order)


def packed_labels(path: Path, names: Sequence[str]) -> str:
    """The label file in a .zip: the only one that is named so, or else its only table."""
    tables = [name for name in names if name.lower().endswith((".csv", ".tsv", ".txt"))]
    arrays = [name for name in names if name.lower().endswith(".npy")]
    found = [name for name in tables + arrays if "label" in name.rpartition("/")[2].lower()] or tables
    if len(found) != 1:
        fault = (
            f"several files that could hold the labels: {text.listed(found)}" if found else "no label file"
        )
        raise DataError(f"{path} has {fault}. Give the label file itself.")
    return found[0]


def _walk(folder: Path) -> Iterator[str]:
    visited = set()
    for place, subfolders, files in os.walk(folder, onerror=_refuse, followlinks=True):
        if (real := Path(place).resolve()) in visited:  # a link back up
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = [name for name in subfolders if not name.startswith(_HIDDEN)]
        within = Path(place).relative_to(folder)
        yield from ((within / file).as_posix() for file in files if not file.startswith(_HIDDEN))


def _refuse(error: OSError) -> None:
    raise error


def natural_order(name: str) -> list[str]:
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def _subfolder(name: str) -> str:
    return name.partition("/")[0] if "/" in name else ""


def _class_folders(names: Sequence[str]) -> list[str]:
    """Each file's folder at the first level that is neither a lone folder nor a split, as in train/cat."""
    paths = [name.split("/")[:-1] for name in names]
    depth = max(map(len, paths), default=0)
    for level in range(depth):
        found = ["".join(path[level : level + 1]) for path in paths]
        distinct = {name.casefold() for name in found} - {""}
        # Above other folders, seg_train is a split. Above files, bullet_train is a class.
        words = [re.findall(r"[a-z]+", name) if level + 1 < depth else [name] for name in distinct]
        splits = {frozenset(_SPLITS.intersection(own)) for own in words}
        if len(distinct) > 1 and not (all(splits) and len(splits) > 1):
            return found
    return [""] * len(names)


def subfolder_labels(folder: Folder, names: Sequence[str], remarks: Remarks) -> list[str] | None:
    """Each file's class folder, if there are several."""
    labels = _class_folders(names)
    if not any(labels):
        if len(tops := sorted(set(map(_subfolder, names)) - {""})) > 1:
            remarks.notes.append(
                f"The subfolders of {folder.path.name} are not taken as classes: {text.listed(tops)}."
            )
        return None
    if "" in labels:
        remarks.warnings.append(
            f"No accuracy is measured: {folder.file(names[labels.index('')])} is in no class folder. "
            "Move it, or add only a folder whose files all are."
        )
        return None
    return labels


def interleaved(names: Sequence[str]) -> list[str]:
    """One from each class or subfolder in turn, so that the first few samples cover them all."""
    groups: dict[str, list[str]] = {}
    for name, label in zip(names, _class_folders(names), strict=True):
        groups.setdefault(label or _subfolder(name), []).append(name)
    return [name for turn in zip_longest(*groups.values()) for name in turn if name is not None]
