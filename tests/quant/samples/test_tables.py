from pathlib import Path

import pytest

from quantscope.quant.samples.loader import open_samples
from quantscope.quant.samples.request import DataError, DataPath, DataRequest
from support.builder import Graph

ROWS = [[1.5, -2, 1234.25], [0.125, 5, 6]]


@pytest.fixture
def table(load, tmp_path):
    def table(content, shape=(1, 3), **request):
        (tmp_path / "d.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return [(s.inputs[0].ravel().tolist(), s.label) for s in load(tmp_path / "d.csv", shape, **request)]

    return table


@pytest.mark.parametrize(
    "content",
    [
        "1.5,-2,1234.25\n0.125,5,6",
        "\ufeff1.5,-2,1234.25\r\n\r\n,,\r\n0.125,5,6,\r\n",
        "Readings, May\n\nx,y,z\n1.5, -2, 1234.25\n0.125, 5, 6\n",
        "sep=;\na;b;c\n1,5;-2;1.234,25\n0,125;5;6\n",
        '"1,5",−2,"1234,25"\n"0,125",5,6\n',
        '1.5,-2,"1,234.25"\n0.125,5,6\n',
        "1,5\t-2\t1234,25\n0,125\t5\t6\n",
        "# a b c\n1.5e+00 -2 1234.25\n1.25e-01  5 6\n",
        "# a,b,c\n1.5e+00 -2 1234.25\n1.25e-01 5 6\n",
        "id,a,b,c\n1;1,5;-2;1234,25\n2;0,125;5;6\n",
        ",0,1,2\n0,1.5,-2,1234.25\n1,0.125,5,6\n",
        "0,1,2\n1.5,-2,1234.25\n0.125,5,6\n",
        ",400,410,425\n7,1.5,-2,1234.25\n3,0.125,5,6\n",
        "id,0.5,1.5,2\na,1.5,-2,1234.25\nb,0.125,5,6\n",
        "x,y,z,activity\n1.5,-2,1234.25,walk\n0.125,5,6,run\n",
        "id,a,b,c,label\n1,1.5,-2,1234.25,\n2,0.125,5,6,\n",
        "1.5,-2,1234.25,y\n0.125,5,6,y\n",
        "a,b,c\n-,-,-\n1.5,-2,1234.25\n0.125,5,6\n",
        "id,a,b,c\n-,m,m,kg\n1,1.5,-2,1234.25\n2,0.125,5,6\n",
        "when,a,b,c\n2024-01-01,1.5,-2,1234.25\n2024-01-02,0.125,5,6\n",
    ],
)
def test_rows_as_people_save_them(table, content):
    assert table(content) == [(row, None) for row in ROWS]


@pytest.mark.parametrize("head", ["Label,a,b,c", "y,0,1,2", "label,400,410,425", "class,a,b,c\n-,m,m,kg"])
def test_a_label_column(table, head):
    assert table(f"{head}\n2,1.5,-2,1234.25\n0,0.125,5,6") == [(ROWS[0], 2), (ROWS[1], 0)]


def test_any_column_can_be_named_as_the_label(table, tmp_path):
    assert table("1,2,3,2\n4,5,6,0", labels=tmp_path / "d.csv", label_column="4") == [
        ([1, 2, 3], 2),
        ([4, 5, 6], 0),
    ]


def test_one_column_with_decimal_commas(table):
    assert table("level\n1,5\n2,25\n3,5\n", (1, 1)) == [([1.5], None), ([2.25], None), ([3.5], None)]


def test_columns_named_after_inputs_go_to_them(tmp_path):
    graph = Graph()
    model = graph.model(graph.add(graph.input((1, 1), name="age"), graph.input((1, 1), name="height")))
    (tmp_path / "d.csv").write_text("Height,Age\n180,30\n")
    (sample,) = open_samples(model, DataRequest((DataPath(tmp_path / "d.csv"),)))
    assert [x.item() for x in sample.inputs] == [30, 180]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("1;1,234;3\n4;5;6", 'Line 1 .*"1,234" may have a decimal comma'),
        ("1;1,5;3\n4;5.5;6", "Line 2 .* mixes decimal points and commas"),
        ("1,n/a,3\n4,5,6", 'Line 1 .* not "n/a"'),
        ("1,2,3\n4,,6", "Line 2 .* empty cell"),
        ("1,2,3\n4,5\n7,8,9", "Line 2 .* has 2 values"),
        ("1,2,3,0\n4,5,6,1", r'4 values, but the model takes 3 \(1×3\). Head a column of classes "label"'),
        ("0,1,2\n3,4,5", "a header or a sample"),
        ("NA,NA,3\n4,5,6", 'Line 1 .* not "NA"'),
        (",,3\n4,5,6", "Line 1 .* empty cell"),
        (",0,7\n4,5,6", "Line 1 .* empty cell"),
        ("a,b,c\n#N/A,#N/A,#N/A\n4,5,6", 'Line 2 .* not "#N/A"'),
        ("n/a,1,5,3\n4,5,6,7", "4 values, but the model takes 3"),
        ("x,y,z,activity\n1,2,3,0\n4,1,6,1", "4 values, but the model takes 3"),
        ("sample,400,410,420\ns1,0.1,0.2,0.3", "Line 1 .* a header or a sample"),
        ("id,a,b,c\n1,1,2,3\n2,1,2,3\nTotal,2,4,6", 'Line 4 .* "Total"'),
        ("a;b;c\n999;12.345;7", '"12.345" may have a decimal point or a thousands'),
        ("a,b,c\n", "no rows of numbers"),
        ("1,2,3".encode("utf-16"), "not UTF-8"),
    ],
)
def test_what_is_unclear_is_named(table, content, cause):
    with pytest.raises(DataError, match=cause):
        table(content)


