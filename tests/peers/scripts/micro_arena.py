"""Finds the smallest arena with which TFLite Micro loads each model. The request is a list of paths.

Prints, for each, the bytes, or null if it never loads. Each try has a process of its own, since an arena
that is too small can crash the interpreter.
"""

import json
import os
import sys

from tflite_micro.python.tflite_micro import runtime

ALIGNMENT, LARGEST = 16, 2**24


def loads(path, size):
    if not (child := os.fork()):
        silent = os.open(os.devnull, os.O_WRONLY)
        os.dup2(silent, 1)
        os.dup2(silent, 2)
        try:
            runtime.Interpreter.from_file(path, arena_size=size)
        except Exception:
            os._exit(1)
        os._exit(0)
    return os.waitpid(child, 0)[1] == 0


def smallest(path):
    if not loads(path, LARGEST):
        return None
    low, high = 0, 2**11
    while not loads(path, high):
        low, high = high, 4 * high
    while high - low > ALIGNMENT:
        middle = (low + high) // 2 // ALIGNMENT * ALIGNMENT
        low, high = (low, middle) if loads(path, middle) else (middle, high)
    return high


print(json.dumps([smallest(path) for path in json.load(sys.stdin)]))
