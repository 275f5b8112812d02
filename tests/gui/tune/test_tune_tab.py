from dataclasses import replace

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from quantscope.gui.browser.rule_details import RuleDetails
from quantscope.gui.recipe.controls import AutoNote
from quantscope.quant.recipe.recipe import ROUNDINGS_WITH_DATA, Recipe, tensor_rule, with_tensor_rule
from support.driver import LEFT
from support.tune_user import add_samples, open_tab, two_layers, write_samples


@pytest.fixture
def tab(user, tmp_path):
    user.open(two_layers(tmp_path / "dense.tflite"))
    # Without `auto`, so that previews need no search of their own.
    user.document.set_recipe(Recipe(rounding="nearest", weight_range="minmax"), "Plain")
    return open_tab(user, "Tune")


@pytest.fixture
def samples(user, tab, tmp_path):
    path = write_samples(tmp_path / "calibration.npz", 48)
    add_samples(user, calibration=path)
    return path


def test_without_samples_it_offers_to_add_them(user, tab):
    assert tab.empty.title.text() == "Tune needs samples"
    assert not tab.run.isEnabled() and "needs samples" in tab.run.toolTip()
    with user.qtbot.waitSignal(user.document.data_wanted):
        user.click(tab.add_data)


def test_a_limit_that_cannot_be_read_starts_nothing(user, tab, samples):
    user.click(tab.run)
    assert "such as 60kB" in tab.banner.detail.text()
    user.type(tab.limit.field, "small")
    assert tab.banner.isVisible() and "'small' is not a size" in tab.banner.detail.text()
    user.choose(tab.limit.kind, "min_sqnr")
    assert not tab.banner.isVisible() and tab.limit.field.text() == ""
    user.type(tab.limit.field, "nan")
    assert "not a number of dB" in tab.banner.detail.text()
    assert tab.searches.search is None
    tab.limit.field.setText("32,5 dB")
    assert tab.limit.goal().min_sqnr == 32.5
    accuracy = tab.limit.kind.model().item(tab.limit.kind.findData("max_accuracy_drop"))
    assert not accuracy.isEnabled() and "labels" in accuracy.toolTip()


def test_from_a_size_to_an_exported_file(user, tab, samples, tmp_path):
    document, start = user.document, user.document.recipe
    add_samples(user, evaluation=write_samples(tmp_path / "test.npz", 21))
    user.type(tab.limit.field, "6.5kB")
    best = tab.searches.result.best
    assert tab.headline.title.text().startswith("Limit met") and best.trial.size <= 6500
    assert "21 samples that the search did not use" in tab.headline.detail.text()
    assert {"dynamic", "float16", "int8"} <= {label.toPlainText() for label in tab.chart.labels}
    assert tab.chart.limit.angle == 90 and tab.chart.limit.value() == 6.5
    assert document.recipe == start

    half = next(point for point in tab.points.points if point.label == "plain float16")
    steps = document.undo_stack.count()
    QTest.mouseClick(tab.chart.view.viewport(), LEFT, pos=tab.chart.position_of(half))
    user.settle()
    assert document.preview.size == half.trial.size and document.undo_stack.count() == steps + 1
    assert tab.card.loaded.isVisible() and "weights: 2 float16" in tab.card.layers.text()
    user.press(Qt.Key.Key_Z)
    assert document.recipe == start and tab.card.load.isVisible()

    QTest.keyClick(tab.points, Qt.Key.Key_Home, Qt.KeyboardModifier.ControlModifier)
    user.settle()
    assert document.recipe == start and "weights: 1 int2, 1 int4" in tab.card.layers.text()
    QTest.keyClick(tab.points, Qt.Key.Key_Return)
    assert document.recipe == tab.points.points[0].trial.recipe

    user.click(tab.headline.button)
    user.press(Qt.Key.Key_E)
    assert (tmp_path / f"dense.{best.trial.recipe.mode}.tflite").stat().st_size == best.trial.size

    # A second search must not take the first one's choices for the user's own.
    assert best.trial.recipe.tensors
    assert tab.searches.base == replace(start, mode=best.trial.recipe.mode)
    assert not tab.banner.isVisible()
    user.choose(user.window.controls.choices["target"], "micro")
    assert tab.banner.detail.text() == "The target changed after the search began."
    assert document.recipe == replace(best.trial.recipe, target="micro")
    assert not tab.headline.button.isEnabled()  # it would quietly put the old target back
    assert tab.searches.base == replace(start, mode=best.trial.recipe.mode, target="micro")
    user.press(Qt.Key.Key_Z)
    assert not tab.banner.isVisible()
    add_samples(user, evaluation=samples)
    assert tab.banner.detail.text() == "The data changed after the search began."


