"""Makes the window's several hundred imports cheaper."""

import builtins
import gc
from collections.abc import Iterator
from contextlib import contextmanager

import PySide6.QtCore  # noqa: F401  (installs the hook that is removed below)


@contextmanager
def quick_imports() -> Iterator[None]:
    # PySide reads the source of every module imported after it, for a `__feature__` that we never use.
    builtins.__import__ = getattr(builtins, "__orig_import__", builtins.__import__)
    gc.disable()  # nothing that a module defines is garbage
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
