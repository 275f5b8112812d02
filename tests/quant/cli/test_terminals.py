"""What differs between shells and consoles: how paths are typed, and how text is shown."""

import argparse
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from quantscope.quant.cli import terminal
from quantscope.quant.cli.data_flags import add_data_flags
from quantscope.quant.cli.paths import output_path
from quantscope.quant.samples.request import DataPath
from support.builder import Graph
from support.processes import COMMAND


def parsed(*words):
    parser = argparse.ArgumentParser()
    add_data_flags(parser)
    return parser.parse_args(words)


@pytest.mark.parametrize("exists", [True, False])
def test_a_whole_path_is_not_cut_at_its_drive_or_at_a_sign_in_a_folder_s_name(tmp_path, exists):
    path = tmp_path / "lr=0.1" / "x.csv"
    if exists:
        path.parent.mkdir()
        path.touch()
    for typed in (str(path), path.as_posix()):
        assert parsed("--data", typed).data == [DataPath(path)]
        assert parsed("--data", f"encode={typed}").data == [DataPath(path, "encode")]
        assert parsed("--labels", typed).labels == (path, None)
        assert parsed("--labels", f"{typed}:class").labels == (path, "class")
    assert parsed("--labels", f"{path.drive}x.csv").labels == (Path(f"{path.drive}x.csv"), None)


@pytest.mark.parametrize("separator", sorted({"/", os.sep}))
def test_an_output_that_ends_in_a_separator_is_a_folder(separator):
    with pytest.raises(argparse.ArgumentTypeError, match="is a folder"):
        output_path(f"absent{separator}")


@pytest.fixture
def model(tmp_path):
    graph = Graph()
    return graph.save(tmp_path / "模型 é.tflite", graph.dense(graph.input((1, 32)), 32, name="层"))


@pytest.mark.parametrize(("encoding", "shown"), [("", "模型 é".encode()), ("cp437", b"\\u6a21\\u578b \x82")])
def test_any_name_can_be_run_and_printed(model, encoding, shown):
    variables = os.environ | {"PYTHONIOENCODING": encoding}
    done = subprocess.run([*COMMAND, "quantize", model], env=variables, capture_output=True, check=True)
    assert shown in done.stdout and b"Not verified" not in done.stdout


def test_json_survives_any_code_page(model, capsys):
    terminal.print_json({"name": model.name})
    assert json.loads(capsys.readouterr().out.encode("ascii")) == {"name": model.name}


def test_a_reader_that_stops_early_is_no_error(model):
    with subprocess.Popen(
        [*COMMAND, "inspect", model], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as run:
        run.stdout.close()
        assert run.stderr.read() == b""


def test_the_progress_line_needs_no_escape_sequences_and_is_wiped(monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(terminal, "_REDRAW_SECONDS", -1)
    monkeypatch.setenv("COLUMNS", "40")
    with terminal.terminal_progress() as progress:
        progress.report("Calibrating " * 9, 0.5)
    drawn, wiped = filter(None, screen.getvalue().split("\r"))
    assert "Calibrating" in drawn and "50%" in drawn and drawn.isprintable()
    assert wiped == " " * 39 and len(drawn) == 39
