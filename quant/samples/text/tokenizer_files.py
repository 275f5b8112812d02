"""Finds and opens the tokenizer that the user names, or that the model carries."""

from collections.abc import Callable, Iterable
from pathlib import Path

from quantscope.quant.base import text
from quantscope.quant.samples.request import DataError, TokenizerNeeded, located
from quantscope.quant.samples.text.tokenizers import (
    HuggingFace,
    SentencePiece,
    Tokenizer,
    from_merges,
    from_vocabulary,
)
from quantscope.schema.bundles.tokenizer import carried_tokenizer
from quantscope.schema.model import Model

_SENTENCEPIECE = (".model", ".spm")
TOKENIZER_SUFFIXES = (".json", *_SENTENCEPIECE, ".txt")
_PAIR = ("vocab.json", "merges.txt")
_KINDS = "a tokenizer.json, a SentencePiece model or a vocab.txt"
_MOST_BYTES = 2**28


def open_tokenizer(model: Model, given: Path | None, is_causal: bool = True) -> Tokenizer | None:
    """`given` goes before the model's own. Raises DataError."""
    if given:
        path = located(given)
        try:
            if path.is_dir() and not (path := _in_folder(path)).is_file():
                raise DataError(f"{path} holds no tokenizer. Give {_KINDS} (--tokenizer).")
            return _open(path.name, str(path), lambda name: _content(path.with_name(name)), is_causal)
        except OSError as error:
            raise DataError(f"Cannot read {error.filename or path}: {error.strerror or error}.") from error
    where = "The model's own tokenizer"
    if carried := carried_tokenizer(model):
        name = "tokenizer.json" if carried.kind == "huggingface" else "tokenizer.model"
        return _open(name, where, lambda _name: carried.content, is_causal)
    packed = {file.name: file.content for file in model.packed_files}
    return _open(found, where, packed.__getitem__, is_causal) if (found := _best(packed)) else None


def tokenizer_paths(given: Path) -> list[Path]:
    """The files that `open_tokenizer` reads for it."""
    path = _in_folder(path) if (path := located(given)).is_dir() else path
    paths = [path.with_name(name) for name in _PAIR] if path.name.lower() in _PAIR else [path]
    return [path for path in paths if path.is_file()]


def is_tokenizer(path: Path) -> bool:
    """By its name alone."""
    return path.name.lower() in _PAIR or _best([path.name]) is not None


def tokenizer_needed(model: Model, data: str) -> TokenizerNeeded:
    beside = _in_folder(model.file.path.parent) if model.file else None
    example = f", such as {beside}" if beside and beside.is_file() else ""
    return TokenizerNeeded(
        f"{data} holds text, but the model takes token ids and carries no tokenizer. "
        f"Give {_KINDS}{example} (--tokenizer)."
    )


def _in_folder(folder: Path) -> Path:
    """The folder itself if it holds none."""
    return folder / (_best(path.name for path in folder.iterdir()) or "")


def _best(names: Iterable[str]) -> str | None:
    listed = sorted(names)
    tests: tuple[Callable[[str], bool], ...] = (
        lambda name: name.endswith("tokenizer.json"),
        lambda name: name.endswith(_SENTENCEPIECE),
        lambda name: name == "vocab.json" and "merges.txt" in listed,
        lambda name: name.endswith(("vocab.txt", "vocab")),
    )
    return next((name for test in tests for name in listed if test(name.lower())), None)


def _content(path: Path) -> bytes:
    if path.stat().st_size > _MOST_BYTES:
        raise DataError(f"{path} is too large to be a tokenizer. Give {_KINDS} (--tokenizer).")
    return path.read_bytes()


def _open(name: str, where: str, read: Callable[[str], bytes], is_causal: bool) -> Tokenizer:
    lower = name.lower()
    try:
        if lower in _PAIR:
            return from_merges(name, *(read(own).decode("utf-8-sig") for own in _PAIR))
        if lower.endswith(".json"):
            return HuggingFace(name, read(name).decode("utf-8-sig"))
        if lower.endswith((".txt", "vocab")):
            return from_vocabulary(name, read(name).decode("utf-8-sig"))
        return SentencePiece(name, read(name), is_causal)
    except (ValueError, RuntimeError, TypeError) as error:
        said = text.elided(str(error).strip().rstrip("."), 160)
        raise DataError(
            f"{where} cannot be read as a tokenizer: {said}. Give {_KINDS} (--tokenizer)."
        ) from error
