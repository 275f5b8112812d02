"""The real window under Xvfb, against a bare PySide6 and pyqtgraph program.

`python -m benchmarks.window launch frames` runs only some of its parts.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from benchmarks import window_models
from benchmarks.models import CACHE, cached, dense_stack
from benchmarks.quality import INT8_SAMPLES, Task
from benchmarks.timing import compile_bytecode, goal_text, print_heading, print_row
from support.shared import SHARED

HERE = Path(__file__).parent
STALL_SECONDS, FRAMES_A_SECOND, MEBIBYTES = 6 / 60, 30, 400
# Above 2,000 operators, collecting the closed model may take this long.
LARGE_MODEL, LARGE_REOPENING_SECONDS = "20,000 operators", 0.5
PHASES = ("opening", "toggling", "exporting", "comparing", "tuning", "reopening")


def transformer(operators):
    return cached(f"transformer_{operators}", lambda: window_models.transformer(operators))


def models():
    """Each with its launch goal, as a multiple of the baseline."""
    return {
        "ResNet-8": (cached("resnet8", window_models.resnet8), 1.8),
        "2,000 operators": (transformer(2_000), 3),
        "20,000 operators": (transformer(20_000), 9.6),
        "1 GiB": (dense_stack(64, 2048), 2.4),
    }


@contextmanager
def virtual_screen():
    """Yields a function that runs one of the scripts beside this file there, and returns what it prints."""
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1920x1080x24", "-nolisten", "tcp"]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    with server, tempfile.TemporaryDirectory() as settings:
        screen = {"DISPLAY": f":{server.stdout.readline().strip()}", "QT_QPA_PLATFORM": "xcb"}
        # The launcher asks for one BLAS thread, but the probe has loaded numpy before it can.
        environment = os.environ | screen | {"OPENBLAS_NUM_THREADS": "1"}

        def play(script, *arguments):
            words = [sys.executable, "-P", HERE / f"window_{script}.py", *arguments]
            # With shared settings, each run would be offered the unsaved work of those before it.
            own = {"XDG_CONFIG_HOME": tempfile.mkdtemp(dir=settings)}
            return json.loads(subprocess.check_output(words, env=environment | own))

        try:
            yield play
        finally:
            server.terminate()


def launch(play, rounds):
    def timed(*arguments):
        started, figures = time.time(), play(*arguments)
        return {name: value if name == "peak" else value - started for name, value in figures.items()}

    goals = models()
    commands = [("baseline",), *(("probe", "launch", path) for path, _ in goals.values())]
    turns = [[timed(*command) for command in commands] for _ in range(rounds)]
    bare, *ours = (
        {name: median(run[name] for run in runs) for name in runs[0]} for runs in zip(*turns, strict=True)
    )
    print_heading("Launch", "Tree", "Overview", "Ratio", "Size preview", "Peak memory", "Goal")
    print_row("Baseline", "", f"{bare['painted']:.2f} s", "", "", "", "")
    for (name, (_, goal)), found in zip(goals.items(), ours, strict=True):
        ratio, is_bounded = found["painted"] / bare["painted"], name == "1 GiB"
        is_met = ratio <= goal and (found["peak"] < MEBIBYTES or not is_bounded)
        tree, painted, preview = (f"{found[moment]:.2f} s" for moment in ("tree", "painted", "preview"))
        aim = goal_text(f"{goal}x" + f", {MEBIBYTES} MiB" * is_bounded, is_met)
        print_row(name, tree, painted, f"{ratio:.2f}x", preview, f"{found['peak']:.0f} MiB", aim)


def stalls(play, _rounds):
    print_heading("Longest stall", *(phase.capitalize() for phase in PHASES), "Goal")
    for name, (path, _) in models().items():
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            samples = window_models.save_samples(path, Path(folder, "samples.npz"))
            found = play("probe", "stalls", path, samples, Path(folder, "exported.tflite"))
        longest, cancelled = found["longest"], found["cancelled"]
        limits, goal = dict.fromkeys(PHASES, STALL_SECONDS), f"{STALL_SECONDS * 1000:.0f} ms"
        if name == LARGE_MODEL:
            limits["reopening"] = LARGE_REOPENING_SECONDS
            goal += f", reopening {LARGE_REOPENING_SECONDS * 1000:.0f} ms"
        aim = goal_text(goal, all(longest[phase] <= limits[phase] for phase in PHASES))
        cells = (f"{longest[phase] * 1000:.0f} ms" + " †" * (phase in cancelled) for phase in PHASES)
        print_row(name, *cells, aim)
    print("\n† The work was cancelled before its end.")


def calibrating(play, rounds):
    if not (SHARED / "corpus").is_dir():
        return print("Skipped: this needs the public models and data; docs/quality.md lists their sources.")
    print_heading("After adding samples", "First verdict", "Final verdict", "Goal")
    for name in ("resnet8_cifar10", "mobilenet_v1_025_224"):
        task = Task(name, CACHE, INT8_SAMPLES)
        runs = [play("probe", "calibrating", task.model, task.calibration) for _ in range(rounds)]
        first, final = (median(run[moment] for run in runs) for moment in ("first", "final"))
        print_row(f"`{name}`", f"{first:.2f} s", f"{final:.2f} s", goal_text("2 s", first <= 2))


def frames(play, _rounds):
    found = play("probe", "navigate", transformer(20_000)) | play("probe", "drag", dense_stack(1, 4096))
    print_heading("Gesture", "Frames a second", "Goal")
    for name, title in {
        "panning": "Panning 20,000 operators, at the slowest zoom",
        "zooming": "Zooming them out and in",
        "dragging": "Dragging a range on 16 million elements",
    }.items():
        print_row(title, f"{found[name]:.0f}", goal_text(FRAMES_A_SECOND, found[name] >= FRAMES_A_SECOND))
    print(f"\nThe exact figure came {found['exact']:.2f} s after the release.")


def twenty(play, _rounds):
    paths = models()["ResNet-8"][0], transformer(200), dense_stack(4, 1024), dense_stack(500, 40)
    held = play("probe", "cycle", *paths)
    print_heading("Models opened and closed", "Memory", "Threads", "Child processes", "Open files")
    for count in range(len(paths), len(held) + 1, len(paths)):
        mebibytes, *counts = held[count - 1]
        print_row(count, f"{mebibytes:.0f} MiB", *counts)


PARTS = {"launch": launch, "stalls": stalls, "calibrating": calibrating, "frames": frames, "twenty": twenty}


def run(rounds, parts=PARTS):
    if sys.platform != "linux" or not shutil.which("Xvfb"):
        return print("Skipped: it needs Linux and Xvfb (on Debian or Ubuntu: sudo apt install xvfb).")
    with virtual_screen() as play:
        for part in parts:
            PARTS[part](play, rounds)
            print()


if __name__ == "__main__":
    compile_bytecode()
    run(5, sys.argv[1:] or PARTS)
