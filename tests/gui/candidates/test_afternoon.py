"""Candidates and projects, from the first Keep to the command that repeats the export."""

import shlex
import shutil
from dataclasses import fields, replace

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication

from quantscope import quant
from quantscope.gui.state.options import OPTIONS
from quantscope.quant.cli.main import main
from quantscope.quant.project.file import read_project
from quantscope.quant.recipe.recipe import RULE_KINDS, Recipe, TensorRule
from quantscope.quant.samples.loader import open_samples
from quantscope.quant.samples.request import DataPath, DataRequest
from support.builder import save, small_cnn
from support.driver import CONTROL, cells
from support.tune_user import add_samples, open_tab, two_layers, write_samples

PLAIN = Recipe(rounding="nearest", weight_range="minmax", activation_range="minmax")  # needs no search


def files_in(folder):
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()
    }


def marked(table, title):
    model = table.model()
    column = [model.headerData(n, Qt.Orientation.Horizontal) for n in range(model.columnCount())].index(title)
    return [row for row in range(model.rowCount()) if model.index(row, column).data(Qt.ItemDataRole.FontRole)]


def watch_jobs(document):
    """The titles of all work that starts from now on."""
    titles = set()
    document.jobs.changed.connect(lambda: titles.update(job.title for job in document.jobs.shown))
    return titles


def test_the_afternoon(user, next_start, tmp_path):
    (folder := tmp_path / "monday").mkdir()
    (folder / "data").mkdir()
    window, document = user.window, user.document
    user.open(model := two_layers(folder / "dense.tflite"))
    document.set_recipe(PLAIN, "Plain")
    calibration = write_samples(folder / "data" / "calibration.npz", 16)
    add_samples(
        user, calibration=calibration, evaluation=write_samples(folder / "data" / "test.npz", 40, model)
    )
    for mode in ("dynamic", "float16", "int8"):
        user.choose(window.controls.choices["mode"], mode)
        user.click(window.menus.switcher.keep)
    assert not window.menus.switcher.keep.isEnabled()

    user.choose(window.menus.switcher.choice, "dynamic")
    tune = open_tab(user, "Tune")
    user.click(tune.picks_mode)
    user.type(tune.limit.field, "6kB")
    user.click(tune.card.keep)
    points, headline = cells(tune.points), (tune.headline.title.text(), tune.headline.detail.text())
    tab = open_tab(user, "Candidates")
    user.click_row(tab.table, tab.table.model().index(3, 0))
    tuned, figures = document.recipe, cells(tab.table)
    assert tuned == document.searches.result.best.trial.recipe and {r.author for r in tuned.tensors} == {
        "tune"
    }
    assert (marked(tab.table, "Size"), marked(tab.table, "SQNR")) == ([3], [1])
    assert all(cell for row in figures for cell in row) and len(tab.chart.labels) == 4
    user.select("second")
    document.searches.device.type("ram", "32KiB")
    with user.answering("Save…", folder / "work"):
        assert window.close()

    moved = folder.rename(tmp_path / "tuesday")
    before, user = files_in(moved), next_start()
    window, document, started = user.window, user.document, watch_jobs(user.document)
    with user.answering():
        user.open(project := moved / "work.quantscope")
    tune = open_tab(user, "Tune")
    assert cells(tune.points) == points and not tune.banner.isVisible() and tune.card.loaded.isVisible()
    assert (tune.headline.title.text(), tune.headline.detail.text()) == headline
    assert tune.limit.field.text() == "6kB" and not tune.picks_mode.isChecked()
    assert document.searches.base == PLAIN and document.searches.device.typed["ram"] == "32KiB"
    tab = open_tab(user, "Candidates")
    assert cells(tab.table) == figures and document.recipe == tuned and document.selection.name == "second"
    assert started == {"Opening", "Calibrating", "Planning"}  # the preview of the recipe in use, and no more
    assert files_in(moved) == before and not window.isWindowModified()
    assert window._settings.recent_files[0] == project

    user.click_row(tab.table, tab.table.model().index(2, 0), CONTROL)
    assert document.recipe == tuned and "on 40 samples" in tab.details.words.text()
    differences = {line[0]: tuple(line[1:]) for line in tab.details.lines}
    assert differences["Mode"] == ("int8", "dynamic") and "Accuracy" in differences
    assert [cell[:4] for cell in differences["Stores <b>first</b>"]] == ["int8", "int4"]

    (exports := tmp_path / "exports").mkdir()
    with user.answering(exports):
        user.click(tab.export)
    assert window.messages.latest.message.text.startswith("Exported 2 of 2 candidates.")
    integer, exported = (next(exports.glob(name)) for name in ("dense.int8.tflite", "*tuned*"))
    assert exported.stat().st_size == document.candidates.present.figures.size <= 6000
    window.menus.handover.copy_command("posix")
    assert main([*shlex.split(QGuiApplication.clipboard().text())[1:], "--no-verify"]) == 0
    assert window.commands.output.read_bytes() == exported.read_bytes()
    assert main(["quantize", str(project), "--force", "--no-verify"]) == 0
    assert window.commands.output.read_bytes() == exported.read_bytes()
    report = quant.quantize(project, candidate="int8")
    assert (moved / "dense.int8.tflite").read_bytes() == integer.read_bytes()
    kept = document.candidates.named("int8").figures
    assert (report["verdict"]["grade"], report["task"]["value"]) == (kept.grade, kept.value)

    user.click_row(tab.table, tab.table.model().index(1, 0))
    assert document.recipe.mode == "float16" and window.isWindowModified()
    user.press(Qt.Key.Key_Z)
    assert document.recipe == tuned and not window.isWindowModified()
    document.sample_sets.remove(["evaluation"])
    user.settle()
    assert {row[2] for row in cells(tab.table)} == {"Stale"} and "data changed" in document.searches.staleness
    assert [row[1] for row in cells(tab.table)] == [row[1] for row in figures] and not marked(
        tab.table, "Size"
    )
    add_samples(user, evaluation=moved / "data" / "test.npz")
    assert cells(tab.table) == figures and not document.searches.staleness


