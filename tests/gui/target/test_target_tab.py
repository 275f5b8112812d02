from dataclasses import replace

from PySide6.QtCore import Qt

from quantscope.gui.graph.figures import plan_marks
from quantscope.quant.recipe.recipe import Recipe
from support.builder import Graph, save
from support.operator_results import preview_for
from support.tune_user import PLAIN, add_samples, write_samples


def show_for(user, target):
    user.document.set_recipe(replace(user.document.recipe, target=target), "Target")
    tab = user.window.tabs.show_tab("Target")
    user.settle()
    return tab


def test_a_finding_selects_its_operator_and_marks_it_in_the_graph(user, tmp_path):
    graph = Graph()
    model = graph.model(graph.op("GELU", [graph.dense(graph.input((1, 64)), 64)], (1, 64), "GeluOptions"))
    user.open(save(model, tmp_path / "gelu.tflite"))
    tab = show_for(user, "micro")
    dense, gelu = user.document.model.operators()
    rows = tab.table.model()
    assert tab.headline.title.text() == "TFLite Micro: 1 problem in the result"
    assert "no GELU (GELU #1)" in user.window.messages.plan.text.text()
    assert not user.window.status.runtime.isVisible()
    # DEQUANTIZE makes it operator 2 of the result, but it keeps the number that the graph shows.
    assert [rows.index(0, n).data() for n in range(4)] == [
        "Result",
        "GELU #1",
        "refused",
        "TFLite Micro has no GELU",
    ]
    user.click_row(tab.table, rows.index(0, 1))
    assert user.document.selection is gelu
    marks = plan_marks(user.document.preview)
    assert (marks.warning(dense), marks.warning(gelu)) == (None, "TFLite Micro has no GELU")

    show_for(user, "litert")
    assert rows.rowCount() == 0 and not tab.export_button.isVisible()


def test_export_c_array(user, cnn, tmp_path):
    tab = show_for(user, "micro")
    assert "resolver.AddDequantize();" in tab.resolver.toPlainText()
    assert tab.arena.text().startswith("Arena for the result: about")
    source, header = tmp_path / "net.cc", tmp_path / "net.h"
    header.write_text("mine")
    with user.answering(source, "Keep it"):
        user.click(tab.export_button)
    assert header.read_text() == "mine" and not source.exists()
    with user.answering(source, "Replace"):
        user.click(tab.export_button)
    assert f"#define NET_TFLITE_SIZE {user.document.preview.size}\n" in header.read_text()
    assert source.read_text().count("0x") == user.document.preview.size


def test_the_graph_marks_annotations_and_where_they_are_missing():
    graph = Graph()
    first = graph.input((1, 64))
    trained = graph.op("FAKE_QUANT", [first], (1, 64), "FakeQuantOptions", min=0.0, max=6.0, num_bits=8)
    last = graph.dense(trained, 64)
    marks = plan_marks(preview_for(graph.model(last), Recipe()))
    assert marks.badge(trained).text == "8-bit" and "range 0 to 6" in marks.badge(trained).reason
    assert marks.badge(trained.producer).text == "0…6"
    assert marks.warning(trained) is None and marks.warning(last).startswith("Missing")


def test_the_check_of_an_earlier_target_is_grey(user, cnn):
    tab = show_for(user, "litert")
    user.document.set_recipe(replace(user.document.recipe, target="micro"), "Target")
    assert tab.headline.title.text().startswith("LiteRT") and not tab.headline.isEnabled()
    user.settle()
    assert tab.headline.title.text().startswith("TFLite Micro") and tab.headline.isEnabled()


def test_all_targets_at_a_glance_and_one_of_them_on_a_click(user, cnn):
    tab = show_for(user, "litert")
    cells = tab.survey.model()
    names = [
        cells.headerData(n, Qt.Orientation.Horizontal).replace("\n", " ") for n in range(cells.columnCount())
    ]
    micro = names.index("TFLite Micro")
    assert names[:4] == ["LiteRT", "LiteRT GPU", "TFLite Micro", "Ethos-U"]
    assert [cells.index(row, micro).data() for row in (0, 1)] == ["✕ Refused", "✓ Runs"]
    assert not tab.headline.button.isVisible()
    user.click_row(tab.survey, cells.index(0, micro))
    user.settle()
    assert tab.headline.title.text() == "TFLite Micro: 3 problems in the result"
    assert user.document.recipe.target == "litert"
    user.click(tab.headline.button)
    user.settle()
    assert user.document.recipe.target == "micro"
    assert cells.index(0, micro).data() == "✓ Runs"
    assert not tab.headline.button.isVisible()


def test_the_graph_shows_where_the_accelerators_part_ends(user, tmp_path):
    graph = Graph()
    hidden = graph.dense(graph.input((1, 8)), 8)
    user.open(
        graph.save(tmp_path / "m.tflite", graph.op("L2_NORMALIZATION", [hidden], (1, 8), "L2NormOptions"))
    )
    view = user.window.tabs.show_tab("Graph").view
    dense, norm = user.document.model.operators()
    for target, expected in (("gpu", {dense: "GPU", norm: "CPU"}), ("litert", None)):
        user.document.set_recipe(replace(user.document.recipe, target=target), "Target")
        user.settle()
        assert (view.overlay and view.overlay.values) == expected
        badge = plan_marks(user.document.preview).badge(dense.outputs[0])
        assert (badge and badge.text) == (expected and "GPU → CPU")


def test_the_part_also_begins_and_ends_at_added_conversions(user, tmp_path):
    graph = Graph()
    user.open(graph.save(tmp_path / "m.tflite", graph.dense(graph.dense(graph.input((1, 64)), 8), 4)))
    user.document.set_recipe(Recipe(mode="int8", target="ethos-u", **PLAIN), "Ethos-U")
    add_samples(user, calibration=write_samples(tmp_path / "x.npz", 8))
    preview = user.document.current_preview
    first, last = preview.plan.model.operators()
    badges = map(plan_marks(preview).badge, (first.inputs[0], last.inputs[0], last.outputs[0]))
    assert [badge.text for badge in badges] == ["CPU → NPU", "f32 → i8", "NPU → CPU"]
