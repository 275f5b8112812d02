import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from quantscope.quant.samples.request import (
    DataError,
    LabelColumnNeeded,
    NormalisationNeeded,
)
from quantscope.schema.dtypes import DType

GREY = (np.arange(24).reshape(4, 6) * 10).astype(np.uint8)
SHAPE = (1, 4, 6, 3)


@pytest.fixture
def folder(tmp_path):
    def folder(*names):
        for number, name in enumerate(names):
            (path := tmp_path / "images" / name).parent.mkdir(parents=True, exist_ok=True)
            Image.new("RGB", (12, 9), (number, 20, 30)).save(path)
        return tmp_path / "images"

    return folder


def test_images_as_people_save_them(load, tmp_path):
    image, turned = Image.fromarray(GREY), Image.Exif()
    turned[0x0112] = 6
    image.save(tmp_path / "grey.PNG")
    image.convert("RGBA").save(tmp_path / "透明 1.png")
    image.convert("RGB").quantize().save(tmp_path / "palette.png", transparency=bytes([128] * 24))
    Image.fromarray(GREY.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    image.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "turned.png", exif=turned)
    for stray in ("Thumbs.db", "._grey.png", "notes.txt"):
        (tmp_path / stray).write_text("not a picture")
    samples = load(tmp_path, SHAPE, mean=(10,), std=(2,))
    assert len(samples) == 5 and "Thumbs.db, notes.txt" in samples.notes[0]
    for sample in samples:
        np.testing.assert_array_equal(sample.inputs[0], np.broadcast_to((GREY[..., None] - 10.0) / 2, SHAPE))


@pytest.mark.parametrize(
    ("shape", "received"),
    [((1, 3, 5, 5), (1, 3, 5, 5)), ((-1, -1, -1, 3), (1, 9, 12, 3)), ((5, 5, 3), (5, 5, 3))],
)
def test_images_take_the_input_s_size_and_layout(load, folder, shape, received):
    (sample,) = load(folder("a.png"), shape, mean=(0, 20, 30))
    assert sample.inputs[0].shape == received and not sample.inputs[0].any()


def test_pixels_are_never_scaled_by_guesswork(load, folder):
    with pytest.raises(NormalisationNeeded, match="--std 255"):
        load(folder("a.png"), SHAPE)
    assert next(iter(load(folder("a.png"), SHAPE, DType.UINT8))).inputs[0][0, 0, 0].tolist() == [0, 20, 30]


def test_a_damaged_image_is_named(load, folder):
    (folder("a.png") / "b.jpg").write_bytes(b"")
    with pytest.raises(DataError, match=r"b\.jpg"):
        load(folder(), SHAPE, std=(1,))


