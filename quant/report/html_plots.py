"""The report's plots, as inline SVG that takes its colours from the page's style sheet."""

import html
import math
from collections.abc import Sequence

import numpy as np

from quantscope.quant.base import text
from quantscope.quant.comparison.comparison import Comparison, LayerFigures
from quantscope.quant.numerics.histogram import Histogram
from quantscope.quant.report.wording import ratio_text

_BEST_DB, _WORST_DB = 100, -20  # the chart's axis stays within these


def escaped(name: str) -> str:
    return html.escape(text.plain(name))


def _svg(width: int, height: int, title: str, parts: Sequence[str]) -> str:
    return (
        f'<svg viewBox="0 0 {width} {height}" role="img" aria-label="{escaped(title)}">{"".join(parts)}</svg>'
    )


def _text(x: float, y: float, words: str, anchor: str = "middle", extra: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {extra}>{escaped(words)}</text>'


def _bar(x: float, y: float, width: float, height: float, style: str) -> str:
    return f'<rect class="{style}" x="{x:.2f}" y="{y:.2f}" width="{width:.2f}" height="{height:.2f}"/>'


def _rule(left: float, right: float, y: float) -> str:
    return f'<path class="rule" d="M{left} {y:.1f}H{right}"/>'


def size_chart(comparison: Comparison) -> str:
    kinds = list(zip(comparison.original.bytes_by_kind, comparison.quantized.bytes_by_kind, strict=True))
    largest = max(count for pair in kinds for _, count in pair) or 1
    parts = []
    for row, ((kind, before), (_, after)) in enumerate(kinds):
        parts.append(_text(56, 46 * row + 24, kind, "end"))
        for top, count, style in ((46 * row + 4, before, "before"), (46 * row + 21, after, "after")):
            length = 250 * count / largest
            parts += [
                _bar(66, top, length, 15, style),
                _text(72 + length, top + 12, text.size(count), "start"),
            ]
    return _svg(380, 46 * len(kinds), "Bytes by kind, before and after", parts)


def layer_chart(layers: Sequence[LayerFigures]) -> str:
    """The axis runs downwards, so that a taller bar is a larger error."""
    left, right, top, bottom = 58, 990, 12, 250
    figures = [v for x in layers for v in (x.sqnr_db, x.own_sqnr_db) if v is not None and math.isfinite(v)]
    worst = max(_WORST_DB, min(_BEST_DB - 20, 10 * math.floor(min(figures, default=0) / 10)))
    best = max(worst + 20, min(_BEST_DB, 10 * math.ceil(max(figures, default=60) / 10 + 0.5)))
    step = (right - left) / len(layers)

    def height_of(value: float) -> float:
        return top + (bottom - top) * (min(best, max(worst, value)) - worst) / (best - worst)

    parts = [
        _text(
            -(top + bottom) / 2,
            14,
            "Signal to noise (dB); higher up is worse",
            extra='transform="rotate(-90)"',
        ),
        _text((left + right) / 2, bottom + 38, "Layers in execution order"),
    ]
    for level in range(worst, best + 1, 10):
        parts += [
            _rule(left, right, height_of(level)),
            _text(left - 8, height_of(level) + 4, str(level), "end"),
        ]
    points, every = [], math.ceil(len(layers) / 25)
    for number, layer in enumerate(layers):
        x = left + step * number
        peak = height_of(math.inf if layer.own_sqnr_db is None else layer.own_sqnr_db)
        tip = (
            f"{number + 1}. {layer.kind} {text.elided(layer.name)}: own {ratio_text(layer.own_sqnr_db)}, "
            f"accumulated {ratio_text(layer.sqnr_db)}"
        )
        bars = _bar(x, top, step, bottom - top, "hover") + _bar(
            x + 0.15 * step, peak, 0.7 * step, bottom - peak, "after"
        )
        parts.append(f"<g><title>{escaped(tip)}</title>{bars}</g>")
        if number % every == 0:
            parts.append(_text(x + step / 2, bottom + 17, str(number + 1)))
        if layer.sqnr_db is not None:
            points.append((x + step / 2, height_of(layer.sqnr_db)))
    parts.append(f'<polyline class="total" points="{" ".join(f"{x:.1f},{y:.1f}" for x, y in points)}"/>')
    if step > 8:
        parts += [f'<circle class="dot" cx="{x:.1f}" cy="{y:.1f}" r="3"/>' for x, y in points]
    return _svg(1000, bottom + 46, "Own and accumulated error of each layer", parts)


def histogram_chart(before: Histogram, after: Histogram) -> str:
    """Counts on a log scale: clipping shows in the tails."""
    left, right, top, bottom = 40, 296, 10, 110
    most = int(max(before.counts.max(), after.counts.max(), 1))
    edges = np.linspace(left, right, len(before.counts) + 1)
    parts = [_rule(left, right, top), _rule(left, right, bottom)]
    for histogram, style in ((before, "before"), (after, "after")):
        heights = bottom - (bottom - top) * np.log1p(histogram.counts) / math.log1p(most)
        steps = "".join(f"V{y:.1f}H{x:g}" for y, x in zip(heights, edges[1:], strict=True))
        parts.append(f'<path class="{style} area" d="M{left} {bottom}{steps}V{bottom}"/>')
    parts += [
        _text(left - 4, top + 4, text.amount(most).replace(" ", ""), "end"),
        _text(left - 4, bottom, "0", "end"),
        _text(left, bottom + 16, text.number(before.low), "start"),
        _text((left + right) / 2, bottom + 16, "value"),
        _text(right, bottom + 16, text.number(before.high), "end"),
    ]
    return _svg(300, bottom + 22, "Histogram of the layer's output, before and after", parts)
