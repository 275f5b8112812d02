import gc
import threading

import pytest
from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication

from quantscope.gui.app.window import MainWindow
from quantscope.gui.state import quality
from quantscope.gui.state.settings import Settings
from support.builder import save, small_cnn
from support.children import has_children
from support.driver import Driver


@pytest.fixture(autouse=True)
def collect_on_this_thread_only():
    """As in the window: a Qt object that is destroyed on a job's thread can crash the process."""
    gc.disable()
    yield
    gc.enable()


@pytest.fixture
def quality_delay():
    """The status bar's figure starts LiteRT after every change. A test that reads it shortens this wait."""
    return 3_600_000


@pytest.fixture
def starting_tab():
    """Most tests look at the plots, which the Overview hides. None leaves the window as it starts."""
    return "Graph"


@pytest.fixture
def user(qtbot, tmp_path_factory, monkeypatch, quality_delay, starting_tab, earlier_children):
    """The main window. Fails the test if a widget, a thread or a child process outlives it."""
    monkeypatch.setattr(quality, "_SETTLE_MS", quality_delay)
    widgets, threads = set(QApplication.allWidgets()), set(threading.enumerate())
    window = MainWindow(Settings(tmp_path_factory.mktemp("config") / "settings.json"))
    window.resize(1280, 720)
    if starting_tab:
        window.tabs.show_tab(starting_tab)
    window.show()
    driver = Driver(qtbot, window)
    yield driver
    window.shut_down()
    assert set(threading.enumerate()) <= threads
    assert not has_children()
    window.deleteLater()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    assert [widget for widget in QApplication.allWidgets() if widget not in widgets] == []


@pytest.fixture
def cnn(user, tmp_path):
    """The path of a small convolutional network, which is open in the window."""
    path = save(small_cnn(), tmp_path / "cnn.tflite")
    user.open(path)
    return path