@pytest.mark.parametrize(
    ("classes", "labels"),
    [(("dog", "cat", "owl"), [0, 1, 2]), (("2", "0"), [0, 2, 2]), (("dog", "cat"), [None] * 3)],
)
def test_subfolders_label_their_images_and_a_limit_takes_from_each(load, folder, classes, labels):
    path = folder(*(f"{name}/{n}.png" for name in classes for n in range(2)))
    assert (
        sorted((s.label for s in load(path, SHAPE, std=(1,), limit=4 - len(classes) // 3)), key=str)[-3:]
        == labels
    )


@pytest.fixture
def labelled(load, folder, tmp_path):
    def labelled(content, column=None):
        (tmp_path / "labels.csv").write_bytes(content.encode())
        path = folder("p1.png", "p2.png", "p10.png")
        return [
            s.label for s in load(path, SHAPE, std=(1,), labels=tmp_path / "labels.csv", label_column=column)
        ]

    return labelled


@pytest.mark.parametrize(
    "content",
    [
        "p10.png,1\np1.png,2\np2.png,0\nabsent.png,1",
        "\ufeffMy labels\r\n\r\nclass;file\r\n1,0;images\\P10.PNG\r\n"
        "2,0;images\\p1.png\r\n0,0;images\\p2.png\r\n",
        ",image,animal\n0,p10,dog\n1,p1,owl\n2,p2,cat",
        "file,cat,dog,owl\np1.png,0,0,1\np2.png,1,0,0\np10.png,0,1,0",
        "p1.png 2\np2.png 0\np10.png 1",
        "file,label\np1.png;2\np2.png;0\np10.png;1",
        'May\n"file";"label"\np1.png,2\np2.png,0\np10.png,1',
        "Labels, second try\np1.png;2\np2.png;0\np10.png;1",
        "Labels,May\nfile;label\np1.png;2\np2.png;0\np10.png;1",
        "file,coarse,fine\np1.png,2,7\np2.png,0,0\np10.png,1,1",
        "file,class_2,class_3\np1.png,1,2\np2.png,0,0\np10.png,0,1",
    ],
)
def test_label_files_as_people_save_them(labelled, content):
    assert labelled(content) == [2, 0, 1]


@pytest.mark.parametrize(
    "content",
    [
        "2\n0\n1",
        "Title\nlabel\n2\n0\n1",
        "animal\nowl\ncat\ndog",
        "1,2.png\n2,0.png\n0,1.png",
    ],
)
def test_labels_reach_the_right_files_although_subfolders_take_turns(load, folder, tmp_path, content):
    (tmp_path / "labels.txt").write_text(content, "utf-8", newline="")
    samples = load(folder("a/0.png", "a/1.png", "b/2.png"), SHAPE, std=(1,), labels=tmp_path / "labels.txt")
    assert [(s.name, s.label) for s in samples] == [("a/0.png", 2), ("b/2.png", 1), ("a/1.png", 0)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id,label\n0,\n1,\n2,", 'column "label" is empty'),
        ("id\n0\n1\n2", "gives no classes"),
        ("id,label\n0,n/a\n1,2\n2,0", 'has "n/a"'),
    ],
)
def test_row_numbers_never_pass_for_classes(load, tmp_path, content, cause):
    np.save(tmp_path / "x.npy", np.zeros((3, 2), np.float32))
    (tmp_path / "labels.csv").write_bytes(content.encode())
    with pytest.raises(DataError, match=cause):
        load(tmp_path / "x.npy", (1, 2), labels=tmp_path / "labels.csv")


def test_a_header_with_another_delimiter_still_tells_row_numbers_from_classes(load, tmp_path):
    np.save(tmp_path / "x.npy", np.zeros((3, 2), np.float32))
    (tmp_path / "labels.csv").write_bytes(b"id,class_3\n0;2\n1;2\n2;0")
    samples = load(tmp_path / "x.npy", (1, 2), labels=tmp_path / "labels.csv")
    assert [sample.label for sample in samples] == [2, 2, 0]


def test_a_choice_of_label_columns_is_the_user_s(labelled):
    content = "file,mine,yours\np1.png,1,2\np2.png,0,0\np10.png,0,1"
    with pytest.raises(LabelColumnNeeded, match="mine, yours") as raised:
        labelled(content)
    assert raised.value.columns == ("mine", "yours")
    assert labelled(content, "yours") == labelled(content, "3") == [2, 0, 1]
    with pytest.raises(DataError, match='Did you mean "yours"'):
        labelled(content, "your")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("p1.png,1\np2.png,0", r"no label for p10\.png"),
        ("p1.png,1\np2.png,0\np10.png,1\np1.png,2", r"several different rows for p1\.png"),
        ("p1.png,1\np2.png,3\np10.png,2", "class 3, but"),
        ("p1.png\np2.png\np10.png", "gives no classes"),
        ("a.png,1\nb.png,0\nc.png,2", "labels other files"),
        ("1\n2\n0", r"p10\.png may come before or after p2\.png"),
        ("1\n2", "3 samples, but 2 labels"),
    ],
)
def test_bad_label_files_are_explained(labelled, content, cause):
    with pytest.raises(DataError, match=cause):
        labelled(content)


def test_files_of_one_name_are_told_apart_by_their_folders(load, folder, tmp_path):
    (labels := tmp_path / "labels.csv").write_text("train/a/1.png,2\ntest/a/1.png,1")
    samples = load(folder("test/a/1.png", "train/a/1.png"), SHAPE, std=(1,), labels=labels)
    assert [(s.name, s.label) for s in samples] == [("test/a/1.png", 1), ("train/a/1.png", 2)]


@pytest.mark.parametrize(
    ("files", "content", "cause"),
    [
        (("001.png", "002.png"), "id,label\n2,0\n1,2", "rows for 2, 1, but the files are 001.png"),
        (("a.png", "b.png"), "img_b,0\nimg_a,2", "rows for img_b, img_a"),
        (("B.png", "a.png"), "0\n2", "may come before or after"),
        (("cat/1.png", "dog/2.png"), "dog/1.png,1\ndog/2.png,1", "no label for cat/1.png"),
        (("a.png", "b.png"), "0 cat\n1 dog\n2 owl", "not a list of the model's classes"),
    ],
)
def test_labels_never_go_to_files_by_guesswork(load, folder, tmp_path, files, content, cause):
    (tmp_path / "labels.csv").write_text(content, "utf-8", newline="")
    with pytest.raises(DataError, match=cause):
        load(folder(*files), SHAPE, std=(1,), labels=tmp_path / "labels.csv")


@pytest.mark.parametrize("above", ["{}/", "flowers/{}/", "seg_{}/images/"])
def test_class_folders_label_from_below_the_splits(load, folder, above):
    files = ["train cat", "train dog", "train owl", "val cat", "val owl"]
    path = folder(*(f"{above.format(split)}{name}/1.png" for split, name in map(str.split, files)))
    labels = [(sample.name.split("/")[-2], sample.label) for sample in load(path, SHAPE, std=(1,))]
    assert labels == [("cat", 0), ("dog", 1), ("owl", 2), ("cat", 0), ("owl", 2)]


