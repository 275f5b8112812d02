"""Each viewer, on two small models whose difference is known."""

import numpy as np
import pytest
import soundfile
from PIL import Image

from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.metrics.request import BoxRequest, TaskRequest
from quantscope.quant.pipeline.evidence import Evidence
from quantscope.quant.pipeline.viewing import open_viewing
from quantscope.quant.samples.loader import open_samples
from quantscope.quant.samples.request import DataPath, DataRequest
from quantscope.quant.views.anchors import anchor_cells
from quantscope.quant.views.pixels import CHANGED
from quantscope.quant.views.saving import save
from quantscope.quant.views.viewer import Scene
from quantscope.schema.dtypes import DType
from quantscope.schema.files import read_model
from support.builder import Graph
from support.echoes import echo, save_detections

RANDOM = np.random.default_rng(0)


@pytest.fixture
def look(worker, tmp_path):
    """The survey of the first output, and a function that gives a sample's view."""

    def look(samples, shift, kind, boxes=None, **request):
        np.save(tmp_path / "x.npy", samples.astype(np.float32))
        shape = (1, *samples.shape[1:])
        original, other = (
            read_model(echo(tmp_path / f"{n}.tflite", shape, by)) for n, by in enumerate((0, shift))
        )
        opened = open_samples(original, DataRequest((DataPath(tmp_path / "x.npy"),), **request))
        task = TaskRequest(((None, kind),), boxes=boxes or BoxRequest())
        viewing = open_viewing(Statistics(original), Evidence(None, opened, task), worker, None)
        (viewer,), (survey,) = viewing.viewers, viewing.survey(other, worker)

        def view(position, shows_all=False, choice=None, threshold=None):
            shown = viewing.show(other, viewer, viewing.stored, position, worker)
            return viewer.view(Scene(shown, viewing.stored, survey, choice), shows_all, threshold)

        return survey, view

    return look


def test_classes_that_are_confused(look):
    survey, view = look(np.array([[0.9, 0.1, 0], [0.5, 0.4, 0.1], [0, 0, 1]] * 2), [0, 0.2, 0], "classes")
    assert (survey.select("changed", None), survey.select("file", 2)) == ([1, 4], [2, 5])
    assert view(1).summary == "class 0 became class 1."
    assert view(1).rows[0][1].bars[1][:3] == ("class 1", pytest.approx(0.4), pytest.approx(0.6))
    classes, confused = view(1, True).rows[0]
    assert classes.rows[0] == ("class 0", "4", "2", "0") and confused.rows == (("class 0 → class 1", "2"),)


def test_scores_at_another_threshold(look):
    survey, view = look(np.array([[0.55, 0.1], [0.9, 0.45]]), [-0.1, 0.1], "scores")
    assert [note.caption for note in survey.notes] == ["1 lost", "1 new"]
    assert view(0, threshold=0.3).summary == "At a threshold of 0.3: 1 kept."


def test_boxes_that_are_lost_new_and_moved(look, tmp_path):
    table = np.load(save_detections(tmp_path / "table.npy"))
    shift = np.zeros((20, 5))
    shift[0, 4], shift[1, 0], shift[2, 4] = -0.5, 0.02, 0.8
    survey, view = look(table, shift, "boxes", BoxRequest("centres"))
    assert survey.notes[0].caption == "1 lost, 1 new, 1 moved"
    before, after, changes = (pane.marks for pane in view(0).rows[0][0].panes)
    assert (len(before), len(after)) == (2, 2)
    assert [mark.role for mark in changes] == ["before", "moved", "new", "lost"]
    assert changes[-1].corners == pytest.approx((0.1, 0.2, 0.3, 0.4))
    turned = look(table, shift, "boxes", BoxRequest("centres", is_y_first=True))[1](0)
    assert turned.rows[0][0].panes[2].marks[-1].corners == pytest.approx((0.2, 0.1, 0.4, 0.3))
    undecoded = look(table, shift, "boxes", BoxRequest("offsets"))[1](0)
    assert "cannot be drawn" in undecoded.summary and undecoded.rows[0][1].bars[0].remark == "lost"


