"""From opening a model to a file that runs."""

import shutil

import numpy as np
from PySide6.QtCore import QStandardPaths, Qt
from PySide6.QtWidgets import QFileDialog

from quantscope.quant.numerics.ranges import METHODS
from quantscope.quant.samples.loader import open_samples
from quantscope.quant.samples.request import DataPath, DataRequest
from quantscope.resources import SAMPLE_CALIBRATION_DATA, SAMPLE_MODEL, SAMPLE_TEST_DATA
from quantscope.schema.dtypes import DType
from quantscope.schema.files import read_model
from support.builder import save, small_cnn
from support.driver import CONTROL
from support.litert import accuracy, worst_decibels
from support.shared import corpus_model, shared


def open_flip_and_export(user, path):
    window, document, controls = user.window, user.document, user.window.controls
    with user.answering(path):
        user.click(window.welcome.open)
    assert path.name in window.windowTitle()
    assert document.selection.size == max(t.size for t in document.model.tensors() if t.data)
    plot = user.pane.page
    assert plot.isVisible() and plot.before.isVisible() and plot.after.isVisible()
    assert set(document.tensor_figures.candidates) == set(METHODS)
    assert all(
        row.quality.text().endswith("dB") for m, row in window.inspector.ranges.rows.items() if m in METHODS
    )

    first = document.preview.size
    for flip, flip_back in (
        (lambda: user.click(controls.schemes["previous"]), lambda: user.click(controls.schemes["updated"])),
        (
            lambda: user.type(controls.min_elements, "2000000"),
            lambda: user.type(controls.min_elements, "1024"),
        ),
        (lambda: user.click(controls.float16), lambda: user.click(controls.float16)),
    ):
        shown = window.status.file_size.text()
        flip()
        assert document.preview.size != first and window.status.file_size.text() != shown
        flip_back()
        assert document.preview.size == first

    user.click(window.menus.export_button)
    output = path.with_name(f"{path.stem}.dynamic.tflite")
    assert output.stat().st_size == first
    assert "It runs in LiteRT with and without XNNPACK" in window.messages.latest.text.text()
    assert not window.isWindowModified()
    return output


def test_resnet8(user, tmp_path):
    path = tmp_path / "resnet8_cifar10.tflite"
    shutil.copyfile(corpus_model("resnet8_cifar10"), path)
    output = open_flip_and_export(user, path)
    assert output.stat().st_size < 105_000
    with np.load(shared("corpus/data/cifar10_test.npz")) as data:
        assert accuracy(output, data["x"], data["y"]) >= 0.87


def test_built_model(user, tmp_path):
    path = save(small_cnn(), tmp_path / "a model & more.tflite")
    output = open_flip_and_export(user, path)
    assert output.stat().st_size < 0.75 * path.stat().st_size
    assert worst_decibels(path, output) > 30


def test_full_integer_with_an_activation_range_of_ones_own(user, tmp_path):
    window, document = user.window, user.document
    path = tmp_path / "digits.tflite"
    shutil.copyfile(SAMPLE_MODEL, path)
    user.open(path)
    user.choose(window.controls.choices["mode"], "int8")
    assert window.messages.plan.message.level == "error" and window.messages.plan.button.text() == "Add data…"
    assert not window.menus.export_button.isEnabled()
    user.select("stem")
    assert user.pane.add_data.isVisible()

    document.set_samples(
        open_samples(document.model, DataRequest((DataPath(SAMPLE_CALIBRATION_DATA),))), None
    )
    user.settle()
    assert not document.preview_error
    assert user.pane.page.after.isVisible() and set(document.tensor_figures.candidates) == set(METHODS)
    user.type(window.inspector.ranges.high, "2.04")
    assert document.tensor_figures.chosen.method == "custom" and document.tensor_figures.chosen.clipped > 0

    user.press(Qt.Key.Key_E)
    output = tmp_path / "digits.int8.tflite"
    stem = next(t for t in read_model(output).tensors() if t.name == "stem")
    assert stem.dtype is DType.INT8 and np.isclose(stem.quantization.scale[0], 2.04 / 255)
    with np.load(SAMPLE_TEST_DATA) as data:
        assert accuracy(output, data["x"], data["y"]) > 0.95


def test_the_sample_comes_with_data_and_exports_outside_the_package(user, tmp_path, monkeypatch):
    monkeypatch.setattr(QStandardPaths, "writableLocation", lambda _documents: str(tmp_path))
    user.click(user.window.welcome.sample)
    assert user.document.calibration and user.document.evaluation_samples
    assert user.window.commands.output == tmp_path / "digits.dynamic.tflite"
    user.click(user.window.tabs.show_tab("Graph").view.toolbar.export)
    chooser = user.window.findChild(QFileDialog)
    assert chooser.directory().path() == tmp_path.as_posix()
    chooser.reject()


def test_export_never_replaces_without_asking(user, cnn):
    output, elsewhere = cnn.with_name("cnn.dynamic.tflite"), cnn.with_name("other.tflite")
    output.write_bytes(b"earlier")
    with user.answering("Cancel"):
        user.click(user.window.menus.export_button)
    with user.answering("Choose a name…", elsewhere.with_suffix("")):
        user.click(user.window.menus.export_button)
    assert output.read_bytes() == b"earlier"
    with user.answering("Replace"):
        user.click(user.window.menus.export_button)
    assert output.read_bytes() == elsewhere.read_bytes()


def test_export_straight_after_a_change_writes_that_change(user, cnn):
    user.click(user.window.controls.float16, settle=False)
    assert user.document.preview_is_stale
    user.click(user.window.menus.export_button)
    written = read_model(cnn.with_name("cnn.float16.tflite"))
    assert {t.dtype for t in written.tensors() if t.data} == {DType.FLOAT16, DType.INT32}


def test_recipe_is_saved_and_opened(user, cnn):
    recipe_path = cnn.with_name("mine.json")
    user.click(user.window.controls.schemes["previous"])
    user.choose(user.window.inspector.type, "float32")
    recipe = user.document.recipe
    with user.answering(recipe_path):
        user.window.menus.save_recipe.trigger()
    assert not user.window.isWindowModified()
    user.click(user.window.controls.reset)
    assert user.document.recipe != recipe
    with user.answering(recipe_path):
        user.press(Qt.Key.Key_O, CONTROL | Qt.KeyboardModifier.ShiftModifier)
    assert user.document.recipe == recipe and user.window.controls.schemes["previous"].isChecked()

    recipe_path.write_text('{"tensors": [{"name": "stem/filtr", "type": "int4"}]}')
    user.window.commands.take_dropped([recipe_path])
    user.settle()
    assert 'Did you mean "stem/filter"' in user.window.messages.latest.text.text()
    assert user.document.recipe == recipe
