"""Drives a graph view as a person would."""

from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QContextMenuEvent, QHelpEvent, QImage, QTextDocumentFragment, QWheelEvent
from PySide6.QtWidgets import QApplication, QMenu, QToolTip

from quantscope.gui.graph.cards import ROW

LEFT = Qt.MouseButton.LeftButton


class GraphUser:
    """Points at things where they are drawn."""

    def __init__(self, qtbot, view, window=None):
        self.bot, self.view, self.picks = qtbot, view, []
        self.canvas, self.bar = self.view.canvas, self.view.toolbar
        self.window = window or view
        qtbot.addWidget(self.window)
        self.window.resize(900, 820)
        self.window.show()
        self.view.selected.connect(self.picks.append)

    def open(self, model):
        self.view.set_model(model)
        self.wait_for(model.subgraphs[0])
        return model.subgraphs[0].operators

    def wait_for(self, subgraph):
        self.bot.waitUntil(
            lambda: bool(self.canvas.scene) and self.diagram.subgraph is subgraph, timeout=30_000
        )

    @property
    def diagram(self):
        return self.canvas.scene.diagram

    def on_screen(self, x, y):
        return self.canvas.camera.to_view(QPointF(x, y)).toPoint()

    def at(self, item, row=None):
        number = item if isinstance(item, int) else self.diagram.cards_showing(item)[0]
        left, top, right, _ = self.diagram.card_boxes.box(number)
        down = 4 if row is None else self.diagram.cards[number].row_top(row) + ROW / 2
        return self.on_screen((left + right) / 2, top + down)

    def sees(self, item):
        return self.canvas.rect().contains(self.at(item))

    def click(self, point):
        self.bot.mouseClick(self.canvas, LEFT, pos=point)

    def press(self, *keys):
        for key in keys:
            self.bot.keyClick(self.canvas, key)

    def colour(self, point):
        picture = self.canvas.grab().toImage()
        return picture.pixelColor(point * picture.devicePixelRatio())

    def count(self, colour):
        picture = self.canvas.grab().toImage().convertToFormat(QImage.Format.Format_RGB32)
        return memoryview(picture.constBits()).cast("I").tolist().count(colour.rgb())

    def tooltip(self, point):
        QApplication.sendEvent(
            self.canvas, QHelpEvent(QEvent.Type.ToolTip, point, self.canvas.mapToGlobal(point))
        )
        shown = QTextDocumentFragment.fromHtml(QToolTip.text()).toPlainText()
        QToolTip.hideText()
        return shown

    def menu(self, point, reason=QContextMenuEvent.Reason.Mouse):
        QApplication.sendEvent(self.canvas, QContextMenuEvent(reason, point, self.canvas.mapToGlobal(point)))
        return next(menu for menu in self.view.findChildren(QMenu) if menu.isVisible())

    def wheel(self, point, steps, modifier=Qt.KeyboardModifier.NoModifier):
        at, turn = QPointF(point), QPoint(0, 120 * steps)
        event = QWheelEvent(
            at, at, QPoint(), turn, Qt.MouseButton.NoButton, modifier, Qt.ScrollPhase.NoScrollPhase, False
        )
        QApplication.sendEvent(self.canvas, event)

    def export(self, path):
        with self.bot.waitSignal(self.view.exported, timeout=30_000):
            self.view.export(path)
        return path
