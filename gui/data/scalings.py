"""The usual scalings side by side, with how the original behaves under each."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QWidget

from quantscope.gui.data.form import button
from quantscope.gui.widgets.basic import Label, for_the_window
from quantscope.gui.widgets.cards import Card, CardGrid, line
from quantscope.quant.base import text
from quantscope.quant.metrics.doubts import Tried
from quantscope.quant.pipeline.scalings import Scalings
from quantscope.quant.samples.usual_scalings import UsualScaling


def scaling_parts(found: Scalings, choose: Callable[[UsualScaling], object]) -> list[QWidget]:
    if not found.tried:
        return []
    count = text.counted(found.tried[0].behaviour.samples, "sample")
    title = Label(f"How the original behaves on {count}, under each usual scaling", bold=True, wraps=True)
    return [title, CardGrid([_card(tried, found, choose) for tried in found.tried], 160, 3)]


def _card(tried: Tried, found: Scalings, choose: Callable[[UsualScaling], object]) -> Card:
    behaviour, is_best = tried.behaviour, tried is found.best
    card = Card(10, "accent" if is_best else None)
    card.column.addWidget(line(tried.scaling.label, bold=True))
    figures = [
        f"{text.share(value)} {word}"
        for value, word in ((behaviour.accuracy, "right"), (behaviour.confidence, "sure"))
        if value is not None
    ]
    if figures:
        card.column.addWidget(line(", ".join(figures), scale=0.92))
    if behaviour.symptoms:
        said = for_the_window(behaviour.symptoms[0].text)
        card.column.addWidget(Label(f"{said[0].upper()}{said[1:]}.", "warning", wraps=True, scale=0.92))
    else:
        said = "Behaves best." if is_best else "Nothing looks wrong."
        card.column.addWidget(line(said, "accent" if is_best else "muted", scale=0.92))
    card.column.addStretch()
    use = button("In use" if tried is found.in_use else "Use this")
    use.setAccessibleName(f"Use the scaling {tried.scaling.label}")
    use.setEnabled(tried is not found.in_use)
    use.clicked.connect(partial(choose, tried.scaling))
    card.column.addWidget(use)
    return card
