"""Lays out a flatbuffer from its end to its start, with lazy sources standing in for large vectors."""

import struct
from collections.abc import Sequence
from operator import ne
from typing import Any, NamedTuple

from quantscope.schema.dtypes import Array
from quantscope.schema.model import UNNAMED
from quantscope.schema.sources import InMemory, Source
from quantscope.schema.tflite.tables import OFFSET, Table, vector_format

ALIGNMENT = 16
_ALIGNMENTS = {code: max(4, struct.calcsize(code)) for code in "?bBhHiIqQfd"}  # a vector's count needs 4
_PADDING = [bytes(length) for length in range(ALIGNMENT)]
_UINT32 = struct.Struct("<I").pack


class _Shape(NamedTuple):
    packed: struct.Struct
    fields: list[tuple[int, int]]  # the slot and, if it points elsewhere, its place in the table
    has_wide_field: bool
    vtable: int


class Encoder:
    """Methods return a handle: the object's distance from the end. Handle 0 stands for an absent field.

    Equal vectors, strings and vtables are stored once. That matters most for per-channel zero points,
    which are eight bytes of zeros for each channel.
    """

    def __init__(self) -> None:
        self._parts: list[bytes | Source] = []  # last first
        self._size = 0
        self._vectors: dict[tuple[int, bytes], int] = {}
        self._vtables: dict[bytes, int] = {}
        self._shapes: dict[tuple[Table, tuple[bool, ...]], _Shape] = {}

    def table(self, table: Table, *values: Any) -> int:
        """Takes the fields in slot order; those left off the end keep their defaults."""
        present = tuple(map(ne, values, table.defaults))
        shape = self._shapes.get((table, present)) or self._add_vtable(table, present)
        packed, fields, has_wide_field, vtable = shape
        end = self._size + packed.size
        padding = -(end - 4) % 8 if has_wide_field else -end % 4
        handle = end + padding
        stored = [vtable - handle]
        for slot, place in fields:
            stored.append(handle - place - values[slot] if place else values[slot])
        return self._prepend(packed.pack(*stored) + _PADDING[padding])

    def tables(self, handles: Sequence[int]) -> int:
        self._align(0, 4)
        first = self._size + 4 * len(handles)
        steps = [first - 4 * index - handle for index, handle in enumerate(handles)]
        return self._prepend(struct.pack(f"<{len(steps) + 1}I", len(steps), *steps))

    def scalars(self, values: Sequence[Any] | None, code: str = "i") -> int:
        if values is None:
            return 0
        return self._vector(len(values), vector_format(len(values), code).pack(*values), _ALIGNMENTS[code])

    def array(self, values: Array | None, code: str) -> int:
        if values is None:
            return 0
        return self._vector(len(values), values.astype(code, copy=False).tobytes(), _ALIGNMENTS[code])

    def text(self, text: str) -> int:
        if text is UNNAMED:
            return 0
        content = text.encode(errors="surrogateescape")
        return self._vector(len(content), content + b"\0", 4)

    def lazy_bytes(self, source: Source) -> int:
        self._align(source.nbytes, ALIGNMENT)
        self._parts.append(source)
        self._size += source.nbytes
        return self._prepend(_UINT32(source.nbytes))

    def finish(self, root: int, identifier: bytes) -> list[Source]:
        """The file's pieces in order. Their total is a multiple of 16, so alignment holds from both ends."""
        self._align(8, ALIGNMENT)
        self._prepend(_UINT32(self._size + 8 - root) + identifier)
        pieces: list[Source] = []
        run: list[bytes] = []
        for part in reversed(self._parts):
            if isinstance(part, bytes):
                run.append(part)
            else:
                pieces += [InMemory(b"".join(run)), part]
                run = []
        return [*pieces, InMemory(b"".join(run))]

    def _vector(self, count: int, content: bytes, alignment: int) -> int:
        handle = self._vectors.get((count, content))
        if handle is None:
            padding = _PADDING[-(self._size + len(content)) % alignment]
            handle = self._vectors[count, content] = self._prepend(_UINT32(count) + content + padding)
        return handle

    def _add_vtable(self, table: Table, present: tuple[bool, ...]) -> _Shape:
        codes = {slot: table.fields[slot].code.replace(OFFSET, "I") for slot, on in enumerate(present) if on}
        slots = sorted(codes, key=lambda slot: -struct.calcsize(codes[slot]))  # widest first: no padding
        places = [0] * (max(slots, default=-1) + 1)
        length = 4
        for slot in slots:
            places[slot] = length
            length += struct.calcsize(codes[slot])
        vtable = struct.pack(f"<{len(places) + 2}H", 2 * len(places) + 4, length, *places)
        if vtable not in self._vtables:
            self._align(0, 2)
            self._vtables[vtable] = self._prepend(vtable)
        shape = self._shapes[table, present] = _Shape(
            struct.Struct("<i" + "".join(codes[slot] for slot in slots)),
            [(slot, places[slot] if table.fields[slot].code == OFFSET else 0) for slot in slots],
            any(struct.calcsize(code) == 8 for code in codes.values()),
            self._vtables[vtable],
        )
        return shape

    def _align(self, upcoming: int, alignment: int) -> None:
        if padding := -(self._size + upcoming) % alignment:
            self._prepend(_PADDING[padding])

    def _prepend(self, content: bytes) -> int:
        self._parts.append(content)
        self._size += len(content)
        return self._size
