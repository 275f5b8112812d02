"""The Overview's facts, and its treemap of bytes, MACs and time."""

from itertools import combinations

import pytest
from PySide6.QtCore import QPoint, QRectF, Qt
from PySide6.QtTest import QTest

from quantscope.gui.overview.squarify import squarified
from quantscope.quant.analysis.blocks import Block
from quantscope.quant.base import text
from quantscope.schema.dtypes import DType
from support.builder import Graph, framed_model, save
from support.driver import LEFT
from support.shared import SHARED, needs_shared


def tiles_named(treemap, name):
    """Before, and then after."""
    return [tile for tile in treemap.tiles if tile.node.name == name]


def area(box):
    return box.width() * box.height()


def open_blocks(user, path):
    graph = Graph()
    x = graph.input((1, 64))
    for scope, units in (("wide", 256), ("narrow", 64)):
        for layer in "abc":
            x = graph.dense(x, units, name=f"{scope}/{layer}/w")
    user.open(graph.save(path / "blocks.tflite", x))


def test_tiles_fill_their_box_in_proportion_and_never_overlap():
    values = [60, 25, 9, 3, 1, 1, 0.9, 0.1]
    boxes = [QRectF(*box) for box in squarified(values, (10, 20, 200, 50))]
    assert list(map(area, boxes)) == pytest.approx([100 * value for value in values])
    assert all(QRectF(9.99, 19.99, 200.02, 50.02).contains(box) for box in boxes)
    assert all(area(a.intersected(b)) < 1e-6 for a, b in combinations(boxes, 2))


@pytest.mark.parametrize("quality_delay", [0])
def test_it_says_what_the_model_is_without_data(user, tab, cnn):
    summary = tab.summary
    user.wait(lambda: user.document.quality.result)
    assert summary.task.text() == "Classifier  ·  7 operators" and "SOFTMAX" in summary.task.toolTip()
    assert summary.inputs.text() == "1×8×8×3 float32  ·  image"
    assert summary.work.value.text() == text.amount(64 * 48 * (27 + 25 + 48) + 480)
    assert summary.bytes.value.text() == text.size(cnn.stat().st_size)
    assert tab.verticalScrollBar().maximum() == 0


@pytest.mark.parametrize(("count", "said"), [(2, "1×4 float32, 1×4 float32"), (5, "5 tensors")])
def test_a_few_inputs_have_their_types_and_many_are_counted(user, tab, tmp_path, count, said):
    graph = Graph()
    inputs = [graph.input((1, 4)) for _ in range(count)]
    user.open(graph.save(tmp_path / "m.tflite", *(graph.softmax(each) for each in inputs)))
    assert tab.summary.inputs.text() == said


def test_the_maps_add_up_to_the_files_and_follow_the_recipe(user, tab, cnn):
    treemap = tab.costs.map
    before, after = treemap.breakdown.sides
    assert (before.root.cost.value, after.root.cost.value) == (cnn.stat().st_size, user.document.preview.size)
    old, new = tiles_named(treemap, "stem")
    assert (old.node.cost.dtype, new.node.cost.dtype) == (DType.FLOAT32, DType.INT8)
    assert area(new.box) / area(old.box) == pytest.approx(new.node.cost.value / old.node.cost.value)
    assert "float32" in treemap.tip_for(old) and "smaller" in treemap.tip_for(old)
    user.click(user.window.controls.float16)
    assert tiles_named(treemap, "stem")[1].node.cost.dtype is DType.FLOAT16


def test_a_click_selects_a_double_click_enters_and_escape_leaves(user, tab, tmp_path):
    open_blocks(user, tmp_path)
    treemap, document = tab.costs.map, user.document
    block = tiles_named(treemap, "wide")[0]
    QTest.mouseClick(treemap, LEFT, pos=block.box.topLeft().toPoint() + QPoint(9, 6))
    assert isinstance(document.subject, Block) and document.subject.name == "wide"
    layer = next(tile for tile in tiles_named(treemap, "b") if tile.blocks[0] is block.node)
    QTest.mouseClick(treemap, LEFT, pos=layer.box.center().toPoint())
    assert document.selection.input(1).name == "wide/b/w"
    QTest.keyClick(treemap, Qt.Key.Key_Right)
    assert document.selection.input(1).name == "wide/c/w"

    QTest.mouseDClick(treemap, LEFT, pos=layer.box.center().toPoint())
    assert {tile.node.name for tile in treemap.tiles} == set("abc") and tab.costs.whole.isVisible()
    QTest.keyClick(treemap, Qt.Key.Key_Escape)
    assert tiles_named(treemap, "narrow")


def test_macs_are_at_the_shapes_that_litert_works_out_everywhere(user, tab, tmp_path):
    user.open(save(framed_model(), tmp_path / "framed.tflite"))
    user.click(tab.costs.measures["MACs"])
    document = user.document
    dense = document.model.subgraphs[0].operators[-1]
    assert tab.summary.work.value.text() == "512"
    assert tab.costs.map.breakdown.sides[0].nodes[dense].cost.value == 512
    graph = user.window.tabs.show_tab("Graph").view
    user.settle()
    graph.show_overlay("MACs")
    assert graph.overlay.values[dense] == 512
    for subject in (dense, document.model):
        document.select(subject)
        user.settle()
        assert ("MACs", "512") in [
            (name.text(), value.text())
            for name, value in user.window.inspector.facts.rows
            if value.isVisible()
        ]


def test_time_is_measured_for_each_layer_and_again_for_a_new_recipe(user, tab, cnn):
    costs, timings = tab.costs, user.document.overview.timings
    user.click(costs.measures["Time"])
    user.wait(lambda: costs.map.isVisible())
    assert all(" ± " in side.total for side in costs.map.breakdown.sides)
    assert any(word in costs.remark.text() for word in ("No difference", "slower", "faster"))
    user.click(costs.as_table)
    assert {row.part for row in costs.table.rows} == set(user.document.model.operators())
    user.click_row(costs.table, costs.table.model().index(0, 0))
    assert user.document.selection is costs.table.rows[0].part

    first = timings.result
    user.click(user.window.controls.float16)
    user.wait(lambda: timings.result is not first and costs.table.isVisible())
    assert not timings.staleness


def test_a_model_that_does_not_run_still_has_its_bytes_and_says_what_is_unknown(user, tab, tmp_path):
    user.open(save(framed_model("Unheard"), tmp_path / "custom.tflite"))
    assert tab.costs.map.isVisible() and tab.summary.work.value.text() == "at least 32"
    user.click(tab.costs.measures["Time"])
    assert tab.costs.empty.title.text() == "The model cannot be timed"
    assert "Unheard" in tab.costs.empty.detail.text()


@needs_shared
def test_public_files_add_up(user, tab):
    said = []
    user.document.told.connect(said.append)
    for path in sorted((*SHARED.glob("awkward/*.tflite"), *SHARED.glob("corpus/graphdef/*"))):
        user.open(path)
        before, after = tab.costs.map.breakdown.sides
        sums, sizes = (
            (before.root.cost.value, after.root.cost.value),
            (path.stat().st_size, user.document.preview.size),
        )
        assert sums == sizes or "repeated value" in tab.costs.remark.text(), path
        assert user.document.overview.findings is not None and said == [], path
        for measure in ("MACs", "Bytes"):
            user.click(tab.costs.measures[measure])
