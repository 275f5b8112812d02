"""Each channel's range beside what its scale can hold: shows why one scale for all of them hurts."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF

from quantscope.gui.plots.plot import Plot
from quantscope.gui.state.document import Document
from quantscope.gui.widgets import theme
from quantscope.gui.widgets.basic import tip
from quantscope.quant.analysis.distribution import Channels
from quantscope.quant.base import text


class ChannelsPlot(Plot):
    def __init__(self, document: Document) -> None:
        super().__init__("Range of each channel", "Channel", "Value")
        self._figures = document.tensor_figures
        self.bars = self.add(pg.BarGraphItem(x=[0], height=[0], width=1))
        self.limits = [self.add(pg.PlotCurveItem()) for _ in range(2)]
        self.x_axis.set_kind("whole")
        self.view.scene().sigMouseMoved.connect(self._describe)

    @property
    def _channels(self) -> Channels | None:
        return self._figures.distribution.channels if self._figures.distribution else None

    def obstacle(self) -> tuple[str, str] | None:
        if self._channels:
            return None
        if self._figures.request and self._figures.request.activations:
            return "No channels", "An activation has one range for all of its values."
        return "No channels", "A scalar or sparse tensor has no range for each channel."

    def caption(self) -> str:
        if not (channels := self._channels):
            return ""
        parts = [f"{text.counted(channels.total, 'channel')} on axis {channels.axis}"]
        if channels.group > 1:
            parts.append(f"{channels.group:,} to a bar")
        if channels.sqnr_db is not None and np.isfinite(channels.sqnr_db).any():
            worst = int(channels.sqnr_db.argmin())
            parts.append(f"worst: {_name(channels, worst)} at {text.decibels(channels.sqnr_db[worst])}")
        if channels.limits:
            parts.append("lines mark what the scales hold")
        return "  ·  ".join(parts)

    def redraw(self) -> None:
        if not (channels := self._channels):
            return
        colours, count = theme.current(), len(channels.low)
        edges = np.arange(count + 1) * channels.group - 0.5
        gap = 0.12 * channels.group if count <= 128 else 0
        low, high = np.minimum(channels.low, 0).astype(float), np.maximum(channels.high, 0).astype(float)
        if (channels.low < channels.high).any():  # else each is one value, drawn as a bar from zero
            low, high = channels.low.astype(float), channels.high.astype(float)
        fill = theme.faded(colours.before, 0.6)
        self.bars.setOpts(
            x=None, width=None, height=None, x0=edges[:-1] + gap, x1=edges[1:] - gap, y0=low, y1=high
        )
        self.bars.setOpts(pen=pg.mkPen(None), brush=fill)
        least, greatest = low.min(), high.max()
        # A bias's 32 bits hold so much more than it uses that its bars would vanish.
        limits = channels.limits
        if limits and not limits[1].max() - limits[0].min() < 100 * (greatest - least):
            limits = None
        for number, curve in enumerate(self.limits):
            curve.setVisible(limits is not None)
            if limits:
                ends = limits[number].astype(float)
                curve.setData(np.repeat(edges, 2)[1:-1], np.repeat(ends, 2), pen=self.pen(colours.after))
                least, greatest = min(least, ends.min()), max(greatest, ends.max())
        self.set_span(edges[0], edges[-1], 0.005)
        self.box.setYRange(least, greatest if greatest > least else least + 1, padding=0.06)

    def _describe(self, place: QPointF) -> None:
        if not (channels := self._channels):
            return
        bar = int((self.box.mapSceneToView(place).x() + 0.5) // channels.group)
        lines = []
        if 0 <= bar < len(channels.low):
            span = f"{text.number(channels.low[bar])} to {text.number(channels.high[bar])}"
            lines = [_name(channels, bar).capitalize(), span]
            lines += [] if channels.sqnr_db is None else [text.decibels(channels.sqnr_db[bar])]
        self.bars.setToolTip(tip(*lines))


def _name(channels: Channels, bar: int) -> str:
    first = bar * channels.group
    last = min(first + channels.group, channels.total) - 1
    return f"channel {first:,}" if first == last else f"channels {first:,}–{last:,}"
