"""A comparison as one HTML page that needs no other file, no script and no network."""

import base64
import io
from collections.abc import Iterable, Sequence

from quantscope.quant.base import text
from quantscope.quant.comparison.comparison import ChangedSample, Comparison
from quantscope.quant.report.html_plots import escaped, histogram_chart, layer_chart, size_chart
from quantscope.quant.report.wording import (
    factor_text,
    other_warnings,
    output_rows,
    overview_rows,
    percent_text,
    ratio_text,
    samples_text,
    shown_agreement,
)

_HISTOGRAMS = 9
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
:root { color-scheme: light dark; --page: #fff; --panel: #f5f6f8; --ink: #1d2228; --faint: #5d6672;
  --rule: #dde1e6; --before: #0072b2; --after: #e08a00; --alarm: #b3261e }
@media (prefers-color-scheme: dark) { :root { --page: #191c20; --panel: #23272d; --ink: #e6e9ed;
  --faint: #9aa4b0; --rule: #394049; --before: #56b4e9; --after: #f0ad26; --alarm: #ff8a80 } }
body { font: 14px/1.5 system-ui, sans-serif; max-width: 1000px; margin: 32px auto; padding: 0 20px;
  color: var(--ink); background: var(--page); overflow-wrap: anywhere }
h1 { font-size: 22px; margin: 0 } h2 { font-size: 17px; margin: 36px 0 8px }
p { margin: 4px 0 10px; color: var(--faint) } small { color: var(--faint); font-size: 12px }
.warning { color: var(--ink); background: var(--panel); border-left: 4px solid var(--alarm);
  padding: 8px 12px }
.verdict { color: var(--ink); background: var(--panel); border-left: 4px solid var(--faint);
  padding: 12px; margin-top: 16px; font-size: 16px }
.good { border-color: var(--before) } .doubtful { border-color: var(--after) }
.poor { border-color: var(--alarm) }
.grid { display: grid; gap: 12px; grid-template-columns: repeat(auto-fill, minmax(var(--least), 1fr)) }
.figures { --least: 170px; margin-top: 20px } .plots { --least: 280px } .pictures { --least: 215px }
.halves { display: flex; flex-wrap: wrap; gap: 32px } .halves > div { flex: 2 1 300px }
.halves > div:first-child { flex: 3 1 460px }
figure { margin: 0; padding: 12px; border-radius: 8px; background: var(--panel) }
figure strong { display: block; font-size: 19px }
img { display: block; width: 128px; margin-bottom: 8px; border-radius: 4px; image-rendering: pixelated }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 4px 8px; border-bottom: 1px solid var(--rule); text-align: left; white-space: pre-wrap }
th { color: var(--faint); font-weight: 500 } .number { text-align: right; white-space: nowrap }
summary { cursor: pointer; margin: 8px 0 }
svg { display: block; width: 100% } svg text { fill: var(--faint); font-size: 12px }
.before { fill: var(--before); stroke: var(--before) } .after { fill: var(--after); stroke: var(--after) }
rect.before, rect.after { stroke: none } .area { fill-opacity: .25 } .rule { stroke: var(--rule) }
.total { fill: none; stroke: var(--ink); stroke-width: 1.5; pointer-events: none }
.dot { fill: var(--ink); pointer-events: none }
.hover { fill: var(--ink); opacity: 0 } g:hover .hover { opacity: .08 }
"""
_LEGEND = (
    '<span style="color: var(--before)">■</span> original &nbsp; '
    '<span style="color: var(--after)">■</span> quantized'
)


def html_report(comparison: Comparison, unmet_limits: Sequence[str] = ()) -> str:
    title = escaped(f"{comparison.original.name} against {comparison.quantized.name}")
    verdict = comparison.verdict
    body = [
        f"<h1>{title}</h1>",
        f'<p class="verdict {verdict.grade}"><strong>{escaped(verdict.summary)}</strong></p>',
        *(f"<p>{escaped(said)}</p>" for said in verdict.details),
        f"<p>Measured by Quantscope on {escaped(samples_text(comparison))}.</p>",
        *(f"<p>{escaped(note)}</p>" for note in comparison.notes),
        *(f'<p class="warning">{escaped(said)}</p>' for said in (*unmet_limits, *other_warnings(comparison))),
        _headline(comparison),
        '<div class="halves"><div><h2>Whole model</h2>',
        _table(("", "Original", "Quantized", "Change"), overview_rows(comparison), 1),
        f"</div><div><h2>Bytes by kind</h2><p>{_LEGEND}</p>{size_chart(comparison)}</div></div>",
        "<h2>Outputs</h2>",
        _table(("Output", "Signal to noise", "Largest error"), output_rows(comparison), 1),
        *(_layers(comparison) if comparison.layers else ()),
    ]
    if comparison.changed:
        body += ["<h2>Samples that changed most</h2>", _grid("pictures", map(_sample, comparison.changed))]
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{title}</title><style>{_STYLE}</style></head><body>\n"
        + "\n".join(body)
        + "\n</body></html>\n"
    )


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]], first_number: int) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        styles = [""] * first_number + [' class="number"'] * (len(cells) - first_number)
        return "".join(
            f"<{tag}{style}>{escaped(cell)}</{tag}>" for style, cell in zip(styles, cells, strict=True)
        )

    lines = [line("th", headings), *(line("td", row) for row in rows)]
    return "<table>" + "\n".join(f"<tr>{cells}</tr>" for cells in lines) + "</table>"


def _grid(style: str, figures: Iterable[str]) -> str:
    return (
        f'<div class="grid {style}">' + "\n".join(f"<figure>{inner}</figure>" for inner in figures) + "</div>"
    )


def _headline(comparison: Comparison) -> str:
    before, after = comparison.original, comparison.quantized
    figures = {
        "Size": factor_text(before.size, after.size, "smaller", "larger"),
        "Latency": after.latency.against(before.latency),
        "Worst output": ratio_text(comparison.sqnr_db),
    }
    if (agreement := shown_agreement(comparison)) is not None:
        figures["Top-1 agreement"] = percent_text(agreement)
    elif figure := comparison.verdict.figure:
        figures = {"Task": figure.short_text, **figures}
    if comparison.accuracy:
        figures[f"Accuracy, from {percent_text(comparison.accuracy.original)}"] = percent_text(
            comparison.accuracy.quantized
        )
    return _grid(
        "figures", (f"<small>{name}</small><strong>{value}</strong>" for name, value in figures.items())
    )


def _layers(comparison: Comparison) -> list[str]:
    numbers = {layer: number for number, layer in enumerate(comparison.layers, 1)}
    rows = [
        (
            str(number),
            x.kind,
            text.elided(x.name, 70),
            ratio_text(x.own_sqnr_db),
            ratio_text(x.sqnr_db),
            text.number(x.largest_error),
        )
        for x, number in numbers.items()
    ]
    plots = [
        f"<b>{numbers[x]}. {escaped(text.elided(x.kind, 18))}</b>: {ratio_text(x.own_sqnr_db)}<br>"
        f'<small title="{escaped(x.name)}">{escaped(text.elided(x.name, 40))}</small>'
        + histogram_chart(x.before, x.after)
        for x in comparison.worst_layers[:_HISTOGRAMS]
        if x.before and x.after
    ]
    parts = [
        "<h2>Layers</h2>",
        "<p>Bars: the error that a layer adds when it runs alone on the original's activations. "
        "Line: the error accumulated up to it. "
        f"Measured on {text.counted(comparison.layer_samples, 'sample')}.</p>",
        layer_chart(comparison.layers),
        f"<details><summary>Figures for {text.counted(len(rows), 'matched layer')}</summary>",
        _table(("", "Kind", "Output", "Own", "Accumulated", "Largest error"), rows, 3),
        "</details>",
    ]
    if plots:
        caption = f"<p>Their outputs, with counts on a log scale. {_LEGEND}</p>"
        parts += ["<h2>Layers that add the most error</h2>", caption, _grid("plots", plots)]
    return parts


def _sample(sample: ChangedSample) -> str:
    picture = ""
    if sample.picture is not None:
        from PIL import Image

        Image.fromarray(sample.picture).save(png := io.BytesIO(), "PNG")
        picture = (
            f'<img alt="The input" src="data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}">'
        )
    facts = {
        "Label": sample.label,
        "Original": sample.original,
        "Quantized": sample.quantized,
        "Worst output": ratio_text(sample.sqnr_db),
    }
    lines = (
        f"<br><small>{name}</small> {escaped(text.elided(fact))}" for name, fact in facts.items() if fact
    )
    return f"{picture}<b>{escaped(text.elided(sample.name))}</b>{''.join(lines)}"
