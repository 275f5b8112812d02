"""The row in which the user gives Tune its limit."""

import math
from typing import NamedTuple

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit, QWidget

from quantscope.gui.widgets.basic import Choice, Label, tip
from quantscope.gui.widgets.layouts import hbox
from quantscope.quant.tuning.goal import Goal, parse_size
from quantscope.schema.errors import QuantscopeError


class _Kind(NamedTuple):
    title: str
    example: str
    unit: str
    purpose: str


_KINDS = {
    "max_size": _Kind("Size at most", "60kB", "", "The best file that fits: 60kB, 1.5MiB or whole bytes."),
    "min_fidelity": _Kind(
        "Fidelity at least", "98", "%", "The smallest file that keeps this much of its task's figure."
    ),
    "min_sqnr": _Kind(
        "Signal to noise at least", "30", "dB", "The smallest file whose worst output is this clean."
    ),
    "max_accuracy_drop": _Kind(
        "Accuracy drop at most", "1", "points", "The smallest file that loses no more percentage points."
    ),
}
_NO_LABELS = "An accuracy limit needs calibration samples with labels."


class LimitRow(QWidget):
    edited = Signal()
    entered = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.kind = Choice("Kind of limit", ((name, kind.title) for name, kind in _KINDS.items()))
        self.kind.setFixedWidth(self.fontMetrics().horizontalAdvance(_KINDS["min_sqnr"].title) + 38)
        self.field, self._unit = QLineEdit(), Label(tone="muted")
        self.field.setAccessibleName("Limit")
        self.field.setFixedWidth(self.fontMetrics().horizontalAdvance("e.g. 60kB") + 22)
        self._typed: dict[str, str] = {}  # a size means nothing as decibels, so each kind keeps its own
        self._has_labels = False
        hbox(self.kind, self.field, self._unit, on=self, spacing=6)
        self.kind.activated.connect(self._choose)
        self.field.textEdited.connect(self._keep)
        self.field.returnPressed.connect(self.entered)
        self._show_kind()

    def set_has_labels(self, has_labels: bool) -> None:
        self._has_labels = has_labels
        for name, kind in _KINDS.items():
            lacks_labels = name == "max_accuracy_drop" and not has_labels
            self.kind.set_obstacle(name, _NO_LABELS if lacks_labels else None, kind.purpose)

    def goal(self) -> Goal:
        """Raises QuantscopeError if what is typed is no limit."""
        name, typed = self.kind.currentData(), self.field.text().strip()
        kind = _KINDS[name]
        if name == "max_accuracy_drop" and not self._has_labels:
            raise QuantscopeError(_NO_LABELS)
        if not typed:
            raise QuantscopeError(f"Type a limit first, such as {f'{kind.example} {kind.unit}'.strip()}.")
        if name == "max_size":
            return Goal(max_size=parse_size(typed))
        bare = typed.lower().removesuffix(kind.unit.lower()).removesuffix("point")
        try:
            limit = float(bare.removesuffix("%" if name == "max_accuracy_drop" else "").replace(",", "."))
        except ValueError:
            limit = math.nan
        if not 0 <= limit < math.inf:
            raise QuantscopeError(
                f"{typed!r} is not a number of {kind.unit}, 0 or more, such as {kind.example}."
            )
        if name == "min_fidelity":
            return Goal(min_fidelity=limit if limit <= 1 else limit / 100)
        return Goal(min_sqnr=limit) if name == "min_sqnr" else Goal(max_accuracy_drop=limit)

    def show_goal(self, goal: Goal) -> None:
        name = next(name for name in _KINDS if getattr(goal, name) is not None)
        limit = getattr(goal, name) * (100 if name == "min_fidelity" else 1)
        self._typed[name] = (
            f"{limit // 1000}kB" if name == "max_size" and not limit % 1000 else f"{limit:.12g}"
        )
        self.kind.show_value(name)
        self._show_kind()

    def _keep(self, typed: str) -> None:
        self._typed[self.kind.currentData()] = typed
        self.edited.emit()

    def _choose(self) -> None:
        self._show_kind()
        self.field.setFocus()
        self.edited.emit()

    def _show_kind(self) -> None:
        kind = _KINDS[self.kind.currentData()]
        self.field.setText(self._typed.get(self.kind.currentData(), ""))
        self.field.setPlaceholderText(f"e.g. {kind.example}")
        self.field.setToolTip(tip(kind.purpose))
        self._unit.setText(kind.unit)
        self._unit.setVisible(bool(kind.unit))
