"""Tells a full scratch folder from a full destination, since the two are often on different disks."""

import errno
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from quantscope.schema.errors import QuantscopeError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


def scratch_failure(error: OSError) -> QuantscopeError:
    fault = "is full" if error.errno in _NO_ROOM else f"cannot be written: {error.strerror or error}"
    return QuantscopeError(
        f"The scratch folder {tempfile.gettempdir()} {fault}. Free some space, or point TMPDIR elsewhere."
    )


def scratch_folder() -> tempfile.TemporaryDirectory[str]:
    try:
        return tempfile.TemporaryDirectory(prefix="quantscope-", ignore_cleanup_errors=True)
    except OSError as error:
        raise scratch_failure(error) from error


@contextmanager
def writing_scratch() -> Iterator[None]:
    """For a block that writes nowhere else. It may read, so other errors pass."""
    try:
        yield
    except OSError as error:
        if error.errno in _NO_ROOM:
            raise scratch_failure(error) from error
        raise
