"""The main window: puts the panels around one document."""

from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QMainWindow

from quantscope.gui.document import Document
from quantscope.gui.tabs import Tabs


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.document = Document(self)
        self.tabs = Tabs(self.document)
        self.setCentralWidget(self.tabs)
        self.resize(1280, 720)

    def closeEvent(self, event: QCloseEvent) -> None:
        self.document.jobs.close()
        self.tabs.shut_down()
        super().closeEvent(event)
