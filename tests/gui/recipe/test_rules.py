"""The list of rules, rules by pattern, and setting many at once."""

from dataclasses import replace

import pytest
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from quantscope.gui.state.rules import MIXED
from quantscope.quant import OperatorRule, PatternRule, Recipe, TensorRule
from quantscope.schema.dtypes import DType
from support.driver import CONTROL, LEFT, cells


@pytest.fixture
def dialog(user, cnn):
    user.click(user.window.controls.rules)
    return user.window.controls.rules_dialog


def types(user):
    plan = user.document.preview.plan
    names = ("stem/filter", "block/depthwise", "block/pointwise", "head/weights")
    return [plan.dtype_of(user.tensor(name)).label for name in names]


def test_every_rule_is_listed_and_can_be_visited_and_removed(user, dialog):
    recipe = Recipe(
        patterns=[PatternRule(kind="CONV_2D", type="int4"), PatternRule(name="^block", precision="float16")],
        operators=[OperatorRule(1, "float32", kind="DEPTHWISE_CONV_2D", reason="<b>it hurts", author="tune")],
        tensors=[TensorRule(name="head/weights", type="int8", range=(-1, 1), author="auto")],
    )
    user.document.set_recipe(recipe, "Rules")
    user.settle()
    assert user.window.controls.rules.text() == "Rules (4)…"
    assert cells(dialog.table) == [
        ("all CONV_2D layers", "int4 weights", "1 of 2 layers", "You", ""),
        ('layers matching "^block"', "float16", "1 of 2 layers", "You", ""),
        ("DEPTHWISE_CONV_2D #1", "float32", "1 layer", "Tune", "<b>it hurts"),
        ("head/weights", "int8, -1 to 1", "1 tensor", "auto", ""),
    ]
    assert types(user) == ["int4", "float32", "float16", "int8"]

    user.click_row(dialog.table, dialog.table.model().index(3, 0))
    user.click(dialog.go_to)
    assert user.document.selection is user.tensor("head/weights")
    user.click_row(dialog.table, dialog.table.model().index(0, 0))
    user.click(dialog.go_to)
    assert [layer.index for layer in user.document.marked] == [0, 2]
    user.click(dialog.later)
    assert types(user)[2] == "int4" and not dialog.later.isEnabled()

    user.click_row(dialog.table, dialog.table.model().index(2, 0), CONTROL)
    user.click(dialog.remove)
    assert user.document.recipe == replace(recipe, patterns=recipe.patterns[1:], operators=())
    user.document.undo_stack.undo()
    user.settle()
    assert len(cells(dialog.table)) == 4


def test_a_pattern_is_counted_as_it_is_typed(user, dialog):
    form = dialog.form
    for typed, said in (("*x", "not a regular expression"), ("absent", "no layer"), ("block/", "2 layers")):
        form.name.selectAll()
        QTest.keyClicks(form.name, typed)
        user.settle()
        assert said in form.count.text() and form.add.isEnabled() == (typed == "block/")
    user.choose(form.kind, "CONV_2D")
    user.choose(form.precision, "float16")
    assert "1 layer:" in form.count.text()
    user.click(form.add)
    assert types(user) == ["int8", "int8", "float16", "float32"]

    user.click_row(dialog.table, dialog.table.model().index(0, 0))
    user.choose(form.kind, None)
    user.click(form.change)
    assert user.document.recipe.patterns == (PatternRule(name="block/", precision="float16"),)


def test_many_rows_get_a_type_in_one_step(user, cnn):
    tab, inspector = user.window.tabs.show_tab("Tensors"), user.window.inspector
    user.settle()
    user.choose(inspector.type, "int4")
    model = tab.table.model()
    user.click_row(tab.table, model.index(2, 1), Qt.KeyboardModifier.ShiftModifier)
    assert inspector.name.text() == "3 selected" and inspector.type.currentData() == MIXED
    assert len(user.window.tree.view.selectedIndexes()) == 3
    user.choose(inspector.type, "float16")
    assert types(user) == ["float16", "float16", "float16", "float32"]
    assert len(tab.table.selectionModel().selectedRows()) == 3
    user.document.undo_stack.undo()
    assert [rule.type for rule in user.document.recipe.tensors] == ["int4"]
    user.click_row(tab.table, model.index(2, 1))
    assert not user.document.marked and inspector.name.text() == user.document.selection.name


def test_nodes_are_added_by_click_and_by_drag(user, cnn):
    user.press(Qt.Key.Key_J)
    canvas, operators = (
        user.window.tabs.show_tab("Graph").view.canvas,
        user.document.model.subgraphs[0].operators,
    )
    canvas.fit()
    user.settle()

    def at(operator):
        return canvas._middle_of(canvas.scene.diagram.cards_showing(operator)[0]).toPoint()

    user.document.select(None)
    canvas.zoom_by(0.35 / canvas.camera.zoom)  # too far away to point at a weight's row
    for operator in (operators[0], operators[5], operators[1], operators[5]):
        QTest.mouseClick(canvas, LEFT, CONTROL, at(operator))
    assert user.document.marked == (operators[0], operators[1])
    QTest.mousePress(canvas, LEFT, CONTROL, at(operators[4]) - QPoint(60, 0))
    to = QPointF(at(operators[5]))
    QApplication.sendEvent(canvas, QMouseEvent(QEvent.Type.MouseMove, to, to, LEFT, LEFT, CONTROL))
    QTest.mouseRelease(canvas, LEFT, CONTROL, at(operators[5]))
    assert {layer.index for layer in user.document.marked} == {0, 1, 4, 5}
    user.choose(user.window.inspector.precision, "float16")
    assert [rule.index for rule in user.document.recipe.operators] == [0, 1, 5]
    assert user.document.preview.plan.dtype_of(operators[5].inputs[1]) is DType.FLOAT16
    QTest.mouseClick(canvas, LEFT, pos=at(operators[5]))
    assert not user.document.marked and not canvas.scene.marked
