import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, QRect, Qt
from PySide6.QtGui import QColor, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from quantscope.gui.plots.colour_scale import NOT_FINITE
from quantscope.quant.numerics.values import real_values
from support.builder import Graph
from support.driver import LEFT

PLAIN = Qt.KeyboardModifier.NoModifier


def picture_of(user, tmp_path, values):
    graph = Graph()
    result = graph.dense(
        graph.input((1, values.shape[1])), weight=graph.constant(values, name="w"), bias=None
    )
    user.open(graph.save(tmp_path / "one.tflite", result))
    user.click_tab(user.pane.tabs, "Picture")
    return user.pane.page


def turn_wheel(user, plot, place, notches):
    turn, button = QPoint(0, 120 * notches), Qt.MouseButton.NoButton
    event = QWheelEvent(place, place, QPoint(), turn, button, PLAIN, Qt.ScrollPhase.NoScrollPhase, False)
    QApplication.sendEvent(plot, event)
    user.settle()


def ring(plot, panel=0):
    return plot.panels()[panel].topLeft() + QPointF(*plot.frame.panels[panel].peak) / plot.devicePixelRatioF()


def colour_at(plot, place):
    image = plot.grab().toImage()
    return image.pixelColor(
        int(place.x() * image.devicePixelRatio()), int(place.y() * image.devicePixelRatio())
    )


def test_an_outlier_is_ringed_and_zooming_in_on_it_finds_its_index(user, tmp_path):
    values = Graph().normal(900, 700)
    values[611, 222] = -3
    plot = picture_of(user, tmp_path, values)
    assert (
        "900 channels down, 700 across" in user.pane.caption.text()
        and "largest of" in user.pane.caption.text()
    )
    assert (
        colour_at(plot, ring(plot)).lightness()
        < 80
        < colour_at(plot, ring(plot) + QPointF(20, 0)).lightness()
    )
    while plot.frame.panels[0].peak:
        turn_wheel(user, plot, ring(plot), 2)
    before = plot.frame.picture.planes[0]
    row, column, _ = np.unravel_index(before.argmin(), before.shape)
    assert plot.frame.describe(row, column)[:3] == ["[611, 222]", "before  -3", "after  -3"]
    QTest.mouseDClick(plot, LEFT)
    user.settle()
    assert tuple(plot.frame.picture.rows.edges[[0, -1]]) == (0, 900)


def test_dragging_and_the_keys_move_the_view_and_a_new_recipe_keeps_it(user, tmp_path):
    plot = picture_of(user, tmp_path, Graph().normal(400, 400))

    def first_column():
        user.settle()
        return plot.frame.picture.columns.edges[0]

    QTest.keyClicks(plot, "+++")
    zoomed = first_column()
    QTest.keyClick(plot, Qt.Key.Key_Right)
    moved = first_column()
    QTest.mousePress(plot, LEFT, pos=QPoint(60, 80))
    QTest.mouseMove(plot, QPoint(80, 80))
    QTest.mouseRelease(plot, LEFT, pos=QPoint(80, 80))
    assert 0 < zoomed < (dragged := first_column()) < moved
    error = np.abs(plot.frame.picture.planes[2]).max()
    user.click(user.window.controls.float16)
    assert first_column() == dragged and 0 < np.abs(plot.frame.picture.planes[2]).max() < error / 5
    QTest.keyClicks(plot, "0")
    assert first_column() == 0


def test_first_filters_are_colour_images(user, cnn):
    user.select("stem/filter")
    user.click_tab(user.pane.tabs, "Picture")
    frame = user.pane.page.frame
    assert user.pane.caption.text().startswith("48 filters of 3×3, in colour") and len(frame.panels) == 3
    filters = real_values(user.tensor("stem/filter")).reshape(48, 3, 3, 3)
    assert np.array_equal(frame.picture.planes[0][:3, 3:6], filters[1])
    assert frame.describe(2, 4)[:2] == ["Filter 1", "[1, 2, 1, :]"]


def test_a_weight_that_stays_as_it_is_has_one_picture(user, cnn):
    user.click_tab(user.pane.tabs, "Picture")
    user.select("head/weights")
    plot = user.pane.page
    assert len(plot.frame.panels) == len(plot.panels()) == 1
    assert np.array_equal(plot.frame.picture.planes[0].ravel(), real_values(user.tensor("head/weights")))


@pytest.mark.parametrize("odd", [np.nan, -np.inf])
def test_a_value_that_is_not_finite_has_a_colour_of_its_own(user, tmp_path, odd):
    values = Graph().normal(900, 700)
    values[300, 300] = odd
    plot = picture_of(user, tmp_path, values)
    assert colour_at(plot, ring(plot)) == QColor(NOT_FINITE)


def test_a_few_values_are_written_in_their_cells(user, tmp_path):
    plot = picture_of(user, tmp_path, np.array([[-8, 0.25], [1e-9, 0]]))
    numerals = plot.frame.panels[0].numerals
    assert [numeral.text for numeral in numerals] == ["-8", "0.25", "≈0", "0"]
    cell = plot.grab(QRect(*numerals[3].box).translated(plot.panels()[0].topLeft().toPoint())).toImage()
    across = [cell.pixelColor(x, cell.height() // 2).lightness() for x in range(cell.width())]
    assert max(across) - min(across) > 100
