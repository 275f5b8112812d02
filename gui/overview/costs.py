"""The card that shows where the bytes, the work or the time go."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QRectF, QSize
from PySide6.QtGui import QPainter, QPaintEvent, QShowEvent
from PySide6.QtWidgets import QButtonGroup, QPushButton, QWidget

from quantscope.gui.overview.breakdown import Breakdown, by_bytes, by_macs, by_time
from quantscope.gui.overview.layer_table import LayerTable
from quantscope.gui.overview.treemap import Treemap
from quantscope.gui.state.document import Document
from quantscope.gui.widgets import theme
from quantscope.gui.widgets.basic import (
    ElidedLabel,
    EmptyState,
    LegendPart,
    fill_rounded,
    having,
    scaled_font,
    tip,
)
from quantscope.gui.widgets.cards import Card
from quantscope.gui.widgets.layouts import LEFT, hbox, stack
from quantscope.quant.analysis.cost import UNPACKING
from quantscope.quant.base import text
from quantscope.quant.base.progress import Progress
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Tensor

_MEASURES = {
    "Bytes": "Size each layer by its constants.",
    "MACs": "Size each layer by its multiply-accumulates.",
    "Time": "Run both files in LiteRT, and size each layer by its time.",
}
_NOTHING = {
    "Bytes": ("No bytes", ""),
    "MACs": ("No multiply-accumulates", "They are counted for convolutions, dense and recurrent layers."),
    "Time": ("No operator can be timed", "None of them runs by itself."),
}


class CostCard(Card):
    def __init__(self, document: Document) -> None:
        super().__init__(margin=10)
        self._document, self._timings = document, document.overview.timings
        self._job = document.jobs.add(goes_first=True)
        self._basis: tuple[object, ...] = ()  # what the breakdown that is shown or awaited was made from
        self.measures = {name: _segment(name, purpose) for name, purpose in _MEASURES.items()}
        self._group = QButtonGroup(self)
        for button in self.measures.values():
            self._group.addButton(button)
        self.measures["Bytes"].setChecked(True)
        self.as_table = _segment("Table", "List the layers with their figures.")
        self.whole, self.run = QPushButton(flat=True), QPushButton()
        self.whole.setToolTip(tip("Show the whole model again (Esc)."))
        self.map, self.table, self.empty = Treemap(), LayerTable(), EmptyState(button=self.run)
        self.remark, self._legend = ElidedLabel(scale=0.92), _Legend()
        self._pages = stack(self.empty, self.map, self.table)

        segments = hbox(*self.measures.values(), spacing=3)
        self.column.setSpacing(5)
        self.column.addLayout(hbox(segments, self.whole, None, self._legend, self.as_table, spacing=10))
        self.column.addWidget(self._pages, 1)
        self.column.addWidget(self.remark)

        self._group.buttonClicked.connect(self._start_over)
        self.as_table.toggled.connect(self._show)
        self.whole.clicked.connect(lambda: self.map.zoom(None))
        self.run.clicked.connect(self._timings.run_or_cancel)
        self.map.zoomed.connect(self._show)
        for view in (self.map, self.table):
            view.selected.connect(document.select)
        document.model_changed.connect(self._start_over)
        document.selection_changed.connect(self._show_selection)
        for signal in (self._timings.changed, document.overview.work_changed):
            signal.connect(self._refresh)
        self._timings.job.changed.connect(self._show)
        self._show_selection()

    @property
    def measure(self) -> str:
        return next(name for name, button in self.measures.items() if button.isChecked())

    def showEvent(self, _event: QShowEvent) -> None:
        self._refresh()

    def _start_over(self) -> None:
        self._basis = ()
        self._job.drop()
        self._take(None)
        self._refresh()

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        if self.measure == "Time":
            self._timings.follow_recipe()
        basis, work = self._request()
        if work and list(map(id, basis)) != list(map(id, self._basis)):
            self._basis = basis
            self._job.start(work, self._take)
        self._show()

    def _request(self) -> tuple[tuple[object, ...], Callable[[Progress], Breakdown] | None]:
        document, timing, counted = self._document, self._timings.result, self._document.overview.work
        model, preview = document.model, document.preview
        groupings = [document.groupings[subgraph] for subgraph in model.own_subgraphs()] if model else []
        if self.measure == "Time":
            return (timing,), partial(by_time, model, groupings, timing) if model and timing else None
        if self.measure == "MACs":
            return (counted, preview), partial(
                by_macs, model, groupings, counted, preview
            ) if model and counted else None
        return (model, preview), partial(by_bytes, model, groupings, preview) if model else None

    def _take(self, breakdown: Breakdown | None) -> None:
        self._document.jobs.free_later(self.map.breakdown)
        self._legend.show_types(list(breakdown.dtypes) if breakdown else [])
        self.map.show_breakdown(breakdown)

    def _show(self) -> None:
        breakdown, inside, timings = self.map.breakdown, self.map.inside, self._timings
        is_timed = self.measure == "Time"
        lack = self._lack_of_times() if is_timed else None
        if not lack and not (breakdown and breakdown.sides[0].root.children):
            lack = _NOTHING[self.measure] if breakdown else ("", "Adding up…")
        self.empty.say(*(lack or ("", "")))
        self.run.setText("Cancel" if timings.is_running else "Measure")
        self.run.setVisible(is_timed and not timings.obstacle and bool(self._lack_of_times()))
        self._pages.setCurrentWidget(
            self.empty if lack else self.table if self.as_table.isChecked() else self.map
        )
        self.table.show_breakdown(breakdown if self._pages.currentWidget() is self.table else None)
        self._legend.setVisible(self._pages.currentWidget() is self.map)
        self.whole.setVisible(inside is not None and self._pages.currentWidget() is self.map)
        self.whole.setText(f"← {text.elided(inside.name, 20)}".replace("&", "&&") if inside else "")
        remark, caveat = (breakdown.remark, breakdown.caveat) if breakdown and not lack else ("", "")
        if breakdown and self._pages.currentWidget() is self.table:  # The map has its own captions.
            remark = f"{' → '.join(side.total for side in breakdown.sides)}.  {remark}"
        self.remark.show_text(remark or caveat, "\n".join(filter(None, (remark, caveat))))
        self.remark.set_tone("text" if is_timed else "muted")

    def _lack_of_times(self) -> tuple[str, str] | None:
        timings = self._timings
        if timings.obstacle or (timings.result and not timings.staleness):
            return timings.obstacle
        if timings.is_running or self._document.preview_will_change:
            return "", f"{timings.activity}…"
        if timings.failure:
            return "The model cannot be timed", timings.failure_text
        return "Not measured yet", "Runs each operator of both files in LiteRT."

    def _show_selection(self) -> None:
        subject: object = self._document.subject
        if isinstance(subject, Tensor):
            subject = subject.producer or _reader(subject)
        for view in (self.map, self.table):
            view.show_selection(subject)


def _reader(constant: Tensor) -> object:
    """The layer that reads it, past any operator that only unpacks it."""
    reader = next(iter(constant.consumers), None)
    for _ in UNPACKING:
        if reader and reader.kind in UNPACKING:
            reader = next((op for tensor in reader.outputs for op in tensor.consumers), None)
    return reader


def _segment(label: str, purpose: str) -> QPushButton:
    button = having(QPushButton(label), checkable=True, objectName="segment", toolTip=tip(purpose))
    button.setFixedWidth(button.fontMetrics().horizontalAdvance(label) + 22)
    return button


class _Legend(LegendPart, QWidget):
    """The colour of each type that is on the map."""

    def __init__(self) -> None:
        super().__init__()
        self.setFont(scaled_font(self.font(), 0.92))
        self._keys: list[tuple[DType, int]] = []

    def show_types(self, dtypes: list[DType]) -> None:
        coloured = [t for t in dtypes if theme.current().precision(t) != theme.current().border]
        self._keys = [(dtype, self.fontMetrics().horizontalAdvance(dtype.label) + 24) for dtype in coloured]
        self.updateGeometry()
        self.update()

    def sizeHint(self) -> QSize:
        return QSize(sum(width for _, width in self._keys), self.fontMetrics().height())

    def minimumSizeHint(self) -> QSize:
        return QSize(0, self.fontMetrics().height())

    def paintEvent(self, _event: QPaintEvent) -> None:
        colours, left = theme.current(), 0
        with QPainter(self) as painter:
            for dtype, width in self._keys if self.width() >= self.sizeHint().width() else ():
                fill_rounded(
                    painter, QRectF(left, (self.height() - 9) / 2, 9, 9), colours.precision(dtype), 2
                )
                painter.setPen(colours.muted)
                painter.drawText(QRectF(left + 13, 0, width, self.height()), LEFT, dtype.label)
                left += width
