"""The report's plots as lists of SVG shapes, which take their colours from the page's style sheet."""

import base64
import io
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from quantscope.quant.base import text
from quantscope.quant.comparison.comparison import Comparison, LayerFigures
from quantscope.quant.numerics.histogram import Histogram
from quantscope.quant.report.wording import ratio_text
from quantscope.quant.views.parts import Chart, Pane, Series
from quantscope.schema.dtypes import Array

_BEST_DB, _WORST_DB = 100, -20  # the layer chart's axis stays within these
_MOST_POINTS, _PICTURE_SIDE, _PANE_WIDTH = 1200, 400, 300
_LETTER, _LINE = 6.4, 15  # about the width of a letter in a box's label, and its height


class Shape(NamedTuple):
    tag: str
    style: str  # a class in the style sheet
    attributes: dict[str, object]
    words: str = ""
    tip: str = ""


class Drawing(NamedTuple):
    title: str
    width: float
    height: float
    shapes: list[Shape]


def _shape(tag: str, style: str, words: str = "", tip: str = "", **attributes: float | str) -> Shape:
    shown: dict[str, object] = {k: v if isinstance(v, str) else f"{v:.1f}" for k, v in attributes.items()}
    return Shape(tag, style, shown, words, tip)


def _text(x: float, y: float, words: str, style: str = "middle") -> Shape:
    return _shape("text", style, words, x=x, y=y)


def _upright(x: float, y: float, words: str) -> Shape:
    return _shape("text", "middle", words, x=-y, y=x, transform="rotate(-90)")


def _bar(x: float, y: float, width: float, height: float, style: str, tip: str = "") -> Shape:
    return _shape("rect", style, tip=tip, x=x, y=y, width=f"{width:.3g}", height=height)


def _rule(left: float, right: float, y: float) -> Shape:
    return _shape("path", "rule", d=f"M{left} {y:.1f}H{right}")


def _line(points: Sequence[tuple[float, float]], style: str) -> Shape:
    return _shape("polyline", style, points=" ".join(f"{x:.1f},{y:.1f}" for x, y in points))


def size_chart(comparison: Comparison) -> Drawing:
    kinds = list(zip(comparison.original.bytes_by_kind, comparison.quantized.bytes_by_kind, strict=True))
    largest = max(count for pair in kinds for _, count in pair) or 1
    shapes = []
    for row, ((kind, before), (_, after)) in enumerate(kinds):
        shapes.append(_text(56, 46 * row + 24, kind, "end"))
        for top, count, style in ((46 * row + 4, before, "before"), (46 * row + 21, after, "after")):
            length = 250 * count / largest
            shapes += [_bar(66, top, length, 15, style), _text(72 + length, top + 12, text.size(count), "")]
    return Drawing("Bytes by kind, before and after", 380, 46 * len(kinds), shapes)


def layer_number(layer: LayerFigures) -> str:
    """As everywhere else: its index in the original from 0, after its subgraph's unless that is 0."""
    return text.numbered("", *layer.operator).strip()


def layer_chart(layers: Sequence[LayerFigures]) -> Drawing:
    """The axis runs downwards, so that a taller bar is a larger error."""
    left, right, top, bottom = 58, 990, 12, 250
    figures = [v for x in layers for v in (x.sqnr_db, x.own_sqnr_db) if v is not None and math.isfinite(v)]
    worst = max(_WORST_DB, min(_BEST_DB - 20, 10 * math.floor(min(figures, default=0) / 10)))
    best = max(worst + 20, min(_BEST_DB, 10 * math.ceil(max(figures, default=60) / 10 + 0.5)))
    step = (right - left) / len(layers)

    def height_of(value: float) -> float:
        return top + (bottom - top) * (min(best, max(worst, value)) - worst) / (best - worst)

    shapes = [
        _upright(14, (top + bottom) / 2, "Signal to noise (dB); higher up is worse"),
        _text((left + right) / 2, bottom + 38, "Operators of the original, in execution order"),
    ]
    for level in range(worst, best + 1, 10):
        y = height_of(level)
        shapes += [_rule(left, right, y), _text(left - 8, y + 4, str(level), "end")]
    points, every = [], math.ceil(len(layers) / 20)
    for place, layer in enumerate(layers):
        x = left + step * place
        peak = height_of(math.inf if layer.own_sqnr_db is None else layer.own_sqnr_db)
        tip = (
            f"{text.numbered(layer.kind, *layer.operator)} {text.elided(layer.name)}: "
            f"own {ratio_text(layer.own_sqnr_db)}, accumulated {ratio_text(layer.sqnr_db)}"
        )
        shapes += [
            _bar(x + 0.15 * step, peak, 0.7 * step, bottom - peak, "after"),
            _bar(x, top, step, bottom - top, "hover", tip),
        ]
        if place % every == 0:
            shapes.append(_text(x + step / 2, bottom + 17, layer_number(layer)))
        if layer.sqnr_db is not None:
            points.append((x + step / 2, height_of(layer.sqnr_db)))
    shapes.append(_line(points, "total"))
    shapes += [_shape("circle", "dot", cx=x, cy=y, r=3) for x, y in points if step > 8]
    return Drawing("Own and accumulated error of each layer", 1000, bottom + 46, shapes)


