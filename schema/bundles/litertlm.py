"""LiteRT-LM's format: a flatbuffer that lists sections, and then the sections."""

import struct
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from quantscope.schema import limits
from quantscope.schema.errors import ModelError, damaged, truncated
from quantscope.schema.model import MODEL_PART, Part
from quantscope.schema.sources import FileSpan, InMemory, Source, read_all, total_size
from quantscope.schema.tflite.decoder import Decoder
from quantscope.schema.tflite.tables import Field, Table

MAGIC = b"LITERTLM"
HF_TOKENIZER, SP_TOKENIZER, WEIGHTS = "HF_Tokenizer_Zlib", "SP_Tokenizer", "TFLiteWeights"
_KINDS = {
    1: "GenericBinaryData",
    3: MODEL_PART,
    4: SP_TOKENIZER,
    5: "LlmMetadataProto",
    6: HF_TOKENIZER,
    7: WEIGHTS,
    8: "EmbeddingMetadataProto",
    9: "ExecutorMetadataProto",
    10: "TtsMetadataProto",
    11: "AsrMetadataProto",
}
_PREAMBLE = struct.Struct("<8s3I4xQ")  # the magic, the version, and where the header ends
_MAJOR_VERSION = 1
_ALIGNMENT = 2**14  # The runtime maps each section by itself.
_BEGIN, _END = 1, 2
_HEADER = Table("Header", "system", "sections")
_LIST = Table("SectionList", "entries")
_SECTION = Table("Section", "items", Field("begin", "Q"), Field("end", "Q"), Field("kind", "B"))
_ITEM = Table("Item", "key", Field("tag", "B"), "value")
_TEXT = Table("Text", "value")
_NUMBERS = {
    tag: Table("Number", Field("value", code)) for tag, code in enumerate("BbHhIif? Qqd", 1) if code != " "
}
_TEXT_TAG = 9


class _Section(NamedTuple):
    begin: int
    end: int
    kind: str
    items: dict[str, str]
    places: tuple[int, int]  # in the file, of the header's fields for `begin` and `end`


def read_parts(whole: FileSpan) -> tuple[Part, ...]:
    header_end, sections = _read_header(whole)
    limits.check(len(sections), limits.BUNDLE_PARTS, "sections")
    for section in sections:
        if not header_end <= section.begin <= section.end:
            raise damaged(f"its header puts the {section.kind} section in an impossible place")
        if section.end > whole.nbytes:
            raise truncated(f"{section.kind} section")
    for first, second in pairwise(sorted(sections, key=lambda section: section[:2])):
        if first.end > second.begin:
            raise damaged(f"its {first.kind} and {second.kind} sections overlap")
    return tuple(
        Part(name, section.kind, whole.within(section.begin, section.end), tuple(section.items.items()))
        for name, section in zip(_names(sections), sections, strict=True)
    )


def replaced(whole: FileSpan, part: Part, pieces: list[Source]) -> list[Source]:
    """The bundle with `pieces` for `part`. Nothing else changes but the header's offsets and the padding."""
    header_end, sections = _read_header(whole)
    begin = part.data.offset - whole.offset
    end, new_end = begin + part.data.nbytes, begin + total_size(pieces)
    rest = min((section.begin for section in sections if section.begin >= end), default=None)
    rest, padding = (end, 0) if rest is None else (rest, (rest - new_end) % _ALIGNMENT)
    header = bytearray(read_all(whole.within(0, header_end)))
    shift = new_end + padding - rest
    for section in sections:
        if section.begin >= end:
            struct.pack_into("<Q", header, section.places[0], section.begin + shift)
            struct.pack_into("<Q", header, section.places[1], section.end + shift)
        elif section[:2] == (begin, end):
            struct.pack_into("<Q", header, section.places[1], new_end)
    before, after = whole.within(header_end, begin), whole.within(rest, whole.nbytes)
    return [InMemory(bytes(header)), before, *pieces, InMemory(bytes(padding)), after]


def _read_header(whole: FileSpan) -> tuple[int, list[_Section]]:
    if whole.nbytes < _PREAMBLE.size:
        raise truncated("header")
    _, *version, end = _PREAMBLE.unpack(read_all(whole.within(0, _PREAMBLE.size)))
    if version[0] != _MAJOR_VERSION:
        raise ModelError(
            f"it is a LiteRT-LM bundle of version {'.'.join(map(str, version))}, "
            f"and Quantscope reads version {_MAJOR_VERSION}"
        )
    if not _PREAMBLE.size < end <= limits.BUNDLE_HEADER_BYTES:
        raise damaged(f"its header claims to end at byte {end:,}")
    if end > whole.nbytes:
        raise truncated("header")
    decoder = Decoder(InMemory(read_all(whole.within(_PREAMBLE.size, end))))
    try:
        _, listed = decoder.table(decoder.root(), _HEADER)
        positions = decoder.positions(decoder.table(listed, _LIST)[0]) if listed else []
        return end, [_section(decoder, position) for position in positions]
    except ModelError as error:  # The decoder's own words are about a model's graph.
        raise damaged("the list of sections in its header cannot be read") from error


def _section(decoder: Decoder, position: int) -> _Section:
    items, begin, end, code = decoder.table(position, _SECTION)
    found = {}
    for key, tag, value in decoder.tables(items, _ITEM):
        if value and tag == _TEXT_TAG:
            found[decoder.text(key)] = decoder.text(*decoder.table(value, _TEXT))
        elif value and tag in _NUMBERS:
            found[decoder.text(key)] = str(*decoder.table(value, _NUMBERS[tag]))
    first, second = (_PREAMBLE.size + decoder.place(position, slot) for slot in (_BEGIN, _END))
    return _Section(begin, end, _KINDS.get(code, f"type {code}"), found, (first, second))


def _names(sections: list[_Section]) -> Iterator[str]:
    """A model goes by its role. Other sections go by their kind, and the role of the model they serve."""
    for section in sections:
        role = section.items.get("model_type")
        yield (
            section.kind if not role else role if section.kind == MODEL_PART else f"{section.kind} of {role}"
        )
