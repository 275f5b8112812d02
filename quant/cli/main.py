"""Picks the verb, and turns every way of failing into one line and an exit code."""

import argparse
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence

from quantscope.quant import text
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
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # A polite kill then tidies up as Ctrl-C does.
    earlier_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        command = importlib.import_module(f"quantscope.quant.cli.{verb}")
        parser = argparse.ArgumentParser(f"quantscope {verb}", description=VERBS[verb], allow_abbrev=False)
        command.add_arguments(parser)
        code: int = command.run(parser.parse_args(rest))
        sys.stdout.flush()
        return code
    except QuantscopeError as error:
        return _fail(str(error))
    except KeyboardInterrupt:
        _fail("Interrupted; no file was changed.")
        return _INTERRUPTED
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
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
        signal.signal(signal.SIGTERM, earlier_handler)


def _fail(message: str) -> int:
    print(f"error: {text.plain(message)}", file=sys.stderr)
    return 1
