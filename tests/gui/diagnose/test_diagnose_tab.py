import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from quantscope.quant.recipe.recipe import Recipe
from support import graphdef
from support.builder import Graph
from support.tune_user import add_samples, open_tab, two_layers, write_samples


def test_the_layer_that_hurts_is_named_and_fixed(user, tmp_path):
    document = user.document
    user.open(two_layers(tmp_path / "outlier.tflite", outlier=40))
    start = Recipe(mode="weight-only", hybrid_scheme="previous", rounding="nearest", weight_range="minmax")
    document.set_recipe(start, "Plain")
    add_samples(user, calibration=write_samples(tmp_path / "calibration.npz", 24))
    user.select("second")
    user.click(open_tab(user, "Compare").diagnose)
    assert user.window.tabs.current.title == "Diagnose"
    tab = open_tab(user, "Diagnose")
    assert tab.summary.title.text().startswith("FULLY_CONNECTED #0 causes")
    assert tab.summary.title.text().endswith("an outlier channel")
    assert "18 calibration samples" in tab.summary.detail.text()
    user.click_row(tab.layers, tab.layers.model().index(0, 0))
    assert document.selection is user.tensor("<b>first</b>")

    tab.layers.setFixedWidth(tab.layers.columnWidth(1) + 180)
    user.settle()
    line = tab.layers.fontMetrics().height()
    assert (
        tab.layers.rowHeight(0) > 2 * line + tab.layers.cause_height(tab.layers.sensitivities[0]) > 4 * line
    )

    worst, before = tab.layers.sensitivities[0], tab.diagnoses.result.whole
    user.click(tab.layers.buttons[worst])
    assert document.recipe == worst.fix.recipe
    assert document.preview.size == before.size + worst.fix.cost_bytes
    assert tab.banner.title.text() == "Stale figures." and "Fix applied" in tab.banner.detail.text()
    assert not any(button.isEnabled() for button in tab.layers.buttons.values())
    user.press(Qt.Key.Key_Z)
    assert document.recipe == start and not tab.banner.isVisible()

    QTest.keyClick(tab.layers, Qt.Key.Key_Return)
    user.click(tab.run)  # before the fix's preview is there
    assert not tab.banner.isVisible()
    after = tab.diagnoses.result.whole
    assert after.score.task_db == pytest.approx(before.score.task_db + worst.fix.gain_db)
    assert worst.fix.gain_db > 10

    user.click(tab.summary.button)
    assert document.recipe.rounding == "auto" and document.recipe.tensors == worst.fix.recipe.tensors
    assert tab.diagnoses.answered.recipe == document.recipe and not tab.summary.button.isVisible()


def test_synthetic_inputs_are_labelled_and_a_run_can_be_cancelled(user, tmp_path):
    user.open(two_layers(tmp_path / "dense.tflite"))
    tab = open_tab(user, "Diagnose")
    assert tab.data.text() == "on synthetic inputs" and tab.add_data.isVisible()
    user.click(tab.run, settle=False)
    assert tab.run.text() == "Cancel"
    user.click(tab.run)
    assert tab.diagnoses.result is None and tab.run.text() == "Diagnose"
    user.click(tab.run)
    assert "16 synthetic samples" in tab.summary.detail.text()
    add_samples(user, evaluation=write_samples(tmp_path / "test.npz", 9))
    assert tab.banner.detail.text() == "The data changed after they were measured."
    user.open(two_layers(tmp_path / "another.tflite"))
    assert tab.empty.isVisible() and not tab.summary.isVisible() and not tab.layers.buttons


@pytest.mark.parametrize("title", ["Tune", "Diagnose"])
def test_a_frozen_graph_gets_the_reason(user, title, tmp_path):
    user.open(graphdef.save(tmp_path / "frozen.pb", *graphdef.dense_network()))
    tab = open_tab(user, title)
    assert not tab.run.isEnabled() and ".tflite" in tab.run.toolTip()
    assert "frozen graph" in tab.empty.detail.text() and not tab.add_data.isVisible()


def test_the_plots_go_to_the_culprit_unless_the_user_has_chosen(user, tmp_path):
    graph, document = Graph(), user.document
    hidden = graph.dense(graph.input((1, 64)), weight=graph.constant(graph.normal(64, 64), name="large"))
    weight = graph.normal(16, 64)
    weight[0, 0] = 500
    user.open(
        graph.save(tmp_path / "m.tflite", graph.dense(hidden, weight=graph.constant(weight, name="small")))
    )
    document.set_recipe(Recipe(mode="weight-only", hybrid_scheme="previous", rounding="nearest"), "Plain")
    tab = open_tab(user, "Diagnose")
    assert document.selection.name == "large"
    user.click(tab.run)
    assert tab.summary.title.text().startswith("FULLY_CONNECTED #1") and document.selection.name == "small"
    document.select(chosen := document.model.subgraphs[0].operators[0])
    user.click(tab.run)
    assert document.selection is chosen
