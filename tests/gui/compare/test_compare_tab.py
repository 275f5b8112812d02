from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt

from quantscope.quant.base import text
from quantscope.quant.numerics.values import real_values
from quantscope.schema.sources import InMemory, read_all
from support.builder import Graph, save, small_cnn
from support.children import has_children
from support.compare_user import LEFT, save_pictures
from support.control_flow import loop_model
from support.file_names import BOLD
from support.graph_shapes import scoped_transformer
from support.graph_user import GraphUser
from support.shared import corpus_model, shared

DAMAGED = 2


@pytest.fixture
def net(tmp_path):
    return save(small_cnn(), tmp_path / "net.tflite")


@pytest.fixture
def damaged(tmp_path):
    model = small_cnn()
    weight = model.subgraphs[0].operators[DAMAGED].inputs[1]
    weight.data = InMemory((np.frombuffer(read_all(weight.data), np.float32) * 1.5).tobytes())
    return save(model, tmp_path / f"{BOLD}damaged.tflite")


class Pointer(GraphUser):
    """For a view that is already in a window."""

    def __init__(self, qtbot, view):
        self.bot, self.view, self.canvas = qtbot, view, view.canvas
        self.wait_for(view.subgraph)


def test_the_recipe_is_compared_and_goes_stale_and_fresh_with_it(user, net, tmp_path):
    operators, document = user.open(net), user.document
    graph = user.window.tabs.show_tab("Graph").view
    tab = user.compare_tab()
    found = user.result()
    user.click_tab(tab.pages, "Summary")
    assert found.quantized.size == document.preview.size and 20 < found.sqnr_db < 90
    assert "on synthetic inputs" in user.texts(tab) and text.decibels(found.sqnr_db) in user.texts(tab.page)
    graph.show_overlay("Own error")
    assert graph.overlay.values[operators[0]] == found.layers[0].own_sqnr_db

    user.press(user.window, "float16")
    assert "The recipe changed" in user.texts(tab.banner) and not tab.save.isEnabled()
    assert graph.overlay.title == "Own error (stale)"
    document.undo_stack.undo()
    assert tab.banner.isHidden() and graph.overlay.title == "Own error"
    document.undo_stack.redo()
    user.press(tab, "Compare again")  # before the preview is there
    assert user.result().sqnr_db > found.sqnr_db + 10 and tab.banner.isHidden()

    user.will_pick(tmp_path / "report.html")
    user.press(tab, "Save report…")
    user.until((tmp_path / "report.html").exists)
    assert text.decibels(user.result().sqnr_db) in (tmp_path / "report.html").read_text("utf-8")
    document.close_model()
    user.until(lambda: document.jobs.is_idle)
    assert user.comparisons.result is None and not has_children()


def test_another_file_shows_the_damaged_layer(user, net, damaged, tmp_path):
    operators = user.open(net)
    user.evaluate_on(save_pictures(tmp_path / "x.npz", y=np.arange(20) % 10))
    tab = user.compare_tab()
    user.will_pick(damaged)
    user.choose(tab.against, "Another file…")
    user.until(lambda: user.comparisons.other)
    found = user.result()
    assert found.quantized.name == tab.against.currentText() == f"{BOLD}damaged.tflite"
    user.press(user.window, "float16")
    assert tab.banner.isHidden()  # the recipe has no part in it

    user.click_tab(tab.pages, "Summary")
    assert "95% interval" in user.texts(tab.page)
    table = tab.page.worst
    user.bot.mouseClick(table.viewport(), LEFT, pos=table.visualRect(table.model().index(0, 0)).center())
    page = tab.page
    assert user.document.selection is operators[DAMAGED] and page.activations.shown is found.layers[DAMAGED]
    assert int(np.argmax(page.chart.bars.opts["height"])) == DAMAGED

    user.until(lambda: page.chart.box.width() > 300)
    bar = page.chart.box.mapViewToScene(QPointF(4, np.mean(page.chart.box.viewRange()[1])))
    user.bot.mouseClick(page.chart.view.viewport(), LEFT, pos=page.chart.view.mapFromScene(bar))
    assert user.document.selection is operators[4] and page.activations.shown is found.layers[4]
    assert page.table.currentIndex().siblingAtColumn(0).data() == "MEAN #4"
    user.bot.keyClick(page.table, Qt.Key.Key_Home, Qt.KeyboardModifier.ControlModifier)
    assert user.document.selection is operators[DAMAGED]

    user.evaluate_on(save_pictures(tmp_path / "more.npz", 30))
    user.until(lambda: user.comparisons.result.comparison.samples == 30)
    assert user.window.minimumSizeHint().width() <= 1280 and user.window.minimumSizeHint().height() <= 720


def test_two_files_open_side_by_side_with_one_selection(user, net, damaged):
    ours = user.open(net, damaged)
    theirs, page = user.document.other.subgraphs[0].operators, user.compare_tab().page
    user.until(lambda: page.links)
    left, right = Pointer(user.bot, page.left), Pointer(user.bot, page.right)
    right.click(right.at(theirs[0]))
    assert user.document.selection is page.left.selection is ours[0]
    left.click(left.at(ours[1], row=0))
    assert page.right.selection is theirs[1].inputs[1]
    user.result()
    user.choose(page.left.toolbar.overlays, "Own error")
    errors = page.right.overlay.values
    assert min(errors, key=errors.get) is theirs[DAMAGED]


