"""The tree, the table, and the selection that they share."""

from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QComboBox

from quantscope.schema.model import Metadata, PackedFile
from quantscope.schema.sources import InMemory
from support.builder import Graph
from support.driver import LEFT


def column(table, number):
    return [table.model().index(row, number).data() for row in range(table.model().rowCount())]


def test_table_sorts_filters_and_gives_reasons(user, cnn):
    user.click_tab(user.window.tabs.tabBar(), "Tensors")
    tab = user.window.tabs.show_tab("Tensors")
    assert column(tab.table, 1)[:2] == ["block/pointwise", "stem/filter"]
    header = tab.table.horizontalHeader()
    QTest.mouseClick(header.viewport(), LEFT, pos=QPoint(header.sectionPosition(1) + 20, 8))
    user.settle()
    assert column(tab.table, 1) == sorted(tensor.name for tensor in user.document.model.tensors())
    user.type(tab.filter, "THRESHOLD head")
    assert column(tab.table, 7) == ["480 elements, below the threshold of 1,024"]
    user.type(user.window.controls.min_elements, "0")
    assert column(tab.table, 1) == [] and not tab.table.isVisible()


def test_selection_is_shared(user, cnn):
    tab, tree = user.window.tabs.show_tab("Tensors"), user.window.tree.view
    user.settle()
    user.click_row(tab.table, tab.table.model().index(1, 1))
    assert user.window.inspector.name.text() == user.pane.name.text() == "stem/filter"
    current = tree.currentIndex()
    assert (current.parent().data(), current.data()) == ("stem", "filter  48×3×3×3")
    user.click_row(tree, current.siblingAtRow(0))
    assert "image" in [cell.data() for cell in tab.table.selectedIndexes()]
    assert user.pane.empty.title.text() == "Computed at run time"
    user.click_row(tree, current.parent())
    assert user.pane.name.text() == "stem/filter" and not tab.table.selectedIndexes()


def test_a_long_model_is_cut_into_blocks_and_can_be_searched(user, tmp_path):
    graph = Graph()
    x = graph.input((1, 4))
    for number in range(450):
        x = graph.dense(x, 4, bias=None, name=f"layer{number}/w")
    user.open(graph.save(tmp_path / "long.tflite", x))
    tree = user.window.tree
    user.select("layer440/w")
    layer = tree.view.currentIndex().parent()
    assert layer.data() == "layer440" and tree.view.model().rowCount(layer.parent()) < 50
    user.type(tree.filter, "float32")
    runs = tree.view.model().index(0, 0)
    assert tree.view.model().index(2, 0, runs).data() == "400 – 599"
    user.type(tree.filter, "LAYER123/")
    user.click_row(tree.view, tree.view.model().index(0, 0, tree.view.model().index(0, 0)))
    assert user.document.selection.name == "layer123/w"


def test_metadata_and_packed_files_can_be_read(user, tmp_path):
    graph = Graph()
    extras = {
        "metadata": [Metadata("blob", InMemory(b"\x00\x01\xff"))],
        "packed_files": [PackedFile("labels.txt", "chat\r\nnaïve\r\n".encode("utf-8-sig"))],
    }
    user.open(graph.save(tmp_path / "extras.tflite", graph.dense(graph.input((1, 4)), 2), **extras))
    tree = user.window.tree
    for name, content in (("labels", "chat\nnaïve"), ("blob", "00 01 ff")):
        user.type(tree.filter, name)
        user.click_row(tree.view, tree.view.model().index(0, 0, tree.view.model().index(0, 0)))
        assert user.window.inspector.content.toPlainText() == content


def test_the_keyboard_reaches_every_control_and_nothing_is_clipped(user, cnn):
    window, controls = user.window, user.window.controls
    assert window.width() == 1280 and window.height() == 720
    assert window.side.widget().width() <= window.side.viewport().width()
    reached = set()
    for _ in range(60):
        user.press(Qt.Key.Key_Tab, Qt.KeyboardModifier.NoModifier)
        reached.add(window.focusWidget())
    wanted = {
        controls.choices["mode"],
        controls.float16,
        controls.min_elements,
        controls.slider,
        controls.more,
    }
    wanted |= {window.tree.view, window.inspector.type, window.inspector.ranges.high, user.pane.tabs}
    assert wanted | {window.menus.export_button} <= reached


def test_find_reaches_the_graph_from_the_tree(user, cnn):
    search = user.window.tabs.show_tab("Graph").view.toolbar.search
    user.window.tree.view.setFocus()
    user.press(Qt.Key.Key_F)
    assert search.hasFocus()


def test_the_tab_key_reaches_every_control_pane_by_pane(user, cnn):
    window = user.window
    user.click_tab(user.pane.tabs, "Values")
    user.press(Qt.Key.Key_L)
    panes = [window.tree, window.tabs, window.plots, window.side, window.menus.toolbar]
    for title in window.tabs.titles:
        panel = window.tabs.show_tab(title)
        user.settle()
        window.tree.filter.setFocus()
        visited = []
        while (stop := window.focusWidget()) not in visited:
            visited.append(stop)
            QTest.keyClick(stop, Qt.Key.Key_Tab)
        assert stop is window.tree.filter, title
        places = [next(n for n, pane in enumerate(panes) if pane.isAncestorOf(stop)) for stop in visited]
        assert places == sorted(places) and places[-1] == len(panes) - 1, title
        controls = [c for kind in (QAbstractButton, QComboBox) for c in panel.findChildren(kind)]
        usable = [c for c in controls if c.isVisible() and c.isEnabled() and c.focusPolicy() & Qt.TabFocus]
        assert set(usable) <= set(visited), title
