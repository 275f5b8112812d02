"""Lets the user say which inputs of each custom operator are weights, which no file records."""

from dataclasses import replace

from PySide6.QtWidgets import QCheckBox, QWidget

from quantscope.gui.state.document import Document
from quantscope.gui.widgets.basic import Choice, Form, Label, set_obstacle, tip
from quantscope.gui.widgets.layouts import vbox
from quantscope.quant.analysis.cost import stored_constant
from quantscope.quant.base import text
from quantscope.quant.recipe.recipe import CustomOp
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Model, Tensor

_MOST_INPUTS = 32


class CustomOperators(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document, self._job = document, document.jobs.add()
        self._inputs: dict[str, dict[int, Tensor]] = {}
        self._names: list[str] = []
        self.operator, self.hybrid = Choice("Custom operator"), QCheckBox("Its kernel reads int8")
        self.weights: dict[int, QCheckBox] = {}
        self._list, self._none = QWidget(), Label("It reads no float constants.", "muted", wraps=True)
        self._column = vbox(self._none, on=self._list, spacing=4)
        form = Form(self)
        form.setContentsMargins(0, 0, 0, 4)
        form.add("Custom op", self.operator)
        form.add("Its weights", self._list)
        form.add("", self.hybrid)
        self.hide()
        self.operator.activated.connect(self._list_inputs)
        self.hybrid.clicked.connect(self._edit)
        document.model_changed.connect(self._start_over)
        document.recipe_changed.connect(self._show)

    def _start_over(self) -> None:
        self._job.drop()
        self._take({})
        if model := self._document.model:
            self._job.start(lambda _progress: _constant_inputs(model), self._take)

    def _take(self, inputs: dict[str, dict[int, Tensor]]) -> None:
        self._inputs = inputs
        names = sorted(inputs, key=lambda name: not inputs[name])
        self.operator.set_choices((row, text.elided(name)) for row, name in enumerate(names))
        self._names = names
        self.setVisible(bool(inputs))
        self._list_inputs()

    @property
    def _name(self) -> str:
        return self._names[self.operator.currentIndex()] if self._inputs else ""

    def _list_inputs(self) -> None:
        for box in self.weights.values():
            box.hide()
            box.deleteLater()
        self.weights = {}
        for slot, tensor in self._inputs.get(self._name, {}).items():
            box = self.weights[slot] = QCheckBox(f"{slot}:  {text.elided(text.shape(tensor), 16)}")
            box.setToolTip(tip(f"Treat input {slot} as a weight", text.elided(tensor.label, 200)))
            box.clicked.connect(self._edit)
            self._column.addWidget(box)
        self._none.setVisible(not self.weights)
        self._show()

    def _show(self) -> None:
        recipe = self._document.recipe
        rule = next((custom for custom in recipe.custom_ops if custom.name == self._name), None)
        for slot, box in self.weights.items():
            box.setChecked(rule is not None and slot in rule.weights)
        self.hybrid.setChecked(rule is not None and rule.hybrid)
        obstacle = None if rule else "Mark an input as a weight first."
        if recipe.mode != "dynamic":
            obstacle = "Only the dynamic mode hands int8 weights to an operator."
        set_obstacle(self.hybrid, obstacle, "Hand it the int8 weights directly, with no DEQUANTIZE between.")

    def _edit(self) -> None:
        recipe, name = self._document.recipe, self._name
        rules = tuple(custom for custom in recipe.custom_ops if custom.name != name)
        if slots := tuple(slot for slot, box in self.weights.items() if box.isChecked()):
            rules += (CustomOp(name, slots, self.hybrid.isChecked()),)
        self._document.set_recipe(
            replace(recipe, custom_ops=rules), f"Change the weights of {text.elided(name, 30)}"
        )


def _constant_inputs(model: Model) -> dict[str, dict[int, Tensor]]:
    """For each custom operator, an example of the float constant in each slot that has one."""
    found: dict[str, dict[int, Tensor]] = {}
    for operator in model.operators():
        if operator.kind == "CUSTOM":
            slots = found.setdefault(str(operator.custom_code), {})
            for slot, tensor in enumerate(operator.inputs[:_MOST_INPUTS]):
                if tensor and tensor.dtype is DType.FLOAT32 and stored_constant(tensor):
                    slots.setdefault(slot, tensor)
    return found
