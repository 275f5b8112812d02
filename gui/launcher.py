"""The `quantscope` command. Verbs go to the command line, which never imports Qt; all else to the window."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from quantscope.quant.base import text
from quantscope.quant.base.version import VERSION
from quantscope.quant.cli import main as cli
from quantscope.quant.cli.paths import has_separator
from quantscope.schema.identify import is_project
from quantscope.schema.system import QT_REMEDY, alert

_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_WITHOUT_WINDOW = f"These need no window: {', '.join(f'quantscope {verb}' for verb in cli.VERBS)}."


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:
        arguments = sys.argv[1:]
        _prepare_process(arguments)
    if arguments and arguments[0] in cli.VERBS:
        return cli.main(arguments)
    parser = _parser()
    if arguments and not arguments[0].startswith("-") and not os.path.lexists(first := arguments[0]):
        hint = text.suggestion(first.lower(), cli.VERBS)
        if hint and "." not in first and not has_separator(first):
            parser.error(f'"{text.elided(first)}" is neither a command nor a file.{hint}')
    given = parser.parse_args(arguments)
    if given.version:
        print(f"quantscope {VERSION}")
        return 0
    if given.sample and given.model:
        parser.error("give MODEL or --sample, not both")
    if given.model and is_project(given.model) and (given.other or given.part):
        parser.error("a project names its own model: give neither OTHER nor --part")
    if not _has_display():
        return _fail("There is no display, so the window cannot open.")
    try:
        from quantscope.gui.app.application import run
    except ImportError as error:
        return _fail(f"Qt cannot be loaded: {error}. {QT_REMEDY}")
    return run(given.model, given.other, given.sample, on_no_platform=_abandon, part=given.part)


def main_without_console() -> int | str | None:
    """The `quantscope-window` command. On Windows it has no console, so a failure is told in a dialog."""
    if sys.stderr is not None:
        return main()
    sys.stdout = sys.stderr = said = io.StringIO()
    try:
        code: int | str | None = main()
    except SystemExit as stop:  # wrong usage
        code = stop.code
    if code and said.getvalue():
        alert(said.getvalue().strip())
    return code


def _prepare_process(arguments: Sequence[str]) -> None:
    """Must run before numpy loads, so this module imports nothing that loads it."""
    # We spread work over the cores ourselves, and idle BLAS threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A large model is a million objects that stay alive: walking them again and again frees nothing.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if "quantize" in arguments[:1] and not any(word.startswith("--data") for word in arguments):
        gc.disable()  # without samples there are no candidate models, so no garbage
    atexit.register(gc.freeze)


def _parser() -> argparse.ArgumentParser:
    verbs = "\n".join(f"  {verb:10}{purpose}" for verb, purpose in cli.VERBS.items())
    parser = argparse.ArgumentParser(
        "quantscope",
        usage="quantscope [MODEL [OTHER]] [--part NAME] [--sample]\n       quantscope COMMAND ...",
        description="Inspect and quantize TensorFlow Lite (LiteRT) models. With no command, opens a window.",
        epilog=f"commands (each has its own --help):\n{verbs}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    flag = parser.add_argument
    flag(
        "model",
        metavar="MODEL",
        nargs="?",
        type=Path,
        help="a .tflite file, a bundle, a frozen graph or a project",
    )
    flag("other", metavar="OTHER", nargs="?", type=Path, help="a second model, to compare with the first")
    flag("--part", metavar="NAME", help="which model of a .litertlm or .task bundle")
    flag("--sample", action="store_true", help="open the sample model")
    flag("--version", action="store_true", help="print the version")
    return parser


def _has_display() -> bool:
    hints = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    return sys.platform != "linux" or any(os.environ.get(name) for name in hints)


def _fail(message: str) -> int:
    print(f"error: {text.plain(message)} {_WITHOUT_WINDOW}", file=sys.stderr, flush=True)
    return 1


def _abandon(said: str) -> None:
    """Qt aborts as soon as this returns, so it does not."""
    if "could not connect to display" in said:
        cause = f'The display "{os.environ.get("DISPLAY", "")}" does not answer, so the window cannot open.'
    elif "Could not find the Qt platform plugin" in said and (asked := os.environ.get("QT_QPA_PLATFORM")):
        cause = f'Qt has no platform "{asked}". Unset QT_QPA_PLATFORM.'
    else:
        cause = f"Qt cannot start its window system, most often because a library is missing. {QT_REMEDY}"
    os._exit(_fail(cause))
