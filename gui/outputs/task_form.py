"""Lets the user overrule what an output is taken for, and how a detector's boxes are read."""

from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFormLayout, QFrame, QWidget

from quantscope.gui.state.document import Document
from quantscope.gui.widgets.basic import Choice, Label, for_the_window
from quantscope.quant.analysis.entries import entry_points
from quantscope.quant.base import text
from quantscope.quant.metrics.metric import Metric
from quantscope.quant.metrics.registry import AUTO, METRICS
from quantscope.quant.metrics.request import BoxRequest

_LAYOUTS = {
    "Inferred": (None, False),
    "Corners: x, y, x, y": ("corners", False),
    "Corners: y, x, y, x": ("corners", True),
    "Centre and size: x, y, w, h": ("centres", False),
    "Centre and size: y, x, h, w": ("centres", True),
    "Offsets from anchors": ("offsets", False),
}


class TaskForm(QFrame):
    """A popup."""

    def __init__(self, document: Document, parent: QWidget) -> None:
        super().__init__(parent, Qt.WindowType.Popup)
        self._document = document
        self._names: list[str] = []  # of the outputs that the shown metric covers
        self.setFrameShape(QFrame.Shape.StyledPanel)
        self.why = Label(tone="muted", wraps=True)
        self.kind = Choice(
            "Task", [(AUTO, "Inferred"), *((kind, kind.capitalize()) for kind in sorted(METRICS))]
        )
        self.coding = Choice("Box layout", [(name, name) for name in _LAYOUTS])
        self.boxes, self.scores = Choice("Output with the boxes"), Choice("Output with the scores")
        self._rows = QFormLayout(self)
        self._rows.addRow(self.why)
        for title, choice in (
            ("Task", self.kind),
            ("Box layout", self.coding),
            ("Boxes", self.boxes),
            ("Scores", self.scores),
        ):
            self._rows.addRow(title, choice)
        self.setFixedWidth(340)
        self.kind.activated.connect(self._set_kind)
        for choice in (self.coding, self.boxes, self.scores):
            choice.activated.connect(self._set_boxes)

    def show_metric(self, metric: Metric) -> None:
        model, task = self._document.model, self._document.task
        assert model is not None
        names = [port.name for port in entry_points(model)[metric.entry].outputs]
        self._names = [names[n] if names.count(names[n]) == 1 else str(n) for n in metric.places]
        self.why.setText(
            for_the_window(
                f'"{text.elided(metric.output, 40)}" is judged as {metric.kind}, since {metric.why}.'
            )
        )
        kinds, roles = dict(task.kinds), task.boxes
        self.kind.show_value(next((kinds[name] for name in self._names if name in kinds), AUTO))
        self.coding.setCurrentIndex(list(_LAYOUTS.values()).index((roles.coding, roles.is_y_first)))
        outputs = [(None, "Inferred"), *((n, text.elided(name, 40)) for n, name in enumerate(names))]
        is_detector = "boxes" in (metric.kind, self.kind.currentData())
        for choice, place in ((self.boxes, roles.boxes), (self.scores, roles.scores)):
            choice.set_choices(outputs)
            choice.show_value(place)
            self._rows.setRowVisible(choice, is_detector and len(names) > 1)
        self._rows.setRowVisible(self.coding, is_detector)
        self.adjustSize()

    def _set_kind(self) -> None:
        task, kind = self._document.task, self.kind.currentData()
        kinds = [(name, known) for name, known in task.kinds if name not in (None, *self._names)]
        kinds += [(self._names[0], kind)] * (kind != AUTO)
        self._document.set_task(
            replace(task, kinds=tuple(kinds), boxes=task.boxes if kind == "boxes" else BoxRequest())
        )

    def _set_boxes(self) -> None:
        coding, is_y_first = _LAYOUTS[self.coding.currentData()]
        roles = BoxRequest(coding, is_y_first, self.boxes.currentData(), self.scores.currentData())  # type: ignore[arg-type]
        self._document.set_task(replace(self._document.task, boxes=roles))