def test_a_class_may_be_called_train(load, folder):
    path = folder("val/car/1.png", "val/ship/1.png", "val/train/1.png")
    assert [sample.label for sample in load(path, SHAPE, std=(1,))] == [0, 1, 2]


def test_a_file_outside_the_class_folders_is_named(load, folder):
    samples = load(folder("train/0/1.png", "train/1/1.png", "test/odd.png"), SHAPE, std=(1,))
    assert not samples.is_labelled and "odd.png is in no class folder" in samples.warnings[0]


def test_the_parts_of_a_data_set_are_not_classes(load, folder):
    samples = load(folder("train/1.png", "test/2.png", "val/3.png"), SHAPE, std=(1,))
    assert (len(samples), samples.is_labelled) == (3, False)


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_an_image_with_no_set_scale_is_refused(load, tmp_path, dtype):
    Image.fromarray(GREY.astype(dtype)).save(tmp_path / "a.tif")
    with pytest.raises(DataError, match="no set scale"):
        load(tmp_path, SHAPE, std=(1,))


def test_a_std_for_pixels_from_0_to_1_is_a_warning(load, folder):
    path = folder("a.png")
    assert "by 255" in load(path, SHAPE, mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225)).warnings[0]
    assert not load(path, SHAPE, mean=(123.7, 116.3, 103.5), std=(58.4, 57.1, 57.4)).warnings


def write_deep_png(path, pixels):
    """Pillow writes no colours of 16 bits."""
    height, width, channels = pixels.shape
    head = struct.pack(">IIBBBBB", width, height, 16, 2 if channels == 3 else 0, 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels)
    chunks = (b"IHDR" + head, b"IDAT" + zlib.compress(rows), b"IEND")
    body = b"".join(struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + body)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("bits", [10, 12, 16])
def test_16_bit_images_that_use_fewer_bits_are_doubted(load, tmp_path, channels, bits):
    write_deep_png(tmp_path / "1 dark.png", np.full((4, 6, channels), 20))
    write_deep_png(tmp_path / "2 bright.png", np.full((4, 6, channels), 2**bits - 1))
    samples = load(tmp_path, SHAPE, std=(255,))
    doubts = [
        (code, f"only {bits} bits" in text and text in samples.warnings) for code, text in samples.doubts
    ]
    assert doubts == ([] if bits == 16 else [("bit-depth", True)])


@pytest.mark.parametrize("shape", [SHAPE, (1, 3, 4, 6)])
@pytest.mark.parametrize("name", ["a.png", "a.npy"])
def test_colours_are_reversed_before_the_mean_and_std(load, tmp_path, shape, name):
    Image.new("RGB", (6, 4), (10, 20, 30)).save(tmp_path / "a.png")
    np.save(tmp_path / "a.npy", np.broadcast_to([10, 20, 30], SHAPE))
    samples = load(tmp_path / name, shape, mean=(2, 0, 0), std=(2,), bgr=True)
    (pixels,) = next(iter(samples)).inputs
    assert (pixels[0, 0, 0] if shape == SHAPE else pixels[0, :, 0, 0]).tolist() == [14, 10, 5]
    (scaling,) = samples.parts[0].scalings
    assert (scaling.mean, scaling.std, scaling.bgr) == ((2, 0, 0), (2,), True)


def test_only_pictures_in_colour_can_be_reversed(load, folder):
    with pytest.raises(DataError, match="no colours to reverse"):
        load(folder("a.png"), (1, 4, 6, 1), std=(1,), bgr=True)


def test_classes_may_share_the_name_of_a_split(load, folder):
    path = folder("blood_test/a/1.png", "eye_test/a/1.png", "skin_test/a/1.png")
    assert [sample.label for sample in load(path, SHAPE, std=(1,))] == [0, 1, 2]


def test_a_file_without_a_class_is_named(load, folder, tmp_path):
    (tmp_path / "labels.csv").write_text("file,label\nc.png,1\nb.png,\na.png,2")
    with pytest.raises(DataError, match=r"gives no class for b\.png"):
        load(folder("a.png", "b.png", "c.png"), SHAPE, std=(1,), labels=tmp_path / "labels.csv")


def test_a_huge_label_file_is_refused_unread(load, folder, tmp_path):
    (tmp_path / "labels.csv").write_bytes(b"\xff" * (10**7 + 1))
    with pytest.raises(DataError, match="limit for a label file is 10 MB"):
        load(folder("a.png"), SHAPE, std=(1,), labels=tmp_path / "labels.csv")
