"""The kinds of tokenizer, behind one face."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

_PADDINGS = ("[PAD]", "<pad>", "<PAD>", "<|pad|>", "<|endoftext|>", "</s>")
_UNKNOWNS = ("[UNK]", "<unk>", "<UNKNOWN>")
_ENDS = ("</s>", "<eos>", "<|endoftext|>", "<|im_end|>", "<end_of_turn>", "<|eot_id|>", "<|end_of_text|>")
_CONTEXT = 4  # tokens before one that decide how it reads


class Tokenizer(ABC):
    """`prefix` and `suffix` are the special tokens around each text, such as [CLS] and [SEP]."""

    name: str
    size: int
    prefix: list[int]
    suffix: list[int]

    @abstractmethod
    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """Without special tokens."""

    @abstractmethod
    def decode(self, ids: Sequence[int]) -> str: ...

    @abstractmethod
    def token(self, index: int) -> str:
        """As the vocabulary spells it."""

    @abstractmethod
    def index(self, token: str) -> int | None: ...

    def known(self, tokens: Sequence[str]) -> list[int]:
        return [index for index in map(self.index, tokens) if index is not None]

    @property
    def padding(self) -> int:
        return next(iter(self.known(_PADDINGS)), 0)

    @property
    def unknown(self) -> list[int]:
        return self.known(_UNKNOWNS)

    @property
    def ends(self) -> list[int]:
        """The tokens with which a language model stops writing."""
        return self.known(_ENDS)

    def wrapped(self, texts: Sequence[list[int]], length: int) -> tuple[list[int], int]:
        """One text or a pair, cut to fit with their special tokens; and where the second begins."""
        first, second = texts[0], texts[1] if len(texts) > 1 else []
        room = max(0, length - len(self.prefix) - len(texts) * len(self.suffix))
        kept = min(len(first), max(room - len(second), -(-room // 2)))
        ids = [*self.prefix, *first[:kept], *self.suffix]
        if len(texts) == 1:
            return ids[:length], 0
        return [*ids, *second[: room - kept], *self.suffix][:length], len(ids)

    def pieces(self, ids: Sequence[int]) -> list[str]:
        """The text that each token adds. Of those that share a character, the last has it."""
        found = []
        for end in range(len(ids)):
            start = max(0, end - _CONTEXT)
            before, after = (self.decode(ids[start:stop]).rstrip("\ufffd") for stop in (end, end + 1))
            found.append(
                after[len(before) :] if after.startswith(before) else self.decode(ids[end : end + 1])
            )
        return found


class HuggingFace(Tokenizer):
    def __init__(self, name: str, content: str) -> None:
        import tokenizers

        editable = tokenizers.Tokenizer.from_str(content)
        editable.padding = editable.truncation = None
        self._inner = editable.compile()
        self.name, self.size = name, self._inner.get_vocab_size()
        # A word that is not in the vocabulary may give no token, so the probe is one that is.
        probe = self.decode([self.size // 2]) + " a"
        (bare,), whole = self.encode([probe]), self._inner.encode(probe).ids
        start = next(n for n in range(len(whole) + 1) if whole[n : n + len(bare)] == bare)
        self.prefix, self.suffix = whole[:start], whole[start + len(bare) :]

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return [found.ids for found in self._inner.encode_batch(texts, add_special_tokens=False)]

    def decode(self, ids: Sequence[int]) -> str:
        return self._inner.decode([index for index in ids if index < self.size], skip_special_tokens=False)

    def token(self, index: int) -> str:
        return self._inner.id_to_token(index) or str(index)

    def index(self, token: str) -> int | None:
        return self._inner.token_to_id(token)


class SentencePiece(Tokenizer):
    """Its file does not say which special tokens a model wants, so they follow the kind of model."""

    def __init__(self, name: str, content: bytes, is_causal: bool) -> None:
        import sentencepiece

        self._inner = inner = sentencepiece.SentencePieceProcessor(model_proto=content)
        self.name, self.size = name, inner.get_piece_size()
        self.prefix = self.known(["[CLS]"]) or [index for index in [inner.bos_id()] if index >= 0]
        ends = [] if is_causal else [index for index in [inner.eos_id()] if index >= 0]
        self.suffix = self.known(["[SEP]"]) or ends

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return list(self._inner.encode(list(texts)))

    def decode(self, ids: Sequence[int]) -> str:
        return str(self._inner.decode([index for index in ids if index < self.size]))

    def token(self, index: int) -> str:
        return str(self._inner.id_to_piece(index)) if index < self.size else str(index)

    def index(self, token: str) -> int | None:
        index = int(self._inner.piece_to_id(token))
        return index if self.token(index) == token else None


class WordList(Tokenizer):
    """Whole words with their ids, as Model Maker's text classifiers pack them."""

    def __init__(self, name: str, ids: dict[str, int]) -> None:
        self._ids, self._words = ids, {index: word for word, index in ids.items()}
        self._is_lower = _is_lower(ids)
        self.name, self.size = name, max(ids.values()) + 1
        self.prefix, self.suffix = self.known(["<START>"]), []

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        unknown = self.unknown[:1]
        split = (re.findall(r"[\w']+", said.lower() if self._is_lower else said) for said in texts)
        return [[index for word in words for index in self.known([word]) or unknown] for words in split]

    def decode(self, ids: Sequence[int]) -> str:
        return " ".join(map(self.token, ids))

    def token(self, index: int) -> str:
        return self._words.get(index, str(index))

    def index(self, token: str) -> int | None:
        return self._ids.get(token)


