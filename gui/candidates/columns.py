"""Candidates' figures as cells, and which is the best of each column."""

import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from quantscope.quant.base import text
from quantscope.quant.metrics.figure import figure_text
from quantscope.quant.project.project import Candidate, Figures
from quantscope.quant.runtime.latency import Latency, duration

_BEST_GRADE_FIRST = ("good", "doubtful", "unknown", "poor")


class Row(NamedTuple):
    candidate: Candidate
    is_in_use: bool
    is_awaited: bool
    staleness: str
    failure: str

    @property
    def fresh(self) -> Figures | None:
        return None if self.staleness else self.candidate.figures

    @property
    def state(self) -> str:
        """In place of the grade; empty if that holds."""
        if self.is_awaited or self.failure:
            return "Measuring…" if self.is_awaited else "Failed"
        return "Stale" if self.staleness else "" if self.candidate.figures else "No figures"


class Column(NamedTuple):
    title: str
    cell: Callable[[Figures], str]
    cost: Callable[[Figures], float | None]  # the least is the best; None if there is no figure
    tip: Callable[[Figures], str]


def latency_of(milliseconds: tuple[float, float]) -> Latency:
    return Latency(milliseconds[0] / 1000, milliseconds[1] / 1000)


def samples_text(figures: Figures) -> str:
    return text.counted(figures.samples, "synthetic sample" if figures.synthetic else "sample")


def task_value(figures: Figures) -> float | None:
    """On synthetic samples the task's figure means little."""
    return None if figures.synthetic else figures.value


def _task_tip(figures: Figures) -> str:
    if task_value(figures) is None or not figures.interval:
        return "This needs real samples."
    low, high = map(figure_text, figures.interval)
    return f"{figures.metric} against the original: {low} to {high}, on {samples_text(figures)}."


def _latency_tip(figures: Figures) -> str:
    if not (figures.latency_ms and figures.original_latency_ms):
        return "It was not run."
    own, original = latency_of(figures.latency_ms), latency_of(figures.original_latency_ms)
    return (
        f"{own.text} on one thread of the computer that measured it. "
        f"Beside it the original took {original.text}: {own.against(original)}."
    )


def _release(runtime: str | None) -> float | None:
    numbers = re.search(r"(\d{1,3})\.(\d{1,3})", runtime or "")
    return 1000 * int(numbers[1]) + int(numbers[2]) if numbers else math.inf if runtime else None


COLUMNS = (
    Column("Size", lambda f: text.size(f.size), lambda f: f.size, lambda f: f"{f.size:,} bytes"),
    Column(
        "Verdict",
        lambda f: f.grade.capitalize(),
        lambda f: _BEST_GRADE_FIRST.index(f.grade),
        lambda f: f.verdict,
    ),
    Column(
        "Task",
        lambda f: "" if (value := task_value(f)) is None else figure_text(value),
        lambda f: None if (value := task_value(f)) is None else -value,
        _task_tip,
    ),
    Column(
        "SQNR",
        lambda f: "" if f.sqnr_db is None else text.decibels(f.sqnr_db),
        lambda f: None if f.sqnr_db is None else -f.sqnr_db,
        lambda f: f"The worst output's signal-to-noise ratio, on {samples_text(f)}.",
    ),
    Column(
        "Latency",
        lambda f: duration(latency_of(f.latency_ms).median) if f.latency_ms else "",
        lambda f: f.latency_ms[0] if f.latency_ms else None,
        _latency_tip,
    ),
    Column(
        "Arena",
        lambda f: "" if f.arena is None else text.size(f.arena),
        lambda f: f.arena,
        lambda _f: "An estimate of the RAM that TFLite Micro would need.",
    ),
    Column(
        "Needs",
        lambda f: f.runtime or "",
        lambda f: _release(f.runtime),
        lambda _f: "The oldest runtime that computes it correctly.",
    ),
)
VERDICT, TASK, LATENCY = (COLUMNS[place] for place in (1, 2, 4))


def metric_of(rows: Sequence[Row]) -> str | None:
    """The name of the task's figure, if all that have one agree on it."""
    known = [
        figures for row in rows if (figures := row.candidate.figures) and task_value(figures) is not None
    ]
    names = {figures.metric or "" for figures in known}
    return next((name[:1].upper() + name[1:] for name in names), None) if len(names) == 1 else None


def best_rows(rows: Sequence[Row], column: Column) -> set[int]:
    """Stale figures take no part. Where nothing sets any apart, none is the best."""
    known = {
        number: (cost, row.fresh)
        for number, row in enumerate(rows)
        if row.fresh and (cost := column.cost(row.fresh)) is not None
    }
    if not known:
        return set()
    least, first = min(known.values(), key=lambda pair: pair[0])
    best = {
        number
        for number, (cost, figures) in known.items()
        if cost == least or (column is LATENCY and _may_be_as_fast(figures, first))
    }
    return best if len(best) < len(known) else set()


def _may_be_as_fast(one: Figures, fastest: Figures) -> bool:
    """They were timed at different moments, so how each did beside the original counts too."""
    assert one.latency_ms and fastest.latency_ms
    if not latency_of(one.latency_ms).differs_from(latency_of(fastest.latency_ms)):
        return True
    ours, theirs = one.original_latency_ms, fastest.original_latency_ms
    return bool(ours and theirs and one.latency_ms[0] * theirs[0] <= fastest.latency_ms[0] * ours[0])
