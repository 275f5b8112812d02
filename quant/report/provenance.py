"""How an export was made, as plain data and in words."""

import json
from collections.abc import Iterator
from typing import Any

from quantscope.quant.base import text
from quantscope.quant.recipe.provenance import ProvenanceError, read_provenance
from quantscope.schema.model import Model


def describe_provenance(model: Model) -> dict[str, Any] | None:
    """The entry as it is stored, or only an `error` if it cannot be read."""
    try:
        provenance = read_provenance(model)
    except ProvenanceError as error:
        return {"error": str(error)}
    return provenance.to_json() if provenance else None


def provenance_facts(model: Model) -> Iterator[tuple[str, str]]:
    """Titles and values, the latest step first; nothing for a file from elsewhere."""
    try:
        provenance = read_provenance(model)
    except ProvenanceError as error:
        yield "Made by", f"Quantscope. {error}"
        return
    for number, step in enumerate(provenance.steps() if provenance else ()):
        yield "Before that" if number else "Made by", f"Quantscope {text.elided(step.release, 20)}"
        yield "Original", f"{step.original_size:,} bytes, SHA-256 {step.original_sha256}"
        yield "Recipe", recipe_text(step.recipe_json)


def recipe_text(content: dict[str, Any]) -> str:
    """A recipe's JSON on one line: `int8, io type int8, tensors: 3 rules`."""
    said = []
    for key, value in content.items():
        name = text.elided(key.replace("_", " "), 30)
        if isinstance(value, list):
            said.append(f"{name}: {text.counted(len(value), 'rule')}")
        elif key != "version":
            shown = text.elided(value if isinstance(value, str) else json.dumps(value), 30)
            said.append(shown if key == "mode" else name if value is True else f"{name} {shown}")
    return text.listed(said, 20)
