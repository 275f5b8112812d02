"""The program that a Worker starts."""

import fcntl
import os
import resource
import signal
import sys
import threading
from multiprocessing.connection import Connection


def _end_with_parent() -> None:
    """Standard input is a pipe that closes when the parent goes, however it goes."""

    def wait() -> None:
        os.read(0, 1)
        os._exit(0)

    threading.Thread(target=wait, daemon=True).start()
    # That thread cannot act while LiteRT holds the GIL. On Linux the closing also sends a fatal SIGIO.
    signal.signal(signal.SIGIO, signal.SIG_DFL)
    fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(0, fcntl.F_SETFL, os.O_ASYNC)


def main() -> None:
    _end_with_parent()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a crash is expected, and leaves no core file

    import ai_edge_litert.interpreter  # noqa: F401  (loads while the parent is still busy)

    import quantscope.quant.runtime.runner  # noqa: F401
    from quantscope.quant.runtime.worker import serve

    serve(Connection(int(sys.argv[1])))


if __name__ == "__main__":
    main()
