"""The tokenizer that a bundle carries for its model."""

from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from quantscope.schema.bundles.litertlm import HF_TOKENIZER, SP_TOKENIZER
from quantscope.schema.bundles.parts import content, inflated
from quantscope.schema.errors import ModelError
from quantscope.schema.model import Model, Part

_ENTRY_NAMES = ("tokenizer_model", "tokenizer.json", "tokenizer.model", "spiece.model", "sentencepiece.model")
_LENGTH_BYTES = 8  # before the zlib stream


class CarriedTokenizer(NamedTuple):
    kind: Literal["huggingface", "sentencepiece"]
    name: str
    content: bytes  # of a `tokenizer.json`, or of a SentencePiece model


def carried_tokenizer(model: Model) -> CarriedTokenizer | None:
    """Of several, the one that names this model, or else one that names none. Raises ModelError."""
    if not (bundle := model.bundle):
        return None
    own = dict(bundle.opened.items).get("model_type")
    found = {dict(part.items).get("model_type"): part for part in bundle.walk() if _is_tokenizer(part)}
    if not (part := found.get(own) or found.get(None) or next(iter(found.values()), None)):
        return None
    try:
        stored = content(part)
        if part.kind == HF_TOKENIZER:
            return CarriedTokenizer("huggingface", part.name, inflated(stored[_LENGTH_BYTES:], part.name))
    except ModelError as error:
        raise ModelError(f"Cannot read the tokenizer of {bundle.whole.file.path}: {error}.") from error
    is_json = part.name.lower().endswith(".json")
    return CarriedTokenizer("huggingface" if is_json else "sentencepiece", part.name, stored)


def _is_tokenizer(part: Part) -> bool:
    return part.kind in (HF_TOKENIZER, SP_TOKENIZER) or PurePosixPath(part.name).name.lower() in _ENTRY_NAMES
