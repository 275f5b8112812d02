"""Finds protobuf fields without reading their content, which the protobuf library cannot do.

That keeps weights in the file until they are wanted, and lets unchanged nodes be copied byte for byte.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from quantscope.schema.sources import InMemory, Source

_VARINT, _FIXED64, _SIZED, _FIXED32 = 0, 1, 2, 5
_LONGEST_VARINT = 10
_PAGE_BYTES = 2**14


class Malformed(Exception):
    """The bytes are not the protobuf message that they should be."""


class CutShort(Malformed):
    """A field runs past the end of what holds it."""


class Field(NamedTuple):
    number: int
    is_sized: bool  # a string, a message or a packed list
    start: int  # of its tag
    content: int
    stop: int


class Scanner:
    def __init__(self, source: Source) -> None:
        self.source = source
        self._size = source.nbytes
        self._page, self._page_start = b"", 0

    def fields(self, position: int, stop: int) -> Iterator[Field]:
        while position < stop:
            field = self.field_at(position, stop)
            if field.stop > stop:
                raise CutShort
            yield field
            position = field.stop

    def inside(self, field: Field, number: int) -> list[Field]:
        return [f for f in self.fields(field.content, field.stop) if f.number == number and f.is_sized]

    def field_at(self, start: int, stop: int) -> Field:
        """The field as it claims to be: it may end after `stop`."""
        header = self.read(start, min(stop, start + 2 * _LONGEST_VARINT))
        tag, used = _read_varint(header, 0)
        kind = tag & 7
        if kind == _SIZED:
            length, used = _read_varint(header, used)
        elif kind == _VARINT:
            length = _read_varint(header, used)[1] - used
        elif kind in (_FIXED32, _FIXED64):
            length = 4 if kind == _FIXED32 else 8
        else:
            raise Malformed
        if tag < 8:
            raise Malformed
        return Field(tag >> 3, kind == _SIZED, start, start + used, start + used + length)

    def read(self, start: int, stop: int) -> bytes:
        if stop - start > _PAGE_BYTES:
            return self.source.read(start, stop).tobytes()
        if start < self._page_start or stop > self._page_start + len(self._page):
            self._page = self.source.read(start, min(self._size, start + _PAGE_BYTES)).tobytes()
            self._page_start = start
        return self._page[start - self._page_start : stop - self._page_start]


def _read_varint(content: bytes, position: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(content[position : position + _LONGEST_VARINT]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, position + count + 1
    raise CutShort if len(content) < position + _LONGEST_VARINT else Malformed


def field_header(number: int, length: int) -> bytes:
    """What precedes `length` bytes in a sized field whose number is below 16."""
    header = bytearray([number << 3 | _SIZED])
    while length >= 0x80:
        header.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*header, length])


def wrapped(number: int, pieces: Sequence[Source], before: bytes = b"") -> list[Source]:
    """`pieces` as the content of one field, which follows the encoded fields `before`."""
    return [InMemory(before + field_header(number, sum(piece.nbytes for piece in pieces))), *pieces]
