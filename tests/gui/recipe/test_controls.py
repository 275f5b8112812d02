import numpy as np
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QAbstractSlider, QAbstractSpinBox, QComboBox

from quantscope import quant
from quantscope.gui.recipe.controls import Controls
from quantscope.gui.widgets.basic import Choice
from quantscope.quant.recipe.recipe import CustomOp, Recipe
from quantscope.schema.dtypes import DType
from support.builder import Graph
from support.driver import LEFT
from support.shared import shared
from support.tune_user import add_samples, write_samples


def is_offered(choice, value):
    return choice.model().item(choice.findData(value)).isEnabled()


def test_float16_box_and_mode_are_one_setting(user, cnn):
    controls = user.window.controls
    user.choose(controls.choices["mode"], "weight-only")
    user.click(controls.float16)
    assert controls.choices["mode"].currentData() == "float16" and not controls.schemes["updated"].isEnabled()
    assert controls.min_elements.value() == 0
    user.click(controls.float16)
    assert user.document.recipe == Recipe(mode="weight-only")
    user.choose(controls.choices["mode"], "float16")
    assert controls.float16.isChecked()


def test_uint8_never_leaves_an_invalid_recipe(user, cnn):
    controls = user.window.controls
    mode, weight_type = controls.choices["mode"], controls.choices["weight_type"]
    assert not is_offered(weight_type, "uint8")
    user.choose(mode, "weight-only")
    user.choose(weight_type, "uint8")
    assert user.document.preview.plan.dtype_of(user.tensor("stem/filter")) is DType.UINT8
    user.click(controls.float16)
    user.choose(mode, "dynamic")
    assert weight_type.currentData() == "int8" and not user.document.preview_error


def test_every_disabled_control_says_why(user, cnn):
    controls = user.window.controls
    user.click(controls.more)
    for mode in ("dynamic", "float16", "int8"):
        user.choose(controls.choices["mode"], mode)
        kinds = (QAbstractButton, QComboBox, QAbstractSpinBox, QAbstractSlider)
        disabled = [
            w for kind in kinds for w in controls.findChildren(kind) if w.isVisible() and not w.isEnabled()
        ]
        assert len(disabled) >= 4
        assert all(control.toolTip() or control.parent().toolTip() for control in disabled)


