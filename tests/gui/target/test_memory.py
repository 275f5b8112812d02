from dataclasses import replace

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from quantscope.quant.recipe.recipe import Recipe
from support.builder import Graph, save
from support.driver import LEFT
from support.memory import awkward_chain
from support.tune_user import PLAIN, add_samples, open_tab

MICRO = Recipe(target="micro", min_elements=10**9)


def open_panel(user, folder, recipe=MICRO):
    user.open(save(awkward_chain(), folder / "chain.tflite"))
    user.document.set_recipe(recipe, "Micro")
    tab = user.window.tabs.show_tab("Target")
    user.settle()
    return tab.memory


def test_the_plot_starts_at_the_peak_and_follows_clicks_keys_and_the_selection(user, tmp_path):
    panel = open_panel(user, tmp_path)
    layers, plot = list(user.document.model.operators()), panel.plot
    assert list(plot.bars.opts["height"]) == [10.24, 12.288, 8.192, 12.288, 9.216]
    assert panel.detail.text().startswith("Peak at CONV_2D #1, 12.3 kB alive")
    assert panel.alive.text().startswith("float32 1×8×8×32 (8.19 kB), ")
    QTest.mouseClick(plot.view.viewport(), LEFT, pos=plot.position_of(3))
    assert user.document.selection is layers[3]
    QTest.keyClick(plot, Qt.Key.Key_Right)
    assert user.document.selection is layers[4]
    user.document.select(layers[2])
    assert panel.detail.text().startswith("At CONV_2D #2, 8.19 kB alive")


def test_an_added_conversion_selects_the_layer_that_it_serves(user, tmp_path):
    panel = open_panel(user, tmp_path, Recipe(mode="weight-only", target="micro", min_elements=0))
    QTest.mouseClick(panel.plot.view.viewport(), LEFT, pos=panel.plot.position_of(2))
    assert user.document.selection.index == 1
    assert "the added DEQUANTIZE beside CONV_2D #1" in panel.detail.text()


def test_the_fields_say_whether_it_fits_and_tune_takes_them(user, tmp_path):
    panel, size = open_panel(user, tmp_path), user.document.preview.size
    assert not panel.plot.limit.isVisible()
    user.type(panel.fields["flash"], str(size))
    user.type(panel.fields["ram"], "lots")
    assert [answer.text().split(":")[0] for answer in panel.answers.values()] == ["✓ fits", "Not a size"]
    user.type(panel.fields["ram"], "12kB")
    assert panel.answers["ram"].text().endswith("kB over") and panel.plot.limit.value() == 12
    limit = open_tab(user, "Tune").limit
    assert (limit.goal().max_size, limit.goal().max_ram) == (size, 12_000)
    limit.field.clear()
    assert (limit.goal().max_size, limit.goal().max_ram) == (None, 12_000)
    user.document.set_recipe(Recipe(), "LiteRT")
    user.settle()
    assert not limit.ram.isVisible()


def test_a_file_that_does_not_fit_is_not_good_news_and_an_earlier_answer_is_grey(user, tmp_path):
    panel, tab = open_panel(user, tmp_path), user.window.tabs.show_tab("Target")
    user.type(panel.fields["flash"], str(user.document.preview.size - 100))
    assert tab.headline.title.text() == "The result does not fit: it needs 100 B more flash"
    assert tab.headline.property("level") == "error" and "Tune" in tab.headline.detail.text()
    user.type(panel.fields["flash"], "1MB")
    assert tab.headline.property("level") == "done" and panel.answers["flash"].isEnabled()
    user.document.set_recipe(replace(MICRO, min_elements=0), "More weights")
    assert not panel.answers["flash"].isEnabled() and panel.fields["flash"].isEnabled()


def test_a_float_input_is_named_as_the_cause_of_the_peak(user, tmp_path):
    graph, document = Graph(), user.document
    user.open(graph.save(tmp_path / "net.tflite", graph.dense(graph.input((1, 2048)), 2)))
    np.save(tmp_path / "x.npy", np.random.default_rng(0).random((8, 2048), np.float32))
    add_samples(user, calibration=tmp_path / "x.npy")
    tab = open_tab(user, "Target")
    document.searches.device.type("ram", "1kB")
    for io_type, is_named in (("float32", True), ("int8", False)):
        document.set_recipe(Recipe(mode="int8", target="micro", io_type=io_type, **PLAIN), "Integers")
        user.settle()
        assert "more RAM" in tab.headline.title.text()
        assert ("float input" in tab.headline.detail.text()) == is_named
