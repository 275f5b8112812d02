"""Original against quantized for each column, with residuals; keypoints on the picture."""

import numpy as np

from quantscope.quant.base import text
from quantscope.quant.metrics.figure import figure_text
from quantscope.quant.metrics.metric import Batch
from quantscope.quant.metrics.values import Values
from quantscope.quant.views.parts import Chart, Listing, Mark, Pane, Part, Pictures, Role, Series, View
from quantscope.quant.views.pixels import dimmed
from quantscope.quant.views.viewer import Note, Scene, Survey, Viewer, overall, thinned
from quantscope.schema.dtypes import Array

_MOST_COLUMNS, _MOST_KEYPOINTS = 256, 1000
_ORDERS = ("Points as x, y", "Points as y, x")


class ValuesViewer(Viewer[Values]):
    keeps_outputs = True

    def note(self, before: Batch, after: Batch, change: float) -> Note:
        # In the standard deviations of its worst column, since columns have units of their own.
        return Note(f"off by {change**0.5:.2g} s.d.", change > 1 - self.metric.good)

    def of_sample(self, scene: Scene) -> View:
        before, after = (side[0][0].astype(np.float64) for side in scene.shown.pair)
        picture = scene.shown.picture
        if picture is not None and (width := _point_width(before, max(picture.shape[:2]))):
            return _keypoints(picture, before.reshape(-1, width), after.reshape(-1, width), scene.choice)
        column, choices, choice = self._choose(scene)
        ours, theirs = (self._column(side[0], column)[0] for side in scene.shown.pair)
        if len(ours) == 1:
            said = f"In column {column}, {ours[0]:.6g} became {theirs[0]:.6g}."
        else:
            largest = np.nan_to_num(np.abs(theirs - ours)).max(initial=0)
            said = f"In column {column}, the largest error is {text.number(largest)}."
        return View(said, (self._charts(scene, column),), choices, choice)

    def of_all(self, scene: Scene, survey: Survey) -> View:
        column, choices, choice = self._choose(scene)
        shares = self.metric.shares(survey.figure.totals)
        rows = tuple((f"column {n}", figure_text(1 - shares[n])) for n in np.argsort(-shares)[:_MOST_COLUMNS])
        parts = Listing(("Worst first", "R²"), rows), self._charts(scene, column)[1]
        return View(overall(survey), (parts,), choices, choice)

    def _choose(self, scene: Scene) -> tuple[int, tuple[str, ...], int]:
        """The column to show, by default the worst; the choices; and its place among them."""
        totals = scene.survey.figure.totals if scene.survey else self.metric.tally(*scene.shown.pair)[0]
        shares = self.metric.shares(totals)
        columns = sorted(np.argsort(-shares, kind="stable")[:_MOST_COLUMNS].tolist())
        choice = (
            columns.index(int(shares.argmax()))
            if scene.choice is None
            else min(scene.choice, len(columns) - 1)
        )
        return columns[choice], tuple(f"Column {n}" for n in columns if len(columns) > 1), choice

    def _column(self, values: Array, column: int) -> Array:
        """Samples × the values of that column."""
        groups = self.metric.columns.groups
        if groups is not None and values[0].size == len(groups):
            return np.asarray(values.reshape(len(values), -1)[:, groups == column], np.float64)
        table = self.metric.columns.table(values)
        return table[..., min(column, table.shape[2] - 1)].astype(np.float64)

    def _charts(self, scene: Scene, column: int) -> tuple[Part, Part]:
        """Of all samples with this one marked, or of this one alone if the others were too large to keep."""
        own = [self._column(side[0], column)[0] for side in scene.shown.pair]
        survey, positions = scene.survey, None
        if survey and survey.outputs:
            tables = [self._column(side, column) for side in survey.outputs]
            positions = np.repeat(survey.positions, tables[0].shape[1])
        ours, theirs = own if positions is None else (table.ravel() for table in tables)
        kept = thinned(theirs - ours)
        ours, theirs, positions = ours[kept], theirs[kept], None if positions is None else positions[kept]
        x, y = (values[thinned(own[1] - own[0], 20)] for values in own)
        same = Chart(
            "Original", "Quantized", (Series("after", ours, theirs),), True, "diagonal", (x, y), positions
        )
        residuals = (Series("after", ours, theirs - ours),)
        return same, Chart("Original", "Quantized − original", residuals, True, "zero", (x, y - x), positions)


def _point_width(values: Array, side: int) -> int:
    """The values for each keypoint, if the output plainly holds points on the picture; else 0."""
    dims = [length for length in values.shape if length > 1]
    for width in (dims[1],) if len(dims) == 2 else (3, 5, 2) if len(dims) == 1 else ():
        if not 2 <= width <= 5 or values.size % width or not 2 <= values.size // width <= _MOST_KEYPOINTS:
            continue
        points = values.reshape(-1, width)
        is_within = points[:, :2].min() >= -0.2 * side and points[:, :2].max() <= 1.2 * side
        are_pixels = is_within and np.median(points[:, :2]) > 0.1 * side
        are_fractions = points[:, :2].min() >= 0 and points[:, :2].max() <= 1
        # In a flat list, only a depth about zero shows where each point ends.
        has_depth = width == 2 or abs(np.median(points[:, 2])) < 0.5 * np.median(points[:, :2])
        if (len(dims) == 2 and (are_pixels or are_fractions)) or (are_pixels and has_depth):
            return width
    return 0


def _keypoints(picture: Array, ours: Array, theirs: Array, choice: int | None) -> View:
    are_fractions = ours[:, :2].max() <= 1
    # Fractions with a score after them are MoveNet's form, which has y first.
    is_y_first = (
        bool(are_fractions and ours.shape[1] == 3 and ours.min() >= 0) if choice is None else choice == 1
    )
    size = np.array(picture.shape[1::-1])
    old, new = (
        np.nan_to_num(points[:, 1::-1] if is_y_first else points[:, :2]) / (1 if are_fractions else size)
        for points in (ours, theirs)
    )

    def marks(points: Array, role: Role) -> tuple[Mark, ...]:
        return tuple(Mark(role, (x, y, x, y)) for x, y in points.clip(-1, 2).tolist())

    panes = (
        Pane("Original", picture, marks(old, "before")),
        Pane("Quantized", picture, marks(new, "after")),
        Pane("Both", dimmed(picture), marks(old, "before") + marks(new, "after")),
    )
    shifts = np.linalg.norm((new - old) * size, axis=1)
    said = (
        f"The points move by {text.number(shifts.mean())} pixels, and at most by {text.number(shifts.max())}."
    )
    keys: tuple[tuple[Role, str], ...] = (("before", "original"), ("after", "quantized"))
    return View(said, ((Pictures(panes, keys),),), _ORDERS, int(is_y_first))
