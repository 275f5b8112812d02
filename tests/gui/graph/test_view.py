import gc
import math
import threading
import weakref
from xml.etree import ElementTree

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import (
    QColor,
    QContextMenuEvent,
    QImage,
    QPalette,
)
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit

from quantscope.gui.graph import export
from quantscope.gui.graph.cards import Role
from quantscope.gui.graph.marks import Badge, Choice, Marks, NumericOverlay, PrecisionOverlay
from quantscope.gui.graph.shading import Scale
from quantscope.gui.graph.view import GraphView
from quantscope.gui.state.jobs import Jobs
from quantscope.gui.widgets import theme
from quantscope.quant.base import text
from quantscope.schema.dtypes import DType
from quantscope.schema.files import read_model
from quantscope.schema.model import Model, Subgraph
from support import graph_shapes
from support.builder import Graph, save, small_cnn
from support.graph_user import GraphUser

LEFT, Key = Qt.MouseButton.LeftButton, Qt.Key
MARKUP = '<b>a</b>&amp; "q" ]]> \x1b 層'


@pytest.fixture
def user(qtbot):
    jobs = Jobs()
    yield GraphUser(qtbot, GraphView(jobs))
    jobs.close()


def looping():
    cond, body, main = Graph("test"), Graph("R&D"), Graph()
    called = [
        cond.subgraph(cond.op("LESS", [cond.input((1, 4)), cond.constant([1.0])], (1,))),
        body.subgraph(body.dense(body.input((1, 4)), 4, name="inner")),
    ]
    x = main.op(
        "WHILE", [main.input((1, 4))], (1, 4), "WhileOptions", cond_subgraph_index=1, body_subgraph_index=2
    )
    return main.model(x, called=called)


def badly_named():
    graph = Graph()
    x = graph.dense(graph.input((1, 4), name=MARKUP), 4, name=MARKUP + "w" * 5000)
    y = graph.op("CUSTOM", [x], (1, 4))
    graph.operators[-1].custom_code = "<i>op</i>"
    return graph.model(y, signed=False)


def test_clicks_select_a_card_a_weight_an_edge_and_nothing(user):
    conv = user.open(small_cnn())[0]
    skip = max(user.diagram.links_carrying(conv.outputs[0]), key=lambda n: len(user.diagram.routes[n]))
    for point in (
        user.at(conv),
        user.at(conv, row=0),
        user.on_screen(*user.diagram.routes[skip][2]),
        QPoint(3, 3),
    ):
        user.click(point)
    assert user.picks == [conv, conv.inputs[1], conv.outputs[0], None]


def test_a_selection_lights_its_inputs_and_outputs(user):
    operators = user.open(small_cnn())
    assert user.count(theme.LIGHT.accent) == 0
    user.click(user.at(operators[3]))
    highlight = user.canvas.scene.highlight
    assert {user.diagram.links[n].tensor for n in highlight.links} == {
        *operators[3].inputs,
        *operators[3].outputs,
    }
    assert user.count(theme.LIGHT.accent) > 300
    assert user.canvas.accessibleDescription().startswith("Add, operator 3")


def test_a_deep_model_opens_readable_on_its_input_and_scrolls_to_a_selection(user):
    operators = user.open(graph_shapes.transformer(400))
    assert user.canvas.camera.zoom == 1
    assert user.sees(user.view.subgraph.inputs[0])
    user.view.set_selection(operators[300], reveal=False)
    assert not user.sees(operators[300])
    user.view.set_selection(operators[-1])
    assert user.sees(operators[-1])
    user.view.set_selection(small_cnn().subgraphs[0].operators[0])
    assert user.view.selection is None
    assert user.picks == []


def test_a_selection_made_during_layout_is_revealed_afterwards(user):
    model = graph_shapes.chain(300)
    user.view.set_model(model)
    user.view.set_selection(weight := model.subgraphs[0].operators[250].inputs[1])
    user.wait_for(model.subgraphs[0])
    assert user.sees(weight)


