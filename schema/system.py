"""All that must differ between Windows and POSIX systems. Both halves define the same names.

The launcher imports this module, so what is slow to import is imported where it is used.
"""

from __future__ import annotations

import errno
import os
import signal
import sys
import time
import weakref
from collections.abc import Callable
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

if TYPE_CHECKING:
    from multiprocessing.connection import _ConnectionBase
    from subprocess import Popen

    Pipe = _ConnectionBase[Any, Any]

# Takes a start and a count, on any thread. Gives the bytes, and the file's status after they were read.
FileReader = Callable[[int, int], tuple[bytes, os.stat_result]]
file_identity = attrgetter("st_ino", "st_size", "st_mtime_ns")  # of its status; it changes when the file does

if sys.platform == "win32":
    STOP_SIGNALS = (signal.SIGTERM, signal.SIGBREAK)
    CLOSED_PIPE_ERRORS = (errno.EPIPE, errno.EINVAL)
    REDIRECTED_ENCODING: str | None = "utf-8"  # The default is a code page, which lacks most letters.
    QT_REMEDY = "Install Microsoft's Visual C++ Redistributable, or install PySide6-Essentials again."

    # Task Manager, os.kill, PowerShell's Stop-Process, Ctrl-C and signing out.
    _KILLED = (1, signal.SIGTERM, 0xFFFFFFFF, 0xC000013A, 0x40010004)
    _CRASHES = {
        0xC0000005: "access violation",
        0xC000001D: "illegal instruction",
        0xC0000094: "division by zero",
        0xC00000FD: "stack overflow",
        0xC0000374: "heap corruption",
        0xC0000409: "aborted",
    }

    def file_reader(path: Path) -> FileReader:
        """Opens the file for each read, since nobody could replace or delete it while it is open."""

        def read(start: int, count: int) -> tuple[bytes, os.stat_result]:
            with path.open("rb") as stream:
                stream.seek(start)
                return stream.read(count), os.fstat(stream.fileno())

        return read

    def replace_file(source: Path, target: Path) -> None:
        """Waits up to a second for brief readers of either file, such as a virus scanner."""
        for _ in range(20):
            try:
                source.replace(target)
                return
            except PermissionError:
                time.sleep(0.05)
        raise PermissionError(errno.EACCES, "it is open in another program, or read-only")

    def for_litert(path: Path) -> Path | bytes:
        """The bytes: LiteRT would lock the file against the user, and fails on letters beyond ASCII."""
        return path.read_bytes()

    def start_child(module: str, log: IO[bytes], variables: dict[str, str]) -> tuple[Popen[bytes], Pipe]:
        import ctypes
        import multiprocessing.connection
        import subprocess

        job, (ours, theirs) = _job(), multiprocessing.connection.Pipe()
        with theirs:
            os.set_handle_inheritable(theirs.fileno(), True)
            process = subprocess.Popen(
                # A virtual environment's python.exe only starts the real one, which we must be able to
                # kill and wait for. multiprocessing goes past it in the same way.
                [vars(sys)["_base_executable"], "-P", "-m", module, str(theirs.fileno())],
                env=os.environ | variables | {"__PYVENV_LAUNCHER__": sys.executable},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                startupinfo=subprocess.STARTUPINFO(lpAttributeList={"handle_list": [theirs.fileno()]}),
                creationflags=subprocess.CREATE_NO_WINDOW,  # Ctrl-C is the parent's to handle.
            )
        kernel, set_quota, terminate = ctypes.windll.kernel32, 0x100, 0x1
        handle = kernel.OpenProcess(set_quota | terminate, False, process.pid)
        kernel.AssignProcessToJobObject(job, handle)  # If the child has died already, its log says why.
        kernel.CloseHandle(handle)
        return process, ours

    @cache
    def _job() -> int:
        """A job object whose processes end when ours does, however it ends, and crash without a dialog."""
        import ctypes
        import struct

        extended_limits, kill_on_close, die_on_exception = 9, 0x2000, 0x400
        limits = struct.pack("16xI124x", kill_on_close | die_on_exception)  # only LimitFlags is set
        job: int = ctypes.windll.kernel32.CreateJobObjectW(None, None)
        if not ctypes.windll.kernel32.SetInformationJobObject(job, extended_limits, limits, len(limits)):
            raise ctypes.WinError()
        return job

    def join_parent() -> Pipe:
        from multiprocessing.connection import PipeConnection

        return PipeConnection(int(sys.argv[1]))

    def was_killed(code: int) -> bool:
        return code in _KILLED

    def describe_exit(code: int) -> str:
        if code < 256:
            return f"exit code {code}"
        return f"exit code 0x{code:08X}" + (f", {_CRASHES[code]}" if code in _CRASHES else "")

    def alert(message: str) -> None:
        import ctypes

        ctypes.windll.user32.MessageBoxW(None, message, "Quantscope", 0)

