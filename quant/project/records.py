"""Dataclasses to JSON and back, by their annotations, so that a new setting is saved without more ado."""

import math
from collections.abc import Callable
from dataclasses import MISSING, Field, fields, is_dataclass
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from quantscope.quant.base import text
from quantscope.quant.project.project import ProjectError
from quantscope.quant.recipe.file import recipe_from_json, without_defaults
from quantscope.quant.recipe.recipe import Recipe
from quantscope.quant.samples.request import DataPath
from quantscope.schema.errors import QuantscopeError

_NOT_FINITE = ("inf", "-inf", "nan")  # as text, since JSON has no such numbers
_NOUNS = {str: "text in quotes", bool: "true or false", int: "a whole number, 0 or more", float: "a number"}
_LARGEST_WHOLE = 2**63
_hints = cache(get_type_hints)


def to_json(value: Any, spell: Callable[[Path], str]) -> Any:
    """Leaves out whatever has its default value."""
    if isinstance(value, Recipe):
        return without_defaults(value)
    if isinstance(value, DataPath) and value.signature is None:
        return spell(value.path)
    if is_dataclass(value):
        saved = ((each, getattr(value, each.name)) for each in _saved_fields(value))
        return {each.name: to_json(held, spell) for each, held in saved if held != each.default}
    if isinstance(value, tuple):
        return [to_json(item, spell) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(float(value))
    return spell(value) if isinstance(value, Path) else value


def from_json(kind: Any, content: Any, where: str, locate: Callable[[str], Path]) -> Any:
    """`where` names the place for a message, and is empty for the whole."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        (wanted,) = (part for part in parts if part is not NoneType)
        return None if content is None else from_json(wanted, content, where, locate)
    if origin is Literal:
        return content if content in parts else _refuse(where, f"one of {', '.join(parts)}", content)
    if origin is tuple:
        is_open = parts[-1] is ...
        if not isinstance(content, list) or not (is_open or len(content) == len(parts)):
            _refuse(where, f"a list{'' if is_open else f' of {len(parts)}'}, in square brackets", content)
        return tuple(
            from_json(parts[0 if is_open else n], item, f"entry {n + 1} of {where}", locate)
            for n, item in enumerate(content)
        )
    if kind is Path or (kind is DataPath and isinstance(content, str)):
        if not isinstance(content, str) or not content or "\0" in content:
            _refuse(where, "a path in quotes", content)
        return locate(content) if kind is Path else DataPath(locate(content))
    if kind is Recipe:
        return _built(lambda: recipe_from_json(content), where)
    return _record(kind, content, where, locate) if is_dataclass(kind) else _plain(kind, content, where)


def _saved_fields(record: Any) -> list[Field[Any]]:
    return [each for each in fields(record) if each.compare]


def _record(kind: Any, content: Any, where: str, locate: Callable[[str], Path]) -> Any:
    if not isinstance(content, dict):
        _refuse(where, "an object, in braces", content)
    known, place = {each.name: each for each in _saved_fields(kind)}, where or "a project"
    for key in content:
        if key not in known:
            hint = text.suggestion(key.lower(), known) or f" It may have: {', '.join(known)}."
            raise ProjectError(f'"{text.elided(key)}" is not a key of {place}.{hint}')
    for name, each in known.items():
        if each.default is MISSING and name not in content:
            raise ProjectError(f'"{name}" is missing from {where or "it"}.')
    values = {
        name: from_json(_hints(kind)[name], held, f'"{name}"{f" of {where}" * bool(where)}', locate)
        for name, held in content.items()
    }
    return _built(lambda: kind(**values), where)


def _built(build: Callable[[], Any], where: str) -> Any:
    try:
        return build()
    except QuantscopeError as error:
        raise ProjectError(f"In {where}: {error}" if where else str(error)) from error


def _plain(kind: type, content: Any, where: str) -> Any:
    is_whole = type(content) is int and abs(content) < _LARGEST_WHOLE
    if kind is float and (is_whole or content in _NOT_FINITE):
        return float(content)
    fits = is_whole and content >= 0 if kind is int else type(content) is kind
    return content if fits else _refuse(where, _NOUNS[kind], content)


def _refuse(where: str, wanted: str, content: object) -> Any:
    raise ProjectError(
        f"{where[:1].upper()}{where[1:]} must be {wanted}, not {text.elided(repr(content), 40)}."
    )
