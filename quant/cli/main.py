"""Picks the verb, and turns every way of failing into one line and an exit code."""

import argparse
import importlib
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path

from quantscope.quant.base import text
from quantscope.quant.cli.terminal import warn
from quantscope.schema import system
from quantscope.schema.errors import QuantscopeError

VERBS = {
    "inspect": "describe a model: operators, tensors, bytes, signatures and the runtime it needs",
    "quantize": "write a smaller model, and verify it in LiteRT",
    "compare": "run two models on the same samples and report how they differ",
    "tune": "search each layer's precision for the best file within a size or quality limit",
}
_INTERRUPTED = 130


def main(arguments: Sequence[str]) -> int:
    """`arguments` starts with one of VERBS. Only that verb's code is imported."""
    verb, *rest = arguments
    _prepare_streams()
    # A polite kill or a closed terminal then tidies up as Ctrl-C does, except under nohup.
    earlier_handlers = {
        number: signal.signal(number, signal.default_int_handler)
        for number in system.STOP_SIGNALS
        if signal.getsignal(number) != signal.SIG_IGN
    }
    stack = ExitStack()
    try:
        stack.enter_context(_children_for(rest))
        with _hashing_for(verb, rest):
            command = importlib.import_module(f"quantscope.quant.cli.{verb}")
        parser = argparse.ArgumentParser(f"quantscope {verb}", description=VERBS[verb], allow_abbrev=False)
        command.add_arguments(parser)
        with warnings.catch_warnings():  # a library's, such as Pillow's about damaged EXIF data
            warnings.showwarning = lambda message, *_: warn([str(message).strip()])
            code: int = command.run(parser.parse_args(rest))
        return code
    except QuantscopeError as error:
        return _fail(str(error))
    except KeyboardInterrupt:
        _fail("Interrupted; no partial file was kept.")
        return _INTERRUPTED
    except BrokenPipeError:  # as under `| head`
        return 1
    except MemoryError:
        return _fail("There is not enough memory.")
    except Exception as error:
        if os.environ.get("QUANTSCOPE_DEBUG"):
            raise
        return _fail(
            f"Unexpected {type(error).__name__}: {error}. QUANTSCOPE_DEBUG=1 shows where, for a bug report."
        )
    finally:
        stack.close()
        for number, handler in earlier_handlers.items():
            signal.signal(number, handler)


def _children_for(arguments: Sequence[str]) -> AbstractContextManager[None]:
    """Samples will need LiteRT, which can load in its own processes while this one imports the rest."""
    if not any(word.startswith("--data") for word in arguments):
        return nullcontext()
    from quantscope.quant.runtime.worker import sharing_children

    return sharing_children(ready=min(2, os.cpu_count() or 1))


def _hashing_for(verb: str, arguments: Sequence[str]) -> AbstractContextManager[None]:
    """An export records the original's hash, and a core is idle while the verb's code loads."""
    if verb != "quantize" or not arguments or not arguments[0].endswith(".tflite"):
        return nullcontext()
    from quantscope.schema.digests import head_start  # The window starts sooner without it.

    return head_start(Path(arguments[0]))


def _prepare_streams() -> None:
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed, as by `2>&-`
            setattr(sys, name, io.StringIO())
        elif isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            is_settled = stream.isatty() or os.environ.get("PYTHONIOENCODING")
            encoding = None if is_settled else system.REDIRECTED_ENCODING
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def _fail(message: str) -> int:
    print(f"error: {text.plain(message)}", file=sys.stderr)
    return 1
