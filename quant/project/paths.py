"""Paths in a project's file are relative to its folder, with forward slashes on every system."""

import os
from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from pathlib import Path, PurePath
from typing import Any, TypeVar

from quantscope.quant.project.project import Project
from quantscope.quant.recipe.recipe import Recipe
from quantscope.quant.samples.request import located
from quantscope.schema.output import real_path

_Value = TypeVar("_Value")


def spelled(project: Path, path: Path) -> str:
    """Absolute only where the two share no folder, since such a file does not move with the project."""
    path, folder = located(path), real_path(project).parent
    for base in (project.absolute().parent, folder):
        if (
            real_path(base) == folder
            and path.is_relative_to(base)
            and ".." not in path.relative_to(base).parts
        ):
            return path.relative_to(base).as_posix()
    real = real_path(path.parent) / path.name
    if folder.parts[:2] != real.parts[:2]:
        return path.as_posix()
    return Path(os.path.relpath(real, folder)).as_posix()


def found_from(project: Path, typed: str) -> Path:
    folder = real_path(project).parent
    if os.sep == "/" and "\\" in typed and not os.path.lexists(folder / typed):  # as typed on Windows
        typed = typed.replace("\\", "/")
    return Path(os.path.normpath(folder / typed))


def other_shares(project: Project, home: PurePath) -> list[str]:
    """The network shares that it names, besides its own. Merely to look at one makes Windows log in there."""
    drives: set[str] = set()

    def note(path: Path) -> Path:
        drives.add(path.drive.lower())
        return path

    with_paths(project, note)
    return sorted(drive for drive in drives - {home.drive.lower()} if drive.startswith("\\\\"))


def relocated(project: Project, old: Path, new: Path) -> Project:
    """With `new` in place of `old`. Other missing files are looked for where the same move would put them."""

    def moved(path: Path) -> Path:
        if path == old:
            return new
        if path.anchor != old.anchor or os.path.lexists(path):
            return path
        guess = Path(os.path.normpath(new.parent / os.path.relpath(path, old.parent)))
        return guess if os.path.lexists(guess) else path

    return with_paths(project, moved)


def with_paths(value: _Value, change: Callable[[Path], Path]) -> _Value:
    changed: Any = value
    if isinstance(value, PurePath):
        changed = change(changed)
    elif isinstance(value, tuple):
        changed = tuple(with_paths(item, change) for item in value)
    elif is_dataclass(value) and not isinstance(value, Recipe | type):
        changed = replace(
            value, **{f.name: with_paths(getattr(value, f.name), change) for f in fields(value)}
        )
    result: _Value = changed
    return result
