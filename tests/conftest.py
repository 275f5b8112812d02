import os
import signal

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
# A shell starts background jobs with Ctrl-C ignored, and the commands that tests interrupt would inherit
# that.
signal.signal(signal.SIGINT, signal.default_int_handler)
