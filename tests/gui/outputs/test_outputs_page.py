import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QApplication

from quantscope.quant.metrics.request import TaskRequest
from quantscope.quant.recipe.recipe import Recipe
from support.builder import save, small_cnn
from support.children import has_children
from support.compare_user import LEFT, CompareUser, drag_entering, save_pictures
from support.echoes import echo, save_detections
from support.file_names import BOLD


@pytest.fixture
def user(qtbot, user):
    return CompareUser(qtbot, user.window)


def settled(user):
    user.until(lambda: user.document.jobs.is_idle and user.document.outputs.survey)
    assert not user.document.outputs.failure
    return user.document.outputs.answer


def page_for(user, tmp_path, samples, shift, kind):
    shape = (1, *samples.shape[1:])
    user.open(echo(tmp_path / "a.tflite", shape), echo(tmp_path / "b.tflite", shape, shift))
    np.save(tmp_path / "x.npy", samples.astype(np.float32))
    user.document.set_task(TaskRequest(((None, kind),)))
    user.document.sample_sets.load({"evaluation": tmp_path / "x.npy"})
    user.until(lambda: user.document.evaluation_samples)
    tab = user.compare_tab()
    user.click_tab(tab.pages, "Outputs")
    settled(user)
    return tab.page


def test_five_thousand_samples_are_browsed_worst_first_by_class_and_by_key(user, tmp_path):
    scores = np.tile([0.9, 0.1, 0.0], (5000, 1))
    scores[[700, 4900]], scores[33] = (0.5, 0.4, 0.1), (0, 0, 1)
    page = page_for(user, tmp_path, scores, [0, 0.2, 0], "classes")
    assert "x.npy[700]: class 0 became class 1." in user.texts(page) and "1 of 5,000" in user.texts(page)
    assert page.verdict.title.text().startswith("Good: keeps 99.9%")
    user.until(lambda: page.strip.thumbnails)
    assert len(page.strip.thumbnails) < 50 and user.document.chosen_sample.sample is None
    user.bot.keyClick(page.strip, Qt.Key.Key_Right)
    user.until(lambda: user.document.chosen_sample.position == 4900)
    user.choose(page.order, "Only changed")
    user.until_it_says(page, "1 of 2")
    user.choose(page.order, "In file order")
    user.choose(page.of_class, "class 2")
    user.until_it_says(page, "x.npy[33]: Both say class 2.")
    user.press(page, "All samples")
    user.until_it_says(page, "2 of 5,000 samples change noticeably")


def test_it_follows_the_recipe_a_dropped_picture_and_one_sample_through_the_layers(user, tmp_path):
    user.open(save(small_cnn(), tmp_path / "net.tflite"))
    dialog = user.drop(save_pictures(tmp_path / "x.npz"))
    dialog.form.std.setText("2")
    dialog.uses["calibration"].setChecked(False)
    user.use_samples()
    tab = user.compare_tab()
    page, first = tab.page, settled(user)
    user.document.set_recipe(Recipe(mode="weight-only", weight_type="int4", min_elements=0), "Four bits")
    user.until(lambda: not user.document.outputs.is_stale)
    second = settled(user)
    assert (
        second.shown.position == first.shown.position and page.stage.widgets[1].part is second.view.rows[0][1]
    )
    assert np.abs(second.shown.after[0] - first.shown.after[0]).max() > 1e-4

    Image.new("RGB", (16, 16), (200, 0, 0)).save(tmp_path / f"{BOLD}red.png")
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(tmp_path / f"{BOLD}red.png"))])
    how = QPointF(9, 9), Qt.DropAction.CopyAction, data, LEFT, Qt.KeyboardModifier.NoModifier
    for event in (drag_entering(*how), QDropEvent(*how)):
        QApplication.sendEvent(page, event)
    user.until_it_says(page, f"{BOLD}red.png: ")
    assert user.document.chosen_sample.sample.inputs[0].max() == 100 and user.dialog is None

    user.press(page, "Follow through the layers")
    user.until_it_says(tab, f"layers on {BOLD}red.png")
    user.press(tab, "All samples")
    user.until_it_says(tab, "layers on 20 samples")
    user.document.close_model()
    user.until(lambda: not has_children())