@pytest.fixture
def project(user, next_start, tmp_path):
    """A saved project that is open, with data, a rule and a candidate."""
    (folder := tmp_path / "work").mkdir()
    user.open(two_layers(folder / "dense.tflite"))
    add_samples(user, evaluation=write_samples(folder / "test.npz", 4))
    rules = [TensorRule(0, 1, "<b>first</b>", (64, 64), "int4"), TensorRule(name="second", type="float16")]
    user.document.set_recipe(replace(PLAIN, tensors=rules), "Rules")
    user.press(Qt.Key.Key_K)
    with user.answering(folder / "work.quantscope"):
        user.press(Qt.Key.Key_S)
    return folder / "work.quantscope"


def test_what_is_missing_or_changed_is_asked_about_and_nothing_is_lost(user, project, tmp_path):
    document, saved, folder = user.document, read_project(project), project.parent
    content, tab = project.read_bytes(), user.window.tabs.show_tab("Candidates")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    document.close_model()
    for name in ("dense.tflite", "test.npz"):
        shutil.move(folder / name, elsewhere)
    with user.answering("Cancel") as asked:
        user.open(project)
    assert "dense.tflite is missing" in asked[0][0] and document.model is None
    with user.answering("Find it…", elsewhere / "dense.tflite"):  # The samples are found beside it.
        user.window.commands.take_dropped([project])
        user.settle()
    assert document.evaluation_samples and not tab.table.rows[0].state and document.project.is_modified

    document.close_model()
    shutil.move(elsewhere / "dense.tflite", folder)
    with user.answering("Go on without"):
        user.open(project)
    assert tab.table.rows[0].state == "Stale" and project.read_bytes() == content
    user.press(Qt.Key.Key_S)
    assert read_project(project) == saved

    document.close_model()
    shutil.move(elsewhere / "test.npz", folder)
    retrained = two_layers(tmp_path / "new.tflite", outlier=2).read_bytes().replace(b"second", b"other!")
    (folder / "dense.tflite").write_bytes(retrained.replace(b"first", b"third"))
    with user.answering("Use it as it is") as asked:
        user.open(project)
    assert "structure is the same" in asked[0][0] and "The model" in tab.banner.detail.text()
    assert [(rule.name, rule.type) for rule in document.recipe.tensors] == [("<b>third</b>", "int4")]
    assert "The rule for second (float16) is set aside" in user.window.messages.latest.message.text
    assert document.current_preview and tab.details.lines[0][0] == "Does not fit"

    with user.answering(two_layers(tmp_path / "old.tflite")):
        user.window.commands.projects.replace_model()
        user.settle()
    assert document.candidates.items == saved.candidates and not tab.table.rows[0].state


def offer_recovery(user):
    user.window.commands.projects.offer_recovery()
    user.settle()


