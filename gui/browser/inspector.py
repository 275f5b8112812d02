"""The selection: what it is, what the plan does with it and why, and its own rule."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QFontDatabase
from PySide6.QtWidgets import QPlainTextEdit, QPushButton, QWidget

from quantscope.gui.browser.facts import Fact, Facts, facts_about, kind_of
from quantscope.gui.browser.outline import full_name
from quantscope.gui.browser.range_chooser import RangeChooser
from quantscope.gui.browser.rule_details import RuleDetails
from quantscope.gui.state.document import Document
from quantscope.gui.state.jobs import failure_message
from quantscope.gui.state.rules import (
    MIXED,
    NO_RULE,
    Ruled,
    precision_obstacle,
    ruled_among,
    ruled_precision,
    with_ruled_precision,
)
from quantscope.gui.widgets.basic import Choice, ElidedLabel, Form, Label, rule
from quantscope.gui.widgets.layouts import vbox
from quantscope.quant.analysis.blocks import Block
from quantscope.quant.base import text
from quantscope.quant.recipe.recipe import PRECISIONS, TENSOR_TYPES
from quantscope.schema.model import Model, Operator, Tensor


class _FactList(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.rows: list[tuple[ElidedLabel, Label]] = []  # kept for the next subject
        self._count = 0  # of the rows that are shown
        self._form = Form(self)
        self._form.setVerticalSpacing(3)

    def show_facts(self, facts: list[tuple[str, str]]) -> None:
        if len(facts) != self._count:
            self.hide()  # In view, the window would be laid out again for every row that appears.
        self._count = len(facts)
        while len(self.rows) < len(facts):
            value = Label(wraps=True)
            value.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
            self.rows.append((self._form.add("", value, Qt.AlignmentFlag.AlignTop), value))
        for number, (title, value) in enumerate(self.rows):
            self._form.set_shown(value, number < len(facts))
            if number < len(facts):
                title.show_text(facts[number][0])
                value.setText(facts[number][1])
        self.show()


class Inspector(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document, self._job = document, document.jobs.add()
        self._asked: tuple[object, ...] = ()
        self.name, self.kind = ElidedLabel(bold=True), ElidedLabel(tone="muted")
        self.decision, self.annotation = Label(wraps=True), Label(tone="muted", wraps=True)
        self.type = Choice("Type of this tensor", (NO_RULE, *((name, name) for name in TENSOR_TYPES)))
        self.precision = Choice("Precision of this layer", (NO_RULE, *((name, name) for name in PRECISIONS)))
        self.ranges, self.facts = RangeChooser(document), _FactList()
        self.content = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.content.setAccessibleName("Content")
        self.content.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.open_part = QPushButton("Open this model")
        self.open_part.clicked.connect(lambda: document.part_wanted.emit(document.subject))
        self._form = Form()
        self._form.add("Type", self.type)
        self._form.add("Precision", self.precision)
        # The candidates are for a tensor; with its operator selected they would crowd out the options.
        self._ranges_slot = QWidget()
        vbox(self.ranges, on=self._ranges_slot)
        head = vbox(self.name, self.kind, spacing=2), self.decision, self.annotation, self.open_part
        body = self._form, RuleDetails(document), self._ranges_slot, rule(), self.facts
        layout = vbox(*head, *body, on=self, margins=(12, 8, 12, 8), spacing=6)
        layout.addWidget(self.content, 100)
        layout.addStretch(1)

        for choice in (self.type, self.precision):
            choice.activated.connect(partial(self._set_precision, choice))
        for signal in (document.selection_changed, document.recipe_changed, document.preview_changed):
            signal.connect(self._show)
        document.tensor_figures.changed.connect(self._list_facts)
        document.block_figures.changed.connect(self._list_facts)
        document.overview.work_changed.connect(self._list_facts)
        self._show()

    def _show(self) -> None:
        document = self._document
        model, marked = document.model, document.marked
        subject, item = (None, None) if marked else (document.subject, document.graph_subject)
        name = full_name(subject, document.groupings) if subject else "Nothing selected"
        self.name.show_text(text.elided(name, 400))
        self.kind.show_text(kind_of(subject) if subject else "Pick a part of the graph or the tree.")
        if marked:
            self.name.show_text(f"{len(marked):,} selected")
            counts = [each.label for each in self._ruled().values() if each]
            self.kind.show_text(" and ".join(counts) or "None of them takes a type or a precision.")
        reason, annotation, is_lacking = "", None, False
        if document.preview and isinstance(item, Tensor):
            decision = document.preview.plan.of_tensor(item)
            reason, annotation, is_lacking = decision.reason, decision.annotation, decision.lacks_annotation
            if item.data and not decision.encoding and decision.code not in ("already-quantized", "rule"):
                reason = f"Stays {item.dtype.label}: {reason}"
        elif document.preview and isinstance(item, Operator):
            reason = document.preview.plan.of_operator(item).reason
        for label, said in ((self.decision, reason), (self.annotation, annotation or "")):
            label.setText(text.elided(_sentence(said), 400))
            label.setVisible(bool(said))
        self.annotation.set_tone("warning" if is_lacking else "muted")
        bundle = model.bundle if model else None
        self.open_part.setVisible(bool(bundle and subject in bundle.models and subject is not bundle.opened))
        self._ranges_slot.setVisible(isinstance(item, Tensor))
        for choice, ruled in self._ruled().items():
            self._form.set_shown(choice, ruled is not None)
            if model and ruled:
                self._show_rule(choice, model, ruled)
        self._list_facts()

    def _ruled(self) -> dict[Choice, Ruled | None]:
        return dict(zip((self.type, self.precision), ruled_among(self._document.selected_parts), strict=True))

    def _show_rule(self, choice: Choice, model: Model, item: Ruled) -> None:
        recipe, names = self._document.recipe, TENSOR_TYPES if choice is self.type else PRECISIONS
        ruled = ruled_precision(recipe, item)
        obstacles = [precision_obstacle(model, recipe, item, name) for name in names]
        for name, obstacle in zip(names, obstacles, strict=True):
            choice.set_obstacle(name, obstacle)
        if (row := choice.findData(MIXED)) >= 0:
            choice.removeItem(row)
        choice.show_value(ruled, "Differs by tensor" if choice is self.type else "Differs by layer")
        if ruled == MIXED:
            choice.set_obstacle(MIXED, "They have different rules.")
        purpose = "A rule for this one alone." if isinstance(item, Tensor | Operator) else "A rule for each."
        purpose += " Use it to spare a delicate layer, or to shrink a large one further."
        purpose += " Automatic leaves it to the patterns among the rules." * bool(recipe.patterns)
        self._form.set_obstacle(choice, obstacles[0] if all(obstacles) and not ruled else None, purpose)

    def _list_facts(self) -> None:
        document, figures = self._document, self._document.tensor_figures
        subject, model = None if document.marked else document.subject, document.model
        is_tensor = isinstance(subject, Tensor)
        plan = document.preview.plan if document.preview and is_tensor else None
        found = figures.distribution if is_tensor else None
        totals = document.block_figures.facts(subject) if isinstance(subject, Block) else []
        work = None if is_tensor else document.overview.work
        earlier, self._asked = self._asked, (subject, plan, found, totals, work)
        if earlier == self._asked:
            return
        if subject and model:
            self._job.start(
                lambda _: facts_about(subject, model, plan, found, work),
                partial(self._show_facts, totals),
                self._show_failure,
            )
        else:
            self._job.drop()
            self._show_facts([], Facts([]))

    def _show_facts(self, totals: list[Fact], facts: Facts) -> None:
        self.facts.show_facts(totals + facts.rows)
        self.content.setPlainText(facts.content)
        self.content.setVisible(bool(facts.content))

    def _show_failure(self, error: Exception) -> None:
        self._show_facts([], Facts([("Cannot be read", failure_message(error))]))

    def _set_precision(self, choice: Choice, row: int) -> None:
        if item := self._ruled()[choice]:
            chosen = choice.itemData(row)
            self._document.set_recipe(*with_ruled_precision(self._document.recipe, item, chosen))


def _sentence(clause: str) -> str:
    starts_with_type = clause.startswith(
        ("int4", "int8", "int16", "int32", "int64", "uint", "quint", "float")
    )
    return clause if starts_with_type else clause[:1].upper() + clause[1:]