def test_anchors_lie_in_the_cells_of_their_heads():
    graph = Graph()
    heads = [graph.input((1, 2, 4, 2)), graph.input((1, 1, 1, 3))]
    flat = [
        graph.op("RESHAPE", [head, graph.constant([1, -1, 1], DType.INT32)], (1, head.size, 1))
        for head in heads
    ]
    scores = graph.op("CONCATENATION", flat, (1, 19, 1), "ConcatenationOptions", axis=1)
    graph.model(scores)
    cells = anchor_cells(scores, 1)
    assert cells[[0, 1, 10, 18]].tolist() == [[0, 0, 0.25, 0.5]] * 2 + [[0.25, 0.5, 0.5, 1], [0, 0, 1, 1]]


def test_a_mask_s_changed_pixels(look):
    masks, shift = np.full((2, 8, 8, 1), 0.1), np.zeros((8, 8, 1))
    masks[0, :4], masks[1, 4:], shift[0] = 0.6, 0.9, -0.2
    survey, view = look(masks, shift, "mask")
    pictures = view(0).rows[0][0]
    assert (pictures.panes[2].picture == CHANGED).all(axis=2).sum(axis=1).tolist() == [8] + [0] * 7
    assert pictures.keys[0][1] == "foreground, IoU 0.75" and survey.select("changed", None) == [0]
    assert view(0, True).rows[0][0].bars[0][:3] == ("foreground", 56 / 64, 0.75)


def test_values_open_on_their_worst_column(look):
    values = RANDOM.normal(size=(30, 3)) * [1000, 1, 1]
    _, view = look(values, [1, 0, 0.5], "values")
    shown = view(4)
    assert shown.choices[shown.choice] == "Column 2"
    residuals = shown.rows[0][1]
    assert residuals.series[0].y == pytest.approx([0.5] * 30, abs=1e-5)
    assert residuals.marked[0] == pytest.approx([values[4, 2]]) and residuals.positions.tolist() == list(
        range(30)
    )
    assert view(4, choice=0).rows[0][1].series[0].y == pytest.approx([1] * 30, abs=1e-3)


def test_a_picture_s_difference_is_amplified_and_saved(look, tmp_path):
    pictures = RANDOM.random((2, 8, 12, 3))
    view = look(pictures, 0.01, "signal")[1](1)
    assert (view.summary, view.rows[0][0].panes[2].title) == ("PSNR 40.0 dB.", "Difference × 64")
    save(view.files[0], tmp_path / "out.png")
    with Image.open(tmp_path / "out.png") as saved:
        assert np.abs(np.array(saved) - 255 * pictures[1]).max() < 0.51


def test_a_stream_s_sound_and_its_error_over_time(look, tmp_path):
    frames = 0.5 * np.sin(np.arange(8 * 256) / 5).reshape(8, 256) * np.logspace(0, -1.75, 8)[:, None]
    _, view = look(frames, 0.01, "signal", stream=True)
    (_, over_time), (spectrograms,) = view(3).rows
    assert np.diff(over_time.series[0].y) == pytest.approx([-5] * 7, abs=0.3)
    assert over_time.marked[0].tolist() == [3] and len(spectrograms.panes) == 3
    save(view(3).files[1], tmp_path / "out.wav")
    assert soundfile.read(tmp_path / "out.wav")[0] == pytest.approx(frames.ravel() + 0.01, abs=1e-6)


def test_spectra_come_worst_first_by_their_captions_with_the_difference_amplified(look):
    spectra = np.linspace(0.5, 1, 64) * np.array([[0.5], [0.125], [1], [0.25]])
    survey, view = look(spectra, 0.01, "signal", stream=True)
    assert survey.worst_first.tolist() == [1, 3, 0, 2]
    assert view(0).rows[0][0].panes[2].title == "Difference × 64"


def test_an_embedding_s_neighbours(look):
    angles = np.linspace(0, 3, 12)
    vectors = np.column_stack([np.cos(angles), np.sin(angles), np.zeros((12, 2))])
    (before,), (after,) = look(vectors, 0, "embedding")[1](0).rows
    assert (
        [tile.position for tile in before.tiles]
        == [tile.position for tile in after.tiles]
        == [None, *range(1, 7)]
    )
    vectors[:, 0] *= RANDOM.uniform(0.1, 3, 12)
    (before,), _ = look(vectors, [4, 0, 0, 0], "embedding")[1](0).rows
    assert "lost" in [tile.role for tile in before.tiles]
