"""The plots of the selected tensor, under one row of tabs."""

from PySide6.QtCore import QSize
from PySide6.QtWidgets import (
    QPushButton,
    QTabBar,
    QWidget,
)

from quantscope.gui.plots.channels import ChannelsPlot
from quantscope.gui.plots.errors import ErrorPlot
from quantscope.gui.plots.histogram import HistogramPlot
from quantscope.gui.plots.log_box import LogBox
from quantscope.gui.plots.picture import PicturePlot
from quantscope.gui.plots.values import ValuesTable
from quantscope.gui.state.document import Document
from quantscope.gui.state.jobs import failure_message
from quantscope.gui.widgets.basic import ElidedLabel, EmptyState, Key, Label
from quantscope.gui.widgets.layouts import RIGHT, hbox, stack, vbox
from quantscope.quant.base import text
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Tensor

Page = HistogramPlot | ChannelsPlot | PicturePlot | ErrorPlot | ValuesTable
_PAGES: dict[str, type[Page]] = {
    "Histogram": HistogramPlot,
    "Channels": ChannelsPlot,
    "Picture": PicturePlot,
    "Error": ErrorPlot,
    "Values": ValuesTable,
}


class PlotPane(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document, self._figures = document, document.tensor_figures
        self._pages: dict[str, Page] = {}
        self.tabs = QTabBar(drawBase=False, expanding=False, usesScrollButtons=False)
        self.tabs.setAccessibleName("Plots")
        for title in _PAGES:
            self.tabs.addTab(title)
        self.name, self.caption = ElidedLabel(tone="muted"), ElidedLabel(tone="muted", scale=0.92)
        self.name.setAlignment(RIGHT)
        self.non_finite = Label(tone="warning", bold=True, scale=0.92)
        self.log, self._before, self._after = LogBox(), Key("before"), Key("after", "after")
        self.add_data = QPushButton("Add data…")
        self.empty = EmptyState(button=self.add_data)
        self._stack = stack(self.empty)

        head = hbox(self.tabs, self.name, self.log, grows=self.name, margins=(0, 0, 10, 0), spacing=12)
        keys = self.non_finite, self._before, self._after
        foot = hbox(self.caption, *keys, grows=self.caption, margins=(10, 4, 10, 4), spacing=12)
        vbox(head, self._stack, foot, on=self, grows=self._stack)

        self.add_data.clicked.connect(document.data_wanted)
        for signal in (self.tabs.currentChanged, self.log.clicked, self._figures.changed):
            signal.connect(self._show)
        self._figures.dragged.connect(self._show_caption)
        self._show()

    @property
    def page(self) -> Page:
        title = self.tabs.tabText(self.tabs.currentIndex())
        if title not in self._pages:
            self._pages[title] = _PAGES[title](self._document)
            self._stack.addWidget(page := self._pages[title])
            if isinstance(page, PicturePlot):
                page.drawn.connect(self._show)
        return self._pages[title]

    def minimumSizeHint(self) -> QSize:
        return QSize(super().minimumSizeHint().width(), 170)

    def _show(self) -> None:
        request, found, page = self._figures.request, self._figures.distribution, self.page
        obstacle = self._obstacle() or page.obstacle()
        counted = page.counts if isinstance(page, HistogramPlot | ErrorPlot) and not obstacle else None
        self.log.follow(counted, (self.tabs.currentIndex(), request and id(request.tensor)))
        if obstacle:
            self.empty.say(*obstacle)
            self.add_data.setVisible(request is not None and self._wants_data(request.tensor))
        else:
            if isinstance(page, HistogramPlot | ErrorPlot):
                page.is_log = self.log.isChecked()
            page.redraw()
        self._stack.setCurrentWidget(self.empty if obstacle else page)
        self.name.show_text(text.plain(request.tensor.label) if request else "")
        counts = {"NaN": found.before.nan, "infinite": found.before.infinite} if found else {}
        self.non_finite.setText(", ".join(f"{count:,} {what}" for what, count in counts.items() if count))
        self.non_finite.setVisible(any(counts.values()))
        has_key = not obstacle and isinstance(page, HistogramPlot | ChannelsPlot)
        encoding = request.stored.encoding if request else None
        self._before.setVisible(has_key)
        self._after.setVisible(has_key and encoding is not None)
        self._before.setText("before" if encoding or not request else request.tensor.dtype.label)
        self._show_caption()

    def _show_caption(self) -> None:
        self.caption.show_text("" if self._stack.currentWidget() is self.empty else self.page.caption())

    def _wants_data(self, tensor: Tensor) -> bool:
        model = self._document.model
        is_measurable = model is not None and model.format == "tflite" and tensor.dtype is DType.FLOAT32
        return is_measurable and not tensor.data and not self._document.calibration_samples

    def _obstacle(self) -> tuple[str, str] | None:
        request = self._figures.request
        if not request:
            return "No tensor selected", "Select a weight or a layer to see its values before and after."
        if self._figures.failure:
            return "The values cannot be read", failure_message(self._figures.failure)
        if request.has_values:
            return None if self._figures.distribution else ("", "Reading the values…")
        tensor = request.tensor
        if tensor.external_buffer:
            return "Stored in another file", "Quantscope keeps the reference, and does not open that file."
        if tensor.data:
            return (
                "No numbers to show",
                f"Its {tensor.data.nbytes:,} bytes cannot be read as {text.shape(tensor)} numbers.",
            )
        if self._wants_data(tensor):
            return (
                "Computed at run time",
                "Add calibration samples to see its histogram and candidate ranges.",
            )
        if self._document.calibrating.is_running:
            return "", "Running the samples…"
        return "Computed at run time", "It has no stored values, and none were measured."
