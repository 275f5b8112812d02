"""The finer points of a tensor's rule, which measuring chose."""

from functools import partial

from PySide6.QtWidgets import QWidget

from quantscope.gui.state.document import Document
from quantscope.gui.state.options import OPTIONS, choice_obstacle
from quantscope.gui.state.rules import NO_RULE
from quantscope.gui.widgets.basic import Choice, Form
from quantscope.quant.base import text
from quantscope.quant.recipe.recipe import ROUNDINGS_WITH_DATA, tensor_rule, with_tensor_rule
from quantscope.schema.model import Tensor

_ADVICE = {
    "granularity": "Choose one scale a channel when the Channels plot shows unlike ranges.",
    "rounding": "Choose Compensated when Diagnose blames this weight's rounding.",
}


class RuleDetails(QWidget):
    """Each row is there only while the selected tensor's rule sets it."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        roundings = [pair for pair in (OPTIONS["rounding"].choices or {}).items() if pair[0] != "auto"]
        self.choices = {
            "granularity": Choice(
                "Scales of this tensor", (NO_RULE, ("tensor", "One for all"), ("channel", "One a channel"))
            ),
            "rounding": Choice("Rounding of this tensor", (NO_RULE, *roundings)),
        }
        self._form = Form(self)
        for title, (name, choice) in zip(("Scales", "Rounding"), self.choices.items(), strict=True):
            self._form.add(title, choice)
            self._form.set_obstacle(choice, None, f"A rule for this one alone. {_ADVICE[name]}")
            choice.activated.connect(partial(self._choose, name))
        for signal in (document.selection_changed, document.recipe_changed, document.samples_changed):
            signal.connect(self._show)
        self.hide()

    def _show(self) -> None:
        tensor, recipe = self._document.selection, self._document.recipe
        is_alone = not self._document.marked
        rule = tensor_rule(recipe, tensor) if isinstance(tensor, Tensor) and is_alone else None
        values = {name: getattr(rule, name, None) for name in self.choices}
        for name, value in values.items():
            self.choices[name].show_value(value, f"Blocks of {value}" if isinstance(value, int) else "")
            self._form.set_shown(self.choices[name], value is not None)
        has_samples = self._document.calibration_samples is not None
        for rounding in ROUNDINGS_WITH_DATA:
            obstacle = choice_obstacle("rounding", rounding, recipe, has_samples)
            self.choices["rounding"].set_obstacle(rounding, obstacle)
        self.setVisible(any(values.values()))

    def _choose(self, name: str, row: int) -> None:
        if isinstance(tensor := self._document.selection, Tensor):
            recipe = with_tensor_rule(
                self._document.recipe, tensor, **{name: self.choices[name].itemData(row)}
            )
            self._document.set_recipe(recipe, f"Change the {name} of {text.elided(tensor.label, 30)}")