else:
    STOP_SIGNALS = (signal.SIGTERM, signal.SIGHUP)
    CLOSED_PIPE_ERRORS = (errno.EPIPE,)
    REDIRECTED_ENCODING: str | None = None  # the locale's
    QT_REMEDY = (
        "On Debian or Ubuntu, run: sudo apt install libegl1 libgl1 libglib2.0-0 libdbus-1-3 libfontconfig1 "
        "libxkbcommon0 libxkbcommon-x11-0 libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-image0 "
        "libxcb-render-util0 libxcb-shape0 fonts-dejavu-core."
        if sys.platform == "linux"
        else "Install PySide6-Essentials again."
    )

    def file_reader(path: Path) -> FileReader:
        """Holds the file open, so it stays readable after it has been replaced or deleted."""
        descriptor = os.open(path, os.O_RDONLY)

        def read(start: int, count: int) -> tuple[bytes, os.stat_result]:
            block = b""
            while (done := len(block)) < count and (more := os.pread(descriptor, count - done, start + done)):
                block += more
            return block, os.fstat(descriptor)

        weakref.finalize(read, os.close, descriptor)
        return read

    def replace_file(source: Path, target: Path) -> None:
        source.replace(target)

    def for_litert(path: Path) -> Path | bytes:
        """The path, which LiteRT maps."""
        return path

    def start_child(module: str, log: IO[bytes], variables: dict[str, str]) -> tuple[Popen[bytes], Pipe]:
        """Runs a module that calls `join_parent`. It ends when this process does, however that ends."""
        import multiprocessing.connection
        import subprocess

        ours, theirs = multiprocessing.connection.Pipe()
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, str(theirs.fileno())],
                env=os.environ | variables,
                stdin=subprocess.PIPE,  # It is never written: the child ends when it closes.
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is the parent's to handle.
            )
        return process, ours

    def join_parent() -> Pipe:
        """The child's side of `start_child`."""
        import fcntl
        import resource
        import threading
        from multiprocessing.connection import Connection

        def end_with_parent() -> None:
            os.read(0, 1)
            os._exit(0)

        threading.Thread(target=end_with_parent, daemon=True).start()
        if sys.platform == "linux":  # That thread cannot act while LiteRT holds the GIL, but SIGIO is fatal.
            signal.signal(signal.SIGIO, signal.SIG_DFL)
            fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
            fcntl.fcntl(0, fcntl.F_SETFL, os.O_ASYNC)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A crash is expected, and leaves no core file.
        return Connection(int(sys.argv[1]))

    def was_killed(code: int) -> bool:
        """Whether a process with this exit code was ended from outside, rather than by a crash."""
        return -code in (signal.SIGKILL, signal.SIGINT, *STOP_SIGNALS)

    def describe_exit(code: int) -> str:
        how = f"signal {-code}, {signal.strsignal(-code)}" if code < 0 else f"exit code {code}"
        return f"{how}; memory may have run out" if code == -signal.SIGKILL else how

    def alert(message: str) -> None:
        """Tells the user of a program that may have no console."""
        print(message, file=sys.stderr)
