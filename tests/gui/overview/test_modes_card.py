"""Every mode at a glance."""

import pytest

from quantscope.quant.base import text
from support.builder import Graph, framed_model, save
from support.compare_user import save_pictures

SIZE, VERDICT, LATENCY, SPEED = range(1, 5)


def cells(tab, column):
    rows = tab.modes.table.model()
    return [rows.index(row, column).data() for row in range(rows.rowCount())]


def click_mode(user, tab, row):
    user.click_row(tab.modes.table, tab.modes.table.model().index(row, 0))


def test_a_click_takes_the_mode_at_the_size_that_was_shown(user, tab, cnn):
    document, sizes = user.document, cells(tab, SIZE)
    taken = [("dynamic", "int8"), ("weight-only", "int8"), ("float16", "int8"), ("dynamic", "int4")]
    for row, expected in enumerate(taken):
        click_mode(user, tab, row)
        assert (document.recipe.mode, document.recipe.weight_type) == expected
        assert text.size(document.preview.size) == sizes[row]
    document.undo_stack.undo()
    user.settle()
    assert tab.modes.table.currentIndex().row() == 2 and cells(tab, SIZE) == sizes


def test_sizes_follow_the_options(user, tab, cnn):
    before = cells(tab, SIZE)
    user.type(user.window.controls.min_elements, "2000")
    assert cells(tab, SIZE)[1] != before[1]


@pytest.mark.parametrize("quality_delay", [0])
def test_with_data_every_mode_gets_the_verdict_that_the_status_bar_would_give(user, tab, cnn, tmp_path):
    document = user.document
    assert cells(tab, VERDICT)[4:] == ["Add data…"] * 2
    document.sample_sets.load({"calibration": save_pictures(tmp_path / "x.npz", 12)})
    user.wait(lambda: document.quality.result and not document.quality.result.synthetic)
    user.settle()
    assert cells(tab, VERDICT)[0].startswith(document.quality.result.verdict.grade.capitalize())
    assert cells(tab, SIZE)[4].startswith("≈") and cells(tab, VERDICT)[4] == "–"

    user.click(tab.modes.run)
    assert all(" ± " in latency for latency in cells(tab, LATENCY))
    assert all(speed.endswith(("no difference", "faster", "slower")) for speed in cells(tab, SPEED))
    promised = document.overview.modes.rows[4].figures
    click_mode(user, tab, 4)
    user.wait(lambda: not document.quality.is_due)
    assert document.preview.size == promised.size
    assert document.quality.result.verdict.summary == promised.comparison.verdict.summary

    document.sample_sets.remove(["calibration"])
    assert set(cells(tab, LATENCY)) == {"–", ""}


def test_measuring_can_be_cancelled(user, tab, cnn):
    user.click(tab.modes.run, settle=False)
    assert (tab.modes.run.text(), cells(tab, VERDICT)[0]) == ("Cancel", "Measuring…")
    user.click(tab.modes.run)
    assert tab.modes.run.text() == "Measure all" and cells(tab, VERDICT)[:4] == ["–"] * 4


def test_a_model_that_does_not_run_keeps_its_sizes(user, tab, tmp_path):
    user.open(save(framed_model("Unheard"), tmp_path / "custom.tflite"))
    sizes = cells(tab, SIZE)
    user.click(tab.modes.run)
    assert cells(tab, VERDICT)[:4] == ["Does not run"] * 4 and cells(tab, SIZE) == sizes


def test_a_size_from_a_quick_plan_is_an_estimate_until_the_final_one_replaces_it(user, tab, tmp_path):
    graph, document, passing = Graph(), user.document, []
    path = graph.save(tmp_path / "m.tflite", graph.conv(graph.conv(graph.input((1, 16, 16, 3)), 16), 16))
    document.preview_changed.connect(
        lambda: document.preview and passing.append(document.overview.modes.rows[0].figures.is_estimate)
    )
    user.open(path)
    assert passing == [True, False] and cells(tab, SIZE)[0] == text.size(document.preview.size)
    assert cells(tab, SIZE)[1].startswith("≈")