def test_a_crash_loses_nothing_and_a_close_leaves_nothing(user, next_start, project):
    folder, recovery = user.window._settings.folder / "recovery", user.window.commands.projects.recovery
    with user.answering("<i>mine"):
        user.window.messages.latest.dismiss()
        user.click(user.window.tabs.show_tab("Candidates").rename)
    user.click(user.window.controls.float16)
    recovery.waiting.start(0)
    user.wait(lambda: list(folder.glob("*.quantscope")))
    user.settle()
    work, second = (user.document.recipe, user.document.candidates.items), next_start()
    with second.answering():  # The first window still runs.
        offer_recovery(second)

    user.window.shut_down()
    with second.answering("Cancel") as asked:
        offer_recovery(second)
    with second.answering("Recover"):
        offer_recovery(second)
    assert "work on work.quantscope" in asked[0][0]
    document = second.document
    assert (document.recipe, document.candidates.items) == work and document.evaluation_samples
    assert document.project.path == project and second.window.isWindowModified()
    with second.answering("Save…", "Replace"):
        assert second.window.close()
    assert list(folder.iterdir()) == [] and read_project(project).candidates[0].name == "<i>mine"


def test_a_bad_project_is_left_as_it_is_and_so_is_what_is_open(user, cnn):
    start = '{"format": "quantscope-project", "version": '
    for content, said in (
        (start + '1, "model": {"pa', "cut off"),
        (start + '1, "modle": {}}', 'Did you mean "model"'),
        (start + "2}", "Update Quantscope"),
    ):
        (bad := cnn.with_name("bad.quantscope")).write_text(content, "utf-8", newline="")
        user.open(bad)
        assert said in user.window.messages.latest.message.text
        assert bad.read_text("utf-8") == content
        assert user.document.path == cnn and not user.document.project.path


def test_another_tools_file_is_kept_and_never_replaced(user, next_start, cnn):
    tab, other = (
        user.window.tabs.show_tab("Candidates"),
        save(small_cnn(seed=1), cnn.with_name("theirs.tflite")),
    )
    content = other.read_bytes()
    with user.answering(other):
        user.click(tab.add_file)
    assert cells(tab.table)[0][:3:2] == ("theirs.tflite", "Poor")
    user.document.export(other, replace=True)
    user.settle()
    assert "never replaced" in user.window.messages.latest.message.text and other.read_bytes() == content
    user.click_row(tab.table, tab.table.model().index(0, 0))
    with user.answering(cnn.with_name("copy.tflite")):
        user.click(tab.export)
    assert cnn.with_name("copy.tflite").read_bytes() == content
    kept = user.document.candidates.items
    user.click(tab.remove)
    assert tab.empty.isVisible()
    user.click(user.window.messages.latest.button)
    assert user.document.candidates.items == kept
    save(small_cnn(seed=2), other)
    user.wait(lambda: tab.table.rows[0].state == "Stale")
    assert "file changed" in tab.banner.detail.text()


def test_every_option_of_a_recipe_is_named_in_words(user, cnn):
    assert OPTIONS.keys() == {field.name for field in fields(Recipe)} - RULE_KINDS.keys()
    controls, tab = user.window.controls, user.window.tabs.show_tab("Candidates")
    user.click(controls.more)
    user.click(controls.boxes["strip_provenance"])
    user.press(Qt.Key.Key_K)
    assert tab.details.lines[1:] == [("Strip the record", "on")]


def test_figures_go_stale_when_labels_or_a_folder_change_on_disk(user, tmp_path):
    document, tab = user.document, user.window.tabs.show_tab("Candidates")
    (folder := tmp_path / "samples").mkdir()
    for name in "ab":
        np.save(folder / f"{name}.npy", np.ones(64, np.float32))
    (labels := tmp_path / "labels.csv").write_text("a,0\nb,1")
    user.open(two_layers(tmp_path / "dense.tflite"))
    request = DataRequest((DataPath(folder),), labels)
    document.sample_sets.put(["evaluation"], request, open_samples(document.model, request))
    user.press(Qt.Key.Key_K)
    labels.write_text("a,10\nb,1")
    document.footing.looking.emit()
    assert tab.table.rows[0].state == "Stale" and "Reload" in tab.banner.detail.text()
    assert not tab.measure.isEnabled()
    user.press(Qt.Key.Key_R)
    user.click(tab.measure)
    assert not tab.table.rows[0].state
    np.save(folder / "b.npy", np.ones(64, np.float64))
    QGuiApplication.instance().applicationStateChanged.emit(Qt.ApplicationState.ApplicationActive)
    user.settle()
    assert tab.table.rows[0].state == "Stale"


def test_a_pair_is_run_again_when_its_file_changes(user, cnn):
    tab, other = user.window.tabs.show_tab("Candidates"), save(small_cnn(), cnn.with_name("theirs.tflite"))
    user.press(Qt.Key.Key_K)
    user.document.candidates.keep(other)
    user.settle()
    user.click_row(tab.table, tab.table.model().index(1, 0), CONTROL)
    assert tab.details.pairings.result.comparison.sqnr_db > 30
    save(small_cnn(seed=1), other)
    user.document.footing.looking.emit()
    user.settle()
    assert tab.details.pairings.result.comparison.sqnr_db < 30