def test_undo_and_redo_and_a_slide_is_one_step(user, cnn):
    slider, document = user.window.controls.slider, user.document
    middle = QPoint(round(slider.width() * slider.value() / slider.maximum()), slider.height() // 2)
    QTest.mousePress(slider, LEFT, pos=middle)
    for x in range(middle.x(), slider.width(), 8):
        QTest.mouseMove(slider, QPoint(x, middle.y()))
    QTest.mouseRelease(slider, LEFT, pos=QPoint(slider.width(), middle.y()))
    user.settle()
    slid = document.recipe
    assert slid.min_elements > 100_000
    assert (
        "Nothing to quantize" in user.window.messages.plan.text.text()
        and user.window.messages.plan.isVisible()
    )
    user.press(Qt.Key.Key_Z)
    assert document.recipe == Recipe() and user.window.controls.min_elements.value() == 1024
    assert not user.window.messages.plan.isVisible()
    user.press(Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier)
    assert document.recipe == slid


def test_a_failed_preview_is_shown_and_can_be_undone(user, cnn):
    window = user.window
    user.choose(window.controls.choices["target"], "micro")
    user.click(window.controls.float16)
    assert window.messages.plan.message.level == "error" and "Micro" in window.messages.plan.text.text()
    assert not window.menus.export.isEnabled() and "no preview" in window.status.file_size.text()
    user.click(window.messages.plan.button)
    assert user.document.recipe == Recipe(target="micro") and window.menus.export.isEnabled()


def test_rules_for_one_tensor_and_one_layer(user, cnn):
    inspector, document = user.window.inspector, user.document
    user.select("head/weights")
    assert "below the threshold" in inspector.decision.text()
    user.choose(inspector.type, "int8")
    assert document.preview.plan.dtype_of(user.tensor("head/weights")) is DType.INT8
    document.select(document.model.subgraphs[0].operators[0])
    user.settle()
    facts = {title.text(): value.text() for title, value in inspector.facts.rows if title.isVisible()}
    assert (facts["Activation"], facts["Padding"]) == ("RELU", "SAME")
    user.choose(inspector.precision, "float32")
    assert document.preview.plan.dtype_of(user.tensor("stem/filter")) is DType.FLOAT32
    assert user.window.controls.rules.text() == "Rules (2)…"


def test_custom_operators_weights(user, tmp_path):
    graph = Graph()
    result = graph.op("CUSTOM", [graph.input((1, 64)), graph.weight(64, 64, name="w")], (1, 64))
    graph.operators[0].custom_code = "Mine"
    user.open(graph.save(tmp_path / "custom.tflite", result))
    user.click(user.window.controls.custom.weights[1])
    assert user.document.recipe.custom_ops == (CustomOp("Mine", (1,)),)
    assert user.document.preview.plan.dtype_of(user.tensor("w")) is DType.INT8
    user.click(user.window.menus.export_button)
    latest = user.window.messages.latest
    assert latest.message.level == "warning" and "Not verified" in latest.text.text()


def test_fake_quant_annotations_show_in_the_inspector(user, tmp_path):
    graph = Graph()

    def annotated(tensor, name):
        result = graph.tensor(tensor.shape, name=name)
        return graph.op("FAKE_QUANT", [tensor], result, "FakeQuantOptions", min=-4.0, max=4.0, num_bits=8)

    result = annotated(graph.dense(annotated(graph.input((1, 64)), "in"), 32), "out")
    user.open(graph.save(tmp_path / "trained.tflite", result))
    user.choose(user.window.controls.choices["mode"], "int8")
    user.select("in")
    annotation = user.window.inspector.annotation
    assert annotation.isVisible() and "8" in annotation.text() and "FAKE_QUANT" in annotation.text()


def test_a_frozen_graph_has_one_mode(user):
    user.open(shared("corpus/graphdef/mnist_mlp.pb"))
    mode = user.window.controls.choices["mode"]
    assert [is_offered(mode, mode.itemData(row)) for row in range(5)] == [False, True, False, False, False]
    assert "frozen graph" in mode.itemData(0, Qt.ItemDataRole.ToolTipRole)
    assert not user.window.controls.float16.isEnabled() and user.window.commands.output.suffix == ".pb"
    assert np.isfinite(user.document.tensor_figures.distribution.sqnr_db)


def test_a_list_that_is_too_narrow_still_shows_the_end_of_its_entry(qtbot):
    choice = Choice("Layer", [(n, f"a name that is far too long for the list {n}") for n in (1, 2)])
    qtbot.addWidget(choice)
    choice.setFixedWidth(120)
    first = choice.grab().toImage()
    choice.show_value(2)
    assert choice.grab().toImage() != first


def test_the_better_rounding_follows_and_one_switch_gives_upstream_s(user, tmp_path):
    graph, document, seen = Graph(), user.document, []
    path = graph.save(tmp_path / "m.tflite", graph.conv(graph.conv(graph.input((1, 16, 16, 3)), 16), 16))

    def export_at_once():
        seen.append(document.preview and document.preview.plan.is_provisional)
        if seen[-1] and not document.is_exporting:
            document.export(tmp_path / "window.tflite")

    document.preview_changed.connect(export_at_once)
    user.open(path)
    user.wait((tmp_path / "window.tflite").exists)
    quant.quantize(path, tmp_path / "auto.tflite", verify=False)
    assert seen[-2:] == [True, False]
    assert (tmp_path / "window.tflite").read_bytes() == (tmp_path / "auto.tflite").read_bytes()
    controls = user.window.findChild(Controls)
    controls.more.setChecked(True)
    user.click(controls.upstream)
    assert document.recipe == quant.Recipe(weight_range="minmax", rounding="nearest")
    user.click(controls.upstream)
    assert document.recipe == quant.Recipe()


def test_an_export_that_quantizes_nothing_is_not_named_after_the_mode(user, tmp_path):
    graph = Graph()
    user.open(graph.save(tmp_path / "m.tflite", graph.dense(graph.input((1, 8)), 8)))
    assert user.window.commands.output.name == "m.unchanged.tflite"
    user.document.set_recipe(quant.Recipe(min_elements=0), "Threshold")
    user.settle()
    assert user.window.commands.output.name == "m.dynamic.tflite"


def test_equalization_shows_as_ticked_when_auto_chose_it(user, tmp_path):
    graph, loudness = Graph(), np.r_[[30] * 4, np.ones(60)]
    x = graph.dense(graph.input((1, 64)), weight=graph.constant(graph.normal(64, 64) * loudness[:, None]))
    user.open(
        graph.save(
            tmp_path / "m.tflite", graph.dense(x, weight=graph.constant(graph.normal(32, 64) / loudness))
        )
    )
    # This runtime has no scales for rows, which would do the same job.
    user.document.set_recipe(quant.Recipe(target="tflite-2.14"), "Target")
    add_samples(user, calibration=write_samples(tmp_path / "x.npz", 48))
    box = user.window.findChild(Controls).boxes["equalize"]
    assert box.isChecked() and "Auto chose this" in box.toolTip() and not user.document.recipe.equalize


def test_every_option_and_each_of_its_values_gives_advice(user, cnn):
    controls = user.window.controls
    assert "Tick it when" in controls.boxes["prune"].toolTip()
    for name, choice in controls.choices.items():
        tips = [choice.itemData(row, Qt.ItemDataRole.ToolTipRole) for row in range(choice.count())]
        assert all(tips), name
    types = controls.choices["weight_type"]
    assert "still too large" in types.itemData(types.findData("int4"), Qt.ItemDataRole.ToolTipRole)
