"""A comparison's figures in words, the same in the terminal, the report and the window."""

from quantscope.quant.base import text
from quantscope.quant.comparison.comparison import Comparison


def ratio_text(value: float | None) -> str:
    return "–" if value is None else "all lost" if value == float("-inf") else text.decibels(value)


def percent_text(fraction: float) -> str:
    """Two decimals, since accuracies differ in the fourth digit."""
    return f"{100 * fraction:.2f}%"


def factor_text(before: float, after: float, less: str, more: str) -> str:
    """`3.2× smaller`."""
    if not (before and after) or 0.995 < before / after < 1.005:
        return "same"
    return f"{text.number(max(before, after) / min(before, after))}× {less if after < before else more}"


def samples_text(comparison: Comparison) -> str:
    return f"{comparison.data}, in LiteRT {'with' if comparison.xnnpack else 'without'} XNNPACK on one thread"


def layer_rows(comparison: Comparison) -> list[tuple[str, ...]]:
    """Operator, output, own and accumulated signal-to-noise ratio, and largest error."""
    return [
        (
            text.numbered(layer.kind, *layer.operator),
            text.elided(layer.name, 70),
            ratio_text(layer.own_sqnr_db),
            ratio_text(layer.sqnr_db),
            text.number(layer.largest_error),
        )
        for layer in comparison.layers
    ]


def other_warnings(comparison: Comparison) -> list[str]:
    """For where the verdict's reasons are shown already."""
    return [said for said in comparison.warnings if said not in comparison.verdict.warnings]


def shown_agreement(comparison: Comparison) -> float | None:
    """A mask's or a detector's top-1 agreement is mostly that of its background, and would mislead."""
    kinds = {figure.metric.kind for figure in comparison.verdict.figures}
    return comparison.agreement if "classes" in kinds else None


def overview_rows(comparison: Comparison) -> list[tuple[str, str, str, str]]:
    """For each figure of the whole model: its name, the original's, the other file's, and the change."""
    before, after, accuracy = comparison.original, comparison.quantized, comparison.accuracy
    rows = [
        (
            "Size",
            text.size(before.size),
            text.size(after.size),
            factor_text(before.size, after.size, "smaller", "larger"),
        )
    ]
    for (kind, ours), (_, theirs) in zip(before.bytes_by_kind, after.bytes_by_kind, strict=True):
        rows.append((f"  {kind}", text.size(ours), text.size(theirs), ""))
    rows.append(("Latency", before.latency.text, after.latency.text, after.latency.against(before.latency)))
    if accuracy:
        sides = accuracy.original, accuracy.quantized
        first, second = ("{:.1%} to {:.1%}".format(*accuracy.interval(side)) for side in sides)
        low, high = accuracy.drop_interval
        rows.append(
            (
                "Accuracy",
                percent_text(sides[0]),
                percent_text(sides[1]),
                f"{0 - 100 * accuracy.drop:+.2f} points",
            )
        )
        rows.append(("  95% interval", first, second, f"{-100 * high:+.2f} to {-100 * low:+.2f}"))
    if (agreement := shown_agreement(comparison)) is not None:
        rows.append(("Top-1 agreement", "", percent_text(agreement), ""))
    return rows


def output_rows(comparison: Comparison) -> list[tuple[str, str, str]]:
    """Name, signal-to-noise ratio and largest error."""
    several = len({output.signature for output in comparison.outputs}) > 1
    return [
        (
            f"{output.signature}: {output.name}" if several else output.name,
            ratio_text(output.sqnr_db),
            text.number(output.largest_error),
        )
        for output in comparison.outputs
    ]
