"""MediaPipe's format: a zip whose entries are stored uncompressed and aligned, and may be bundles themselves.

`zipfile` lists the entries. It would write every header anew, so an entry is replaced by splicing.
"""

import math
import struct
import zipfile
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from quantscope.schema import limits
from quantscope.schema.bundles.parts import checksum
from quantscope.schema.dtypes import Array
from quantscope.schema.errors import ModelError, damaged, truncated
from quantscope.schema.model import MODEL_PART, Part
from quantscope.schema.sources import FileSpan, InMemory, Source, SourceStream, read_all, total_size
from quantscope.schema.tflite.tables import IDENTIFIER

HEAD_BYTES = 2**16  # The padding before the first entry is shorter than this.
_LOCAL, _END, _END64, _LOCATOR = b"PK\x03\x04", b"PK\x05\x06", b"PK\x06\x06", b"PK\x06\x07"
_MOST_OTHER_BYTES = 64  # before the first entry, if they are not zeros
_LOCAL_BYTES, _CENTRAL_BYTES = 30, 46
_ENCRYPTED, _HAS_DESCRIPTOR = 0x1, 0x8
_ELSEWHERE = 0xFFFFFFFF  # in a field whose value is in the Zip64 extension
_LEAST_ALIGNMENT, _MOST_ALIGNMENT = 16, 2**16


class _Entry(NamedTuple):
    listed: zipfile.ZipInfo
    start: int  # of its data

    @property
    def stop(self) -> int:
        return self.start + self.listed.compress_size


def first_entry(head: bytes) -> int | None:
    """Where the zip starts, if a file that begins with `head` is one."""
    start = head.find(_LOCAL)
    return start if start >= 0 and (start <= _MOST_OTHER_BYTES or not any(head[:start])) else None


def read_parts(whole: FileSpan, prefix: str = "", depth: int = 0) -> tuple[Part, ...]:
    limits.check(depth, limits.BUNDLE_DEPTH, "levels of bundles within bundles")
    parts = []
    for entry in _read_directory(whole, prefix)[0]:
        listed, data = entry.listed, whole.within(entry.start, entry.stop)
        if listed.is_dir():
            continue
        name, lower = prefix + listed.filename, listed.filename.lower()
        method = None if listed.flag_bits & _ENCRYPTED else listed.compress_type
        head = read_all(data.within(0, HEAD_BYTES)) if method == zipfile.ZIP_STORED else b""
        inner: tuple[Part, ...] = ()
        if head[4:8] == IDENTIFIER:
            kind = MODEL_PART
        elif lower.endswith(".task") and first_entry(head) is not None:
            kind, inner = "Bundle", read_parts(data, f"{name}/", depth + 1)
        else:  # One that is only named as a model is damaged or compressed, and opening it says so.
            is_named = lower.startswith("tf_lite_") or lower.endswith((".tflite", ".lite"))
            kind = MODEL_PART if is_named and not lower.startswith("__macosx/") else "File"
        parts.append(Part(name, kind, data, (), inner, method, listed.CRC))
    return tuple(parts)


def replaced(whole: FileSpan, part: Part, pieces: list[Source]) -> list[Source]:
    """The bundle with `pieces` for `part`. Nothing else changes but offsets, and the padding after it."""
    entries, directory = _read_directory(whole, "")
    own = next(entry for entry in entries if whole.offset + entry.start == part.data.offset)
    size, header = total_size(pieces), own.listed.header_offset
    later = [entry.listed.header_offset for entry in entries if entry.listed.header_offset > header]
    rest = min(later, default=directory)
    padding = (rest - own.start - size) % _alignment(entries) if later else 0
    shift = own.start + size + padding - rest

    local = bytearray(read_all(whole.within(header, own.start)))
    local[6] &= ~_HAS_DESCRIPTOR  # The sizes stand here now, and not after the data.
    for place, code in _fields(local, _LOCAL_BYTES + _short(local, 26), _short(local, 28), (22, 18)):
        _put(local, place, code, size)

    tail, checksum_place = bytearray(read_all(whole.within(directory, whole.nbytes))), 0
    *records, end = _records(tail, len(entries))
    for entry, record in zip(entries, records, strict=True):
        name, extra = _short(tail, record + 28), _short(tail, record + 30)
        places = record + 24, record + 20, record + 42
        *sizes, offset = _fields(tail, record + _CENTRAL_BYTES + name, extra, places)
        if entry is own:
            tail[record + 8] &= ~_HAS_DESCRIPTOR
            checksum_place = record + 16
            for place, code in sizes:
                _put(tail, place, code, size)
        elif entry.listed.header_offset > header:
            _move(tail, *offset, shift)
    _move_directory(tail, end, shift)

    crc = _Checksum(pieces)
    return [
        whole.within(0, header),
        *_with(local, 14, crc),
        *pieces,
        InMemory(bytes(padding)),
        whole.within(rest, directory),
        *_with(tail, checksum_place, crc),
    ]


