import numpy as np
import pytest

from quantscope.quant.numerics.values import real_values
from quantscope.quant.recipe.recipe import Recipe
from support.builder import Graph, save
from support.control_flow import branch_model

ROWS = np.random.default_rng(0).random((12, 40), np.float32)
GAINS = np.r_[50, np.ones(39)].astype(np.float32)
HIDDEN = ROWS * GAINS


@pytest.fixture
def opened(user, tmp_path):
    """A model whose activation "hidden" is its input, with one channel 50 times as large."""
    graph = Graph()
    hidden = graph.dense(graph.input((1, 40)), weight=graph.constant(np.diag(GAINS), name="w"), bias=None)
    hidden.name = "hidden"
    user.open(graph.save(tmp_path / "gains.tflite", graph.dense(hidden, 40)))
    np.save(tmp_path / "rows.npy", ROWS)
    user.select("hidden")
    return tmp_path / "rows.npy"


@pytest.fixture
def calibrated(user, opened):
    recipe = Recipe(mode="int8", activation_range="minmax", weight_range="minmax", rounding="nearest")
    user.document.sample_sets.load({"calibration": opened})
    user.settle()
    user.document.set_recipe(recipe, "Quantize")
    user.settle()


def shown(user):
    return real_values(user.document.plot_figures.stored.values)


def test_every_plot_asks_for_samples_and_then_shows_them(user, opened):
    titles = [user.pane.tabs.tabText(n) for n in range(user.pane.tabs.count())]
    for title in titles:
        user.click_tab(user.pane.tabs, title)
        assert user.pane.add_data.isVisible() and not user.pane.stepper.isVisible()
    user.document.sample_sets.load({"evaluation": opened})
    user.settle()
    for title in titles:
        user.click_tab(user.pane.tabs, title)
        assert user.pane.page.isVisible() and user.pane.stepper.isVisible() and user.pane.caption.text()


def test_the_arrows_follow_one_sample_and_the_cross_goes_back_to_all(user, calibrated):
    figures, stepper = user.document.plot_figures, user.pane.stepper
    assert stepper.label.text() == "Calibration" and figures.distribution.is_estimate
    user.click(stepper.back)
    assert stepper.label.text() == "Sample 12 of 12" and np.allclose(shown(user), HIDDEN[11])
    assert user.pane.page.counts.total == pytest.approx(40, abs=1)
    assert "with earlier layers' errors" in user.pane.caption.text()
    assert len(user.pane.page.lanes.brackets()) == 4
    user.click(stepper.clear)
    assert stepper.label.text() == "Calibration" and figures.distribution.is_estimate


def test_the_picture_starts_on_the_first_sample_and_follows_the_recipe(user, calibrated):
    user.click_tab(user.pane.tabs, "Picture")
    plot, stepper = user.pane.page, user.pane.stepper
    assert stepper.label.text() == "Sample 1 of 12"
    assert np.allclose(plot.frame.picture.planes[0].ravel(), HIDDEN[0])
    user.click(stepper.forward)
    assert np.allclose(plot.frame.picture.planes[0].ravel(), HIDDEN[1])
    error = np.abs(plot.frame.picture.planes[2]).max()
    user.document.set_recipe(Recipe(mode="float16"), "Halve")
    user.settle()
    assert np.allclose(plot.frame.picture.planes[0].ravel(), HIDDEN[1])
    assert error > 0.05 and len(plot.frame.panels) == 1  # float16 holds these weights exactly


def test_quick_steps_end_on_the_last_sample(user, calibrated):
    for _ in range(7):
        user.click(user.pane.stepper.forward, settle=False)
    user.settle()
    assert np.allclose(shown(user), HIDDEN[6])


def test_a_sample_from_elsewhere_is_named_in_plain_text(user, calibrated):
    chosen = user.document.chosen_sample
    chosen.choose(next(iter(chosen.samples))._replace(inputs=(np.ones((1, 40), np.float32),), name="<b>x"))
    user.click_tab(user.pane.tabs, "Values")
    assert user.pane.stepper.label.text() == "<b>x"
    assert user.pane.page.table.model().index(0, 1).data() == "50"


def test_channels_show_the_one_that_sets_the_scale(user, calibrated):
    user.click_tab(user.pane.tabs, "Channels")
    channels = user.document.plot_figures.channels
    assert user.pane.stepper.label.text() == "12 samples"
    assert user.pane.caption.text().startswith("40 channels on axis 1  ·  widest 50")
    assert np.allclose(channels.high, HIDDEN.max(0)) and np.allclose(channels.low, HIDDEN.min(0))
    assert channels.sqnr_db[0] > 40 > 25 > channels.sqnr_db[1:].max()
    assert np.allclose(channels.limits[1], HIDDEN.max(), rtol=0.01)
    user.click(user.pane.stepper.forward)
    assert np.allclose(user.document.plot_figures.channels.high, HIDDEN[0])


def test_nothing_runs_while_the_plots_are_hidden(user, calibrated):
    user.pane.hide()
    user.document.chosen_sample.go_to(3)
    user.settle()
    assert user.document.plot_figures.scope is None
    user.pane.show()
    user.settle()
    assert np.allclose(shown(user), HIDDEN[3])


def test_a_cancelled_run_says_so_and_the_next_sample_runs(user, calibrated):
    chosen = user.document.chosen_sample
    chosen.choose(next(iter(chosen.samples)), 0)
    next(job for job in user.document.jobs.shown if job.title == "Running the model").cancel()
    user.settle()
    assert user.pane.empty.isVisible() and "cancelled" in user.pane.empty.detail.text()
    user.click(user.pane.stepper.forward)
    assert np.allclose(shown(user), HIDDEN[1])


def test_a_branch_that_the_sample_does_not_take_says_so(user, tmp_path):
    user.open(save(branch_model(), tmp_path / "if.tflite"))
    np.savez(tmp_path / "both.npz", np.array([[False], [True]]), np.ones((2, 4), np.float32))
    user.document.sample_sets.load({"evaluation": tmp_path / "both.npz"})
    user.document.select(user.document.model.subgraphs[1].outputs[0])
    user.settle()
    assert user.pane.empty.isVisible() and "path not taken" in user.pane.empty.detail.text()
    user.click(user.pane.stepper.forward)
    assert user.pane.page.isVisible() and list(shown(user)) == [2] * 4


def test_an_activation_that_stays_float_has_only_the_errors_of_earlier_layers(user, opened):
    user.document.sample_sets.load({"calibration": opened})
    user.document.select(user.document.model.subgraphs[0].outputs[0])
    user.click_tab(user.pane.tabs, "Error")
    assert user.pane.empty.title.text() == "Not rounded"
    user.click(user.pane.stepper.forward)
    assert user.pane.page.isVisible() and "with earlier layers' errors" in user.pane.caption.text()
    user.document.select(user.document.model.subgraphs[0].inputs[0])
    user.settle()
    assert user.pane.empty.isVisible() and user.pane.empty.title.text() == "No error"
