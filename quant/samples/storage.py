"""Files on disk and files in a zip archive, behind one face. Nothing is unpacked under its own name."""

from __future__ import annotations

import lzma
import shutil
import tempfile
import threading
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from quantscope.quant.base import text
from quantscope.quant.base.scratch import writing_scratch
from quantscope.quant.samples.request import DataError

MOST_MEMBERS = 200_000
MOST_UNPACKED_BYTES = 20 * 10**9
# RuntimeError stands for a password, or for a compression that Python lacks.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError)


@contextmanager
def scratch_copy(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """The copy has no name, so the system removes it however the process ends."""
    with writing_scratch(), tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        copy.flush()
        copy.seek(0)
        yield copy


@dataclass(frozen=True, slots=True)
class File:
    path: Path  # for a member, as if its archive were a folder
    archive: Archive | None = None
    member: str = ""

    def __str__(self) -> str:
        return text.plain(str(self.path))

    @property
    def size(self) -> int:
        if self.archive is None:
            return self.path.stat().st_size
        with self.archive as archive:
            return archive.members[self.member].file_size

    @contextmanager
    def open(self, seeking: bool = False) -> Iterator[IO[bytes]]:
        """To seek in a compressed member is to read it again, so for `seeking` it is copied to scratch."""
        if self.archive is None:
            with self.path.open("rb") as stream:
                yield stream
            return
        try:
            with self.archive as archive, archive.open(self.member) as member:
                if not seeking:
                    yield member
                    return
                with scratch_copy(member) as copy:
                    yield copy
        except _ZIP_ERRORS as error:
            raise DataError(f"Cannot read {self}: {error}. Save the archive again.") from error


class Archive:
    """A zip file, open for as long as anyone is inside a `with` block of it. Only its path is pickled."""

    def __init__(self, file: File) -> None:
        self.file = file
        self._lock, self._users, self._stack = threading.Lock(), 0, ExitStack()

    def __reduce__(self) -> tuple[type[Archive], tuple[File]]:
        return Archive, (self.file,)

    def __enter__(self) -> Archive:
        with self._lock:
            if not self._users:
                with ExitStack() as stack:
                    stream = stack.enter_context(self.file.open(seeking=True))
                    try:
                        self._zip = stack.enter_context(zipfile.ZipFile(stream))
                    except (*_ZIP_ERRORS, ValueError) as error:
                        kind = self.file.path.suffix.lower()
                        raise DataError(
                            f"{self.file} is not a whole {kind} file. Save or copy it again."
                        ) from error
                    self._stack = stack.pop_all()
                # PowerShell writes backslashes.
                named = ((info.filename.replace("\\", "/"), info) for info in self._zip.infolist())
                self.members = {name.lstrip("/"): info for name, info in named if not name.endswith("/")}
            self._users += 1
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._stack.close()

    def open(self, member: str) -> IO[bytes]:
        if member not in self.members:
            raise DataError(f"{self.file} changed on disk after it was opened. Add it again.")
        if self.members[member].flag_bits & 1:
            raise DataError(f"{self.file} has a password. Unpack it, and add the folder.")
        return self._zip.open(self.members[member])

    def check_limits(self) -> None:
        """A member never yields more than the size that it states."""
        count, size = len(self.members), sum(info.file_size for info in self.members.values())
        if count > MOST_MEMBERS or size > MOST_UNPACKED_BYTES:
            raise DataError(
                f"{self.file} holds {text.counted(count, 'file')} of {text.size(size)} in all, and the limit "
                f"is {MOST_MEMBERS:,} files and {text.size(MOST_UNPACKED_BYTES)}. "
                "Unpack it, and add the folder."
            )


@dataclass(frozen=True, slots=True)
class Folder:
    path: Path
    archive: Archive | None = None
    prefix: str = ""  # of its members' names

    def __str__(self) -> str:
        return text.plain(str(self.path))

    def file(self, name: str) -> File:
        return File(self.path / name, self.archive, self.prefix + name)

    def subfolder(self, name: str) -> Folder:
        return Folder(self.path / name, self.archive, f"{self.prefix}{name}/")
