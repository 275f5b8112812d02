"""The samples that changed most."""

from PySide6.QtWidgets import QWidget

from quantscope.gui.state.comparisons import ComparisonResult
from quantscope.gui.widgets.basic import EmptyState, Label, Tone
from quantscope.gui.widgets.cards import Card, CardGrid, Drawing, Sheet, line
from quantscope.gui.widgets.layouts import grid_of
from quantscope.quant.comparison.comparison import ChangedSample
from quantscope.quant.report.wording import ratio_text


class ChangedPage(Sheet):
    def __init__(self) -> None:
        super().__init__("The samples that changed most")

    def show_result(self, result: ComparisonResult) -> None:
        found = result.comparison
        if not found.changed:
            return self.show_parts([EmptyState("No sample changed", "Both give exactly the same outputs.")])
        has_classes = found.changed[0].original is not None
        order = "those with another prediction first, then" if has_classes else "ordered"
        words = f"The {len(found.changed)} of {found.samples:,} that changed most: {order} by noise."
        if found.synthetic:
            words += " These inputs are synthetic. Add data for evaluation to see real ones."
        cards: list[QWidget] = [_card(sample) for sample in found.changed]
        self.show_parts([Label(words, "muted", wraps=True), CardGrid(cards, 150, 4)])


def _card(sample: ChangedSample) -> Card:
    card, grid = Card(10), grid_of(grows=1, spacing=(8, 1))
    if sample.picture is not None:
        card.column.addWidget(Drawing(sample.picture, None, 112))
    card.column.addWidget(line(sample.name, bold=True, scale=0.92))
    card.column.addLayout(grid)
    card.column.addStretch()
    rows: list[tuple[str, str, Tone]] = [("Output", ratio_text(sample.sqnr_db), "text")]
    if sample.label is not None:
        rows.append(("Label", sample.label, "text"))
    for title, predicted in (("Before", sample.original), ("After", sample.quantized)):
        if predicted is not None:
            mark = "" if sample.label is None else "✓ " if predicted == sample.label else "✗ "
            rows.append((title, mark + predicted, "error" if mark == "✗ " else "text"))
    for row, (title, value, tone) in enumerate(rows):
        grid.addWidget(Label(title, "muted", scale=0.92), row, 0)
        grid.addWidget(line(value, tone, scale=0.92), row, 1)
    return card
