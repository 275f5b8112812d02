from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from quantscope.gui.plots.values import PAGE
from quantscope.gui.widgets import appearance, theme
from quantscope.quant.numerics.values import real_values
from quantscope.quant.recipe.recipe import tensor_rule
from quantscope.schema.dtypes import DType
from support.builder import Graph, per_tensor
from support.driver import LEFT

TITLES = ("Histogram", "Channels", "Picture", "Error", "Values")


def open_weight(user, tmp_path, values, dtype=DType.FLOAT32, **fields):
    graph = Graph()
    weight = graph.constant(values, dtype, name="w", **fields)
    result = graph.dense(graph.input((1, weight.shape[1])), weight=weight, bias=None)
    user.open(graph.save(tmp_path / "one.tflite", result))


def cells(table, row):
    model = table.model()
    return {
        model.headerData(column, table.horizontalHeader().orientation()): model.index(row, column).data()
        for column in range(model.columnCount())
    }


def test_a_candidate_is_chosen_in_the_plot_or_in_the_inspector(user, cnn):
    document, plot, rows = user.document, user.pane.page, user.window.inspector.ranges.rows
    second_lane = QPointF(plot.lanes.brackets()[1].label.center())
    place = plot.view.mapFromScene(plot.lanes.mapToScene(second_lane))
    QTest.mouseClick(plot.view.viewport(), LEFT, pos=place)
    user.settle()
    assert rows["percentile"].button.isChecked()
    user.click(rows["mse"].button)
    planned = document.preview.plan.of_tensor(document.selection)
    assert planned.range_method == "mse" and planned.encoding == document.tensor_figures.chosen.encoding
    # Candidates are rounded to nearest, which `auto` is not.
    document.set_recipe(replace(document.recipe, rounding="nearest"), "Nearest")
    user.settle()
    assert document.tensor_figures.distribution.sqnr_db == pytest.approx(
        document.tensor_figures.chosen.sqnr_db, abs=1e-3
    )


def test_dragging_a_limit_estimates_and_then_measures(user, cnn):
    document, figures, plot = user.document, user.document.tensor_figures, user.pane.page
    viewport, whole = plot.view.viewport(), figures.chosen
    start, stop = user.point_at(plot, whole.high), user.point_at(plot, whole.high / 2)
    QTest.mouseMove(viewport, start)
    QTest.mousePress(viewport, LEFT, pos=start)
    for place in (start - QPoint(20, 0), stop):
        QTest.qWait(25)  # pyqtgraph drops moves that come too fast
        QTest.mouseMove(viewport, place)
    user.settle()
    estimate = figures.estimate
    assert estimate.is_estimate and "≈" in user.pane.caption.text() and not document.recipe.tensors
    QTest.mouseRelease(viewport, LEFT, pos=stop)
    user.settle()
    low, high = tensor_rule(document.recipe, document.selection).range
    assert high == -low == pytest.approx(whole.high / 2, rel=0.03)
    assert not figures.chosen.is_estimate and figures.chosen.sqnr_db == pytest.approx(
        estimate.sqnr_db, abs=0.5
    )
    assert figures.chosen.clipped == pytest.approx(
        np.mean(np.abs(real_values(document.selection)) > high), abs=0.005
    )
    user.click(user.window.inspector.ranges.automatic)
    assert figures.chosen.method == "minmax" and plot.limits[1].value() == whole.high


def test_a_quick_drag_shows_its_first_estimate_and_its_last(user, cnn):
    figures, shown = user.document.tensor_figures, []
    figures.dragged.connect(lambda: shown.append(figures.estimate.high))
    for limit in (0.125, 0.1, 0.0625):
        figures.drag((-limit, limit))
    user.settle()
    assert shown == [0.125, 0.0625]


def test_typed_limits(user, cnn):
    ranges = user.window.inspector.ranges
    user.type(ranges.low, "-0,25")
    assert user.document.recipe.tensors[0].range == (-0.25, 0.25)
    user.type(ranges.high, "much")
    assert "two numbers" in user.window.messages.latest.text.text() and ranges.high.text() == "0.25"


def test_a_weight_that_stays_float_shows_what_int8_would_do(user, cnn):
    user.select("head/weights")
    ranges = user.window.inspector.ranges
    assert len(user.document.tensor_figures.candidates) == 4 and "plain int8" in user.pane.caption.text()
    assert not ranges.rows["mse"].button.isEnabled() and not user.pane.page.limits[0].isVisible()
    user.click(user.window.controls.float16)
    assert ranges.note.text().startswith("It becomes float16, so")


