import pytest
from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication

from quantscope.gui.app.window import MainWindow
from quantscope.gui.state.settings import Settings
from support.driver import Driver


@pytest.fixture
def starting_tab():
    return "Candidates"


@pytest.fixture
def next_start(user):
    """Opens another window with the same settings, as the next start of the program does."""
    windows = []

    def start():
        windows.append(window := MainWindow(Settings(user.window._settings._path)))
        window.tabs.show_tab("Candidates")
        window.show()
        return Driver(user.qtbot, window)

    yield start
    for window in windows:
        window.shut_down()
        window.deleteLater()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
