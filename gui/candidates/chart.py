"""The candidates' size against their quality."""

import math
from collections.abc import Collection, Sequence

import pyqtgraph as pg
from PySide6.QtCore import QPointF

from quantscope.gui.candidates.columns import Row, metric_of, task_value
from quantscope.gui.plots.point_plot import PointPlot
from quantscope.gui.widgets import appearance, theme
from quantscope.gui.widgets.basic import for_the_window
from quantscope.quant.base import text
from quantscope.quant.project.project import Figures

# A shape and a colour for each grade, so that neither has to do alone.
_MARKS = {
    "good": ("o", "done"),
    "doubtful": ("t1", "warning"),
    "poor": ("x", "error"),
    "unknown": ("s", "line"),
}
_LEAST_SPAN = 0.02  # of the task's figure, so that chance does not fill the plot


class CandidateChart(PointPlot):
    """Its points are names."""

    def __init__(self) -> None:
        self._rows: dict[str, tuple[Row, Figures]] = {}
        self._ringed: Collection[str] = ()
        self._shown: object = None
        super().__init__("Size against quality. The table above it has the same figures.")
        self._marks = self.add(pg.ScatterPlotItem(antialias=True))

    def show_rows(self, rows: Sequence[Row], ringed: Collection[str]) -> None:
        if (rows, ringed) == self._shown:
            return
        self._shown, self._ringed = (rows, ringed), ringed
        self._rows = {
            row.candidate.name: (row, figures) for row in rows if (figures := row.candidate.figures)
        }
        tasks = {name: task_value(figures) for name, (_, figures) in self._rows.items()}
        # Where the task's figure is the same for all, the noise still tells them apart.
        is_telling = None not in tasks.values() and (len(tasks) == 1 or len(set(tasks.values())) > 1)
        metric = metric_of(rows) if is_telling else None
        found = tasks if metric else {name: figures.sqnr_db for name, (_, figures) in self._rows.items()}
        values = {name: value for name, value in found.items() if value is not None and not math.isnan(value)}
        self._places = {}
        if sizes := {name: self._rows[name][1].size for name in values}:
            unit = 10**6 if max(sizes.values()) >= 2 * 10**6 else 1000
            low, high = self._fit_heights(list(values.values()), _LEAST_SPAN if metric else 1)
            self._places = {n: QPointF(sizes[n] / unit, min(high, max(low, v))) for n, v in values.items()}
            self.set_span(min(sizes.values()) / unit, max(sizes.values()) / unit, 0.12)
            # A project's file names the metric, and a title is markup.
            upright = "".join(c for c in metric if c not in "<&") if metric else "Signal to noise (dB)"
            self.set_titles(f"File size ({'kB' if unit == 1000 else 'MB'})", text.elided(upright, 40))
        self.redraw()

    def redraw(self) -> None:
        spots, hollow = [], pg.mkBrush(None)
        for name, place in self._places.items():
            row, figures = self._rows[name]
            symbol, level = _MARKS[figures.grade]
            colour = appearance.level_colour("line" if row.staleness else level)
            brush = hollow if row.staleness else colour
            spots.append(
                {"pos": place, "symbol": symbol, "size": 10, "brush": brush, "pen": self.pen(colour, 1)}
            )
            if name in self._ringed:
                spots.append(
                    {"pos": place, "size": 21, "brush": hollow, "pen": self.pen(theme.current().text, 1.4)}
                )
        self._marks.setData(spots)
        self._place_labels()

    def _name(self, point: str) -> str:
        return text.elided(point, 24)

    def _description(self, point: str) -> Sequence[str]:
        row, figures = self._rows[point]
        return f"{text.plain(point)}, {text.size(figures.size)}", for_the_window(
            row.staleness or figures.verdict
        )

    def _prominence(self, point: str) -> int:
        return int(point in self._ringed)
