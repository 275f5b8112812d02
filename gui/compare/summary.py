"""The figures of the whole model."""

from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QGridLayout, QWidget

from quantscope.gui.compare.rows import NOISE_IS_NOT_HARM, Ratio, RowTable, layer_title
from quantscope.gui.state.comparisons import ComparisonResult
from quantscope.gui.widgets import theme
from quantscope.gui.widgets.basic import Label, Tone, fill_rounded, for_the_window, tip
from quantscope.gui.widgets.cards import Card, CardGrid, Sheet, line, remark
from quantscope.gui.widgets.layouts import RIGHT, grid_of
from quantscope.gui.widgets.verdicts import tone_of_ratio, verdict_card
from quantscope.quant.base import text
from quantscope.quant.comparison.comparison import Comparison
from quantscope.quant.metrics.accuracy import Accuracy
from quantscope.quant.metrics.figure import figure_text
from quantscope.quant.report import wording
from quantscope.quant.runtime.latency import duration

_WORST_SHOWN = 3
_OUTPUTS_SHOWN = 6


class SummaryPage(Sheet):
    layer_chosen = Signal(object)  # an operator of the original

    def __init__(self) -> None:
        super().__init__("Summary of the comparison")

    def show_result(self, result: ComparisonResult) -> None:
        found = result.comparison
        halves = [_sizes(found), *([_accuracy(found.accuracy)] if found.accuracy else [])]
        parts: list[QWidget] = [verdict_card(found.verdict)]
        parts += [remark("warning", "", for_the_window(said)) for said in wording.other_warnings(found)]
        parts += [CardGrid(_tiles(found), 140, 4), CardGrid(halves, 300, len(halves)), _outputs(found)]
        if found.worst_layers:
            parts.append(self._worst_layers(result))
        notes = (f"Measured on {wording.samples_text(found)}.", *found.notes)
        parts.append(Label("\n".join(map(for_the_window, notes)), "muted", wraps=True, scale=0.92))
        self.show_parts(parts)

    def _worst_layers(self, result: ComparisonResult) -> Card:
        layers = result.comparison.worst_layers[:_WORST_SHOWN]
        self.worst = table = RowTable("Worst layers", ("Noisiest layers", "Own", "Accumulated"))
        cells: list[tuple[str | Ratio, ...]] = [
            (
                f"{layer_title(layer)}   {layer.name}",
                *map(Ratio, (layer.own_sqnr_db, layer.sqnr_db)),
            )
            for layer in layers
        ]
        table.show_rows(len(cells), cells.__getitem__)
        table.fit_height(_WORST_SHOWN)
        table.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
        for signal in (table.clicked, table.activated):
            signal.connect(lambda at: self.layer_chosen.emit(result.operators[result.ranking[at.row()]]))
        card = _framed(table)
        card.column.addWidget(Label(NOISE_IS_NOT_HARM, "muted", wraps=True, scale=0.92))
        return card


class _Spans(QWidget):
    """A bar for the original above one for the other file, each between two fractions of the width."""

    def __init__(self, *spans: tuple[str, float, float]) -> None:
        super().__init__()
        self._spans = spans
        self.setMinimumWidth(24)

    def paintEvent(self, _event: QPaintEvent) -> None:
        thickness = 6
        top = (self.height() - (thickness + 1) * len(self._spans)) / 2
        with QPainter(self) as painter:
            for row, (role, start, end) in enumerate(self._spans):
                width = max(1.5, (end - start) * self.width()) if end > start else 0
                bar = QRectF(start * self.width(), top + row * (thickness + 1), width, thickness)
                fill_rounded(painter, bar, getattr(theme.current(), role), 2)


