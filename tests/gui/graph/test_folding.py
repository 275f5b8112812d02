"""Blocks in the Graph tab: how they open, expand and collapse, and what they show."""

import pytest
from PySide6.QtCore import QPoint, Qt

from quantscope.gui.browser.graph_tab import GraphTab
from quantscope.gui.graph.cards import HEADER, Role
from quantscope.gui.graph.marks import Marks, NumericOverlay
from quantscope.gui.graph.painting import DETAIL_ZOOM
from quantscope.gui.state.document import Document
from quantscope.gui.widgets import theme
from quantscope.schema.dtypes import DType
from support.builder import Graph, save
from support.graph_shapes import chain, scoped_transformer
from support.graph_user import LEFT, GraphUser
from support.shared import shared


class BlockUser(GraphUser):
    def __init__(self, qtbot, folder):
        self.document, self._folder = Document(), folder
        tab = GraphTab(self.document)
        super().__init__(qtbot, tab.view, tab)

    def load(self, model):
        """Returns the blocks of the top level."""
        self.document.open(save(model, self._folder / "net.tflite"))
        self.settle()
        grouping = self.document.groupings[self.view.subgraph]
        return [block for block in grouping.blocks if not grouping.parent(block)]

    def settle(self):
        self.bot.waitUntil(lambda: self.document.jobs.is_idle and bool(self.canvas.scene), timeout=60_000)

    def role(self, part):
        return self.diagram.cards[self.diagram.cards_showing(part)[0]].role

    def sees_all(self):
        return self.canvas.camera.shows(self.diagram.bounds)

    def choose(self, point, entry):
        menu = self.menu(point)
        action = next(action for action in menu.actions() if action.text() == entry)
        self.bot.mouseClick(menu, LEFT, pos=menu.actionGeometry(action).center())
        self.settle()


@pytest.fixture
def user(qtbot, tmp_path):
    user = BlockUser(qtbot, tmp_path)
    yield user
    user.document.jobs.close()


def test_a_large_model_opens_as_readable_blocks_and_follows_the_view(user):
    layers = user.load(scoped_transformer(16))
    assert [user.role(layer) for layer in layers] == [Role.BLOCK] * 16
    assert user.sees_all() and user.canvas.camera.zoom > 0.8
    tall = user.diagram
    user.window.resize(900, 340)
    user.bot.waitUntil(lambda: user.diagram is not tall)
    assert user.sees_all() and user.canvas.camera.zoom >= DETAIL_ZOOM


def test_a_shared_mask_and_each_layers_cache_do_not_hide_the_blocks(user):
    graph, caches = Graph(), []
    x, mask = graph.input((1, 4)), graph.input((1, 4), name="mask")
    for n in range(30):
        for step, other in enumerate((mask, graph.input((1, 4), name=f"cache_{n}"), x, x, x, x)):
            x = graph.add(x, other)
            x.name = f"layer_{n}/add_{step}"
        caches.append(graph.op("NEG", [x], graph.tensor((1, 4), name=f"layer_{n}/cache")))
    user.window.resize(686, 330)
    layers = user.load(graph.model(graph.softmax(x), *caches))
    assert [user.role(layer) for layer in layers] == [Role.BLOCK] * 30 and user.sees_all()
    cache = user.view.subgraph.inputs[9]
    assert user.role(cache) is Role.BLOCK
    user.document.select(cache)
    user.settle()
    assert user.role(cache) is Role.INPUT


def test_a_real_transformer_is_twelve_readable_blocks_in_a_small_view(user):
    user.window.resize(686, 330)
    user.document.open(shared("corpus/models/keyword_transformer_kwt1.tflite"))
    user.settle()
    assert sum(card.title.startswith("transformer_block") for card in user.diagram.cards) == 12
    assert user.sees_all() and user.canvas.camera.zoom >= DETAIL_ZOOM


def test_a_small_model_opens_expanded_with_the_selection_in_view(user):

    layers = user.load(scoped_transformer(8))
    assert {user.role(layer) for layer in layers} == {Role.HEAD}
    late = GraphTab(user.document)
    user.document.select(weight := layers[6].operators[0].inputs[1])
    other = GraphUser(user.bot, late.view, late)
    other.wait_for(weight.subgraph)
    assert other.sees(weight) and other.canvas.camera.zoom == 1


