import pytest
from PySide6.QtGui import QFontMetrics
from PySide6.QtWidgets import QStyleOptionViewItem

from quantscope.gui.widgets.elision import shortened
from quantscope.gui.widgets.tables import Table, TextRows

NAMES = [f"MobilenetV2/features/expanded_conv_{n}/project/BatchNorm/FusedBatchNorm" for n in (11, 12, 13)]


@pytest.fixture
def metrics(qapp):
    return QFontMetrics(qapp.font())


@pytest.mark.parametrize(
    ("whole", "neighbours", "expected"),
    [
        (NAMES[1], NAMES[::2], "…expanded_conv_12/…"),
        (NAMES[1], [], "…expanded_conv_12/…"),
        ("net/block_3/attention/query/kernel", ["net/block_3/attention/key/kernel"], "…query/…"),
        ("1024×1×1×256", ["512×1×1×256"], "1024×…"),
        ("1024×1×1×256", ["1024×1×1×512"], "…256"),
    ],
)
def test_the_telling_part_stays(metrics, whole, neighbours, expected):
    assert shortened(whole, metrics, metrics.horizontalAdvance(expected), neighbours) == expected


@pytest.mark.parametrize("whole", [NAMES[0], "a sentence with a/path_1/in it", "x" * 5000, "/_" * 900])
@pytest.mark.parametrize("width", [0, 30, 100])
def test_the_result_fits(metrics, whole, width):
    assert metrics.horizontalAdvance(shortened(whole, metrics, width, ["x", whole])) <= width


def test_a_narrow_table_keeps_its_rows_apart(qtbot, metrics):
    qtbot.addWidget(table := Table("Names"))
    table.setModel(rows := TextRows(["Name"], 1, table))
    rows.show(len(NAMES), lambda row, _column: NAMES[row])
    table.setColumnWidth(0, 160)
    for row in range(len(NAMES)):
        option, index = QStyleOptionViewItem(), rows.index(row, 0)
        table.initViewItemOption(option)
        option.rect = table.visualRect(index)
        table.itemDelegate().initStyleOption(option, index)
        assert f"conv_{11 + row}" in option.text and metrics.horizontalAdvance(option.text) < 160
    assert table.sizeHintForColumn(0) > metrics.horizontalAdvance(NAMES[0])
