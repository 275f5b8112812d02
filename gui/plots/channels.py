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

_NOTABLE_RATIO = 2


class ChannelsPlot(Plot):
    def __init__(self, document: Document) -> None:
        super().__init__("Range of each channel", "Channel", "Value")
        self._figures = document.plot_figures
        self.bars = self.add(pg.BarGraphItem(x=[0], height=[0], width=1))
        self.limits = [self.add(pg.PlotCurveItem()) for _ in range(2)]
        self.x_axis.set_kind("whole")
        self.view.scene().sigMouseMoved.connect(self._describe)

    @property
    def _channels(self) -> Channels | None:
        return self._figures.channels

    @property
    def has_after(self) -> bool:
        return bool(self.limits[0].isVisible())

    def obstacle(self) -> tuple[str, str] | None:
        if self._channels:
            return None
        return "No channels", "A scalar or sparse tensor has no range for each channel."

    def caption(self) -> str:
        if not (channels := self._channels):
            return ""
        parts = [f"{text.counted(channels.total, 'channel')} on axis {channels.axis}"]
        if channels.group > 1:
            parts.append(f"{channels.group:,} to a bar")
        reach = np.maximum(-channels.low, channels.high).astype(float)
        live = reach[reach > 0]
        if channels.group == 1 and len(live) < len(reach):
            parts[0] += f", {len(reach) - len(live):,} all zero"
        if len(live) > 2 and (ratio := live.max() / np.median(live)) >= _NOTABLE_RATIO:
            parts.append(f"widest {text.number(ratio)}× the median")
        if channels.sqnr_db is not None and np.isfinite(channels.sqnr_db).any():
            # A channel that is always zero has no signal to lose.
            worst = int(np.where(reach > 0, channels.sqnr_db, np.inf).argmin())
            parts.append(f"worst: {_name(channels, worst)} at {text.decibels(channels.sqnr_db[worst])}")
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
