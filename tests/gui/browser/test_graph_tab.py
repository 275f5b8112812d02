from dataclasses import replace
from types import SimpleNamespace

import pytest

from quantscope.gui.browser.graph_tab import GraphTab
from quantscope.gui.graph.figures import error_overlays
from quantscope.gui.state.document import Document
from quantscope.gui.widgets import theme
from quantscope.quant.comparison.comparison import LayerFigures
from quantscope.schema.dtypes import DType
from support.builder import save, small_cnn
from support.graph_user import LEFT, GraphUser


@pytest.fixture
def document(qapp):
    document = Document()
    yield document
    document.jobs.close()


@pytest.fixture
def user(qtbot, document, tmp_path):
    tab = GraphTab(document)
    user = GraphUser(qtbot, tab.view, tab)
    document.open(save(small_cnn(), tmp_path / "net.tflite"))
    settle(user, document)
    return user


def settle(user, document):
    user.bot.waitUntil(lambda: document.jobs.is_idle and document.current_preview is not None)


def choose(user, document, point, entry):
    menu = user.menu(point)
    action = next(action for action in menu.actions() if action.text() == entry)
    user.bot.mouseClick(menu, LEFT, pos=menu.actionGeometry(action).center())
    settle(user, document)


def test_the_selection_is_shared(user, document):
    operators = document.model.subgraphs[0].operators
    assert user.view.selection is document.selection is operators[2].inputs[1]
    user.click(user.at(operators[0], row=0))
    assert document.selection is operators[0].inputs[1]
    document.select(operators[-1])
    assert user.view.selection is operators[-1] and user.sees(operators[-1])
    document.close_model()
    assert user.canvas.scene is None


def test_badges_show_the_plan_and_the_menu_changes_it(user, document):
    conv = document.model.subgraphs[0].operators[0]
    assert "f32 → i8: " in user.tooltip(user.at(conv, row=0))
    choose(user, document, user.at(conv), "float32")
    assert "f32: a rule leaves it float32" in user.tooltip(user.at(conv, row=0))
    choose(user, document, user.at(conv, row=0), "float16")
    assert document.preview.plan.dtype_of(conv.inputs[1]) is DType.FLOAT16
    choose(user, document, user.at(conv, row=0), "As the mode decides")
    assert document.recipe.tensors == ()
    assert document.undo_stack.count() == 3


def test_a_layer_without_weights_offers_no_precision_in_a_weight_mode(user, document):
    menu = user.menu(user.at(document.model.subgraphs[0].operators[3]))
    enabled = [action.text() for action in menu.actions() if action.isCheckable() and action.isEnabled()]
    menu.close()
    assert enabled == ["As the mode decides"]


def test_overlays_follow_the_plan_the_costs_and_a_comparison(user, document):
    conv, _, pointwise, add, *_ = document.model.subgraphs[0].operators
    user.view.show_overlay("Precision")
    assert user.colour(user.at(conv)) == theme.LIGHT.precision(DType.INT8)
    assert user.colour(user.at(add)) == theme.LIGHT.precision(DType.FLOAT32)
    document.set_recipe(replace(document.recipe, mode="float16"), "Mode")
    settle(user, document)
    assert user.colour(user.at(conv)) == theme.LIGHT.precision(DType.FLOAT16)

    user.view.show_overlay("MACs")
    assert user.view.overlay.values[pointwise] == 8 * 8 * 48 * 48
    user.view.show_overlay("Own error")
    assert user.view.overlay is None
    layer = LayerFigures("", "ADD", (0, 3), (0, 3), 20.0, 35.0, 0.1, None, None)
    user.view.set_overlays(error_overlays(document.model, SimpleNamespace(layers=[layer])))
    assert "Own error: 35.0 dB" in user.tooltip(user.at(add))


def test_an_operator_that_the_target_refuses_is_marked(user, document, tmp_path):
    model = small_cnn()
    model.subgraphs[0].operators[0].version = 5
    document.open(save(model, tmp_path / "newer.tflite"))
    settle(user, document)
    assert user.count(theme.LIGHT.error) == 0
    document.set_recipe(replace(document.recipe, target="tflite-2.1", min_elements=10**6), "Target")
    settle(user, document)
    assert "refuses CONV_2D version 5" in user.tooltip(user.at(document.model.subgraphs[0].operators[0]))
    assert user.count(theme.LIGHT.error) > 20
