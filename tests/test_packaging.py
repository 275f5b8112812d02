"""A wheel holds everything that the checkout has, and works away from it."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = ("docs", "gui", "quant", "resources", "schema")
# What the `quantscope` command does, followed by a look at where its code came from.
RUN_THE_ENTRY_POINT = """
import importlib.metadata, os, sys
from quantscope.resources import SAMPLE_MODEL
entries = next(importlib.metadata.distributions(path=[os.environ["PYTHONPATH"]])).entry_points
(entry,), (windowed,) = entries.select(group="console_scripts"), entries.select(group="gui_scripts")
assert windowed.name == "quantscope-window" and callable(windowed.load())
sys.argv = [entry.name, "inspect", str(SAMPLE_MODEL), "--json"]
assert entry.name == "quantscope" and not entry.load()()
files = [module.__file__ for name, module in sys.modules.items() if name.startswith("quantscope.")]
assert all(file.startswith(os.environ["PYTHONPATH"]) for file in files), files
"""


def python(code, folder, **variables):
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A copy, since building leaves files behind."""
    copy = tmp_path_factory.mktemp("source")
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    return copy


@pytest.fixture(scope="module")
def installed(source, tmp_path_factory):
    python("from setuptools import build_meta; build_meta.build_wheel('dist')", source)
    site = tmp_path_factory.mktemp("site")
    with zipfile.ZipFile(*source.glob("dist/*.whl")) as wheel:
        wheel.extractall(site)
    return site


def files_of(root):
    return {path.relative_to(root) for folder in FOLDERS for path in (root / folder).rglob("*.*")}


def test_every_file_ships_under_one_name(source, installed):
    assert Path("resources/digits.tflite") in files_of(source)
    assert files_of(source) - files_of(installed / "quantscope") == set()
    assert [path.name for path in installed.iterdir() if path.suffix != ".dist-info"] == ["quantscope"]


def test_the_command_reads_the_shipped_sample(installed, tmp_path):
    report = python(RUN_THE_ENTRY_POINT, tmp_path, PYTHONPATH=str(installed))
    assert "DEPTHWISE_CONV_2D" in json.dumps(json.loads(report))


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere Qt brings its own libraries")
@pytest.mark.parametrize(
    ("apt", "status", "said"),
    [
        ('echo "apt-get $*" >&2', 0, "--no-install-recommends libegl1 libglib2.0-0"),
        ("exit 100", 1, "As root, run: apt-get install libegl1 libglib2.0-0"),
        (None, 0, "install them: libEGL.so.1 libglib-2.0.so.0"),
    ],
)
def test_missing_qt_libraries_are_installed_or_named(apt, status, said, tmp_path):
    commands = {
        "uname": "echo Linux",
        "id": "echo 0",
        "ldconfig": "echo 'libGL.so.1 (libc6)'",
        "apt-get": apt,
    }
    for name, script in commands.items():
        if script:
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / name).chmod(0o755)
    (tmp_path / "env").symlink_to(shutil.which("env"))
    command = [ROOT / ".ci" / "qt-libraries", "window"]
    done = subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert (done.returncode, said in done.stderr) == (status, True), done.stderr