def test_dragging_pans_and_the_wheel_zooms_about_the_pointer(user):
    operator = user.open(graph_shapes.chain(50))[2]
    start, move = user.at(operator), QPoint(40, -90)
    user.bot.mousePress(user.canvas, LEFT, pos=start)
    user.bot.mouseMove(user.canvas, start + move)
    user.bot.mouseRelease(user.canvas, LEFT, pos=start + move)
    assert (user.at(operator), user.picks) == (start + move, [])
    user.wheel(start + move, 2, Qt.KeyboardModifier.ControlModifier)
    assert user.bar.zoom.text() == "156%"
    assert (user.at(operator) - start - move).manhattanLength() <= 3
    user.wheel(start, -1)
    assert user.at(operator).y() == pytest.approx((start + move).y() - 120, abs=3)


def test_fit_shows_everything_as_blocks_and_the_minimap_moves_the_view(user):
    operators, minimap = user.open(graph_shapes.chain(400)), user.canvas.minimap
    user.bot.mouseClick(minimap, LEFT, pos=minimap.rect().center())
    assert user.sees(operators[200])
    assert user.picks == []
    user.bot.mouseClick(user.bar.fit, LEFT)
    assert user.sees(operators[0]) and user.sees(operators[-1]) and not minimap.isVisible()
    assert user.count(theme.LIGHT.family("layer")) > 400
    user.view.set_selection(operators[77])
    assert user.canvas.camera.zoom == 1 and user.sees(operators[77])


def test_keys_follow_edges_and_reach_weights(user):
    graph = Graph()
    x = graph.input((1, 4))
    joined = graph.add(graph.dense(x, 4), graph.dense(x, 4))
    *branches, add = user.open(graph.model(joined))
    left, right = sorted(branches, key=lambda operator: user.at(operator).x())
    user.press(Key.Key_Home, Key.Key_Down)
    assert user.picks[0] is x and user.picks[1] in branches
    user.press(Key.Key_Left)
    assert user.view.selection is left
    user.picks.clear()
    user.press(
        Key.Key_Right, Key.Key_Space, Key.Key_Space, Key.Key_Down, Key.Key_Down, Key.Key_Up, Key.Key_Escape
    )
    assert user.picks == [right, right.inputs[1], right.inputs[2], add, joined, add, None]
    user.press(Key.Key_Plus)
    assert user.canvas.camera.zoom == 1.25
    user.press(Key.Key_Minus, Key.Key_Minus)
    assert user.canvas.camera.zoom == pytest.approx(0.8)


def test_a_stub_leads_to_its_other_end(user):
    user.open(graph_shapes.transformer(400))
    number = max(n for n, card in enumerate(user.diagram.cards) if card.role is Role.FROM_AFAR)
    mask = user.diagram.cards[number].item
    user.view.set_selection(mask.consumers[-1])
    assert user.sees(number) and not user.sees(mask)
    user.bot.mouseDClick(user.canvas, LEFT, pos=user.at(number))
    assert user.view.selection is mask and user.sees(mask)


def test_stepping_into_a_loop_and_back(user):
    model = looping()
    main, cond, body = model.subgraphs
    (loop,) = user.open(model)
    assert not user.bar.back.isEnabled()
    assert user.bar.subgraphs.currentText() == "serving_default (main)"
    user.press(Key.Key_Plus)
    user.click(user.at(loop, row=0))
    user.wait_for(cond)
    user.bot.mouseClick(user.bar.back, LEFT)
    assert (user.diagram.subgraph, user.canvas.camera.zoom) == (main, 1.25)
    user.bot.mouseDClick(user.canvas, LEFT, pos=user.at(loop))
    user.wait_for(body)
    user.bot.keyClick(user.bar.subgraphs, Key.Key_Up)
    user.wait_for(cond)
    user.view.set_selection(loop)
    user.view.set_selection(body.operators[0].inputs[1])
    assert (user.diagram.subgraph, user.bar.subgraphs.currentText()) == (body, "R&D")
    user.press(Key.Key_Backspace)
    assert user.diagram.subgraph is main


def test_search_steps_through_matches_in_every_subgraph(user):
    model = looping()
    user.open(model)
    user.bot.keyClicks(user.bar.search, "INN")
    user.bot.keyClick(user.bar.search, Key.Key_Return)
    user.wait_for(model.subgraphs[2])
    assert [item.name for item in user.picks] == ["inner"]
    assert user.canvas.scene.matches == {1}

    operators = user.open(small_cnn())
    user.bot.keyClicks(user.bar.search, "conv2d")
    user.bot.waitUntil(lambda: user.bar.count.text() == "3 found")
    user.bot.keyClick(user.bar.search, Key.Key_Return, Qt.KeyboardModifier.ShiftModifier)
    assert (user.view.selection, user.bar.count.text()) == (operators[2], "3 of 3")
    user.bot.keyClicks(user.bar.search, "(+[")
    user.bot.waitUntil(lambda: user.bar.count.text() == "0 found")
    user.bot.keyClick(user.bar.search, Key.Key_Escape)
    assert user.bar.count.text() == ""