def test_a_quantized_tensor_shows_real_values_scale_and_zero_point(user, tmp_path):
    codes = np.arange(64).reshape(8, 8)
    open_weight(user, tmp_path, codes, DType.UINT8, quantization=per_tensor(0.5, 3))
    found = user.document.tensor_figures.distribution
    assert found.extent == (-1.5, 30) and set(found.before.counts[1:-1]) == {2}
    user.click_tab(user.pane.tabs, "Values")
    expected = {"Index": "1, 2", "Value": "3.5", "Code": "10", "Scale": "0.5", "Zero point": "3"}
    assert cells(user.pane.page.table, 10) == expected


def test_values_are_read_a_page_at_a_time(user, tmp_path):
    open_weight(user, tmp_path, np.arange(400 * 400).reshape(400, 400))
    user.click_tab(user.pane.tabs, "Values")
    page = user.pane.page
    user.type(page.page, "2")
    assert page.table.model().rowCount() == 400 * 400 - PAGE
    assert (cells(page.table, 1)["Index"], cells(page.table, 1)["Value"]) == ("250, 1", "100001")


@pytest.mark.parametrize(
    "fill", [0, 7, 3e38, 1e-42, np.nan, (np.nan, np.inf, -np.inf, 1), (-3e38, 3e38, 0, 1)], ids=str
)
def test_every_plot_draws_awkward_values(user, tmp_path, fill):
    open_weight(user, tmp_path, np.resize(fill, (32, 32)))
    for title in TITLES:
        user.click_tab(user.pane.tabs, title)
        user.pane.log.click()
        user.pane.grab()
    assert not user.document.tensor_figures.failure
    if fill == (np.nan, np.inf, -np.inf, 1):
        assert user.pane.non_finite.text() == "256 NaN, 512 infinite"


def test_plots_and_panels_follow_the_palette(user, cnn):
    earlier = QApplication.palette()
    try:
        for colours in (theme.DARK, theme.LIGHT):
            appearance.set_dark(colours.is_dark)
            user.settle()
            assert user.pane.page.view.grab().toImage().pixelColor(2, 2) == colours.canvas
            picture = user.window.grab().toImage()
            corner = user.window.side.mapTo(user.window, QPoint(3, 3)) * picture.devicePixelRatio()
            assert (picture.pixelColor(corner).lightness() < 128) == colours.is_dark
    finally:
        QApplication.setPalette(earlier)


def test_the_count_turns_logarithmic_when_one_bin_swamps_the_rest(user, tmp_path):
    graph, log = Graph(), user.pane.log
    pruned = graph.constant(graph.normal(64, 64) * (np.arange(64) < 8), name="pruned")
    hidden = graph.dense(graph.input((1, 64)), 64, name="dense")
    user.open(graph.save(tmp_path / "two.tflite", graph.dense(hidden, weight=pruned)))

    def kinds():
        found = []
        for name in ("dense", "pruned"):
            user.select(name)
            found.append(user.pane.page.y_axis.kind)
            assert log.isChecked() == (found[-1] == "log")
        return found

    assert kinds() == ["whole", "log"]
    user.click(log)
    user.click(user.window.controls.float16)
    assert user.pane.page.y_axis.kind == "whole" and kinds() == ["whole", "log"]
    user.select("dense")
    user.click(log)
    assert kinds() == ["log", "log"]


@pytest.mark.parametrize("outlier", [0, 3, -300])
@pytest.mark.parametrize("zoom", [(0, 1), (0.45, 0.55), (0.9, 1), (0, 0.1)])
def test_no_bracket_or_limit_crosses_a_label(user, tmp_path, outlier, zoom):
    values = Graph().normal(64, 64)
    values[0, 0] = outlier
    open_weight(user, tmp_path, values)
    plot = user.pane.page
    plot.box.setXRange(*np.interp(zoom, (0, 1), plot.box.viewRange()[0]), padding=0)
    brackets = plot.lanes.brackets()
    assert len(brackets) == 4
    assert not any(first.label.intersects(second.label) for first, second in combinations(brackets, 2))
    for label in (bracket.label for bracket in brackets):
        assert plot.lanes.rect().contains(label)
        assert plot.lanes.mapRectToScene(label).bottom() <= plot.box.sceneBoundingRect().top()
        inner = label.adjusted(1, 1, -1, -1)
        lines = [line for bracket in brackets for line in bracket.lines]
        assert not any(inner.contains(line.pointAt(part / 50)) for line in lines for part in range(51))