def test_the_plots_show_the_second_file_until_the_recipe_is_chosen(user, net, damaged, tmp_path):
    layer, document = user.open(net, damaged)[DAMAGED], user.document
    pane, figures = user.window.plots, document.plot_figures
    user.window.tabs.show_tab("Tensors")
    document.select(weight := layer.inputs[1])
    user.until_it_says(pane, "signal to noise 6.0 dB")
    assert figures.stored.after(0, weight.size) == pytest.approx(1.5 * real_values(weight).ravel())
    assert not user.window.inspector.ranges.isVisible()

    np.save(
        samples := tmp_path / "x.npy", np.ones((2, *document.model.subgraphs[0].inputs[0].shape[1:]), "f")
    )
    document.sample_sets.load({"evaluation": samples})
    document.select(layer.outputs[0])
    user.until(lambda: figures.scope and not figures.is_stale)
    assert figures.distribution.sqnr_db < 12
    user.choose(pane.against, "The recipe's result")
    user.until(lambda: document.current_preview and not figures.is_stale)
    assert document.comparisons.other is None and (figures.distribution.sqnr_db or 100) > 25


def test_both_graphs_have_blocks_and_expand_them_together(user, tmp_path):
    user.open(save(scoped_transformer(16), tmp_path / "blocks.tflite"))
    tab, document = user.compare_tab(), user.document
    user.click_tab(tab.pages, "Graphs")
    page = tab.page
    user.until(lambda: page.links and page.left.canvas.scene and page.right.canvas.scene)

    def expanded():
        return [{block.name for block in view.canvas.scene.diagram.form.expanded} for view in views]

    views, block = (page.left, page.right), document.groupings[page.left.subgraph].blocks[0]
    assert expanded() == [set(), set()]
    page.left.toggle(block)
    user.until(lambda: expanded() == [{block.name}] * 2)
    document.select(block)
    assert page.right.selection.name == block.name and page.right.selection.subgraph is page.right.subgraph
    page.right.toggle(page.right.selection)
    user.until(lambda: expanded() == [set(), set()])


def test_both_graphs_keep_the_same_layer_level(user, net):
    user.open(net)
    user.document.set_recipe(replace(user.document.recipe, mode="weight-only"), "Mode")
    tab = user.compare_tab()
    user.click_tab(tab.pages, "Graphs")
    page = tab.page
    user.until(lambda: user.document.current_preview and page.links and page.right.canvas.scene)
    for leader, follower, partners, key in (
        (page.left, page.right, page.links.forth, Qt.Key.Key_Plus),
        (page.right, page.left, page.links.back, Qt.Key.Key_PageDown),
    ):
        before = follower.canvas.camera.area
        user.bot.keyClick(leader.canvas, key)
        item, at = next(leader.canvas.landmarks())
        assert follower.canvas.camera.area != before
        assert follower.canvas.camera.zoom == leader.canvas.camera.zoom
        assert (dict(follower.canvas.landmarks())[partners[item]] - at).manhattanLength() < 3


def test_the_right_graph_follows_the_recipe_and_the_step_into_a_loop(user, tmp_path):
    user.open(save(loop_model(), tmp_path / "loop.tflite"))
    tab, document = user.compare_tab(), user.document
    user.click_tab(tab.pages, "Graphs")
    page = tab.page
    user.choose(page.left.toolbar.subgraphs, "body")
    document.set_recipe(replace(document.recipe, mode="float16"), "Mode")
    user.until(lambda: document.current_preview and page.links and page.right.canvas.scene)
    user.until(lambda: page.right.subgraph is document.preview.result.model.subgraphs[2])
    assert page.left.subgraph is document.model.subgraphs[2]


@pytest.mark.parametrize("quality_delay", [50])
@pytest.mark.usefixtures("own_children")
def test_an_endless_loop_is_cancelled_and_leaves_no_child(user, tmp_path):
    user.open(save(loop_model(), tmp_path / "a.tflite"), save(loop_model(step=0), tmp_path / "b.tflite"))
    tab = user.compare_tab()
    user.click_tab(tab.pages, "Summary")
    user.until(lambda: user.quality.result)
    assert tab.banner.bar.isVisible()
    user.press(tab, "Cancel")
    user.until(lambda: user.comparisons.job.is_idle)
    assert "The comparison was cancelled" in user.texts(tab)
    user.press(tab, "Compare")  # and the window closes while it runs
    assert user.comparisons.job.is_running


@pytest.mark.parametrize("quality_delay", [50])
def test_a_model_that_does_not_run_or_fit_becomes_a_message(user, tmp_path):
    graph = Graph()
    indices = graph.ints([99])
    picked = graph.op("GATHER", [graph.input((1, 8, 8, 3)), indices], (1, 8, 8, 3), "GatherOptions")
    user.open(broken := graph.save(tmp_path / "broken.tflite", picked))
    tab = user.compare_tab()
    user.until_it_says(tab, "The original does not run")
    user.until_it_says(user.figure, "Output cannot be measured")
    user.press(user.window, "float16")
    user.click_tab(tab.pages, "Summary")
    assert "Nothing is compared yet" in user.texts(tab)  # the failure was that of another recipe
    user.open(save(loop_model(), tmp_path / "loop.tflite"), broken)
    user.until_it_says(tab.banner, "The files take different inputs")
    user.until(lambda: tab.page.right.model is user.document.other)


def test_a_crash_in_the_runtime_becomes_a_message(user):
    user.open(shared("corpus/conformance/litert_runtime/blockwise_quantized.tflite"))
    user.until_it_says(user.compare_tab(), "LiteRT's process died")


def test_resnet_against_its_int8_form(user):
    user.open(corpus_model("resnet8_cifar10"), corpus_model("resnet8_cifar10_int8"))
    user.evaluate_on(shared("corpus/data/cifar10_test.npz"))
    tab = user.compare_tab()
    user.click_tab(tab.pages, "Summary")
    user.until_it_says(tab, "from 87.28%")
    assert user.result().accuracy.quantized == pytest.approx(0.8696, abs=0.003)