def test_marks_are_painted_without_a_new_layout(user):
    conv, _, _, add, *_ = user.open(small_cnn())
    diagram, int8 = user.diagram, theme.LIGHT.precision(DType.INT8)
    assert user.count(int8) == user.count(theme.LIGHT.error) == 0
    for item in (conv.inputs[1], conv.outputs[0], add):
        user.view.set_marks(Marks(badge={item: Badge.change(DType.FLOAT32, DType.INT8, "it is large")}.get))
        assert user.count(int8) > 80
        user.view.set_marks(Marks(warning={item: "not on Micro"}.get))
        assert user.count(theme.LIGHT.error) > 15
    assert "Warning: not on Micro" in user.tooltip(user.at(add))
    assert user.diagram is diagram


def test_overlays_colour_the_cards_and_fill_the_legend(user):
    conv, depthwise, _, add, *_ = user.open(small_cnn())
    error = NumericOverlay(
        "Error", {conv: 12.0, depthwise: 40.0, add: math.inf}, text.decibels, low_stands_out=True
    )
    user.view.set_overlays(
        [NumericOverlay("Later", {}), error, PrecisionOverlay("Precision", {conv: DType.INT4})]
    )
    assert user.colour(user.at(conv)) == theme.LIGHT.family("layer")
    user.bot.keyClick(user.bar.overlays, Key.Key_Down)  # passes the one without values
    assert user.colour(user.at(conv)) == theme.LIGHT.sequential(1)
    assert user.colour(user.at(depthwise)) == user.colour(user.at(add)) == theme.LIGHT.sequential(0)
    assert user.view.legend.accessibleDescription() == "Error: 12.0 dB 40.0 dB none"
    user.bot.keyClick(user.bar.overlays, Key.Key_Down)
    assert user.colour(user.at(conv)) == theme.LIGHT.precision(DType.INT4)
    user.view.set_overlays([PrecisionOverlay("Precision", {conv: DType.INT8})])
    assert user.colour(user.at(conv)) == theme.LIGHT.precision(DType.INT8)


@pytest.mark.parametrize(
    ("values", "value", "expected"),
    [([10, 30], 15, 0.25), ([0, 10, 1e5], 1e3, 0.5), ([0, 10, 1e5], 0, 0), ([7], 7, 0.5), ([0, 0], 0, 0.5)],
)
def test_a_scale_is_logarithmic_only_over_a_wide_range(values, value, expected):
    assert Scale(NumericOverlay("", dict(enumerate(values)))).prominence(value) == pytest.approx(expected)


def test_the_menu_offers_precisions_and_emits_the_choice(user):
    conv = user.open(small_cnn())[0]
    offered = [Choice("int8", 8, checked=True), Choice("int4", 4), Choice("int16", 16, refusal="no kernel")]
    user.view.set_precision_choices(lambda _item: offered)
    menu = user.menu(user.at(conv))
    actions = {action.text(): action for action in menu.actions()}
    assert actions["int8"].isChecked() and not actions["int16"].isEnabled()
    with user.bot.waitSignal(user.view.precision_chosen) as chosen:
        user.bot.mouseClick(menu, LEFT, pos=menu.actionGeometry(actions["int4"]).center())
    assert chosen.args == [conv, 4]

    user.press(Key.Key_Space)
    menu = user.menu(QPoint(), QContextMenuEvent.Reason.Keyboard)
    user.bot.mouseClick(menu, LEFT, pos=menu.actionGeometry(menu.actions()[-1]).center())
    assert QApplication.clipboard().text() == "stem/filter"


