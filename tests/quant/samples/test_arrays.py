import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from quantscope.quant.samples.loader import open_samples
from quantscope.quant.samples.preview import preview
from quantscope.quant.samples.request import DataError, DataPath, DataRequest
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Model, Quantization
from support.builder import Graph, per_tensor, signature

X = np.arange(5 * 4 * 6 * 3, dtype=np.float32).reshape(5, 4, 6, 3)
SHAPE = (-1, 4, 6, 3)


def values(samples, place=0):
    return np.concatenate([sample.inputs[place] for sample in samples])


@pytest.mark.parametrize(
    "saved",
    [X, X[:, None], X.astype(">f8"), X.astype(np.uint16), np.asfortranarray(X), X.transpose(0, 3, 1, 2)],
)
@pytest.mark.parametrize("name", ["данные 1.npy", "DATA.NPZ"])
def test_arrays_as_people_save_them(load, tmp_path, saved, name):
    with (tmp_path / name).open("wb") as stream:
        (np.save if name.endswith("npy") else np.savez_compressed)(stream, saved)
    samples = pickle.loads(pickle.dumps(load(tmp_path / name, SHAPE, mean=(1, 2, 3), std=(2,))))
    np.testing.assert_array_equal(values(samples), (X - np.float32([1, 2, 3])) / 2, strict=True)


@pytest.mark.parametrize("y", [[0, 2, 1, 1, 0], [[0.0], [2], [1], [1], [0]], np.eye(3)[[0, 2, 1, 1, 0]]])
def test_labels_and_the_limit(load, tmp_path, y):
    np.savez(tmp_path / "d.npz", x=X, labels=y, other=np.array([{}], object))
    assert [sample.label for sample in load(tmp_path / "d.npz", SHAPE, limit=3)] == [0, 2, 1]


def test_labels_that_the_model_cannot_give_are_a_warning(load, tmp_path):
    np.savez(tmp_path / "d.npz", x=X, y=[1, 2, 3, 1, 2])
    samples = load(tmp_path / "d.npz", SHAPE)
    assert (
        not samples.is_labelled and "has class 3, but the model's classes are 0 to 2" in samples.warnings[0]
    )


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"x": X[:, :3]}, r"takes \?×4×6×3.*each sample is 3×6×3"),
        ({"x": X[0]}, r"x\[None\]"),
        ({"a": X[:, :3], "b": X[:, :2]}, r"holds a \(5×3×6×3\), b .* Name the array input0 or x or arr_0"),
        ({"clean": X, "noisy": X}, "several arrays that fit the model: clean, noisy"),
        ({"arr_0": X[0], "arr_1": X[1, :3], "arr_2": X[2]}, 'array "arr_1" .* is 3×6×3'),
        ({"x": X, "y": [0, 1]}, "5 samples, but 2 labels"),
        ({"x": np.array([X, None], object)}, "pickled"),
        ({"x": X[:0]}, "no samples"),
    ],
)
def test_mismatches_name_their_cause(load, tmp_path, arrays, cause):
    np.savez(tmp_path / "d.npz", **arrays)
    with pytest.raises(DataError, match=cause):
        load(tmp_path / "d.npz", SHAPE)


def test_truncated_and_pickled_files_and_fractional_ids_are_refused(load, tmp_path):
    path = tmp_path / "d.npy"
    np.save(path, X / 2)
    with pytest.raises(DataError, match=r"takes int32 values, but d.npy\[0\] gives 0.5"):
        load(path, SHAPE, DType.INT32)
    for content, cause in (
        (path.read_bytes()[:-9], "truncated"),
        (pickle.dumps(X), "pickle"),
        (b"", "not a whole"),
    ):
        path.write_bytes(content)
        with pytest.raises(DataError, match=cause):
            load(path, SHAPE)


