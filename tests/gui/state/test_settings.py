import json
from pathlib import Path

import pytest
from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication

from quantscope.gui.app.window import MainWindow
from quantscope.gui.state.settings import Settings
from support.builder import save, small_cnn
from support.driver import Driver


def test_layout_and_recent_files_come_back(qtbot, tmp_path):
    stored, model = tmp_path / "new" / "settings.json", save(small_cnn(), tmp_path / "cnn.tflite")
    for is_first in (True, False):
        window = MainWindow(Settings(stored))
        window.show()
        user = Driver(qtbot, window)
        if is_first:
            user.open(model)
            window.tree.parent().moveSplitter(0, 1)
        else:
            user.click(window.welcome.recent[0][0])
            assert user.document.path == model and window.tree.parent().sizes()[0] == 0
        window.close()
        window.deleteLater()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    content = json.loads(stored.read_text())
    assert set(content.pop("layout")) == {"window", "rows", "columns"}
    assert content == {"version": 1, "recent_files": [str(model)]}


def test_a_newer_versions_file_is_left_alone(tmp_path):
    stored = tmp_path / "settings.json"
    stored.write_text(newer := '{"version": 2, "recent_files": ["a"]}')
    settings = Settings(stored)
    settings.note_opened(Path("b"))
    assert settings.recent_files == [Path("b")] and stored.read_text() == newer


@pytest.mark.parametrize("content", ["", "[1]", '{"version": 1, "recent_files": 3, "layout": []}'])
def test_a_damaged_file_counts_as_none(tmp_path, content):
    stored = tmp_path / "settings.json"
    stored.write_text(content, "utf-8", newline="")
    assert Settings(stored).layout("window").isEmpty()
    Settings(stored).note_opened(Path("b"))
    assert Settings(stored).recent_files == [Path("b")]