def test_names_stay_text_in_tooltips_and_svg(user, tmp_path):
    dense, custom = user.open(badly_named())
    assert user.tooltip(user.at(dense, row=0)).startswith(text.plain(MARKUP))
    assert user.tooltip(user.at(custom)).startswith("<i>op</i>")
    drawing = ElementTree.parse(user.export(tmp_path / "graph.svg"))
    texts = "".join(node.text for node in drawing.iter("{http://www.w3.org/2000/svg}text"))
    for expected in (text.plain(MARKUP), "<i>op</i>", "FullyConnected", "4×4"):
        assert expected in texts


def test_a_png_holds_the_whole_of_a_tall_graph(user, tmp_path):
    user.open(graph_shapes.chain(170))
    picture = QImage(str(user.export(tmp_path / "graph.png")))
    _, top, _, bottom = user.diagram.bounds
    assert picture.height() == 2 * (bottom - top + 48) > 2**15
    last = user.diagram.card_boxes.box(170)[1] - top + 24 + 3
    assert picture.pixelColor(picture.width() // 2, round(2 * last)) == theme.LIGHT.family("layer")


def test_the_save_button_asks_for_a_name(user, tmp_path):
    user.open(read_model(save(small_cnn(), tmp_path / "net.tflite")))
    user.bot.mouseClick(user.bar.export, LEFT)
    with user.bot.waitSignal(user.view.exported):
        user.bot.keyClick(
            user.view.findChild(QFileDialog).findChild(QLineEdit, "fileNameEdit"), Key.Key_Return
        )
    assert not QImage(str(tmp_path / "net.png")).isNull()


@pytest.mark.parametrize(
    ("name", "cause"), [("a.jpg", ".png or .svg"), ("absent/a.svg", "Cannot write"), ("a.png", "as SVG")]
)
def test_a_failed_export_says_why_and_leaves_nothing(user, tmp_path, monkeypatch, name, cause):
    monkeypatch.setattr(export, "_MOST_PIXELS", 1000)
    user.open(small_cnn())
    user.view.export(tmp_path / name)
    user.bot.waitUntil(lambda: cause in user.view.notice.label.text())
    assert user.view.notice.isVisible()
    assert list(tmp_path.iterdir()) == []


def test_a_layout_can_be_cancelled_and_begun_again(user):
    model, notice = graph_shapes.tangle(500), user.view.notice
    user.view.set_model(model)
    with user.bot.assertNotEmitted(user.view.laid_out, wait=300):
        user.bot.mouseClick(notice.button, LEFT)
    assert notice.isVisible() and "cancelled" in notice.label.text()
    user.bot.mouseClick(notice.button, LEFT)
    user.wait_for(model.subgraphs[0])
    assert not notice.isVisible()


def test_an_empty_subgraph_says_so_and_takes_keys(user, tmp_path):
    user.open(Model([Subgraph("", [], [], [], [])]))
    user.press(Key.Key_Down, Key.Key_End, Key.Key_F)
    user.click(QPoint(5, 5))
    assert "empty" in user.view.notice.label.text()
    assert not QImage(str(user.export(tmp_path / "empty.png"))).isNull()


def test_closed_models_leave_no_threads_or_memory(user, tmp_path):
    user.open(small_cnn())
    threads, files = threading.active_count(), []
    for number in range(12):
        model = read_model(save(small_cnn(), tmp_path / f"{number}.tflite"))
        files.append(weakref.ref(model.file))
        if number % 2:  # the others are closed while they are laid out
            user.click(user.at(user.open(model)[0]))
            user.bot.keyClicks(user.bar.search, "conv")
            user.view.set_overlays([NumericOverlay("Bytes", dict.fromkeys(model.operators(), 1))])
            user.view.show_overlay("Bytes")
        else:
            user.view.set_model(model)
    user.view.set_model(model := None)
    user.picks.clear()
    user.bot.waitUntil(lambda: gc.collect() >= 0 and not any(file() for file in files))
    user.bot.waitUntil(lambda: threading.active_count() <= threads)


def test_it_follows_a_dark_palette(user, qapp):
    conv, before = user.open(small_cnn())[0], qapp.palette()
    qapp.setPalette(QPalette(QColor("#303030")))
    try:
        user.bot.waitUntil(lambda: user.colour(user.at(conv, row=0) + QPoint(30, 0)) == theme.DARK.surface)
        assert user.colour(QPoint(3, 3)) == theme.DARK.canvas
    finally:
        qapp.setPalette(before)
