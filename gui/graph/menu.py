"""The context menu of a card, a row or an edge."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import takewhile

from PySide6.QtCore import Qt
from PySide6.QtGui import QActionGroup, QGuiApplication
from PySide6.QtWidgets import QMenu, QWidget

from quantscope.gui.graph.folding import Folding
from quantscope.gui.graph.marks import Choice, Part
from quantscope.gui.graph.tips import as_tooltip
from quantscope.quant.analysis.blocks import Block
from quantscope.quant.base import text
from quantscope.schema.model import Model, Operator, Subgraph


def card_menu(
    parent: QWidget,
    model: Model,
    item: Part,
    choices: Sequence[Choice],
    choose: Callable[[Part, object], object],
    step_into: Callable[[Subgraph], None],
    folding: Folding,
    toggle: Callable[[Block], None],
) -> QMenu:
    menu = QMenu(parent, toolTipsVisible=True)
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    if choices:
        menu.addSection("Precision")
    group = QActionGroup(menu)
    for choice in choices:
        action = menu.addAction(_literal(choice.text), partial(choose, item, choice.value))
        action.setActionGroup(group)
        action.setCheckable(True)
        action.setChecked(choice.checked)
        if choice.refusal:
            action.setEnabled(False)
            action.setToolTip(as_tooltip([choice.text, choice.refusal]))
    menu.addSeparator()
    if isinstance(item, Block):
        menu.addAction("Collapse" if folding.is_expanded(item) else "Expand", partial(toggle, item))
    for block in list(takewhile(folding.is_expanded, folding.around(item)))[-1:]:
        menu.addAction(f"Collapse {_literal(block.name)}", partial(toggle, block))
    for index in item.called_subgraphs.values() if isinstance(item, Operator) else ():
        if 0 <= index < len(model.subgraphs):
            called = model.subgraphs[index]
            menu.addAction(f"Step into {_literal(called.label)}", partial(step_into, called))
    # An operator has no name of its own: people know it by its output's.
    named = item.outputs[0] if isinstance(item, Operator) and item.outputs else item
    menu.addAction("Copy name", partial(QGuiApplication.clipboard().setText, named.label))
    return menu


def _literal(name: str) -> str:
    return text.elided(name).replace("&", "&&")
