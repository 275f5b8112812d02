"""Reads flatbuffer tables from a source, a page at a time, checking every position."""

import struct
from typing import Any, NamedTuple

import numpy as np

from quantscope.schema import limits
from quantscope.schema.dtypes import Array
from quantscope.schema.errors import ModelError, damaged, truncated
from quantscope.schema.model import UNNAMED
from quantscope.schema.sources import Source
from quantscope.schema.tflite.tables import OFFSET, Table, vector_format

_PAGE_BITS = 14
_IN_PAGE = 2**_PAGE_BITS - 1
_CACHED_PAGES = 512
_INT32 = struct.Struct("<i")
_UINT32 = struct.Struct("<I")


class _Shape(NamedTuple):
    """What one vtable says: how to unpack all the fields of its tables at once."""

    packed: struct.Struct
    slots: list[int]
    offsets: list[tuple[int, int]]  # slot, and place in the table, of each field that points elsewhere


class Decoder:
    """Positions count from the source's start. Position 0 stands for an absent field."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._size = source.nbytes
        self._pages: dict[int, bytes] = {}
        self._shapes: dict[tuple[int, Table], _Shape] = {}
        self._arrays: dict[tuple[int, str], Array] = {}
        # Tables may be shared, so a small file could otherwise unfold without end.
        self._allowance = min(limits.STRUCTURE_BYTES, 2**20 + 64 * self._size)
        self.extent = 0  # the end of the furthest thing referred to so far
        self.unknown: set[str] = set()

    def root(self) -> int:
        return int(self._unpack(_UINT32, 0)[0])

    def table(self, position: int, table: Table) -> list[Any]:
        """The fields in slot order, with offsets turned into positions."""
        vtable = position - self._unpack(_INT32, position)[0]
        packed, slots, offsets = self._shapes.get((vtable, table)) or self._read_vtable(vtable, table)
        values = table.defaults.copy()
        for index, value in enumerate(self._unpack(packed, position)):
            values[slots[index]] = value
        for slot, place in offsets:
            values[slot] += position + place
        return values

    def place(self, position: int, slot: int) -> int:
        """Where a field is stored, for a table that has been read and has it."""
        vtable = position - self._unpack(_INT32, position)[0]
        return position + int.from_bytes(self._read(vtable + 4 + 2 * slot, 2), "little")

    def count(self, position: int) -> int:
        return self._unpack(_UINT32, position)[0] if position else 0

    def positions(self, position: int) -> list[int]:
        """Where the tables in a vector are."""
        limits.check(self._fitting_count(position, 4), limits.LIST_ENTRIES, "entries in one list")
        return [position + 4 + 4 * i + step for i, step in enumerate(self.scalars(position, "I") or ())]

    def tables(self, position: int, table: Table) -> list[list[Any]]:
        return [self.table(entry, table) for entry in self.positions(position)]

    def scalars(self, position: int, code: str = "i") -> tuple[Any, ...] | None:
        if not position:
            return None
        return self._unpack(vector_format(self._unpack(_UINT32, position)[0], code), position + 4)

    def array(self, position: int, code: str) -> Array | None:
        if not position:
            return None
        if (position, code) not in self._arrays:
            content = self._read(position + 4, self.count(position) * struct.calcsize(code))
            self._arrays[position, code] = np.frombuffer(content, code)
        return self._arrays[position, code]

    def content(self, position: int) -> bytes:
        return self._read(position + 4, self.count(position)) if position else b""

    def text(self, position: int) -> str:
        # Bytes that are not UTF-8 survive as surrogates and are written back as they were.
        return self.content(position).decode(errors="surrogateescape") if position else UNNAMED

    def claim(self, start: int, length: int, part: str) -> None:
        """Checks that a span exists, without reading it."""
        if start + length > self._size:
            raise truncated(part)
        self.extent = max(self.extent, start + length)

    def _fitting_count(self, position: int, width: int) -> int:
        count = self.count(position)
        self.claim(position, count * width, "graph")
        return count

    def _read_vtable(self, position: int, table: Table) -> _Shape:
        if position < 0:
            raise damaged(f"a {table.name} table points before the start")
        slot_count = struct.unpack("<H", self._read(position, 2))[0] // 2 - 2
        if slot_count < 0:
            raise damaged(f"a {table.name} table is blank, as after an incomplete download")
        places = struct.unpack(f"<{slot_count}H", self._read(position + 4, 2 * slot_count))
        if any(places[len(table.fields) :]):
            self.unknown.add(f"a field of {table.name}")
        layout, end, slots, offsets = "<", 0, [], []
        for place, slot in sorted((p, slot) for slot, p in enumerate(places[: len(table.fields)]) if p):
            code = table.fields[slot].code
            if place < max(end, 4):
                raise damaged(f"the fields of a {table.name} table overlap")
            if code == OFFSET:
                code = "I"
                offsets.append((slot, place))
            layout += f"{place - end}x{code}"
            end = place + struct.calcsize(code)
            slots.append(slot)
        shape = self._shapes[position, table] = _Shape(struct.Struct(layout), slots, offsets)
        return shape

    def _read(self, position: int, length: int) -> bytes:
        content: bytes = self._unpack(vector_format(length, "s"), position)[0]
        return content

    def _unpack(self, packed: struct.Struct, position: int) -> tuple[Any, ...]:
        length = packed.size
        end = position + length
        if end > self.extent:
            self.claim(position, length, "graph")
        self._allowance -= length
        if self._allowance < 0:
            raise ModelError("its names, shapes and tables unfold to more than Quantscope's limit")
        number = position >> _PAGE_BITS
        if end >> _PAGE_BITS != number:
            return packed.unpack(self._source.read(position, end).data)
        return packed.unpack_from(self._pages.get(number) or self._read_page(number), position & _IN_PAGE)

    def _read_page(self, number: int) -> bytes:
        if len(self._pages) >= _CACHED_PAGES:
            self._pages.clear()
        start = number << _PAGE_BITS
        page = self._source.read(start, min(self._size, start + _IN_PAGE + 1)).tobytes()
        return self._pages.setdefault(number, page)
