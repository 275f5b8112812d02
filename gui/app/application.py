"""Starts Qt, and shows the window."""

import signal
import sys
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QMessageLogContext, QTimer, QtMsgType, qInstallMessageHandler
from PySide6.QtWidgets import QApplication

from quantscope.gui.app.window import MainWindow
from quantscope.gui.state.jobs import without_trace
from quantscope.gui.state.settings import Settings, user_settings_path
from quantscope.gui.widgets import appearance
from quantscope.schema.identify import is_project

# The interface thread gives up the interpreter at many Qt calls, and waits this long to get it back.
_SWITCH_SECONDS = 0.0005


def run(
    model: Path | None,
    other: Path | None,
    sample: bool,
    on_no_platform: Callable[[str], None],
    part: str | None = None,
) -> int:
    sys.setswitchinterval(_SWITCH_SECONDS)
    application = _start_qt(on_no_platform)
    application.setApplicationName("Quantscope")
    settings = Settings(user_settings_path())
    appearance.set_up(application, settings.theme)
    window = MainWindow(settings)
    sys.excepthook = lambda _kind, error, _trace: window.document.report(without_trace(error))
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _frame: application.exit(128 + number))
    if sample:
        window.commands.open_sample()
    elif model and is_project(model):
        window.commands.open(model)
    elif model:
        window.document.open(model, lambda: window.document.open_other(other), part)
    window.show()
    QTimer.singleShot(0, window, window.commands.projects.offer_recovery)
    try:
        return application.exec()
    finally:
        window.shut_down()


def _start_qt(on_no_platform: Callable[[str], None]) -> QApplication:
    said: list[str] = []

    def listen(kind: QtMsgType, _context: QMessageLogContext, message: str) -> None:
        said.append(message)
        if kind is QtMsgType.QtFatalMsg:
            on_no_platform("\n".join(said))

    qInstallMessageHandler(listen)
    application = QApplication(sys.argv[:1])
    qInstallMessageHandler(None)
    return application
