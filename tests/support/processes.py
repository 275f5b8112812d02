"""Starts, watches and stops processes in the same way on every system."""

import signal
import subprocess
import sys
import time

import psutil
import pytest

COMMAND = [sys.executable, "-c", "import sys; from quantscope.gui.launcher import main; sys.exit(main())"]
IS_WINDOWS = sys.platform == "win32"

# Windows sends these keys to a whole console, so a third process joins the victim's and presses them there.
_PRESS = """
import ctypes, sys
kernel = ctypes.windll.kernel32
kernel.FreeConsole()
assert kernel.AttachConsole(int(sys.argv[1]))
sys.exit(0 if kernel.GenerateConsoleCtrlEvent(int(sys.argv[2]), 0) else 77)
"""


def posix_only(reason):
    return pytest.mark.skipif(IS_WINDOWS, reason=reason)


def windows_only(reason):
    return pytest.mark.skipif(not IS_WINDOWS, reason=reason)


def start(command, **options):
    """A process that `stop` can interrupt without interrupting the tests."""
    flags = subprocess.CREATE_NO_WINDOW if IS_WINDOWS else 0
    return subprocess.Popen(command, creationflags=flags, **options)


def stop(process, how):
    """`how` is "ctrl-c", "kill", or the name of a signal."""
    if how == "kill":
        process.kill()
    elif IS_WINDOWS:
        event = {"ctrl-c": signal.CTRL_C_EVENT, "SIGBREAK": signal.CTRL_BREAK_EVENT}[how]
        if subprocess.call([sys.executable, "-S", "-c", _PRESS, str(process.pid), str(event)]) == 77:
            process.kill()
            pytest.skip(f"this system cannot send {how}, as Wine cannot send Ctrl-Break")
    else:
        process.send_signal(signal.SIGINT if how == "ctrl-c" else signal.Signals[how])


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found
