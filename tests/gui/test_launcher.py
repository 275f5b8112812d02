import json
import os
import subprocess
import sys

import pytest

from quantscope.gui import launcher
from quantscope.gui.launcher import main
from quantscope.quant.cli.main import VERBS
from quantscope.resources import SAMPLE_MODEL
from support.builder import save, small_cnn
from support.processes import start, stop, wait_for

LAUNCH = "import sys; from quantscope.gui.launcher import main; code = main(); "


def launch(*arguments, before="", after="", **environment):
    command = [sys.executable, "-c", f"{before}{LAUNCH}{after}sys.exit(code)", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return start(command, env=os.environ | environment, text=True, **pipes)


def test_a_verb_does_not_import_qt():
    process = launch(
        "inspect", SAMPLE_MODEL, after="assert not {'PySide6', 'pyqtgraph'} & set(sys.modules); "
    )
    said, _ = process.communicate()
    assert process.returncode == 0 and "CONV_2D" in said


def test_quantizing_without_data_or_verification_loads_little(tmp_path):
    process = launch(
        "quantize", SAMPLE_MODEL, "-o", tmp_path / "out.tflite", "--no-verify", after="print(*sys.modules); "
    )
    said, _ = process.communicate()
    unneeded = (
        "calibrate.calibration",
        "measure.worker",
        "quant.tuning",
        "quant.project",
        "graphdef.reader",
        "protobuf",
        "PIL",
    )
    assert process.returncode == 0 and "quantscope.quant.pipeline.export" in said
    assert [name for name in unneeded if name in said] == []


def test_the_launcher_can_limit_blas_before_numpy_loads():
    check = "import sys, quantscope.gui.launcher; assert 'numpy' not in sys.modules; "
    assert launch("--version", before=check).communicate()[1] == ""


def test_loading_the_other_tabs_in_a_job_loads_nothing_of_qt():
    """Qt's modules, and the classes that PySide makes on first use, may crash if a job loads them."""
    check = """
import sys
from quantscope.gui.app import application, tabs
from quantscope.quant.base.progress import SILENT
from PySide6.QtCore import QObject

def classes(base):
    return {base}.union(*map(classes, type.__subclasses__(base)))

def loaded():
    names = {*sys.modules, *(f"{c.__module__}.{c.__name__}" for c in classes(QObject.__base__))}
    return {name for name in names if name.startswith(("PySide6", "pyqtgraph"))}

tabs._panel_class(tabs.TABS[0])  # as the window does when it is made
before = loaded()
tabs._import_panels(SILENT)
assert "PySide6.QtWidgets.QLabel" in before and "quantscope.gui.tune.tab" in sys.modules
print(*loaded() - before)
"""
    assert subprocess.check_output([sys.executable, "-c", check], text=True).split() == []


def test_help_lists_the_verbs_and_version_prints(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--help"])
    assert main(["--version"]) == 0
    said = capsys.readouterr().out
    assert all(f"\n  {verb} " in said for verb in VERBS) and said.splitlines()[-1].startswith("quantscope 0.")


def test_a_misspelt_verb_gets_a_suggestion(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["quantise", "model.tflite", "--mode", "int8"])
    assert 'Did you mean "quantize"?' in capsys.readouterr().err


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
@pytest.mark.parametrize(
    ("platform", "before", "cause"),
    [
        ("", "", "There is no display"),
        ("unheard-of", "", 'Qt has no platform "unheard-of"'),
        ("offscreen", "import sys; sys.modules['PySide6.QtWidgets'] = None; ", "Qt cannot be loaded"),
    ],
)
def test_a_window_that_cannot_open_gives_one_message(platform, before, cause):
    process = launch("--sample", before=before, QT_QPA_PLATFORM=platform, DISPLAY="", WAYLAND_DISPLAY="")
    _, complaint = process.communicate()
    assert process.returncode == 1 and complaint.startswith(f"error: {cause}") and complaint.count("\n") == 1


@pytest.mark.parametrize(("word", "code", "told"), [("--smaple", 2, 1), ("--version", 0, 0)])
def test_without_a_console_a_failure_is_told_in_a_dialog(word, code, told, monkeypatch):
    monkeypatch.setattr(launcher, "alert", (said := []).append)
    monkeypatch.setattr(launcher, "_prepare_process", lambda _arguments: None)
    for name, value in {"stdout": None, "stderr": None, "argv": ["quantscope-window", word]}.items():
        monkeypatch.setattr(sys, name, value)
    assert launcher.main_without_console() == code
    assert len(said) == told and all(word in message for message in said)


def test_the_window_opens_a_model_and_stops_on_ctrl_c(tmp_path):
    model, stored = save(small_cnn(), tmp_path / "cnn.tflite"), tmp_path / "quantscope" / "settings.json"
    elsewhere = (
        "from PySide6.QtCore import QStandardPaths; "
        f"QStandardPaths.writableLocation = lambda _kind: {str(tmp_path)!r}; "
    )
    process = launch(model, before=elsewhere, QT_QPA_PLATFORM="offscreen")
    wait_for(lambda: stored.exists() or process.poll() is not None)
    stop(process, "ctrl-c")
    _, complaint = process.communicate(timeout=60)
    assert process.returncode == 130 and "Traceback" not in complaint
    assert json.loads(stored.read_text())["recent_files"] == [str(model)]
