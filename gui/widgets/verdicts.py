"""A verdict in the window's words and colours."""

from quantscope.gui.widgets.basic import Label, Level, Tone, for_the_window
from quantscope.gui.widgets.cards import Card
from quantscope.quant.metrics.verdict import NOISY_DB, RUINED_DB, Grade, Verdict

_LEVELS: dict[Grade, Level] = {"good": "done", "doubtful": "warning", "poor": "error", "unknown": "note"}
_TONES: dict[Grade, Tone] = {"good": "accent", "doubtful": "warning", "poor": "error", "unknown": "muted"}


def level_of(verdict: Verdict) -> Level:
    return _LEVELS[verdict.grade]


def tone_of(verdict: Verdict) -> Tone:
    return _TONES[verdict.grade]


def tone_of_ratio(sqnr_db: float | None) -> Tone:
    """By the levels at which a verdict on synthetic inputs warns, and calls a file ruined."""
    if sqnr_db is None or sqnr_db >= NOISY_DB:
        return "text"
    return "warning" if sqnr_db >= RUINED_DB else "error"


def verdict_text(verdict: Verdict) -> str:
    return for_the_window(verdict.summary)


def verdict_lines(verdict: Verdict) -> list[str]:
    """What follows the summary."""
    return [for_the_window(said) for said in verdict.details]


def verdict_card(verdict: Verdict) -> Card:
    card = Card(tone=tone_of(verdict))
    card.setAccessibleName("Verdict")
    card.column.addWidget(Label(verdict_text(verdict), wraps=True, bold=True, scale=1.1))
    for said in verdict_lines(verdict):
        card.column.addWidget(Label(said, "muted", wraps=True))
    return card
