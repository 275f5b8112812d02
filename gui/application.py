"""Starts Qt, and shows the window."""

import sys
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QMessageLogContext, QtMsgType, qInstallMessageHandler
from PySide6.QtWidgets import QApplication

from quantscope.gui.window import MainWindow
from quantscope.resources import SAMPLE_MODEL


def run(model: Path | None, other: Path | None, sample: bool, on_no_platform: Callable[[str], None]) -> int:
    application = _start_qt(on_no_platform)
    window = MainWindow()
    window.show()
    if path := SAMPLE_MODEL if sample else model:
        window.document.open(path)
    window.document.open_other(other)
    return application.exec()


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
