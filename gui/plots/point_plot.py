"""A plot of a few marks, which have names beside them and tooltips, and can be clicked."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPoint, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QHelpEvent, QMouseEvent
from PySide6.QtWidgets import QApplication, QToolTip

from quantscope.gui.plots.plot import Plot
from quantscope.gui.widgets import theme
from quantscope.gui.widgets.basic import tip

_REACH = 12  # pixels within which a click finds a point
# Where a label may lie from its point, the clearest first: right, left, below, above, then the corners.
_SIDES = ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, -1), (1, -1), (-1, 1))


class PointPlot(Plot):
    """A kind of plot fills `_places`, draws its marks, and then calls `_place_labels`."""

    clicked = Signal(object)  # a key of `_places`

    def __init__(self, name: str) -> None:
        self._places: dict[Any, QPointF] = {}
        self._pressed = QPoint()
        self.labels: list[pg.TextItem] = []
        super().__init__(name, "", "")
        self.view.viewport().setMouseTracking(True)
        self.box.sigResized.connect(self._place_labels)
        self.box.sigXRangeChanged.connect(self._place_labels)

    def position_of(self, point: Hashable) -> QPoint:
        """In the viewport."""
        position: QPoint = self.view.mapFromScene(self.box.mapViewToScene(self._places[point]))
        return position

    def _name(self, point: Any) -> str:
        """Empty for a mark without a label."""
        raise NotImplementedError

    def _description(self, point: Any) -> Sequence[str]:
        raise NotImplementedError

    def _prominence(self, point: Any) -> int:
        """0 for a plain mark, 1 for one with a ring, and 2 for one that hides any beneath it."""
        raise NotImplementedError

    def _fit_heights(self, values: Sequence[float], least_span: float) -> tuple[float, float]:
        """Shows all that are finite. Returns the heights for those that are not, such as an exact result."""
        finite = [value for value in values if math.isfinite(value)] or [0]
        spare = max(max(finite) - min(finite), least_span) * 0.08
        low, high = min(finite) - spare, max(finite) + spare
        self.box.setYRange(low - spare / 2, high + spare / 2, padding=0)
        return low, high

    def _place_labels(self) -> None:
        named = [(point, name) for point in self._places if (name := self._name(point))]
        while len(self.labels) < len(named):
            self.labels.append(self.add(pg.TextItem()))
            self.labels[-1].setFont(self.small_font)
        for label in self.labels[len(named) :]:
            label.hide()
        room = self.box.sceneBoundingRect()
        centres = {point: self.box.mapViewToScene(place) for point, place in self._places.items()}
        taken = [QRectF(centre.x() - 4, centre.y() - 4, 8, 8) for centre in centres.values()]
        for label, (point, name) in zip(self.labels, named, strict=False):
            label.setText(name, theme.current().muted)
            size, centre = label.textItem.boundingRect().size(), centres[point]
            gap = 9 if self._prominence(point) else 3
            reach_x, reach_y = size.width() / 2 + gap, size.height() / 2 + gap
            ink = QRectF(0, 0, size.width() - 8, size.height() - 8)  # without the text item's margin
            ink.moveCenter(centre)
            boxes = [ink.translated(x * reach_x, y * reach_y) for x, y in _SIDES]
            box = min(boxes, key=lambda box: (not room.contains(box), sum(map(box.intersects, taken))))
            taken.append(box)
            offset = box.center() - centre
            label.setAnchor((0.5 - offset.x() / size.width(), 0.5 - offset.y() / size.height()))
            label.setPos(self._places[point])
            label.show()

    def _point_near(self, position: QPoint) -> Any:
        distances = {
            point: math.hypot(offset.x(), offset.y())
            for point in self._places
            for offset in [self.position_of(point) - position]
        }
        near = [point for point, distance in distances.items() if distance <= _REACH]
        return min(
            near, key=lambda point: distances[point] - 3 * (self._prominence(point) == 2), default=None
        )

    def eventFilter(self, watched: object, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            point = self._point_near(event.pos())
            QToolTip.showText(event.globalPos(), tip(*self._description(point)) if point else "", self)
            return True
        if isinstance(event, QMouseEvent):
            position = event.position().toPoint()
            point = self._point_near(position)
            self.view.viewport().setCursor(
                Qt.CursorShape.PointingHandCursor if point else Qt.CursorShape.ArrowCursor
            )
            if event.type() is QEvent.Type.MouseButtonPress:
                self._pressed = position
            elif (
                event.type() is QEvent.Type.MouseButtonRelease and event.button() is Qt.MouseButton.LeftButton
            ):
                is_click = (position - self._pressed).manhattanLength() < QApplication.startDragDistance()
                if point and is_click:
                    self.clicked.emit(point)
        return super().eventFilter(watched, event)
