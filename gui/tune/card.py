"""What the selected point is: its mode, its figures and its layers' precisions."""

from functools import partial

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QPushButton, QWidget

from quantscope.gui.state.document import Document
from quantscope.gui.state.jobs import failure_message
from quantscope.gui.state.searches import SearchRequest
from quantscope.gui.tune import figures
from quantscope.gui.tune.figures import Mix
from quantscope.gui.widgets import theme
from quantscope.gui.widgets.basic import ElidedLabel, Label, fill_rounded, scaled_font, set_obstacle
from quantscope.gui.widgets.headline import score_text
from quantscope.gui.widgets.layouts import hbox, vbox
from quantscope.quant.base import text
from quantscope.quant.base.progress import Progress
from quantscope.quant.planners.planner import make_plan
from quantscope.quant.recipe.recipe import mode_of
from quantscope.quant.tuning.result import Point


class _MixBar(QWidget):
    """One stretch for each type of weight, as long as its number of layers."""

    def __init__(self) -> None:
        super().__init__()
        self.mix = Mix([], [])
        self.setFont(scaled_font(self.font(), 0.88))
        self.setFixedHeight(self.fontMetrics().height() + 4)

    def paintEvent(self, _event: QPaintEvent) -> None:
        total, left = sum(count for _, count in self.mix.weights), 0.0
        with QPainter(self) as painter:
            for dtype, count in self.mix.weights:
                fill, width = theme.current().precision(dtype), (self.width() + 2) * count / total
                box = QRectF(left, 0, max(width - 2, 1), self.height())
                fill_rounded(painter, box, fill, 3)
                if self.fontMetrics().horizontalAdvance(dtype.label) + 6 < box.width():
                    painter.setPen(theme.text_on(fill))
                    painter.drawText(box, Qt.AlignmentFlag.AlignCenter, dtype.label)
                left += width


class PointCard(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document, self._job = document, document.jobs.add()
        self._point: Point | None = None
        self.title, self.figures = ElidedLabel(bold=True), ElidedLabel()
        self.layers, self.choices = ElidedLabel(tone="muted"), ElidedLabel(tone="muted")
        self.load, self.loaded = QPushButton("Load recipe"), Label("✓ Loaded", "accent")
        self._bar, self.keep = _MixBar(), QPushButton("Keep")
        self.title.setMinimumHeight(self.load.sizeHint().height() + 4)
        head = hbox(self.title, self.loaded, self.load, self.keep, grows=self.title, spacing=6)
        lines = self.figures, self.choices, self._bar, self.layers
        vbox(head, *lines, on=self, margins=(12, 4, 12, 8), spacing=3)
        set_obstacle(self.load, None, "Makes this the recipe, to edit or export. It can be undone.")
        self.keep.clicked.connect(self._keep)
        document.candidates.changed.connect(self._show_kept)
        self._describe(None, None)

    def show_point(self, request: SearchRequest | None, point: Point | None) -> None:
        is_loaded = point is not None and point.trial.recipe == self._document.recipe
        self.loaded.setVisible(is_loaded)
        self.load.setVisible(point is not None and not is_loaded)
        if point is not self._point:
            self._describe(request, point)

    def _keep(self) -> None:
        if point := self._point:
            how = "plain" if point.is_reference else f"tuned to {text.size(point.trial.size)}"
            self._document.candidates.keep(point.trial.recipe, f"{point.trial.recipe.mode}, {how}")

    def _show_kept(self) -> None:
        kept = self._document.candidates.holding(self._point.trial.recipe) if self._point else None
        self.keep.setVisible(self._point is not None)
        self.keep.setText("Kept" if kept else "Keep")
        obstacle = f'It is kept as "{kept.name}".' if kept else None
        set_obstacle(self.keep, obstacle, "As a candidate, to set beside the others.")

    def _describe(self, request: SearchRequest | None, point: Point | None) -> None:
        self._point = point
        self._show_kept()
        self._show_mix(Mix([], []))
        if request is None or point is None:
            self._job.drop()
            self.title.show_text("Click a point to load its recipe")
            self.figures.show_text("Every point is a file that was really built and run.")
            self.choices.show_text("")
            return
        recipe, score = point.trial.recipe, point.trial.score
        samples = text.counted(score.samples, "sample")
        self.figures.show_text(f"{score_text(score)}, on {samples} of the search")
        choices = [
            f"For {figures.option_text('target', recipe.target)}",
            f"arena about {text.size(point.trial.arena)}" if point.trial.arena else "",
            "" if "rounding" in mode_of(recipe).ignores else f"{recipe.rounding} rounding",
            "equalized channels" if recipe.equalize else "",
            "pruned" if recipe.prune else "",
            "smoothed outliers" if recipe.smooth else "",
            "names stripped" if recipe.strip_names else "",
        ]
        self.choices.show_text(", ".join(filter(None, choices)))
        self._job.start(partial(_count_layers, request, point), self._show_mix, self._show_failure)

    def _show_failure(self, error: Exception) -> None:
        self.layers.show_text(failure_message(error))

    def _show_mix(self, mix: Mix) -> None:
        if point := self._point:
            mode, kind = mode_of(point.trial.recipe), "plain" if point.is_reference else "tuned"
            left = text.counted(mix.float_operators, "operator")
            label = (
                f"{mode.name} with {left} in float" if mode.is_integer and mix.float_operators else mode.label
            )
            self.title.show_text(f"{label}, {kind}: {point.trial.size:,} bytes")
        self._bar.mix = mix
        self._bar.update()
        weights = ", ".join(f"{count} {dtype.label}" for dtype, count in mix.weights)
        activations = ", ".join(f"{count} {name}" for name, count in mix.activations)
        self.layers.show_text(
            f"Layers by weights: {weights}. By activations: {activations}." if weights else ""
        )


def _count_layers(request: SearchRequest, point: Point, progress: Progress) -> Mix:
    return figures.mix_of(
        make_plan(request.statistics, point.trial.recipe, progress, request.evidence.calibration)
    )