def test_the_threshold_and_the_layout_of_boxes_can_be_changed_and_undone(user, tmp_path):
    shift = np.zeros((20, 5))
    shift[0, 4] = -0.5
    page = page_for(user, tmp_path, np.load(save_detections(tmp_path / "table.npy")), shift, "boxes")
    user.press(page, "Task: boxes")
    user.choose(page.controls.form.coding, "Centre and size: x, y, w, h")
    page.controls.form.hide()
    user.until_it_says(page, "finds 2 detections: 1 lost.")
    page.controls.threshold.setValue(30)
    user.until_it_says(page, "finds 2 detections, and so does the other.")
    user.until(lambda: user.document.task.threshold == 0.3 and user.document.outputs.look.threshold is None)
    user.document.undo_stack.undo()
    user.until_it_says(page, "1 lost.")
    assert page.controls.threshold.value() == 50


def test_a_task_that_does_not_fit_says_so_and_leaves_the_way_back(user, tmp_path):
    page = page_for(user, tmp_path, np.random.default_rng(0).normal(size=(20, 3)), 0.1, "values")
    chart = page.stage.widgets[0]
    point = chart.box.mapViewToScene(QPointF(chart.part.series[0].x[7], chart.part.series[0].y[7]))
    user.bot.mouseClick(chart.view.viewport(), LEFT, pos=chart.view.mapFromScene(point))
    user.until_it_says(page, "x.npy[7]: In column")
    for kind, said in (("Boxes", "cannot be read as boxes"), ("Embedding", "nearest neighbours stay")):
        user.press(page, "Task: values")
        user.choose(page.controls.form.kind, kind)
        page.controls.form.hide()
        user.until_it_says(page, said)


@pytest.mark.parametrize("kind", ["signal", "mask"])
def test_pictures_zoom_in_step_wipe_and_are_saved(user, tmp_path, kind):
    page = page_for(user, tmp_path, np.random.default_rng(0).random((8, 16, 16, 1)), 0.1, kind)
    (pictures,) = page.stage.widgets
    user.bot.keyClick(pictures, Qt.Key.Key_Plus)
    assert pictures.seen.getRect() == pytest.approx((1 / 6, 1 / 6, 2 / 3, 2 / 3))
    user.press(page, "Wipe")
    first, second, third = pictures.frames()
    assert first == second != third and not pictures.grab().isNull()
    menu = page.controls.save.menu()
    menu.aboutToShow.emit()
    user.will_pick(tmp_path / "saved.png")
    menu.actions()[1].trigger()
    user.until((tmp_path / "saved.png").exists)
    with Image.open(tmp_path / "saved.png") as saved:
        assert np.array_equal(saved, pictures.part.panes[1].picture)


def test_the_worst_sample_of_a_passing_preview_gives_way_to_that_of_the_final_one(
    user, tmp_path, monkeypatch
):
    document, outputs, improve = user.document, user.document.outputs, []
    user.open(save(small_cnn(), tmp_path / "net.tflite"))
    user.until(lambda: document.jobs.is_idle)
    monkeypatch.setattr(document, "_improve", improve.append)  # The search starts when this test lets it.
    document.set_recipe(Recipe(mode="int8", weight_type="int4"), "Four bits")
    document.sample_sets.load({"calibration": save_pictures(tmp_path / "x.npz", 40)})
    user.until(lambda: document.interim_preview)
    user.compare_tab()
    settled(user)
    monkeypatch.undo()
    document._improve(improve[-1])
    user.until(lambda: not outputs.is_stale)
    survey = settled(user) and outputs.survey
    assert outputs.answer.shown.position == survey.positions[survey.worst_first[0]]