def test_a_second_search_refits_as_the_first_did(user, tab, samples):
    rounding = user.window.controls.choices["rounding"]
    user.click(user.window.controls.more)
    user.choose(rounding, "refitted")
    start = user.document.recipe
    user.click(tab.picks_mode)
    user.type(tab.limit.field, "5.5kB")
    rows = {point.trial.recipe.rounding: row for row, point in enumerate(tab.points.points)}
    for name in ROUNDINGS_WITH_DATA:
        user.click_row(tab.points, tab.points.model().index(rows[name], 0))
        assert rounding.currentText() == name.capitalize() and tab.searches.base == start


def test_an_impossible_size_says_what_is_reachable(user, tab, samples):
    add_samples(user, evaluation=samples)
    user.click(tab.picks_mode)
    user.type(tab.limit.field, "100")
    assert tab.headline.title.text().startswith("Limit not met. The smallest file reached is")
    assert tab.searches.result.best is tab.points.points[0]
    assert tab.searches.result.final.samples < 48
    assert "also calibrated it, so they are not used" in tab.headline.detail.text()


@pytest.mark.parametrize(("limit", "level"), [("5.5kB", "warning"), ("1MB", "done")])
def test_a_size_that_costs_the_task_is_met_with_a_warning(user, tab, samples, tmp_path, limit, level):
    add_samples(user, evaluation=write_samples(tmp_path / "test.npz", 200))
    user.type(tab.limit.field, limit)
    title = tab.headline.title.text()
    assert title.startswith("Limit met") and tab.headline.property("level") == level
    assert ("may notice" in tab.headline.detail.text()) == (level == "warning")


def test_cancel_keeps_the_best_so_far(user, tab, tmp_path):
    add_samples(
        user, calibration=write_samples(tmp_path / "labelled.npz", 48, labelled_by=user.document.path)
    )
    user.choose(tab.limit.kind, "max_accuracy_drop")
    QTest.keyClicks(tab.limit.field, "50")
    user.click(tab.run, settle=False)
    user.wait(lambda: tab.points.points)
    assert tab.run.text() == "Cancel" and tab.banner.bar.isVisible() and tab.chart.isVisible()
    user.click(tab.run)
    tuning = tab.searches.result
    assert tuning.was_cancelled and tab.headline.title.text().startswith("Cancelled. The best so far meets")
    assert "no final check" in tab.headline.detail.text()
    assert tab.chart.limit.value() == pytest.approx(100 * tuning.best.trial.score.accuracy.original - 50)
    user.click(tab.headline.button)
    assert user.document.recipe == tuning.best.trial.recipe


def test_closing_the_model_ends_the_search(user, tab, samples):
    QTest.keyClicks(tab.limit.field, "7kB")
    user.click(tab.run, settle=False)
    user.wait(lambda: tab.points.points)
    user.document.close_model()
    user.settle()
    assert (tab.searches.search, tab.searches.result, tab.points.points) == (None, None, [])


def test_an_edit_keeps_the_rest_of_a_tuned_recipe(user, tab, samples):
    document, window, weight = user.document, user.window, user.tensor("<b>first</b>")
    recipe = replace(document.recipe, min_elements=0, equalize=True)
    recipe = with_tensor_rule(recipe, weight, type="int4", granularity=32, rounding="compensated")
    document.set_recipe(recipe, "Load")
    user.select("<b>first</b>")
    scales, rounding = window.findChild(RuleDetails).choices.values()
    assert (scales.currentText(), rounding.currentText()) == ("Blocks of 32", "Compensated")
    assert window.controls.min_elements.value() == 0 and window.controls.boxes["equalize"].isChecked()
    user.choose(rounding, "nearest")
    assert document.recipe == with_tensor_rule(recipe, weight, rounding="nearest")
    user.choose(window.inspector.type, "int8")
    assert tensor_rule(document.recipe, weight).granularity == 32
    assert document.preview.plan.dtype_of(weight).label == "int8"


@pytest.mark.parametrize("rounding", ROUNDINGS_WITH_DATA)
def test_a_rounding_that_needs_samples_is_offered_only_with_them(user, tab, tmp_path, rounding):
    document = user.document
    document.set_recipe(with_tensor_rule(document.recipe, user.tensor("second"), rounding="nearest"), "Rule")
    user.select("second")
    lists = user.window.controls.choices["rounding"], user.window.findChild(RuleDetails).choices["rounding"]
    entries = [choice.model().item(choice.findData(rounding)) for choice in lists]
    assert not any(entry.isEnabled() for entry in entries)
    add_samples(user, calibration=write_samples(tmp_path / "few.npz", 8))
    assert all(entry.isEnabled() for entry in entries)


def test_what_auto_chose_is_shown(user, tab, samples):
    note = user.window.findChild(AutoNote)
    assert not note.isVisible()
    user.click(user.window.controls.reset)
    assert note.isVisible() and note.text().startswith("Auto chose")
