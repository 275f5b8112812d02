"""A part's bytes, unpacked and checked."""

import zipfile
import zlib
from collections.abc import Callable

from quantscope.schema import limits
from quantscope.schema.errors import ModelError, damaged
from quantscope.schema.model import Part
from quantscope.schema.sources import Source, read_all

_STEP_BYTES = 2**20


def content(part: Part) -> bytes:
    """All of a small part, such as a tokenizer. Raises ModelError."""
    limits.check(part.data.nbytes, limits.PACKED_BYTES, f"bytes in {part.name}")
    found = read_all(part.data)
    if part.compression == zipfile.ZIP_DEFLATED:
        found = inflated(found, part.name, -zlib.MAX_WBITS)
    elif part.compression != zipfile.ZIP_STORED:
        raise ModelError(f"{part.name} is encrypted, or compressed by a method that MediaPipe does not read")
    if part.checksum not in (None, zlib.crc32(found)):
        raise _mismatch(part)
    return found


def inflated(packed: bytes, name: str, window: int = zlib.MAX_WBITS) -> bytes:
    stream = zlib.decompressobj(window)
    try:
        found = stream.decompress(packed, limits.PACKED_BYTES + 1)
    except zlib.error as error:
        raise damaged(f"{name} cannot be unpacked ({error})") from error
    limits.check(len(found), limits.PACKED_BYTES, f"bytes or more in {name}")
    if not stream.eof:
        raise damaged(f"{name} is incomplete")
    return found


def checksum(pieces: list[Source], on_step: Callable[[], None] = lambda: None) -> int:
    """The CRC-32 that a zip records."""
    found = 0
    for piece in pieces:
        for start in range(0, piece.nbytes, _STEP_BYTES):
            on_step()
            found = zlib.crc32(piece.read(start, min(piece.nbytes, start + _STEP_BYTES)).data, found)
    return found


def check_intact(part: Part, on_step: Callable[[], None] = lambda: None) -> None:
    """Reads a stored part through, if its bundle records a checksum. `on_step` may raise to stop that."""
    is_checkable = part.checksum is not None and part.compression == zipfile.ZIP_STORED
    if is_checkable and checksum([part.data], on_step) != part.checksum:
        raise _mismatch(part)


def _mismatch(part: Part) -> ModelError:
    return damaged(f"{part.name} does not match its checksum")
