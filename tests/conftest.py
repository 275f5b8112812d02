import os
import signal

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
# Tests run one on each core, where idle BLAS threads would spin and slow the others.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# A shell starts background jobs with Ctrl-C ignored, and the commands that tests interrupt would inherit
# that.
signal.signal(signal.SIGINT, signal.default_int_handler)
