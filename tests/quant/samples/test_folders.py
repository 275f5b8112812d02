import pickle
import shutil
import zipfile

import numpy as np
import pytest
import soundfile
from PIL import Image

from quantscope.quant.samples import storage
from quantscope.quant.samples.loader import open_samples
from quantscope.quant.samples.readers.registry import is_data
from quantscope.quant.samples.request import DataError, DataPath, DataRequest
from support.builder import Graph

SHAPE = (1, 4, 6, 3)
X = np.arange(12, dtype=np.uint8)[:, None, None, None] + np.zeros(SHAPE, np.uint8)
Y = np.arange(12) % 3


def save(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    match path.suffix:
        case ".png":
            Image.fromarray(values).save(path)
        case ".flac":
            soundfile.write(path, values.astype(np.int16).ravel(), 16000)
        case ".csv":
            np.savetxt(path, values.reshape(1, -1), "%d", ",")
        case ".npz":
            np.savez_compressed(path, x=values)
        case _:
            np.save(path, values)


@pytest.fixture(params=["folder", "zip"])
def packed(request, tmp_path):
    """The folder `data`, as it is or as the Finder compresses it."""

    def packed():
        if request.param == "folder":
            return tmp_path / "data"
        path = tmp_path / "data.ZIP"
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for file in (tmp_path / "data").rglob("*"):
                archive.write(file, file.relative_to(tmp_path))
                archive.writestr(f"__MACOSX/{file.relative_to(tmp_path).as_posix()}", "")
            archive.writestr("data/.DS_Store", "")
        shutil.rmtree(tmp_path / "data")
        return path

    return packed


def found(samples):
    return [(*(x.mean() for x in s.inputs), s.label) for s in pickle.loads(pickle.dumps(samples))]


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".png", ".flac", ".csv"])
def test_a_file_for_each_sample_in_class_folders(load, tmp_path, packed, suffix):
    for number, x in enumerate(X):
        save(tmp_path / f"data/val/{Y[number]}/{number}{suffix}", x)
    (tmp_path / "data/README.txt").write_text("Twelve samples")
    samples = load(packed(), (1, 72) if suffix == ".flac" else SHAPE, std=(1,))
    assert found(samples) == list(enumerate(Y)) and not samples.warnings


@pytest.mark.parametrize(
    "files",
    [
        {"x.npy": X, "y.npy": Y},
        {"x_test.npy": X, "y_test.npy": Y, "x_train.npy": X + 1, "y_train.npy": Y[::-1]},
        {"pictures.npy": X, "test_labels.npy": Y},
        {"pictures.npy": X, "digits.npy": Y},
        {**{f"{n}.npy": x[None] for n, x in enumerate(X)}, "labels.npy": Y},
    ],
)
def test_a_folder_of_named_arrays(load, tmp_path, packed, files):
    for name, values in files.items():
        save(tmp_path / "data" / name, values)
    assert found(load(packed(), SHAPE)) == list(enumerate(Y))


@pytest.mark.parametrize("content", ["\n".join(map(str, Y)), "", "file,label\n10.npy,2\n2.npy,1"])
def test_batches_in_natural_order_with_a_label_for_each_sample_or_file(load, tmp_path, content):
    save(tmp_path / "data/2.npy", X[:5])
    save(tmp_path / "data/10.npy", X[5:])
    (labels := tmp_path / "data/labels.csv").write_text(content, "utf-8", newline="")
    wanted = [None] * 12 if not content else [1] * 5 + [2] * 7 if "file" in content else Y
    assert found(load(tmp_path / "data", SHAPE, labels=labels if content else None)) == list(
        enumerate(wanted)
    )


def test_a_file_that_does_not_fit_is_named(load, tmp_path, packed):
    save(tmp_path / "data/1.npy", X[0])
    save(tmp_path / "data/2.npy", X[0, :3])
    with pytest.raises(DataError, match=r"2\.npy is 3×6×3"):
        load(packed(), SHAPE)


def load_two(path, **request):
    graph = Graph()
    picture, extra = graph.input(SHAPE, name="picture"), graph.input((1, 3), name="extra")
    model = graph.model(graph.softmax(graph.add(graph.dense(graph.reshape(picture, 1, 72), 3), extra)))
    return open_samples(model, DataRequest((DataPath(path),), **request))