def _read_directory(whole: FileSpan, prefix: str) -> tuple[list[_Entry], int]:
    """The entries in the directory's order, and where that starts."""
    cut = damaged(f"the bundle {prefix[:-1]} in it is incomplete") if prefix else truncated("zip archive")
    if not zipfile.is_zipfile(SourceStream(whole)):
        raise cut
    try:
        with zipfile.ZipFile(SourceStream(whole)) as archive:
            listed, directory = archive.infolist(), archive.start_dir
    except (zipfile.BadZipFile, NotImplementedError, OSError, OverflowError, ValueError) as error:
        raise damaged(f"its zip directory cannot be read ({error})") from error
    limits.check(len(listed), limits.BUNDLE_PARTS, "files")
    ordered = sorted(listed, key=lambda each: each.header_offset)
    # In a file that was cut short, the last directory may be that of a zip inside it.
    if ordered and ordered[0].header_offset != first_entry(read_all(whole.within(0, HEAD_BYTES))):
        raise cut
    tail = read_all(whole.within(directory, whole.nbytes))
    if not tail.startswith((_END, _END64), _records(tail, len(listed))[-1]):
        raise damaged("the records of its zip directory have the wrong lengths")
    entries, stop = {}, directory
    for each in reversed(ordered):
        header = read_all(whole.within(each.header_offset, each.header_offset + _LOCAL_BYTES))
        if len(header) < _LOCAL_BYTES or not header.startswith(_LOCAL):
            raise damaged(f"{prefix}{each.filename} is not where its zip directory says")
        entries[each] = _Entry(
            each, each.header_offset + _LOCAL_BYTES + _short(header, 26) + _short(header, 28)
        )
        if entries[each].stop > stop:
            raise damaged(f"{prefix}{each.filename} is longer than the room that it has")
        stop = each.header_offset
    return [entries[each] for each in listed], directory


def _records(tail: bytes | bytearray, count: int) -> list[int]:
    """Where each record of the directory starts, and where the last one ends."""
    starts = [0]
    for _ in range(count):
        starts.append(starts[-1] + _CENTRAL_BYTES + sum(_short(tail, starts[-1] + n) for n in (28, 30, 32)))
    return starts


def _alignment(entries: list[_Entry]) -> int:
    """That which all stored entries have. They are mapped in place, so they must keep it."""
    stored = (entry.start for entry in entries if not entry.listed.compress_type and entry.stop > entry.start)
    return max(_LEAST_ALIGNMENT, math.gcd(_MOST_ALIGNMENT, *stored))


def _short(record: bytes | bytearray, place: int) -> int:
    return int.from_bytes(record[place : place + 2], "little")


def _fields(record: bytearray, extra: int, length: int, places: tuple[int, ...]) -> Iterator[tuple[int, str]]:
    """Where each value really is, and its format: in its own field, or next in the Zip64 extension."""
    stop = extra + length
    while extra < stop and _short(record, extra) != 1:
        extra += 4 + _short(record, extra + 2)
    wide = extra + 4
    for place in places:
        if struct.unpack_from("<I", record, place)[0] == _ELSEWHERE and wide + 8 <= stop:
            yield wide, "<Q"
            wide += 8
        else:
            yield place, "<I"


def _put(record: bytearray, place: int, code: str, value: int) -> None:
    if code == "<I" and value >= _ELSEWHERE:
        raise ModelError("The bundle would grow beyond the 4 GiB that its zip records can describe.")
    struct.pack_into(code, record, place, value)


def _move(record: bytearray, place: int, code: str, shift: int) -> None:
    _put(record, place, code, struct.unpack_from(code, record, place)[0] + shift)


def _move_directory(tail: bytearray, record: int, shift: int) -> None:
    """The records after the directory say where it is."""
    if tail.startswith(_END64, record):
        _move(tail, record + 48, "<Q", shift)
        record += 12 + struct.unpack_from("<Q", tail, record + 4)[0]
    if tail.startswith(_LOCATOR, record):
        _move(tail, record + 8, "<Q", shift)
        record += 20
    if struct.unpack_from("<I", tail, record + 16)[0] != _ELSEWHERE:
        _move(tail, record + 16, "<I", shift)


class _Checksum:
    """Worked out only when it is written, so that a bundle's size is known without reading a weight."""

    nbytes = 4

    def __init__(self, pieces: list[Source]) -> None:
        self._pieces = pieces

    @cached_property
    def _content(self) -> InMemory:
        return InMemory(checksum(self._pieces).to_bytes(self.nbytes, "little"))

    def read(self, start: int, stop: int) -> Array:
        return self._content.read(start, stop)


def _with(record: bytearray, place: int, field: Source) -> list[Source]:
    return [InMemory(bytes(record[:place])), field, InMemory(bytes(record[place + field.nbytes :]))]
