"""Drives the window's data dialog and Compare tab as a person would."""

import numpy as np
from PySide6.QtCore import QMimeData, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QAbstractButton, QApplication, QFileDialog, QLabel, QLineEdit, QToolBar

from quantscope.gui.compare.quality_figure import QualityFigure
from quantscope.gui.data.dialog import DataDialog

LEFT = Qt.MouseButton.LeftButton


def drag_entering(point, *how):
    try:
        return QDragEnterEvent(point, *how)
    except TypeError:  # Qt 6.8 takes only whole numbers.
        return QDragEnterEvent(point.toPoint(), *how)


def save_pictures(path, count=20, **more):
    """Inputs for `small_cnn`."""
    np.savez(path, x=np.random.default_rng(0).random((count, 8, 8, 3), np.float32), **more)
    return path


class CompareUser:
    def __init__(self, qtbot, window):
        self.bot, self.window = qtbot, window
        self.document = self.window.document
        self.comparisons, self.quality = self.document.comparisons, self.document.quality
        self.figure = self.window.findChild(QualityFigure)

    def until(self, condition):
        self.bot.waitUntil(lambda: bool(condition()), timeout=60_000)

    def open(self, path, other=None):
        self.document.mark_kept(self.document.recipe)
        self.window.commands.open(path, other)
        self.until(lambda: self.document.path == path and not self.document.preview_is_stale)
        self.until(lambda: other is None or self.document.other)
        return self.document.model.subgraphs[0].operators

    def texts(self, widget):
        QApplication.processEvents()
        return "\n".join(label.text() for label in widget.findChildren(QLabel) if label.isVisible())

    def until_it_says(self, widget, words):
        def check():
            assert words in (shown := self.texts(widget)), shown

        self.bot.waitUntil(check, timeout=60_000)

    def press(self, widget, title):
        QApplication.processEvents()
        buttons = [b for b in widget.findChildren(QAbstractButton) if b.isVisible()]
        button = next(b for b in buttons if title in (b.text(), b.accessibleName()))
        assert button.isEnabled()
        point = button.rect().center()
        point.setX(8)  # a check box takes no click beyond its text
        self.bot.mouseClick(button, LEFT, pos=point)

    def choose(self, box, entry):
        box.showPopup()
        view, index = box.view(), box.model().index(box.findText(entry), 0)
        assert index.isValid()
        view.setCurrentIndex(index)
        self.bot.keyClick(view, Qt.Key.Key_Return)

    def click_tab(self, bar, title):
        index = [bar.tabText(n) for n in range(bar.count())].index(title)
        self.bot.mouseClick(bar, LEFT, pos=bar.tabRect(index).center())
        QApplication.processEvents()

    def drop(self, *paths):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        how = Qt.DropAction.CopyAction, data, LEFT, Qt.KeyboardModifier.NoModifier
        QApplication.sendEvent(self.window, drag_entering(QPointF(9, 9), *how))
        QApplication.sendEvent(self.window, QDropEvent(QPointF(9, 9), *how))
        self.until(lambda: self.dialog)
        return self.dialog

    def will_pick(self, path):
        """Answers the next file chooser."""

        def answer():
            chooser = next((d for d in self.window.findChildren(QFileDialog) if d.isVisible()), None)
            if chooser is None:
                return QTimer.singleShot(10, self.window, answer)
            chooser.findChild(QLineEdit, "fileNameEdit").setText(str(path))
            chooser.accept()

        QTimer.singleShot(0, self.window, answer)

    @property
    def dialog(self):
        return next((d for d in self.window.findChildren(DataDialog) if d.isVisible()), None)

    def add_data(self):
        self.bot.mouseClick(self.window.findChild(QToolBar).widgetForAction(self.window.menus.add_data), LEFT)

    def use_samples(self):
        self.until(self.dialog.use.isEnabled)
        self.press(self.dialog, "Use these samples")

    def evaluate_on(self, *paths):
        dialog = self.drop(*paths)
        for use, box in dialog.uses.items():
            if box.isChecked() != (use == "evaluation"):
                self.press(dialog, box.text())
        self.use_samples()

    def compare_tab(self):
        self.click_tab(self.window.tabs.tabBar(), "Compare")
        return self.window.tabs.show_tab("Compare")

    def result(self):
        self.until(lambda: self.comparisons.result or self.comparisons.failure)
        self.until(lambda: not self.comparisons.is_running)
        assert self.comparisons.failure is None, self.comparisons.failure
        return self.comparisons.result.comparison
