"""The row in which the user gives Tune its limit."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from quantscope.gui.state.device import Device
from quantscope.gui.widgets.basic import Choice, Label, side_by_side, tip
from quantscope.gui.widgets.layouts import hbox
from quantscope.gui.widgets.size_field import SizeField
from quantscope.quant.tuning.goal import Goal, parse_size
from quantscope.schema.errors import QuantscopeError


class _Kind(NamedTuple):
    title: str
    example: str
    unit: str
    purpose: str


_KINDS = {
    "max_size": _Kind(
        "Size at most",
        "60kB",
        "",
        "The best file that fits: 60kB, 1.5MiB or whole bytes. For a fixed budget of flash or download.",
    ),
    "min_fidelity": _Kind(
        "Fidelity at least",
        "98",
        "%",
        "The smallest file that keeps this much of its task's figure. For when quality comes first.",
    ),
    "min_sqnr": _Kind(
        "Signal to noise at least",
        "30",
        "dB",
        "The smallest file whose worst output is this clean. For when the raw numbers matter.",
    ),
    "max_accuracy_drop": _Kind(
        "Accuracy drop at most",
        "1",
        "points",
        "The smallest file that loses no more percentage points. For a large labelled set.",
    ),
}
_NO_LABELS = "An accuracy limit needs calibration samples with labels."


class LimitRow(QWidget):
    edited = Signal()
    entered = Signal()

    def __init__(self, device: Device) -> None:
        super().__init__()
        self._device = device
        self.kind = Choice("Kind of limit", ((name, kind.title) for name, kind in _KINDS.items()))
        self.kind.setFixedWidth(self.fontMetrics().horizontalAdvance(_KINDS["min_sqnr"].title) + 38)
        self.field, self._unit = SizeField("Limit", ""), Label(tone="muted")
        self._typed: dict[str, str] = {}  # a size means nothing as decibels, so each kind keeps its own
        self._has_labels = False
        self.ram = SizeField("RAM limit", "A limit on Micro's arena, alone or together with the other.")
        self._with_ram = side_by_side(Label("Micro RAM"), self.ram)
        hbox(self.kind, self.field, self._unit, self._with_ram, on=self, spacing=6)
        self.ram.textEdited.connect(partial(device.type, "ram"))
        self.ram.returnPressed.connect(self.entered)
        device.changed.connect(self._follow_device)
        self._follow_device()
        self.kind.activated.connect(self._choose)
        self.field.textEdited.connect(self._keep)
        self.field.returnPressed.connect(self.entered)
        self._show_kind()

    def set_has_labels(self, has_labels: bool) -> None:
        self._has_labels = has_labels
        for name, kind in _KINDS.items():
            lacks_labels = name == "max_accuracy_drop" and not has_labels
            self.kind.set_obstacle(name, _NO_LABELS if lacks_labels else None, kind.purpose)

    def set_has_arena(self, has_arena: bool) -> None:
        self._with_ram.setVisible(has_arena)

    def goal(self) -> Goal:
        """Raises QuantscopeError if what is typed is no limit."""
        if self._with_ram.isHidden() or not self.ram.text().strip():
            return self._first_goal()
        ram = parse_size(self.ram.text())
        return replace(self._first_goal(), max_ram=ram) if self.field.text().strip() else Goal(max_ram=ram)

    def _first_goal(self) -> Goal:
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
        """Its sizes come by way of the device."""
        name = next((name for name in _KINDS if getattr(goal, name) is not None), "max_size")
        if goal.limits_quality:
            self._typed[name] = f"{getattr(goal, name) * (100 if name == 'min_fidelity' else 1):.12g}"
        self.kind.show_value(name)
        self._show_kind()

    def _keep(self, typed: str) -> None:
        self._typed[self.kind.currentData()] = typed
        self._device.type("flash", self._typed["max_size"])
        self.edited.emit()

    def _follow_device(self) -> None:
        self._typed["max_size"] = self._device.typed["flash"]
        self.ram.show_text(self._device.typed["ram"])
        self.field.show_text(self._typed.get(self.kind.currentData(), ""))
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
