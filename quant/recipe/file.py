"""Recipes as versioned JSON."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import MISSING, asdict, fields
from pathlib import Path
from typing import Any

from quantscope.quant.base import text
from quantscope.quant.recipe.recipe import RULE_KINDS, Recipe, RecipeError
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.output import write_text

VERSIONS = (1, 2)
# The second added these, and an author and a reason to rules.
_NEWER_OPTIONS = ("patterns", "smooth", "row_scales", "prune", "strip_provenance")
_NEWER_TYPES = ("hybrid", "int2")


def recipe_to_json(recipe: Recipe) -> dict[str, Any]:
    """In the oldest version that can hold it, so that as many releases as possible read it."""
    content = {name: value for name, value in asdict(recipe).items() if value or name not in _NEWER_OPTIONS}
    for name in RULE_KINDS.keys() & content.keys():
        content[name] = [{k: v for k, v in rule.items() if v is not None} for rule in content[name]]
    is_newer = not content.keys().isdisjoint(_NEWER_OPTIONS) or any(
        "reason" in rule or "author" in rule or rule.get("type", rule.get("precision")) in _NEWER_TYPES
        for rule in content["tensors"] + content["operators"]
    )
    return {"version": 2 if is_newer else 1, **content}


def without_defaults(recipe: Recipe) -> dict[str, Any]:
    """The version, the mode, and whatever else differs from the defaults."""
    usual, content = recipe_to_json(Recipe()), recipe_to_json(recipe)
    return {k: v for k, v in content.items() if k in ("version", "mode") or k not in usual or v != usual[k]}


def recipe_from_json(content: object) -> Recipe:
    if not isinstance(content, dict):
        raise RecipeError('A recipe is one JSON object, such as {"version": 1, "mode": "dynamic"}.')
    content = dict(content)
    if (version := content.pop("version", 1)) not in VERSIONS:
        raise RecipeError(
            f'Its "version" is {version!r}; this Quantscope reads versions 1 to {VERSIONS[-1]}, as a number.'
        )
    for name, kind in RULE_KINDS.items():
        if not isinstance(rules := content.get(name, []), list):
            raise RecipeError(f'"{name}" must be a list, in square brackets.')
        content[name] = [_build(kind, rule, f'entry {n} of "{name}"') for n, rule in enumerate(rules, 1)]
    recipe: Recipe = _build(Recipe, content, "the recipe")
    return recipe


def read_recipe(path: Path) -> Recipe:
    with reading_recipe(path):
        return recipe_from_json(parse_json(path.read_bytes()))


def parse_json(content: bytes | str) -> Any:
    return json.loads(content, object_pairs_hook=_without_repeats)


@contextmanager
def reading_recipe(path: Path | str) -> Iterator[None]:
    """Turns each way in which that can fail into a RecipeError that names the source."""
    try:
        yield
    except OSError as error:
        raise RecipeError(f"Cannot read the recipe {path}: {error.strerror}.") from error
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise RecipeError(f"The recipe {path} is not valid JSON: {error.msg} at {place}.") from error
    except (ValueError, RecursionError) as error:
        raise RecipeError(f"The recipe {path} is not JSON text in UTF-8.") from error
    except QuantscopeError as error:
        raise RecipeError(f"Cannot use the recipe {path}. {error}") from error


def write_recipe(recipe: Recipe, path: Path, *, replace: bool = True) -> None:
    content = json.dumps(recipe_to_json(recipe), indent=2, ensure_ascii=False)
    # A name with bytes that are not UTF-8 becomes a JSON escape, and so still matches when it is read back.
    write_text(path, content.encode(errors="backslashreplace").decode() + "\n", replace=replace)


def _build(kind: Any, content: object, where: str) -> Any:
    if not isinstance(content, dict):
        raise RecipeError(f"{where.capitalize()} must be an object, in braces.")
    known = {field.name: field for field in fields(kind)}
    for key in content:
        if key not in known:
            hint = text.suggestion(key.lower(), [*known, "version"]) or f" It may have: {', '.join(known)}."
            raise RecipeError(f'"{text.elided(key)}" is not a key of {where}.{hint}')
    if missing := [name for name, field in known.items() if field.default is MISSING and name not in content]:
        raise RecipeError(f'{where.capitalize()} lacks "{missing[0]}".')
    return kind(**content)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    content: dict[str, Any] = {}
    for key, value in pairs:
        if content.setdefault(key, value) not in [value]:  # Unlike `!=`, this takes a NaN for itself.
            raise RecipeError(f'"{text.elided(key)}" is given twice, with different values.')
    return content
