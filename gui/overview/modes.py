"""The card with a row for every mode. A click takes that mode."""

from typing import Any

from PySide6.QtCore import QModelIndex, Qt
from PySide6.QtGui import QKeyEvent, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QPushButton, QSizePolicy

from quantscope.gui.state.document import Document
from quantscope.gui.state.mode_survey import ModeRow
from quantscope.gui.widgets import theme
from quantscope.gui.widgets.basic import (
    ElidedLabel,
    Label,
    Tone,
    for_the_window,
    scaled_font,
    set_obstacle,
    tip,
)
from quantscope.gui.widgets.cards import Card
from quantscope.gui.widgets.layouts import hbox
from quantscope.gui.widgets.tables import COLOUR, DISPLAY, Index, Table, TextRows
from quantscope.gui.widgets.verdicts import tone_of, verdict_text
from quantscope.quant.base import text
from quantscope.quant.comparison.comparison import Comparison
from quantscope.quant.metrics.figure import figure_text
from quantscope.quant.report.wording import ratio_text

_TITLES = ("Mode", "Size", "Verdict", "Latency", "Speed")
_SIZE, _VERDICT, _LATENCY = 1, 2, 3
_PADDING = 11
_PURPOSE = "Quantize in every mode, judge each result, and time it against the original."


class _Rows(TextRows):
    rows: tuple[ModeRow, ...] = ()
    texts: tuple[tuple[str, ...], ...] = ()

    def data(self, index: Index, role: int = DISPLAY) -> Any:
        if role != COLOUR:
            return super().data(index, role)
        row = self.rows[index.row()]
        if index.column() == _VERDICT and not row.needs_data:
            return getattr(theme.current(), _tone(row))
        if row.needs_data and index.column():
            return theme.current().accent
        return theme.current().muted if row.needs_data else None


class _ModeTable(Table):
    """It never scrolls. Where it is narrow, the latency gives way to the other columns."""

    def __init__(self, cells: _Rows) -> None:
        super().__init__("Modes")
        self._cells = cells
        self.setModel(cells)
        self.setFont(scaled_font(self.font(), 0.94))
        self.setAlternatingRowColors(False)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
        self.horizontalHeader().setSectionsClickable(False)

    def fit(self) -> None:
        cells, metrics, widths = self._cells, self.fontMetrics(), []
        for column, title in enumerate(_TITLES):
            texts = {row[column] for row in cells.texts}
            widest = max(map(metrics.horizontalAdvance, texts), default=0)
            head = self.horizontalHeader().fontMetrics().horizontalAdvance(title) + 6
            widths.append(_PADDING + max(widest, head))
        is_narrow = sum(widths) > self.width()
        spare = max(0, self.width() - sum(widths) + is_narrow * widths[_LATENCY]) // len(widths)
        for column in range(_SIZE, len(widths)):
            self.setColumnWidth(column, widths[column] + spare)
        self.setColumnHidden(_LATENCY, is_narrow)
        rest = self.width() - sum(map(self.columnWidth, range(_SIZE, len(widths))))
        self.setColumnWidth(0, max(widths[0] // 2, rest))
        head, line, rows = self.horizontalHeader().sizeHint().height(), metrics.height() + 7, cells.rowCount()
        self.setMinimumHeight(head + rows * line)
        room = (self.height() - head) // max(rows, 1)
        self.verticalHeader().setDefaultSectionSize(max(line, min(room, 2 * line)))

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.fit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space):
            return self.clicked.emit(self.currentIndex())
        super().keyPressEvent(event)


class ModesCard(Card):
    def __init__(self, document: Document) -> None:
        super().__init__(margin=10)
        self._document, self._survey = document, document.overview.modes
        self._cells = _Rows(_TITLES, _SIZE, self, lambda place: _tip(self._cells.rows[place]))
        self.table, self.run = _ModeTable(self._cells), QPushButton(flat=True)
        self.basis = ElidedLabel(tone="muted", scale=0.92)
        self.column.addLayout(hbox(Label("Modes", bold=True), None, self.run))
        self.column.addWidget(self.table, 1)
        self.column.addWidget(self.basis)

        self.run.clicked.connect(self._survey.measure_or_cancel)
        self.table.clicked.connect(self._take)
        self._survey.changed.connect(self._show)

    def showEvent(self, _event: QShowEvent) -> None:
        self._show()

    def _show(self) -> None:
        if not self.isVisible():
            return
        survey, cells, table = self._survey, self._cells, self.table
        survey.find_sizes()
        cells.rows = tuple(survey.rows)
        cells.texts = tuple(map(_cells, cells.rows))
        if len(cells.rows) != cells.count:
            cells.show(len(cells.rows), lambda place, column: cells.texts[place][column])
        table.fit()
        table.viewport().update()
        table.clearSelection()
        for place in (n for n, row in enumerate(cells.rows) if row.is_current):
            table.setCurrentIndex(cells.index(place, 0))
        self.run.setText("Cancel" if survey.job.is_running else "Measure all")
        set_obstacle(self.run, survey.obstacle, _PURPOSE)
        self.basis.show_text(self._basis())

    def _basis(self) -> str:
        figures = [row.figures for row in self._cells.rows]
        judged = next((each.comparison for each in figures if each.comparison), None)
        original = next((each.original_latency for each in figures if each.original_latency), None)
        if not judged:
            return self._survey.obstacle or "A click takes that mode."
        figure = judged.verdict.figure
        name = figure.metric.label if figure and not judged.synthetic else "signal to noise"
        samples = text.counted(judged.samples, "synthetic sample" if judged.synthetic else "sample")
        return f"{name[0].upper()}{name[1:]} on {samples}." + (
            f" Original: {original.text}." if original else ""
        )

    def _take(self, index: QModelIndex) -> None:
        if index.isValid():
            self._survey.take(self._cells.rows[index.row()])
            self._show()


def _tone(row: ModeRow) -> Tone:
    figures = row.figures
    if row.is_awaited or not (figures.comparison or figures.failure):
        return "muted"
    return tone_of(figures.comparison.verdict) if figures.comparison else "error"


def _verdict(found: Comparison) -> str:
    grade, figure = found.verdict.grade.capitalize(), found.verdict.figure
    if found.synthetic:
        return f"{grade}, {ratio_text(found.sqnr_db)}"
    return f"{grade}, {figure_text(figure.value)}" if figure and figure.value is not None else grade


def _cells(row: ModeRow) -> tuple[str, ...]:
    figures = row.figures
    if row.needs_data:
        return row.label, "", "Add data…", "", ""
    size = "–"
    if figures.size is not None:
        size = "≈ " * figures.is_estimate + text.size(figures.size)
    grade = _verdict(figures.comparison) if figures.comparison else "–"
    if figures.failure or row.is_awaited:
        grade = "Measuring…" if row.is_awaited else "Not possible" if figures.size is None else "Does not run"
    latency, original = figures.latency, figures.original_latency
    speed = latency.against(original) if latency and original else "–"
    return row.label, size, grade, latency.text if latency else "–", speed


def _tip(row: ModeRow) -> str:
    figures, lines = row.figures, [f"{row.label}: {row.purpose}", for_the_window(row.figures.failure)]
    if figures.comparison:
        lines.append(verdict_text(figures.comparison.verdict))
    if figures.latency and figures.original_latency:
        lines.append(f"It takes {figures.latency.text}, and the original {figures.original_latency.text}.")
    return tip(*lines)
