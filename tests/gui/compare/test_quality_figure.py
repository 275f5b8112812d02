import os
from dataclasses import replace

import pytest

from quantscope.gui.state import request
from quantscope.gui.state.quality import bounded_count
from quantscope.quant.base import text
from support.builder import Graph, save, small_cnn
from support.children import has_children
from support.compare_user import save_pictures


@pytest.fixture
def quality_delay():
    return 50


@pytest.mark.usefixtures("own_children")
def test_it_follows_the_recipe_and_the_data_in_one_child(user, tmp_path):
    quality, document = user.quality, user.document
    user.open(save(small_cnn(), tmp_path / "net.tflite"))
    user.until_it_says(user.figure, "dB on synthetic inputs")
    first, child = quality.result.sqnr_db, quality._worker.call(os.getpid)

    user.press(user.window, "float16")
    assert user.texts(user.figure) == f"Unknown: {text.decibels(first)} on synthetic inputs (stale)"
    user.until(lambda: "stale" not in user.texts(user.figure))
    assert quality.result.sqnr_db > first + 10

    user.evaluate_on(save_pictures(tmp_path / "x.npz", 300))
    assert "(stale)" in user.texts(user.figure)
    user.until_it_says(user.figure, "agreement 1.000 on 200 samples")
    assert quality._worker.call(os.getpid) == child

    document.set_recipe(replace(document.recipe, mode="int8"), "Mode")  # refused without calibration
    user.until(lambda: document.preview_error)
    assert "(stale)" in user.texts(user.figure) and not quality.is_running
    assert "The recipe has no result" in user.texts(user.compare_tab())
    document.close_model()
    user.until(lambda: document.jobs.is_idle)
    assert user.texts(user.figure) == "" and not has_children()


def test_calibration_samples_stand_in_for_evaluation_samples(user, tmp_path):
    user.open(save(small_cnn(), tmp_path / "net.tflite"))
    user.document.sample_sets.load({"calibration": save_pictures(tmp_path / "x.npz", 20)})
    user.until_it_says(user.figure, "on 5 samples")
    tab = user.compare_tab()
    assert not user.result().synthetic
    assert "on 20 calibration samples" in user.texts(tab)
    user.click_tab(tab.pages, "Summary")
    assert "5 samples held out from calibration" in user.texts(tab)


def test_evaluation_samples_that_also_calibrated_are_left_out_of_both_figures(user, tmp_path):
    user.open(save(small_cnn(), tmp_path / "net.tflite"))
    # The larger file starts with the same twenty pictures.
    seen, mixed = save_pictures(tmp_path / "seen.npz", 20), save_pictures(tmp_path / "mixed.npz", 32)
    user.document.sample_sets.load({"calibration": seen, "evaluation": mixed})
    user.until(lambda: user.document.calibration and user.document.current_preview)
    user.until(lambda: user.quality.result and not user.quality.staleness)
    user.until_it_says(user.figure, "on 12 samples")
    tab = user.compare_tab()
    assert user.result().samples == 12
    assert user.result().sqnr_db == pytest.approx(user.quality.result.sqnr_db)
    user.click_tab(tab.pages, "Summary")
    assert "Left out, since they also calibrated the file: 20 samples." in user.texts(tab)


def test_a_large_model_runs_only_when_asked(user, tmp_path, monkeypatch):
    monkeypatch.setattr(request, "_LARGE_BYTES", 1000)
    user.open(save(small_cnn(), tmp_path / "net.tflite"))
    assert "Nothing is compared yet" in user.texts(user.compare_tab())
    assert user.texts(user.figure) == "Output not measured" and not user.quality.is_running
    user.press(user.figure, "Measure")
    user.until_it_says(user.figure, "dB on synthetic inputs")
    user.press(user.window, "float16")
    user.until(lambda: user.document.current_preview)
    assert "(stale)" in user.texts(user.figure) and not user.quality.is_running


def test_a_costly_model_gets_fewer_samples():
    graph = Graph()
    costly = graph.model(graph.conv(graph.input((1, 256, 256, 32)), 32))  # 604 million MACs
    assert (bounded_count(costly, True), bounded_count(small_cnn(), True)) == (4, 32)


def test_a_min_max_file_and_its_verdict_come_first_under_one_progress_bar(user, tmp_path):
    document, outputs, shown, fractions = user.document, user.document.outputs, [], []
    user.open(save(small_cnn(), tmp_path / "net.tflite"))
    user.until(lambda: document.jobs.is_idle)
    document.set_recipe(replace(document.recipe, mode="int8"), "Mode")
    document.preview_changed.connect(lambda: shown.append(document.interim_preview))
    for job in (document.calibrating, document.planning):
        job.changed.connect(lambda job=job: job.is_running and fractions.append(job.fraction or 0))
    user.until(lambda: document.preview_error)
    fractions.clear()
    status, page, passing, verdicts = user.window.status, user.compare_tab().page, set(), set()
    document.preview_changed.connect(
        lambda: (
            document.interim_preview
            and passing.add(
                (status.file_size.tone, "will have" in status.file_size.toolTip(), outputs.is_stale)
            )
        )
    )
    user.quality.changed.connect(
        lambda: (
            user.quality.is_interim
            and not user.comparisons.freshest
            and verdicts.add((page.verdict.property("level"), page.verdict.title.text().split(",")[0]))
        )
    )
    document.sample_sets.load({"calibration": save_pictures(tmp_path / "x.npz", 40)})
    user.until_it_says(user.figure, "on 10 samples (so far)")
    user.until(lambda: document.current_preview and not user.quality.staleness)
    first = next(filter(None, shown)).plan.recipe
    assert (first.activation_range, first.rounding) == ("minmax", "nearest")
    assert document.current_preview.plan.recipe != first and "so far" not in user.texts(user.figure)
    assert fractions == sorted(fractions) and fractions[-1] > 0.2
    assert passing == {("muted", False, True)} and verdicts == {("note", "So far")}
    assert status.file_size.tone == "text" and "will have" in status.file_size.toolTip()


def test_a_crowded_status_bar_drops_whole_figures_and_keeps_the_verdict(user, tmp_path):
    status = user.window.status
    user.open(save(small_cnn(), tmp_path / "net.tflite"))
    user.drop(save_pictures(tmp_path / "x.npz", 12))
    user.use_samples()
    user.until_it_says(user.figure, "on 3 samples")
    user.until(lambda: user.document.jobs.is_idle and not user.quality.is_running)
    labels = status.file_size, user.figure.label, status.runtime, status.weights, status.samples
    status.setFixedWidth(2000)
    user.until_it_says(status, "12 calibration and evaluation samples")
    status.setFixedWidth(sum(label.sizeHint().width() for label in labels[:3]) + 90)
    user.until(lambda: [label.isVisible() for label in labels] == [True, True, True, False, False])
    user.until(lambda: all(label.width() >= label.sizeHint().width() for label in labels[:3]))
