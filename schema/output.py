"""Streams pieces to disk so that a file appears whole or not at all."""

import errno
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from quantscope.schema.errors import QuantscopeError
from quantscope.schema.sources import Source
from quantscope.schema.system import replace_file

_BATCH_BYTES = 2**20
_MANY_SPANS = 32
_FLUSH_BYTES = 2**23
_MARK_BYTES = 8
_Span = tuple[Source, int, int]


def real_path(path: Path) -> Path:
    """Where links lead. Unlike Path.resolve, it does not fail on a loop of them."""
    return Path(os.path.realpath(path))


def _draft_of(target: Path) -> Path:
    return target.with_name(f".quantscope-{os.urandom(6).hex()}.partial")


def _discard(draft: Path) -> None:
    with suppress(OSError):
        draft.chmod(0o600)  # Windows removes no read-only file.
    if draft.exists():
        draft.unlink()


def check_writable(path: Path) -> None:
    """So that a long search does not end at a read-only folder. Only trying tells, on Windows."""
    draft = _draft_of(real_path(path))
    try:
        draft.touch(exist_ok=False)
    except OSError as error:
        cause = f"{error.strerror}."
        if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
            cause = f"the folder {draft.parent} is read-only. Choose another."
        raise QuantscopeError(f"Cannot write {path}: {cause}") from error
    finally:
        _discard(draft)


def check_replaceable(path: Path) -> None:
    """Nor should it end at a file that another program holds open. Raises OSError."""
    replace_file(real_path(path), real_path(path))  # This changes nothing, but needs the same access.


@contextmanager
def staged(path: Path, *, replace: bool = True) -> Iterator[Path]:
    """Yields a hidden file beside `path` that takes its place only if the block succeeds."""
    target = real_path(path)  # write through a link rather than over it
    draft = _draft_of(target)
    try:
        try:
            draft.touch(exist_ok=False)  # in here, since Ctrl-C may come just after it
            yield draft
            if target.exists():
                if not replace:
                    raise QuantscopeError(f"{path} already exists; it was left as it is.")
                draft.chmod(target.stat().st_mode & 0o777)
            replace_file(draft, target)
        finally:
            _discard(draft)
    except OSError as error:
        raise QuantscopeError(f"Cannot write {path}: {error.strerror or error}.") from error


def write_text(path: Path, text: str, *, replace: bool = True) -> None:
    """UTF-8, with the line ends that `text` has, so that every system writes the same bytes."""
    with staged(path, replace=replace) as draft, draft.open("w", encoding="utf-8", newline="") as stream:
        stream.write(text)
        stream.flush()
        os.fsync(stream.fileno())


def write_pieces(
    pieces: list[Source],
    path: Path,
    on_progress: Callable[[float], None] | None = None,
    *,
    flush: bool = True,
) -> None:
    """Pulls the pieces through on all cores. `on_progress` may raise to stop the work."""
    size = sum(piece.nbytes for piece in pieces)
    mark = b""
    one_at_a_time, writing = threading.Lock(), threading.Lock()
    # glibc keeps freed memory up to twice the largest block that it has seen. Without this it would give
    # each batch's memory back to the system, and fault it in again for the next.
    bytes(8 * _BATCH_BYTES)

    def write_at(position: int, content: memoryview) -> None:
        with writing:  # This costs nothing, since file systems take one write to a file at a time.
            stream.seek(position)
            while content:
                content = content[os.write(stream.fileno(), content) :]

    def write_batch(batch: tuple[int, list[_Span]]) -> int:
        nonlocal mark
        position, spans = batch
        # Small pieces are all Python, where two threads only take the interpreter from each other.
        with one_at_a_time if len(spans) > _MANY_SPANS else nullcontext():
            parts = [source.read(start, stop).data for source, start, stop in spans]
        content = memoryview(b"".join(parts))
        if position == 0:
            mark, content, position = bytes(content[:_MARK_BYTES]), content[_MARK_BYTES:], _MARK_BYTES
        write_at(position, content)
        return position + len(content)

    with path.open("wb", buffering=0) as stream:
        pool = ThreadPoolExecutor(os.cpu_count())
        try:
            flushed = 0
            for position in pool.map(write_batch, _batches(pieces)):
                if on_progress:
                    on_progress(position / size)
                if flush and position - flushed >= _FLUSH_BYTES:  # the disk works while the pool computes
                    flushed = os.fstat(stream.fileno()).st_size
                    os.fsync(stream.fileno())
        finally:
            pool.shutdown(cancel_futures=True)
        # The first bytes identify the format. They go last, so that a killed write never passes for a model.
        write_at(0, memoryview(mark))
        if flush:
            os.fsync(stream.fileno())


def _batches(pieces: list[Source]) -> Iterator[tuple[int, list[_Span]]]:
    """Cuts large pieces and joins small ones; each batch comes with its position in the file."""
    position = filled = 0
    spans: list[_Span] = []
    for piece in pieces:
        for start in range(0, piece.nbytes, _BATCH_BYTES):
            stop = min(piece.nbytes, start + _BATCH_BYTES)
            spans.append((piece, start, stop))
            filled += stop - start
            if filled >= _BATCH_BYTES:
                yield position, spans
                position, filled, spans = position + filled, 0, []
    if spans:
        yield position, spans
