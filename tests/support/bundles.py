"""Builds `.litertlm` and `.task` bundles, and takes them apart, with no code of the product's."""

import io
import struct
import zipfile
import zlib

import flatbuffers
from flatbuffers.number_types import Uint8Flags, Uint64Flags

MODEL, SENTENCEPIECE, LLM_METADATA, HUGGING_FACE = 3, 4, 5, 6
BLOCK = 16_384


def model_section(content, role="tf_lite_prefill_decode"):
    return MODEL, {"model_type": role}, content


def tokenizer_section(tokenizer_json, **items):
    return HUGGING_FACE, items, struct.pack("<Q", len(tokenizer_json)) + zlib.compress(tokenizer_json)


def litertlm(path, model, tokenizer_json=None, sentencepiece=None):
    """The usual bundle: metadata, perhaps a tokenizer, and one model. All are given as bytes."""
    sections = [(LLM_METADATA, {}, b"\x28\x80\x04")]
    sections += [tokenizer_section(tokenizer_json)] if tokenizer_json else []
    sections += [(SENTENCEPIECE, {}, sentencepiece)] if sentencepiece else []
    path.write_bytes(litertlm_bytes([*sections, model_section(model)]))
    return path


def litertlm_bytes(sections):
    """Each section is a type, a dict of items and its bytes."""
    builder, body, listed = flatbuffers.Builder(), b"", []

    def table(*fields):
        builder.StartObject(len(fields))
        for slot, (kind, value) in enumerate(fields):
            getattr(builder, f"Prepend{kind}Slot")(slot, value, 0)
        return builder.EndObject()

    def vector(handles):
        builder.StartVector(4, len(handles), 4)
        for handle in reversed(handles):
            builder.PrependUOffsetTRelative(handle)
        return "UOffsetTRelative", builder.EndVector()

    def items(pairs):
        def text(value):
            return "UOffsetTRelative", builder.CreateString(value)

        return vector(
            [table(text(key), ("Uint8", 9), ("UOffsetTRelative", table(text(v)))) for key, v in pairs.items()]
        )

    for kind, pairs, content in sections:
        body += bytes(-len(body) % BLOCK)
        begin = BLOCK + len(body)
        body += content
        listed.append(table(items(pairs), ("Uint64", begin), ("Uint64", BLOCK + len(body)), ("Uint8", kind)))
    lists = table(items({"uuid": "3f2a"})), table(vector(listed))
    builder.Finish(table(*(("UOffsetTRelative", handle) for handle in lists)))
    header = builder.Output()
    return (b"LITERTLM" + struct.pack("<3I4xQ", 1, 7, 0, 32 + len(header)) + header).ljust(
        BLOCK, b"\0"
    ) + body


def sections_of(content):
    """The type, the offset and the bytes of each section."""

    def follow(position):
        return flatbuffers.Table(content, position + struct.unpack_from("<I", content, position)[0])

    root = follow(32)
    listed = follow(root.Pos + root.Offset(6))
    found = []
    for number in range(listed.VectorLen(listed.Offset(4))):
        section = follow(listed.Vector(listed.Offset(4)) + 4 * number)
        begin, end = (section.GetSlot(slot, 0, Uint64Flags) for slot in (6, 8))
        found.append((section.GetSlot(10, 0, Uint8Flags), begin, content[begin:end]))
    return found


def task(path, entries, **options):
    path.write_bytes(task_bytes(entries, **options))
    return path


def task_bytes(entries, alignment=4, zip64=False):
    """As MediaPipe writes one: zeros before each entry, the first too, so that its data is aligned."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in entries.items():
            header = 30 + len(name.encode()) + 20 * zip64
            stream.write(bytes(alignment - (stream.tell() + header) % alignment))
            archive.start_dir = stream.tell()
            with archive.open(zipfile.ZipInfo(name, (2024, 5, 6, 7, 8, 10)), "w", force_zip64=zip64) as entry:
                entry.write(content)
    return stream.getvalue()


def entries_of(content):
    """The bytes of each entry, which must match its checksum."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}
