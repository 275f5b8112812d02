"""The zip of label and vocabulary files that may trail a model."""

import io
import os
import zipfile
import zlib

from quantscope.schema import limits
from quantscope.schema.errors import damaged, truncated
from quantscope.schema.model import PackedFile
from quantscope.schema.sources import FileSpan, SourceStream, read_all

_ENTRY_MARK = b"PK\x03\x04"
_EMPTY_MARK = b"PK\x05\x06"
_MOST_PADDING = 4096


def read_trailer(whole: FileSpan, model_end: int) -> tuple[list[PackedFile], int]:
    """The packed files after the model, and how many bytes there are something else."""
    head = read_all(whole.within(model_end, model_end + _MOST_PADDING))
    if _ENTRY_MARK not in head and _EMPTY_MARK not in head:
        rest = head.strip(b"\0")
        if rest and _ENTRY_MARK.startswith(rest):
            raise truncated("packed files")
        return [], whole.nbytes - model_end if rest else 0
    with SourceStream(whole) as stream:
        if not zipfile.is_zipfile(stream):
            raise truncated("packed files")
        try:
            with zipfile.ZipFile(stream) as archive:
                entries = archive.infolist()
                limits.check(len(entries), limits.PACKED_FILES, "packed files")
                limits.check(sum(e.file_size for e in entries), limits.PACKED_BYTES, "bytes of packed files")
                return [_read_entry(archive, entry) for entry in entries], 0
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
            raise damaged(f"its packed files cannot be read ({error})") from error


def _read_entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> PackedFile:
    # Only these two methods unpack in bounded memory.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("they use a compression method that TFLite's libraries do not read")
    with archive.open(entry) as stream:
        return PackedFile(entry.filename, stream.read(entry.file_size), entry.date_time, entry.compress_type)


class _Tail(io.BytesIO):
    """The end of a longer file: a zip records positions from the start of the whole."""

    def __init__(self, start: int) -> None:
        super().__init__()
        self._start = start

    def tell(self) -> int:
        return self._start + super().tell()

    def seek(self, position: int, whence: int = os.SEEK_SET, /) -> int:
        return self._start + super().seek(position - self._start * (whence == os.SEEK_SET), whence)


def write_trailer(files: list[PackedFile], start: int) -> bytes:
    if not files:
        return b""
    tail = _Tail(start)
    with zipfile.ZipFile(tail, "w") as archive:
        for packed in files:
            archive.writestr(
                zipfile.ZipInfo(packed.name, packed.modified), packed.content, packed.compression
            )
    return tail.getvalue()
