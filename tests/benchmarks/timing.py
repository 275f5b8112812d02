"""Times whole processes, turn about, and prints tables."""

import compileall
import json
import os
import platform
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
QUANTSCOPE = Path(sys.executable).with_name("quantscope")

# A child's peak memory starts from its parent's, so a bare interpreter stands between it and this process.
_STOPWATCH = """
import json, os, sys, time
silence = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=silence), 0)
seconds = time.perf_counter() - started
mebibytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(json.dumps([seconds, usage.ru_utime + usage.ru_stime, mebibytes]))
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    mebibytes: float  # the peak of the process, or of its largest child

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.mebibytes:,.0f} MiB"


def timed(command):
    """One run of `command`, whose first word is a path. A failure ends the benchmark."""
    words = [str(word) for word in command]
    done = subprocess.run([sys.executable, "-S", "-c", _STOPWATCH, *words], capture_output=True, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{done.stderr.decode(errors='replace')[-4000:]}")
    return Cost(*json.loads(done.stdout))


def turn_about(commands, rounds, before_each=lambda: None):
    """Each command's median times and highest peak. Taking turns spreads the machine's moods over all."""
    runs = [[] for _ in commands]
    for _ in range(rounds):
        for command, costs in zip(commands, runs, strict=True):
            before_each()
            costs.append(timed(command))
    columns = (zip(*costs, strict=True) for costs in runs)
    return [Cost(statistics.median(wall), statistics.median(cpu), max(peak)) for wall, cpu, peak in columns]


def compile_bytecode():
    """pip compiles what it installs, the peer included, but not an editable project."""
    for folder in ("gui", "quant", "resources", "schema"):
        compileall.compile_dir(ROOT / folder, quiet=1)


def hardware():
    facts = Path("/proc/cpuinfo").read_text().splitlines() if sys.platform == "linux" else []
    names = (line.partition(":")[2].strip() for line in facts if line.startswith("model name"))
    processor = next(names, platform.machine())
    return f"{os.cpu_count()} cores of {processor}, {platform.system()}, Python {platform.python_version()}"


def print_heading(*headings):
    """Tables are Markdown, ready for docs/performance.md."""
    print_row(*headings)
    print("|" + "---|" * len(headings))


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def goal_text(goal, is_met):
    return f"{goal}: {'met' if is_met else 'MISSED'}"
