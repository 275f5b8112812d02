"""The record, in an export's metadata, of how it was made: one JSON object in ASCII.

It holds no path and no date, so that the same input gives the same bytes. No runtime reads it.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Any

from quantscope.quant.base.version import VERSION
from quantscope.quant.recipe.file import recipe_from_json, without_defaults
from quantscope.quant.recipe.recipe import RULE_KINDS, Recipe, RecipeError, mode_of
from quantscope.schema.digests import sha256
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Metadata, Model
from quantscope.schema.sources import FileSpan, InMemory, read_all

METADATA_NAME = "quantscope_provenance"
ENTRY_VERSION = 1
_DIGEST = re.compile("[0-9a-f]{64}")
_MOST_BYTES = 2**26
_MOST_STEPS = 16


class ProvenanceError(RecipeError):
    """The entry is damaged, or of a later version."""


@dataclass(frozen=True)
class Provenance:
    release: str  # of Quantscope
    original_sha256: str  # of a bundle's model, only its own bytes
    original_size: int
    recipe_json: dict[str, Any]  # A later release's recipe can be shown, even if it cannot be used.
    earlier: "Provenance | None" = None  # if the original was an export too

    @property
    def recipe(self) -> Recipe:
        return recipe_from_json(self.recipe_json)

    def steps(self) -> Iterator["Provenance"]:
        """The latest first."""
        yield self
        if self.earlier:
            yield from self.earlier.steps()

    def to_json(self, most_steps: int = _MOST_STEPS) -> dict[str, Any]:
        earlier = self.earlier.to_json(most_steps - 1) if self.earlier and most_steps > 1 else None
        return {
            "version": ENTRY_VERSION,
            "quantscope": self.release,
            "original": {"sha256": self.original_sha256, "bytes": self.original_size},
            "recipe": self.recipe_json,
            **({"earlier": earlier} if earlier else {}),
        }


class _Entry:
    """A source whose length is known at once. The original is hashed only when the bytes are read."""

    def __init__(self, original: FileSpan, recipe: Recipe, earlier: Provenance | None) -> None:
        self._original = original
        self._draft = Provenance(VERSION, "0" * 64, original.nbytes, brief_json(recipe), earlier)
        self.nbytes = len(_encoded(self._draft))

    def read(self, start: int, stop: int) -> Array:
        whole = replace(self._draft, original_sha256=sha256(self._original))
        return InMemory(_encoded(whole)).read(start, stop)


def is_stripped(recipe: Recipe) -> bool:
    return recipe.strip_names or recipe.strip_provenance


def is_recorded(model: Model, recipe: Recipe) -> bool:
    """Whether an export that changes `model` gets the entry. A frozen graph has no place for one."""
    return not is_stripped(recipe) and model.format == "tflite" and model.file is not None


def provenance_metadata(original: Model, recipe: Recipe) -> Metadata:
    assert original.stored is not None
    try:
        earlier = read_provenance(original)
    except ProvenanceError:
        earlier = None  # The hash still leads to the file that holds it.
    return Metadata(METADATA_NAME, _Entry(original.stored, recipe, earlier))


def read_provenance(model: Model) -> Provenance | None:
    """None if there is no entry. Raises ProvenanceError."""
    if not (source := model.metadata_named(METADATA_NAME)):
        return None
    try:
        return _decoded(json.loads(read_all(source)) if source.nbytes <= _MOST_BYTES else None, _MOST_STEPS)
    except (ValueError, RecursionError, KeyError, TypeError) as error:
        raise ProvenanceError("The record of how it was made is damaged.") from error


def without_remarks(recipe: Recipe) -> Recipe:
    """Rules keep only what decides the file. Reasons are free text, in which equal recipes differ."""
    bare: dict[str, Any] = {}
    for name, kind in RULE_KINDS.items():
        blanks = {field.name: field.default for field in fields(kind) if not field.compare}
        bare[name] = tuple(replace(rule, **blanks) for rule in getattr(recipe, name))
    return replace(recipe, **bare)


def brief_json(recipe: Recipe) -> dict[str, Any]:
    """Only what decides the file."""
    least = None if recipe.min_elements == mode_of(recipe).min_elements else recipe.min_elements
    return without_defaults(without_remarks(replace(recipe, min_elements=least)))


def _encoded(provenance: Provenance) -> bytes:
    return json.dumps(provenance.to_json(), separators=(",", ":")).encode("ascii")


def _decoded(content: Any, most_steps: int) -> Provenance:
    if type(version := content["version"]) is int and version > ENTRY_VERSION:
        raise ProvenanceError(
            f"The record of how it was made has version {version}, and this Quantscope reads version "
            f"{ENTRY_VERSION}. Update Quantscope."
        )
    release, original, recipe = content["quantscope"], content["original"], content["recipe"]
    digest, size = original["sha256"], original["bytes"]
    kinds = [type(value) for value in (version, release, size, recipe)]
    if kinds != [int, str, int, dict] or not _DIGEST.fullmatch(digest):
        raise ValueError("a field has the wrong type")
    json.dumps(recipe, allow_nan=False)  # Python reads NaN, which is no JSON.
    has_earlier = "earlier" in content and most_steps > 1
    return Provenance(
        release, digest, size, recipe, _decoded(content["earlier"], most_steps - 1) if has_earlier else None
    )
