import numpy as np
import pytest

from quantscope.quant.samples.loader import open_samples
from quantscope.quant.samples.request import DataError, DataPath, DataRequest
from quantscope.schema.dtypes import DType
from support.builder import Graph

TEXTS = ["good; très, très good", "bad; bad", "0"]
ENCODED = [[text.encode()] for text in TEXTS]


def found(samples):
    return [sample.inputs[0].ravel().tolist() for sample in samples]


@pytest.mark.parametrize("shape", [(1,), (-1,), (-1, 1)])
def test_texts_in_arrays_and_lines(load, tmp_path, shape):
    np.save(tmp_path / "a.npy", TEXTS)
    np.savez(tmp_path / "b.npz", reviews=np.array(ENCODED), stars=[0, 1, 2])
    (tmp_path / "c.txt").write_text("\r\n\r\n".join(TEXTS), "utf-8-sig", newline="")
    for name in ("a.npy", "b.npz", "c.txt"):
        assert found(load(tmp_path / name, shape, DType.STRING)) == ENCODED


@pytest.mark.parametrize(
    ("head", "row"),
    [
        ("text,label", '"{t}",{y}'),
        ("Reviews of May\n\nid;Label;Review;author", '7;{y};"{t}";me'),
        (",words,class", '0,"{t}",{y}'),
        ("label\tinput0\ttext", "{y}\t{t}\tother"),
    ],
)
def test_a_column_of_text(load, tmp_path, head, row):
    rows = [row.format(t=text, y=label) for label, text in enumerate(TEXTS)]
    (tmp_path / "d.csv").write_text("\n".join([head, *rows]), "utf-8")
    samples = load(tmp_path / "d.csv", (1, 1), DType.STRING)
    assert found(samples) == ENCODED and [sample.label for sample in samples] == [0, 1, 2]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("title,body,label\na,b,0", 'title, body, label. Head them "text"'),
        ("text,label\na,1\nb,2\nTotal,3", 'Line 4 .* begins with "Total"'),
        ("label,text\n0,a, b", "Line 2 .* quotes"),
    ],
)
def test_an_unclear_table_is_explained(load, tmp_path, content, cause):
    (tmp_path / "d.csv").write_text(content, "utf-8", newline="")
    with pytest.raises(DataError, match=cause):
        load(tmp_path / "d.csv", (1, 1), DType.STRING)


@pytest.mark.parametrize(
    ("name", "content"), [("d.txt", "a b c\nd e"), ("d.csv", "a,b,c\nd,e,"), ("d.csv", "text\na b c\nd  e")]
)
def test_an_input_of_several_strings_takes_words(load, tmp_path, name, content):
    (tmp_path / name).write_text(content, "utf-8", newline="")
    assert found(load(tmp_path / name, (1, 3), DType.STRING)) == [[b"a", b"b", b"c"], [b"d", b"e", b""]]


def test_words_beyond_the_input_get_a_warning(load, tmp_path):
    (tmp_path / "d.txt").write_text("a b c")
    assert "first 2 words of 1 longer text" in load(tmp_path / "d.txt", (1, 2), DType.STRING).warnings[0]
    assert found(load(tmp_path / "d.txt", (1, -1), DType.STRING)) == [[b"a", b"b", b"c"]]


def test_strings_beside_numbers_go_by_their_headings(tmp_path):
    graph = Graph()
    graph.input((1, 1), DType.STRING, "town")
    model = graph.model(graph.dense(graph.input((1, 1), name="age"), 1))
    (tmp_path / "d.csv").write_text("age,town\n30.5,New York\n")
    (sample,) = open_samples(model, DataRequest((DataPath(tmp_path / "d.csv"),)))
    assert [x.tolist() for x in sample.inputs] == [[[b"New York"]], [[30.5]]]


def test_fences_and_rows_without_text_are_no_samples(load, tmp_path):
    (tmp_path / "d.csv").write_text("```csv\ntext,label\n,index\ngood,2\n```\n")
    samples = load(tmp_path / "d.csv", (1, 1), DType.STRING)
    assert found(samples) == [[b"good"]] and [sample.label for sample in samples] == [2]
    assert "1 row of d.csv, first line 3" in samples.warnings[0]
