"""Hands the child models that exist only in memory."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from quantscope.quant.base.progress import Progress
from quantscope.quant.base.scratch import scratch_failure, scratch_folder
from quantscope.quant.runtime.runnable import Runnable
from quantscope.schema.files import lay_out
from quantscope.schema.model import Model
from quantscope.schema.output import write_pieces
from quantscope.schema.sources import read_all

_BYTES_IN_MEMORY = 2**25


@contextmanager
def placing(progress: Progress) -> Iterator[Callable[[Model], Runnable]]:
    """Makes models runnable: those built in memory go as bytes while they are small, and then as files."""
    with ExitStack() as stack:
        room, folder = _BYTES_IN_MEMORY, None

        def place(model: Model) -> Runnable:
            nonlocal room, folder
            progress.check()
            if model.file or model.format != "tflite":
                return Runnable.of(model)
            pieces = lay_out(model, progress.check)
            if (size := sum(piece.nbytes for piece in pieces)) <= room:
                room -= size
                return Runnable.of(model, b"".join(map(read_all, pieces)))
            folder = folder or Path(stack.enter_context(scratch_folder()))
            path = folder / os.urandom(8).hex()
            try:
                write_pieces(pieces, path, lambda _fraction: progress.check(), flush=False)
            except OSError as error:
                raise scratch_failure(error) from error
            return Runnable.of(model, path)

        yield place