@pytest.mark.parametrize(
    ("first", "second"),
    [("picture/{y}/{n}.png", "extra/{y}/{n}.npy"), ("0/{y}/left_{n:03}.png", "1/{y}/right_{n}.csv")],
)
def test_a_folder_for_each_input(tmp_path, packed, first, second):
    for n, x in enumerate(X):
        save(tmp_path / "data" / first.format(n=n, y=Y[n]), x)
        save(tmp_path / "data" / second.format(n=n, y=Y[n]), np.full(3, 100 + n))
    assert found(load_two(packed(), std=(2,))) == [(n / 2, 100 + n, Y[n]) for n in range(12)]


@pytest.mark.parametrize(
    "names", [("picture.npy", "extra.npy"), ("b.npy", "a.npy"), ("picture/a.npy", "extra/b.npy")]
)
def test_a_file_for_each_input(tmp_path, packed, names):
    save(tmp_path / "data" / names[0], X)
    save(tmp_path / "data" / names[1], np.ones((12, 3)))
    assert found(load_two(packed())) == [(n, 1, None) for n in range(12)]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (("picture/a.png", "picture/b.png", "extra/a.npy"), "but b cannot be paired"),
        (("picture/a.png", "more/a.npy"), 'no subfolder for input "extra"'),
        (("a.png",), "a subfolder named after each"),
    ],
)
def test_inputs_are_never_paired_by_guesswork(tmp_path, names, cause):
    for name in names:
        save(tmp_path / name, X[0] if name.endswith("png") else np.ones(3))
    with pytest.raises(DataError, match=cause):
        load_two(tmp_path, std=(1,))


def test_a_zip_is_read_in_place_whatever_its_names(load, tmp_path):
    save(tmp_path / "a.png", X[7])
    (path := tmp_path / "inner" / "d.zip").parent.mkdir()
    with zipfile.ZipFile(path, "w") as archive:
        for name in ("d\\0\\a.png", "/d/2/a.png", "../outside.png"):
            archive.writestr(name, (tmp_path / "a.png").read_bytes())
    before = sorted(tmp_path.rglob("*"))
    assert is_data(path) and found(load(path, SHAPE, std=(1,))) == [(7, 0), (7, 2)]
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("limit", ["MOST_MEMBERS", "MOST_UNPACKED_BYTES"])
def test_a_zip_beyond_the_limits_is_refused(load, tmp_path, monkeypatch, limit):
    np.savez(tmp_path / "d.npz", *X)
    monkeypatch.setattr(storage, limit, 11)
    with pytest.raises(DataError, match=r"holds 12 files .* the limit is"):
        load((tmp_path / "d.npz").rename(tmp_path / "d.zip"), SHAPE)


def test_a_damaged_zip_is_named(load, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "d.zip", "w") as archive:
        archive.writestr("rows.csv", "4,2,7\n")
    whole = path.read_bytes()
    for content, cause in (
        (whole[:-30], r"not a whole \.zip"),
        (whole.replace(b"4,2", b"5,2"), r"rows\.csv: Bad CRC"),
    ):
        path.write_bytes(content)
        with pytest.raises(DataError, match=cause):
            load(path, (1, 3))


@pytest.mark.parametrize("suffix", [".png", ".csv"])
def test_the_label_file_may_be_packed_with_the_samples(load, tmp_path, packed, suffix):
    for number, x in enumerate(X):
        save(tmp_path / f"data/{number}{suffix}", x)
    rows = [f"{number}{suffix},{label}" for number, label in enumerate(Y)]
    (tmp_path / "data/labels.csv").write_text("\n".join(["file,label", *rows]))
    path = packed()
    samples = load(path, SHAPE, std=(1,), labels=path / "labels.csv" if path.is_dir() else path)
    assert found(samples) == list(enumerate(Y))


def test_several_packed_label_files_are_named(load, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "d.zip", "w") as archive:
        for name in ("rows.csv", "fine_labels.txt", "coarse_labels.txt"):
            archive.writestr(name, "1")
    with pytest.raises(DataError, match=r"coarse_labels\.txt, fine_labels\.txt"):
        load(path, (1, 1), labels=path)