@pytest.mark.parametrize(("value", "said"), [(np.nan, "NaN"), (1e300, "infinity"), (1e9, "far outside")])
def test_odd_samples_get_a_warning(load, tmp_path, value, said):
    odd = X.astype(np.float64)
    odd[3, 0, 0, 0] = value
    np.save(tmp_path / "d.npy", odd)
    (warning,) = load(tmp_path / "d.npy", SHAPE).warnings
    assert said in warning and "d.npy[3]" in warning


@pytest.mark.parametrize(("std", "said"), [(1, ["far outside"]), (360, []), (360**2, ["a sliver"])])
def test_samples_are_held_against_the_range_of_a_quantized_input(load, tmp_path, std, said):
    np.save(tmp_path / "d.npy", X)
    warnings = load(tmp_path / "d.npy", SHAPE, DType.INT8, per_tensor(1 / 255, -128), std=(std,)).warnings
    assert all(words in warning for words, warning in zip(said, warnings, strict=True))


def test_samples_that_fit_one_of_two_stated_ranges_are_not_doubted(load, tmp_path):
    np.save(tmp_path / "d.npy", X)
    stated = replace(per_tensor(1 / 255, -128), minimum=np.float32([0]), maximum=np.float32([360]))
    samples = load(tmp_path / "d.npy", SHAPE, DType.INT8, stated, std=(1,))
    assert ("They do fit the statistics" in samples.warnings[0], samples.doubts) == (True, ())


def test_several_inputs_and_signatures(tmp_path):
    first, second = Graph("encode"), Graph("decode")
    graphs = [
        first.subgraph(first.add(first.input((1, 2), name="a"), first.input((1, 2), name="b"))),
        second.subgraph(second.softmax(second.input((1, 3), DType.INT8, quantization=per_tensor(0.5, 0)))),
    ]
    model = Model(graphs, [signature(graph.name, graph) for graph in graphs])
    np.savez(tmp_path / "e.npz", b=np.ones((2, 2)), a=np.zeros((2, 2)))
    np.save(tmp_path / "d.npy", np.full((3, 3), 1.1))
    paths = DataPath(tmp_path / "e.npz"), DataPath(tmp_path / "d.npy", "decode")
    samples = open_samples(model, DataRequest(paths))
    assert [(s.entry, [x.sum().round() for x in s.inputs]) for s in samples][:2] == [(0, [0, 2]), (1, [3])]
    assert len(samples) == 5 and preview(model, samples)[1].inputs[0].bounds == (1, 1)
    assert '"decode" has no samples' in open_samples(model, DataRequest(paths[:1])).warnings[0]


def test_a_compressed_archive_streams(load, tmp_path):
    np.savez_compressed(tmp_path / "d.npz", x=np.ones((2000, 4096), np.float32))
    tracemalloc.start()
    try:
        total = sum(sample.inputs[0].sum() for sample in load(tmp_path / "d.npz", (1, 4096)))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert total == 2000 * 4096 and peak < 2000 * 4096 * 4 / 8


Y = np.array([0, 2, 1, 1, 0])


@pytest.mark.parametrize("shape", [SHAPE, (1, 4, 6, 3), (1, -1, -1, 3)])
@pytest.mark.parametrize("split", [list, lambda x: list(x[:, None]), lambda x: [x[:5], x[5:10], x[10:]]])
def test_an_array_for_each_sample_or_batch(load, tmp_path, shape, split):
    many = np.concatenate([X, X + 1, X[:2] + 2])
    np.savez(tmp_path / "d.npz", *split(many))
    np.testing.assert_array_equal(values(load(tmp_path / "d.npz", shape)), many)