def histogram_chart(before: Histogram, after: Histogram) -> Drawing:
    """Counts on a log scale: clipping shows in the tails."""
    left, right, top, bottom = 40, 296, 10, 110
    most = int(max(before.counts.max(), after.counts.max(), 1))
    edges = np.linspace(left, right, len(before.counts) + 1)
    shapes = [_rule(left, right, top), _rule(left, right, bottom)]
    for histogram, style in ((before, "before"), (after, "after")):
        heights = bottom - (bottom - top) * np.log1p(histogram.counts) / math.log1p(most)
        steps = "".join(f"V{y:.1f}H{x:g}" for y, x in zip(heights, edges[1:], strict=True))
        shapes.append(_shape("path", f"{style} area", d=f"M{left} {bottom}{steps}V{bottom}"))
    shapes += [
        _text(left - 4, top + 4, text.amount(most).replace(" ", ""), "end"),
        _text(left - 4, bottom, "0", "end"),
        _text(left, bottom + 16, text.number(before.low), ""),
        _text((left + right) / 2, bottom + 16, "value"),
        _text(right, bottom + 16, text.number(before.high), "end"),
    ]
    return Drawing("Histogram of the layer's output, before and after", 300, bottom + 22, shapes)


def output_chart(chart: Chart, width: int) -> Drawing:
    """A viewer's curves or points."""
    left, right, top, bottom = 62, width - 10, 8, 170
    series = [_thinned(each, chart.are_points) for each in chart.series]
    marked = [_thinned(Series("after", *chart.marked), True)] if chart.marked else []
    across, upright = (_extent([getattr(each, axis) for each in series + marked]) for axis in "xy")
    if chart.guide == "diagonal":
        across = upright = min(across[0], upright[0]), max(across[1], upright[1])
    elif chart.guide == "zero":
        upright = -max(map(abs, upright)), max(map(abs, upright))

    def placed(x: Array | Sequence[float], y: Array | Sequence[float]) -> list[tuple[float, float]]:
        return list(
            zip(np.interp(x, across, (left, right)), np.interp(y, upright, (bottom, top)), strict=True)
        )

    shapes = [
        _rule(left, right, top),
        _rule(left, right, bottom),
        _text(left - 5, top + 4, text.number(upright[1]), "end"),
        _text(left - 5, bottom + 2, text.number(upright[0]), "end"),
        _text(left, bottom + 16, text.number(across[0]), ""),
        _text(right, bottom + 16, text.number(across[1]), "end"),
        _text((left + right) / 2, bottom + 16, chart.x_title),
        _upright(12, (top + bottom) / 2, chart.y_title),
    ]
    if chart.guide:
        shapes.append(_line(placed(across, upright if chart.guide == "diagonal" else (0, 0)), "guide"))
    for each in series:
        points = placed(each.x, each.y)
        shapes.append(_dots(points, each.role) if chart.are_points else _line(points, f"{each.role} curve"))
    shapes += [_shape("circle", "ring", cx=x, cy=y, r=5.5) for own in marked for x, y in placed(own.x, own.y)]
    return Drawing(f"{chart.y_title} against {chart.x_title}", width, bottom + 22, shapes)


def _dots(points: Sequence[tuple[float, float]], role: str) -> Shape:
    return _shape("path", f"{role} dots", d="".join(f"M{x:.1f} {y:.1f}h0" for x, y in points))


def _extent(arrays: list[Array]) -> tuple[float, float]:
    values = np.concatenate([np.empty(0), *arrays])
    low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 1.0)
    return (low, high) if high > low else (low - max(abs(low), 1) / 2, high + max(abs(low), 1) / 2)


def _thinned(series: Series, are_points: bool) -> Series:
    """A long curve keeps the extremes of each stretch. The viewers have thinned their points already."""
    finite = np.isfinite(series.x) & np.isfinite(series.y)
    x, y = series.x[finite], series.y[finite]
    if not are_points and len(x) > _MOST_POINTS:
        starts = np.linspace(0, len(x), _MOST_POINTS // 2, endpoint=False).astype(np.intp)
        x = np.repeat(x[starts], 2)
        y = np.stack([np.minimum.reduceat(y, starts), np.maximum.reduceat(y, starts)], 1).ravel()
    return series._replace(x=x, y=y)


def sketch_curve(heights: Array) -> Drawing:
    points = list(zip(np.linspace(0, 120, len(heights)), 58 - 56 * heights, strict=True))
    return Drawing("The sample", 120, 60, [_line(points, "before curve")])


def pane_drawing(pane: Pane, is_stretched: bool) -> Drawing:
    """A picture with its boxes and points."""
    width = _PANE_WIDTH
    height = width / 2 if is_stretched else width * min(2, pane.picture.shape[0] / pane.picture.shape[1])
    picture = _shape(
        "image", "", href=png_address(pane.picture), width=width, height=height, preserveAspectRatio="none"
    )
    return Drawing(pane.title, width, height, [picture, *_marks(pane, width, height)])


def _marks(pane: Pane, width: float, height: float) -> Iterator[Shape]:
    labels: list[Shape] = []
    taken: list[tuple[float, float, float]] = []
    for role, corners, label in pane.marks:
        if not all(map(math.isfinite, corners)):
            continue
        left, right = sorted(x * width for x in corners[::2])
        top, bottom = sorted(y * height for y in corners[1::2])
        if (left, top) == (right, bottom):
            yield _shape("circle", f"point {role}", cx=left, cy=top, r=2 + (role == "before"))
        else:
            yield _bar(left, top, right - left, bottom - top, f"box {role}", label)
        words = text.elided(label, 40)
        length = _LETTER * len(words) + 6
        x, y = max(0, min(left, width - length)), max(0, min(top, height) - _LINE)
        # In a crowd it is left out, and the box's tooltip has it.
        if words and not any(
            abs(y - at) < _LINE and x < end and start < x + length for start, end, at in taken
        ):
            taken.append((x, x + length, y))
            labels += [_bar(x, y, length, _LINE, f"tag {role}"), _text(x + 3, y + 11, words, "tagged")]
    yield from labels


def png_address(picture: Array) -> str:
    from PIL import Image

    image = Image.fromarray(picture)
    image.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE))
    image.save(png := io.BytesIO(), "PNG")
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
