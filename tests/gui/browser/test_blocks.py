"""Blocks in the tree and the inspector: their names, their figures and their rules."""

from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import Qt

from quantscope.gui.state.rules import MIXED
from quantscope.quant.analysis.blocks import Grouping
from quantscope.schema.dtypes import DType
from support.builder import save
from support.graph_shapes import scoped_transformer
from support.shared import shared


@pytest.fixture
def layer(user, tmp_path):
    """The block `layer_1` of an open transformer."""
    user.open(save(scoped_transformer(3), tmp_path / "encoder.tflite"))
    (grouping,) = user.document.groupings.values()
    return grouping.members[2]


def facts(user):
    rows = user.window.inspector.facts.rows
    return {title.text(): value.text() for title, value in rows if value.isVisible()}


def weight_types(user, block):
    plan = user.document.preview.plan
    return {plan.dtype_of(each.inputs[1]) for each in block.operators if each.kind == "FULLY_CONNECTED"}


def test_the_tree_names_layers_within_their_blocks(user, layer):
    tree = user.window.tree.view
    user.select("encoder/layer_1/attention/key/kernel")
    key = tree.currentIndex().parent()
    assert [key.data(), key.parent().data(), key.parent().parent().data()] == ["key", "attention", "layer_1"]
    user.click_row(tree, key)
    assert user.window.inspector.name.text() == "layer_1/attention/key"
    user.click_row(tree, key.parent().parent())
    assert user.document.subject is layer and user.document.selection is None
    assert user.pane.name.text().startswith("encoder/layer_1/")


def test_the_filter_finds_blocks_and_layers_by_their_path(user, layer):
    tree = user.window.tree
    user.type(tree.filter, "layer_1 mlp")
    rows = tree.view.model()
    firsts = {rows.index(n, 0).data(): rows.index(0, 0, rows.index(n, 0)).data() for n in range(2)}
    assert firsts == {"Blocks": "layer_1/mlp", "Operators": "layer_1/mlp/up"}


def test_a_block_of_another_grouping_is_found(user, layer):
    user.document.select(Grouping(layer.subgraph).members[2])
    assert user.window.tree.view.currentIndex().data() == "layer_1"


def test_a_block_shows_its_size_work_and_worst_layer(user, layer):
    user.document.select(layer)
    user.settle()
    shown = facts(user)
    assert shown["Constants"].startswith("21.1 kB → 5.")  # five layers of 32 by 32, and their biases
    assert (shown["MACs"], shown["Input"], shown["Operators"]) == ("5.12 k", "1×32  float32", "10")
    assert "Worst error" not in shown

    down = layer.operators[-2]
    user.document.select(down)
    user.choose(user.window.inspector.precision, "int4")
    user.document.comparisons.run()
    user.document.select(layer)
    user.wait(lambda: user.document.block_figures.worst)
    user.settle()
    assert facts(user)["Worst error"].endswith("dB in mlp/down")
    assert "dB in mlp/down" in user.window.tree.view.currentIndex().data(Qt.ItemDataRole.ToolTipRole)
    user.document.undo_stack.undo()
    user.settle()
    assert facts(user)["Worst error"].endswith("(stale)")


def test_a_block_takes_a_rule_as_one_step(user, layer):
    document, precision = user.document, user.window.inspector.precision
    document.select(layer)
    user.choose(precision, "int4")
    assert weight_types(user, layer) == {DType.INT4} and len(document.recipe.operators) == 5
    assert weight_types(user, document.groupings[layer.subgraph].members[1]) == {DType.INT8}
    assert document.undo_stack.count() == 1 and precision.currentData() == "int4"

    document.select(layer.members[0])
    user.choose(precision, "float32")
    document.select(layer)
    assert precision.currentData() == MIXED
    user.choose(precision, None)
    assert document.recipe.operators == () and precision.findData(MIXED) < 0


def test_in_an_integer_mode_the_rule_reaches_every_operator(user, layer, tmp_path):
    document = user.document
    np.save(tmp_path / "x.npy", np.random.default_rng(0).normal(size=(8, 32)).astype(np.float32))
    document.sample_sets.load({"calibration": tmp_path / "x.npy"})
    user.wait(lambda: document.calibration)
    document.set_recipe(replace(document.recipe, mode="int8", activation_range="minmax"), "Mode")
    document.select(layer)
    user.choose(user.window.inspector.precision, "float32")
    plan = document.preview.plan
    floats = {
        operator for operator in document.model.operators() if plan.of_operator(operator).kernel != "int8"
    }
    assert floats == set(layer.operators)


def test_a_frozen_graphs_block_takes_a_rule(user):
    user.open(shared("corpus/graphdef/mnist_mlp.pb"))
    document = user.document
    document.select(next(iter(document.groupings.values())).blocks[0])
    sizes = []
    for precision in ("float32", "int8"):
        user.choose(user.window.inspector.precision, precision)
        sizes.append(document.preview.size)
    assert sizes[0] > 2 * sizes[1]