def test_a_block_expands_and_collapses_by_mouse_key_and_menu(user):
    layer = user.load(scoped_transformer(16))[9]
    attention = layer.members[0]
    user.bot.mouseDClick(user.canvas, LEFT, pos=user.at(layer))
    user.settle()
    assert (user.role(layer), user.role(attention)) == (Role.HEAD, Role.BLOCK)
    assert user.sees(layer) and user.sees(layer.operators[-1])

    left, top, _, _ = user.diagram.card_boxes.box(*user.diagram.cards_showing(attention))
    user.click(user.on_screen(left + 8, top + 8))
    user.settle()
    assert user.document.subject is attention and user.role(attention) is Role.HEAD
    user.choose(user.at(attention.operators[0]), "Collapse attention")
    assert user.role(attention) is Role.BLOCK

    user.click(user.at(layer))
    user.press(Qt.Key.Key_Return)
    user.settle()
    assert user.role(layer) is Role.BLOCK and user.sees_all()


def test_blocks_open_for_a_selection_and_close_behind_it(user):
    layers = user.load(scoped_transformer(16))
    for layer in (layers[3], layers[12]):
        user.document.select(weight := layer.operators[0].inputs[1])
        user.settle()
        assert user.role(weight) is Role.OPERATOR and user.sees(weight)
    assert user.role(layers[3]) is Role.BLOCK

    user.bot.keyClicks(user.bar.search, "layer_5/mlp/up")
    user.settle()
    assert user.canvas.scene.matches == set(user.diagram.cards_showing(layers[5]))
    user.bot.keyClick(user.bar.search, Qt.Key.Key_Return)
    user.settle()
    assert user.role(layers[5]) is Role.HEAD and user.sees(user.document.selection)


def test_all_blocks_expand_and_cards_change_form(user):
    layers = user.load(scoped_transformer(16))
    user.document.select(query := layers[7].operators[0])
    heights = []
    for action in (user.bar.expand, user.bar.compact):
        action.trigger()
        user.settle()
        assert user.sees(query) and all(card.role is not Role.BLOCK for card in user.diagram.cards)
        heights.append(user.diagram.cards[user.diagram.cards_showing(query)[0]].height)
    assert heights[0] == HEADER < heights[1] and not user.bar.expand.isEnabled()
    user.bar.collapse.trigger()
    user.settle()
    assert user.role(query) is Role.BLOCK and user.sees_all()


def test_a_cancelled_expansion_keeps_the_graph_as_it_was(user):
    user.load(chain(2000))
    before = user.diagram
    user.bar.expand.trigger()
    user.bot.mouseClick(user.view.notice.button, LEFT)
    user.settle()
    assert user.diagram is before and user.bar.expand.isEnabled() and not user.bar.collapse.isEnabled()


def test_a_block_shows_its_figures_and_takes_a_rule(user):
    layer = user.load(scoped_transformer(16))[2]
    before = user.tooltip(user.at(layer))
    assert "Constants: 21.1 kB → 5." in before and "MACs: 5.12 k" in before
    user.choose(user.at(layer), "int4")
    user.bot.waitUntil(lambda: "Constants: 21.1 kB → 3." in user.tooltip(user.at(layer)))
    assert user.document.preview.plan.dtype_of(layer.operators[0].inputs[1]) is DType.INT4
    user.settle()
    user.view.show_overlay("Precision")
    assert user.colour(user.at(layer)) == theme.LIGHT.precision(DType.INT4)


def test_a_block_has_the_sum_of_its_costs_its_worst_error_and_its_warnings(user):
    first, second, *_ = user.load(scoped_transformer(16))
    values = {first.operators[0]: 30.0, first.operators[1]: 20.0, second.operators[0]: 25.0}
    user.view.set_overlays(
        [NumericOverlay("Cost", values), NumericOverlay("Error", values, low_stands_out=True)]
    )
    for title, figure in (("Cost", 50), ("Error", 20)):
        user.view.show_overlay(title)
        assert f"{title}: {figure}" in user.tooltip(user.at(first))
        assert user.colour(user.at(first)) == theme.LIGHT.sequential(1) != user.colour(user.at(second))
    user.view.set_marks(Marks(warning={second.operators[4]: "not on Micro"}.get))
    assert "Warning: not on Micro" in user.tooltip(user.at(second) + QPoint(0, 2))
    assert user.count(theme.LIGHT.error) > 15


def test_a_saved_picture_has_the_blocks_and_their_figures(user, tmp_path):
    user.view.toggle(user.load(scoped_transformer(16))[1])
    user.settle()
    drawing = user.export(tmp_path / "graph.svg").read_text(encoding="utf-8")
    assert drawing.count("5.12 k MACs") == 16 and "layer_15" in drawing and "attention" in drawing
