"""Makes or changes a rule by name and kind, and counts what it matches as it is typed."""

from dataclasses import replace

from PySide6.QtWidgets import QLineEdit, QPushButton, QWidget

from quantscope.gui.state.document import Document
from quantscope.gui.state.jobs import failure_message
from quantscope.gui.state.rule_list import RuleList
from quantscope.gui.widgets.basic import Choice, ElidedLabel, Label, Tone, having, set_obstacle, tip
from quantscope.gui.widgets.layouts import grid_of, hbox, vbox
from quantscope.quant.base import text
from quantscope.quant.recipe.recipe import PRECISIONS, PatternRule, RecipeError
from quantscope.schema.model import Operator

_SCALES = (
    ("tensor", "One for all"),
    ("channel", "One a channel"),
    *((n, f"Blocks of {n}") for n in (32, 64, 128)),
)
_AS_THE_MODE = (None, "As the mode decides")
_MOST_NAMED = 30


class PatternForm(QWidget):
    def __init__(self, document: Document, rules: RuleList) -> None:
        super().__init__()
        self._document, self._rules = document, rules
        self._edited: PatternRule | None = None
        self._matches: list[Operator] = []
        self.name, self.reason = QLineEdit(placeholderText="Any; or such as attn|head"), QLineEdit()
        self.name.setToolTip(
            tip("A regular expression, searched in the names of a layer's outputs and weights.")
        )
        self.reason.setPlaceholderText("Optional")
        self.kind = Choice("Kind of operator")
        self.precision = Choice("Precision", (_AS_THE_MODE, *((name, name) for name in PRECISIONS)))
        self.scales = Choice("Scales", (_AS_THE_MODE, *_SCALES))
        self.count, self.select = ElidedLabel(), QPushButton("Select them", flat=True)
        self.change, self.add = QPushButton("Change"), having(QPushButton("Add rule"), objectName="primary")
        fields = {"Name": self.name, "Kind": self.kind, "Precision": self.precision, "Scales": self.scales}
        grid = grid_of(grows=0, spacing=(8, 2))
        for column, (title, control) in enumerate((fields | {"Why": self.reason}).items()):
            control.setAccessibleName(title)
            control.setMinimumWidth(self.fontMetrics().horizontalAdvance(_AS_THE_MODE[1]) + 38)
            grid.addWidget(Label(title, "muted"), 0, column)
            grid.addWidget(control, 1, column)
        foot = hbox(self.count, self.select, self.change, self.add, grows=self.count, spacing=8)
        vbox(Label("A rule by pattern", bold=True), grid, foot, on=self, margins=(12, 8, 12, 10), spacing=6)

        for signal in (
            self.name.textChanged,
            self.kind.activated,
            self.precision.activated,
            self.scales.activated,
        ):
            signal.connect(self._recount)
        self.name.returnPressed.connect(self.add.click)
        self.add.clicked.connect(lambda: self._put(None))
        self.change.clicked.connect(lambda: self._put(self._edited))
        self.select.clicked.connect(lambda: document.select_many(self._matches))
        document.model_changed.connect(self._list_kinds)
        rules.changed.connect(self._recount)
        self._list_kinds()

    def show_rule(self, rule: PatternRule | None) -> None:
        """One to change. What the form has no field for stays as it is."""
        earlier, self._edited = self._edited, rule
        if rule and rule != earlier:
            self.kind.show_value(rule.kind, text.elided(rule.kind or ""))
            self.precision.show_value(rule.precision or rule.type)
            self.scales.show_value(rule.granularity, f"Blocks of {rule.granularity}")
            self.reason.setText(rule.reason or "")
            self.name.setText(rule.name or "")
        self._recount()

    def _rule(self, base: PatternRule | None) -> PatternRule:
        base, wanted = base or PatternRule(), self.precision.currentData()
        if wanted != (base.precision or base.type):
            base = replace(base, precision=wanted, type=None)
        return replace(
            base,
            name=self.name.text().strip() or None,
            kind=self.kind.currentData(),
            granularity=self.scales.currentData(),
            reason=self.reason.text().strip() or None,
        )

    def _put(self, instead_of: PatternRule | None) -> None:
        self._rules.put(self._rule(instead_of), instead_of)

    def _list_kinds(self) -> None:
        model = self._document.model
        kinds = sorted({operator.label for operator in model.operators()}) if model else []
        self.kind.set_choices([(None, "Any"), *((str(kind), text.elided(kind, 40)) for kind in kinds)])
        self.kind.view().setMinimumWidth(self.kind.view().sizeHintForColumn(0) + 24)
        self._matches, self._edited = [], None

    def _recount(self) -> None:
        self.change.setVisible(self._edited is not None)
        try:
            self._rules.count(self._rule(self._edited), self._show_matches, self._show_failure)
        except RecipeError as error:
            self._rules.stop_counting()
            self._show_failure(error)

    def _show_matches(self, layers: list[Operator]) -> None:
        self._matches = layers
        names = [
            layer.outputs[0].label if layer.outputs else layer.label for layer in layers[: _MOST_NAMED + 1]
        ]
        said = f"Matches {text.counted(len(layers), 'layer')}"
        more = [*(text.elided(name, 90) for name in names[:_MOST_NAMED]), "…" * (len(names) > _MOST_NAMED)]
        first = f": {text.elided(names[0], 50)}{', …' * (len(names) > 1)}" if names else ""
        why = None if layers else "It matches no layer that it could change."
        self._say(why or said + first, "\n".join(more).strip(), "warning" if why else "text", why)

    def _show_failure(self, error: Exception) -> None:
        self._matches = []
        self._say(said := text.plain(failure_message(error)), "", "error", said)

    def _say(self, words: str, more: str, tone: Tone, obstacle: str | None) -> None:
        self.count.show_text(words, more)
        self.count.set_tone(tone)
        set_obstacle(self.select, obstacle, "In the tree and the graph.")
        set_obstacle(self.change, obstacle, "Changes the pattern that is selected.")
        set_obstacle(self.add, obstacle, "Of the patterns that match a layer, the last one wins.")
