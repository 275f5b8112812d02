"""A tensor reduced to a view, against the same done plainly."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from quantscope.quant.analysis.arrangement import activation_arrangement, weight_arrangement
from quantscope.quant.analysis.picture import View, reduce_to_view
from quantscope.quant.analysis.stored import Stored
from quantscope.quant.numerics.formats import INT4
from quantscope.quant.numerics.values import float_constant, real_values
from quantscope.schema.files import read_model
from support.builder import Graph, small_cnn
from support.shared import corpus_model, shared


def arranged(values):
    """As an inner activation of that shape."""
    graph = Graph()
    tensor = graph.tensor(values.shape)
    graph.model()
    return activation_arrangement(tensor, values.shape)


def mosaic(values, picture):
    """Every value in its place, with zeros where there is none."""
    arrangement, across, down = picture[:3]
    flat = np.zeros(across.tiles * down.tiles * across.size * down.size, np.float32)
    flat[: values.size] = values.transpose(arrangement.order).ravel()
    tiles = flat.reshape(down.tiles, across.tiles, down.size, across.size)
    return tiles.swapaxes(1, 2).reshape(down.tiles * down.size, -1)


shapes = st.lists(st.integers(1, 14), max_size=4).map(tuple) | st.tuples(st.integers(60, 900))
shares = st.floats(-0.5, 1.5)
views = st.builds(View, st.integers(1, 70), st.integers(1, 70), st.floats(1, 40), st.tuples(shares, shares))


@settings(deadline=None, max_examples=150)
@given(shapes, views, st.integers(1, 3))
def test_each_cell_holds_its_value_farthest_from_zero(shape, view, least_cell):
    values = np.asarray(np.random.default_rng(0).standard_normal(shape), np.float32)
    encoding = INT4.fit(-2, 2)
    after = encoding.round_trip(values.reshape(1, -1)).reshape(shape)
    picture = reduce_to_view(
        Stored(float_constant("w", values), encoding), arranged(values), view, least_cell
    )
    rows, columns = picture.rows.edges, picture.columns.edges
    for plane, true in zip(picture.planes, (values, after, after - values), strict=True):
        whole = mosaic(np.asarray(true), picture)
        for row, column in np.ndindex(plane.shape[:2]):
            cell = whole[rows[row] : rows[row + 1], columns[column] : columns[column + 1]]
            assert plane[row, column, 0] in cell and abs(plane[row, column, 0]) == np.abs(cell).max()
    for row, column in np.argwhere(picture.is_filled)[::7]:
        position = picture.arrangement.position(*picture.place(row, column))
        assert values[position] == mosaic(values, picture)[rows[row], columns[column]]


@settings(deadline=None, max_examples=150)
@given(shapes, st.integers(1, 300), st.integers(1, 300), st.integers(1, 3), st.integers(0, 10**6))
def test_the_whole_view_leaves_no_value_out(shape, width, height, least_cell, place):
    values = np.ones(shape, np.float32)
    values.flat[place % values.size] = -9
    stored = Stored(float_constant("w", values))
    picture = reduce_to_view(stored, arranged(values), View(width, height), least_cell)
    assert picture.planes[0].min() == -9


@pytest.mark.parametrize("odd", [-50, np.nan, np.inf])
def test_one_value_in_millions_shows(odd):
    values = np.random.default_rng(0).standard_normal((3000, 700), np.float32)
    values[1871, 433] = odd
    picture = reduce_to_view(Stored(float_constant("w", values)), arranged(values), View(100, 80))
    ((row, column, _),) = np.argwhere(~(np.abs(picture.planes[0]) < 10))
    assert picture.rows.edges[row] <= 1871 < picture.rows.edges[row + 1]
    assert picture.columns.edges[column] <= 433 < picture.columns.edges[column + 1]


def test_filters_are_tiles_and_other_weights_have_a_row_for_each_channel():
    found = {t.name: weight_arrangement(t)[2:] for t in small_cnn().tensors() if t.data}
    assert found["stem/filter"] == (48, 3, 3, 3, "filter")
    assert found["block/depthwise"] == (48, 5, 5, 1, "filter")
    assert found["block/pointwise"] == (1, 48, 48, 1, "")
    assert found["head/weights"] == (1, 10, 48, 1, "")


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((1, 12, 10, 32), (32, 12, 10, 1, "feature map")),
        ((1, 4, 50, 50), (4, 50, 50, 1, "slice")),
        ((1, 99, 64), (1, 99, 64, 1, "")),
        ((1, 1, 1, 1001), (1, 32, 32, 1, "")),
        ((1, 10), (1, 3, 4, 1, "")),
    ],
)
def test_activations(shape, expected):
    assert arranged(np.empty(shape))[2:] == expected


def test_a_frozen_graphs_filters_end_with_their_channels():
    model = read_model(shared("corpus/graphdef/kws_ds_cnn_s.pb"))
    weight = next(t for t in model.tensors() if t.data and t.shape == (10, 4, 1, 64))
    assert weight_arrangement(weight)[2:] == (64, 10, 4, 1, "filter")


def test_a_sparse_weight_is_unpacked():
    weight = max(
        (t for t in read_model(corpus_model("blazeface_sparse_fp16")).tensors() if t.sparsity),
        key=lambda t: t.size,
    )
    (plane,) = reduce_to_view(Stored(weight), weight_arrangement(weight), View(999, 999)).planes
    assert plane.size == math.prod(weight.shape)
    assert np.count_nonzero(plane) == np.count_nonzero(real_values(weight)) < plane.size
