"""Size against quality, with one mark for each file that was built and run."""

from collections.abc import Sequence

import pyqtgraph as pg
from PySide6.QtCore import QPointF

from quantscope.gui.plots.point_plot import PointPlot
from quantscope.gui.tune import figures
from quantscope.gui.widgets import theme
from quantscope.gui.widgets.headline import score_text
from quantscope.quant.base import text
from quantscope.quant.tuning.goal import Goal
from quantscope.quant.tuning.result import Point


class Chart(PointPlot):
    def __init__(self) -> None:
        self._shown: object = None
        self._goal: Goal | None = None
        self._best: Point | None = None
        self._chosen: Point | None = None
        self._unit = 1000
        super().__init__("Size against quality. The list beside it has the same points.")
        self.limit, self.frontier = self.add(pg.InfiniteLine()), self.add(pg.PlotCurveItem(antialias=True))
        self._marks = self.add(pg.ScatterPlotItem(antialias=True))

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
            low, high = self._fit_heights(known, 1)
            # An exact result has no place on a scale of decibels, so it sits above all others.
            self._places = {
                point: QPointF(point.trial.size / self._unit, min(high, max(low, value)))
                for point, value in zip(points, values, strict=True)
            }
            sizes += [goal.max_size] if goal.max_size is not None else []
            self.set_span(min(sizes) / self._unit, max(sizes) / self._unit, 0.1)
            upright = figures.quality_names(goal)[1]
            self.set_titles(f"File size ({'kB' if self._unit == 1000 else 'MB'})", upright)
        self.redraw()

    def redraw(self) -> None:
        colours, goal, points = theme.current(), self._goal, list(self._places)
        self.limit.setVisible(bool(points and goal and (goal.limits_quality or goal.max_size is not None)))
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
            if goal and goal.excess_ram(point.trial):
                outline, fill = self.pen(fill), colours.canvas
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

    def _name(self, point: Point) -> str:
        return point.trial.recipe.mode if point.is_reference else ""

    def _description(self, point: Point) -> Sequence[str]:
        return f"{point.label}, {text.size(point.trial.size)}", score_text(point.trial.score)

    def _prominence(self, point: Point) -> int:
        return 2 if point == self._best else int(point == self._chosen)
