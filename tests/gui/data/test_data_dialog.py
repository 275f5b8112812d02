import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel, QPushButton

from quantscope.gui.widgets.cards import Drawing
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Model
from support.builder import Graph, save, signature, small_cnn
from support.compare_user import save_pictures
from support.file_names import BOLD, ITALIC


@pytest.fixture
def cnn(user, tmp_path):
    user.open(save(small_cnn(), tmp_path / "net.tflite"))


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / f"{BOLD}фото 1"
    folder.mkdir()
    for number in range(3):
        image = Image.new("RGB", (16, 16), (255, 0, 0))
        image.save(folder / f"{ITALIC}{number}.png")
    return folder


def test_without_files_it_shows_synthetic_inputs_and_a_chosen_file_replaces_them(user, cnn, tmp_path):
    user.add_data()
    dialog = user.dialog
    user.until_it_says(dialog, "synthetic 0")
    assert "image (float32, 1×8×8×3)" in user.texts(dialog) and not dialog.use.isEnabled()
    user.will_pick(save_pictures(tmp_path / "x.npz", y=np.arange(20) % 10))
    user.press(dialog, "Add files…")
    user.until_it_says(dialog, "20 labelled samples from x.npz")
    assert "Label 3" in user.texts(dialog) and "synthetic" not in user.texts(dialog)
    user.use_samples()
    assert len(user.document.calibration_samples) == 20
    assert user.document.evaluation_samples is user.document.calibration_samples


def test_a_mismatch_names_both_shapes_until_the_file_is_taken_out(user, cnn, tmp_path):
    np.save(tmp_path / "wrong.npy", np.zeros((4, 5, 7), np.float32))
    dialog = user.drop(tmp_path / "wrong.npy", save_pictures(tmp_path / "x.npz"))
    user.until_it_says(dialog.sheet, "cannot be used")
    assert "1×8×8×3" in user.texts(dialog.sheet) and "5×7" in user.texts(dialog.sheet)
    assert not dialog.use.isEnabled()
    user.press(dialog, "Take out")
    user.until_it_says(dialog, "20 samples from x.npz")
    user.press(dialog, "Close")
    assert user.dialog is None and user.document.evaluation_samples is None


def test_it_asks_for_the_scaling_and_then_the_label_column(user, cnn, photos, tmp_path):
    table = tmp_path / "labels.csv"
    table.write_text("file,coarse,fine\n" + "".join(f"{ITALIC}{n}.png,{n},{n + 5}\n" for n in range(3)))
    dialog = user.drop(photos, table)
    user.until_it_says(dialog, "How were pixels scaled")
    user.choose(dialog.form.scaling, "Pixels −1 to 1")
    user.until_it_says(dialog, "Which column holds the classes?")
    assert "--" not in user.texts(dialog) and not dialog.use.isEnabled()
    user.choose(dialog.form.column, "fine")
    user.until_it_says(dialog, f"3 labelled samples from {BOLD}фото 1")
    assert f"{ITALIC}0.png\nLabel 5\n1×8×8×3\n-1 to 1" in user.texts(dialog)
    assert dialog.sheet.findChild(Drawing).image.pixelColor(0, 0).name() == "#ff0000"
    marked_up = [
        label for label in dialog.findChildren(QLabel) if BOLD in label.text() or ITALIC in label.text()
    ]
    assert {label.textFormat() for label in marked_up} == {Qt.TextFormat.PlainText}
    user.use_samples()
    assert [sample.label for sample in user.document.evaluation_samples] == [5, 6, 7]


def test_a_dropped_zip_is_taken_for_samples_and_not_for_a_model(user, cnn, photos, tmp_path):
    dialog = user.drop(Path(shutil.make_archive(tmp_path / "photos", "zip", photos)))
    user.choose(dialog.form.scaling, "Pixels 0 to 1")
    user.until_it_says(dialog, "3 samples from photos.zip")


def test_typed_scaling_and_a_limit_reach_the_samples_and_an_edit_withholds_the_old_ones(user, cnn, tmp_path):
    path = save_pictures(tmp_path / "x.npz")
    dialog = user.drop(path)
    user.until(dialog.use.isEnabled)
    user.bot.keyClicks(dialog.form.std, "half")
    assert not dialog.use.isEnabled()
    user.until_it_says(dialog, "Std: 'half' is not a number")
    for field, typed in ((dialog.form.std, "0.5"), (dialog.form.limit, "7")):
        field.selectAll()
        user.bot.keyClicks(field, typed)
    user.use_samples()
    received = [sample.inputs[0][0] for sample in user.document.evaluation_samples]
    with np.load(path) as stored:
        np.testing.assert_array_equal(received, stored["x"][:7] * 2)


