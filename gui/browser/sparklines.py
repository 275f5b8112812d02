"""A small histogram for each row of the tensor table, measured when the row comes on screen."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
from PySide6.QtCore import QRectF, QTimer
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QAbstractItemView, QStyledItemDelegate, QStyleOptionViewItem

from quantscope.gui.state.document import Document
from quantscope.gui.widgets import theme
from quantscope.gui.widgets.tables import Index
from quantscope.quant.analysis.cost import holds_reals
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base.progress import Progress
from quantscope.quant.numerics.histogram import Histogram
from quantscope.schema.model import Tensor

BARS = 25  # An odd number gives zero a bar of its own in a symmetric range.
BAR_WIDTH = 2
_AT_ONCE = 8


def bar_shares(
    statistics: Statistics, activations: Mapping[Tensor, Histogram], tensor: Tensor, progress: Progress
) -> list[float]:
    """The share of the values in each bar; empty if there are none to show."""
    progress.check()
    has_values = holds_reals(tensor) and tensor.stored_size > 1
    found = statistics.histogram(tensor, progress) if has_values else activations.get(tensor)
    if not found or not found.total:
        return []
    counts = np.add.reduceat(found.counts, np.arange(BARS) * len(found.counts) // BARS)
    return list((counts / found.total).tolist())


class Sparklines(QStyledItemDelegate):
    def __init__(
        self, document: Document, view: QAbstractItemView, tensor_at: Callable[[int], Tensor]
    ) -> None:
        super().__init__(view)
        self._document, self._view, self._tensor_at = document, view, tensor_at
        self.shares: dict[Tensor, list[float]] = {}
        self._missing: dict[Tensor, None] = {}  # in the order of painting
        self._job = document.jobs.add()
        self._soon = QTimer(self, singleShot=True)
        self._soon.timeout.connect(self._measure)
        for signal in (document.model_changed, document.calibration_changed):
            signal.connect(self._forget)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        super().paint(painter, option, index)
        tensor = self._tensor_at(index.row())
        if tensor not in self.shares:
            self._missing[tensor] = None
            return self._soon.start()
        shares, room = self.shares[tensor], option.rect.adjusted(5, 4, 0, -3)
        tallest, colour = max(shares, default=1), theme.current().before
        for place, share in enumerate(shares):
            # The square root keeps the tails visible beside a peak, and a lone outlier gets one pixel.
            height = max(1, round(room.height() * (share / tallest) ** 0.5)) if share else 0
            bar = QRectF(room.x() + place * BAR_WIDTH, room.bottom() + 1 - height, BAR_WIDTH, height)
            painter.fillRect(bar, colour)

    def _measure(self) -> None:
        """A few rows at a time. The repaint that follows asks for those that are still on screen."""
        statistics, calibration = self._document.statistics, self._document.calibration
        wanted, self._missing = list(self._missing)[:_AT_ONCE], {}
        if statistics and wanted and not self._job.is_running:
            work = partial(_measure_all, statistics, calibration.histograms if calibration else {}, wanted)
            self._job.start(
                work, self._take, lambda _error: self._take({t: [] for t in wanted}), is_brief=True
            )

    def _take(self, shares: dict[Tensor, list[float]]) -> None:
        self.shares |= shares
        self._view.viewport().update()

    def _forget(self) -> None:
        self._job.drop()
        self.shares, self._missing = {}, {}
        self._view.viewport().update()


def _measure_all(
    statistics: Statistics,
    activations: Mapping[Tensor, Histogram],
    tensors: Sequence[Tensor],
    progress: Progress,
) -> dict[Tensor, list[float]]:
    return {tensor: bar_shares(statistics, activations, tensor, progress) for tensor in tensors}
