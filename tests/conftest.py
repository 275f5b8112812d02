import ctypes
import os
import signal
import sys

pytest_plugins = ["support.children"]

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
# Tests run one on each core, where idle BLAS threads would spin and slow the others.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# A shell starts background jobs with Ctrl-C ignored, as nohup does with a closed terminal, and the commands
# that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
if sys.platform == "win32":
    ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)
    os.environ.setdefault("QT_QPA_FONTDIR", rf"{os.environ['SYSTEMROOT']}\Fonts")  # Offscreen, Qt finds none.
elif signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)
