import os
import threading
import weakref

import numpy as np
import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent, QTextDocumentFragment
from PySide6.QtWidgets import QApplication, QLabel, QWidget

from quantscope.quant.project.file import read_project
from quantscope.quant.recipe.recipe import Recipe
from quantscope.quant.samples.synthetic import synthetic_samples
from support.builder import Graph, save, small_cnn
from support.driver import LEFT
from support.file_names import ITALIC

MARKUP = "<h1>big</h1><img src='x'>&amp;"


def test_a_bad_file_gets_one_message_and_the_open_model_stays(user, cnn):
    bad = cnn.with_name("bad.tflite")
    bad.write_bytes(cnn.read_bytes()[:300])
    user.open(bad)
    assert user.window.messages.latest.message.level == "error"
    assert "bad.tflite" in user.window.messages.latest.text.text() and user.document.path == cnn


def test_messages_name_no_command_line_flag(user, cnn):
    user.choose(user.window.controls.choices["mode"], "int8")
    said = user.window.messages.plan.text.text()
    assert said.endswith("Add data, or use the dynamic mode, which needs none.")
    assert "--" not in user.window.menus.export_button.toolTip()


@pytest.mark.parametrize(
    ("options", "button"),
    [
        ({"mode": "int8"}, "Add data…"),
        ({"rounding": "compensated"}, "Add data…"),
        ({"rounding": "refitted"}, "Add data…"),
        ({"mode": "float16", "target": "micro"}, "Undo"),
    ],
)
def test_a_failed_preview_offers_the_remedy_that_it_names(user, cnn, options, button):
    user.document.set_recipe(Recipe(**options), "Options")
    user.settle()
    assert user.window.messages.plan.button.text() == button


def test_a_dropped_file_opens(user, tmp_path):
    path, dragged = save(small_cnn(), tmp_path / "модель.tflite"), QMimeData()
    dragged.setUrls([QUrl.fromLocalFile(str(path))])
    none = Qt.KeyboardModifier.NoModifier
    user.window.dropEvent(QDropEvent(QPointF(99, 99), Qt.DropAction.CopyAction, dragged, LEFT, none))
    user.wait(lambda: user.document.path == path)


def test_edits_are_not_lost_without_asking(user, cnn):
    window, project_path = user.window, cnn.with_name("kept.quantscope")
    user.click(window.controls.float16)
    for leave in (
        window.close,
        window.menus.close.trigger,
        lambda: user.open(cnn),
        window.commands.open_sample,
    ):
        with user.answering("Cancel"):
            leave()
        assert window.isVisible() and user.document.recipe.mode == "float16"
    with user.answering("Save…", project_path):
        assert window.close()
    assert read_project(project_path).recipe.mode == "float16"


@pytest.mark.usefixtures("own_children")
def test_closing_during_an_export_leaves_nothing_behind(user, cnn):
    user.click(user.window.menus.export_button, settle=False)
    user.window.shut_down()
    assert [path.name for path in cnn.parent.iterdir()] == ["cnn.tflite"]


def test_closing_asks_before_it_stops_an_export(user, cnn):
    release = threading.Event()
    user.document.exporting.start(lambda progress: _until_cancelled(progress, release), print)
    with user.answering("Keep exporting"):
        assert not user.window.close()
    with user.answering("Stop"):
        assert user.window.close()
    assert release.is_set()


def test_an_export_that_waits_for_its_preview_is_not_dropped_in_silence(user, cnn):
    window, document = user.window, user.document
    user.click(window.controls.float16, settle=False)
    user.click(window.menus.export_button, settle=False)
    assert document.is_exporting and not document.exporting.is_running
    user.click(window.controls.float16)
    assert window.messages.latest.text.text().startswith("cnn.float16.tflite was not exported")
    assert not document.is_exporting and list(cnn.parent.iterdir()) == [cnn]


def test_a_new_pair_of_models_never_keeps_the_earlier_second_one(user, cnn):
    user.document.open_other(cnn)
    user.settle()
    user.window.commands.open(cnn, cnn.with_name("absent.tflite"))
    user.settle()
    assert user.document.other is None and "absent.tflite" in user.window.messages.latest.text.text()


def _until_cancelled(progress, stopped):
    try:
        while not stopped.wait(0.005):
            progress.report("Waiting", 0.5)
    finally:
        stopped.set()


def test_cancelled_calibration_falls_back_and_can_be_tried_again(user, cnn):
    document = user.document
    document.set_samples(synthetic_samples(document.model), None)
    user.window.status.cancel.click()
    user.settle()
    assert document.current_preview and not document.calibration_samples
    user.click(user.window.messages.latest.button)
    assert document.calibration and document.current_preview


@pytest.mark.parametrize("how", ["truncated", "replaced"])
def test_a_model_that_changes_on_disk(user, cnn, how, tmp_path_factory):
    window, document = user.window, user.document
    user.click(window.controls.schemes["previous"])
    np.save(samples := tmp_path_factory.mktemp("data") / "x.npy", np.ones((2, 8, 8, 3), np.float32))
    document.sample_sets.load({"evaluation": samples})
    user.settle()
    if how == "truncated":
        user.select("stem/filter")
        os.truncate(cnn, 100)
        user.select("block/pointwise")  # too large to be among the bytes that were read ahead
        assert "changed on disk" in user.pane.empty.detail.text()
        user.click(window.menus.export_button)
        assert "changed on disk" in window.messages.latest.text.text()
        assert [path.name for path in cnn.parent.iterdir()] == ["cnn.tflite"]
    save(small_cnn(seed=1), cnn)
    user.wait(window.messages.file.isVisible)
    earlier = document.model
    user.click(window.messages.file.button)
    assert document.model is not earlier and document.recipe.hybrid_scheme == "previous"
    assert len(document.evaluation_samples) == 2
    assert document.current_preview and document.project.is_modified and not window.messages.file.isVisible()


def test_names_stay_text(user, tmp_path):
    graph = Graph(name=MARKUP)
    result = graph.dense(graph.input((1, 64)), 64, name=MARKUP)
    user.open(graph.save(tmp_path / f"{ITALIC}x.tflite", result))
    window, table = user.window, user.window.tabs.show_tab("Tensors").table
    user.settle()
    labels = [label for label in window.findChildren(QLabel) if "<" in label.text() or ITALIC in label.text()]
    assert len(labels) >= 4 and all(label.textFormat() is Qt.TextFormat.PlainText for label in labels)
    tips = [widget.toolTip() for widget in window.findChildren(QWidget) if "big" in widget.toolTip()]
    tips += [
        index.data(Qt.ItemDataRole.ToolTipRole)
        for index in (table.selectedIndexes()[0], window.tree.view.currentIndex())
    ]
    assert len(tips) >= 4 and all(MARKUP in QTextDocumentFragment.fromHtml(tip).toPlainText() for tip in tips)
    window.commands.output.touch()
    with user.answering("Cancel") as asked:
        user.click(window.menus.export_button)
    assert asked[0][0].startswith(f"{ITALIC}x.dynamic") and asked[0][1] is Qt.TextFormat.PlainText


@pytest.mark.usefixtures("own_children")
def test_twenty_models_leave_nothing_behind(user, cnn):
    user.window.tabs.show_tab("Tensors")
    user.click_tab(user.pane.tabs, "Values")
    files, counts = [], []
    for _ in range(20):
        user.open(cnn)
        files.append(weakref.ref(user.document.model.file))
        user.window.commands.close_model()
        user.settle()
        counts.append((threading.active_count(), len(QApplication.allWidgets())))
    assert counts[-1] <= counts[1]
    user.wait(lambda: not any(file() for file in files))
