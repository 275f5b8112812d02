"""Projects as versioned JSON, laid out so that a change to one thing changes few lines."""

import json
from functools import partial
from pathlib import Path
from typing import Any

from quantscope.quant.project.paths import found_from, spelled
from quantscope.quant.project.project import Project, ProjectError
from quantscope.quant.project.records import from_json, to_json
from quantscope.quant.recipe.file import parse_json
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.output import write_text

FORMAT, VERSION = "quantscope-project", 1
_MOST_BYTES = 2**28


def read_project(path: Path) -> Project:
    """Only reads the one file. Raises ProjectError."""
    try:
        if path.exists() and (not path.is_file() or path.stat().st_size > _MOST_BYTES):
            raise ProjectError("It is not a project's file.")
        return _project(_parsed(path.read_bytes()), path)
    except OSError as error:
        raise ProjectError(f"Cannot open the project {path}: {error.strerror}.") from error
    except QuantscopeError as error:
        raise ProjectError(f"Cannot open the project {path}. {error}") from error


def write_project(project: Project, path: Path) -> None:
    content = {"format": FORMAT, "version": VERSION, **to_json(project, partial(spelled, path))}
    # A name with bytes that are not UTF-8 becomes a JSON escape, and so still matches when it is read back.
    write_text(path, _laid_out(content).encode(errors="backslashreplace").decode() + "\n")


def _parsed(content: bytes) -> Any:
    if not content.strip():
        raise ProjectError("The file is empty. Restore it from a copy.")
    try:
        return parse_json(content)
    except json.JSONDecodeError as error:
        line, rest = error.lineno, error.doc[error.pos :]
        if rest.startswith("<<<<<<<"):
            raise ProjectError(f"It has an unresolved merge conflict at line {line}.") from error
        if (
            error.doc.lstrip().startswith("{")
            and error.doc.count("{") > error.doc.count("}")
            and "\n" not in rest.strip()
        ):
            raise ProjectError(f"It is cut off at line {line}. Restore it from a copy.") from error
        raise ProjectError(
            f"It is not valid JSON: {error.msg} at line {line}, column {error.colno}."
        ) from error
    except (ValueError, RecursionError) as error:
        raise ProjectError("It is not JSON text in UTF-8.") from error


def _project(content: Any, path: Path) -> Project:
    if not isinstance(content, dict) or content.pop("format", None) != FORMAT:
        raise ProjectError(f'It lacks "format": "{FORMAT}", so it is some other file, such as a recipe.')
    if type(version := content.pop("version", None)) is not int or version < 1:
        raise ProjectError(f'Its "version" must be a whole number, such as {VERSION}.')
    if version > VERSION:
        raise ProjectError(
            f"It has version {version}, and this Quantscope reads version {VERSION}. Update Quantscope."
        )
    project: Project = from_json(Project, content, "", partial(found_from, path))
    return project


def _laid_out(content: Any, indent: str = "", is_listed: bool = False) -> str:
    """A rule, or a list of plain values, takes one line."""
    items = list(content.values()) if isinstance(content, dict) else content
    if not isinstance(items, list) or (
        not any(isinstance(item, dict) for item in items) and (is_listed or items is content or not items)
    ):
        return json.dumps(content, ensure_ascii=False, allow_nan=False)
    inner = f"{indent}  "
    if isinstance(content, list):
        lines = [inner + _laid_out(item, inner, is_listed=True) for item in content]
    else:
        lines = [f'{inner}"{key}": {_laid_out(item, inner)}' for key, item in content.items()]
    opening, closing = "[]" if isinstance(content, list) else "{}"
    return "\n".join([opening, ",\n".join(lines), indent + closing])