class _Parts(NamedTuple):
    """Of a tokenizer.json."""

    model: dict[str, Any]
    pre_tokenizer: dict[str, Any]
    decoder: dict[str, Any]
    normalizer: dict[str, Any] | None = None
    post_processor: dict[str, Any] | None = None

    def tokenizer(self, name: str) -> Tokenizer:
        return HuggingFace(name, json.dumps({"version": "1.0", "added_tokens": [], **self._asdict()}))


def from_vocabulary(name: str, content: str) -> Tokenizer:
    """A vocab.txt: BERT's word pieces in the order of their ids, or whole words with or without ids."""
    lines = [line.removesuffix("\r") for line in content.rstrip("\r\n").split("\n")]
    if all(numbered := [re.fullmatch(r"(\S+)\s+(\d+)\s*", line) for line in lines if line.strip()]):
        return WordList(name, {found[1]: int(found[2]) for found in numbered if found})
    ids = {line.strip(): index for index, line in enumerate(lines)}
    if not {"[CLS]", "[SEP]", "[UNK]"} <= ids.keys():
        return WordList(name, ids)
    pieces = {"unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
    cleaning = {"clean_text": True, "handle_chinese_chars": True, "strip_accents": None}
    return _Parts(
        {"type": "WordPiece", "vocab": ids, **pieces},
        {"type": "BertPreTokenizer"},
        {"type": "WordPiece", "prefix": "##", "cleanup": True},
        {"type": "BertNormalizer", "lowercase": _is_lower(ids), **cleaning},
        {"type": "BertProcessing", "cls": ["[CLS]", ids["[CLS]"]], "sep": ["[SEP]", ids["[SEP]"]]},
    ).tokenizer(name)


def from_merges(name: str, vocabulary: str, merges: str) -> Tokenizer:
    """GPT-2's vocab.json and merges.txt, or RoBERTa's."""
    ids = json.loads(vocabulary)
    pairs = [line.split(" ") for line in merges.splitlines() if line and not line.startswith("#version")]
    bytewise = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
    parts = _Parts({"type": "BPE", "vocab": ids, "merges": pairs}, bytewise, bytewise)
    if {"<s>", "</s>", "<mask>"} <= set(ids):
        around = {"type": "BertProcessing", "cls": ["<s>", ids["<s>"]], "sep": ["</s>", ids["</s>"]]}
        parts = parts._replace(post_processor=around)
    return parts.tokenizer(name)


def _is_lower(ids: dict[str, int]) -> bool:
    words = [word for word in ids if word.isalpha()]
    return sum(word != word.lower() for word in words) <= len(words) // 200
