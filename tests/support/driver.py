"""Drives the real window as a user does: with clicks, keys and answers to its dialogs."""

from contextlib import contextmanager

from PySide6.QtCore import QPoint, QPointF, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QInputDialog, QLineEdit, QListView

LEFT = Qt.MouseButton.LeftButton
CONTROL = Qt.KeyboardModifier.ControlModifier


def cells(table):
    model = table.model()
    return [
        tuple(model.index(row, column).data() for column in range(model.columnCount()))
        for row in range(model.rowCount())
    ]


class Driver:
    def __init__(self, qtbot, window):
        self.qtbot, self.window, self.document = qtbot, window, window.document

    @property
    def pane(self):
        return self.window.plots

    def wait(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=120_000)

    def settle(self):
        QApplication.processEvents()
        self.wait(lambda: self.document.jobs.is_idle)
        QApplication.processEvents()

    def open(self, path):
        self.window.commands.open(path)
        self.settle()

    def tensor(self, name):
        return next(tensor for tensor in self.document.model.tensors() if tensor.name == name)

    def select(self, name):
        self.document.select(self.tensor(name))
        self.settle()

    def click(self, widget, settle=True):
        assert widget.isVisible() and widget.isEnabled()
        QTest.mouseClick(widget, LEFT, pos=QPoint(8, widget.height() // 2))
        if settle:
            self.settle()

    def click_tab(self, bar, title):
        index = next(n for n in range(bar.count()) if bar.tabText(n) == title)
        QTest.mouseClick(bar, LEFT, pos=bar.tabRect(index).center())
        self.settle()

    def click_row(self, view, index, keys=Qt.KeyboardModifier.NoModifier):
        view.scrollTo(index)
        QTest.mouseClick(view.viewport(), LEFT, keys, view.visualRect(index).center())
        self.settle()

    def choose(self, choice, value):
        assert choice.isVisible() and choice.isEnabled()
        choice.showPopup()
        view = choice.view()
        index = view.model().index(choice.findData(value), 0)
        view.scrollTo(index)
        QTest.mouseClick(view.viewport(), LEFT, pos=view.visualRect(index).center())
        choice.hidePopup()
        self.settle()

    def type(self, field, typed):
        field.selectAll()
        QTest.keyClicks(field, typed)
        QTest.keyClick(field, Qt.Key.Key_Return)
        self.settle()

    def press(self, key, modifiers=CONTROL):
        self.window.activateWindow()
        self.wait(self.window.isActiveWindow)
        QTest.keyClick(self.window, key, modifiers)
        self.settle()

    def point_at(self, plot, value):
        """Where a value lies in a plot's viewport, below the brackets."""
        height = plot.box.viewRange()[1][1]
        return plot.view.mapFromScene(plot.box.mapViewToScene(QPointF(value, height / 5)))

    @contextmanager
    def answering(self, *answers):
        """Each answer is a button's text, or a name or a path to type. Yields what was asked."""
        left, asked, timer = list(answers), [], QTimer(interval=10)

        def answer():
            if not (dialog := QApplication.activeModalWidget()):
                return
            if not left:
                asked.append("unexpected")
                return dialog.reject()
            given = left.pop(0)
            if isinstance(dialog, QInputDialog):
                asked.append(dialog.textValue())
                dialog.setTextValue(given)
                dialog.accept()
            elif isinstance(given, str):
                asked.append((dialog.text(), dialog.textFormat()))
                QTest.mouseClick(
                    next(b for b in dialog.buttons() if b.text().replace("&", "") == given), LEFT
                )
            else:
                asked.append(dialog.windowTitle())
                dialog.findChild(QListView, "listView").clearSelection()
                dialog.findChild(QLineEdit, "fileNameEdit").setText(str(given))
                timer.stop()  # On Windows it could fire first, and find the same dialog.
                # Outside this slot, in case it asks something.
                QTimer.singleShot(0, lambda: (timer.start(), dialog.accept()))

        timer.timeout.connect(answer)
        timer.start()
        try:
            yield asked
        finally:
            timer.stop()
        assert len(asked) == len(answers)
