"""Text for a model that takes tokens: windows of one running text, or a sample for each line or row."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice

import numpy as np

from quantscope.quant.base import text
from quantscope.quant.samples.delimited import text_lines
from quantscope.quant.samples.npy import StoredArray, stored_arrays
from quantscope.quant.samples.readers import text_records
from quantscope.quant.samples.readers.reader import Opened, Reader, Row, Source
from quantscope.quant.samples.readers.strings import takes_strings
from quantscope.quant.samples.readers.text_records import Record, holds_words
from quantscope.quant.samples.request import DataError
from quantscope.quant.samples.scaling import Scaling
from quantscope.quant.samples.text.finding import cached_decoder
from quantscope.quant.samples.text.passage import CachedDecoder, Passage
from quantscope.quant.samples.text.ports import TextPorts
from quantscope.quant.samples.text.tokenizer_files import open_tokenizer, tokenizer_needed
from quantscope.quant.samples.text.tokenizers import Tokenizer
from quantscope.schema.dtypes import Array

# Without a limit. Of 52 windows of 256 tokens, 33 are fitted on, 6 set aside and 13 held out.
_USUAL_TOKENS, _FEWEST_WINDOWS, _MOST_WINDOWS, _USUAL_TEXTS = 52 * 256, 16, 128, 512
_CHARACTERS_READ, _CHARACTERS_A_TOKEN = 2**21, 16
_MOST_UNKNOWN = 0.3
_MORE = "Raise the limit for more (--samples)."

_Records = Callable[[Source], Iterator[Record]]


@dataclass(frozen=True, slots=True)
class TextRows:
    ports: TextPorts
    passages: tuple[Passage, ...]
    names: tuple[str, ...]
    padding: int

    @property
    def count(self) -> int:
        return len(self.passages)

    def __iter__(self) -> Iterator[Row]:
        for passage, name in zip(self.passages, self.names, strict=True):
            yield passage.inputs(self.ports, self.padding), name

    def opened(self) -> Opened:
        scalings = tuple(map(Scaling, self.ports.inputs))
        return Opened(self, scalings=scalings, streams=(self.count,), passages=self.passages)


def _open(records_of: _Records, source: Source) -> Opened:
    ports, decoder = _takers(source)
    tokenizer = open_tokenizer(source.model, source.request.tokenizer, ports.is_causal)
    if tokenizer is None:
        raise tokenizer_needed(source.model, _title(source))
    if source.request.mean or source.request.std:
        raise DataError(f"{_title(source)} holds text, which has no mean or std (--mean, --std).")
    source.progress.report("Reading the text", 0)
    files = (replace(source, names=(name,)) for name in source.names)
    # A model whose texts end with a special token, as BERT's do, does not write them on.
    if decoder or (ports.is_causal and not tokenizer.suffix):
        ids = _running_text(records_of, files, tokenizer, ports, source)
        opened = _windows(ids, ports, decoder, tokenizer, source)
    else:
        opened = _each_text([r for file in files for r in records_of(file)], ports, tokenizer, source)
    _check_tokens(np.concatenate([passage.ids for passage in opened.passages]), ports, tokenizer, source)
    return opened


def _title(source: Source) -> str:
    return str(source.file if source.is_lone else source.folder)


def _takers(source: Source) -> tuple[TextPorts, CachedDecoder | None]:
    ports, decoder = source.text, cached_decoder(source.model)
    if decoder and source.states:
        raise DataError("Text goes through the model's cache by itself, so no state is named (--state).")
    if ports and ports.caches and decoder:
        return decoder.decode, decoder
    if not ports or "tokens" not in ports.roles:
        names = text.listed([f"{port.name} ({port.dtype.label})" for port in source.entry.inputs])
        raise DataError(
            f"{_title(source)} holds text, which needs a model with one input of token ids. This one takes "
            f"{names}. Give an .npz with an array for each input."
        )
    if ports.unknown:
        raise DataError(
            f"Text fills tokens, masks, types, positions and caches, but the model also takes "
            f"{text.listed(ports.unknown)}. Give an .npz with an array for each input."
        )
    if ports.caches:
        raise DataError("The model keeps a cache, but has no signature that decodes one token from it.")
    return ports, None


def _running_text(
    records_of: _Records, files: Iterable[Source], tokenizer: Tokenizer, ports: TextPorts, source: Source
) -> Array:
    """Files and records follow one another like paragraphs."""

    def stretches(file: Source) -> Iterator[str]:
        if records_of is text_records.of_lines:
            yield from (line.replace("\r\n", "\n") for line in text_lines(file.file))
            yield "\n\n"
        else:
            yield from ("\n".join(record.texts) + "\n\n" for record in records_of(file))

    room = max(_CHARACTERS_READ, (source.request.limit or 0) * ports.context * _CHARACTERS_A_TOKEN)
    kept = []
    for stretch in (stretch for file in files for stretch in stretches(file)):
        kept.append(stretch[:room])
        if (room := room - len(stretch)) <= 0:
            source.remarks.notes.append(f"Only the beginning of {_title(source)} is read.")
            break
    return np.array(tokenizer.encode(["".join(kept).strip()])[0], np.int32)


def _windows(
    ids: Array, ports: TextPorts, decoder: CachedDecoder | None, tokenizer: Tokenizer | None, source: Source
) -> Opened:
    prefix = np.array(tokenizer.prefix if tokenizer and ports.context > 1 else [], np.int32)
    if len(prefix) + len(ids) < 2:
        raise DataError(f"{_title(source)} holds too little text: there is no token to predict.")
    lengths = decoder.lengths if decoder else [ports.length]
    stride, limit = max(1, max(lengths) - len(prefix)), source.request.limit
    total = max(1, len(ids) // stride)
    usual = _USUAL_TOKENS // max(1, max(lengths) - (decoder.steps + 1 if decoder else 0))
    chosen = _spread(total, max(_FEWEST_WINDOWS, min(_MOST_WINDOWS, usual)))
    if limit or source.request.is_stream:
        chosen = list(range(min(total, limit or total)))
    passages = []
    for turn, (number, length) in enumerate(zip(chosen, cycle(lengths))):
        own = np.concatenate([prefix, ids[number * stride : (number + 1) * stride]])[:length]
        said = tokenizer.decode(own.tolist()) if tokenizer else ""
        passages.append(decoder.passage(own, turn, said) if decoder else Passage(own, said))
    name = source.names[0] if source.is_lone else source.folder.path.name
    how = [
        f"{name} is one running text of {text.counted(len(ids), 'token')}, in windows of {max(lengths):,}."
    ]
    if decoder and decoder.prefills:
        how.append(
            f"Each is prefilled, and then decoded for its last {text.counted(decoder.steps, 'token')}."
        )
    if len(chosen) < total and not limit:
        how.append(f"{len(chosen):,} of {total:,} are used, spread evenly. {_MORE}")
    source.remarks.notes.append(" ".join(how))
    names = tuple(f"{name} window {number + 1}" for number in chosen)
    return TextRows(ports, tuple(passages), names, tokenizer.padding if tokenizer else 0).opened()


def _spread(total: int, most: int) -> list[int]:
    taken = min(total, most)
    return [number * total // taken for number in range(taken)]


def _each_text(records: list[Record], ports: TextPorts, tokenizer: Tokenizer, source: Source) -> Opened:
    request, remarks, total = source.request, source.remarks, len(records)
    if not records:
        raise DataError(f"{_title(source)} holds no samples.")
    # Labels from another file are counted against all the texts.
    needs_all = request.is_stream or (request.labels and not request.has_labels_in(source.file.path))
    if total > _USUAL_TEXTS and not (request.limit or needs_all):
        records = [records[number] for number in _spread(total, _USUAL_TEXTS)]
        remarks.notes.append(f"{len(records):,} of the {total:,} texts are used, spread evenly. {_MORE}")
    encoded = iter(tokenizer.encode([said for record in records for said in record.texts]))
    passages, cut = [], 0
    for number, record in enumerate(records):
        texts = list(islice(encoded, len(record.texts)))
        ids, second = tokenizer.wrapped(texts, ports.length)
        whole = len(tokenizer.prefix) + sum(len(own) + len(tokenizer.suffix) for own in texts)
        cut += len(ids) < whole and number < (request.limit or total)
        passages.append(
            Passage(np.array(ids or [tokenizer.padding], np.int32), "\n".join(record.texts), second)
        )
    if cut:
        remarks.notes.append(
            f"Only the first {ports.length:,} tokens of {text.counted(cut, 'longer text')} are used."
        )
    names = tuple(f"{record.file} line {record.line}" for record in records)
    labels = [record.label for record in records if record.label is not None]
    if 0 < len(labels) < len(records):
        bare = next(name for name, record in zip(names, records, strict=True) if record.label is None)
        remarks.warnings.append(
            f"No accuracy is measured: {text.plain(bare)} has no label, though others do."
        )
    return replace(
        TextRows(ports, tuple(passages), names, tokenizer.padding).opened(),
        labels=labels if len(labels) == len(records) else None,
        files={} if source.is_lone else Counter(record.file for record in records),
    )


def _check_tokens(ids: Array, ports: TextPorts, tokenizer: Tokenizer, source: Source) -> None:
    sizes = f"{tokenizer.name} has {tokenizer.size:,} tokens, and the model {ports.vocabulary:,}"
    advice = "Give the tokenizer that the model was trained with (--tokenizer)."
    if 0 < ports.vocabulary <= ids.max():
        raise DataError(f"The tokenizer does not fit the model: {sizes}. {advice}")
    # Tables are often padded to a round number, and tokenizers given a few more special tokens.
    if ports.vocabulary and not 0.9 < tokenizer.size / ports.vocabulary < 1.02:
        source.remarks.doubt("tokenizer", f"The tokenizer may be another model's: {sizes}. {advice}")
    elif (share := float(np.isin(ids, tokenizer.unknown).mean())) > _MOST_UNKNOWN:
        said = f"{tokenizer.name} does not know {text.share(share)} of the tokens in {_title(source)}."
        source.remarks.doubt("tokenizer", f"{said} Check that it suits the text's language.")


def _token_array(source: Source) -> StoredArray | None:
    """An array of ids that is all that a KV-cache model is given."""
    if not (source.is_lone and source.text and source.text.caches and cached_decoder(source.model)):
        return None
    with stored_arrays(source.file) as stored:
        arrays = list(stored.values())
    return arrays[0] if len(arrays) == 1 and arrays[0].dtype.kind in "iu" and arrays[0].shape else None


def _open_ids(source: Source) -> Opened:
    """Its rows follow one another as one running text."""
    array, (ports, decoder) = _token_array(source), _takers(source)
    assert array
    rows = max(1, _CHARACTERS_READ // max(1, math.prod(array.shape[1:])))
    ids = np.concatenate([np.zeros(0, np.int64), *islice(array.rows(), rows)], axis=None)
    if ports.vocabulary and (wrong := ids[(ids < 0) | (ids >= ports.vocabulary)]).size:
        raise DataError(f"{array} holds the id {wrong[0]}, but the model has {ports.vocabulary:,} tokens.")
    return _windows(ids.astype(np.int32), ports, decoder, None, source)


def _is_text(source: Source) -> bool:
    is_meant = source.text is not None or source.request.tokenizer is not None
    # With a tokenizer at hand, a table that has lost its texts should be told so, and not about shapes.
    ports = source.text if source.request.tokenizer else None
    width = ports.length if ports and not ports.is_dynamic else 0
    return is_meant and not takes_strings(source.entry) and holds_words(source.file, width)


ID_READER = Reader((".npy", ".npz"), _open_ids, claims=lambda source: _token_array(source) is not None)
TABLE_READER = Reader((".csv", ".tsv"), partial(_open, text_records.of_table), claims=_is_text)
RECORD_READER = Reader(
    (".jsonl", ".ndjson"),
    partial(_open, text_records.of_json_lines),
    claims=lambda source: source.is_lone or bool(source.text),
)
LINE_READER = Reader((".txt",), partial(_open, text_records.of_lines), claims=_is_text)