@pytest.mark.parametrize(("content", "size"), [("0\n0.5\n0.7", 1), ("0,1\n0.5,0.25\n0.7,0.1", 2)])
def test_the_header_that_pandas_gives_a_narrow_table_is_no_sample(table, content, size):
    with pytest.raises(DataError, match="a header or a sample"):
        table(content, (1, size))


def test_a_column_of_codes_may_hold_a_number(table):
    assert table("code,a,b,c\n17,4,2,7\nA3,4,2,7\nB5,4,2,7") == [([4, 2, 7], None)] * 3


def test_true_and_false_are_numbers(table):
    assert table("a,b,c\nTrue,False,1.5\nFALSE,TRUE,2") == [([1, 0, 1.5], None), ([0, 1, 2], None)]


def test_the_header_that_numpy_writes_names_the_label(table):
    assert table("# a b c label\n1.5 -2 1234.25 2") == [(ROWS[0], 2)]


def test_a_file_that_is_saved_again_does_not_meet_the_earlier_labels(load, tmp_path):
    (path := tmp_path / "d.csv").write_text("a,b,c,label\n1,2,3,0\n")
    samples = load(path, (1, 3))
    path.write_text("a,b,c,label\n40,50,60,2\n")
    with pytest.raises(DataError, match="changed on disk"):
        next(iter(samples))


def test_a_name_may_begin_with_a_tilde(load, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := Path("~old rows.csv")).write_text("4,2,7")
    assert [s.inputs[0].tolist() for s in load(path, (1, 3))] == [[[4, 2, 7]]]


@pytest.mark.parametrize(
    ("cell", "count", "limit"),
    [("0.123456789,", 700_000, "8,000,000 characters"), ("1,", 320_001, "320,000 values")],
)
def test_a_huge_row_is_refused(table, cell, count, limit):
    with pytest.raises(DataError, match=f"Line 2 .* limit of {limit}"):
        table("1,2,3\n" + cell * count)