def _tiles(found: Comparison) -> list[Card]:
    before, after, accuracy = found.original, found.quantized, found.accuracy
    size = wording.factor_text(before.size, after.size, "smaller", "larger")
    data = "synthetic inputs" if found.synthetic else text.counted(found.samples, "sample")
    worst = "Worst output" if len(found.outputs) > 1 else "Output"
    figure = found.verdict.figure
    if accuracy:
        was = f"from {wording.percent_text(accuracy.original)}"
        score = "Accuracy", wording.percent_text(accuracy.quantized), was, figure.short_text if figure else ""
    elif figure and figure.value is not None:
        label, interval = figure.metric.label, " to ".join(map(figure_text, figure.interval))
        score = label[0].upper() + label[1:], figure_text(figure.value), interval, f"on {data}"
    else:
        largest = max((output.largest_error for output in found.outputs), default=0)
        score = "Largest error", text.number(largest), "in any output", "nothing to judge by"
    old, new = before.latency, after.latency
    tiles = [
        _tile(*score),
        _tile("Size", text.size(after.size), f"from {text.size(before.size)}", size),
        _tile(
            worst,
            str(Ratio(found.sqnr_db)),
            "signal to noise",
            f"on {data}",
            tone=tone_of_ratio(found.sqnr_db),
        ),
        _tile("Latency here", duration(new.median), f"from {old.text}", new.against(old)),
    ]
    tiles[-1].setToolTip(tip(f"{new.text}: the median run on one thread here. Your device will differ."))
    return tiles


def _tile(title: str, figure: str, *remarks: str, tone: Tone = "text") -> Card:
    card = Card()
    card.column.addWidget(line(title, "muted"))
    card.column.addWidget(line(figure, tone, bold=True, scale=1.75))
    for words in remarks:
        card.column.addWidget(line(words, "muted", scale=0.92))
    return card


def _panel(title: str, *headings: str) -> tuple[Card, QGridLayout]:
    """Rows of a name, bars and two figures."""
    card, grid = Card(), grid_of(grows=1, spacing=(12, 5))
    grid.addWidget(Label(title, bold=True), 0, 0, 1, 2)
    for column, heading in enumerate(headings, 2):
        grid.addWidget(Label(heading, "muted", scale=0.92), 0, column, RIGHT)
    card.column.addLayout(grid)
    return card, grid


def _add_row(grid: QGridLayout, name: str, bars: _Spans, *figures: str) -> None:
    row = grid.rowCount()
    grid.addWidget(Label(name), row, 0)
    grid.addWidget(bars, row, 1)
    for column, figure in enumerate(figures, 2):
        grid.addWidget(Label(figure), row, column, RIGHT)


def _sizes(found: Comparison) -> Card:
    card, grid = _panel("Size by kind", "Original", "Quantized")
    before, after = dict(found.original.bytes_by_kind), dict(found.quantized.bytes_by_kind)
    most = max(1, *before.values(), *after.values())
    for kind in before:
        bars = _Spans(("before", 0, before[kind] / most), ("after", 0, after[kind] / most))
        _add_row(grid, kind.capitalize(), bars, text.size(before[kind]), text.size(after[kind]))
    card.column.addStretch()
    return card


def _accuracy(accuracy: Accuracy) -> Card:
    card, grid = _panel("Accuracy", "95% interval")
    ours, theirs = accuracy.interval(accuracy.original), accuracy.interval(accuracy.quantized)
    low, high = min(ours[0], theirs[0]), max(ours[1], theirs[1])
    for name, role, interval in (("Original", "before", ours), ("Quantized", "after", theirs)):
        start, end = ((bound - low) / (high - low) for bound in interval)
        _add_row(grid, name, _Spans((role, start, end)), "{:.1%} to {:.1%}".format(*interval))
    least, most = accuracy.drop_interval
    grid.addWidget(line(f"Change {0 - 100 * accuracy.drop:+.2f} points"), 3, 0, 1, 2)
    grid.addWidget(Label(f"{-100 * most:+.2f} to {-100 * least:+.2f}"), 3, 2, RIGHT)
    counts = f"{accuracy.lost:,} lost and {accuracy.gained:,} gained, of {accuracy.samples:,}"
    grid.addWidget(line(counts + (": within chance" if least <= 0 <= most else ""), "muted"), 4, 0, 1, 3)
    card.column.addStretch()
    return card


def _outputs(found: Comparison) -> Card:
    table = RowTable("Outputs", ("Output", "Signal to noise", "Largest error"))
    rows: list[tuple[str | Ratio, ...]] = [
        (name, Ratio(output.sqnr_db), largest)
        for (name, _, largest), output in zip(wording.output_rows(found), found.outputs, strict=True)
    ]
    table.show_rows(len(rows), rows.__getitem__)
    table.fit_height(_OUTPUTS_SHOWN)
    table.setSelectionMode(RowTable.SelectionMode.NoSelection)
    return _framed(table)


def _framed(table: RowTable) -> Card:
    card = Card(6)
    card.column.addWidget(table)
    return card
