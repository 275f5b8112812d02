"""The candidate ranges of the plotted tensor, with what each costs, and two fields for one's own."""

import math
from typing import NamedTuple

from PySide6.QtWidgets import (
    QButtonGroup,
    QLineEdit,
    QPushButton,
    QRadioButton,
    QWidget,
)

from quantscope.gui.browser.facts import span
from quantscope.gui.plots.lanes import quality
from quantscope.gui.state.document import Document
from quantscope.gui.widgets.basic import Label, set_obstacle, tip
from quantscope.gui.widgets.layouts import LEFT, RIGHT, grid_of, hbox
from quantscope.quant.analysis.candidates import Candidate
from quantscope.quant.base import text
from quantscope.quant.numerics.ranges import METHOD_LABELS
from quantscope.quant.recipe.recipe import RecipeError, tensor_rule

_SHORT_LABELS = {"mse": "least squares"}


class _Row(NamedTuple):
    button: QRadioButton
    clipped: Label
    quality: Label


class RangeChooser(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document, self._figures = document, document.tensor_figures
        self.title, self.automatic = Label("Range", "muted"), QPushButton("Reset", flat=True)
        self.low, self.high = QLineEdit(), QLineEdit()
        self.note = Label(tone="muted", wraps=True, scale=0.92)
        self.rows = {
            method: _Row(QRadioButton(_SHORT_LABELS.get(method, label)), Label(tone="muted"), Label())
            for method, label in METHOD_LABELS.items()
        }
        self._group = QButtonGroup(self)
        grid = grid_of(self, grows=0, spacing=(8, 3))
        headings = (self.title, Label("Clipped", "muted"), Label("SQNR", "muted"))
        for number, parts in enumerate((headings, *self.rows.values())):
            for column, part in enumerate(parts):
                grid.addWidget(part, number, column, RIGHT if column else LEFT)
        headings[2].setToolTip(tip("Signal to quantization noise: higher is better. ≈ marks an estimate."))
        for field, name in ((self.low, "Lower limit"), (self.high, "Upper limit")):
            field.setAccessibleName(name)
            field.editingFinished.connect(self._take_typed)
        limits = hbox(self.low, Label("to", "muted"), self.high, self.automatic, spacing=6)
        grid.addLayout(limits, len(self.rows) + 1, 0, 1, 3)
        grid.addWidget(self.note, len(self.rows) + 2, 0, 1, 3)
        for number, row in enumerate(self.rows.values()):
            self._group.addButton(row.button, number)
        self._group.idClicked.connect(self._choose)
        self.automatic.clicked.connect(self._reset)
        self._figures.changed.connect(self._show)
        self._figures.dragged.connect(self._show)
        document.recipe_changed.connect(self._show)
        self.hide()

    def _show(self) -> None:
        figures, request = self._figures, self._figures.request
        self.setVisible(request is not None and request.grid is not None and request.has_values)
        if not request or not request.grid:
            return
        chosen, method = figures.chosen, "custom" if figures.estimate else request.method
        obstacle = request.obstacle
        self._group.setExclusive(False)
        for name, row in self.rows.items():
            candidate = (
                figures.estimate if name == "custom" and figures.estimate else figures.candidates.get(name)
            )
            waiting = "" if name == "custom" or figures.failure else "…"
            row.button.setChecked(name == method)
            row.clipped.setText(text.share(round(candidate.clipped, 4)) if candidate else "")
            row.quality.setText(quality(candidate) if candidate else waiting)
            details = _details(candidate) if candidate else ""
            set_obstacle(row.button, obstacle and f"{obstacle}\n{details}".strip(), details)
            row.quality.setToolTip(tip(details))
        self._group.setExclusive(True)
        for field, end in ((self.low, chosen and chosen.low), (self.high, chosen and chosen.high)):
            if not field.isModified():
                field.setText("" if end is None else f"{end:.4g}")
            set_obstacle(
                field,
                obstacle,
                "Type a limit, or drag it in the histogram, when a few outliers stretch the range.",
            )
        has_rule = tensor_rule(self._document.recipe, request.tensor).range is not None
        set_obstacle(
            self.automatic, None if has_rule else "It has no range of its own.", "Use the recipe's method."
        )
        self.note.setText(obstacle or "")
        self.note.setVisible(bool(obstacle))

    def _choose(self, number: int) -> None:
        method, chosen = list(self.rows)[number], self._figures.chosen
        if method != "custom":
            self._document.set_range(method)
        elif chosen and chosen.low < chosen.high:
            self._document.set_range((chosen.low, chosen.high))
        else:
            self._show()

    def _reset(self) -> None:
        self._document.set_range(None)

    def _take_typed(self) -> None:
        edited, request = (
            [field for field in (self.low, self.high) if field.isModified()],
            self._figures.request,
        )
        if not edited or not request or not request.grid:
            return
        low, high = (_number(field.text()) for field in (self.low, self.high))
        edited[0].setModified(False)
        if request.grid.format.symmetric:
            high = abs(low if edited[0] is self.low else high)
            low = -high
        try:
            self._document.set_range((low, high))
        except RecipeError:
            self._document.tell("error", "A range is two numbers, the lower one first, such as -0.5 and 0.5.")
        self._show()


def _number(typed: str) -> float:
    try:
        return float(typed.replace("−", "-").replace(",", "."))
    except ValueError:
        return math.nan


def _details(candidate: Candidate) -> str:
    encoding = candidate.encoding
    return (
        f"Range {text.number(candidate.low)} to {text.number(candidate.high)}\n"
        f"Scale {span(encoding.scale)}\nZero point {span(encoding.zero_point)}"
    )