@pytest.mark.parametrize(
    "arrays",
    [
        {"x_train": X[:2] + 1, "y_train": Y[:2], "x_test": X, "y_test": Y},
        {"X_train": X, "Y_train": np.eye(3)[Y]},
        {"train_x": X, "train_y": Y},
        {"arr_0": X, "arr_1": Y},
        {"arr_0": Y, "arr_1": X},
        {"digits": Y[:, None], "pictures": X, "ids": np.arange(5) + 100},
        {"x": X, "targets": Y, "fold": Y * 0},
        {"pictures": X, "animals": np.array(["cat", "dog", "owl"])[Y]},
        {**{f"arr_{n}": x for n, x in enumerate(X)}, "labels": Y},
    ],
)
def test_samples_and_labels_under_any_names(load, tmp_path, arrays):
    np.savez(tmp_path / "d.npz", **arrays)
    samples = load(tmp_path / "d.npz", SHAPE)
    np.testing.assert_array_equal(values(samples), X)
    assert [sample.label for sample in samples] == Y.tolist() and not samples.warnings


@pytest.mark.parametrize("size", [1, 3, 5])
def test_labels_that_have_the_shape_of_samples_stay_labels(load, tmp_path, size):
    rows = X.reshape(5, -1)[:, :size] + 0.5
    np.savez(tmp_path / "d.npz", rows, np.eye(3)[Y] if size == 3 else Y)
    samples = load(tmp_path / "d.npz", (1, size))
    np.testing.assert_array_equal(values(samples), rows)
    assert [sample.label for sample in samples] == Y.tolist()


@pytest.mark.parametrize(
    ("arrays", "said"),
    [
        ({"pictures": X, "coarse": Y // 2, "fine": Y}, "coarse, fine could each hold the labels"),
        ({"arr_0": X, "arr_1": X + 1}, "arr_1 may hold more samples, or the outputs"),
    ],
)
def test_what_an_archive_leaves_open_is_a_warning(load, tmp_path, arrays, said):
    np.savez(tmp_path / "d.npz", **arrays)
    samples = load(tmp_path / "d.npz", SHAPE)
    assert len(samples) == 5 and not samples.is_labelled and said in samples.warnings[0]


def test_a_range_stored_by_an_old_converter_raises_no_alarm(load, tmp_path):
    np.save(tmp_path / "d.npy", X / 360)
    stored = Quantization(minimum=np.float32([0]), maximum=np.float32([255]))
    assert not load(tmp_path / "d.npy", SHAPE, quantization=stored).warnings
    (doubt,) = load(tmp_path / "d.npy", SHAPE, DType.UINT8, per_tensor(1, 0)).doubts
    assert doubt.code == "data-range"


@pytest.mark.parametrize(
    "arrays",
    [
        {"arr_0": X, "mean": X[0], "noisy": X + 1},
        {"arr_0": X, "x": X + 1, "x_test": X + 2},
        {"pictures": X, "mean": X[0], "std": X[1]},
        {"x": X, "labels": ["cat", "dog", "owl"]},
        {"x": X, "label": [1, 2]},
        {"arr_0": X, "arr_1": X[0]},
        {"arr_0": X[:4], "arr_1": X[4:]},
        {"arr_0": X, "arr_1": Y, "arr_2": X[:2], "arr_3": Y[:2]},
    ],
)
def test_other_arrays_do_not_disturb_the_samples(load, tmp_path, arrays):
    np.savez(tmp_path / "d.npz", **arrays)
    np.testing.assert_array_equal(values(load(tmp_path / "d.npz", SHAPE)), X)


def test_whole_numbers_before_their_targets_stay_the_samples(load, tmp_path):
    np.savez(tmp_path / "d.npz", Y, Y + 0.5)
    assert values(load(tmp_path / "d.npz", (1, 1))).ravel().tolist() == Y.tolist()


def test_numbered_arrays_beyond_the_inputs_get_a_warning(tmp_path):
    graph = Graph()
    model = graph.model(graph.add(graph.input((1, 2)), graph.input((1, 2))))
    np.savez(tmp_path / "d.npz", *np.ones((6, 1, 2)))
    (warning,) = open_samples(model, DataRequest((DataPath(tmp_path / "d.npz"),))).warnings
    assert "Only arr_0, arr_1 of" in warning
