"""The status bar: the preview's figures, and the work in progress."""

import time

from PySide6.QtCore import QEvent, Qt, QTimer
from PySide6.QtWidgets import QLabel, QPushButton, QSizePolicy, QStatusBar, QWidget

from quantscope.gui.state.document import Document
from quantscope.gui.widgets.basic import ElidedLabel, Label, ProgressBar, side_by_side, tip
from quantscope.gui.widgets.layouts import hbox
from quantscope.quant.base import text
from quantscope.quant.base.progress import time_left

_PATIENCE_MILLISECONDS = 200  # quicker work would only make the bar flicker
_MARGIN, _SPACING = 10, 22


class _Figures(QWidget):
    """Where room is short, the lesser figures leave whole: cut in the middle, none could be read."""

    def __init__(self) -> None:
        super().__init__()
        self.lesser: tuple[QLabel, ...] = ()  # the most needed first
        self.row = hbox(None, on=self, margins=(_MARGIN, 0, 0, 0), spacing=_SPACING)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def fit(self) -> None:
        parts = self.findChildren(QWidget, options=Qt.FindChildOption.FindDirectChildrenOnly)
        taken = sum(part.sizeHint().width() + _SPACING for part in parts if part not in self.lesser)
        room = self.width() - _MARGIN - taken
        for label in self.lesser:
            needed = label.sizeHint().width() + _SPACING
            is_shown = bool(label.text()) and needed <= room
            label.setVisible(is_shown)
            room -= needed * is_shown

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.LayoutRequest):
            self.fit()
        return super().event(event)


class StatusBar(QStatusBar):
    def __init__(self, document: Document) -> None:
        super().__init__(sizeGripEnabled=False)
        self._document = document
        self.file_size, self.weights, self.runtime = Label(bold=True), ElidedLabel(), ElidedLabel()
        self.samples, self.activity = ElidedLabel(tone="muted"), ElidedLabel(tone="muted")
        self.progress, self.cancel = ProgressBar("Progress", 120), QPushButton("Cancel", flat=True)
        self._work = side_by_side(self.activity, self.progress, self.cancel, spacing=8)
        # One width, so that the figures do not come and go with each stage's name.
        self.activity.setFixedWidth(self.fontMetrics().horizontalAdvance("0") * 34)
        self.activity.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self._figures = figures = _Figures()
        figures.setMinimumHeight(self.cancel.sizeHint().height())
        for place, label in enumerate((self.file_size, self.weights, self.runtime, self.samples)):
            figures.row.insertWidget(place, label)
        figures.lesser = self.runtime, self.weights, self.samples
        self.addPermanentWidget(figures, 1)
        self.addPermanentWidget(self._work)
        self._work.hide()
        self._patience = QTimer(self, singleShot=True, interval=_PATIENCE_MILLISECONDS)
        self._patience.timeout.connect(self._reveal_work)
        self.cancel.clicked.connect(self._cancel)
        document.jobs.changed.connect(self._show_work)
        document.preview_changed.connect(self._show_figures)
        document.samples_changed.connect(self._show_figures)

    def add_figure(self, figure: QWidget) -> None:
        """After the size and the count of weights."""
        self._figures.row.insertWidget(2, figure)

    def _show_figures(self) -> None:
        document, preview = self._document, self._document.preview
        size = weights = runtime = ""
        if preview:
            quantized, total = preview.plan.weight_counts
            size, weights = (
                preview.size_text,
                f"{quantized:,} of {text.counted(total, 'weight')}" if total else "",
            )
            runtime = f"needs {preview.runtime}" if preview.runtime else ""
        elif document.model and document.model.file:
            size = text.size(document.model.file.size) + (
                "  →  no preview" if document.preview_error else "  →  …"
            )
        self.file_size.setText(size)
        exact = f"The exported file will have {preview.size:,} bytes." if preview else ""
        passing = "Not final: the new figure is on its way."
        self.file_size.setToolTip(tip(passing if document.preview_will_change else exact))
        self.weights.show_text(weights, "Weights that change. The Tensors tab gives the reason for each.")
        self.runtime.show_text(runtime, "The oldest runtime known to compute it right. Target changes it.")
        for label in (self.file_size, self.weights, self.runtime):
            label.set_tone("muted" if document.preview_will_change else "text")
        uses = {"calibration": document.calibration_samples, "evaluation": document.evaluation_samples}
        given = {use: samples for use, samples in uses.items() if samples}
        counts = ", ".join(f"{len(samples):,} {use}" for use, samples in given.items())
        sources = "\n".join(f"{use.capitalize()}: {samples.description}" for use, samples in given.items())
        total = sum(map(len, given.values()))
        if given and document.calibration_samples is document.evaluation_samples:
            counts = f"{(total := total // 2):,} calibration and evaluation"
        noun = "sample" if total == 1 else "samples"
        self.samples.show_text(f"{counts} {noun}" if given else "", sources)
        self._figures.fit()

    def _show_work(self) -> None:
        if not (jobs := self._document.jobs.shown):
            self._patience.stop()
            return self._work.hide()
        job = jobs[0]
        left = time_left(time.monotonic() - job.started, job.fraction or 0)
        said, room = f"{job.activity}… {left}".rstrip(), self.activity.width()
        is_long = self.activity.fontMetrics().horizontalAdvance(said) > room
        self.activity.show_text(f"{job.title}… {left}".rstrip() if is_long else said, said)
        self.progress.show_fraction(job.fraction, is_endless=job.fraction is None)
        if self._work.isHidden() and not self._patience.isActive():
            self._patience.start()

    def _reveal_work(self) -> None:
        self._work.setVisible(bool(self._document.jobs.shown))

    def _cancel(self) -> None:
        for job in self._document.jobs.shown[:1]:
            job.cancel()
