"""Streams pieces to disk so that a file appears whole or not at all."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path

from quantscope.schema.errors import QuantscopeError
from quantscope.schema.sources import Source

_BATCH_BYTES = 2**20
_MANY_SPANS = 32
_FLUSH_BYTES = 2**23
_MARK_BYTES = 8
_Span = tuple[Source, int, int]


def real_path(path: Path) -> Path:
    """Where links lead. Unlike Path.resolve, it does not fail on a loop of them."""
    return Path(os.path.realpath(path))


def check_writable(path: Path) -> None:
    """So that a long search does not end at a read-only folder."""
    folder = real_path(path).parent
    if folder.is_dir() and not os.access(folder, os.W_OK | os.X_OK):
        raise QuantscopeError(f"Cannot write {path}: the folder {folder} is read-only. Choose another.")


@contextmanager
def staged(path: Path, *, replace: bool = True) -> Iterator[Path]:
    """Yields a hidden file beside `path` that takes its place only if the block succeeds."""
    target = real_path(path)  # write through a link rather than over it
    draft = target.with_name(f".quantscope-{os.urandom(6).hex()}.partial")
    try:
        try:
            draft.touch(exist_ok=False)  # in here, since Ctrl-C may come just after it
            yield draft
            if target.exists():
                if not replace:
                    raise QuantscopeError(f"{path} already exists; it was left as it is.")
                draft.chmod(target.stat().st_mode & 0o777)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise QuantscopeError(f"Cannot write {path}: {error.strerror or error}.") from error


def write_text(path: Path, text: str, *, replace: bool = True) -> None:
    with staged(path, replace=replace) as draft, draft.open("w", encoding="utf-8") as stream:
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
    one_at_a_time = threading.Lock()
    # glibc keeps freed memory up to twice the largest block that it has seen. Without this it would give
    # each batch's memory back to the system, and fault it in again for the next.
    bytes(8 * _BATCH_BYTES)

    def write_batch(batch: tuple[int, list[_Span]]) -> int:
        nonlocal mark
        position, spans = batch
        # Small pieces are all Python, where two threads only take the interpreter from each other.
        with one_at_a_time if len(spans) > _MANY_SPANS else nullcontext():
            parts = [source.read(start, stop).data for source, start, stop in spans]
        content = memoryview(b"".join(parts))
        if position == 0:
            mark, content, position = bytes(content[:_MARK_BYTES]), content[_MARK_BYTES:], _MARK_BYTES
        while content:
            written = os.pwrite(stream.fileno(), content, position)
            content, position = content[written:], position + written
        return position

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
        os.pwrite(stream.fileno(), mark, 0)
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
