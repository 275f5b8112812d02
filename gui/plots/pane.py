"""The plots of the selected tensor, under one row of tabs."""

from PySide6.QtCore import QSignalBlocker, QSize
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QPushButton, QTabBar, QWidget

from quantscope.gui.plots.channels import ChannelsPlot
from quantscope.gui.plots.errors import ErrorPlot
from quantscope.gui.plots.histogram import HistogramPlot
from quantscope.gui.plots.log_box import LogBox
from quantscope.gui.plots.picture import PicturePlot
from quantscope.gui.plots.sample_stepper import SampleStepper
from quantscope.gui.plots.values import ValuesTable
from quantscope.gui.state.document import Document
from quantscope.gui.state.jobs import failure_message
from quantscope.gui.state.plot_figures import Need
from quantscope.gui.widgets.basic import Choice, ElidedLabel, EmptyState, Key, Label, tip
from quantscope.gui.widgets.layouts import RIGHT, hbox, stack, vbox
from quantscope.quant.base import text

Page = HistogramPlot | ChannelsPlot | PicturePlot | ErrorPlot | ValuesTable
_PAGES: dict[str, type[Page]] = {
    "Histogram": HistogramPlot,
    "Channels": ChannelsPlot,
    "Picture": PicturePlot,
    "Error": ErrorPlot,
    "Values": ValuesTable,
}
_NEEDS: dict[str, Need] = {"Channels": "channels", "Picture": "values", "Values": "values"}


class PlotPane(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document, self._figures = document, document.tensor_figures
        self._plotted = document.plot_figures
        self._pages: dict[str, Page] = {}
        self.tabs = QTabBar(drawBase=False, expanding=False, usesScrollButtons=False)
        self.tabs.setAccessibleName("Plots")
        for title in _PAGES:
            self.tabs.addTab(title)
        self.name, self.caption = ElidedLabel(tone="muted"), ElidedLabel(tone="muted", scale=0.92)
        self.name.setAlignment(RIGHT)
        self.non_finite = Label(tone="warning", bold=True, scale=0.92)
        self.log, self._before, self._after = LogBox(), Key("before"), Key("after", "after")
        self.against = Choice("What the plots compare with")
        self.against.setMinimumContentsLength(16)
        self.against.setToolTip(tip("What the plots and Compare show as “after”."))
        self.stepper = SampleStepper(document)
        self.add_data = QPushButton("Add data…")
        self.empty = EmptyState(button=self.add_data)
        self._stack = stack(self.empty)

        beside = self.name, self.stepper, self.log
        head = hbox(self.tabs, *beside, grows=self.name, margins=(0, 0, 10, 0), spacing=8)
        keys = self.non_finite, self._before, self._after, self.against
        foot = hbox(self.caption, *keys, grows=self.caption, margins=(10, 4, 10, 4), spacing=12)
        vbox(head, self._stack, foot, on=self, grows=self._stack)

        self.add_data.clicked.connect(document.data_wanted)
        self.tabs.currentChanged.connect(self._ask)
        for signal in (self.log.clicked, self._plotted.changed):
            signal.connect(self._show)
        self._figures.dragged.connect(self._show_caption)
        self.against.activated.connect(self._choose_against)
        for signal in (document.other_changed, document.comparisons.matched):
            signal.connect(self._show_against)
        self._show_against()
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

    def showEvent(self, _event: QShowEvent) -> None:
        self._ask()

    def hideEvent(self, _event: QHideEvent) -> None:
        with QSignalBlocker(self._plotted):  # There is nothing to redraw, and the plots may be gone already.
            self._plotted.want(None)

    def _ask(self) -> None:
        self._plotted.want(_NEEDS.get(self.tabs.tabText(self.tabs.currentIndex()), "counts"))

    def _show(self) -> None:
        request, found, page = self._figures.request, self._plotted.distribution, self.page
        obstacle = self._obstacle() or page.obstacle()
        counted = page.counts if isinstance(page, HistogramPlot | ErrorPlot) and not obstacle else None
        self.log.follow(counted, (self.tabs.currentIndex(), request and id(request.tensor)))
        if obstacle:
            self.empty.say(*obstacle)
            self.add_data.setVisible(self._wants_data)
        else:
            if isinstance(page, HistogramPlot | ErrorPlot):
                page.is_log = self.log.isChecked()
            page.redraw()
        self._stack.setCurrentWidget(self.empty if obstacle else page)
        self.stepper.follow()
        self.name.show_text(text.plain(request.tensor.label) if request else "")
        counts = {"NaN": found.before.nan, "infinite": found.before.infinite} if found else {}
        self.non_finite.setText(", ".join(f"{count:,} {what}" for what, count in counts.items() if count))
        self.non_finite.setVisible(any(counts.values()))
        has_key = not obstacle and isinstance(page, HistogramPlot | ChannelsPlot)
        has_after = isinstance(page, HistogramPlot | ChannelsPlot) and has_key and page.has_after
        self._before.setVisible(has_key)
        self._after.setVisible(has_after)
        self._before.setText("before" if has_after or not request else request.tensor.dtype.label)
        self._after.setText("limits" if isinstance(page, ChannelsPlot) else "after")
        self._show_caption()

    def _show_against(self) -> None:
        other = self._document.other
        files = [(True, text.elided(other.file.path.name, 48))] if other and other.file else []
        self.against.set_choices([(False, "The recipe's result"), *files])
        self.against.show_value(bool(files and self._document.comparisons.other))
        self.against.setVisible(bool(files))

    def _choose_against(self) -> None:
        self._document.comparisons.compare_with(self._document.other if self.against.currentData() else None)

    def _show_caption(self) -> None:
        self.caption.show_text("" if self._stack.currentWidget() is self.empty else self.page.caption())

    @property
    def _wants_data(self) -> bool:
        chosen = self._document.chosen_sample
        return self._plotted.can_run and not (chosen.samples or chosen.sample)

    def _obstacle(self) -> tuple[str, str] | None:
        request = self._figures.request
        if not request:
            return "No tensor selected", "Select a weight or a layer to see its values before and after."
        if self._plotted.failure:
            return "No values", self._plotted.failure
        if self._plotted.scope:
            return (
                None if self._plotted.distribution or self._plotted.channels else ("", "Running the model…")
            )
        if self._figures.failure:
            return "The values cannot be read", failure_message(self._figures.failure)
        is_counted = self.tabs.tabText(self.tabs.currentIndex()) not in _NEEDS
        if request.has_values and (is_counted or not request.activations):
            return None if self._figures.distribution else ("", "Reading the values…")
        tensor = request.tensor
        if tensor.external_buffer:
            return "Stored in another file", "Quantscope keeps the reference, and does not open that file."
        if tensor.data:
            return (
                "No numbers to show",
                f"Its {tensor.data.nbytes:,} bytes cannot be read as {text.shape(tensor)} numbers.",
            )
        if self._wants_data:
            return (
                "Computed at run time",
                "Add samples to see its values. Calibration samples also give it candidate ranges.",
            )
        if self._document.calibrating.is_running:
            return "", "Running the samples…"
        if self._plotted.can_run:
            return "Computed at run time", "Choose a sample to run it on, with the arrows above."
        return "Computed at run time", "It has no stored values, and none were measured."
