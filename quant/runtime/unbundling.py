"""LiteRT loads a model only from the start of a file, so one in a bundle is copied out to run."""

import threading
import weakref
from pathlib import Path

from quantscope.quant.base.scratch import scratch_failure, scratch_folder
from quantscope.schema.model import Bundle
from quantscope.schema.output import write_pieces

_copies: weakref.WeakKeyDictionary[Bundle, Path] = weakref.WeakKeyDictionary()
_copying = threading.Lock()


def unbundled(bundle: Bundle) -> Path:
    """A scratch file with the opened model. It is made once, and lasts as long as `bundle` is in use."""
    with _copying:
        if bundle not in _copies or not _copies[bundle].exists():
            folder = scratch_folder()
            remove, path = weakref.finalize(bundle, folder.cleanup), Path(folder.name, "model.tflite")
            try:
                write_pieces([bundle.opened.data], path, flush=False)
            except OSError as error:
                remove()
                raise scratch_failure(error) from error
            _copies[bundle] = path
        return _copies[bundle]
