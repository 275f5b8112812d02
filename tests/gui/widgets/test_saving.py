"""Copying and saving tables, plots and tensors."""

import csv
import io
from xml.etree import ElementTree

import numpy as np
from PIL import Image
from PySide6.QtCore import QPoint
from PySide6.QtGui import QContextMenuEvent, QGuiApplication
from PySide6.QtWidgets import QApplication, QMenu

from quantscope.gui.widgets.table_text import table_text
from quantscope.gui.widgets.tables import Table, TextRows
from support import litert
from support.builder import Graph
from support.quantizing import save_samples

FORMULA = '=cmd|"/c calc"!A1;=1+1'


def entry(menu, title):
    return next(action for action in menu.actions() if title in action.text().replace("&", ""))


def right_click(widget, title):
    at = QPoint(60, 30)
    QApplication.sendEvent(
        widget, QContextMenuEvent(QContextMenuEvent.Reason.Mouse, at, widget.mapToGlobal(at))
    )
    menu = QApplication.activePopupWidget()
    menu.hide()
    entry(menu, title).trigger()
    menu.deleteLater()


def test_text_stays_text_and_figures_stay_figures(qtbot):
    cells = [FORMULA, " @SUM(1)", "+A1", "-2+3", "-1 A1", "\t=1", "−3.5", "-1.2e-05", "+3.0 dB", "é, ü"]
    qtbot.addWidget(table := Table("Cells"))
    table.setModel(rows := TextRows(("One\ncell", "Painted"), 1, table))
    rows.show(len(cells), lambda row, column: "" if column else cells[row])
    found = [cell for (cell,) in csv.reader(io.StringIO(table_text(table, ",")))]
    assert found == ["One cell", *(f"'{cell}" for cell in cells[:5]), "\\t=1", "-3.5", *cells[7:]]


def test_tables_plots_and_tensors_leave_the_window(user, tmp_path):
    graph = Graph()
    weights = graph.normal(64, 32)
    hidden = graph.dense(graph.input((1, 32)), weight=graph.constant(weights, name=FORMULA), bias=None)
    user.open(path := graph.save(tmp_path / "m.tflite", hidden))
    user.window.tabs.show_tab("Tensors")
    user.settle()
    table, plot = user.window.tabs.currentWidget().findChild(Table), user.pane.page
    right_click(table.viewport(), "Copy as CSV")
    copied = list(csv.DictReader(io.StringIO(QGuiApplication.clipboard().text())))
    assert copied[0]["Name"] == f"'{FORMULA}" and len(copied) == table.model().rowCount()
    with user.answering(tmp_path / "t.csv", tmp_path / "p.png", tmp_path / "p.svg"):
        right_click(table.viewport(), "Save as CSV")
        right_click(plot.view.viewport(), "PNG")
        right_click(plot.view.viewport(), "SVG")
    with (tmp_path / "t.csv").open(encoding="utf-8-sig", newline="") as stream:
        assert list(csv.DictReader(stream)) == copied
    with Image.open(tmp_path / "p.png") as picture:
        assert picture.width == 2 * plot.width() and len(picture.getcolors(2**20)) > 50
    drawn = {"".join(node.itertext()).strip() for node in ElementTree.parse(tmp_path / "p.svg").iter()}
    assert {"before", "after", "0"} <= drawn

    def saved(title):
        (menu := user.window.menus.saving).aboutToShow.emit()
        # Not through QAction.menu, after which PySide 6.8 takes the menu for deleted.
        assert any("Tensors" in inner.title() for inner in menu.findChildren(QMenu))
        last = next(m for m in menu.findChildren(QMenu) if m.menuAction() is menu.actions()[-1])
        with user.answering(file := tmp_path / f"{len(list(tmp_path.iterdir()))}.npy"):
            entry(last, title).trigger()
        user.settle()
        return np.load(file)

    values, after, codes = saved("Values as"), saved("After"), saved("Codes")
    scale = np.abs(weights).max() / 127
    assert np.array_equal(values, weights) and codes.dtype == np.int8
    assert np.allclose(after, scale * codes) and 0 < np.abs(after - weights).max() <= scale
    samples = litert.random_inputs(path, 2, seed=1)
    user.document.sample_sets.load({"evaluation": save_samples(tmp_path / "x.npz", samples)})
    user.settle()
    user.select(hidden.name)
    assert np.allclose(saved("Values as"), samples[0][0] @ weights.T, atol=1e-5)