def test_each_use_can_be_added_changed_and_removed(user, cnn, tmp_path):
    document = user.document
    user.evaluate_on(save_pictures(tmp_path / "test.npz"))
    assert document.calibration_samples is None
    assert user.drop(save_pictures(tmp_path / "calibration.npz", 5)).chosen_uses == ["calibration"]
    user.use_samples()
    calibration = document.calibration_samples
    user.add_data()
    user.press(user.dialog, "Change the evaluation samples")
    user.dialog.form.limit.setValue(3)
    user.use_samples()
    assert document.evaluation_samples.description == "3 samples from test.npz"
    assert document.calibration_samples is calibration
    user.add_data()
    user.press(user.dialog, "Remove the calibration samples")
    assert document.calibration_samples is None and len(document.evaluation_samples) == 3
    assert "calibration.npz" not in user.texts(user.dialog)
    document.close_model()
    assert user.dialog is None


def test_a_file_goes_to_the_chosen_signature_and_values_are_plotted(user, tmp_path):
    graphs = []
    for name in ("encode", "decode"):
        graph = Graph(name)
        graphs.append(graph.subgraph(graph.dense(graph.input((1, 600)), 4)))
    user.open(save(Model(graphs, [signature(g.name, g) for g in graphs]), tmp_path / "two.tflite"))
    rows = np.tile(np.linspace(-2, 3, 600, dtype=np.float32), (4, 1))
    rows[2, 7] = np.nan
    np.save(tmp_path / "rows.npy", rows)
    dialog = user.drop(tmp_path / "rows.npy")
    user.until_it_says(dialog, "is used for each")
    assert "NaN" in user.texts(dialog) and "-2 to 3" in user.texts(dialog)
    assert "--data" not in user.texts(dialog)
    curve = dialog.sheet.findChild(Drawing).curve
    assert (curve[0], curve[-1]) == (0, 1) and curve == sorted(curve)
    user.choose(dialog.form.signature, "decode")
    user.until_it_says(dialog, 'Signature "encode" has no samples.')
    assert "--data" not in user.texts(dialog)
    user.use_samples()
    assert user.document.evaluation_samples.entries == {1}


def test_the_sample_model_comes_with_its_data(user):
    user.bot.mouseClick(user.window.welcome.sample, Qt.MouseButton.LeftButton)
    user.until(lambda: user.document.evaluation_samples)
    user.add_data()
    assert "200 labelled samples from digits_calibration.npz" in user.texts(user.dialog.held)
    user.until_it_says(user.dialog.sheet, "In use: 400 labelled samples from digits_test.npz")
    user.press(user.dialog, "Change the calibration samples")
    user.until_it_says(user.dialog.sheet, "digits_calibration.npz[0]")


def test_it_shows_the_usual_scalings_and_applies_none_unasked(user, tmp_path):
    graph = Graph()
    scores = graph.dense(
        graph.op("RESHAPE", [graph.input((1, 8, 8, 3)), graph.constant([1, 192], DType.INT32)], (1, 192)), 10
    )
    user.open(
        graph.save(
            tmp_path / "net.tflite", graph.op("SOFTMAX", [scores], (1, 10), "SoftmaxOptions", beta=1.0)
        )
    )
    np.save(tmp_path / "pixels.npy", np.random.default_rng(0).integers(0, 256, (40, 8, 8, 3), np.uint8))
    dialog = user.drop(tmp_path / "pixels.npy")
    user.until_it_says(dialog.sheet, "far larger values")
    assert "ImageNet's" in user.texts(dialog.sheet) and dialog.form.request().std is None
    buttons = {button.accessibleName(): button for button in dialog.sheet.findChildren(QPushButton)}
    assert buttons["Use the scaling 0 to 255"].text() == "In use"
    buttons["Use the scaling −1 to 1"].click()
    assert (dialog.form.request().mean, dialog.form.request().std) == ((127.5,), (127.5,))


def test_a_second_set_is_read_like_the_first(user, cnn, photos):
    dialog = user.drop(photos)
    dialog.form.std.setText("255")
    dialog.form.bgr.click()
    user.use_samples()
    again = user.drop(photos).form.request()
    assert (again.std, again.bgr) == ((255,), True)


def test_a_likely_state_is_fed_back_on_request(user, tmp_path):
    graph = Graph()
    frame, state = graph.input((1, 4), name="frame"), graph.input((1, 6), name="state_in")
    new = graph.add(graph.dense(frame, 6), state)
    user.open(graph.save(tmp_path / "net.tflite", graph.dense(new, 2), new))
    np.save(tmp_path / "frames.npy", np.random.default_rng(0).standard_normal((40, 4), np.float32))
    dialog = user.drop(tmp_path / "frames.npy")
    user.until_it_says(dialog, "press Suggest")
    user.press(dialog, "Suggest")
    assert dialog.form.states.text() == "output1=state_in" and dialog.form.stream.isChecked()
    user.use_samples()
    assert user.document.calibration_samples.loops == {0: ((1, 1),)}
