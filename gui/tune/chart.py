"""Size against quality, with one mark for each file that was built and run."""

import math
from collections.abc import Sequence

import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPoint, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QHelpEvent, QMouseEvent
from PySide6.QtWidgets import QApplication, QToolTip

from quantscope.gui.plots.plot import Plot
from quantscope.gui.tune import figures
from quantscope.gui.widgets import theme
from quantscope.gui.widgets.basic import tip
from quantscope.gui.widgets.headline import score_text
from quantscope.quant.base import text
from quantscope.quant.tuning.goal import Goal
from quantscope.quant.tuning.result import Point

_REACH = 12  # pixels within which a click finds a point
# Where a label may lie from its point, the clearest first: right, left, below, above, then the corners.
_SIDES = ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, -1), (1, -1), (-1, 1))


class Chart(Plot):
    clicked = Signal(object)  # a Point

    def __init__(self) -> None:
        self._shown: object = None
        self._goal: Goal | None = None
        self._places: dict[Point, QPointF] = {}
        self._best: Point | None = None
        self._chosen: Point | None = None
        self._unit, self._pressed = 1000, QPoint()
        super().__init__("Size against quality. The list beside it has the same points.", "", "")
        self.limit, self.frontier = self.add(pg.InfiniteLine()), self.add(pg.PlotCurveItem(antialias=True))
        self._marks = self.add(pg.ScatterPlotItem(antialias=True))
        self.labels: list[pg.TextItem] = []
        self.view.viewport().setMouseTracking(True)
        self.box.sigResized.connect(self._place_labels)
        self.box.sigXRangeChanged.connect(self._place_labels)

    def show_points(
        self, points: Sequence[Point], goal: Goal | None, best: Point | None, chosen: Point | None
    ) -> None:
        if (shown := (tuple(points), goal, best, chosen)) == self._shown:
            return
        self._shown = shown
        self._goal, self._best, self._chosen, self._places = goal, best, chosen, {}
        if goal and points:
            sizes = [point.trial.size for point in points]
            self._unit = 10**6 if max(sizes) >= 2 * 10**6 else 1000
            values = [figures.quality(point, goal) for point in points]
            known = [v for v in (*values, figures.least_quality(points, goal)) if v is not None]
            finite = [value for value in known if math.isfinite(value)] or [0]
            spare = max(max(finite) - min(finite), 1) * 0.08
            low, high = min(finite) - spare, max(finite) + spare
            # An exact result has no place on a scale of decibels, so it sits above all others.
            self._places = {
                point: QPointF(point.trial.size / self._unit, min(high, max(low, value)))
                for point, value in zip(points, values, strict=True)
            }
            sizes += [goal.max_size] if goal.max_size is not None else []
            self.box.setYRange(low - spare / 2, high + spare / 2, padding=0)
            self.set_span(min(sizes) / self._unit, max(sizes) / self._unit, 0.1)
            upright = figures.quality_names(goal)[1]
            self.set_titles(f"File size ({'kB' if self._unit == 1000 else 'MB'})", upright)
        self.redraw()

    def position_of(self, point: Point) -> QPoint:
        """In the viewport."""
        position: QPoint = self.view.mapFromScene(self.box.mapViewToScene(self._places[point]))
        return position

    def redraw(self) -> None:
        colours, goal, points = theme.current(), self._goal, list(self._places)
        self.limit.setVisible(bool(points))
        edge = figures.frontier(points, goal) if goal else []
        line = [self._places[point] for point in edge]
        pen = self.pen(theme.faded(colours.after, 0.7), 1.6)
        self.frontier.setData([p.x() for p in line], [p.y() for p in line], pen=pen)
        spots = []
        for point in sorted(points, key=lambda point: point == self._best):
            if point == self._best:
                symbol, size, fill = "star", 19, colours.accent
            elif point.is_reference:
                symbol, size, fill = "s", 9, colours.line
            else:
                symbol, size, fill = "o", 9, theme.faded(colours.after, 1 if point in edge else 0.45)
            outline = self.pen(colours.canvas, 0.8)
            spots.append(
                {"pos": self._places[point], "symbol": symbol, "size": size, "brush": fill, "pen": outline}
            )
        if self._chosen in self._places:
            ring = self.pen(colours.text, 1.4)
            spots.append(
                {"pos": self._places[self._chosen], "size": 21, "brush": pg.mkBrush(None), "pen": ring}
            )
        self._marks.setData(spots)
        if goal and points:
            dashed = self.pen(colours.error, 1)
            dashed.setDashPattern([5, 5])
            self.limit.setPen(dashed)
            self.limit.setAngle(0 if goal.max_size is None else 90)
            size_limit = (goal.max_size or 0) / self._unit
            self.limit.setPos((size_limit, figures.least_quality(points, goal) or 0))
        self._place_labels()

    def _place_labels(self) -> None:
        named = [(point, point.trial.recipe.mode) for point in self._places if point.is_reference]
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
            gap = 9 if point in (self._best, self._chosen) else 3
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

    def _point_near(self, position: QPoint) -> Point | None:
        distances = {
            point: math.hypot(offset.x(), offset.y())
            for point in self._places
            for offset in [self.position_of(point) - position]
        }
        near = [point for point, distance in distances.items() if distance <= _REACH]
        # Of marks that lie on each other, the star is the one that can be seen.
        return min(near, key=lambda point: distances[point] - 3 * (point == self._best), default=None)

    def eventFilter(self, watched: object, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and self._goal:
            point = self._point_near(event.pos())
            lines = (
                (f"{point.label}, {text.size(point.trial.size)}", score_text(point.trial.score))
                if point
                else ()
            )
            QToolTip.showText(event.globalPos(), tip(*lines), self)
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
