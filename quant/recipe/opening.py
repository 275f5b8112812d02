"""A recipe from wherever it is kept: a file, ours or litert-quantizer's, an export, or the command line."""

from pathlib import Path
from typing import NamedTuple

from quantscope.quant.recipe.file import parse_json, reading_recipe, recipe_from_json
from quantscope.quant.recipe.provenance import read_provenance
from quantscope.quant.recipe.recipe import Recipe, RecipeError
from quantscope.schema.errors import ModelError, QuantscopeError
from quantscope.schema.files import read_counterpart, read_model
from quantscope.schema.model import Model

_THEIR_KEYS = {"regex", "operation", "algorithm_key"}
_HEAD_BYTES = 16
# A .tflite file, a LiteRT-LM bundle, and a zip. MediaPipe puts a few zeros before that.
_MODEL_MARKS = (b"TFL3", b"LITERTLM", b"PK\x03\x04")


class OpenedRecipe(NamedTuple):
    recipe: Recipe
    warnings: tuple[str, ...] = ()  # what could not be carried over


def open_recipe(given: Path | str, model: Model | None = None) -> OpenedRecipe:
    """Text is the JSON itself. `model` is the one that the recipe is for."""
    if isinstance(given, Path) and is_model_file(given):
        return OpenedRecipe(_recorded_recipe(given, model))
    if isinstance(given, str) and '"' not in given:
        given = given.replace("'", '"')  # Windows' shells disagree on how to pass a double quote.
    with reading_recipe(given if isinstance(given, Path) else "on the command line"):
        content = parse_json(given.read_bytes() if isinstance(given, Path) else given)
        if isinstance(content, dict) and content.get("format") == "quantscope-project":
            raise RecipeError(
                "It is a project. Save its recipe: quantscope quantize PROJECT --dry-run --save-recipe FILE"
            )
        if not _is_litert_quantizers(content):
            return OpenedRecipe(recipe_from_json(content))
        # Our own recipes start sooner without this.
        from quantscope.quant.recipe.litert_quantizer.reading import from_litert_quantizer

        recipe, warnings = from_litert_quantizer(
            content, model, given.parent if isinstance(given, Path) else None
        )
        return OpenedRecipe(recipe, tuple(warnings))


def _is_litert_quantizers(content: object) -> bool:
    """A list of rules, or for a bundle an object with one such list for each type of model."""
    if isinstance(content, dict):
        return bool(content) and all(key == "default" or key.startswith("tf_lite_") for key in content)
    return isinstance(content, list) and any(
        isinstance(rule, dict) and _THEIR_KEYS & rule.keys() for rule in content
    )


def is_model_file(path: Path) -> bool:
    try:
        if not path.is_file():  # A pipe can be read only once.
            return False
        with path.open("rb") as stream:
            head = stream.read(_HEAD_BYTES)
    except OSError:
        return False  # Reading it as a recipe says why.
    return not head.lstrip().startswith((b"{", b"[")) and any(mark in head for mark in _MODEL_MARKS)


def _recorded_recipe(path: Path, model: Model | None) -> Recipe:
    try:
        exported = read_counterpart(path, model) if model else read_model(path)
        provenance = read_provenance(exported)
        # Of a bundle's models, the one that was quantized is the one that is meant.
        others = iter(exported.bundle.models if exported.bundle else ())
        while not provenance and (part := next(others, None)):
            provenance = read_provenance(read_model(path, part.name))
        if provenance:
            return provenance.recipe
    except ModelError:
        raise
    except QuantscopeError as error:
        raise RecipeError(f"Cannot take the recipe out of {path}. {error}") from error
    raise RecipeError(
        f"{path} is a model that holds no recipe. Either Quantscope did not write it, or the record was "
        "left out: with the names, or to meet a size limit."
    )
