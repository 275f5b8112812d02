"""The recipe's options. Every change goes straight to the document; there is no Apply."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QObject, QSignalBlocker, QSize, Qt
from PySide6.QtWidgets import (
    QButtonGroup,
    QCheckBox,
    QPushButton,
    QSlider,
    QSpinBox,
    QToolButton,
    QWidget,
)

from quantscope.gui.recipe.custom_operators import CustomOperators
from quantscope.gui.state.document import Document
from quantscope.gui.state.options import OPTIONS, choice_advice, choice_obstacle, option_obstacle, with_option
from quantscope.gui.widgets import appearance, theme
from quantscope.gui.widgets.basic import Choice, Form, Label, having, set_obstacle, side_by_side, tip
from quantscope.gui.widgets.layouts import hbox, vbox
from quantscope.quant.base import text
from quantscope.quant.planners.planner import mode_obstacle
from quantscope.quant.recipe.modes import MODES
from quantscope.quant.recipe.recipe import Recipe, all_rules, default_recipe, mode_of, threshold

if TYPE_CHECKING:
    from quantscope.gui.recipe.rules_dialog import RulesDialog

_MAIN = ("mode", "hybrid_scheme", "min_elements", "weight_type", "target")
_SLIDER_STEPS = 21  # 0, then the powers of two


class AutoNote(Label):
    """What `auto` became."""

    def __init__(self, document: Document) -> None:
        super().__init__(tone="muted", wraps=True, scale=0.88)
        self._document = document
        document.preview_changed.connect(self._show)
        self.hide()

    def _show(self) -> None:
        preview = self._document.preview
        notes = [text.plain(note[:1].upper() + note[1:]) for note in preview.notes] if preview else []
        self.setText("\n".join(notes))
        self.setEnabled(not self._document.preview_is_stale)
        self.setVisible(bool(notes))


class Controls(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._mode_before_float16 = document.recipe.mode
        self._slides = 0
        self.choices = {
            name: Choice(option.title, option.choices.items())
            for name, option in OPTIONS.items()
            if option.choices and name != "hybrid_scheme"
        }
        self.boxes = {
            name: QCheckBox(option.title)
            for name, option in OPTIONS.items()
            if isinstance(getattr(Recipe, name), bool)
        }
        self.upstream = QCheckBox("Same weights as TFLite's own")
        self.float16, self.reset = QCheckBox("float16"), QPushButton("Reset", flat=True)
        self.rules = QPushButton(flat=True)
        self.rules_dialog: RulesDialog | None = None
        self.schemes = {
            value: having(QPushButton(label), checkable=True, objectName="segment")
            for value, label in (OPTIONS["hybrid_scheme"].choices or {}).items()
        }
        self.min_elements = having(QSpinBox(), maximum=2**31 - 1, singleStep=256, keyboardTracking=False)
        self.slider = having(QSlider(Qt.Orientation.Horizontal), maximum=_SLIDER_STEPS, pageStep=2)
        self.more = having(QToolButton(), text="More", checkable=True, objectName="disclosure")
        self._more_options, self.custom = QWidget(), CustomOperators(document)
        self._rows: dict[str, tuple[Form, QWidget]] = {}
        self._lay_out()
        self._connect()

    def _lay_out(self) -> None:
        self.min_elements.setFixedWidth(self.fontMetrics().horizontalAdvance("0000000") + 28)
        for part in (self.min_elements, self.slider):
            part.setAccessibleName("Minimum elements")
            part.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
            part.installEventFilter(self)
        self.more.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.more.setIconSize(QSize(12, 12))
        controls = self.choices | self.boxes
        composed = {
            "hybrid_scheme": side_by_side(*self.schemes.values(), spacing=4),
            "min_elements": side_by_side(self.min_elements, self.slider),
        }
        main, more = Form(), Form(self._more_options)
        for name, option in OPTIONS.items():
            form, control = main if name in _MAIN else more, composed.get(name) or controls[name]
            form.add("" if name in self.boxes else option.title, control)
            self._rows[name] = form, control
            if name == "mode":
                main.add("", self.float16)
        more.addWidget(self.upstream, more.rowCount(), 0, 1, 2)
        title = Label("Quantization", bold=True)
        below = AutoNote(self._document), self.more, self._more_options, self.custom
        vbox(
            hbox(title, self.rules, self.reset, grows=title, spacing=4),
            main,
            *below,
            on=self,
            margins=(12, 5, 12, 4),
            spacing=4,
        )
        self._disclose(False)

    def _connect(self) -> None:
        for name, choice in self.choices.items():
            choice.activated.connect(partial(self._choose, name))
        for name, box in self.boxes.items():
            box.clicked[bool].connect(partial(self._set, name))  # type: ignore[index]
        group = QButtonGroup(self)
        for button in self.schemes.values():
            group.addButton(button)
        group.buttonClicked.connect(self._choose_scheme)
        self.float16.clicked.connect(self._toggle_float16)
        self.upstream.clicked.connect(self._toggle_upstream)
        self.min_elements.valueChanged.connect(partial(self._set, "min_elements"))
        self.slider.valueChanged.connect(self._slide)
        self.slider.sliderReleased.connect(self._end_slide)
        self.more.toggled.connect(self._disclose)
        self.reset.clicked.connect(self._reset)
        self.rules.clicked.connect(self.show_rules)
        self.rules.setToolTip(tip("Every rule, with who made it and why; and rules by name or kind."))
        self._document.recipe_changed.connect(self._show)
        self._document.samples_changed.connect(self._show)
        self._document.preview_changed.connect(self._show_chosen)

    def show_rules(self) -> None:
        from quantscope.gui.recipe.rules_dialog import RulesDialog  # kept out of the launch

        self.rules_dialog = self.rules_dialog or RulesDialog(self._document, self.window())
        self.rules_dialog.show()
        self.rules_dialog.raise_()
        self.rules_dialog.activateWindow()

    def eventFilter(self, _watched: QObject, event: QEvent) -> bool:
        if is_wheel := event.type() is QEvent.Type.Wheel:
            event.ignore()  # scrolling the panel must not edit the recipe
        return is_wheel

    def _show(self) -> None:
        model, recipe = self._document.model, self._document.recipe
        if not model:
            return
        if recipe.mode != "float16":
            self._mode_before_float16 = recipe.mode
        has_samples = self._document.calibration_samples is not None
        for name, choice in self.choices.items():
            choice.show_value(getattr(recipe, name))
            for value in OPTIONS[name].choices or ():
                if name == "mode":
                    obstacle = mode_obstacle(model, value)
                else:
                    obstacle = choice_obstacle(name, value, recipe, has_samples)
                choice.set_obstacle(value, obstacle, choice_advice(name, value))
        for name, box in self.boxes.items():
            box.setChecked(getattr(recipe, name))
        for name, (form, control) in self._rows.items():
            purpose = MODES[recipe.mode].purpose if name == "mode" else OPTIONS[name].purpose
            form.set_obstacle(control, option_obstacle(name, model, recipe, has_samples), purpose)
        self._show_chosen()
        self.schemes[recipe.hybrid_scheme].setChecked(True)
        self.upstream.setChecked(recipe == _as_upstream(recipe))
        purpose = (
            "Min-max ranges and rounding to nearest: bit for bit what TFLite's quantizer writes.\n"
            "It is noisier. Tick it to reproduce such a file, or to see what the defaults gain."
        )
        set_obstacle(self.upstream, option_obstacle("rounding", model, recipe, has_samples), purpose)
        self.float16.setChecked(recipe.mode == "float16")
        set_obstacle(self.float16, mode_obstacle(model, "float16"), MODES["float16"].purpose)
        with QSignalBlocker(self.min_elements), QSignalBlocker(self.slider):
            self.min_elements.setValue(min(threshold(recipe), self.min_elements.maximum()))
            self.slider.setValue(min(threshold(recipe).bit_length(), _SLIDER_STEPS))
        plain = default_recipe(model)
        obstacle = "Every option is at its default." if recipe == plain else None
        set_obstacle(self.reset, obstacle, "Back to the defaults, with no rules.")
        hidden = [
            o.title for n, o in OPTIONS.items() if n not in _MAIN and getattr(recipe, n) != getattr(plain, n)
        ]
        self.more.setText(f"More ({len(hidden)} changed)" if hidden else "More")
        self.more.setToolTip(tip(", ".join(hidden)))

    def _show_chosen(self) -> None:
        """Ticks what auto turned on by itself, and counts its rules with the others."""
        document = self._document
        if not document.model:
            return
        preview, recipe = document.current_preview, document.recipe
        rules = len(all_rules(preview.plan.recipe if preview else recipe))
        self.rules.setText(f"Rules ({rules:,})…" if rules else "Rules…")
        ranges = "activation" if mode_of(recipe).is_integer else "weight"
        chosen = f"Auto chose this. Choose the {ranges} range to decide for yourself."
        for name in ("row_scales", "equalize", "smooth"):
            (form, box), is_asked = self._rows[name], getattr(recipe, name)
            is_chosen = bool(preview and getattr(preview.plan.recipe, name) and not is_asked)
            self.boxes[name].setChecked(is_asked or is_chosen)
            obstacle = option_obstacle(name, document.model, recipe, document.calibration_samples is not None)
            form.set_obstacle(box, chosen if is_chosen else obstacle, OPTIONS[name].purpose)

    def _set(self, name: str, value: object, gesture: object = None) -> None:
        recipe = with_option(self._document.recipe, name, value)
        self._document.set_recipe(recipe, f"Change {OPTIONS[name].title.lower()}", gesture)

    def _choose(self, name: str, row: int) -> None:
        self._set(name, self.choices[name].itemData(row))

    def _choose_scheme(self, button: QPushButton) -> None:
        self._set("hybrid_scheme", next(value for value, each in self.schemes.items() if each is button))

    def _toggle_float16(self) -> None:
        self._set("mode", "float16" if self.float16.isChecked() else self._mode_before_float16)

    def _toggle_upstream(self) -> None:
        recipe = self._document.recipe
        automatic = replace(recipe, weight_range="auto", rounding="auto")
        self._document.set_recipe(
            _as_upstream(recipe) if self.upstream.isChecked() else automatic, "Change ranges and rounding"
        )

    def _slide(self, step: int) -> None:
        self._set("min_elements", 2**step // 2, ("slide", self._slides))

    def _end_slide(self) -> None:
        self._slides += 1

    def _disclose(self, is_open: bool) -> None:
        self.more.setIcon(appearance.icon("down" if is_open else "right", theme.LIGHT.line))
        self._more_options.setVisible(is_open)

    def _reset(self) -> None:
        if model := self._document.model:
            self._document.set_recipe(default_recipe(model), "Reset the recipe")


def _as_upstream(recipe: Recipe) -> Recipe:
    return replace(
        recipe, weight_range="minmax", rounding="nearest", equalize=False, smooth=False, row_scales=False
    )
