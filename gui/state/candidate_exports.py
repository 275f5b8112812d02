"""Exports candidates one after another, whichever recipe is in use, and reports on them together."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from quantscope.gui.state.document import Document
from quantscope.gui.state.jobs import failure_message
from quantscope.gui.widgets.basic import Level
from quantscope.gui.widgets.verdicts import level_of
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base import text
from quantscope.quant.base.progress import Progress
from quantscope.quant.pipeline.destinations import Destination
from quantscope.quant.pipeline.evidence import Evidence
from quantscope.quant.pipeline.quantize import Outcome
from quantscope.quant.project.exporting import export_candidate
from quantscope.quant.project.measuring import Source
from quantscope.quant.project.project import Candidate
from quantscope.schema.errors import QuantscopeError

_WORST_FIRST: tuple[Level, ...] = ("error", "warning", "note", "done")


class _Written(NamedTuple):
    level: Level
    line: str
    exists: bool = True
    outcome: Outcome | None = None


def export_candidates(document: Document, wanted: Mapping[Path, Candidate], replace: bool) -> None:
    if document.statistics:
        protected = tuple(document.project.inputs)
        orders = [
            (
                document.candidates.made_from(each.source),
                Destination(path=path, force=replace, protected=protected),
            )
            for path, each in wanted.items()
        ]
        work = partial(_export, document.statistics, document.evidence, orders)
        document.exporting.start(work, partial(_report, document))


def _export(
    statistics: Statistics, evidence: Evidence, orders: list[tuple[Source, Destination]], progress: Progress
) -> list[_Written]:
    """One that fails does not stop the others."""
    written = []
    for source, to in orders:
        name = to.path.name if to.path else ""
        try:
            outcome = export_candidate(statistics, source, evidence, to, progress)
        except QuantscopeError as error:
            written.append(_Written("error", f"{name} was not written. {failure_message(error)}", False))
            continue
        if not outcome:
            written.append(_Written("note", f"{name} is a copy of a finished file, and was not run again."))
            continue
        verdict, size = outcome.verdict, text.size(outcome.preview.size)
        warnings = [each for each in outcome.warnings if each != verdict.reasons[0].text]
        level = "warning" if warnings and verdict.grade != "poor" else level_of(verdict)
        line = " ".join([f"{name}, {size}. {verdict.summary}", *warnings])
        written.append(_Written(level, line, outcome=outcome if len(orders) == 1 else None))
    return written


def _report(document: Document, written: list[_Written]) -> None:
    if outcome := written[0].outcome:
        return document.exported.emit(outcome)
    ranked = sorted(written, key=lambda each: _WORST_FIRST.index(each.level))
    head = f"Exported {sum(each.exists for each in written)} of {text.counted(len(written), 'candidate')}."
    document.tell(ranked[0].level, "\n".join([head, *(each.line for each in ranked)]))
